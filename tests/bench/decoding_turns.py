"""Decoding from one CUDA graph, in the turns of turns.py: decoding_turns.py TOKENS [LAYERS].

The program reads each token before it launches the graph again, so nothing hides the cost of a
launch. Without $TURNS it decodes once, and prints its tokens' checksum.
"""

import os
import sys
import time
import zlib

import torch
from torch import nn

BATCH, WIDTH, HEADS, CONTEXT, VOCABULARY = 8, 2048, 16, 512, 32768


class Layer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.attention_norm, self.mlp_norm = nn.RMSNorm(WIDTH), nn.RMSNorm(WIDTH)
        self.project = nn.Linear(WIDTH, 3 * WIDTH, bias=False)
        self.mix = nn.Linear(WIDTH, WIDTH, bias=False)
        self.widen = nn.Linear(WIDTH, 8 * WIDTH, bias=False)
        self.narrow = nn.Linear(4 * WIDTH, WIDTH, bias=False)
        self.cache = torch.randn(2, BATCH, HEADS, CONTEXT, WIDTH // HEADS)

    def forward(self, state: torch.Tensor, place: torch.Tensor) -> torch.Tensor:
        heads = self.project(self.attention_norm(state)).view(BATCH, 3, HEADS, 1, -1)
        for cache, new in zip(self.cache, (heads[:, 1], heads[:, 2]), strict=True):
            cache.index_copy_(2, place, new)
        attended = nn.functional.scaled_dot_product_attention(heads[:, 0], *self.cache)
        state = state + self.mix(attended.flatten(1))
        gate, value = self.widen(self.mlp_norm(state)).chunk(2, dim=1)
        return state + self.narrow(nn.functional.silu(gate) * value)


class Decoder(nn.Module):
    def __init__(self, layers: int) -> None:
        super().__init__()
        self.embed = nn.Embedding(VOCABULARY, WIDTH)
        self.layers = nn.ModuleList(Layer() for _ in range(layers))
        self.head = nn.Linear(WIDTH, VOCABULARY, bias=False)
        self.tokens, self.place = torch.arange(BATCH), torch.tensor([0])

    def forward(self) -> None:
        state = self.embed(self.tokens)
        for layer in self.layers:
            state = layer(state, self.place)
        torch.argmax(self.head(state), dim=1, out=self.tokens)
        self.place.add_(1).remainder_(CONTEXT)


def time_tokens(count: int) -> float:
    start = time.perf_counter_ns()
    for _ in range(count):
        graph.replay()
        decoded.append(model.tokens.tolist())
    return (time.perf_counter_ns() - start) / count


torch.manual_seed(0)
torch.set_grad_enabled(False)
torch.set_default_dtype(torch.bfloat16)
torch.backends.cuda.enable_cudnn_sdp(False)  # Its results differ from run to run.
with torch.device("cuda"):
    model = Decoder(int(sys.argv[2]) if len(sys.argv) > 2 else 12)
model()
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    model()
decoded: list[list[int]] = []
if turns := os.environ.get("TURNS"):
    with open(f"{turns}.requests") as requests, open(f"{turns}.answers", "w") as answers:
        for _ in requests:
            print(time_tokens(int(sys.argv[1])), file=answers, flush=True)
else:
    time_tokens(int(sys.argv[1]))
print("checksum", zlib.crc32(repr(decoded).encode()))
