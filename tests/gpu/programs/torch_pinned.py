"""Trains a small network for 30 steps from a DataLoader that pins, and prints every loss's bits."""

import os

os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"

import torch  # noqa: E402
from torch import nn  # noqa: E402

torch.manual_seed(0)
torch.use_deterministic_algorithms(True)
data = torch.utils.data.TensorDataset(torch.randn(960, 3, 64, 64), torch.randint(10, (960,)))
loader = torch.utils.data.DataLoader(data, batch_size=32, num_workers=2, pin_memory=True)
model = nn.Sequential(
    *(nn.Conv2d(3, 64, 3), nn.BatchNorm2d(64), nn.ReLU(), nn.Conv2d(64, 64, 3, stride=4)),
    *(nn.Flatten(), nn.Linear(64 * 15 * 15, 512), nn.GELU(), nn.Linear(512, 10)),
).cuda()
optimizer = torch.optim.AdamW(model.parameters())
for images, labels in loader:
    optimizer.zero_grad()
    outputs = model(images.cuda(non_blocking=True))
    loss = nn.functional.cross_entropy(outputs, labels.cuda(non_blocking=True))
    loss.backward()
    optimizer.step()
    print(loss.item().hex())
