"""Uses the Python package beside PyTorch. The argument names the function here to run."""

import itertools
import json
import os
import resource
import sys
import tempfile
import time
from pathlib import Path

import torch
import triton
import triton.language as tl

if sys.argv[1].endswith("_late"):
    torch.ones(8, device="cuda").sum().item()

import kernelight  # noqa: E402


def example() -> None:
    layers = torch.nn.Linear(1024, 4096), torch.nn.GELU(), torch.nn.Linear(4096, 1024)
    with kernelight.record(counters="basic") as trace:
        model = torch.nn.Sequential(*layers).cuda()
        optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
        x = torch.rand(2048, 1024, device="cuda")
        for _ in range(20):
            optimizer.zero_grad()
            model(x).square().mean().backward()
            optimizer.step()
    print(trace.diagnose())
    kernels = trace.table("cuda_gpu_kern_sum").to_pandas()
    assert kernels["name"].str.contains("gemm").any(), kernels
    counters = trace.table("counters").to_pandas()
    products = counters[counters["kernel"].str.contains("gemm")]
    assert len(products) > 0 and products["verdict"].notna().all(), counters
    with tempfile.TemporaryDirectory() as folder:
        job = kernelight.open(trace.save(Path(folder, "job.klt")))
        assert job.report(Path(folder, "job.html")).path.stat().st_size > 100_000
    result = kernelight.bench(lambda: model(x))
    print(result)
    assert result.interval_ns[0] <= result.median_ns <= result.interval_ns[1]
    weight = layers[0].weight.detach()
    halves = x.bfloat16(), weight.bfloat16().T
    comparison = kernelight.compare(lambda: x @ weight.T, lambda: halves[0] @ halves[1])
    print(comparison)
    assert comparison.is_faster and comparison.speedup > 3


example_late = example


def many_late() -> None:
    x = torch.zeros(1 << 20, device="cuda")
    sizes = []
    start = time.perf_counter()
    for turn in range(100):
        counts = turn % 25 == 3
        with kernelight.record(counters="basic" if counts else None) as trace:
            for _ in range(30 + turn):
                x.add_(1)
        (process,) = trace.table("processes").to_pylist()
        assert (process["state"], process["calls"]) == ("complete", 30 + turn), process
        if counts:  # The launches that served as passes are not traced.
            (row,) = trace.table("counters").to_pylist()
            assert row["verdict"] and row["missing_passes"] == 0, row
        else:
            assert process["kernels"] == 30 + turn, process
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        sizes.append((len(os.listdir("/proc/self/fd")), len(os.listdir("/proc/self/task")), peak))
    print(f"{time.perf_counter() - start:.1f} s. Files, threads and kB:", sizes[30], sizes[-1])
    assert x.eq(sum(range(30, 130))).all()
    assert sizes[-1][0] <= sizes[30][0] and sizes[-1][1] <= sizes[30][1]


def streams() -> None:
    x = torch.rand(1 << 26, device="cuda")
    weight = torch.rand(1024, 1024, device="cuda", requires_grad=True)
    side = torch.cuda.Stream()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        x.neg_()

    def hidden() -> None:
        with torch.cuda.stream(side):
            x.neg_()

    plain = kernelight.bench(x.neg_)
    for function in (hidden, graph.replay):
        result = kernelight.bench(function)
        assert abs(result.median_ns / plain.median_ns - 1) < 0.2, f"{plain}\n{result}"
    result = kernelight.bench(lambda: (weight @ weight).sum().backward())
    assert sum(each.launches for each in result.kernels if "gemm" in each.name) == 3, result
    small = x[: 1 << 22]
    cold, warm = kernelight.bench(small.sum), kernelight.bench(small.sum, cache="warm")
    print(cold, warm, sep="\n")
    assert cold.median_ns > 1.1 * warm.median_ns


def wait_for(flag: tl.tensor, seen: tl.tensor, most_tries: int) -> None:
    tries = 0
    while (tl.load(flag, volatile=True) == 0) & (tries < most_tries):
        tries += 1
    tl.store(seen, tl.load(flag, volatile=True))


def counted() -> None:
    model = torch.nn.Sequential(torch.nn.Linear(1024, 4096), torch.nn.GELU()).cuda()
    x = torch.rand(2048, 1024, device="cuda")
    result = kernelight.bench(lambda: model(x).sum(), counters="basic")
    print(result)
    assert all(each.verdict for each in result.kernels if each.grid)

    waiter = triton.jit(wait_for, do_not_specialize=["most_tries"])
    flag, seen = (torch.zeros(1, dtype=torch.int32, device="cuda") for _ in range(2))
    first, second = torch.cuda.Stream(), torch.cuda.Stream()
    calls = itertools.count()

    def waits_late() -> None:
        # With the pause and the time limit, 11 calls come before the counters.
        time.sleep(0.01)
        waits = next(calls) == 16
        with torch.cuda.stream(first):
            waiter[(1,)](flag, seen, 100_000_000 if waits else 0)
        with torch.cuda.stream(second):
            flag.fill_(1)
        assert not waits or (first.synchronize(), seen.item()) == (None, 1)

    print(kernelight.bench(waits_late, setup=flag.zero_, counters="basic", max_seconds=0.001))
    assert next(calls) > 16


def doubled(x: tl.tensor) -> None:
    places = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    tl.store(x + places, 2 * tl.load(x + places))


def warmed_up() -> None:
    kernel = triton.jit(doubled)
    x = torch.ones(1 << 24, device="cuda")
    kernel[(1 << 14,)](x)
    with kernelight.record(counters="full") as trace:
        for _ in range(40):
            kernel[(1 << 14,)](x)
    assert x.eq(2.0**41).all()
    print(trace.show("counters"), trace.show("source"), sep="\n")
    (row,) = trace.table("counters").to_pylist()
    assert (row["kernel"], row["missing_passes"]) == ("doubled", 0) and row["verdict"], row
    assert "2 * tl.load" in str(trace.show("source"))
    assert "cuModuleLoadData" not in trace.table("cuda_api_sum")["name"].to_pylist()


def other_profiler() -> None:
    x = torch.ones(1024, device="cuda")
    with kernelight.record():
        x.neg_()
    with torch.profiler.profile() as theirs:
        x.neg_()
        try:
            with kernelight.record():
                raise AssertionError("both profilers ran")
        except kernelight.OtherProfilerError as error:
            print(error)
            assert "torch.profiler" in str(error)
        torch.cuda.synchronize()
    assert any("neg_kernel" in event.name for event in theirs.events())


def jax_function() -> None:
    import jax

    x = jax.numpy.ones((4096, 4096))
    product = jax.jit(lambda a: a @ a)
    result = kernelight.bench(lambda: product(x))
    print(json.loads(result.to_json()))
    assert result.median_ns > 100_000


globals()[sys.argv[1]]()
