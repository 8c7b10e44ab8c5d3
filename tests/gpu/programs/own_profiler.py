"""A framework's own profiler around 5 of 15 steps: own_profiler.py torch|jax FOLDER [AGENT].

With AGENT, it also tries to start that library while the profiler runs, and prints the answer.
"""

import ctypes
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager

Parts = tuple[Callable[[], object], AbstractContextManager[object]]


def with_torch() -> Parts:
    import torch

    values = torch.ones(1024).cuda()
    profiler = torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA])
    return lambda: values.neg().cpu(), profiler


def with_jax() -> Parts:
    import jax

    values = jax.device_put(jax.numpy.ones(1024))
    negate = jax.jit(lambda x: -x)
    return lambda: negate(values).block_until_ready(), jax.profiler.trace(sys.argv[2])


def run_five() -> None:
    for _ in range(5):
        step()


step, profiler = with_torch() if sys.argv[1] == "torch" else with_jax()
run_five()
with profiler:
    if len(sys.argv) > 3:
        agent = ctypes.CDLL(sys.argv[3])
        agent.kernelight_last_error.restype = ctypes.c_char_p
        print("status", agent.kernelight_start(None), agent.kernelight_last_error().decode())
    run_five()
run_five()
print("done")
