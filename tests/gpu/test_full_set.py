"""`--set full`, cold caches and passes over later launches, and that none harms the program."""

import unittest

from gpu_case import GpuTest, events
from tools import MATMUL, SCENARIOS, VECTOR_ADD, counters, read, record

ONCE = ["--warmup", "0", "--repeat", "1"]
INSTRUCTIONS = "smsp__inst_executed.sum"
BYTES_READ = "dram__bytes_read.sum"


class FullSet(GpuTest):
    def notices(self) -> dict[str, str]:
        return {row["code"]: row["message"] for row in read("info", "notices", self.trace)}

    def assert_has_instructions(self) -> None:
        rows = read("raw", "metrics", self.trace, "--metrics", f"inst_executed,{INSTRUCTIONS}")
        self.assertEqual([row["value"] for row in rows], [rows[0]["value"]] * 2)
        self.assertGreater(rows[0]["value"], 0)

    def test_each_form_of_launch_takes_effect_once_and_is_traced_once(self) -> None:
        self.assertIn("value=6 ", self.record_whole("--set", "full", "--", SCENARIOS, "forms"))
        kernels = events(self.trace, "kernel")
        self.assertEqual([row["duration_ns"] > 0 for row in kernels], [True] * 3)
        self.assertEqual(len(read("details", "launches", self.trace)), 3)
        self.assertEqual(len(events(self.trace, "copy")), 1)

    def test_other_threads_copies_are_held(self) -> None:
        output = self.record_whole("--set", "full", "-c", "2", "--", SCENARIOS, "threads", "50")
        self.assertIn("value=500 ", output)
        self.assertEqual(len(events(self.trace, "kernel")), 200)

    def test_a_kernel_that_writes_pinned_memory_gets_the_set_from_later_launches(self) -> None:
        output = record(self.trace, "--set", "full", "--", SCENARIOS, "pinned-counter", "32").stdout
        self.assertIn("value=32 ", output)
        self.assertEqual(list(self.notices()), ["no_checkpoint"])
        self.assertEqual(len(events(self.trace, "kernel")), 32)
        self.assert_has_instructions()

    def test_later_launches_count_as_replay_does(self) -> None:
        def counts(*options: str) -> list[float]:
            record(self.trace, *options, "--", SCENARIOS, "alternating", "13")
            rows = read("raw", "metrics", self.trace, "--metrics", INSTRUCTIONS)
            return [row["value"] for row in rows]

        replayed = counts("--set", "basic")
        self.assertEqual(replayed, [replayed[0], 10 * replayed[0]])
        self.assertEqual(counts("--replay-mode", "launches"), replayed)

    def test_cold_caches_make_the_inputs_come_from_dram(self) -> None:
        inputs = 2 * 1024 * 1024 * 4
        self.record_whole("--cache-control", "all", "-k", "matmul_tiled", "--", MATMUL, *ONCE)
        self.assertAlmostEqual(
            counters(self.trace)["matmul_tiled"][BYTES_READ] / inputs, 1, delta=0.03
        )

    def test_samples_over_time_span_the_kernel(self) -> None:
        self.record_whole("--set", "pmsampling", "-k", "matmul_tiled", "--", MATMUL, *ONCE)
        rows = read("details", "samples", self.trace)
        sampled_ns = sum(row["duration_ns"] for row in rows if "sm__cycles_active" in row["metric"])
        replayed_ns = counters(self.trace)["matmul_tiled"]["gpu__time_duration.sum"]
        self.assertAlmostEqual(sampled_ns / replayed_ns, 1, delta=0.05)

    def test_ranges_choose_the_launch(self) -> None:
        self.record_whole("--nvtx-include", "Kernel Execution/", "--", VECTOR_ADD, *ONCE)
        self.assertEqual(len(counters(self.trace)), 1)
        record(self.trace, "--nvtx-exclude", "Kernel Execution/", "--", VECTOR_ADD, *ONCE)
        self.assertEqual(list(self.notices()), ["no_kernel_matched"])

    def test_with_nine_tenths_of_the_memory_allocated(self) -> None:
        output = self.record_whole("--set", "full", "--", SCENARIOS, "crowded", "1")
        self.assertIn(f"value={0x01010102} ", output)
        self.assert_has_instructions()


if __name__ == "__main__":
    unittest.main()
