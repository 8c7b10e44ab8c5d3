"""The Python package on a GPU, and Triton. KERNELIGHT_WHEEL names a wheel to test instead."""

import importlib.util
import json
import os
import sys
import unittest
from pathlib import Path

from gpu_case import GpuTest
from tools import KERNELIGHT, PREFIX, ROOT, Word, read, record, run

PROGRAMS = Path(__file__).with_name("programs")


@unittest.skipUnless(importlib.util.find_spec("triton"), "PyTorch and Triton are not installed")
class Package(GpuTest):
    def python(self, *words: Word, variables: dict[str, str] | None = None) -> str:
        packages = PREFIX / "python"
        if wheel := os.environ.get("KERNELIGHT_WHEEL"):
            packages = self.folder / "packages"
            run(sys.executable, "-m", "pip", "install", "--no-index", "--target", packages, wheel)
        variables = {"PYTHONPATH": str(packages), **(variables or {})}
        output = run(sys.executable, *words, variables=variables).stdout
        print(output)
        return output

    def use(self, name: str) -> None:
        self.python(PROGRAMS / "package_uses.py", name)

    def test_the_example(self) -> None:
        self.use("example")

    def test_the_example_with_an_import_after_cuda_has_started(self) -> None:
        self.use("example_late")

    def test_a_hundred_recordings(self) -> None:
        self.use("many_late")

    def test_bench_sees_side_streams_graphs_backward_passes_and_the_cache(self) -> None:
        self.use("streams")

    def test_bench_counts_a_model_and_survives_a_kernel_that_begins_to_wait(self) -> None:
        self.use("counted")

    def test_counters_and_lines_of_a_kernel_that_ran_before_the_recording(self) -> None:
        self.use("warmed_up")

    def test_torch_profiler_is_named_and_left_working(self) -> None:
        self.use("other_profiler")

    @unittest.skipUnless(importlib.util.find_spec("jax"), "JAX is not installed")
    def test_bench_of_jax(self) -> None:
        self.use("jax_function")

    def test_no_gpu(self) -> None:
        script = (
            "import kernelight\n"
            "for call in kernelight.record().__enter__, lambda: kernelight.bench(print):\n"
            "    try: call()\n"
            "    except kernelight.NoGpuError as error: print(error)"
        )
        output = self.python("-c", script, variables={"CUDA_VISIBLE_DEVICES": ""})
        self.assertEqual(output.count("CUDA_VISIBLE_DEVICES"), 2)

    def test_the_triton_guide(self) -> None:
        output = self.python(ROOT / "workloads/triton/column_sums.py")
        self.assertRegex(output, r"(?s)uncoalesced_access.*column_sums.py:\d+\s+total \+= tl.load")
        self.assertRegex(output, r"(?s)small_grid.*Faster: ")

    def test_diff_sets_winner_against_winner(self) -> None:
        old, new = self.folder / "old.klt", self.folder / "new.klt"
        for trace in (old, new):
            record(trace, "--", sys.executable, PROGRAMS / "triton_tuned.py", trace.stem, "2048")
        variants = read("stats", "triton_sum", new, "-r", "triton_sum")
        self.assertEqual(
            [(row["tuning"], row["config"]) for row in variants],
            [
                ("winner", "BLOCK=128, DEPTH=64, num_warps=4, num_stages=3"),
                ("lost", "BLOCK=32, DEPTH=64, num_warps=4, num_stages=3"),
                (None, "WIDTH=16384, num_warps=16"),
            ],
        )
        changes = json.loads(run(KERNELIGHT, "diff", old, new, "--format=json").stdout)
        self.assertEqual(changes["unmatched"], [])
        (product,) = (row for row in changes["kernels"] if row["kernel"] == "matmul")
        self.assertEqual(product["after_config"], variants[0]["config"])
        self.assertEqual(product["verdict"], "faster")
