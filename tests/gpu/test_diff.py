"""`diff` on real runs. Prints how far equal runs differ, and what the gate made of a slowdown."""

import json
import subprocess
from pathlib import Path

from gpu_case import GpuTest
from tools import KERNELIGHT, MATMUL, Row, Word, read, record

PAIRS = 20
# Both have whole tiles. The work grows with the cube of the size, so by 10.0%.
SIZE = 1984
LARGER_SIZE = 2048


def gate(before: Path, after: Path) -> tuple[int, list[Row]]:
    command: list[Word] = [KERNELIGHT, "diff", "--fail-above=5%", "--format=json", before, after]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    return result.returncode, json.loads(result.stdout)["kernels"]


class Diff(GpuTest):
    def run_matmul(self, name: str, size: int) -> Path:
        trace = self.folder / f"{name}.klt"
        record(trace, "--", MATMUL, "--size", str(size))
        return trace

    def test_the_gate_passes_equal_runs_and_fails_slower_ones(self) -> None:
        runs = [self.run_matmul(str(number), SIZE) for number in range(PAIRS + 1)]
        slower = [self.run_matmul(f"slower{number}", LARGER_SIZE) for number in range(2)]
        equal = [gate(runs[pair], runs[pair + 1]) for pair in range(PAIRS)]
        slowed = [gate(runs[pair], slower[pair % len(slower)]) for pair in range(PAIRS)]
        for title, results in (("equal runs", equal), ("10% more work", slowed)):
            changes = [row["change_percent"] for _, rows in results for row in rows]
            failed = sum(status == 3 for status, _ in results)
            print(f"\n{title}: {min(changes):+.2f}% to {max(changes):+.2f}%, {failed} pairs fail")
        self.assertEqual([status for status, _ in equal], [0] * PAIRS)
        self.assertEqual([status for status, _ in slowed], [3] * PAIRS)
        self.assertEqual({row["verdict"] for _, rows in slowed for row in rows}, {"slower"})

    def test_tiling_trades_global_loads_for_shared_ones(self) -> None:
        self.record_whole("--set", "basic", "--", MATMUL)
        request: list[Word] = [self.trace, "--baseline", "matmul_naive"]
        moved = {row["metric"]: row["change"] for row in read("diff", "counters", *request)}
        self.assertEqual(moved["smsp__inst_executed_op_global_ld.sum"], "-93.75%")
        self.assertEqual(moved["smsp__inst_executed_op_shared_ld.sum"], "new")
        self.assertEqual(read("diff", "kernels", *request)[0]["verdict"], "faster")
