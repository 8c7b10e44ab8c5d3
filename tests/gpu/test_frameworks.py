"""PyTorch, JAX, Triton, CuPy and MPI jobs that know nothing of Kernelight."""

import importlib.util
import json
import shutil
import sys
import unittest
from pathlib import Path

from gpu_case import GpuTest, events
from tools import KERNELIGHT, SCENARIOS, read, report, run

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
                captured = sum(row["captured_in"] == ["forward"] for row in ours)
                self.assertEqual(captured > 5 * 100, mode == "graph")

    def test_jax(self) -> None:
        self.need("jax")
        frugal = "XLA_PYTHON_CLIENT_PREALLOCATE=false"
        self.record_whole("-e", frugal, "--", sys.executable, PROGRAMS / "jax_steps.py")
        kernels = read("stats", "cuda_gpu_kern_sum", self.trace)
        self.assertIn(17, [row["count"] for row in kernels])
        self.assert_work_has_calls()

    def test_triton_and_cupy(self) -> None:
        for module in ("triton", "cupy"):
            with self.subTest(module):
                self.need(module)
                self.record_whole("--", sys.executable, PROGRAMS / f"{module}_add.py")
                self.assertEqual(report(self.trace, "cuda_gpu_kern_sum")["add_one"]["count"], 10)
                self.assert_work_has_calls()

    @unittest.skipUnless(shutil.which("mpirun"), "mpirun is not on PATH")
    def test_mpirun_starts_one_record_for_each_rank(self) -> None:
        as_root = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
        record = [str(KERNELIGHT), "record", "-o", str(self.trace), str(SCENARIOS), "increment"]
        run("mpirun", "-np", "2", *record, variables=as_root)
        processes = read("info", "processes", *self.folder.glob("trace*.klt"))
        self.assertEqual([(row["rank"], row["kernels"]) for row in processes], [(0, 1), (1, 1)])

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
