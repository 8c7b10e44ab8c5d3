"""Runs one compiled JAX function ten times."""

import jax
import jax.numpy as numpy

step = jax.jit(lambda matrix: numpy.tanh(matrix @ matrix))
matrix = numpy.ones((512, 512))
for _ in range(10):
    matrix = step(matrix)
assert jax.default_backend() == "gpu" and float(matrix[0, 0]) > 0.99
