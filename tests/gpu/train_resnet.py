"""An ordinary PyTorch training loop that knows nothing of Kernelight: train_resnet.py STEPS."""

import sys

import torch
import torchvision

torch.manual_seed(0)
model = torchvision.models.resnet50().cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.001)
images = torch.randn(8, 3, 224, 224, device="cuda")
labels = torch.arange(8, device="cuda")
for step in range(int(sys.argv[1])):
    optimizer.zero_grad()
    loss = torch.nn.functional.cross_entropy(model(images), labels)
    loss.backward()
    optimizer.step()
    print(f"step {step} loss {loss.item():.4f}")
