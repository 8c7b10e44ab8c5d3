"""--trace, graphs, allocations and call stacks, and each way of linking CUDA."""

from collections import Counter

from gpu_case import GpuTest, events
from tools import MATMUL, PREFIX, ROOT, SCENARIOS, read, record, report

MIB = 2**20


class WhatIsTraced(GpuTest):
    def test_trace_picks_the_kinds(self) -> None:
        counts = {}
        for kinds in ("cuda,nvtx", "cuda", "gpu", "nvtx", "cuda-all"):
            self.record_whole("--trace", kinds, "--", MATMUL)
            [process] = read("info", "processes", self.trace)
            counts[kinds] = (process["kernels"], process["calls"], process["ranges"])
        calls = counts["cuda,nvtx"][1]
        self.assertEqual(
            [counts[kinds] for kinds in ("cuda,nvtx", "cuda", "gpu", "nvtx")],
            [(12, calls, 6), (12, calls, 0), (12, 0, 0), (0, 0, 6)],
        )
        every_call = report(self.trace, "cuda_api_sum")
        self.assertEqual(every_call["cudaLaunchKernel"]["count"], 12)
        self.assertIn("cudaGetLastError", every_call)
        self.assertEqual(len({row["thread"] for row in events(self.trace, "call")}), 1)

    def test_any_linkage_gives_the_same_kernels(self) -> None:
        for program, call in [
            ([str(SCENARIOS), "increment", "3"], "cudaLaunchKernel"),
            ([f"{SCENARIOS}_shared_runtime", "increment", "3"], "cudaLaunchKernel"),
            ([str(PREFIX / "libexec/driver_only")], "cuLaunchKernel"),
        ]:
            self.record_whole("--", *program)
            self.assertEqual(report(self.trace, "cuda_gpu_kern_sum")["increment"]["count"], 3)
            self.assertEqual(report(self.trace, "cuda_api_sum")[call]["count"], 3)

    def test_graph_nodes_keep_their_launch_and_their_capture_ranges(self) -> None:
        self.record_whole("--", SCENARIOS, "scoped-graph", "2")
        calls = {row["correlation"]: row["name"] for row in events(self.trace, "call")}
        nodes = [row for row in events(self.trace, "kernel", "memset") if row["graph"]]
        self.assertEqual({calls[row["correlation"]] for row in nodes}, {"cudaGraphLaunch"})
        self.assertEqual(
            Counter((row["grid"], "/".join(row["captured_in"] or [])) for row in nodes),
            {
                ("1", "model/first"): 2,
                (None, "model/second"): 2,
                ("2", "model/second"): 2,
                ("3", ""): 2,
                ("4", ""): 2,  # CUPTI does not say where the nodes of a child graph came from.
            },
        )

    def test_a_whole_graph_is_one_record(self) -> None:
        self.record_whole("--cuda-graph-trace", "graph", "--", SCENARIOS, "graph", "5")
        self.assertEqual(report(self.trace, "cuda_gpu_kern_sum")["increment"]["count"], 1)
        graphs = events(self.trace, "graph")
        self.assertEqual([row["duration_ns"] > 0 for row in graphs], [True] * 5)

    def test_a_sampled_graph_adds_up_to_all_of_its_launches(self) -> None:
        sums = []
        for how in ("node", "sample:8"):
            record(self.trace, "--cuda-graph-trace", how, "--", SCENARIOS, "graph", "100")
            sums.append(report(self.trace, "cuda_gpu_kern_sum")["increment"])
        self.assertEqual(sums[1]["count"], sums[0]["count"])
        self.assertGreater(sums[1]["estimated_count"], sums[1]["count"] / 2)

    def test_peak_memory_use(self) -> None:
        self.record_whole("--cuda-memory-usage=true", "--", SCENARIOS, "allocations")
        rows = read("stats", "cuda_memory_usage", "-r", "cuda_memory_usage", self.trace)
        use = {row["kind"]: (row["peak_bytes"], row["unreleased_bytes"]) for row in rows}
        self.assertEqual(
            [use[kind] for kind in ("device", "pinned", "managed")],
            [(96 * MIB, 32 * MIB), (8 * MIB, 0), (4 * MIB, 0)],
        )

    def test_call_stacks_name_the_launching_line(self) -> None:
        self.record_whole("--call-stack", "--", MATMUL)
        source = (ROOT / "workloads/matmul.cu").read_text().splitlines()
        sites = read("stats", "cuda_launch_site_sum", "-r", "cuda_launch_site_sum", self.trace)
        for kernel in ("matmul_naive", "matmul_tiled"):
            rows = [row for row in sites if row["name"].startswith(kernel)]
            self.assertEqual(sum(row["count"] for row in rows), 6)
            for row in rows:
                self.assertTrue(row["file"].endswith("matmul.cu"), row)
                self.assertIn("<<<", source[row["line"] - 1])
