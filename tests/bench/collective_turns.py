"""Two NCCL ranks on one GPU, in the turns of turns.py: collective_turns.py FILE [--unseen].

A step has eight small layers and an all-reduce for each. Every rank writes to FILE.RANK how many
nanoseconds its CPU spent in one of those calls. With --unseen, no tool hears of NCCL's calls.
"""

import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

LAYERS = 8
STEPS_OF_TURN = 4

RANK = int(os.environ["RANK"])
# NCCL takes ranks with different host ids for different machines, and talks to them over loopback.
os.environ.update(NCCL_HOSTID=f"rank{RANK}", NCCL_SOCKET_IFNAME="lo", NCCL_IB_DISABLE="1")
if RANK == 0:
    second = subprocess.Popen(
        [sys.executable, *sys.argv], env=os.environ | {"RANK": "1"}, stdin=subprocess.PIPE
    )

import torch  # noqa: E402
from torch import distributed, nn  # noqa: E402

model = nn.Sequential(*(nn.Linear(128, 128, bias=False) for _ in range(LAYERS))).cuda()
inputs = torch.ones(64, 128, device="cuda")
if "--unseen" in sys.argv:
    del os.environ["NVTX_INJECTION64_PATH"]  # NCCL reads it as it opens its first range.
distributed.init_process_group(
    "nccl", f"file://{sys.argv[1]}", rank=RANK, world_size=2, device_id=torch.device("cuda", 0)
)
calls_ns: list[float] = []


def time_steps() -> float:
    start = time.perf_counter_ns()
    for _ in range(STEPS_OF_TURN):
        model.zero_grad()
        model(inputs).sum().backward()
        gradients = [weight.grad for weight in model.parameters()]
        before = time.perf_counter_ns()
        for gradient in gradients:
            distributed.all_reduce(gradient)
        calls_ns.append((time.perf_counter_ns() - before) / LAYERS)
        torch.cuda.synchronize()
    return (time.perf_counter_ns() - start) / STEPS_OF_TURN


time_steps()
if RANK == 0:
    assert second.stdin is not None
    turns = os.environ["TURNS"]
    with open(f"{turns}.requests") as requests, open(f"{turns}.answers", "w") as answers:
        for _ in requests:
            os.write(second.stdin.fileno(), b"\n")
            print(time_steps(), file=answers, flush=True)
    second.stdin.close()
else:
    for _ in sys.stdin:
        time_steps()
Path(f"{sys.argv[1]}.{RANK}").write_text(str(statistics.median(calls_ns)))
distributed.destroy_process_group()
if RANK == 0:
    sys.exit(second.wait())
