"""Launches one CuPy kernel ten times."""

import cupy

add_one = cupy.ElementwiseKernel("float32 x", "float32 y", "y = x + 1", "add_one")
values = cupy.zeros(4096, dtype=cupy.float32)
for _ in range(10):
    values = add_one(values)
assert (values.get() == 10).all()
