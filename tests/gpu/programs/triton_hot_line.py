"""Launches a Triton kernel that spends its time on one line, with --graph in a CUDA graph."""

import sys

import torch
import triton
import triton.language as tl


def iterate(values: tl.tensor, steps: int, block: tl.constexpr) -> None:
    places = values + tl.program_id(0) * block + tl.arange(0, block)
    x = tl.load(places)
    for _ in range(steps):
        x = x * x * 0.25 + 1.0  # The hot line.
    tl.store(places, x)


kernel = triton.jit(iterate)
twos = torch.full((1 << 20,), 2.0, device="cuda")
kernel[(1024,)](twos, 1000, 1024)
if "--graph" in sys.argv:
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        kernel[(1024,)](twos, 1000, 1024)
    graph.replay()
assert twos.eq(2).all()
