"""Counters from the program's own steps, repetitions and runs, beside kernel replay's."""

import importlib.util
import os
import sys
import unittest
from pathlib import Path

from gpu_case import GpuTest
from tools import MATMUL, SCENARIOS, Row, read, record, run

INSTRUCTIONS = "smsp__inst_executed.sum"
EXACT_COUNTS = 12  # In the basic set: instructions, two kinds of loads and nine of arithmetic.
PROGRAMS = Path(__file__).with_name("programs")


def by_launch(trace: Path, prefix: str) -> dict[int, Row]:
    """The exact counts whose names start so."""
    launches: dict[int, Row] = {}
    for row in read("raw", "metrics", trace):
        if row["metric"].startswith(prefix) and row["metric"].endswith(".sum"):
            launches.setdefault(row["launch"], {})[row["metric"]] = row["value"]
    return launches


class Passes(GpuTest):
    def test_steps_in_two_windows_count_as_kernel_replay_does(self) -> None:
        record(self.trace, "--set", "basic", "--", SCENARIOS, "stepped", "1")
        # Kernel replay meets `increment` first in the graph, which step mode leaves out.
        one, two, increment, _in_graph, three, _growing = by_launch(self.trace, "smsp__").values()
        replayed = [one, two, three, increment]
        record(self.trace, "--step", "step", "--", SCENARIOS, "stepped", "17")
        stepped = list(by_launch(self.trace, "smsp__").values())
        self.assertEqual(len(stepped), 5)
        del stepped[3]  # Its work grows.
        self.assertEqual(stepped, replayed)
        marked = [
            (row["kernel"], row["mark"])
            for row in read("counters", "kernels", self.trace)
            if row["mark"]
        ]
        self.assertEqual(marked, [("iterate_longer", "varies")])
        self.assertIn("CUDA graphs", read("info", "notices", self.trace)[0]["message"])

        # With too few steps, values are missing but not wrong.
        record(self.trace, "--step", "step", "--", SCENARIOS, "stepped", "9")
        self.assertEqual(
            {row["mark"] for row in read("counters", "kernels", self.trace)}, {"partial"}
        )
        rows = read("raw", "metrics", self.trace)
        self.assertEqual({row["value"] for row in rows if "__throughput" in row["metric"]}, {None})
        partial = list(by_launch(self.trace, "smsp__").values())
        del partial[3]
        for some, whole in zip(partial, replayed, strict=True):
            known = {name: value for name, value in some.items() if value is not None}
            self.assertTrue(known)
            self.assertLessEqual(known.items(), whole.items())

    def test_a_pass_that_is_abandoned_leaves_no_mark(self) -> None:
        record(self.trace, "--set", "basic", "--", SCENARIOS, "stepped-unevenly", "1")
        replayed = list(by_launch(self.trace, "smsp__").values())
        self.assertEqual(len(replayed), 3)
        record(self.trace, "--step", "step", "--", SCENARIOS, "stepped-unevenly", "20")
        self.assertEqual(read("info", "notices", self.trace), [])
        self.assertEqual(list(by_launch(self.trace, "smsp__").values()), replayed)

        # After four are skipped and two traced, the one pass begins on an odd step.
        as_group = ["--replay-mode", "range", "--range", "step", "--metrics", INSTRUCTIONS]
        record(self.trace, *as_group, "-s", "4", "--", SCENARIOS, "stepped-unevenly", "10")
        (group,) = by_launch(self.trace, INSTRUCTIONS).values()
        expected = sum(each[INSTRUCTIONS] for each in replayed)
        self.assertAlmostEqual(group[INSTRUCTIONS] / expected, 1, delta=0.01)

    @unittest.skipUnless(os.environ.get("OTHER_CUPTI"), "OTHER_CUPTI names no folders of libcupti")
    def test_other_versions_of_cupti_count_alike(self) -> None:
        def counts(folder: str, *options: str) -> list[Row]:
            chosen = f"KERNELIGHT_CUPTI={folder}"
            record(self.trace, *options, "--", "env", chosen, SCENARIOS, "stepped-unevenly", "20")
            self.assertEqual(read("info", "notices", self.trace), [])
            return list(by_launch(self.trace, "smsp__").values())[:2]

        own = counts("", "--set", "basic")
        self.assertEqual([len(each) for each in own], [EXACT_COUNTS] * 2)
        for folder in os.environ["OTHER_CUPTI"].split(":"):
            for options in (["--set", "basic", "-c", "2"], ["--step", "step"]):
                with self.subTest(folder, options=options):
                    self.assertEqual(counts(folder, *options), own)

    def test_application_replay_counts_as_kernel_replay_does(self) -> None:
        self.record_whole("--set", "basic", "--", MATMUL)
        replayed = by_launch(self.trace, "smsp__")
        self.assertEqual([len(counts) for counts in replayed.values()], [EXACT_COUNTS] * 2)
        self.record_whole("--replay-mode", "application", "--", MATMUL)
        self.assertEqual(by_launch(self.trace, "smsp__"), replayed)

    def test_kernels_that_wait_for_each_other_are_measured_as_a_group(self) -> None:
        one_pass = ["--replay-mode", "app-range", "--metrics", INSTRUCTIONS, "-s", "1"]
        for options, rounds in ((["--replay-mode", "range"], "14"), (one_pass, "2")):
            # The scenario fails if a kernel has had to give up waiting.
            record(self.trace, *options, "--range", "pair", "--", SCENARIOS, "waiting-pair", rounds)
            self.assertEqual(read("info", "notices", self.trace), [])
            (group,) = read("counters", "groups", self.trace)
            self.assertEqual((group["group"], group["kernels"]), ("[range pair]", 2))
            self.assertGreater(group["instructions"], 100_000)
            self.assertLess(group["replay_duration_ns"], 1.6 * group["gpu_time_ns"] + 500_000)


@unittest.skipUnless(importlib.util.find_spec("torchvision"), "torchvision is not installed")
class PyTorch(GpuTest):
    def test_every_kernel_of_a_training_step(self) -> None:
        loop = [sys.executable, str(PROGRAMS / "torch_loop.py"), "17"]
        loss = run(*loop).stdout.split()[0]
        stepped = []
        for options in (["--step", "step"], ["--replay-mode", "step"]):
            self.assertEqual(record(self.trace, *options, "--", *loop).stdout.split()[0], loss)
            self.assertEqual(read("info", "notices", self.trace), [])
            losses = [row["name"] for row in read("info", "losses", self.trace)]
            self.assertEqual(losses, ["launches_in_passes"])
            stepped.append(by_launch(self.trace, INSTRUCTIONS))
        length, first = len(stepped[0]), min(stepped[0])
        self.assertGreater(length, 500)
        self.assertEqual(len(stepped[1]), length)

        one_step = ["--every-launch", "-s", str(first), "-c", str(length)]
        record(self.trace, "--metrics", INSTRUCTIONS, *one_step, "--", *loop[:-1], "5")
        replayed = {
            row["launch"] % length: row
            for row in read("raw", "metrics", self.trace)
            if row["metric"] == INSTRUCTIONS
        }
        for launches in stepped:
            errors = []
            for launch, counts in launches.items():
                theirs = replayed[launch % length]
                errors.append(abs(counts[INSTRUCTIONS] / theirs["value"] - 1))
                # These spin on barriers or branch on their data, so no two runs count alike.
                is_exact = not any(word in theirs["kernel"] for word in ("xmma", "max_pool_back"))
                slack = 0 if is_exact else 0.03 * theirs["value"]
                self.assertAlmostEqual(
                    counts[INSTRUCTIONS], theirs["value"], delta=slack, msg=theirs["kernel"]
                )
            print(f"{errors.count(0)} of {length} counts are equal; the worst is {max(errors):.2%}")

    def test_a_decode_loop_of_graphs_in_a_full_gpu(self) -> None:
        loop = [sys.executable, str(PROGRAMS / "torch_decode.py"), "80"]
        outputs, instructions = [], []
        for options in (["--replay-mode", "range"], ["--sample-counters"]):
            outputs.append(record(self.trace, *options, "--", *loop).stdout)
            self.assertEqual(read("info", "notices", self.trace), [])
            graphs = [
                row
                for row in read("counters", "groups", self.trace)
                if row["group"].startswith("[CUDA graph")
            ]
            self.assertEqual(len(graphs), 3)
            for graph in graphs:
                self.assertGreater(graph["dram_bytes"], 1.8e9)  # The weights.
            instructions.append(sorted(graph["instructions"] for graph in graphs))
        self.assertEqual(outputs[0], outputs[1])
        for whole, sampled in zip(*instructions, strict=True):
            self.assertAlmostEqual(sampled / whole, 1, delta=0.02)
