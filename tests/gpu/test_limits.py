"""Tensor FLOP/s, and a step against the hardware's limits."""

import importlib.util
import sys
import unittest
from pathlib import Path

from gpu_case import GpuTest
from tools import read, record

PRODUCTS = Path(__file__).with_name("programs") / "torch_products.py"
N = 8192


@unittest.skipUnless(importlib.util.find_spec("torch"), "PyTorch is not installed")
class Products(GpuTest):
    def test_tensor_flops_are_those_of_the_product_over_its_time(self) -> None:
        sizes = {"BF16": N, "FP16": N, "FP8": N, "INT8": N, "TF32": N // 2, "FP64": N // 2}
        ranges = [f"--nvtx-include={precision}/" for precision in sizes]
        options = ["--set=basic", "--replay-mode=kernel", *ranges]
        record(self.trace, *options, "--", sys.executable, PRODUCTS)
        rows = {row["tensor_precision"]: row for row in read("counters", "kernels", self.trace)}
        for precision, size in sizes.items():
            with self.subTest(precision):
                row = rows[precision]
                expected = 2 * size**3 / row["replay_duration_ns"] / 1000
                self.assertAlmostEqual(row["tensor_teraflops"] / expected, 1, delta=0.03)
                # It could not pass half of the peak for sparse matrices.
                share = row["tensor_teraflops"] / row["peak_tensor_teraflops"]
                self.assertTrue((0.6 if precision == "BF16" else 0.2) < share <= 1, share)

                (step,) = read("stats", "limit_sum", "-rlimit_sum", "--nvtx", precision, self.trace)
                self.assertAlmostEqual(step["flops"] / (2 * size**3), 1, delta=0.03)


if __name__ == "__main__":
    unittest.main()
