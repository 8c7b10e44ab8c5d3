#!/usr/bin/env python3
"""What recording NCCL's collectives adds to a traced step. Needs a GPU and PyTorch.

Jobs of two ranks take turns at one GPU. All are traced, but in half of them NCCL's calls are hidden
from the agent. The ranks share the GPU in time slices, which lengthen a step and hide the CPU's
time, so the CPU's time in one call is measured too. It exits 1 unless the calls add at most 1% to
the step, with the whole of their uncertainty.
"""

import argparse
import math
import statistics
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "gpu"))

from tools import KERNELIGHT, Word, read  # noqa: E402
from turns import play  # noqa: E402

PROGRAM = Path(__file__).with_name("collective_turns.py")
WAYS: dict[str, list[str]] = {"without": ["--unseen"], "with": []}
CALLS_OF_STEP = 8
TARGET = 0.01


def command_of(job: Path, way: str) -> list[Word]:
    variables = ["RANK=0", "WORLD_SIZE=2", "OMP_NUM_THREADS=1"]
    record: list[Word] = [KERNELIGHT, "record", "-q", "-o", f"{job}.klt"]
    return ["env", *variables, *record, "--", sys.executable, PROGRAM, job, *WAYS[way]]


def check_trace(job: Path, way: str) -> None:
    """Fails unless the trace has the facts of the collectives in just the way that should."""
    [row] = read("stats", "nccl_sum", "-r", "nccl_sum", f"{job}.klt")
    if any((row[fact] is not None) != (way == "with") for fact in ("bytes", "algorithm")):
        raise AssertionError(f"the job {way} collectives recorded {row}")


def difference(before: Sequence[float], after: Sequence[float]) -> tuple[float, float]:
    """Of the means, with twice its standard error."""
    variance = sum(statistics.variance(side) / len(side) for side in (before, after))
    return statistics.mean(after) - statistics.mean(before), 2 * math.sqrt(variance)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=4, help="of each way, and at least 2")
    parser.add_argument("--turns", type=int, default=10)
    options = parser.parse_args()
    steps_us: dict[str, list[float]] = {way: [] for way in WAYS}
    calls_us: dict[str, list[float]] = {way: [] for way in WAYS}
    with tempfile.TemporaryDirectory() as folder:
        jobs = {Path(folder, f"{way}{i}"): way for i in range(options.jobs) for way in WAYS}
        commands = {job.name: command_of(job, way) for job, way in jobs.items()}
        times = play(commands, options.turns, Path(folder))
        for job, way in jobs.items():
            steps_us[way].append(statistics.median(times[job.name]) / 1e3)
            calls_us[way] += [float(Path(f"{job}.{rank}").read_text()) / 1e3 for rank in "01"]
        for way in WAYS:
            print(f"{way} collectives, a step in µs:", *(f"{us:.0f}" for us in steps_us[way]))
            print("  and a call of each rank:", *(f"{us:.1f}" for us in calls_us[way]), flush=True)
        for job, way in jobs.items():
            check_trace(job, way)
    step_us = statistics.mean(steps_us["without"])
    change, doubt = difference(*steps_us.values())
    print(f"The step changes by {change / step_us:+.2%} ± {doubt / step_us:.2%}.")
    change, doubt = difference(*calls_us.values())
    share, unsure = (CALLS_OF_STEP * us / step_us for us in (change, doubt))
    print(f"A call takes {change:+.1f} ± {doubt:.1f} µs: {share:+.2%} ± {unsure:.2%} of the step.")
    return int(share + unsure > TARGET)


if __name__ == "__main__":
    sys.exit(main())
