#!/usr/bin/env python3
"""The kernel summary of a synthetic million launches beside `nsys stats`, and of ten times that.

nsys reads our SQLite export of the same events, and must print the same summary. The commands take
turns, with the files in the page cache. Needs no GPU. Exits 1 if a target is missed.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "gpu"))

from tools import KERNELIGHT, PREFIX, Word, run  # noqa: E402

SUMMARY = ["-r", "cuda_gpu_kern_sum", "--format", "csv"]
LEAST_SPEEDUP = 20
MOST_GROWTH = 12
MOST_BYTES_PER_LAUNCH = 100


@dataclass
class Case:
    name: str
    launches: int
    command: list[Word]
    seconds: list[float] = field(default_factory=list)
    cpu_seconds: list[float] = field(default_factory=list)
    bytes_per_launch: float = 0

    def measure(self) -> None:
        start = time.perf_counter()
        child = subprocess.Popen(self.command, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
        self.seconds.append(time.perf_counter() - start)
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode != 0:
            sys.exit(f"{self.command} gave {child.returncode}")
        self.cpu_seconds.append(usage.ru_utime + usage.ru_stime)
        self.bytes_per_launch = max(self.bytes_per_launch, usage.ru_maxrss * 1024 / self.launches)

    @property
    def median(self) -> float:
        return statistics.median(self.seconds)

    def __str__(self) -> str:
        return (
            f"{self.name:26} {self.launches:>10,} launches  {self.median:6.3f} s"
            f" ({min(self.seconds):.3f} to {max(self.seconds):.3f})"
            f"  CPU {statistics.median(self.cpu_seconds):6.3f} s"
            f"  {self.bytes_per_launch:4.0f} bytes a launch"
        )


def make_cases(folder: Path, launches: int, nsys: str) -> list[Case]:
    small, large, database = folder / "small.klt", folder / "large.klt", folder / "small.sqlite"
    run(PREFIX / "libexec/synthetic", str(launches), small)
    run(PREFIX / "libexec/synthetic", str(10 * launches), large)
    run(KERNELIGHT, "export", small, "--to", "sqlite", "-o", database)
    return [
        Case("nsys, kernel summary", launches, [nsys, "stats", "-q", *SUMMARY, database]),
        Case("kernelight, kernel summary", launches, [KERNELIGHT, "stats", *SUMMARY, small]),
        Case("kernelight, kernel summary", 10 * launches, [KERNELIGHT, "stats", *SUMMARY, large]),
        Case("kernelight, default stats", launches, [KERNELIGHT, "stats", small]),
        Case("kernelight, default stats", 10 * launches, [KERNELIGHT, "stats", large]),
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nsys", default="nsys", help="the nsys program")
    parser.add_argument("--launches", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()
    if shutil.which(options.nsys) is None:
        parser.error(f"cannot run {options.nsys}; give its path with --nsys")

    with tempfile.TemporaryDirectory() as folder:
        cases = make_cases(Path(folder), options.launches, options.nsys)
        theirs, small, large = cases[:3]
        if run(*theirs.command).stdout.split() != run(*small.command).stdout.split():
            sys.exit("nsys and kernelight print different summaries")
        for _ in range(options.rounds):
            for case in cases:
                case.measure()

    print(f"Medians of {options.rounds} rounds, with the least and the most; peak resident memory")
    print(*cases, sep="\n")
    speedup = theirs.median / small.median
    growth = large.median / small.median
    memory = large.bytes_per_launch
    print(f"{speedup:.1f} times as fast as nsys (target: at least {LEAST_SPEEDUP})")
    print(f"{growth:.1f} times as long for ten times the launches (target: at most {MOST_GROWTH})")
    print(f"{memory:.0f} bytes a launch (target: at most {MOST_BYTES_PER_LAUNCH})")
    return int(speedup < LEAST_SPEEDUP or growth > MOST_GROWTH or memory > MOST_BYTES_PER_LAUNCH)


if __name__ == "__main__":
    sys.exit(main())
