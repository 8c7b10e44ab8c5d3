"""Sampled counters, beside kernel replay's."""

from gpu_case import GpuTest
from tools import MATMUL, SCENARIOS, VECTOR_ADD, Word, counters, read, record


class Sampling(GpuTest):
    def compare(self, metrics: list[str], tolerance: float, *program: Word) -> None:
        record(self.trace, "--set", "basic", "-s", "2", "--", *program)
        replayed = counters(self.trace)
        record(self.trace, "--sample-interval", "10us", "--", *program)
        sampled = counters(self.trace)
        self.assertTrue(replayed)
        for kernel, values in replayed.items():
            ratio = sum(sampled[kernel][name] for name in metrics) / sum(
                values[name] for name in metrics
            )
            print(f"{kernel}: sampled over replayed {'+'.join(metrics)} is {ratio:.4f}")
            self.assertAlmostEqual(ratio, 1, delta=tolerance, msg=kernel)

    def test_instructions_of_both_matmuls(self) -> None:
        self.compare(["smsp__inst_executed.sum"], 0.01, MATMUL)

    def test_dram_bytes_of_the_large_vector_add(self) -> None:
        metrics = ["dram__bytes_read.sum", "dram__bytes_write.sum"]
        self.compare(metrics, 0.05, VECTOR_ADD, "--variant", "large")

    def test_kernels_that_wait_for_each_other_are_measured_as_a_group(self) -> None:
        self.record_whole("--sample-counters", "--", SCENARIOS, "waiting-pair", "20")
        (kernel,) = read("counters", "kernels", self.trace)
        self.assertEqual((kernel["mark"], kernel["instructions"]), ("overlapping", None))
        groups = {row["group"]: row for row in read("counters", "groups", self.trace)}
        self.assertGreater(groups["[range pair]"]["instructions"], 100_000)

    def test_a_reset_and_an_exit_in_mid_kernel_do_no_harm(self) -> None:
        for scenario in ("reset", "exit-while-running"):
            record(self.trace, "--sample-counters", "--", SCENARIOS, scenario, "1")
            self.assertEqual(read("info", "notices", self.trace), [])
            self.assertGreater(read("info", "processes", self.trace)[0]["counter_samples"], 0)
