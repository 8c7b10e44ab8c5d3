"""What the GPU tests share."""

import shutil
import tempfile
import unittest
from pathlib import Path

from tools import Row, Word, read, record


def events(trace: Path, *kinds: str) -> list[Row]:
    return [row for row in read("timeline", "events", trace) if row["kind"] in kinds]


def share_with_counters(trace: Path, in_graphs: bool = False) -> float:
    """Of the kernels' time, or of that inside CUDA graphs."""
    rows = read("counters", "kernels", trace)
    counted = {(row["kernel"], row["grid"]) for row in rows if row["mark"] != "partial"}
    times = {True: 0, False: 0}
    for row in events(trace, "kernel"):
        if row["graph"] or not in_graphs:
            times[(row["name"], row["grid"]) in counted] += row["duration_ns"] or 0
    return times[True] / sum(times.values())


class GpuTest(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(tempfile.mkdtemp())
        self.addCleanup(shutil.rmtree, self.folder)
        self.trace = self.folder / "trace.klt"

    def record_whole(self, *words: Word) -> str:
        """Records into self.trace, checks that nothing was lost, and returns the output."""
        output = record(self.trace, *words).stdout
        self.assertEqual(read("info", "losses", self.trace), [])
        self.assertEqual(read("info", "notices", self.trace), [])
        return output
