"""Two NCCL ranks that share one GPU, for torchrun: torch_collectives.py SCENARIO.

Each planted fault is on a line whose comment names its scenario.
"""

import fcntl
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

RANK = int(os.environ["RANK"])
# NCCL takes ranks with different host ids for different machines, and talks to them over loopback.
os.environ.update(NCCL_HOSTID=f"rank{RANK}", NCCL_SOCKET_IFNAME="lo", NCCL_IB_DISABLE="1")
os.environ.update(GLOO_SOCKET_IFNAME="lo")

import torch  # noqa: E402
from torch import distributed, nn  # noqa: E402

SCENARIO = sys.argv[1]
distributed.init_process_group("nccl", device_id=torch.device("cuda", 0))
CPU_GROUP = distributed.new_group(backend="gloo")


@contextmanager
def turn() -> Iterator[None]:
    """Jobs that are started together have the GPU one at a time."""
    with open(os.environ.get("TURN_FILE", os.devnull), "w") as file:
        if RANK == 0 and "TURN_FILE" in os.environ:
            fcntl.flock(file, fcntl.LOCK_EX)
        distributed.barrier(CPU_GROUP)
        yield
        torch.cuda.synchronize()


def operations() -> None:
    """Sends each kind three times eagerly, and five times in a graph."""
    reduced, part, whole, message = (torch.ones(n, device="cuda") for n in (1000, 300, 600, 50))

    def send_all() -> None:
        distributed.all_reduce(reduced)
        distributed.all_gather_into_tensor(whole, part)
        distributed.reduce_scatter_tensor(part[:100], whole[:200])
        (distributed.recv if RANK else distributed.send)(message, 1 - RANK)

    with turn():
        for _ in range(3):
            send_all()
        torch.cuda.synchronize()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, capture_error_mode="thread_local"):
            send_all()
        torch.cuda.profiler.start()
        for _ in range(5):
            graph.replay()
    torch.cuda.profiler.stop()
    os.write(1, f"{reduced[0].item()}\n".encode())


def groups() -> None:
    """Several calls in one launch, and a second communicator."""
    pair = distributed.new_group([0, 1])
    sent, received = torch.ones(64, device="cuda"), torch.ones(64, device="cuda")
    with turn():
        for _ in range(3):
            distributed.all_to_all_single(received, sent)
            distributed.all_to_all(list(received[:32].chunk(2)), list(sent[:32].chunk(2)))
            distributed.broadcast(sent, 0, group=pair)
            calls = ((distributed.isend, sent[:8]), (distributed.irecv, received[:8]))
            for work in distributed.batch_isend_irecv(
                [distributed.P2POp(call, data, 1 - RANK) for call, data in calls]
            ):
                work.wait()


class Batches(torch.utils.data.Dataset[torch.Tensor]):
    def __len__(self) -> int:
        return 20

    def __getitem__(self, index: int) -> torch.Tensor:
        if SCENARIO == "loader" and RANK == 1:
            time.sleep(0.1)  # The worker runs beside the steps, so this must outlast a slow one.
        return torch.ones(64, 256)


def train() -> None:
    torch.manual_seed(0)
    model = nn.parallel.DistributedDataParallel(nn.Linear(256, 256).cuda())
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    loader = torch.utils.data.DataLoader(Batches(), None, num_workers=int(SCENARIO == "loader"))
    model(torch.ones(64, 256, device="cuda")).sum().backward()
    with turn():
        for step, batch in enumerate(loader):  # loader
            if SCENARIO == "sleep" and RANK == 1:
                time.sleep(0.03)  # sleep
            if SCENARIO == "kernel" and RANK == 1:
                torch.cuda._sleep(50_000_000)  # kernel
            if SCENARIO == "hang" and RANK == 1 and step == 10:
                time.sleep(3600)  # hang
            optimizer.zero_grad()
            loss = model(batch.cuda()).square().mean()
            loss.backward()
            optimizer.step()
            if SCENARIO == "hang" and RANK == 0 and step == 10:
                os.write(1, b"hanging\n")
            loss.item()


{"operations": operations, "groups": groups}.get(SCENARIO, train)()
distributed.destroy_process_group()
