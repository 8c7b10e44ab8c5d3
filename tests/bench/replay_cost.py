#!/usr/bin/env python3
"""The time to profile a kernel beside Nsight Compute's, for `--set basic` or `--set full`.

The program times its own launches, after one that bears each tool's set-up. The tools take turns.
Exits 1 if the ratio of the medians misses the target.
"""

import argparse
import os
import statistics
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "gpu"))

from tools import NCU, SCENARIOS, basic_metrics, read, record, run  # noqa: E402

# The scenario, how often it launches, and the target. The full set's patched code makes a kernel
# itself slower, so that one has work to do.
CASES = {"basic": ("launches", 12, 0.7), "full": ("products", 2, 0.5)}


def milliseconds_per_launch(output: str) -> float:
    return float(output.split("ns_per_step=")[1].split()[0]) / 1e6


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--set", choices=CASES, default="basic")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--pinned", action="store_true", help="the program has pinned memory")
    options = parser.parse_args()
    if options.pinned:
        os.environ["WITH_PINNED_MEMORY"] = "1"
    scenario, launches, target = CASES[options.set]
    same_metrics = ["--metrics", basic_metrics()] if options.set == "basic" else ["--set", "full"]
    program = [str(SCENARIOS), scenario, str(launches)]
    times: dict[str, list[float]] = {"Kernelight": [], "ncu": []}
    with tempfile.TemporaryDirectory() as folder:
        trace = Path(folder) / "trace.klt"
        for _ in range(options.rounds):
            ours = record(trace, "--set", options.set, "--every-launch", "--", *program)
            profiled = read("counters", "kernels", trace)[0]["replayed_launches"]
            if profiled != launches + 1 or read("info", "notices", trace):
                raise AssertionError("not every launch was profiled in full")
            times["Kernelight"].append(milliseconds_per_launch(ours.stdout))
            theirs = run(*NCU, *same_metrics, *program)
            times["ncu"].append(milliseconds_per_launch(theirs.stdout))
    for tool, values in times.items():
        spread = f"{min(values):.1f} to {max(values):.1f}"
        print(f"{tool:11}{statistics.median(values):7.1f} ms a kernel ({spread})")
    ratio = statistics.median(times["Kernelight"]) / statistics.median(times["ncu"])
    print(f"ratio {ratio:.2f}; the target is at most {target}")
    return 0 if ratio <= target else 1


if __name__ == "__main__":
    sys.exit(main())
