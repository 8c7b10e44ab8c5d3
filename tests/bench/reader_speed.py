#!/usr/bin/env python3
"""How fast the reading commands are on synthetic traces, and in how much memory. Needs no GPU.

Each part runs its commands in turns, with the files in the page cache, and prints ratios:
  baseline  stats, diagnose, diff and report beside another build of kernelight
  listings  the memory of the listings beside that of stats
  nsys      the kernel summary beside `nsys stats`, which reads our SQLite export of the same events
  growth    ten times the launches, ranks or shapes, with and without sampled counters
It exits 1 if a ratio is outside its limit.
"""

import argparse
import operator
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "gpu"))

from tools import KERNELIGHT, PREFIX, Word, run  # noqa: E402

SUMMARY = ["stats", "-r", "cuda_gpu_kern_sum", "--format", "csv"]
COMMANDS = ["stats", "diagnose", "diff", "report"]
LISTINGS = [
    ["timeline", "--list"],
    ["stats", "-r", "cuda_gpu_trace"],
    ["stats", "-r", "cuda_api_trace"],
]


@dataclass
class Case:
    name: str
    command: list[Word]
    output: Path = Path(os.devnull)
    all_seconds: list[float] = field(default_factory=list)
    all_cpu_seconds: list[float] = field(default_factory=list)
    megabytes: float = 0

    def measure(self) -> None:
        start = time.perf_counter()
        with self.output.open("w") as output:
            child = subprocess.Popen(self.command, stdout=output, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
        self.all_seconds.append(time.perf_counter() - start)
        self.all_cpu_seconds.append(usage.ru_utime + usage.ru_stime)
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode != 0:
            sys.exit(f"{self.command} gave {child.returncode}")
        self.megabytes = max(self.megabytes, usage.ru_maxrss * 1024 / 1e6)

    @property
    def seconds(self) -> float:
        return statistics.median(self.all_seconds)

    @property
    def cpu_seconds(self) -> float:
        return statistics.median(self.all_cpu_seconds)

    def __str__(self) -> str:
        return (
            f"{self.name:52} {self.seconds:7.3f} s"
            f" ({min(self.all_seconds):.3f} to {max(self.all_seconds):.3f})"
            f" {self.cpu_seconds:7.3f} s of CPU {self.megabytes:6.0f} MB"
        )


@dataclass
class Bench:
    folder: Path
    launches: int
    rounds: int
    has_missed: bool = False

    def trace(self, launches: int, *settings: str) -> Path:
        path = self.folder / ("_".join([str(launches), *settings]) + ".klt")
        if not path.exists():
            run(PREFIX / "libexec/synthetic", str(launches), path, *settings)
        return path

    def words(self, command: str, trace: Path) -> list[Word]:
        more: dict[str, list[Word]] = {"diff": [trace], "report": ["-fo", self.folder / "t.html"]}
        return [command, trace, *more.get(command, [])]

    def take_turns(self, *cases: Case, rounds: int = 0) -> None:
        for _ in range(rounds or self.rounds):
            for case in cases:
                case.measure()
        print(*cases, sep="\n")

    def judge(self, ratio: float, what: str, side: str, limit: float) -> None:
        holds = {"at least": operator.ge, "at most": operator.le}[side](ratio, limit)
        self.has_missed |= not holds
        print(f"  {ratio:.2f} {what} ({side} {limit}){'' if holds else ': MISSED'}", flush=True)

    def beside_baseline(self, baseline: Path) -> None:
        trace = self.trace(self.launches, "operators")
        for command in COMMANDS:
            old = Case(f"{command}, baseline", [baseline, *self.words(command, trace)])
            new = Case(command, [KERNELIGHT, *self.words(command, trace)])
            self.take_turns(old, new)
            self.judge(old.seconds / new.seconds, "times as fast", "at least", 3)
            self.judge(new.megabytes / old.megabytes, "of the memory", "at most", 0.5)

    def listings(self) -> None:
        trace = self.trace(self.launches, "operators")
        stats = Case("stats", [KERNELIGHT, "stats", trace])
        cases = [
            Case(" ".join([*words, form]), [KERNELIGHT, *words, "--format", form, trace])
            for words in LISTINGS
            for form in ["table", "csv", "json"]
        ]
        self.take_turns(stats, *cases, rounds=1)
        most = max(case.megabytes for case in cases)
        self.judge(most / stats.megabytes, "of the memory of stats", "at most", 1)

    def beside_nsys(self, nsys: Path) -> None:
        trace, database = self.trace(self.launches // 10), self.folder / "t.sqlite"
        run(KERNELIGHT, "export", trace, "-o", database)
        theirs = Case("kernel summary, nsys", [nsys, *SUMMARY, "-q", database])
        ours = Case("kernel summary", [KERNELIGHT, *SUMMARY, trace])
        if run(*theirs.command).stdout.split() != run(*ours.command).stdout.split():
            sys.exit("nsys and kernelight print different summaries")
        self.take_turns(theirs, ours)
        self.judge(theirs.seconds / ours.seconds, "times as fast", "at least", 40)

    def growth(self) -> None:
        few = self.launches // 100
        for sampled in ["", "sampled"]:
            for grown, count in [("launches", 0), ("ranks", 25), ("shapes", few * 3 // 10)]:
                traces = []
                for factor in (1, 10):
                    size = f"{grown}={count * factor}" if count else ""
                    traces.append(self.trace(few * factor, *f"operators {sampled} {size}".split()))
                for command in COMMANDS:
                    small, large = (
                        Case(f"{command} {trace.stem}", [KERNELIGHT, *self.words(command, trace)])
                        for trace in traces
                    )
                    self.take_turns(small, large)
                    self.judge(large.seconds / small.seconds, "times as long", "at most", 12)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--baseline", type=Path, help="the kernelight program of commit e9438b9")
    parser.add_argument("--nsys", type=Path, help="the nsys program")
    parser.add_argument("--listings", action="store_true")
    parser.add_argument("--growth", action="store_true")
    parser.add_argument("--launches", type=int, default=10_000_000, help="of the largest trace")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    if not (options.baseline or options.nsys or options.listings or options.growth):
        parser.error("name a part: --baseline, --listings, --nsys or --growth")

    print("Median times, with the least and the most, and peak resident memory")
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder), options.launches, options.rounds)
        if options.baseline:
            bench.beside_baseline(options.baseline)
        if options.listings:
            bench.listings()
        if options.nsys:
            bench.beside_nsys(options.nsys)
        if options.growth:
            bench.growth()
    return int(bench.has_missed)


if __name__ == "__main__":
    sys.exit(main())
