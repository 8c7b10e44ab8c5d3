#!/usr/bin/env python3
"""Compares `--set basic` with Nsight Compute on the workloads. Exits 1 if they disagree."""

import csv
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from tools import MATMUL, NCU, VECTOR_ADD, Word, basic_metrics, counters, record, run

DURATION = "gpu__time_duration.sum"
SHORTEST_COMPARABLE_NS = 100_000
# Occupancy is the ratio of these two. Unless ncu 2025.3 is asked for them as well, its occupancy
# for a kernel of 2 us is 4 points above what it gives with them, or for occupancy in a single pass.
OCCUPANCY_PARTS = "sm__warps_active.sum,sm__cycles_active.sum"
ONCE = ["--warmup", "0", "--repeat", "1"]
PROGRAMS: list[list[Word]] = [
    [MATMUL, *ONCE],
    [VECTOR_ADD, *ONCE],
    [VECTOR_ADD, "--variant", "large", *ONCE],
    [VECTOR_ADD, "--variant", "compute", *ONCE],
]


@dataclass
class Comparison:
    kernel: str
    metric: str
    ours: float
    theirs: float

    def limit(self) -> tuple[str, float] | None:
        """The allowed difference in words and as a number, for the metrics that have one."""
        if "inst_executed" in self.metric and self.metric.endswith(".sum"):
            return "equal", 0
        if self.metric == DURATION and self.theirs > SHORTEST_COMPARABLE_NS:
            return "3%", 0.03 * self.theirs
        if "throughput" in self.metric or "warps_active" in self.metric:
            return "3 points", 3
        return None

    def holds(self) -> bool:
        limit = self.limit()
        return limit is None or abs(self.ours - self.theirs) <= limit[1]


def ncu_counters(program: list[Word], metrics: str, log: Path) -> dict[str, dict[str, float]]:
    run(*NCU, "--metrics", metrics, "--csv", "--print-units", "base", "--log-file", log, *program)
    kernels: dict[str, dict[str, float]] = {}
    for row in csv.DictReader(line for line in log.read_text().splitlines() if line[:1] == '"'):
        values = kernels.setdefault(row["Kernel Name"].split("(")[0], {})
        values[row["Metric Name"]] = float(row["Metric Value"].replace(",", ""))
    return kernels


def compare() -> list[Comparison]:
    metrics = f"{basic_metrics()},{OCCUPANCY_PARTS}"
    comparisons = []
    with tempfile.TemporaryDirectory() as folder:
        trace = Path(folder) / "ours.klt"
        for program in PROGRAMS:
            record(trace, "--set", "basic", "--", *program)
            ours = counters(trace)
            theirs = ncu_counters(program, metrics, Path(folder) / "ncu.csv")
            if not ours or ours.keys() != theirs.keys():
                raise AssertionError(f"we profiled {list(ours)} and ncu {list(theirs)}")
            for kernel, values in ours.items():
                for metric, value in values.items():
                    comparisons.append(Comparison(kernel, metric, value, theirs[kernel][metric]))
    return comparisons


def main() -> int:
    comparisons = compare()
    print(f"{'Kernel':16}{'Metric':66}{'Kernelight':>18}{'ncu':>18}  Limit")
    for each in comparisons:
        limit = each.limit()
        verdict = f"{limit[0]}: {'ok' if each.holds() else 'DIFFERS'}" if limit else ""
        print(f"{each.kernel:16}{each.metric:66}{each.ours:18,.2f}{each.theirs:18,.2f}  {verdict}")
    outcomes = [each.holds() for each in comparisons if each.limit()]
    print(f"{sum(outcomes)} of {len(outcomes)} values are within their limit")
    return 0 if all(outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
