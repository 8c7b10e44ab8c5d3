#!/usr/bin/env python3
"""`diagnose` and `stats` on a synthetic job, and on one with eight times its ranks. Needs no GPU.

Both have a planted straggler and a slow communicator. With --dask, a local cluster summarises the
larger job too, and loses a worker midway. It exits 1 if a finding is wrong or a limit is missed.
"""

import argparse
import json
import os
import signal
import sys
import tempfile
import threading
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "gpu"))

from reader_speed import Bench, Case  # noqa: E402
from tools import KERNELIGHT, PREFIX, Row, run  # noqa: E402

WORKERS = 3
COMMANDS = {
    "stats": ["stats", "--format=json", "--report=cuda_gpu_kern_sum,nccl_sum"],
    "diagnose": ["diagnose", "--format=json"],
}


def has_planted_faults(diagnosis: Row, ranks: int) -> bool:
    found = {finding["rule"]: finding.get("ranks") for finding in diagnosis["findings"]}
    print("  findings:", found)
    return found == {"straggler_rank": [13], "slow_communicator": list(range(ranks - 8, ranks))}


def is_same_on_dask(job: Path, answers: dict[str, Row], kill_after_seconds: float) -> bool:
    sys.path.insert(0, str(PREFIX / "python"))
    from distributed import Client

    import kernelight

    with Client(
        n_workers=WORKERS, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as c:
        victim = min(c.run(os.getpid).values())
        killer = threading.Timer(kill_after_seconds, os.kill, (victim, signal.SIGKILL))
        start = time.perf_counter()
        killer.start()
        summary = kernelight.summarize(job, client=c)
        was_killed = not killer.is_alive()
        killer.cancel()
    print(f"Dask took {time.perf_counter() - start:.1f} s. A worker was killed: {was_killed}")
    return was_killed and all(
        json.loads(run(KERNELIGHT, *words, summary.path).stdout) == answers[command]
        for command, words in COMMANDS.items()
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ranks", type=int, default=1024, help="of the larger job")
    parser.add_argument("--launches", type=int, default=100_000, help="of each rank")
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--dask", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder), options.launches, options.rounds)
        jobs = {ranks: Path(folder, str(ranks)) for ranks in (options.ranks // 8, options.ranks)}
        for ranks, job in jobs.items():
            run(PREFIX / "libexec/synthetic_job", str(ranks), str(options.launches), job)
        answers = {}
        for command, words in COMMANDS.items():
            small, large = (
                Case(
                    f"{command}, {ranks} ranks", [KERNELIGHT, *words, job], job.with_suffix(".out")
                )
                for ranks, job in jobs.items()
            )
            bench.take_turns(small, large)
            bench.judge(large.seconds / small.seconds, "times as long", "at most", 10)
            bench.judge(large.cpu_seconds / small.cpu_seconds, "times the CPU time", "at most", 10)
            bench.judge(large.megabytes / 1000, "GB", "at most", 2)
            answers[command] = json.loads(large.output.read_text())
        is_right = has_planted_faults(answers["diagnose"], options.ranks)
        if options.dask:
            # The workers do all that `diagnose` did, so they cannot be done in twice this time.
            half_seconds = large.cpu_seconds / min(WORKERS, len(os.sched_getaffinity(0))) / 2
            is_same = is_same_on_dask(jobs[options.ranks], answers, half_seconds)
            print("  the same findings and totals:", is_same)
            is_right = is_right and is_same
    return int(bench.has_missed or not is_right)


if __name__ == "__main__":
    sys.exit(main())
