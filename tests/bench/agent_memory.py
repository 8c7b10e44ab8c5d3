#!/usr/bin/env python3
"""The agent's memory in a storm of launches, beside bare CUPTI's: agent_memory.py [LAUNCHES].

Bare CUPTI runs a tenth as long, which can only lower its peak. Exits 1 if a target is missed.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "gpu"))

from tools import AGENT, BARE_CUPTI, SCENARIOS, read, report  # noqa: E402

MOST_ABOVE_FLOOR_MIB = 128
MOST_GROWTH_MIB = 8


def resident_mib(launches: int, variables: dict[str, str]) -> list[float]:
    """Samples, twenty a second."""
    samples = []
    command = [str(SCENARIOS), "launches", str(launches)]
    with subprocess.Popen(command, env=os.environ | variables) as program:
        while program.poll() is None:
            pages = int(Path(f"/proc/{program.pid}/statm").read_text().split()[1])
            samples.append(pages * os.sysconf("SC_PAGE_SIZE") / 2**20)
            time.sleep(0.05)
    if program.returncode != 0:
        raise AssertionError(f"{command} gave {program.returncode}")
    return samples


def main() -> int:
    launches = int(sys.argv[1]) if len(sys.argv) > 1 else 20_000_000
    floor = max(resident_mib(launches // 10, {"CUDA_INJECTION64_PATH": str(BARE_CUPTI)}))
    with tempfile.TemporaryDirectory() as folder:
        trace = Path(folder) / "trace.klt"
        ours = resident_mib(
            launches, {"LD_PRELOAD": str(AGENT), "KERNELIGHT_OPTIONS": f"-q -o {trace}"}
        )
        kernel, losses = report(trace, "cuda_gpu_kern_sum")["empty"], read("info", "losses", trace)
        print(f"{trace.stat().st_size / launches:.1f} bytes a launch on disk")
    quarters = [max(ours[len(ours) * i // 4 : len(ours) * (i + 1) // 4]) for i in range(4)]
    above, growth = max(ours) - floor, quarters[-1] - quarters[0]
    print(f"peak of bare CUPTI {floor:.0f} MiB")
    print("peak of Kernelight in each quarter of the run:", *(f"{each:.0f}" for each in quarters))
    print(f"{above:.0f} MiB above the floor; the target is at most {MOST_ABOVE_FLOOR_MIB}")
    print(f"{kernel['count']} kernels, {kernel['untimed']} untimed; losses: {losses or 'none'}")
    is_whole = kernel["count"] == launches + 1 and kernel["untimed"] == 0 and not losses
    return 0 if is_whole and above <= MOST_ABOVE_FLOOR_MIB and growth <= MOST_GROWTH_MIB else 1


if __name__ == "__main__":
    sys.exit(main())
