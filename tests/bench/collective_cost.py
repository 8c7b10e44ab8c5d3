#!/usr/bin/env python3
"""What recording NCCL's collectives adds to a traced step. Needs a GPU and PyTorch.

Jobs of two ranks take turns at one GPU. All are traced, but in half of them NCCL has its NVTX
ranges and its plugin switched off. The ranks share the GPU in time slices, which makes their steps
vary, so the CPU's time in one call is printed too. It exits 1 if the calls add over 1% to the step.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "gpu"))

from tools import KERNELIGHT, ROOT, Word  # noqa: E402

PROGRAM = ROOT / "tests/gpu/programs/torch_collectives.py"
CALLS_OF_STEP = 8
WAYS: dict[str, dict[str, str]] = {
    "without": {"NCCL_NVTX_DISABLE": "1", "NCCL_PROFILER_PLUGIN": "none"},
    "with": {},
}


def start(folder: str, job: int, variables: dict[str, str]) -> list[subprocess.Popen[str]]:
    shared = {
        "WORLD_SIZE": "2",
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": str(29560 + job),
        "OMP_NUM_THREADS": "1",
        "TURN_FILE": f"{folder}/turn",
    }
    command: list[Word] = [KERNELIGHT, "record", "-q", "-o", f"{folder}/job{job}", "--"]
    return [
        subprocess.Popen(
            [*command, sys.executable, PROGRAM, "timed"],
            env=os.environ | variables | shared | {"RANK": rank},
            stdout=subprocess.PIPE,
            text=True,
        )
        for rank in "01"
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=3, help="of each way")
    ways = list(WAYS) * parser.parse_args().jobs
    figures: dict[str, list[list[float]]] = {way: [] for way in WAYS}
    with tempfile.TemporaryDirectory() as folder:
        jobs = [start(folder, job, WAYS[way]) for job, way in enumerate(ways)]
        for way, ranks in zip(ways, jobs, strict=True):
            output = [process.communicate(timeout=120)[0] for process in ranks][0]
            figures[way].append([float(word) for word in output.split()])
    medians = {}
    for way, rows in figures.items():
        medians[way] = [statistics.median(column) for column in zip(*rows, strict=True)]
        each = ", ".join(f"{step:.0f} and {call:.1f}" for step, call in rows)
        print(f"{way:8} the collectives, a step and a call take, in µs: {each}")
    (step, call), (recorded_step, recorded_call) = medians["without"], medians["with"]
    share = CALLS_OF_STEP * (recorded_call - call) / step
    print(f"The step changes by {recorded_step / step - 1:+.2%}.")
    print(f"A call takes {recorded_call - call:+.1f} µs, which is {share:+.2%} of the step.")
    return int(share > 0.01)


if __name__ == "__main__":
    sys.exit(main())
