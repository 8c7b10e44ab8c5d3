"""Runs an autotuned product of two sizes, and a softmax. With "new", both have better choices.

A loser among the new products has the very grid and block of the old winner.
"""

import sys

import torch
import triton
import triton.language as tl
from triton.testing import do_bench


def matmul(
    a: tl.tensor, b: tl.tensor, c: tl.tensor, n: int, BLOCK: tl.constexpr, DEPTH: tl.constexpr
) -> None:
    rows = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    columns = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    total = tl.zeros([BLOCK, BLOCK], tl.float32)
    for start in range(0, n, DEPTH):
        inner = start + tl.arange(0, DEPTH)
        left = tl.load(a + rows[:, None] * n + inner[None, :])
        total += tl.dot(left, tl.load(b + inner[:, None] * n + columns[None, :]))
    tl.store(c + rows[:, None] * n + columns[None, :], total.to(tl.float16))


def softmax(x: tl.tensor, y: tl.tensor, step: int, WIDTH: tl.constexpr) -> None:
    places = tl.program_id(0) * WIDTH + tl.arange(0, WIDTH) * step
    row = tl.load(x + places)
    powers = tl.exp(row - tl.max(row))
    tl.store(y + places, powers / tl.sum(powers))


is_new = sys.argv[1] == "new"
choices = [(32, 64, 3), (128, 64, 3)] if is_new else [(16, 16, 1), (32, 16, 1)]
product = triton.autotune(
    [triton.Config({"BLOCK": b, "DEPTH": d}, num_stages=stages) for b, d, stages in choices],
    key=["n"],
    do_bench=lambda call, quantiles: do_bench(call, warmup=1, rep=2, quantiles=quantiles),
)(triton.jit(matmul))
rows = triton.jit(softmax)
x = torch.rand(2048, 16384, device="cuda")
y = torch.empty_like(x)


def multiply(n: int) -> None:
    a, b, c = torch.rand(3, n, n, device="cuda", dtype=torch.half)
    for _ in range(8):
        product[lambda config: (n // config["BLOCK"], n // config["BLOCK"])](a, b, c, n)
    torch.testing.assert_close(c, a @ b, rtol=1e-2, atol=0)


for size in map(int, sys.argv[2:]):
    multiply(size)
for _ in range(8):
    rows[(2048,)](x, y, 1, 16384, num_warps=16 if is_new else 1)
torch.cuda.synchronize()
