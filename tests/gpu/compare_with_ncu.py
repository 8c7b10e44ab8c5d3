#!/usr/bin/env python3
"""Compares `--set basic` with Nsight Compute on the workloads. Exits 1 if they disagree.

With an option, compares `--set full` and `details` with `ncu --set full` instead.
"""

import argparse
import csv
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from tools import MATMUL, NCU, VECTOR_ADD, Word, basic_metrics, counters, read, record, run

DURATION = "gpu__time_duration.sum"
SHORTEST_COMPARABLE_NS = 100_000
# Occupancy is the ratio of these two. Unless ncu 2025.3 is asked for them as well, its occupancy
# for a kernel of 2 us is 4 points above what it gives with them, or for occupancy in a single pass.
OCCUPANCY_PARTS = "sm__warps_active.sum,sm__cycles_active.sum"
ONCE = ["--warmup", "0", "--repeat", "1"]
RAW_PAGE = ["--csv", "--page", "raw", "--print-units", "base"]
NCU_ROUNDING = 0.005  # It prints two decimals.
GOAL = 0.95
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

    def must_be_equal(self) -> bool:
        """Counts of executed instructions, and what follows from the launch."""
        counts = "inst_executed" in self.metric and (
            "." not in self.metric or self.metric.endswith(".sum")
        )
        fixed = (
            self.metric.startswith(("launch__", "device__"))
            or "maximum_warps" in self.metric
            or "pct_occupancy" in self.metric
        )
        return fixed or (counts and not self.metric.startswith("derived__"))

    def is_close(self) -> bool:
        """Equal if it must be; else within 3%, or within 1 point for a percentage."""
        if self.must_be_equal():
            return abs(self.ours - self.theirs) <= NCU_ROUNDING
        is_percent = "pct" in self.metric and not self.metric.startswith("derived__")
        allowed = max(0.03 * abs(self.theirs), 1 if is_percent else NCU_ROUNDING)
        return abs(self.ours - self.theirs) <= allowed


def ncu_counters(program: list[Word], metrics: str, log: Path) -> dict[str, dict[str, float]]:
    run(*NCU, "--metrics", metrics, "--csv", "--print-units", "base", "--log-file", log, *program)
    kernels: dict[str, dict[str, float]] = {}
    for row in csv.DictReader(line for line in log.read_text().splitlines() if line[:1] == '"'):
        values = kernels.setdefault(row["Kernel Name"].split("(")[0], {})
        values[row["Metric Name"]] = float(row["Metric Value"].replace(",", ""))
    return kernels


def compare() -> list[Comparison]:
    counted = basic_metrics()
    metrics = f"{counted},{OCCUPANCY_PARTS}"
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
                comparisons += [
                    Comparison(kernel, metric, values[metric], theirs[kernel][metric])
                    for metric in counted.split(",")
                ]
    return comparisons


def compare_details(trace: Path, raw_page: Path) -> list[Comparison]:
    """Each value that ncu has too, but those from samples. Launches are paired in their order."""
    lines = (line for line in raw_page.read_text().splitlines() if line[:1] == '"')
    theirs = list(csv.DictReader(lines))[1:]  # The first row holds units.
    launches: dict[tuple[int, str], dict[str, float]] = {}
    for row in read("raw", "metrics", trace) + read("details", "metrics", trace):
        if row["value"] is not None:
            launches.setdefault((row["launch"], row["kernel"]), {})[row["metric"]] = row["value"]
    comparisons = []
    for ((_, kernel), ours), row in zip(sorted(launches.items()), theirs, strict=True):
        for metric, value in ours.items():
            if row.get(metric, "")[:1].isdigit() and "pcsamp" not in metric:
                number = float(row[metric].replace(",", ""))
                comparisons.append(Comparison(kernel, metric, value, number))
    return comparisons


def report_details(comparisons: list[Comparison]) -> int:
    for each in comparisons:
        if not each.is_close():
            print(f"{each.kernel:16}{each.metric:76}{each.ours:20,.3f}{each.theirs:20,.2f}")
    equal = [each.is_close() for each in comparisons if each.must_be_equal()]
    print(f"Counts, launch and occupancy: {sum(equal)} of {len(equal)} equal")
    others = [each for each in comparisons if not each.must_be_equal()]
    for kernel in [*dict.fromkeys(each.kernel for each in others), None]:
        close = [each.is_close() for each in others if kernel in (None, each.kernel)]
        share = sum(close) / len(close)
        print(f"{kernel or 'All'}: {sum(close)} of {len(close)} others agree ({share:.1%})")
    return 0 if all(equal) and share >= GOAL else 1


def measure_details(program: list[str]) -> list[Comparison]:
    with tempfile.TemporaryDirectory() as folder:
        trace, raw_page = Path(folder) / "ours.klt", Path(folder) / "ncu.csv"
        record(trace, "--set", "full", "--every-launch", "--", *program)
        run(*NCU, "--set", "full", *RAW_PAGE, "--log-file", raw_page, *program)
        return compare_details(trace, raw_page)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", nargs=2, type=Path, metavar=("TRACE", "RAW_PAGE"))
    parser.add_argument("--full", nargs=argparse.REMAINDER, help="a program to run under both")
    options = parser.parse_args()
    if options.files:
        return report_details(compare_details(*options.files))
    if options.full:
        return report_details(measure_details(options.full))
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
