"""Trains a small network under emit_nvtx, as docs/guides/slow-program.md recommends.

tests/recordings/emit_nvtx.klt is its recording, made in this folder with a bare environment:
  kernelight record --host-name gpu-host -o emit_nvtx.klt -- python3 emit_nvtx_model.py
"""

import torch
from torch.cuda import nvtx

WARM_UP_STEPS = 2
STEPS = 3

torch.manual_seed(0)
model = torch.nn.Sequential(
    torch.nn.Linear(1024, 4096), torch.nn.ReLU(), torch.nn.Linear(4096, 10)
).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
inputs = torch.randn(2048, 1024, device="cuda")
labels = torch.randint(10, (2048,), device="cuda")


def train() -> float:
    optimizer.zero_grad()
    with nvtx.range("forward"):
        loss = torch.nn.functional.cross_entropy(model(inputs), labels)
    with nvtx.range("backward"):
        loss.backward()
    optimizer.step()
    return float(loss.item())


with nvtx.range("warm-up"):
    for _ in range(WARM_UP_STEPS):
        train()
with torch.autograd.profiler.emit_nvtx(record_shapes=True):
    for _ in range(STEPS):
        with nvtx.range("step"):
            print(f"loss {train():.4f}")
