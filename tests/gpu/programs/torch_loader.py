"""Sums what the forked workers and the pinning thread of a DataLoader deliver."""

import torch

total = torch.zeros((), dtype=torch.int64, device="cuda")
rows = torch.arange(64 * 4096).reshape(64, 4096)
loader = torch.utils.data.DataLoader(
    torch.utils.data.TensorDataset(rows),
    batch_size=4,
    num_workers=2,
    pin_memory=True,
    multiprocessing_context="fork",
)
for _ in range(2):
    for (batch,) in loader:
        total += batch.cuda(non_blocking=True).neg().sum()
assert total.item() == -2 * rows.sum().item()
