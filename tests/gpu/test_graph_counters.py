"""Counters for the kernels of CUDA graphs. graphs.cu has the parts that the tests name."""

import importlib.util
import time
import unittest

from gpu_case import GpuTest, events, share_with_counters
from test_replay_safety import INSTRUCTIONS, ONE_PASS, PROGRAMS, kernels_with, launched, notices
from tools import PREFIX, in_turn, read, record, recording, run, run_together

GRAPHS = PREFIX / "libexec/graphs"


class Graphs(GpuTest):
    def record_unchanged(self, options: list[str], *parts: str) -> None:
        expected = run(GRAPHS, *parts).stdout
        self.assertNotIn("met=0", expected)
        self.assertEqual(record(self.trace, *options, "--", GRAPHS, *parts).stdout, expected)

    def test_a_graph_that_is_launched_once_has_counters_and_an_ordinary_trace(self) -> None:
        def work() -> list[tuple[str, str, int]]:
            calls = {row["correlation"]: row["name"] for row in events(self.trace, "call")}
            rows = [row for row in events(self.trace, "kernel", "copy", "memset") if row["graph"]]
            return sorted(
                (row["name"], calls[row["correlation"]], row["graph_node"]) for row in rows
            )

        record(self.trace, "--", GRAPHS, "branches", "attributes")
        traced = work()
        self.record_unchanged(ONE_PASS, "branches", "attributes")
        self.assertEqual(work(), traced)
        self.assertEqual(read("info", "losses", self.trace), [])
        self.assertEqual(kernels_with(self.trace, INSTRUCTIONS), launched(self.trace, ""))

    def test_many_kernels_count_the_same_together_as_apart(self) -> None:
        counts = []
        for mode in ("auto", "kernel"):
            self.record_unchanged([*ONE_PASS, "--replay-mode", mode], "many")
            self.assertEqual(notices(self.trace), "")
            rows = read("raw", "metrics", self.trace, "--metrics", INSTRUCTIONS)
            counts.append({row["launch"]: row["value"] for row in rows})
        # A series also has the launches that follow another kernel than the first did.
        self.assertEqual([len(each) for each in counts], [24, 12])
        self.assertLessEqual(counts[1].items(), counts[0].items())

    def test_every_kind_of_update_is_followed(self) -> None:
        self.record_unchanged(
            [*ONE_PASS, "--every-launch", "-k", "regex:ILi3E", "--kernel-name-base", "mangled"],
            "updates",
        )
        self.assertEqual(read("info", "losses", self.trace), [])
        self.assertEqual(read("counters", "kernels", self.trace)[0]["replayed_launches"], 10)

    def test_a_kernel_that_writes_host_memory_takes_later_launches(self) -> None:
        self.record_unchanged(ONE_PASS, "pinned")
        self.assertEqual(read("counters", "kernels", self.trace)[0]["method"], "later_launches")
        self.assertEqual(len(events(self.trace, "kernel")), 3)

    def test_a_kernel_that_waits_is_released(self) -> None:
        self.check_waiter("pair")

    def test_a_graph_that_waits_for_the_host_keeps_its_objects_until_it_ends(self) -> None:
        self.check_waiter("host-flag")

    def test_a_large_graph_does_not_wait_for_the_kernel_before_it(self) -> None:
        recordings: list[list[str]] = [[], ["--cuda-graph-trace=sample"], ONE_PASS]
        for options in recordings:
            with self.subTest(options):
                self.record_unchanged(options, "large-behind-waiter")
                self.assertTrue(events(self.trace, "kernel"))

    def test_a_large_graph_that_allocates_shares_its_memory_and_does_not_hang(self) -> None:
        self.record_unchanged([], "large-sharing-memory", "allocating-behind-waiter")

    def check_waiter(self, part: str) -> None:
        start = time.monotonic()
        self.record_unchanged(ONE_PASS, part)
        self.assertLess(time.monotonic() - start, 20)  # The waiter gives up after 30.
        self.assertIn("waits_for_flag was skipped", notices(self.trace))

    def test_a_graph_that_cannot_be_divided_runs_untouched(self) -> None:
        self.record_unchanged(ONE_PASS, "conditional", "device-updatable")
        self.assertIn("it has conditional nodes", notices(self.trace))
        self.assertIn("kernels can update its nodes", notices(self.trace))


@unittest.skipUnless(importlib.util.find_spec("transformers"), "transformers is not installed")
class Llama(GpuTest):
    def test_decode_graphs_of_several_sizes_in_a_full_gpu_have_counters(self) -> None:
        self.check_decoding("graph", "--layers=4", "--full", "--batches", "1", "4", "16")

    def test_the_graphs_of_torch_compile_have_counters(self) -> None:
        self.check_decoding("compiled", "--layers=2", "--batches", "2")

    def check_decoding(self, *arguments: str) -> None:
        script = in_turn(PROGRAMS / "llama.py", *arguments)
        outputs = run_together(script, [*recording(self.trace, "--set", "basic"), *script])
        tokens, profiled_tokens = (output.split("seconds=")[0] for output in outputs)
        self.assertEqual(profiled_tokens, tokens)
        self.assertGreaterEqual(share_with_counters(self.trace, in_graphs=True), 0.99)


if __name__ == "__main__":
    unittest.main()
