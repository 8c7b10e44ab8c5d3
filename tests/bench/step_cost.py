#!/usr/bin/env python3
"""The time for the basic counters of a ResNet-50 step's kernels, beside Nsight Compute's.

Ours is all that step mode adds to the traced loop, set-up included, over the kernels measured.
ncu's is the time of its first kernels in a step, without its set-up. Exits 1 if a target is missed.
"""

import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "gpu"))

from tools import NCU, ROOT, basic_metrics, read, record, run  # noqa: E402

LOOP = [sys.executable, str(ROOT / "tests/gpu/programs/torch_loop.py")]
STEPS = "20"
PEER_KERNELS = 30
TARGET = 15


def seconds(output: str) -> float:
    return float(output.split("seconds=")[1].split()[0])


def main() -> int:
    peer = [*NCU, "--metrics", basic_metrics(), "--profile-from-start", "off"]
    output = run(*peer, "-c", str(PEER_KERNELS + 1), *LOOP, "3", "--peer").stdout
    theirs = seconds(output) / PEER_KERNELS
    print(f"{'ncu':18}{theirs * 1e3:7.1f} ms a kernel")
    ratios = []
    with tempfile.TemporaryDirectory() as folder:
        trace = Path(folder) / "trace.klt"
        traced = seconds(record(trace, "--", *LOOP, STEPS).stdout)
        for options in (["--step", "step"], ["--replay-mode", "step"]):
            added = seconds(record(trace, "--set", "basic", *options, "--", *LOOP, STEPS).stdout)
            added -= traced
            if notices := read("info", "notices", trace):
                raise AssertionError(f"not every launch was measured in full: {notices}")
            kernels = len({row["launch"] for row in read("raw", "metrics", trace)})
            ratios.append(theirs * kernels / added)
            print(
                f"{' '.join(options):18}{added / kernels * 1e3:7.1f} ms a kernel"
                f" ({kernels} in {added:.1f} s), {ratios[-1]:.1f} times as fast"
            )
    print(f"the target is at least {TARGET} times")
    return 0 if min(ratios) >= TARGET else 1


if __name__ == "__main__":
    sys.exit(main())
