"""Trains a transformer of two layers for 24 steps."""

import torch
from torch import nn
from torch.nn import functional

BATCH, LENGTH, WIDTH, HEADS, WORDS = 8, 1024, 1024, 8, 8192


class Attention(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.qkv = nn.Linear(WIDTH, 3 * WIDTH, bias=False)
        self.out = nn.Linear(WIDTH, WIDTH, bias=False)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        q, k, v = self.qkv(x).view(BATCH, LENGTH, 3, HEADS, -1).permute(2, 0, 3, 1, 4)
        mixed = functional.scaled_dot_product_attention(q, k, v, is_causal=True)
        return self.out(mixed.transpose(1, 2).flatten(2))


class Layer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(WIDTH)
        self.attention = Attention()
        self.up = nn.Linear(WIDTH, 4 * WIDTH, bias=False)
        self.down = nn.Linear(4 * WIDTH, WIDTH, bias=False)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = x + self.attention(self.norm(x))
        hidden = functional.gelu(self.up(x))
        return x + self.down(hidden)


class Transformer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(Layer(), Layer())
        self.head = nn.Linear(WIDTH, WORDS, bias=False)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = self.layers(x)
        return self.head(x)


model = Transformer().bfloat16().cuda()
optimizer = torch.optim.AdamW(model.parameters(), fused=True)
inputs = torch.randn(BATCH, LENGTH, WIDTH).bfloat16().cuda()
labels = torch.randint(WORDS, (BATCH * LENGTH,)).cuda()
for _ in range(24):
    with torch.cuda.nvtx.range("step"):
        logits = model(inputs).flatten(0, 1)
        loss = functional.cross_entropy(logits, labels)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        loss.item()
