"""Prints the ranges of `--pytorch functions-trace` around a step that raises, and the next."""

import contextlib
import runpy
from pathlib import Path

import torch

calls: list[str] = []
torch.cuda.nvtx.range_push = calls.append
torch.cuda.nvtx.range_pop = lambda: calls.append("pop")
site = Path(__file__).parents[3] / "cupti_agent/python/site/sitecustomize.py"
runpy.run_path(str(site), run_name="not_installed")["add_function_ranges"](torch)

optimizer = torch.optim.SGD([torch.zeros(1, requires_grad=True)])
with contextlib.suppress(ZeroDivisionError):
    optimizer.step(lambda: 1 / 0)
optimizer.step()
print(*calls)
