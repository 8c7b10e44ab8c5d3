"""What `kernelight record --pytorch` puts on PYTHONPATH: it turns PyTorch's NVTX ranges on.

Every Python that the program starts runs this, so it imports little, and nothing of PyTorch's.
"""

from __future__ import annotations

import atexit
import functools
import importlib.machinery
import importlib.util
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import ModuleType
    from typing import Any


class OperatorRanges:
    """Keeps emit_nvtx on, except while the script's own profiler needs the thread's one slot."""

    def __init__(self, torch: Any, records_shapes: bool) -> None:
        profiler = torch.autograd.profiler
        self.threading = importlib.import_module("threading")
        self.enable, self.disable = profiler._enable_profiler, profiler._disable_profiler
        self.is_on = False
        # emit_nvtx knows this release's arguments. But it also synchronises, which would start CUDA
        # before the script has chosen its devices or forked.
        synchronize, torch.cuda.synchronize = torch.cuda.synchronize, lambda: None
        profiler._enable_profiler = lambda *arguments: setattr(self, "arguments", arguments)
        self.arguments: tuple[Any, ...] = ()
        try:
            profiler.emit_nvtx(record_shapes=records_shapes).__enter__()
        finally:
            torch.cuda.synchronize, profiler._enable_profiler = synchronize, self.enable
        self.start()
        atexit.register(self.stop)
        self.make_way(profiler, ["_prepare_profiler", "_enable_profiler"], "_disable_profiler")
        legacy = importlib.import_module("torch.autograd.profiler_legacy")
        self.make_way(legacy, ["_enable_profiler_legacy"], "_disable_profiler_legacy")

    def is_main_thread(self) -> bool:
        return self.threading.current_thread() is self.threading.main_thread()

    def start(self) -> None:
        if not self.is_on and self.is_main_thread():
            self.enable(*self.arguments)
            self.is_on = True

    def stop(self, *_: object) -> None:
        if self.is_on and self.is_main_thread():
            self.is_on = False
            self.disable()

    def make_way(self, module: ModuleType, beginnings: list[str], end: str) -> None:
        for name in beginnings:
            setattr(module, name, surround(getattr(module, name), before=self.stop))
        setattr(module, end, surround(getattr(module, end), after=self.start))


def surround(
    function: Callable[..., Any],
    before: Callable[..., object] = lambda *_: None,
    after: Callable[[], object] = lambda: None,
) -> Callable[..., Any]:
    """`before` gets the call's positional arguments."""

    @functools.wraps(function)
    def surrounded(*arguments: Any, **named: Any) -> Any:
        before(*arguments)
        try:
            return function(*arguments, **named)
        finally:
            after()

    return surrounded


def add_function_ranges(torch: Any) -> None:
    nvtx = torch.cuda.nvtx
    is_compiling = torch.compiler.is_compiling

    # A range would break a graph that torch.compile traces.
    def push(name: str) -> None:
        if not is_compiling():
            nvtx.range_push(name)

    def pop() -> None:
        if not is_compiling():
            nvtx.range_pop()

    def in_range(function: Callable[..., Any], name: str) -> Callable[..., Any]:
        return surround(function, lambda *_: push(name), pop)

    def in_step_range(step: Callable[..., Any]) -> Callable[..., Any]:
        return surround(step, lambda it, *_: push(f"{type(it).__name__}.step"), pop)

    iterator = torch.utils.data.dataloader._BaseDataLoaderIter
    iterator.__next__ = in_range(iterator.__next__, "_BaseDataLoaderIter.__next__")
    # Not torch.autograd.backward itself, which Dynamo and tensor subclasses know by its identity.
    autograd = torch.autograd
    autograd._engine_run_backward = in_range(
        autograd._engine_run_backward, "torch.autograd.backward"
    )
    # Each class of optimizer passes its step through this. Hooks would miss a step that raises.
    add_hooks = torch.optim.Optimizer.profile_hook_step
    torch.optim.Optimizer.profile_hook_step = staticmethod(
        lambda step: add_hooks(in_step_range(step))
    )


def add_ranges(torch: Any) -> None:
    wanted = os.environ.get("KERNELIGHT_PYTORCH", "").split(",")
    try:
        if not torch.backends.cuda.is_built():
            raise RuntimeError("it was built without CUDA")
        if "functions" in wanted:
            add_function_ranges(torch)
        if "operators" in wanted:
            OperatorRanges(torch, "shapes" in wanted)
    except Exception as error:  # The program must run, whatever a release has changed.
        print(
            f"kernelight: --pytorch cannot add its ranges to PyTorch {torch.__version__}: {error}",
            file=sys.stderr,
        )


class TorchWatcher:
    """Has the other finders find PyTorch, and adds the ranges once it has been imported."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name != "torch":
            return None
        for finder in sys.meta_path:
            spec = None if finder is self else finder.find_spec(name, path, target)
            if spec is None:
                continue
            if isinstance(spec.loader, importlib.machinery.SourceFileLoader):
                execute = spec.loader.exec_module
                vars(spec.loader)["exec_module"] = functools.partial(self.load, execute)
            return spec
        return None

    def load(self, execute: Callable[[ModuleType], None], torch: ModuleType) -> None:
        execute(torch)
        if self in sys.meta_path:
            sys.meta_path.remove(self)
            add_ranges(torch)


def run_hidden_sitecustomize() -> None:
    here = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != here]
    spec = importlib.machinery.PathFinder.find_spec(__name__)
    if spec is not None and spec.loader is not None:
        sys.modules[__name__] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[__name__])


sys.meta_path.insert(0, TorchWatcher())
run_hidden_sitecustomize()
