"""Hit rates of kernels whose use of the caches is known, in each way of taking passes."""

from gpu_case import GpuTest
from tools import MATMUL, PREFIX, SCENARIOS, counters, read, record

CACHE_PATTERNS = PREFIX / "libexec/cache_patterns"
L2_RATE = "lts__t_sector_hit_rate.pct"
L2_READ_RATE = "lts__t_sector_op_read_hit_rate.pct"


class HitRates(GpuTest):
    def assert_all_are_shares(self, at_least: int) -> None:
        rows = [
            row for row in read("raw", "metrics", self.trace) if "hit_rate.pct" in row["metric"]
        ]
        rates = [row for row in rows if row["value"] is not None]
        self.assertGreaterEqual(len(rates), at_least)
        self.assertEqual([row for row in rates if not 0 <= row["value"] <= 100], [])

    def test_data_that_is_read_again_hits_and_a_stream_misses(self) -> None:
        self.record_whole("--set", "detailed", "--", CACHE_PATTERNS)
        self.assert_all_are_shares(at_least=24)
        kernels = counters(self.trace)
        for rate in (L2_RATE, L2_READ_RATE):
            self.assertGreater(kernels["shared_reads"][rate], 95)
            self.assertLess(kernels["stream_reads"][rate], 10)

    def test_the_basic_set_counts_them_with_warm_caches_too(self) -> None:
        self.record_whole("--set", "basic", "-k", "small_copy", "--", CACHE_PATTERNS)
        copy = counters(self.trace)["small_copy"]
        self.assertGreater(copy[L2_RATE], 80)
        self.assertLess(copy["dram__bytes_read.sum"], 400_000)  # Of its 4 MB.

    def test_no_launch_of_a_matmul_passes_100_percent(self) -> None:
        self.record_whole("--set", "basic", "--every-launch", "-c", "12", "--", MATMUL)
        self.assert_all_are_shares(at_least=24)

    def test_steps_and_ranges_have_them_too(self) -> None:
        rates = ["--metrics", f"{L2_RATE},{L2_READ_RATE},lts__t_request_hit_rate"]
        for mode in (["--step", "step"], ["--replay-mode", "range", "--range", "step"]):
            with self.subTest(mode):
                record(self.trace, *rates, *mode, "--", SCENARIOS, "stepped-unevenly", "20")
                self.assert_all_are_shares(at_least=3)
