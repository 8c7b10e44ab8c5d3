"""PyTorch, JAX and Triton programs that know nothing of Kernelight."""

import importlib.util
import json
import sys
import unittest
from pathlib import Path

from gpu_case import GpuTest, events
from tools import KERNELIGHT, read, report, run

PROGRAMS = Path(__file__).with_name("programs")


class Frameworks(GpuTest):
    def need(self, module: str) -> None:
        if importlib.util.find_spec(module) is None:
            raise unittest.SkipTest(f"{module} is not installed")

    def assert_work_has_calls(self) -> None:
        calls = {(row["pid"], row["correlation"]) for row in events(self.trace, "call")}
        work = events(self.trace, "kernel", "copy", "memset")
        self.assertEqual([row for row in work if (row["pid"], row["correlation"]) not in calls], [])

    def test_kernels_agree_with_torch_profiler(self) -> None:
        self.need("torchvision")
        for mode in ("eager", "graph"):
            with self.subTest(mode=mode):
                program = [sys.executable, str(PROGRAMS / "torch_steps.py"), mode]
                run(*program, self.folder / "torch.json")
                theirs = json.loads((self.folder / "torch.json").read_text())["traceEvents"]
                their_ns = [row["dur"] * 1e3 for row in theirs if row.get("cat") == "kernel"]
                self.record_whole("--capture-range", "cudaProfilerApi", "--", *program)
                ours = events(self.trace, "kernel")
                ratio = sum(row["duration_ns"] for row in ours) / sum(their_ns)
                print(f"{mode}: {len(ours)} and {len(their_ns)} kernels, time ratio {ratio:.4f}")
                self.assertEqual(len(ours), len(their_ns))
                self.assertAlmostEqual(ratio, 1, delta=0.03)
                self.assert_work_has_calls()
                captured = sum(row["captured_in"] == "forward" for row in ours)
                self.assertEqual(captured > 5 * 100, mode == "graph")

    def test_jax(self) -> None:
        self.need("jax")
        frugal = "XLA_PYTHON_CLIENT_PREALLOCATE=false"
        self.record_whole("-e", frugal, "--", sys.executable, PROGRAMS / "jax_steps.py")
        kernels = report(self.trace, "cuda_gpu_kern_sum")
        self.assertIn(10, [row["count"] for name, row in kernels.items() if "tanh" in name])
        self.assert_work_has_calls()

    def test_triton(self) -> None:
        self.need("triton")
        self.record_whole("--", sys.executable, PROGRAMS / "triton_add.py")
        self.assertEqual(report(self.trace, "cuda_gpu_kern_sum")["add_one"]["count"], 10)
        self.assert_work_has_calls()

    def test_a_torchrun_job_is_one_timeline(self) -> None:
        self.need("torch")
        torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
        address = "--master-addr=127.0.0.1"
        self.record_whole("--", *torchrun, address, PROGRAMS / "torch_ranks.py")
        pids = {row["rank"]: row["pid"] for row in read("info", "processes", self.trace)}
        self.assertLessEqual({0, 1}, set(pids))
        steps = [
            [
                (row["start_ns"], row["start_ns"] + row["duration_ns"])
                for row in events(self.trace, "range")
                if (row["pid"], row["name"]) == (pids[rank], "step")
            ]
            for rank in (0, 1)
        ]
        self.assertEqual([len(each) for each in steps], [5, 5])
        # The ranks exchange gradients inside each step, so on one clock their steps overlap.
        for (start, end), (other_start, other_end) in zip(*steps, strict=True):
            self.assertLess(max(start, other_start), min(end, other_end))
        picture = run(KERNELIGHT, "timeline", self.trace).stdout.lower()
        self.assertLess(picture.index("rank 0"), picture.index("rank 1"))
        self.assert_work_has_calls()
