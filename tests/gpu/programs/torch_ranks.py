"""A data-parallel job for torchrun, whose ranks share one GPU. They start each step together."""

import torch
import torch.distributed as distributed

distributed.init_process_group("gloo")
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(256, 256).cuda())
for _ in range(5):
    distributed.barrier()
    with torch.cuda.nvtx.range("step"):
        model(torch.ones(64, 256, device="cuda")).sum().backward()
        torch.cuda.synchronize()
distributed.destroy_process_group()
