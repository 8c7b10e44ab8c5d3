"""`diagnose` on kernels with known faults, and on tuned ones. Prints the estimates as a table."""

import importlib.util
import json
import re
import sys
import unittest
from pathlib import Path

from gpu_case import GpuTest
from tools import KERNELIGHT, PREFIX, ROOT, Row, read, record, report, run

FAULTS = PREFIX / "bin/faults"
RULE_OF_PAIR = {"array_of_structs": "uncoalesced_access"}  # The others have their rule's name.


def marked_lines() -> dict[str, tuple[str, int]]:
    """By pair: the file and line that a comment marks as its fault."""
    return {
        mark[1]: (path.name, number)
        for path in (ROOT / "workloads/faults").glob("*.cu")
        for number, line in enumerate(path.read_text().splitlines(), 1)
        if (mark := re.search(r"// Fault: (\w+)", line))
    }


def kernel_findings(trace: Path, kernel: str) -> list[Row]:
    return [row for row in read("diagnose", "findings", trace, "-k", kernel) if "kernel" in row]


class KernelRules(GpuTest):
    def test_each_fault_is_found_first_and_its_twin_is_clear(self) -> None:
        record(self.trace, "--set", "full", "--", FAULTS)
        times = report(self.trace, "cuda_gpu_kern_sum")
        pairs = [name.removesuffix("_fault") for name in times if name.endswith("_fault")]
        self.assertEqual(len(pairs), 14)
        lines = marked_lines()
        close = 0
        print("\n| Pair | Before, µs | After, µs | Estimate | Measured |\n|---|---|---|---|---|")
        for pair in sorted(pairs):
            with self.subTest(pair):
                rule = RULE_OF_PAIR.get(pair, pair)
                first = kernel_findings(self.trace, f"{pair}_fault")[0]
                before, after = (times[f"{pair}_{end}"]["median_ns"] for end in ("fault", "fixed"))
                estimate, measured = first["estimated_speedup"], before / after
                print(
                    f"| `{pair}` | {before / 1e3:,.0f} | {after / 1e3:,.0f} "
                    f"| {estimate:.1f}× | {measured:.1f}× |"
                )
                self.assertEqual(first["rule"], rule)
                close += 0.5 <= estimate / measured <= 2
                if pair in lines:
                    source = first["source"]
                    self.assertEqual((Path(source["file"]).name, source["line"]), lines[pair])
                twin = kernel_findings(self.trace, f"{pair}_fixed")
                self.assertNotIn(rule, [row["rule"] for row in twin])
        self.assertGreaterEqual(close, 0.75 * len(pairs))

    @unittest.skipUnless(importlib.util.find_spec("torch"), "PyTorch is not installed")
    def test_tuned_tensor_core_kernels_get_no_findings(self) -> None:
        script = ROOT / "tests/gpu/programs/torch_tuned.py"
        flags = ("--set", "full", "--profile-from-start", "off")
        record(self.trace, *flags, "--", sys.executable, script)
        result = json.loads(run(KERNELIGHT, "diagnose", "--format=json", self.trace).stdout)
        self.assertEqual([row for row in result["findings"] if "kernel" in row], [])
        tuned = [row for row in result["sound_kernels"] if "tensor cores" in row["text"]]
        for row in tuned:
            print(f"{row['kernel'][:60]}: {row['text']}")
        self.assertEqual(len(tuned), 2)
