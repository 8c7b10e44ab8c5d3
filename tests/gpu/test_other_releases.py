"""Ranges under the CUPTIs whose folders OTHER_CUPTI lists, separated by colons."""

import os
import unittest

from gpu_case import GpuTest
from tools import SCENARIOS, read, record


@unittest.skipUnless(os.environ.get("OTHER_CUPTI"), "OTHER_CUPTI names no folders of libcupti")
class OtherReleases(GpuTest):
    def instructions(self, folder: str, scenario: str, name: str) -> float:
        program = ["env", f"KERNELIGHT_CUPTI={folder}", str(SCENARIOS), scenario, "24"]
        record(self.trace, "--replay-mode", "range", "--range", name, "-c", "1", "--", *program)
        self.assertEqual(read("info", "notices", self.trace), [])
        (group,) = read("counters", "groups", self.trace)
        self.assertIsNone(group["mark"])
        return float(group["instructions"])

    def test_a_range_counts_as_under_the_drivers_own(self) -> None:
        own = self.instructions("", "stepped-unevenly", "step")
        for folder in os.environ["OTHER_CUPTI"].split(":"):
            with self.subTest(folder):
                other = self.instructions(folder, "stepped-unevenly", "step")
                self.assertAlmostEqual(other / own, 1, delta=0.01)

    def test_the_kernels_of_a_range_still_run_together(self) -> None:
        for folder in os.environ["OTHER_CUPTI"].split(":"):
            with self.subTest(folder):
                # The scenario fails if a kernel has had to give up waiting for the other.
                self.assertGreater(self.instructions(folder, "waiting-pair", "pair"), 100_000)
