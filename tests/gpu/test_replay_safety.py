"""Counters never change the program: nothing shared is restored, nothing happens twice, and nothing
waits for ever. hazards.cu explains the parts that the tests name.

STRESS_SEEDS=FROM:TO chooses the seeded runs, 0:10 by default.
"""

import importlib.util
import os
import random
import sys
import time
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from gpu_case import GpuTest, events, share_with_counters
from tools import HAZARDS, Row, Word, counters, read, record, recording, run, run_together

PROGRAMS = Path(__file__).parent / "programs"
INSTRUCTIONS = "smsp__inst_executed.sum"
ONE_PASS = ["--metrics", INSTRUCTIONS]
WRITERS = ["pinned", "rare-pinned", "registered", "managed", "ipc"]
PRIVATE = ["plain", "pool", "graph-memory", "mapped", "variable", "static", "chain", "race"]


def name_of(row: Row) -> str:
    return str(row.get("kernel", row.get("name"))).removeprefix("void ").split("(")[0]


def kernels_with(trace: Path, *metrics: str) -> set[str]:
    """Those that have a value for each of the metrics."""
    values: dict[str, set[str]] = {}
    for row in read("raw", "metrics", trace):
        if row["value"] is not None:
            values.setdefault(name_of(row), set()).add(row["metric"])
    return {name for name, known in values.items() if known >= set(metrics)}


def launched(trace: Path, prefix: str) -> set[str]:
    return {name for name in map(name_of, events(trace, "kernel")) if name.startswith(prefix)}


def whole_set(name: str) -> list[str]:
    """A metric of the last pass, and one of each collector."""
    basic = [INSTRUCTIONS, "sm__throughput.avg.pct_of_peak_sustained_elapsed"]
    return basic + (["inst_executed", "smsp__pcsamp_sample_count"] if name == "full" else [])


def notices(trace: Path) -> str:
    """All but that of the process which only writes memory."""
    rows = read("info", "notices", trace)
    return "\n".join(row["message"] for row in rows if row["code"] != "no_kernel_matched")


class Hazards(GpuTest):
    def record_unchanged(self, options: list[str], *parts: str) -> float:
        """Returns how much longer the program took than without the profiler."""
        start = time.monotonic()
        expected = run(HAZARDS, *parts).stdout
        middle = time.monotonic()
        self.assertEqual(record(self.trace, *options, "--", HAZARDS, *parts).stdout, expected)
        self.assertNotRegex(expected, r"undone=[^0]|met=0")
        return (time.monotonic() - middle) - (middle - start)

    def test_private_kernels_get_all_counters_from_one_launch_beside_writers(self) -> None:
        parts = [*(f"writer:{kind}" for kind in WRITERS), *PRIVATE, "foreign"]
        self.record_unchanged(["--set", "basic"], *parts)
        self.assertRegex(notices(self.trace), "^a CUDA graph ran as a whole.*allocates[^\n]*$")
        losses = [row["name"] for row in read("info", "losses", self.trace)]
        self.assertEqual(losses, ["skipped_graph_launches"])
        self.assertEqual(kernels_with(self.trace, *whole_set("basic")), launched(self.trace, ""))
        self.assertTrue(all(row["duration_ns"] for row in events(self.trace, "kernel")))

    def test_the_full_set_counts_in_a_variable_once_and_spares_every_writer(self) -> None:
        self.record_unchanged(["--set", "full"], *(f"writer:{w}" for w in WRITERS), "variable")
        self.assertEqual(kernels_with(self.trace, *whole_set("full")), {"private_variable"})

    def test_kernels_with_effects_elsewhere_take_later_launches(self) -> None:
        cases = {
            "writer:pinned shared:pinned offset:pinned printf": "uses host memory, or calls printf",
            "writer:managed shared:managed stored:managed": "can reach managed memory",
            "writer:ipc shared:ipc stored:ipc": "another process or device can write",
            "writer:managed offset:managed": "can reach managed memory",
            "writer:ipc offset:ipc": "another process or device can write",
            "from-one": "can reach managed memory",
            "distant": "was given no pointer to",
            "surface": "uses a surface",
            "heap": "calls malloc in kernels",
        }
        for parts, reason in cases.items():
            with self.subTest(parts):
                self.record_unchanged([*ONE_PASS, "--every-launch"], "times:2", *parts.split())
                self.assertIn(reason, notices(self.trace))
                expected = launched(self.trace, "once_") - {"once_allocate"}
                if parts == "surface":  # A load from a surface can see another's writes.
                    expected = {"[launch of once_surface]"}
                self.assertEqual(kernels_with(self.trace, INSTRUCTIONS), expected)

    def test_no_counter_tells_shared_memory_on_the_gpu_from_private(self) -> None:
        """Which is why a kernel is judged by its pointers."""
        places = [
            f"lts__t_requests_srcunit_tex_aperture_{p}.sum" for p in ("device", "peer", "sysmem")
        ]
        options = ["--replay-mode", "launches", "--metrics", ",".join(places), "-k", "once_offset"]
        seen = []
        for parts in (["distant"], ["writer:ipc", "offset:ipc"]):
            self.record_unchanged(options, "times:4", *parts)
            [counts] = counters(self.trace).values()
            seen.append([counts[place] for place in places])
        self.assertGreater(seen[0][0], 0)
        self.assertEqual(seen[0], seen[1])

    def test_replays_get_the_full_set_between_the_later_launches_of_others(self) -> None:
        shared = ["shared:pinned", "printf"]
        parts = ["writer:pinned", "times:4", *shared, "plain", *shared, "pool"]
        self.record_unchanged(["--set", "full"], *parts)
        self.assertNotIn("gave no counters", notices(self.trace))
        private = launched(self.trace, "private_")
        self.assertLessEqual(private, kernels_with(self.trace, *whole_set("full")))

    def test_a_kernel_that_waits_is_skipped_and_keeps_its_time(self) -> None:
        for part in ("pair", "host-flag"):
            with self.subTest(part):
                self.assertLess(self.record_unchanged(ONE_PASS, part, "plain"), 12)
                self.assertIn("waits_for_flag was skipped", notices(self.trace))
                self.assertEqual(kernels_with(self.trace, INSTRUCTIONS), {"private_add<0>"})
                self.assertTrue(all(row["duration_ns"] for row in events(self.trace, "kernel")))

    def test_steps_leave_waiting_kernels_out_of_their_passes(self) -> None:
        parts = ["pair", "plain"] * 8
        self.record_unchanged([*ONE_PASS, "--replay-mode", "step"], *parts, *parts)
        self.assertIn("waits_for_flag was skipped", notices(self.trace))
        self.assertEqual(kernels_with(self.trace, INSTRUCTIONS), {"private_add<0>"})

    def test_a_kernel_that_waits_only_at_its_last_launch_is_replayed_until_then(self) -> None:
        options = [*ONE_PASS, "--every-launch", "-k", "waits_for_flag"]
        self.record_unchanged(options, "writer:pinned", "times:3", "late-pair")
        self.assertEqual(read("counters", "kernels", self.trace)[0]["replayed_launches"], 2)
        self.assertIn("waits_for_flag was skipped", notices(self.trace))

    def test_a_stand_in_that_begins_to_wait_lets_later_work_pass(self) -> None:
        # The heap keeps every kernel from being replayed. Two stand-ins end, and the third waits.
        options = ["--set", "basic", "-k", "waits_for_flag"]
        self.record_unchanged(options, "heap", "times:4", "late-pair")
        [group] = read("counters", "groups", self.trace)
        self.assertEqual(group["passes"], 2)
        self.assertIn("waits_for_flag was skipped", notices(self.trace))

    def test_a_launch_that_earlier_work_waits_for_is_skipped(self) -> None:
        delay = self.record_unchanged([*ONE_PASS, "-k", "sets_flag"], "times:20", "pair")
        self.assertLess(delay, 10)
        self.assertIn("skipped: sets_flag", notices(self.trace))


def parts_of(seed: int) -> list[str]:
    chance = random.Random(seed)
    writers = chance.sample(WRITERS, chance.randint(1, 3))
    shared = [f"{way}:{kind}" for kind in writers for way in ("shared", "stored")]
    parts = [chance.choice(PRIVATE), chance.choice([*shared, *["printf"] * len(writers)])]
    if chance.random() < 0.15:
        parts.append(chance.choice(["pair", "host-flag"]))
    chance.shuffle(parts)
    return [*(f"writer:{kind}" for kind in writers), f"times:{chance.randint(1, 2)}", *parts]


class Stress(GpuTest):
    def check(self, seed: int) -> None:
        trace, parts = self.folder / f"{seed}.klt", parts_of(seed)
        name = ["basic", "full"][seed % 2]
        expected = run(HAZARDS, *parts).stdout
        self.assertNotRegex(expected, r"undone=[^0]|met=0")
        # A GPU's counters serve one process at a time.
        parts.insert(sum("writer:" in part for part in parts), f"lock:{self.folder}/lock")
        self.assertEqual(record(trace, "--set", name, "--", HAZARDS, *parts).stdout, expected)
        private = launched(trace, "private_")
        self.assertEqual(len(private), 1)
        self.assertLessEqual(private, kernels_with(trace, *whole_set(name)), notices(trace))

    def test_seeded_mixes_give_the_results_of_unprofiled_runs(self) -> None:
        with ThreadPoolExecutor(4) as pool:
            seeds = range(*map(int, os.environ.get("STRESS_SEEDS", "0:10").split(":")))
            for seed, outcome in [(seed, pool.submit(self.check, seed)) for seed in seeds]:
                with self.subTest(seed=seed, parts=parts_of(seed)):
                    outcome.result()


@unittest.skipUnless(importlib.util.find_spec("torch"), "PyTorch is not installed")
class PyTorch(GpuTest):
    def test_the_top_kernels_get_the_full_set_beside_a_pinning_loader(self) -> None:
        script = [sys.executable, str(PROGRAMS / "torch_pinned.py")]
        first = self.folder / "first.klt"
        with ThreadPoolExecutor() as pool:
            unprofiled = pool.submit(run, *script)
            record(first, "--", *script)
        losses = unprofiled.result().stdout
        self.assertEqual(len(losses.split()), 30)
        top = ["--set", "full", "--top", "5", "--from", str(first)]
        self.assertEqual(self.record_whole(*top, "--", *script), losses)
        self.assertEqual(len(read("details", "launches", self.trace)), 5)
        rows = read("raw", "metrics", self.trace, "--metrics", ",".join(whole_set("full")))
        self.assertEqual([row["value"] > 0 for row in rows], [True] * 5 * len(whole_set("full")))

    def test_the_default_mode_covers_a_training_loop_and_keeps_its_losses(self) -> None:
        script: list[Word] = [sys.executable, PROGRAMS / "torch_pinned.py"]
        losses, profiled = run_together(script, [*recording(self.trace, "--set", "basic"), *script])
        self.assertEqual(profiled, losses)
        self.assertEqual(notices(self.trace), "")
        self.assertGreaterEqual(share_with_counters(self.trace), 0.95)

    def test_several_kernels_take_turns_at_the_full_set_in_later_launches(self) -> None:
        options = ["--replay-mode", "launches", "--set", "full", "-s", "60", "-c", "3"]
        record(self.trace, *options, "--", sys.executable, PROGRAMS / "torch_pinned.py")
        self.assertEqual(notices(self.trace), "")
        self.assertEqual(
            [row["mark"] for row in read("counters", "kernels", self.trace)], [None] * 3
        )

    def test_two_nccl_ranks_keep_their_losses(self) -> None:
        job = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2"]
        job.append(str(PROGRAMS / "torch_nccl_training.py"))

        def losses(output: str) -> list[str]:
            return sorted(line for line in output.splitlines() if line.startswith("rank"))

        expected = losses(run(*job).stdout)
        self.assertEqual(len(expected), 2)
        for name in ("basic", "full"):
            with self.subTest(name):
                output = record(self.trace, "--set", name, "--", *job).stdout
                self.assertEqual(losses(output), expected)
                self.assertTrue(kernels_with(self.trace, *whole_set(name)))


if __name__ == "__main__":
    unittest.main()
