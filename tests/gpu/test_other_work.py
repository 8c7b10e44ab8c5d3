"""Migrations, host functions, batches, what kernels launch, and NVTX's details."""

import importlib.util
import sys
from collections import Counter
from pathlib import Path

from gpu_case import GpuTest, events
from tools import PREFIX, read, record

OTHER_WORK = PREFIX / "libexec/other_work"
MIB = 2**20


class OtherWork(GpuTest):
    def notices(self) -> list[str]:
        return [f"{row['code']}: {row['message']}" for row in read("info", "notices", self.trace)]

    def migrated_bytes(self) -> Counter[tuple[str, bool]]:
        """By direction, and by whether a prefetch call moved them."""
        sums: Counter[tuple[str, bool]] = Counter()
        for row in events(self.trace, "migration"):
            sums[row["name"], row["arguments"]["cause"] == "prefetch call"] += row["bytes"]
        return sums

    def test_every_migrated_byte_is_recorded(self) -> None:
        self.record_whole("--", OTHER_WORK, "managed")
        self.assertEqual(
            self.migrated_bytes(),
            {
                ("Unified Host-to-Device", True): 2 * MIB,
                ("Unified Device-to-Host", False): 2 * MIB,
                ("Unified Host-to-Device", False): 2 * MIB,
            },
        )
        # The last kernel's page faults lie inside it, so both are on one clock.
        kernel = events(self.trace, "kernel")[-1]
        last = events(self.trace, "migration")[-1]
        self.assertLess(0, last["start_ns"] - kernel["start_ns"])
        self.assertLess(last["start_ns"] - kernel["start_ns"], kernel["duration_ns"])

    def test_a_batch_keeps_its_count(self) -> None:
        self.record_whole("--", OTHER_WORK, "batch")
        copies = events(self.trace, "copy")
        self.assertEqual(sum(row["copies"] for row in copies), 8)
        self.assertEqual(sum(row["bytes"] for row in copies), 8 * 4096)

    def test_host_functions_lie_between_the_kernels_of_their_stream(self) -> None:
        self.record_whole("--", OTHER_WORK, "host-functions")
        rows = events(self.trace, "kernel", "host function")
        self.assertEqual([row["kind"][0] for row in rows], ["k", "h", "k", "h", "k", "h", "h", "k"])
        self.assertEqual(len({row["stream"] for row in rows}), 1)
        parts = {row["part"]: row["time_ns"] for row in read("diagnose", "breakdown", self.trace)}
        self.assertGreaterEqual(parts["idle_host_functions"], 4 * 5_000_000)

    def test_a_host_node_is_recorded_or_told_of(self) -> None:
        record(self.trace, "--", OTHER_WORK, "host-node")
        is_told = any("host functions in CUDA graphs" in notice for notice in self.notices())
        self.assertEqual(len(events(self.trace, "host function")), 0 if is_told else 2)

    def test_a_graph_that_a_kernel_launches(self) -> None:
        record(self.trace, "--", OTHER_WORK, "device-graph")
        [notice] = self.notices()
        self.assertIn("work_not_recorded: the trace lacks CUDA graphs that kernels launch", notice)
        self.record_whole("--cuda-graph-trace=graph", "--", OTHER_WORK, "device-graph")
        [outer] = events(self.trace, "graph")
        [inner] = events(self.trace, "device graph")
        self.assertEqual(inner["arguments"]["launched by graph"], outer["graph"])

    def test_a_kernel_that_a_kernel_launches_and_a_managed_variable(self) -> None:
        record(self.trace, "--", PREFIX / "libexec/nested_launch")
        [notice] = self.notices()
        self.assertIn("work_not_recorded: the trace lacks kernels that other kernels", notice)
        self.assertGreater(self.migrated_bytes()["Unified Host-to-Device", False], 0)

    def test_streams_keep_their_names(self) -> None:
        self.record_whole("--", OTHER_WORK, "named-streams")
        names = [row["stream_name"] for row in events(self.trace, "kernel")]
        self.assertEqual(names, ["main", "side", "own"])

    def test_a_range_keeps_its_attributes_and_payloads(self) -> None:
        self.record_whole("--", OTHER_WORK, "payloads")
        [solve] = events(self.trace, "range")
        self.assertEqual(solve["timing"], "traced")
        attributes = {"category": 2, "category name": "physics", "color": "#76b900", "payload": -3}
        self.assertEqual(solve["arguments"], attributes | {"solver": "jacobi", "residual": 0.25})

    def test_the_ranges_of_nccl_end_and_say_what_was_reduced(self) -> None:
        if importlib.util.find_spec("torch") is None:
            self.skipTest("PyTorch is not installed")
        torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
        address = ["--master-addr=127.0.0.1", "--master-port=29517"]
        program = Path(__file__).with_name("programs") / "torch_nccl.py"
        self.record_whole("--", *torchrun, *address, program)
        ranges = [row for row in events(self.trace, "range") if row["name"].startswith("NCCL:")]
        self.assertEqual({row["timing"] for row in ranges}, {"traced"})
        starts = [row["arguments"] for row in ranges if "CommInitRank" in row["name"]]
        self.assertEqual(sorted(each["Rank"] for each in starts), [0, 1])
        reduction = {
            "NCCL communicator ID": starts[0]["NCCL communicator ID"],
            "Message size [bytes]": 4000,
            "Reduction operation": "Max",
        }
        reductions = [row["arguments"] for row in ranges if row["name"] == "NCCL:ncclAllReduce"]
        self.assertEqual(reductions, [reduction] * 6)
