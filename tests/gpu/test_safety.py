"""The program is never harmed, and the trace never lost.

Most runs wait for much of their time, so each class starts its own together.
"""

import importlib.util
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import unittest
from collections import Counter
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from gpu_case import events
from tools import AGENT, KERNELIGHT, NCU, PREFIX, SCENARIOS, Word, find_nsys, read, report

PROGRAMS = Path(__file__).with_name("programs")
OWN_STATUS = 7
POOL = ThreadPoolExecutor(8)


@dataclass
class Run:
    status: int
    output: str  # Both stdout and stderr.
    folder: Path

    @property
    def trace(self) -> Path:
        return self.folder / "t.klt"

    def states(self) -> list[str]:
        return [row["state"] for row in read("info", "processes", self.trace)]

    def losses(self) -> dict[str, int]:
        return {row["name"]: row["count"] for row in read("info", "losses", self.trace)}

    def notices(self) -> dict[str, str]:
        return {row["code"]: row["message"] for row in read("info", "notices", self.trace)}

    def launches(self, kernel: str) -> tuple[int, int]:
        """With times, and without."""
        row = report(self.trace, "cuda_gpu_kern_sum")[kernel]
        return row["count"] - row["untimed"], row["untimed"]


def start(*command: Word, **variables: str) -> Future[Run]:
    """Runs the command in a folder of its own. A hang is an error."""
    folder = Path(tempfile.mkdtemp())
    unittest.addModuleCleanup(shutil.rmtree, folder)
    defaults = {
        "AGENT": str(AGENT),
        "RECORD_OPTIONS": "-o t.klt",
        "KERNELIGHT_OPTIONS": "-o t.klt",
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
    }

    def run() -> Run:
        result = subprocess.run(
            ["timeout", "--signal=KILL", "100", *command],
            env=os.environ | defaults | variables,
            cwd=folder,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        return Run(result.returncode, result.stdout, folder)

    return POOL.submit(run)


def record(*words: Word, **variables: str) -> Future[Run]:
    return start(KERNELIGHT, "record", "-q", "-o", "t.klt", *words, **variables)


def needs(module: str) -> None:
    if importlib.util.find_spec(module) is None:
        raise unittest.SkipTest(f"{module} is not installed")


class Case(unittest.TestCase):
    def ended(self, future: Future[Run], status: int = 0) -> Run:
        run = future.result()
        self.assertEqual(run.status, status, run.output)
        return run

    def whole(self, future: Future[Run], status: int = 0) -> Run:
        run = self.ended(future, status)
        self.assertEqual((run.losses(), run.notices()), ({}, {}))
        self.assertEqual(set(run.states()), {"complete"})
        return run


class Endings(Case):
    def test_every_way_keeps_the_status_and_the_finished_work(self) -> None:
        signals = (signal.SIGINT, signal.SIGTERM, signal.SIGKILL, signal.SIGABRT)
        ways = {
            "increment 50": (0, "complete"),
            "reset 25": (0, "complete"),
            "exit-on-a-thread": (OWN_STATUS, "complete"),
            f"exit-in-handler {signal.SIGTERM:d}": (OWN_STATUS, "complete"),
            "exit-at-once": (OWN_STATUS, "incomplete"),
        } | {f"signal {each:d}": (128 + each, "incomplete") for each in signals}
        # A shell that starts these tests in the background leaves SIGINT ignored.
        runs = {way: record("env", "--default-signal", SCENARIOS, *way.split()) for way in ways}
        for way, (status, state) in ways.items():
            with self.subTest(way):
                run = self.ended(runs[way], status)
                self.assertEqual((run.states(), run.launches("increment")), ([state], (50, 0)))

    def test_a_fault_on_the_device_leaves_what_came_before(self) -> None:
        run = self.ended(record(SCENARIOS, "fault"), OWN_STATUS)
        self.assertEqual((run.states(), run.launches("increment")), (["complete"], (50, 0)))
        self.assertEqual(run.launches("store"), (0, 1))

    def test_100_exits_under_eight_launching_threads(self) -> None:
        runs = [
            start("env", f"LD_PRELOAD={AGENT}", SCENARIOS, "exit-under-threads", str(1 + i % 20))
            for i in range(100)
        ]
        failed = [run for run in (each.result() for each in runs) if run.status != 0]
        self.assertEqual([(run.status, run.output) for run in failed], [])
        processes = read("info", "processes", *(each.result().trace for each in runs))
        self.assertEqual([row["state"] for row in processes], ["complete"] * 100)
        self.assertGreaterEqual(min(row["kernels"] for row in processes), 8)

    def test_exits_under_threads_that_were_delayed(self) -> None:
        runs = [record(SCENARIOS, "exit-under-delayed-threads", "5") for _ in range(16)]
        for run in runs:
            self.assertEqual(self.ended(run).states(), ["complete"])

    def test_exits_while_another_thread_takes_counters(self) -> None:
        for option in ("--every-launch", "--replay-mode=step", "--sample-counters"):
            for delay_ms in ("40", "200", "900"):
                with self.subTest(option, delay_ms=delay_ms):
                    run = self.ended(record(option, SCENARIOS, "exit-while-starting", delay_ms))
                    self.assertEqual(run.states(), ["complete"])


class Guest(Case):
    def test_fork_before_and_after_cuda_and_exec(self) -> None:
        processes = read("info", "processes", self.whole(record(SCENARIOS, "forks")).trace)
        self.assertEqual(sorted(row["kernels"] for row in processes), [2, 3, 5])

    def test_closed_descriptors_and_another_directory(self) -> None:
        run = self.whole(start("env", f"LD_PRELOAD={AGENT}", SCENARIOS, "daemon", "3"))
        self.assertEqual(run.launches("increment"), (3, 0))

    def test_the_agent_is_closed_and_the_program_goes_on(self) -> None:
        self.assertEqual(self.whole(start(SCENARIOS, "unload", "3")).launches("increment"), (3, 0))

    def test_each_of_hundreds_of_recordings_has_its_own_kernel(self) -> None:
        for scenario, count in [("cycles", 200), ("cycles-under-threads", 30)]:
            run = self.ended(start(SCENARIOS, scenario, str(count), RECORD_OPTIONS="-o t%n.klt"))
            traces = list(run.folder.glob("*.klt"))
            self.assertEqual((len(traces), run.output.count("kernelight:")), (count, 0), run.output)
            self.assertEqual(read("info", "losses", *traces), [])
            rows = read("timeline", "events", "-k", "increment", *traces)
            kernels = [row for row in rows if row["kind"] == "kernel"]
            self.assertEqual(Counter(row["grid"] for row in kernels), {"1": count})
            self.assertEqual([row for row in kernels if not row["duration_ns"]], [])

    def test_a_start_that_busy_threads_keep_out_lets_the_program_end(self) -> None:
        for future in [start(SCENARIOS, "exit-after-start-under-threads") for _ in range(2)]:
            print("\n" + self.ended(future).output, end="")

    def test_nothing_is_recorded_after_stop_and_the_cost_is_printed(self) -> None:
        run = self.whole(start(SCENARIOS, "cost-after-stop", "5000"))
        print("\n" + run.output, end="")
        self.assertEqual(run.launches("empty"), (10 * 5000, 0))
        self.assertEqual(run.launches("increment"), (100 * 1000, 0))

    def test_data_loader_workers(self) -> None:
        needs("torch")
        program = [sys.executable, str(PROGRAMS / "torch_loader.py")]
        traced, counted = record(*program), record("--set", "basic", "-k", "regex:red", *program)
        for run in (self.whole(traced), self.whole(counted)):
            self.assertEqual(run.states(), ["complete"])
            reductions = read("stats", "cuda_gpu_kern_sum", "-k", "regex:reduce", run.trace)
            self.assertEqual([row["count"] for row in reductions], [32])
        self.assertEqual(len(read("counters", "kernels", counted.result().trace)), 1)


class Sharing(Case):
    def test_with_a_frameworks_profiler_in_either_order(self) -> None:
        names = {"torch": "torch.profiler", "jax": "JAX's profiler"}
        program = [sys.executable, str(PROGRAMS / "own_profiler.py")]
        runs = {
            module: (
                start(KERNELIGHT, "record", "-o", "t.klt", *program, module, "."),
                start(*program, module, ".", AGENT),
            )
            for module in names
            if importlib.util.find_spec(module) is not None
        }
        for module, name in names.items():
            with self.subTest(module, first="Kernelight"):
                needs(module)
                run = self.whole(runs[module][0])
                self.assertIn(f"Kernelight holds CUPTI, so {name} would", run.output)
                kernels = read("stats", "cuda_gpu_kern_sum", run.trace)
                self.assertIn(15, [row["count"] for row in kernels])
            with self.subTest(module, first=name):
                needs(module)
                output = self.ended(runs[module][1]).output
                self.assertRegex(output, f"status 5 another profiler is attached.*{name}")

    @unittest.skipUnless(shutil.which("ncu"), "ncu is not on PATH")
    def test_with_nsight_in_either_order(self) -> None:
        tools = {
            "Nsight Systems": [find_nsys(), "profile", "--trace=cuda", "--sample=none"],
            "Nsight Compute": [*NCU, "--metrics", "sm__cycles_elapsed.max"],
        }
        for name, tool in tools.items():
            with self.subTest(name):
                output = self.ended(start(*tool, SCENARIOS, "unload")).output
                self.assertRegex(output, f"another profiler is attached.*{name}")
                output = self.ended(record(*tool, SCENARIOS, "increment"), 1).output
                self.assertRegex(output, f"kernelight: .*({name}|{Path(tool[0]).name})")

    def test_the_second_of_two_counter_runs_is_told_of_the_first(self) -> None:
        # The first keeps the counters for as long as a later launch may be chosen.
        second = f"{KERNELIGHT} record -q -o second.klt --set basic {SCENARIOS} increment"
        run = self.whole(record("--set", "basic", SCENARIOS, "launch-and-run", COMMAND=second))
        self.assertIn("using this GPU's counters in another process", run.output)
        self.assertEqual(len(read("counters", "kernels", run.trace)), 1)
        [notice] = read("info", "notices", run.folder / "second.klt")
        self.assertEqual(notice["code"], "counters_busy")
        self.assertEqual(len(events(run.folder / "second.klt", "kernel")), 1)

    @unittest.skipUnless(os.environ.get("OTHER_CUPTI"), "OTHER_CUPTI names no folders of libcupti")
    def test_with_other_versions_of_cupti(self) -> None:
        for folder in os.environ["OTHER_CUPTI"].split(":"):
            threads = record(SCENARIOS, "threads", "20", KERNELIGHT_CUPTI=folder)
            graph = record(SCENARIOS, "graph", "5", KERNELIGHT_CUPTI=folder)
            driver = record(PREFIX / "libexec/driver_only", KERNELIGHT_CUPTI=folder)
            linked = start(SCENARIOS, "unload", "3", KERNELIGHT_CUPTI=folder)
            for future, count in [(threads, 80), (graph, 16), (driver, 3), (linked, 3)]:
                with self.subTest(folder, launches=count):
                    run = self.whole(future)
                    self.assertEqual(run.launches("increment"), (count, 0))
                    calls = {row["correlation"] for row in events(run.trace, "call")}
                    work = events(run.trace, "kernel", "copy", "memset")
                    self.assertEqual([row for row in work if row["correlation"] not in calls], [])
            with self.subTest(folder):
                work = events(threads.result().trace, "kernel", "copy")
                self.assertEqual({row["grid"] for row in work}, {"1", "2", "3", "4", None})
                self.assertEqual({row["bytes"] for row in work}, {4, None})


class LongRuns(Case):
    idle: Future[Run]

    @classmethod
    def setUpClass(cls) -> None:
        cls.idle = record(SCENARIOS, "idle", "60")

    def test_30_million_graph_nodes_are_timed_in_flat_memory(self) -> None:
        run = self.whole(record(SCENARIOS, "long-graph", "30000"))
        self.assertEqual(read("info", "processes", run.trace)[0]["kernels"], 30_000_000)
        samples = [
            line.split()[1:] for line in run.output.splitlines() if line.startswith("memory")
        ]
        for place, column in [("host", 0), ("device", 1)]:
            mib = [int(each[column]) for each in samples]
            print(f"\n{place} MiB after each tenth: {mib}", end="")
            self.assertLessEqual(max(mib[5:]), max(mib[:5]) + 32, place)

    def test_a_small_pool_of_device_buffers_is_recycled(self) -> None:
        run = self.whole(record("--trace", "gpu", SCENARIOS, "long-graph-in-small-pool", "1500"))
        self.assertEqual(read("info", "processes", run.trace)[0]["kernels"], 1_500_000)

    def test_no_kernel_vanishes_after_a_minute_of_idling(self) -> None:
        run = self.whole(self.idle)
        self.assertEqual(run.launches("increment"), (100, 0))
        calls = {row["correlation"]: row["start_ns"] for row in events(run.trace, "call")}
        leads = [row["start_ns"] - calls[row["correlation"]] for row in events(run.trace, "kernel")]
        print(f"\nkernels start at least {min(leads)} ns after their calls")
