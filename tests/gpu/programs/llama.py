"""A Llama of the transformers library, with random weights, that trains or decodes.

It prints its losses or its tokens, which are the same in every run, and then how long the work
took. With --last, it calls cudaProfilerStart before the last step.
"""

import argparse
import os
import time
from collections.abc import Callable

os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"

import torch  # noqa: E402
from transformers import LlamaConfig, LlamaForCausalLM, StaticCache  # noqa: E402

Step = Callable[[], object]
WORDS, CONTEXT = 32000, 256


def training(model: LlamaForCausalLM, batch: int) -> Step:
    optimizer = torch.optim.AdamW(model.parameters(), 1e-4, fused=True)
    ids = torch.randint(WORDS, (batch, CONTEXT))

    def step() -> object:
        optimizer.zero_grad()
        loss = model(ids, labels=ids, use_cache=False).loss
        loss.backward()
        optimizer.step()
        return loss.item().hex()

    return step


def decoding(model: LlamaForCausalLM, batch: int, compiles: bool) -> Step:
    cache = StaticCache(config=model.config, max_cache_len=CONTEXT)
    tokens = torch.randint(WORDS, (batch, 1))
    position = torch.zeros(1, 1, dtype=torch.long)

    def choose(tokens: torch.Tensor, position: torch.Tensor) -> torch.Tensor:
        return model(tokens, position_ids=position, past_key_values=cache).logits.argmax(-1)

    def advance(choice: Callable[..., torch.Tensor]) -> None:
        with torch.no_grad():
            tokens.copy_(choice(tokens, position))
            position.add_(1)

    advance(choose)
    # Either way, `step` holds on to `choose`, and so keeps the cache alive.
    choice = torch.compile(choose, mode="reduce-overhead") if compiles else choose
    graph = torch.cuda.CUDAGraph()
    if not compiles:
        with torch.cuda.graph(graph):
            advance(choice)

    def step() -> object:
        if compiles:
            advance(choice)
        else:
            graph.replay()
        return tokens.flatten().tolist()

    return step


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", choices=["train", "graph", "compiled"])
    parser.add_argument("--layers", type=int, default=32)
    parser.add_argument("--steps", type=int, default=20)
    parser.add_argument("--batches", type=int, nargs="+", default=[4], help="they take turns")
    parser.add_argument("--full", action="store_true", help="use nine tenths of the GPU's memory")
    parser.add_argument("--last", action="store_true")
    options = parser.parse_args()

    torch.manual_seed(0)
    torch.use_deterministic_algorithms(True)
    torch.utils.deterministic.fill_uninitialized_memory = False
    torch.backends.cuda.enable_cudnn_sdp(False)  # Its results differ from run to run.
    torch.set_default_device("cuda")
    torch.cuda.synchronize()
    start = time.perf_counter()
    config = LlamaConfig(
        vocab_size=WORDS,
        hidden_size=1024,
        intermediate_size=2816,
        num_hidden_layers=options.layers,
        num_attention_heads=8,
    )
    model = LlamaForCausalLM(config).bfloat16()
    steps = [
        training(model, batch)
        if options.work == "train"
        else decoding(model, batch, options.work == "compiled")
        for batch in options.batches
    ]
    if options.full:
        free, total = torch.cuda.mem_get_info()
        model.ballast = torch.empty(free - total // 10, dtype=torch.uint8)
    for step in range(options.steps):
        last_start = time.perf_counter()
        if options.last and step == options.steps - 1:
            torch.cuda.profiler.start()
        print(steps[step % len(steps)]())
    end = time.perf_counter()
    print(f"seconds={end - start} last={end - last_start}")


if __name__ == "__main__":
    main()
