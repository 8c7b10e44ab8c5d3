"""A transformer's decode loop as a server runs it: torch_decode.py TOKENS.

Each batch size has a CUDA graph, the sizes come in no fixed order, and nine tenths of the GPU's
memory are allocated. Prints a checksum of the tokens.
"""

import random
import sys

import torch
from torch.nn import functional

LAYERS, WIDTH, HEADS, CONTEXT, WORDS = 4, 4096, 32, 1024, 32000
BATCH_SIZES = (1, 4, 16)

torch.manual_seed(0)
torch.set_default_device("cuda")
torch.set_default_dtype(torch.bfloat16)
embedding = torch.randn(WORDS, WIDTH)
shapes = [(3 * WIDTH, WIDTH), (WIDTH, WIDTH), (4 * WIDTH, WIDTH), (WIDTH, 4 * WIDTH)]
layers = [[torch.randn(shape) / shape[1] ** 0.5 for shape in shapes] for _ in range(LAYERS)]
cache = torch.zeros(LAYERS, 2, max(BATCH_SIZES), HEADS, CONTEXT, WIDTH // HEADS)
tokens = torch.arange(max(BATCH_SIZES))
position = torch.zeros(1, dtype=torch.long)


def decode(batch: int) -> None:
    state = embedding[tokens[:batch]]
    for (project, mix, up, down), (keys, values) in zip(layers, cache[:, :, :batch], strict=True):
        projected = functional.linear(functional.rms_norm(state, [WIDTH]), project)
        query, key, value = projected.view(batch, 3, HEADS, 1, -1).unbind(1)
        keys.index_copy_(2, position, key)
        values.index_copy_(2, position, value)
        attended = functional.scaled_dot_product_attention(query, keys, values)
        state = state + functional.linear(attended.reshape(batch, WIDTH), mix)
        hidden = functional.gelu(functional.linear(functional.rms_norm(state, [WIDTH]), up))
        state = state + functional.linear(hidden, down)
    tokens[:batch] = functional.linear(state, embedding).argmax(1)
    position.add_(1).remainder_(CONTEXT)


graphs = {}
for size in BATCH_SIZES:
    decode(size)
    graphs[size] = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graphs[size]):
        decode(size)
free, total = torch.cuda.mem_get_info()
ballast = torch.empty(free - total // 10, dtype=torch.uint8)

checksum = 0
for size in random.Random(0).choices(BATCH_SIZES, k=int(sys.argv[1])):
    with torch.cuda.nvtx.range("decode"):
        graphs[size].replay()
        checksum = (checksum * 31 + int(tokens.sum().item())) % 1_000_003
print(f"checksum={checksum}")
