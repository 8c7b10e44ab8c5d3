"""Runs one compiled JAX function 17 times."""

import jax
import jax.numpy as numpy

step = jax.jit(lambda values: values / 2 + 1)
values = numpy.ones((512, 512))
for _ in range(17):
    values = step(values)
assert jax.default_backend() == "gpu" and 1.999 < float(values[0, 0]) < 2
