"""Sums the columns of a matrix in three ways, for docs/guides/triton.md."""

import torch
import triton
import triton.language as tl

import kernelight


def by_column(x: tl.tensor, out: tl.tensor, rows: int, columns: int, BLOCK: tl.constexpr) -> None:
    column = tl.program_id(0)
    total = tl.zeros([BLOCK], tl.float32)
    for start in range(0, rows, BLOCK):
        row = start + tl.arange(0, BLOCK)
        total += tl.load(x + row * columns + column, mask=row < rows, other=0.0)
    tl.store(out + column, tl.sum(total))


def by_tile(
    x: tl.tensor, out: tl.tensor, rows: int, columns: int, ROWS: tl.constexpr, COLUMNS: tl.constexpr
) -> None:
    column = tl.program_id(0) * COLUMNS + tl.arange(0, COLUMNS)
    total = tl.zeros([ROWS, COLUMNS], tl.float32)
    for start in range(0, rows, ROWS):
        row = start + tl.arange(0, ROWS)
        inside = (row[:, None] < rows) & (column[None, :] < columns)
        total += tl.load(x + row[:, None] * columns + column[None, :], mask=inside, other=0.0)
    tl.store(out + column, tl.sum(total, axis=0), mask=column < columns)


configs = [
    triton.Config({"ROWS": rows, "COLUMNS": columns}, num_warps=warps)
    for rows, columns, warps in [(16, 256, 4), (128, 64, 8), (256, 32, 8)]
]
column_kernel, tile_kernel = triton.jit(by_column), triton.jit(by_tile)
tuned_kernel = triton.autotune(configs, key=["rows", "columns"])(tile_kernel)
x = torch.rand(8192, 8192, device="cuda")
out = torch.empty(8192, device="cuda")


def first() -> None:
    column_kernel[(8192,)](x, out, *x.shape, BLOCK=256)


def tiled() -> None:
    tile_kernel[(8192 // 256,)](x, out, *x.shape, ROWS=16, COLUMNS=256)


def tuned() -> None:
    tuned_kernel[lambda config: (8192 // config["COLUMNS"],)](x, out, *x.shape)


if __name__ == "__main__":
    for version in (first, tiled, tuned):
        out.zero_()
        version()
        torch.testing.assert_close(out, x.sum(0), rtol=1e-4, atol=0)
    print(kernelight.bench(first, counters="full"), end="\n\n")
    print(kernelight.bench(tiled, counters="full"), end="\n\n")
    print(kernelight.compare(tiled, tuned))
