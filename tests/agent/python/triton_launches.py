"""Launches through a stand-in for Triton's JITFunction. Each kernel is named after its label."""

from __future__ import annotations

from typing import Any

from fake_cuda import cuda
from stand_ins import pretend


class Function:
    def __init__(self, *constants: str) -> None:
        self.constants = constants

    def run(self, *args: Any, grid: str, warmup: bool, **kwargs: Any) -> None:
        bound_args = {name: value for name, value in kwargs.items() if not name.startswith("num_")}
        specialization = []
        for name, value in bound_args.items():
            is_constant = name in self.constants or value == 1
            specialization.append(("constexpr", value) if is_constant else ("i32", "D"))
        key = f"{specialization}{kwargs.get('num_warps')}"  # noqa: F841
        cuda.FakeLaunch(grid.encode())

    def launch(self, label: str, **arguments: Any) -> None:
        self.run(grid=label, warmup=False, **arguments)


class Unknown(Function):
    """A release whose variables are others, are not set yet, or hold other things."""

    def run(self, *args: Any, grid: str, warmup: bool, **kwargs: Any) -> None:
        specialization = [None, (), 7]
        bound_args = {1: 2, "a": 3, "b": 4}
        cuda.FakeLaunch(grid.encode())
        key = lambda: specialization  # noqa: E731
        del key, bound_args


for kind in Function, Unknown:
    pretend(kind.run, "triton/runtime/jit.py")

tiles = Function("BLOCK")
for block in 0, 1, 64, -3, 1 << 40, 64:
    for warps in 4, 8:
        label = f"BLOCK={block}, num_warps={warps}"
        tiles.launch(label, secret=123456, stride=1, BLOCK=block, num_warps=warps, num_ctas=1)
for name in "ROWS", "COLUMNS":
    function = Function(name)  # The second lives beside the first, as Triton's functions do.
    function.launch(f"{name}=2", **{name: 2})
Function("EVEN", "ACT", "EPS", "TYPE", "HUGE").launch(
    "EVEN=False, ACT=relü, EPS=1e-05", EVEN=False, ACT="relü", EPS=1e-5, TYPE=int, HUGE=1 << 70
)
Unknown().launch("num_stages=2", num_stages=2)
