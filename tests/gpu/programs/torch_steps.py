"""Five training steps of ResNet-50 inside a profiler's window: torch_steps.py eager|graph [OUT].

With OUT, torch.profiler records them there. Otherwise they lie between cudaProfilerStart and Stop.
"""

import sys

import torch
import torchvision

is_torch_profiling = len(sys.argv) > 2
if is_torch_profiling:
    # If CUPTI attaches only after a graph was made, it counts more of its nodes as kernels.
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]):
        torch.zeros(1, device="cuda")
torch.manual_seed(0)
model = torchvision.models.resnet50().cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.001)
images = torch.randn(32, 3, 224, 224, device="cuda")
labels = torch.arange(32, device="cuda")


def train() -> None:
    optimizer.zero_grad()
    with torch.cuda.nvtx.range("forward"):
        loss = torch.nn.functional.cross_entropy(model(images), labels)
    loss.backward()
    optimizer.step()


with torch.cuda.stream(torch.cuda.Stream()):
    for _ in range(3):
        train()
torch.cuda.synchronize()
step = train
if sys.argv[1] == "graph":
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        train()
    step = graph.replay
for _ in range(5):
    step()
torch.cuda.synchronize()

with (
    torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA])
    if is_torch_profiling
    else torch.cuda.profiler.profile()
) as profiler:
    for _ in range(5):
        step()
    torch.cuda.synchronize()
if is_torch_profiling:
    profiler.export_chrome_trace(sys.argv[2])
