"""Two NCCL ranks for torchrun. They share one GPU by passing for two hosts."""

import os

import torch
import torch.distributed as distributed

os.environ["NCCL_HOSTID"] = "host" + os.environ["RANK"]
os.environ["NCCL_SOCKET_IFNAME"] = "lo"
os.environ["NCCL_IB_DISABLE"] = "1"

distributed.init_process_group("nccl", device_id=torch.device("cuda:0"))
values = torch.ones(1000, device="cuda")
for _ in range(3):
    distributed.all_reduce(values, distributed.ReduceOp.MAX)
torch.cuda.synchronize()
distributed.destroy_process_group()
