#!/usr/bin/env python3
"""What tracing costs a program, beside Nsight Systems, torch.profiler and bare CUPTI.

    tracing_cost.py [--rounds N] [resnet] [llama] [launch] [nvtx] [graph]

Each round starts the program anew under every tool, and the copies take turns (see turns.py). A
figure is the median of all turns, and its spread is that of the rounds' medians. Exits 1 if a
target is missed.
"""

import argparse
import statistics
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "gpu"))

from tools import BARE_CUPTI, KERNELIGHT, SCENARIOS, find_nsys, read  # noqa: E402
from turns import Command, play  # noqa: E402

PLAIN, FLOOR, OURS, NSYS, TORCH = "no tool", "bare CUPTI", "Kernelight", "nsys", "torch.profiler"
DORMANT, NO_PYTHON, TORCH_STACKS = "--dormant", "without Python", "torch, stacks"
WHOLE, SAMPLED = "whole graphs", "sampled graphs"
DECODING = [sys.executable, str(Path(__file__).with_name("decoding_turns.py"))]
TRAINING = [sys.executable, str(Path(__file__).with_name("training_turns.py"))]


@dataclass
class Result:
    rounds: dict[str, list[list[float]]] = field(default_factory=dict)
    bytes_per_kernel: float = 0

    def median(self, tool: str) -> float:
        return statistics.median(time for times in self.rounds[tool] for time in times)

    def added(self, tool: str) -> float:
        return self.median(tool) - self.median(PLAIN)

    def ratio(self, tool: str) -> float:
        return self.median(tool) / self.median(PLAIN)

    def print(self, title: str, unit: str, ns_per_unit: float) -> None:
        print(f"\n{title:16}{unit:>9}    added    ratio   medians of the rounds")
        for tool, rounds in self.rounds.items():
            spread = " ".join(f"{statistics.median(times) / ns_per_unit:.2f}" for times in rounds)
            time, added = self.median(tool) / ns_per_unit, self.added(tool) / ns_per_unit
            print(f"{tool:16}{time:9.2f}{added:9.2f}{self.ratio(tool):9.3f}   {spread}")


def measure(program: Command, tools: list[str], rounds: int, turns: int) -> Result:
    result = Result()
    for _ in range(rounds):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            trace = folder / "trace.klt"
            # Without its CPU sampling, which favours it.
            nsys = [find_nsys(), "profile", "-t", "cuda,nvtx", "-s", "none", "--cpuctxsw=none"]
            gpu_only = ["--python-stack=none", "--cpu-sampling=none"]
            graphs: Command = [KERNELIGHT, "record", "-q", "--cuda-graph-trace"]
            commands: dict[str, Command] = {
                PLAIN: program,
                FLOOR: ["env", f"CUDA_INJECTION64_PATH={BARE_CUPTI}", *program],
                OURS: [KERNELIGHT, "record", "-q", "-o", trace, "--", *program],
                DORMANT: [KERNELIGHT, "record", DORMANT, "-o", folder / "dormant", "--", *program],
                NO_PYTHON: [KERNELIGHT, "record", *gpu_only, "-o", folder / "bare", "--", *program],
                WHOLE: [*graphs, "graph", "-o", folder / "whole", "--", *program],
                SAMPLED: [*graphs, "sample", "-o", folder / "sampled", "--", *program],
                NSYS: [*nsys, "--cuda-graph-trace=node", "-o", folder / "nsys", *program],
                TORCH: [*program, "--profile"],
                TORCH_STACKS: [*program, "--profile-stacks"],
            }
            for tool, times in play({t: commands[t] for t in tools}, turns, folder).items():
                result.rounds.setdefault(tool, []).append(times)
            if losses := read("info", "losses", trace):
                raise AssertionError(f"the trace is not whole: {losses}")
            if kernels := sum(row["kernels"] for row in read("info", "processes", trace)):
                result.bytes_per_kernel = trace.stat().st_size / kernels
    return result


def check(what: str, value: float, limit: float) -> bool:
    print(f"{what}: {value:.3f}, {'within' if value <= limit else 'ABOVE'} the target of {limit}")
    return value <= limit


def resnet(rounds: int) -> list[bool]:
    tools = [PLAIN, FLOOR, NO_PYTHON, OURS, NSYS, TORCH]
    result = measure([*TRAINING, "resnet", "8"], tools, rounds, turns=12)
    result.print("ResNet-50 step", "ms", 1e6)
    return [
        check("added time over nsys's", result.added(OURS) / result.added(NSYS), 0.6),
        *(
            check(
                f"without Python, over {peer}'s", result.added(NO_PYTHON) / result.added(peer), 0.5
            )
            for peer in (NSYS, TORCH)
        ),
        check("bytes a kernel", result.bytes_per_kernel, 20),
    ]


def llama(rounds: int) -> list[bool]:
    tools = [PLAIN, NO_PYTHON, OURS, TORCH_STACKS]
    result = measure([*TRAINING, "llama", "6"], tools, rounds, turns=12)
    result.print("Llama step", "ms", 1e6)
    ratio = result.added(OURS) / result.added(TORCH_STACKS)
    return [
        check("added time over torch.profiler's with stacks", ratio, 0.2),
        check("bytes a kernel", result.bytes_per_kernel, 20),
    ]


def launch(rounds: int) -> list[bool]:
    tools = [PLAIN, DORMANT, FLOOR, OURS, NSYS]
    result = measure([SCENARIOS, "launches", "30000"], tools, rounds, turns=8)
    result.print("Empty launch", "µs", 1e3)
    return [
        check("added time over nsys's", result.added(OURS) / result.added(NSYS), 1),
        check("time over bare CUPTI's", result.median(OURS) / result.median(FLOOR), 1.05),
    ]


def nvtx(rounds: int) -> list[bool]:
    result = measure([SCENARIOS, "ranges", "150000"], [PLAIN, OURS, NSYS], rounds, turns=4)
    result.print("NVTX push, pop", "ns", 1)
    return [check("time over nsys's", result.median(OURS) / result.median(NSYS), 0.15)]


def graph(rounds: int) -> list[bool]:
    tools = [PLAIN, OURS, WHOLE, SAMPLED, NSYS]
    result = measure([*DECODING, "128"], tools, rounds, turns=12)
    result.print("Decoding a token", "µs", 1e3)
    return [
        check("time over nsys's", result.median(OURS) / result.median(NSYS), 1),
        check("sampled, time over no tool's", result.ratio(SAMPLED), 1.08),
    ]


def main() -> int:
    benchmarks: dict[str, Callable[[int], list[bool]]] = {
        each.__name__: each for each in (resnet, llama, launch, nvtx, graph)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("names", nargs="*", default=list(benchmarks))
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(benchmarks):
        parser.error(f"no benchmark {', '.join(unknown)}; there are: {', '.join(benchmarks)}")
    met = [each for name in arguments.names for each in benchmarks[name](arguments.rounds)]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
