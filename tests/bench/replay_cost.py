#!/usr/bin/env python3
"""Kernel replay's time for each kernel beside Nsight Compute's, for the metrics of `--set basic`.

The program times its own launches, after one that bears each tool's set-up. The tools take turns.
Exits 1 if the ratio of the medians misses the target.
"""

import statistics
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "gpu"))

from tools import NCU, SCENARIOS, basic_metrics, read, record, run  # noqa: E402

TARGET = 0.7
ROUNDS = 3
LAUNCHES = 12


def milliseconds_per_launch(output: str) -> float:
    return float(output.split("ns_per_step=")[1].split()[0]) / 1e6


def main() -> int:
    metrics = basic_metrics()
    program = [str(SCENARIOS), "launches", str(LAUNCHES)]
    times: dict[str, list[float]] = {"Kernelight": [], "ncu": []}
    with tempfile.TemporaryDirectory() as folder:
        trace = Path(folder) / "trace.klt"
        for _ in range(ROUNDS):
            ours = record(trace, "--set", "basic", "--every-launch", "--", *program)
            if read("counters", "kernels", trace)[0]["replayed_launches"] != LAUNCHES + 1:
                raise AssertionError("not every launch was replayed")
            times["Kernelight"].append(milliseconds_per_launch(ours.stdout))
            theirs = run(*NCU, "--metrics", metrics, *program)
            times["ncu"].append(milliseconds_per_launch(theirs.stdout))
    for tool, values in times.items():
        spread = f"{min(values):.1f} to {max(values):.1f}"
        print(f"{tool:11}{statistics.median(values):7.1f} ms a kernel ({spread})")
    ratio = statistics.median(times["Kernelight"]) / statistics.median(times["ncu"])
    print(f"ratio {ratio:.2f}; the target is at most {TARGET}")
    return 0 if ratio <= TARGET else 1


if __name__ == "__main__":
    sys.exit(main())
