#!/usr/bin/env python3
"""Writes synthetic files, shaped like other profilers' output, into the current folder."""

import gzip
import json
import tarfile
from pathlib import Path
from typing import Any

Event = dict[str, Any]
START_US = 7_000_000


def event(cat: str, name: str, ts: float, dur: float, tid: int = 50, **args: Any) -> Event:
    fields = {"ph": "X", "cat": cat, "name": name, "pid": 50, "tid": tid}
    return fields | {"ts": START_US + ts, "dur": dur, "args": args}


def work(cat: str, name: str, ts: float, dur: float, **args: Any) -> Event:
    return event(cat, name, ts, dur, 7, **{"device": 0, "stream": 7} | args) | {"pid": 0}


def launch(number: int, ts: float, dur: float, name: str = "scale", tid: int = 50) -> list[Event]:
    return [
        event("cuda_runtime", "cudaLaunchKernel", ts - 10, 4, tid, correlation=number),
        work("kernel", name, ts, dur, correlation=number, grid=[900, 1, 1], block=[128, 1, 1]),
    ]


def text_of(events: list[Event], **header: Any) -> str:
    return json.dumps({"schemaVersion": 1, **header, "traceEvents": events}, indent=1)


def write(name: str, events: list[Event], **header: Any) -> None:
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text_of(events, **header))


def write_bad_json() -> None:
    names = [
        b"bell\x07 and\nline",
        b"C:\\users\\new\\",
        b'the "fast" path',
        b'{"batch": "a", "size": 2}',
        b"caf\xe9",
        b'escaped \\"well\\", \\u00e9',
    ]
    events = [each for i in range(len(names)) for each in launch(i + 1, 100 * i, 50, f"@{i}")]
    text = text_of(events + [work("gpu_memset", "Memset", 700, 0, bytes=8, rate="@", group="@")])
    raw = text.encode().replace(b'"rate": "@"', b'"rate": -nan').replace(b'"@"', b"")
    for i, name in enumerate(names):
        raw = raw.replace(b"@%d" % i, name)
    Path("unescaped.json").write_bytes(raw)

    lines = [json.dumps(launch(i + 1, 100 * i, 50)[1]) + "," for i in range(7)]
    lines[1] = lines[1][:40]
    lines[3] = lines[3].replace('"ts":', '"ts"')
    lines[5] = lines[5].replace("1, 1]", "1, 1", 1)
    Path("damaged.json").write_text('{"traceEvents": [\n' + "\n".join(lines) + "\n]}")


def write_begins_and_ends() -> None:
    step, *rest = [event("user_annotation", "step", 0, 500), *launch(1, 20, 200)]
    write("whole_spans.json", [step, *rest])

    def begin(span: Event) -> Event:
        return {key: span[key] for key in ("cat", "name", "pid", "tid", "ts")} | {"ph": "B"}

    def end(span: Event) -> Event:
        fields = {key: span[key] for key in ("pid", "tid", "args")}
        return fields | {"ph": "E", "ts": span["ts"] + span["dur"]}

    # The outer span's end comes first, as it may in a file that is not in the order of time.
    parted = [begin(step), *map(begin, rest), end(step) | {"name": "step"}, *map(end, rest)]
    write("parted_spans.json", parted)
    write("open_span.json", parted[:-1])

    # All begins come before all ends, two threads have only names, and one end has no begin.
    spans = [
        event("user_annotation", name, start, duration) | {"tid": thread}
        for name, start, duration, thread in [
            ("ten", 0, 10, "main"),
            ("ten", 100, 10, "main"),
            ("ninety", 5, 90, "worker"),
        ]
    ]
    stray = end(event("user_annotation", "", 0, 50)) | {"name": "lost", "tid": "worker"}
    write("grouped_spans.json", [*map(begin, spans), stray, *map(end, spans)])

    # Each end follows its begin, and only that tells the two spans from 0 apart.
    spans = [event("user_annotation", name, 0, us) for name, us in [("ten", 10), ("ninety", 90)]]
    write("adjacent_spans.json", [edge(span) for span in spans for edge in (begin, end)])

    spans = [event("user_annotation", "request", start, 100) for start in (0, 10)]
    edges = [edge(span) for span in spans for edge in (begin, end)]
    write("overlapping_spans.json", [*edges, begin(event("user_annotation", "cut off", 300, 1))])

    # The outer end comes first, so in this order the two spans would cross.
    spans = [event("user_annotation", "f", start, us) for start, us in [(0, 90), (10, 10)]]
    write("recursive_spans.json", [*map(begin, spans), *map(end, spans)])


def write_bad_times() -> None:
    events = [event("user_annotation", "step", 0, 500), *launch(1, 20, 200), *launch(2, 220, 200)]
    lost = [launch(3, 30, 0)[1], event("cpu_op", "aten::add", 0, 0), launch(4, 0, 9e6)[1]]
    write("untimed.json", events + [each | {"ts": 0} for each in lost])
    strays = [each | {"ts": 0, "pid": 0} for each in (launch(3, 0, 0)[0] | {"dur": 0}, lost[1])]
    write("strays.json", [*events, *strays, event("user_annotation", "gpu", 20, 9) | {"pid": 0}])
    write("from_zero.json", [launch(1, -START_US, 30)[1], launch(2, 0, 30)[1]])
    write("spanning.json", launch(1, 20, 80_000, "stuck") + launch(2, 90, 50) + launch(3, 150, 50))
    slow_copy = work("gpu_memcpy", "Memcpy HtoD (Pinned -> Device)", 20, 80_000, bytes=64)
    write("spanning_copy.json", [slow_copy, *launch(2, 90, 50)])
    write("dependent.json", launch(1, 20, 100) + launch(2, 90, 100) + launch(3, 160, 100))
    branches = [work("kernel", "node", 20, 900, correlation=1), *launch(1, 30, 100)]
    write("graph.json", branches)


def rank_events(rank: int, host: Any, gpu: Any) -> list[Event]:
    events = launch(1, 20, 100 * (rank + 1)) + launch(2, 900, 10 * (rank + 1), "reduce")
    return [each | {"pid": gpu if each["cat"] == "kernel" else host} for each in events]


def write_ranks() -> None:
    stages = {0: "[TP00-PP00]", 1: "[TP00-PP01]", 2: "[TP01-PP00]"}
    pids: dict[str, dict[int, tuple[Any, Any]]] = {
        "labelled": {rank: (f"{label} 60", f"{label} 0") for rank, label in stages.items()},
        "suffixed": {rank: (f"6{rank}_rank{rank}", f"0_rank{rank}") for rank in (5, 3)},
        "joined": {rank: (60 + rank, 0) for rank in (0, 1)},
    }
    for name, ranks in pids.items():
        events = [each for rank, pair in ranks.items() for each in rank_events(rank, *pair)]
        write(f"{name}.json", events, distributedInfo={"rank": 0})
    for rank in (0, 1):
        events = rank_events(rank, 60 + rank, rank)
        write(f"job/rank{rank}/t.json", events, distributedInfo={"rank": rank})
    Path("job/rank1/t.json.gz").write_bytes(gzip.compress(Path("job/rank1/t.json").read_bytes()))
    Path("job/config.json").write_text('{"layers": 2}')
    with tarfile.open("job.tar.gz", "w:gz") as archive:
        archive.add("job")


def write_other_writers() -> None:
    ranges = [event("Operator", "step", 0, 900), event("Operator", "MmBackward0", 300, 90, 51)]
    ranges += [event("user_annotation", "MyBackward", 500, 90, 52)]
    write(
        "old.json",
        ranges + launch(1, 20, 10) + launch(2, 320, 20, tid=51),
    )

    events = []
    for i in range(12):
        at, number = 1000 * i, 4 * i
        events += [
            event("cuda_runtime", "hipHostMalloc", at, 500, correlation=number + 1),
            event("cuda_runtime", "hipMemcpyWithStream", at + 500, 60, correlation=number + 2),
            work(
                "gpu_memcpy", "Memcpy HtoD (Host -> Device)", at + 505, 50, correlation=number + 2
            ),
            event("cuda_runtime", "hipExtModuleLaunchKernel", at + 560, 5, correlation=number + 3),
            work("kernel", "scale", at + 570, 100, correlation=number + 3),
            event("cuda_runtime", "hipHostFree", at + 570, 420, correlation=number + 4),
        ]
    write("hip.json", [event("user_annotation", "loop", 0, 12_000), *events])

    arguments = "".join(f"N4cute3IntILi{i}EEE" for i in range(100))
    write("long.json", launch(1, 20, 5, f"_ZN7cutlass6KernelIJ{arguments}EEEvPf"))


def write_xla() -> None:
    def xla(pid: int, tid: int, name: str, ts: float, dur: float, **args: str) -> Event:
        return {"ph": "X", "pid": pid, "tid": tid, "ts": ts, "dur": dur, "name": name, "args": args}

    copy = "kind_src:pinned kind_dst:device size:4096 dest:1 async:1"
    shape = "regs:24 static_shared:16 dynamic_shared:32 grid:8,2,1 block:64,1,1 occ_pct:50"
    fill = "kind:device num_bytes:512 async:1"
    events: list[Event] = [
        {"ph": "M", "pid": 2, "name": "process_name", "args": {"name": "/device:GPU:1"}},
        {"ph": "M", "pid": 701, "name": "process_name", "args": {"name": "/host:CPU"}},
        xla(701, 9, "train", 0, 400, step_num="0"),
        xla(701, 9, "$model.py:3 step", 1, 300),
        xla(701, 9, "MemcpyH2D", 5, 5, correlation_id="1", device_id="1", memcpy_details=copy),
        xla(2, 14, "MemcpyH2D", 20, 4, correlation_id="1", memcpy_details=copy),
        xla(701, 9, "cutlass_gemm", 30, 5, correlation_id="2", device_id="1"),
        xla(2, 13, "cutlass_gemm", 40, 200, correlation_id="2", kernel_details=shape),
        xla(2, 13, "Memset", 250, 2, correlation_id="3", Memset_details=fill),
        xla(701, 9, "cuStreamSynchronize", 50, 210, correlation_id="4", device_id="1"),
        xla(2, 4_000_000_000, "jit_step", 40, 212),
        {},
    ]
    folder = Path("jax/plugins/profile/run")
    folder.mkdir(parents=True)
    content = json.dumps({"displayTimeUnit": "ns", "traceEvents": events}).encode()
    (folder / "host.trace.json.gz").write_bytes(gzip.compress(content))
    (folder / "host.xplane.pb").write_bytes(b"\n\x0b\x12\x09/host:CPU")


def collective(number: int, ts: float, dur: float, name: str, facts: Event) -> list[Event]:
    kernel = launch(number, ts, dur, "ncclDevKernel_SendRecv")
    facts = {"Collective name": name, "dtype": "Float", "Group size": 2} | facts
    facts |= {"Process Group Name": "1", "Process Group Ranks": "[2, 3]"}
    return [event("cpu_op", "record_param_comms", ts - 12, 10) | {"args": facts}, *kernel]


def write_groups() -> None:
    """Ranks 2 and 3 have a group in which they only send, or only exchange uneven amounts."""
    for rank in (2, 3):
        messages, experts = [], []
        for i in range(4):
            end = 1000 * i + 600
            ts = end - (100 if rank == 2 else 500)
            peer = {"Dst Rank": 1} if rank == 2 else {"Src Rank": 0}
            name = "send" if rank == 2 else "recv"
            messages += collective(i + 1, ts, end - ts, name, {"In msg nelems": 1000} | peer)
            size = {"In msg nelems": 1000 * (i + 1), "Rank": rank - 2}
            experts += collective(i + 1, ts, end - ts, "all_to_allv", size)
        job = {"rank": rank, "world_size": 4}
        write(f"pipeline/{rank}.json", messages, distributedInfo=job)
        write(f"experts/{rank}.json", experts, distributedInfo=job)


def write_queued_work() -> None:
    """The CPU has submitted three steps before the GPU begins the first."""
    events = []
    for i in range(3):
        call, kernel = launch(i + 1, 100 * i + 30, 900, f"kernel{i}")
        events += [event("user_annotation", "step", 100 * i + 10, 80), call]
        events.append(kernel | {"ts": START_US + 1000 * (i + 1)})
    write("queued.json", [event("user_annotation", "epoch", 0, 4000), *events])


def write_two_gpus() -> None:
    """The CPU waits for both GPUs in each step, and the second has half of the work."""
    events = []
    for i in range(30):
        ts = 1150 * i
        events += launch(3 * i + 1, ts + 20, 1000)
        call, kernel = launch(3 * i + 2, ts + 30, 500)
        events += [call, kernel | {"pid": 1, "args": kernel["args"] | {"device": 1}}]
        wait = event("cuda_runtime", "cudaDeviceSynchronize", ts + 30, 995, correlation=3 * i + 3)
        events += [wait, event("user_annotation", "step", ts, 1150)]
    write("two_gpus.json", events)

    # The second GPU begins when the first is done, and is mostly idle.
    events = [each for i in range(20) for each in launch(i + 1, 1000 * i + 20, 990)]
    for i in range(20, 40):
        call, kernel = launch(i + 1, 1000 * i + 20, 200 + 7 * (i % 5), "other")
        events += [call, kernel | {"pid": 1, "args": kernel["args"] | {"device": 1}}]
    write("gpus_in_turn.json", events)


def write_stacks() -> None:
    def function(name: str, ts: float, dur: float, tid: int = 50) -> Event:
        return event("python_function", name, ts, dur, tid)

    def operator(name: str, ts: float, tid: int, sequence: int, forward: int, **args: Any) -> Event:
        numbers = {"Sequence number": sequence, "Fwd thread id": forward}
        return event("cpu_op", name, ts, 30, tid, **numbers, **args)

    inputs: Event = {"Input Dims": [[512, 256], [256, 128]], "Input type": ["c10::Half"] * 2}
    node = "autograd::engine::evaluate_function: "
    events = [
        function("train.py(30): <module>", 0, 2000),
        function("nn.Module: Net_0", 10, 400),
        function("net.py(8): forward", 12, 390),
        function("torch/autograd/graph.py(70): _engine_run_backward", 1000, 900),
        # Another thread counts the same sequence numbers.
        function("prefetch.py(3): run", 500, 100, 52),
        operator("aten::relu", 510, 52, 7, 0),
        event("cpu_op", node + "torch::autograd::AccumulateGrad", 1500, 30, 51),
        *launch(5, 1520, 1, "accumulate", 51),
    ]
    for i in range(2):
        events += [
            function(f"nn.Module: Linear_{i}", 100 + 100 * i, 50),
            function("<built-in function linear>", 102 + 100 * i, 40),
            operator("aten::mm", 105 + 100 * i, 50, 7 + i, 0, **inputs),
            *launch(1 + i, 125 + 100 * i, 10 + i, "gemm"),
            operator(node + "MmBackward0", 1200 - 100 * i, 51, 7 + i, 1),
            *launch(3 + i, 1220 - 100 * i, 20 + 2 * i, "dgemm", 51),
        ]
    write("stacks.json", events)

    stack: Event = {"Call stack": "/e/site-packages/torch/nn/functional.py(9): relu;old.py(4): f"}
    old = [operator("aten::relu", 0, 50, 3, 0, **stack), operator("ReluBackward1", 100, 51, 3, 1)]
    write("old_stacks.json", old + launch(1, 20, 5) + launch(2, 120, 8, tid=51))


write_bad_json()
write_begins_and_ends()
write_bad_times()
write_ranks()
write_other_writers()
write_xla()
write_groups()
write_queued_work()
write_two_gpus()
write_stacks()
