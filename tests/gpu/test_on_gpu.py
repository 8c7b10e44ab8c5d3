"""What only a real GPU can show. Run with scripts/test-gpu."""

import importlib.util
import shutil
import subprocess
import sys
import time
import unittest
from collections import Counter
from pathlib import Path

from compare_with_ncu import compare
from gpu_case import GpuTest, events
from tools import (
    AGENT,
    KERNELIGHT,
    MATMUL,
    NCU,
    PREFIX,
    SCENARIOS,
    VECTOR_ADD,
    Row,
    counters,
    read,
    record,
    report,
    run,
)

BASIC = ["--set", "basic"]
SHAPE = ["kind", "name", "bytes", "source", "destination", "grid", "block", "static_shared_bytes"]


def census(trace: Path, *kinds: str) -> Counter[tuple[object, ...]]:
    return Counter(tuple(row[key] for key in SHAPE) for row in events(trace, *kinds))


def replayed(trace: Path) -> int:
    return sum(row["replayed_launches"] for row in read("counters", "kernels", trace))


class Tracing(GpuTest):
    def test_every_way_in_records_the_same(self) -> None:
        kinds = ("kernel", "copy", "range", "call")
        for program, kernels, copies in [(MATMUL, 12, 4), (VECTOR_ADD, 6, 3)]:
            self.record_whole("--", program)
            self.assertEqual(len(events(self.trace, "kernel")), kernels)
            self.assertEqual(len(events(self.trace, "copy")), copies)
            self.assertEqual(len(events(self.trace, "range")), 6)
            injection = {"CUDA_INJECTION64_PATH": str(AGENT), "NVTX_INJECTION64_PATH": str(AGENT)}
            ways: list[tuple[str, Path, dict[str, str]]] = [
                ("preload", program, {"LD_PRELOAD": str(AGENT)}),
                ("injection", program, injection),
                ("link", PREFIX / f"libexec/{program.name}_linked", {}),
            ]
            for way, command, variables in ways:
                with self.subTest(program=program.name, way=way):
                    other = self.folder / f"{program.name}-{way}.klt"
                    name = "RECORD_OPTIONS" if way == "link" else "KERNELIGHT_OPTIONS"
                    run(command, variables=variables | {name: f"-o {other}"})
                    self.assertEqual(census(other, *kinds), census(self.trace, *kinds))

    def test_gpu_work_is_tied_to_the_call_that_came_before_it(self) -> None:
        self.record_whole("--", VECTOR_ADD, "--variant", "pinned", "--size", "16000000")
        calls = {row["correlation"]: row for row in events(self.trace, "call")}
        work = events(self.trace, "kernel", "copy")
        self.assertEqual(len({row["stream"] for row in work}), 4)
        for row in work:
            call = calls[row["correlation"]]
            is_copy = row["kind"] == "copy"
            self.assertEqual(call["name"], "cudaMemcpyAsync" if is_copy else "cudaLaunchKernel")
            self.assertGreater(row["start_ns"], call["start_ns"])
            self.assertEqual("pinned" in (row["source"], row["destination"]), is_copy)

    def test_a_linked_program_records_only_its_chosen_part(self) -> None:
        trace = self.folder / "self_recording.klt"
        for variant in ("trace", "counters"):
            run(PREFIX / "bin/self_recording", "--variant", variant, folder=self.folder)
            self.assertEqual(
                [row["name"].split("(")[0] for row in events(trace, "kernel")], ["advance"] * 12
            )
            self.assertEqual(report(trace, "cuda_api_sum")["cudaLaunchKernel"]["count"], 12)
            untimed = report(trace, "cuda_gpu_kern_sum")["advance"]["untimed"]
            self.assertEqual(untimed, 0 if variant == "trace" else 10)
        # Its code is older than the recording, so the agent cannot tell that it never waits.
        [group] = read("counters", "groups", trace)
        self.assertEqual(group["passes"], untimed)
        self.assertEqual((group["group"], group["mark"]), ("[launch of advance]", None))
        self.assertEqual(group["global_loads"], 2**24 // 32)

    def test_a_sync_names_its_stream(self) -> None:
        self.record_whole("--", SCENARIOS, "threads", "2")
        streams = {row["stream"] for row in events(self.trace, "kernel")}
        syncs = Counter(row["stream"] for row in events(self.trace, "sync"))
        self.assertEqual(syncs, {None: 2} | dict.fromkeys(streams, 2))

    def test_start_up_is_told_from_the_first_allocation(self) -> None:
        self.record_whole("--", MATMUL)
        startup_ns = sum(row["duration_ns"] for row in events(self.trace, "startup"))
        allocation_ns = report(self.trace, "nvtx_sum")["Memory Allocation"]["total_ns"]
        self.assertTrue(0.9 < startup_ns / allocation_ns < 1, (startup_ns, allocation_ns))

    def test_a_kernel_still_running_at_exit_is_timed(self) -> None:
        self.record_whole("--", SCENARIOS, "exit-while-running", "200")
        self.assertGreater(report(self.trace, "cuda_gpu_kern_sum")["spin"]["total_ns"], 1e8)

    def test_a_killed_program_keeps_what_it_had_done(self) -> None:
        """With the GPU never idle, and after a replay."""
        variables = [f"LD_PRELOAD={AGENT}", f"KERNELIGHT_OPTIONS=-q --set basic -o {self.trace}"]
        with subprocess.Popen(["env", *variables, SCENARIOS, "busy", "3000"]) as program:
            spin: Row = {"count": 0}
            while spin["count"] < 50 and program.poll() is None:
                time.sleep(0.5)
                if self.trace.exists() and self.trace.stat().st_size > 0:
                    spin = report(self.trace, "cuda_gpu_kern_sum").get("spin", spin)
            program.kill()
        self.assertEqual(read("info", "processes", self.trace)[0]["state"], "incomplete")
        self.assertGreaterEqual(spin["count"], 50)
        self.assertEqual(spin["untimed"], 0)
        self.assertEqual(replayed(self.trace), 1)


class Counters(GpuTest):
    def test_matmul_has_the_counts_that_its_source_implies(self) -> None:
        self.record_whole(*BASIC, "--", MATMUL)
        values = counters(self.trace)
        for kernel, global_loads, shared_loads in [
            ("matmul_naive", 67_108_864, 0),
            ("matmul_tiled", 4_194_304, 41_943_040),
        ]:
            self.assertEqual(values[kernel]["smsp__inst_executed_op_global_ld.sum"], global_loads)
            self.assertEqual(values[kernel]["smsp__inst_executed_op_shared_ld.sum"], shared_loads)
        [tiled] = read("counters", "kernels", self.trace, "-k", "matmul_tiled")
        self.assertEqual(tiled["static_shared_bytes"], 2048)
        self.assertIn("matmul_n", run(KERNELIGHT, "timeline", self.trace).stdout)

    def test_vector_add_is_too_small_and_its_variants_are_not(self) -> None:
        for variant, grid, verdict in [
            ("basic", "196", "too small"),
            ("large", "262144", "memory (DRAM)"),
            ("compute", "16384", "compute"),
        ]:
            self.record_whole(*BASIC, "--", VECTOR_ADD, "--variant", variant)
            [kernel] = read("counters", "kernels", self.trace)
            self.assertEqual((kernel["grid"], kernel["verdict"]), (grid, verdict))

    def test_counters_leave_the_programs_own_figures_alone(self) -> None:
        plain = self.folder / "plain.klt"
        record(plain, "--", MATMUL)
        self.record_whole(*BASIC, "--", MATMUL)
        kinds = ("kernel", "copy", "range", "call", "sync")
        self.assertEqual(census(self.trace, *kinds), census(plain, *kinds))
        for name, row in [("cuda_api_sum", "cudaLaunchKernel"), ("nvtx_sum", "Kernel Execution")]:
            ours, true = report(self.trace, name)[row], report(plain, name)[row]
            self.assertGreater(ours["profiler_ns"], 20 * ours["total_ns"])
            self.assertAlmostEqual(ours["total_ns"], true["total_ns"], delta=2e6)
        for name, true in report(plain, "cuda_gpu_kern_sum").items():
            ours = report(self.trace, "cuda_gpu_kern_sum")[name]
            self.assertAlmostEqual(ours["median_ns"] / true["median_ns"], 1, delta=0.03)

    def test_a_replayed_increment_happens_once(self) -> None:
        output = self.record_whole("--every-launch", "--", SCENARIOS, "increment", "3")
        self.assertIn("value=3 ", output)
        self.assertEqual(replayed(self.trace), 3)

    def test_other_threads_work_is_neither_counted_nor_undone(self) -> None:
        self.assertIn("value=200 ", self.record_whole(*BASIC, "--", SCENARIOS, "threads", "20"))
        per_block = {
            row["instructions"] / int(row["grid"])
            for row in read("counters", "kernels", self.trace)
        }
        self.assertEqual(len(per_block), 1)
        self.assertEqual(len(events(self.trace, "kernel")), 80)
        calls = report(self.trace, "cuda_api_sum")
        self.assertEqual(calls["cudaLaunchKernel"]["count"], 80)
        for name in ("cudaLaunchKernel", "cudaMemcpyAsync"):
            self.assertLess(calls[name]["total_ns"], 5e7, "a replay's time is in it")

    def test_every_form_of_launch_is_replayed(self) -> None:
        self.assertIn("value=6 ", self.record_whole(*BASIC, "--", SCENARIOS, "forms"))
        grids = sorted(row["grid"] for row in read("counters", "kernels", self.trace))
        self.assertEqual(grids, ["1", "2", "3"])

    @unittest.skipUnless(shutil.which("ncu"), "ncu is not on PATH")
    def test_under_nsight_compute_the_program_runs_and_the_cause_is_named(self) -> None:
        preload = ["env", f"LD_PRELOAD={AGENT}", f"KERNELIGHT_OPTIONS=-o {self.trace}"]
        result = run(*NCU, "--metrics", "sm__cycles_elapsed.max", *preload, SCENARIOS, "increment")
        self.assertIn("value=1 ", result.stdout)
        self.assertEqual((result.stdout + result.stderr).count("another profiler is attached"), 1)

    def test_captured_launches_are_not_replayed(self) -> None:
        self.assertIn("value=7 ", record(self.trace, *BASIC, "--", SCENARIOS, "graph", "2").stdout)
        kernel = report(self.trace, "cuda_gpu_kern_sum")["increment"]
        self.assertEqual((kernel["count"], replayed(self.trace)), (7, 1))
        self.assertEqual(read("info", "losses", self.trace), [])

    def test_counters_go_on_after_a_reset_and_a_refused_launch(self) -> None:
        for scenario, launches in [("reset", 2), ("bad-launch", 1)]:
            self.record_whole("--every-launch", "--", SCENARIOS, scenario, "1")
            kernel = report(self.trace, "cuda_gpu_kern_sum")["increment"]
            self.assertEqual((kernel["count"], replayed(self.trace)), (launches, launches))

    def test_selection_and_single_metrics(self) -> None:
        metric = "smsp__inst_executed_op_shared_st.sum"
        self.record_whole("--metrics", metric, "-k", "regex:tiled", "-s", "2", "--", MATMUL)
        rows = read("raw", "metrics", self.trace)
        self.assertEqual({row["launch"] for row in rows}, {8})
        self.assertEqual(counters(self.trace)["matmul_tiled"][metric], 4_194_304)

    def test_bad_requests_are_explained(self) -> None:
        with self.assertRaisesRegex(AssertionError, "Did you mean dram__bytes_read.sum"):
            record(self.trace, "--metrics", "dram__byte_read.sum", "--", MATMUL)
        message = record(self.trace, "-k", "matmul", "--", MATMUL).stderr
        self.assertEqual(message.count("launched: matmul_naive, matmul_tiled"), 1)

    @unittest.skipUnless(shutil.which("ncu"), "ncu is not on PATH")
    def test_values_agree_with_nsight_compute(self) -> None:
        self.assertEqual([each for each in compare() if not each.holds()], [])


@unittest.skipUnless(importlib.util.find_spec("torchvision"), "torchvision is not installed")
class PyTorch(GpuTest):
    def test_an_unmodified_training_script(self) -> None:
        script = [sys.executable, str(Path(__file__).with_name("train_resnet.py")), "3"]
        plain_output = self.record_whole("--", *script)
        kernels = read("stats", "cuda_gpu_kern_sum", self.trace)
        self.assertGreater(sum(row["count"] for row in kernels), 3 * 500)
        self.assertTrue(any("at::native::" in row["name"] for row in kernels))
        calls = {row["correlation"] for row in events(self.trace, "call")}
        work = events(self.trace, "kernel", "copy", "memset")
        self.assertEqual([row for row in work if row["correlation"] not in calls], [])

        plain = census(self.trace, "kernel")
        output = self.record_whole("-k", "regex:gemm|bn_bw", "-s", "40", "-c", "12", "--", *script)
        self.assertEqual(census(self.trace, "kernel"), plain)
        self.assertEqual(len(read("counters", "kernels", self.trace)), 12)
        self.assertEqual(output.splitlines()[0], plain_output.splitlines()[0])
