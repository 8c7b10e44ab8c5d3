"""A deterministic ResNet-50 training loop with an NVTX range "step": torch_loop.py STEPS.

Prints the last loss, and the seconds of all steps but the first.
"""

import os
import sys
import time

os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"

import torch  # noqa: E402
import torchvision  # noqa: E402

torch.manual_seed(0)
torch.backends.cudnn.deterministic = True
model = torchvision.models.resnet50().cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.001)
images = torch.randn(8, 3, 224, 224, device="cuda")
labels = torch.arange(8, device="cuda")
steps = int(sys.argv[1])
for step in range(steps):
    if step == 1:
        start = time.perf_counter()
    with torch.cuda.nvtx.range("step"):
        optimizer.zero_grad()
        loss = torch.nn.functional.cross_entropy(model(images), labels)
        loss.backward()
        optimizer.step()
        last_loss = loss.item()
print(f"loss={last_loss!r} seconds={time.perf_counter() - start}")
