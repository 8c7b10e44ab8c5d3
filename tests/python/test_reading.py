"""The package on real recordings."""

import json
import os
import pickle
import shutil
import subprocess
import sys
import unittest
from typing import Any

import kernelight
from package_case import KERNELIGHT, RECORDINGS, PackageTest


def cli(*words: object) -> str:
    return subprocess.check_output([KERNELIGHT, *map(str, words)], text=True)


class Tables(PackageTest):
    def assert_as_json(self, file: str, name: str, key: str, *command: str) -> None:
        rows: list[dict[str, Any]] = json.loads(cli(*command, "--format=json", RECORDINGS / file))[
            key
        ]
        self.assertTrue(rows)
        table = kernelight.open(RECORDINGS / file).table(name).to_pylist()
        for row in table:
            for column in {"arguments", "outliers"} & row.keys():
                row[column] = row[column] and json.loads(row[column])
        self.assertEqual(table, rows)

    def test_each_report_has_the_values_of_its_json(self) -> None:
        for file, reports in {
            "matmul.klt": "cuda_gpu_kern_sum cuda_gpu_trace cuda_api_sum nvtx_tree nvtx_kern_sum",
            "torch_blocks.klt": "python_tree module_tree step_sum step_trace thread_sum",
            "triton_new.klt": "triton_sum",
            "transformer.klt": "limit_sum limit_kern_sum limit_module_sum",
        }.items():
            for report in reports.split():
                with self.subTest(report):
                    self.assert_as_json(file, report, report, "stats", "-r", report)

    def test_the_other_tables_have_the_values_of_their_json(self) -> None:
        self.assert_as_json("v1/other_work.klt", "events", "events", "timeline")
        self.assert_as_json("matmul_full.klt", "counters", "kernels", "counters")
        self.assert_as_json("matmul_full.klt", "source", "lines", "source")
        self.assert_as_json("matmul_full.klt", "details", "metrics", "details")
        self.assert_as_json("pair_range.klt", "counter_groups", "groups", "counters")
        self.assert_as_json("matmul.klt", "processes", "processes", "info")
        trace = kernelight.open(RECORDINGS / "matmul_full.klt")
        self.assertIn("dram__bytes_read.sum", trace.table("raw")["metric"].to_pylist())
        self.assertEqual(trace.table("occupancy").num_rows, 2)

    def test_filters_and_pandas(self) -> None:
        trace = kernelight.open(RECORDINGS / "matmul.klt")
        frame = trace.table("cuda_gpu_kern_sum:base", kernel="matmul_tiled").to_pandas()
        self.assertEqual(list(frame["name"]), ["matmul_tiled"])
        self.assertEqual(frame["total_ns"].dtype, "int64")

    def test_an_empty_table_keeps_its_columns_and_says_why(self) -> None:
        with self.assertWarnsRegex(kernelight.TraceWarning, "--cuda-memory-usage") as caught:
            table = kernelight.open(RECORDINGS / "matmul.klt").table("cuda_memory_usage")
        self.assertEqual((table.num_rows, caught.filename), (0, __file__))
        self.assertIn("earlier_releases", table.column_names)

    def test_only_tables_need_pyarrow(self) -> None:
        result = self.python(f"""
            import sys
            sys.modules["pyarrow"] = None
            trace = kernelight.open("{RECORDINGS}/matmul.klt")
            print(trace.diagnose().wall_ns)
            trace.table("events")
        """)
        self.assertGreater(int(result.stdout), 0)
        self.assertIn("ImportError: tables need pyarrow. Install it with", result.stderr)


class Results(PackageTest):
    def test_a_diagnosis_is_that_of_the_command(self) -> None:
        path = RECORDINGS / "mistakes/train_llama.klt"
        diagnosis = kernelight.open(path).diagnose()
        self.assertEqual(f"{diagnosis}\n", cli("diagnose", path))
        expected = json.loads(cli("diagnose", path, "--format=json"))
        self.assertEqual(json.loads(diagnosis.to_json()), expected)
        first, wanted = diagnosis.findings[0], expected["findings"][0]
        self.assertEqual((first.rule, first.saved_ns), (wanted["rule"], wanted["saved_ns"]))
        self.assertEqual(first.source and first.source.line, wanted["source"]["line"])
        self.assertEqual(pickle.loads(pickle.dumps(first)), first)

    def test_names_stay_text_in_a_notebook(self) -> None:
        shutil.copy(RECORDINGS / "matmul.klt", "-t.klt")
        cli("comment", "./-t.klt", "<script>x</script> \x1b[31m red")
        page = kernelight.open("-t.klt").show("comment")._repr_html_()
        self.assertIn("&lt;script&gt;x&lt;/script&gt;", page)
        self.assertNotIn("\x1b", page)
        self.assertNotIn("color", page)

    def test_a_report_replaces_an_older_one_but_never_a_trace(self) -> None:
        trace = kernelight.open(kernelight.open(RECORDINGS / "matmul.klt").save("job.klt"))
        for _ in range(2):
            self.assertIn("<html", trace.report("job.html").path.read_text())
        self.assertRaises(kernelight.Error, trace.report, "job.klt")
        self.assertRaisesRegex(kernelight.OutputError, "overwrite=True", trace.save, "job.klt")
        trace.save("job.klt", overwrite=True)
        self.assertEqual(trace.path.read_bytes(), (RECORDINGS / "matmul.klt").read_bytes())

    def test_errors_name_the_fix(self) -> None:
        trace = kernelight.open(RECORDINGS / "matmul.klt")
        with self.assertRaisesRegex(
            kernelight.UsageError, "cuda_gpu_kern_sum.*other tables.*events"
        ):
            trace.table("cuda_gpu_kernel_sum")
        self.assertRaisesRegex(
            kernelight.Error, "matmul_naive", trace.diagnose, kernel="matmul_naiv"
        )
        self.assertRaisesRegex(
            kernelight.UsageError, "filters are kernel", trace.diagnose, kernal="x"
        )
        self.assertRaisesRegex(kernelight.Error, "--set full", trace.table, "source")
        self.assertRaises(FileNotFoundError, kernelight.open, "none.klt")
        self.assertRaisesRegex(kernelight.Error, "not a .*trace", kernelight.open, __file__)


class Command(PackageTest):
    def test_the_versions_agree(self) -> None:
        self.assertEqual(cli("--version"), f"kernelight {kernelight.__version__}\n")

    def test_a_recorded_program_inherits_nothing_from_python(self) -> None:
        # Python sets LC_CTYPE in the C locale.
        environment = {**os.environ, "LANG": "C", "LC_ALL": "", "LC_CTYPE": ""}
        words = ["record", "--", "sh", "-c", "echo $LC_CTYPE; grep SigIgn /proc/self/status"]
        direct, wrapped = (
            subprocess.run([*start, *words], env=environment, capture_output=True).stdout
            for start in ([str(KERNELIGHT)], [sys.executable, "-m", "kernelight"])
        )
        self.assertEqual(wrapped, direct)


if __name__ == "__main__":
    unittest.main()
