"""Each kind of capture window holds exactly the kernels that were launched inside it."""

import subprocess
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from gpu_case import GpuTest, events
from tools import KERNELIGHT, SCENARIOS, read, report, run

Window = tuple[float, float]


class Windows(GpuTest):
    def grids(self) -> Counter[tuple[str, int]]:
        kernels = events(self.trace, "kernel")
        self.assertEqual([row for row in kernels if not row["duration_ns"]], [], "untimed")
        return Counter((row["name"].split("(")[0], int(row["grid"])) for row in kernels)

    def windows(self) -> list[Window]:
        """In seconds on the clock of time.monotonic, which the program prints too."""
        ends: dict[int, int] = {}
        words = run(KERNELIGHT, "dump", self.trace).stdout.split("window {")[1:]
        for fields in (each.split("}")[0].split() for each in words):
            start, end = int(fields[1]), int(fields[3]) if len(fields) > 2 else 0
            ends[start] = max(end, ends.get(start, 0))
        return [(start / 1e9, end / 1e9) for start, end in sorted(ends.items())]

    def assert_holds_ticks(self, output: str, surely: list[Window], at_most: list[Window]) -> None:
        ticks = [(int(n), float(a), float(b)) for n, a, b in map(str.split, output.splitlines())]
        inside = {n for n, began, ended in ticks for a, b in surely if a <= began and ended <= b}
        near = {n for n, began, ended in ticks for a, b in at_most if a <= ended and began <= b}
        recorded = {grid for _, grid in self.grids()}
        self.assertGreater(len(inside), 50)
        self.assertLess(len(near), len(ticks) - 50)
        self.assertEqual(inside - recorded, set(), "missing")
        self.assertEqual(recorded - near, set(), "outside the window")

    @contextmanager
    def dormant(self, *program: str) -> Iterator[str]:
        """Gives the launcher's pid, and leaves the program's output in the file `output`."""
        command = [str(KERNELIGHT), "record", "--dormant", "-q", "-o", str(self.trace)]
        with (
            (self.folder / "output").open("w") as output,
            subprocess.Popen(
                [*command, SCENARIOS, *program], cwd=self.folder, stdout=output
            ) as job,
        ):
            try:
                status = [str(KERNELIGHT), "ctl", "status", str(job.pid)]
                while subprocess.run(status, capture_output=True).returncode != 0:
                    self.assertIsNone(job.poll())
                    time.sleep(0.1)
                time.sleep(1.5)  # CUDA starts.
                yield str(job.pid)
            finally:
                (self.folder / "stop").touch()
            self.assertEqual(job.wait(timeout=60), 0)
        self.assertEqual(read("info", "losses", self.trace), [])

    def test_capture_ranges(self) -> None:
        triggers = [
            ["-c", "cudaProfilerApi"],
            ["-c", "nvtx", "-p", "step"],
            ["-t", "gpu", "-pstep"],
        ]
        for trigger in triggers:
            for end, ranges in [("stop", 1), ("repeat:2", 2), ("repeat", 3)]:
                with self.subTest(trigger=trigger, end=end):
                    options = [*trigger, "--capture-range-end", end]
                    self.record_whole(*options, "--", SCENARIOS, "capture-ranges", "3")
                    expected = Counter({("spin", 1): ranges, ("empty", 100): 2 * ranges})
                    expected.update(("empty", number + 1) for number in range(ranges))
                    self.assertEqual(self.grids(), expected)

    def test_graphs_that_run_across_a_window_keep_true_times(self) -> None:
        options = ["-p", "step", "--capture-range-end", "repeat:2"]
        for form, kind, count in [("node", "kernel", 4), ("graph", "graph", 2)]:
            self.record_whole(
                *options, "--cuda-graph-trace", form, SCENARIOS, "capture-ranges", "3"
            )
            times = [row["duration_ns"] for row in events(self.trace, kind) if row["graph"]]
            self.assertEqual([0 < time < 1e6 for time in times], [True] * count, times)
            self.assertEqual(report(self.trace, "cuda_api_sum")["cudaGraphLaunch"]["count"], 2)

    def test_counters_are_taken_only_inside(self) -> None:
        options = ["-p", "step", "-k", "spin", "--every-launch"]
        run(KERNELIGHT, "record", "-o", self.trace, *options, SCENARIOS, "capture-ranges", "2")
        [kernel] = read("counters", "kernels", self.trace)
        self.assertEqual((kernel["grid"], kernel["replayed_launches"]), ("1", 1))

    def test_delay_and_duration(self) -> None:
        started = time.monotonic()
        options = ["--delay", "2", "--duration", "300ms"]
        output = self.record_whole(*options, "--", SCENARIOS, "ticks", "12000")
        [(start, end)] = self.windows()
        self.assertGreaterEqual(start, started + 2)
        self.assertGreaterEqual(end, started + 2.3)
        self.assert_holds_ticks(output, [(start, end)], [(start, end)])

    def test_ctl(self) -> None:
        surely, at_most = [], []
        with self.dormant("ticks", "100000") as pid:
            for _ in range(3):
                asked = time.monotonic()
                run(KERNELIGHT, "ctl", "start", pid)
                started = time.monotonic()
                time.sleep(0.1)
                surely.append((started, time.monotonic()))
                run(KERNELIGHT, "ctl", "stop", pid)
                at_most.append((asked, time.monotonic()))
                time.sleep(0.1)
            while_running = self.grids()
        self.assertEqual(self.grids(), while_running)
        output = (self.folder / "output").read_text()
        self.assert_holds_ticks(output, surely, at_most)
        self.assert_holds_ticks(output, self.windows(), self.windows())

    def test_switching_under_eight_launching_threads(self) -> None:
        with self.dormant("hammer", "8") as pid:
            for _ in range(30):
                run(KERNELIGHT, "ctl", "start", pid)
                run(KERNELIGHT, "ctl", "stop", pid)
        self.assertEqual(len(self.windows()), 30)
        calls = report(self.trace, "cuda_api_sum")
        launches = calls["cudaLaunchKernel"]["count"] + calls["cudaGraphLaunch"]["count"]
        kernel = report(self.trace, "cuda_gpu_kern_sum")["increment"]
        self.assertEqual(kernel["untimed"], 0)
        self.assertLess(kernel["max_ns"], 1e7, "a time from outside the windows")
        # A call that is under way as a window opens may be seen only in part.
        self.assertAlmostEqual(kernel["count"], launches, delta=8 * 30)
        self.assertGreater(launches, 10_000)
