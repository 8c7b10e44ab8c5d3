"""Slow and hung GPU work costs no record, and a closed capture window is in the file."""

import signal

from test_safety import Case, record
from tools import SCENARIOS, read, report

KILLED = 128 + signal.SIGKILL
TRIGGERS = (["-c", "cudaProfilerApi"], ["-c", "cudaProfilerApi", "-t", "cuda-all"], ["-p", "step"])
REPEAT = "--capture-range-end=repeat"


class SlowWork(Case):
    def test_a_slow_kernel_and_its_queue_keep_their_times(self) -> None:
        runs = {
            11_000: record(SCENARIOS, "slow-kernel", "11000"),
            2000: record("--flush-timeout=1ms", SCENARIOS, "slow-kernel", "2000"),
        }
        for milliseconds, future in runs.items():
            run = self.whole(future)
            self.assertEqual((run.launches("increment"), run.launches("hang")), ((81, 0), (2, 0)))
            slow = report(run.trace, "cuda_gpu_kern_sum")["hang"]
            self.assertAlmostEqual(slow["max_ns"] / 1e6, milliseconds, delta=200)
            self.assertEqual(report(run.trace, "cuda_api_sum")["cudaMemsetAsync"]["count"], 70)

    def test_a_hang_and_a_kill_keep_the_finished_work(self) -> None:
        runs = {
            10: record(SCENARIOS, "hang-and-be-killed", "3"),
            501: record(SCENARIOS, "graphs-beside-hang", "3"),
        }
        for count, future in runs.items():
            run = self.ended(future, KILLED)
            self.assertEqual(run.launches("increment"), (count, 0))
            self.assertEqual(run.launches("hang"), (1, 0))
            self.assertIn("kernel was 'hang'", run.notices()["work_overdue"])
            self.assertLess(report(run.trace, "cuda_gpu_kern_sum")["increment"]["max_ns"], 1e8)
        calls = report(runs[10].result().trace, "cuda_api_sum")
        self.assertEqual(calls["cudaLaunchKernel"]["count"], 13)

    def test_a_persistent_kernel_is_given_up_so_that_later_work_is_written(self) -> None:
        run = self.ended(record("--flush-timeout=1", SCENARIOS, "graphs-beside-hang", "8"), KILLED)
        self.assertGreater(run.launches("increment")[0], 5000)
        self.assertEqual(run.launches("hang"), (1, 1))
        self.assertIn("--flush-timeout", run.notices()["work_overdue"])

    def test_5000_short_lived_threads_lose_nothing(self) -> None:
        run = self.whole(record(SCENARIOS, "short-threads", "5000"))
        self.assertEqual(run.launches("increment"), (5000, 0))


class WindowEnds(Case):
    def test_a_kill_right_after_a_window_loses_nothing(self) -> None:
        runs = [record(*each, REPEAT, SCENARIOS, "windows-and-kill", "3") for each in TRIGGERS]
        for future in runs:
            run = self.ended(future, KILLED)
            self.assertEqual((run.launches("increment"), run.launches("hang")), ((120, 0), (3, 0)))
            self.assertEqual(len(report(run.trace, "cuda_gpu_kern_sum")), 2)
            self.assertEqual((run.losses(), run.notices()), ({}, {}))

    def test_a_window_has_the_samples_of_its_last_kernel(self) -> None:
        run = self.ended(
            record("--sample-counters", "-pstep", SCENARIOS, "windows-and-kill"), KILLED
        )
        [kernel] = read("counters", "kernels", "-k", "hang", run.trace)
        self.assertIsNone(kernel["mark"])
        self.assertGreater(kernel["instructions"], 0)

    def test_a_kernel_that_waits_for_later_work_does_not_stop_the_program(self) -> None:
        runs = [record(*each, REPEAT, SCENARIOS, "windows-that-wait", "30") for each in TRIGGERS]
        for future in runs:
            self.assertEqual(self.whole(future).launches("await_value"), (30, 0))

    def test_each_of_many_short_windows_has_its_kernel_and_the_cost_is_printed(self) -> None:
        run = self.whole(record("-p", "step", REPEAT, SCENARIOS, "short-windows", "200"))
        print("\n" + run.output, end="")
        self.assertEqual(run.launches("increment"), (200, 0))
