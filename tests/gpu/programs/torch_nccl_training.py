"""A data-parallel job for torchrun whose two NCCL ranks share one GPU. Prints its losses' bits."""

import os

# NCCL takes ranks with different host ids for different machines, and talks to them over loopback.
rank = int(os.environ["RANK"])
os.environ.update(NCCL_HOSTID=f"rank{rank}", NCCL_SOCKET_IFNAME="lo", NCCL_IB_DISABLE="1")

import torch  # noqa: E402
from torch import distributed, nn  # noqa: E402

distributed.init_process_group("nccl", device_id=torch.device("cuda", 0))
torch.manual_seed(0)
model = nn.parallel.DistributedDataParallel(nn.Linear(512, 512, bias=False).cuda())
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
inputs = (torch.randn(64, 512) + rank).cuda()
losses = []
for _ in range(5):
    optimizer.zero_grad()
    loss = model(inputs).square().mean()
    loss.backward()
    optimizer.step()
    losses.append(loss.item().hex())
os.write(1, f"rank {rank}: {losses}\n".encode())
distributed.destroy_process_group()
