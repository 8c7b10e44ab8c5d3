"""Two NCCL ranks on one GPU: what they sent, which of them is late, and where they hang."""

import importlib.util
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

from tools import KERNELIGHT, PREFIX, Row, Word, read

PROGRAM = Path(__file__).with_name("programs") / "torch_collectives.py"
FIRST_PORT = 29530
SENT = {"AllReduce": 4000, "AllGather": 2400, "ReduceScatter": 800, "Send": 200, "Recv": 200}


def line_of(scenario: str) -> int:
    lines = PROGRAM.read_text().splitlines()
    return next(i for i, line in enumerate(lines, 1) if line.endswith(f"  # {scenario}"))


@unittest.skipIf(importlib.util.find_spec("torch") is None, "PyTorch is not installed")
class Ranks(unittest.TestCase):
    """All jobs start together, since that takes longest, and then take turns at the GPU."""

    folder: Path
    jobs: dict[str, list[subprocess.Popen[str]]]
    outputs: dict[str, list[str]]

    @classmethod
    def start(cls, name: str, scenario: str, *options: Word, **variables: str) -> None:
        (cls.folder / name).mkdir()
        variables |= {
            "WORLD_SIZE": "2",
            "MASTER_ADDR": "127.0.0.1",
            "MASTER_PORT": str(FIRST_PORT + len(cls.jobs)),
            "OMP_NUM_THREADS": "1",
            "TURN_FILE": str(cls.folder / "turn"),
        }
        command: list[Word] = [KERNELIGHT, "record", "-q", "-o", cls.folder / name / "job"]
        cls.jobs[name] = []
        for rank in "01":
            process = subprocess.Popen(
                [*command, *options, "--", sys.executable, PROGRAM, scenario],
                env=os.environ | variables | {"RANK": rank},
                stdout=subprocess.PIPE,
                text=True,
            )
            cls.addClassCleanup(process.terminate)
            cls.jobs[name].append(process)

    @classmethod
    def setUpClass(cls) -> None:
        cls.folder = Path(tempfile.mkdtemp())
        cls.addClassCleanup(shutil.rmtree, cls.folder)
        cls.jobs = {}
        for scenario in ["operations", "groups", "sleep", "loader", "kernel", "equal", "hang"]:
            cls.start(scenario, scenario)
        cls.start("window", "operations", "--capture-range=cudaProfilerApi")
        # A copy of ours stands in for the user's plugin. It reports to nobody.
        plugin = shutil.copy(PREFIX / "lib/kernelight/libnccl-profiler.so", cls.folder / "own.so")
        cls.start("plugin", "operations", NCCL_PROFILER_PLUGIN=str(plugin), NCCL_DEBUG="INFO")
        waiter = cls.jobs["hang"][0].stdout
        assert waiter is not None
        while waiter.readline() not in ("hanging\n", ""):
            pass
        time.sleep(3.5)
        for process in cls.jobs["hang"]:
            process.send_signal(signal.SIGTERM)
        cls.outputs = {
            name: [process.communicate(timeout=120)[0] for process in ranks]
            for name, ranks in cls.jobs.items()
        }

    def sums(self, job: str) -> dict[str, Row]:
        self.assertEqual([process.returncode for process in self.jobs[job]], [0, 0])
        rows = read("stats", "nccl_sum", "-r", "nccl_sum", self.folder / job)
        return {row["operation"]: row for row in rows}

    def finding(self, job: str, rule: str) -> Row | None:
        findings = read("diagnose", "findings", self.folder / job)
        return next((finding for finding in findings if finding["rule"] == rule), None)

    def test_bytes_and_counts_are_those_that_were_sent(self) -> None:
        for job, count in [("operations", 8), ("window", 5), ("plugin", 8)]:
            with self.subTest(job):
                sums = self.sums(job)
                self.assertEqual(
                    {name: (row["bytes"], row["count"]) for name, row in sums.items()},
                    {name: (size, count) for name, size in SENT.items()},
                )
                for row in sums.values():
                    self.assertRegex(row["line"], r"^torch_collectives\.py:\d+$")
                    self.assertEqual(row["ranks"], 2)
        self.assertEqual(self.outputs["operations"], ["256.0\n", "256.0\n"])

    def test_all_are_matched_and_have_their_algorithm(self) -> None:
        for name, row in self.sums("operations").items():
            self.assertEqual(row["matched"], row["instances"], name)
            if name not in ("Send", "Recv"):
                self.assertIn(row["algorithm"].upper(), ("RING", "TREE", "PAT"))
                self.assertIn(row["protocol"].upper(), ("LL", "LL128", "SIMPLE"))

    def test_a_plugin_of_the_users_stays(self) -> None:
        self.assertRegex(self.outputs["plugin"][0], r"loaded external profiler plugin \S*own\.so")
        self.assertIsNone(self.sums("plugin")["AllReduce"]["algorithm"])

    def test_a_group_of_calls_is_one_launch(self) -> None:
        rows = read("stats", "nccl_sum", "-r", "nccl_sum", self.folder / "groups")
        self.assertEqual(
            sorted((row["operation"], row["bytes"], row["count"], row["matched"]) for row in rows),
            [
                ("AlltoAll", 128, 3, 6),
                ("AlltoAll", 256, 3, 6),
                ("Broadcast", 256, 3, 6),
                ("SendRecv", 32, 3, 6),
            ],
        )

    def test_a_slow_rank_is_named_with_its_line(self) -> None:
        for job, words in [("sleep", "blocked"), ("loader", "data loader"), ("kernel", "spin")]:
            with self.subTest(job):
                finding = self.finding(job, "straggler_rank")
                assert finding is not None
                self.assertEqual((finding["ranks"], finding["source"]["line"]), ([1], line_of(job)))
                self.assertIn(words, finding["evidence"])

    def test_equal_ranks_have_no_straggler(self) -> None:
        self.assertIsNone(self.finding("equal", "straggler_rank"))
        self.assertIsNone(self.finding("equal", "hung_collective"))

    def test_a_hang_is_explained(self) -> None:
        finding = self.finding("hang", "hung_collective")
        assert finding is not None
        self.assertEqual((finding["ranks"], finding["source"]["line"]), ([1], line_of("hang")))
        self.assertRegex(finding["evidence"], r"rank 0 had been in AllReduce .* rank 1 never")
