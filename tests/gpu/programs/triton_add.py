"""Launches one Triton kernel ten times."""

import torch
import triton
import triton.language as tl


def add_one(values: tl.tensor, block: tl.constexpr) -> None:
    places = values + tl.program_id(0) * block + tl.arange(0, block)
    tl.store(places, tl.load(places) + 1)


kernel = triton.jit(add_one)
zeros = torch.zeros(4096, device="cuda")
for _ in range(10):
    kernel[(4,)](zeros, 1024)
assert zeros.eq(10).all()
