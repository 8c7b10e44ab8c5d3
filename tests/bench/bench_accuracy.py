#!/usr/bin/env python3
"""kernelight.bench beside triton.testing.do_bench and nsys, and how often compare is right.

Run it on an idle GPU, where `import kernelight` works. It exits with 1 if a target is missed.
"""

import argparse
import functools
import math
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import torch
import triton
import triton.language as tl
from triton.testing import do_bench

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "gpu"))

from tools import find_nsys  # noqa: E402

Function = Callable[[], object]
REFERENCE_CALLS = 100


def work(x: tl.tensor, y: tl.tensor, steps: int) -> None:
    places = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    values = tl.load(x + places)
    for _ in range(steps):
        values = values * values * 0.25 + 0.5
    tl.store(y + places, values)


kernel = triton.jit(work, do_not_specialize=["steps"])
# Programs and steps: kernels from 2 µs to 2 ms, bound by memory and by arithmetic.
CASES = [(8, 0), (1024, 0), (8192, 0), (1056, 1000), (65536, 0), (1056, 28000)]
# Those whose time follows their steps.
SLOWED_CASES = [(8, 64), (1056, 128), (1056, 1000), (1056, 28000)]


@functools.cache
def memory() -> torch.Tensor:
    return torch.rand(2, 1 << 26, device="cuda")


def function_of(programs: int, steps: int) -> Function:
    x, y = memory()
    return lambda: kernel[(programs,)](x, y, steps)


def launch_for_reference() -> None:
    """As bench does, but with none of its code: each launch finds an idle GPU and a cold L2."""
    evictor = torch.zeros(torch.cuda.get_device_properties().L2_cache_size, device="cuda")
    for case in CASES:
        function = function_of(*case)
        for _ in range(REFERENCE_CALLS):
            evictor.sum()
            torch.cuda.synchronize()
            function()
            torch.cuda.synchronize()


def times_by_nsys() -> list[float]:
    with tempfile.TemporaryDirectory() as folder:
        options = ["-t", "cuda", "-s", "none", "--cpuctxsw=none", "--export=sqlite"]
        program = [sys.executable, __file__, "--launch"]
        subprocess.run(
            [find_nsys(), "profile", *options, "-o", f"{folder}/t", *program], check=True
        )
        if not Path(folder, "t.sqlite").exists():
            sys.exit("nsys made no report. Its QdstrmImporter may lack a library, such as libdw.")
        rows = sqlite3.connect(f"{folder}/t.sqlite").execute(
            "SELECT end - start FROM CUPTI_ACTIVITY_KIND_KERNEL JOIN StringIds ON id = shortName "
            "WHERE value = 'work' ORDER BY start"
        )
        times = [row[0] for row in rows]
    starts = range(0, len(times), REFERENCE_CALLS)
    return [statistics.median(times[start : start + REFERENCE_CALLS]) for start in starts]


def repeat(measure: Callable[[], float], calls: int) -> tuple[float, float, float]:
    """The median result, the results' standard deviation, and a call's mean seconds."""
    start = time.perf_counter()
    results = [measure() for _ in range(calls)]
    seconds = (time.perf_counter() - start) / calls
    return statistics.median(results), statistics.stdev(results), seconds


def check_bench(case: tuple[int, int], reference_ns: float, calls: int) -> bool:
    import kernelight

    function = function_of(*case)
    ours = repeat(lambda: kernelight.bench(function).median_ns, calls)
    theirs = repeat(lambda: 1e6 * float(do_bench(function, return_mode="median")), calls)
    print(f"{case!s:>14} {reference_ns / 1e3:9.2f}", end="")
    for median, spread, seconds in (ours, theirs):
        print(f" | {median / 1e3:9.2f} {spread:5.0f} ns {seconds * 1e3:5.0f} ms", end="")
    print(flush=True)
    is_near = abs(ours[0] - reference_ns) <= max(0.02 * reference_ns, 300)
    return is_near and ours[1] <= theirs[1] and ours[2] <= theirs[2]


def check_compare(pairs: int) -> bool:
    import kernelight

    cases = [CASES[turn % len(CASES)] for turn in range(pairs)]
    start = time.perf_counter()
    equal = [kernelight.compare(function_of(*case), function_of(*case)) for case in cases]
    alarms = sum(each.verdict != "within noise" for each in equal)
    seconds = (time.perf_counter() - start) / pairs
    print(f"Equal functions: a change in {alarms} of {pairs} pairs, {seconds * 1e3:.0f} ms each")
    slowed = []
    for programs, steps in SLOWED_CASES:
        plain = function_of(programs, steps)
        base = kernelight.bench(plain).median_ns
        double = kernelight.bench(function_of(programs, 2 * steps)).median_ns
        # The compiler unrolls the loop by four, so other counts would not add in proportion.
        slower = function_of(programs, steps + 4 * round(0.03 * base / (double - base) * steps / 4))
        turns = math.ceil(pairs / len(SLOWED_CASES))
        results = [kernelight.compare(plain, slower) for _ in range(turns)]
        change = statistics.median(1 / each.speedup - 1 for each in results)
        found = sum(each.is_slower for each in results)
        print(f"{base / 1e3:.1f} µs, slowed by {change:.1%}: found {found} of {len(results)} times")
        slowed += results
    return alarms <= pairs / 25 and all(each.is_slower for each in slowed)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=10, help="of each tool, for each kernel")
    parser.add_argument("--pairs", type=int, default=50, help="of equal functions")
    parser.add_argument("--launch", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.launch:
        launch_for_reference()
        return 0
    references = times_by_nsys()
    import kernelight

    # Both tools pay for their start once.
    kernelight.bench(function_of(*CASES[0]))
    do_bench(function_of(*CASES[0]))
    print(f"{'':>14} {'nsys, µs':>9} | {'bench: µs, spread, time':>26} | {'do_bench':>26}")
    met = [check_bench(*each, arguments.calls) for each in zip(CASES, references, strict=True)]
    met.append(check_compare(arguments.pairs))
    print("All targets are met." if all(met) else "A target is MISSED.")
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
