"""ResNet-50 training steps at batch 8, in the turns of turns.py: resnet_turns.py STEPS [--profile].

With --profile, torch.profiler records CUDA activity alone.
"""

import os
import sys
import time

import torch
import torchvision

model = torchvision.models.resnet50().cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.001)
images = torch.randn(8, 3, 224, 224, device="cuda")
labels = torch.arange(8, device="cuda")


def time_steps(count: int) -> float:
    start = time.perf_counter_ns()
    for _ in range(count):
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(model(images), labels).backward()
        optimizer.step()
        torch.cuda.synchronize()
    return (time.perf_counter_ns() - start) / count


time_steps(3)
is_profiled = "--profile" in sys.argv
if is_profiled:
    profiler = torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA])
    profiler.start()
turns = os.environ["TURNS"]
with open(f"{turns}.requests") as requests, open(f"{turns}.answers", "w") as answers:
    for _ in requests:
        print(time_steps(int(sys.argv[1])), file=answers, flush=True)
if is_profiled:
    os._exit(0)  # Stopping the profiler takes many seconds, which are no part of a step.
