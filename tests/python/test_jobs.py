"""Jobs of many ranks: summaries, Parquet, the guide's queries, and a Dask cluster on loopback."""

import gzip
import json
import os
import re
import shutil
import signal
import subprocess
import threading
import time
import unittest
import warnings
from pathlib import Path
from typing import Any

import duckdb
from distributed import Client

import kernelight
from package_case import KERNELIGHT, RECORDINGS, SOURCE, PackageTest

RANKS = 16


def rows(query: str) -> list[tuple[Any, ...]]:
    found: list[tuple[Any, ...]] = duckdb.sql(query).fetchall()
    return found


class JobTest(PackageTest):
    def setUp(self) -> None:
        super().setUp()
        generator = KERNELIGHT.parents[1] / "libexec/synthetic_job"
        subprocess.run([generator, str(RANKS), "4000", "job"], check=True)

    def assert_same(self, summary: kernelight.Trace, whole: kernelight.Trace) -> None:
        self.assertEqual(summary.diagnose().to_dict(), whole.diagnose().to_dict())
        for report in ("cuda_gpu_kern_sum", "nccl_sum"):
            self.assertEqual(summary.table(report), whole.table(report))


class Here(JobTest):
    def test_a_summary_names_a_damaged_rank_and_has_the_rest(self) -> None:
        Path("job/rank3.klt").write_text("no trace")
        with self.assertWarnsRegex(kernelight.TraceWarning, r"rank3\.klt is left out"):
            summary = kernelight.summarize("job")
        with warnings.catch_warnings(action="ignore"):
            self.assert_same(summary, kernelight.summarize(*sorted(Path("job").iterdir())))
            self.assertEqual(summary.diagnose().findings[0].ranks, (13,))
            self.assertEqual(summary.table("rank_sum").num_rows, RANKS - 1)

    def test_two_copies_of_a_process_are_named(self) -> None:
        subprocess.run([KERNELIGHT, "export", "job/rank2.klt", "-o", "copy.json"], check=True)
        with self.assertRaisesRegex(kernelight.Error, "both have process") as refusal:
            kernelight.summarize("job", "copy.json").diagnose()
        for name in ("rank2.klt", "copy.json"):
            self.assertIn(name, str(refusal.exception))

    def test_wrong_arguments_are_refused(self) -> None:
        with self.assertRaisesRegex(kernelight.Error, "no trace at .*absent"):
            kernelight.summarize("job", "absent")
        with self.assertRaisesRegex(kernelight.UsageError, "time axis"):
            kernelight.summarize("job", time="1s:")
        with self.assertRaisesRegex(kernelight.UsageError, "--steps"):
            kernelight.summarize("job", steps="x")
        with self.assertRaisesRegex(kernelight.OutputError, "not empty"):
            kernelight.to_parquet("job", "job")

    def test_parquet_has_every_kernel_on_one_axis(self) -> None:
        summary = kernelight.to_parquet("job", "tables")
        sums = summary.table("cuda_gpu_kern_sum").to_pydict()
        self.assertEqual(
            rows("""SELECT count(*), sum(duration_ns), count(DISTINCT rank)
                    FROM 'tables/events/*/*.parquet' WHERE kind = 'kernel'"""),
            [(sum(sums["count"]), sum(sums["total_ns"]), RANKS)],
        )
        # The hosts' clocks are milliseconds apart in the traces.
        self.assertEqual(
            rows("""SELECT DISTINCT
                        max(c.start_ns + c.duration_ns) - min(e.start_ns + e.duration_ns)
                    FROM 'tables/collectives/*/*.parquet' c JOIN 'tables/events/*/*.parquet' e
                    USING (rank, start_ns) WHERE e.kind = 'kernel'
                    GROUP BY communicator_id, sequence"""),
            [(0,)],
        )

    def test_parquet_has_each_kernel_once(self) -> None:
        shutil.copy("job/rank3.klt", "job/copy.klt")
        # A process without a rank shares the file of one that has a rank.
        with open("job/rank0.klt", "ab") as file:
            file.write((RECORDINGS / "vector_add.klt").read_bytes())
        with warnings.catch_warnings(action="ignore"):
            kernelight.to_parquet("job", "tables")
            counts = kernelight.open("job").table("cuda_gpu_kern_sum")["count"].to_pylist()
        self.assertEqual(
            rows("SELECT count(*) FROM 'tables/events/*/*.parquet' WHERE kind = 'kernel'"),
            [(sum(counts),)],
        )

    def test_parquet_keeps_the_cycles_of_a_profiler_apart(self) -> None:
        os.mkdir("cycles")
        for rank, path in enumerate(sorted((RECORDINGS / "ranks/torch").iterdir())):
            trace = json.loads(gzip.decompress(path.read_bytes()))
            for cycle in range(2):
                trace["baseTimeNanoseconds"] += 60 * 10**9
                # Otherwise the two would be copies of each other.
                kernels = [each for each in trace["traceEvents"] if each.get("cat") == "kernel"]
                trace["traceEvents"].remove(next(k for k in kernels if "nccl" not in k["name"]))
                Path(f"cycles/{rank}-{cycle}.json").write_text(json.dumps(trace))
        with warnings.catch_warnings(action="ignore"):
            kernelight.to_parquet("cycles", "tables")
        collectives = "'tables/collectives/*/*.parquet'"
        [(count, seconds)] = rows(
            f"SELECT count(*), (max(start_ns) - min(start_ns)) / 1e9 FROM {collectives}"
        )
        self.assertGreater(seconds, 60)
        self.assertEqual(
            rows(f"""SELECT count(*) FROM {collectives} JOIN 'tables/events/*/*.parquet'
                     USING (rank, start_ns) WHERE kind = 'kernel'"""),
            [(count,)],
        )

    def test_the_tables_have_the_columns_of_the_manual(self) -> None:
        kernelight.to_parquet(RECORDINGS / "ranks/loader", "tables")
        manual = (SOURCE / "docs/ranks.md").read_text().partition("## Parquet tables")[2]
        tables = re.findall(r"(?m)^\| `(\w+)` \|.*\| (.*) \|$", manual)
        self.assertEqual(sorted(name for name, _ in tables), sorted(os.listdir("tables")))
        for name, columns in tables:
            found = duckdb.sql(f"FROM 'tables/{name}/*/*.parquet'").columns
            self.assertEqual(found, [*re.findall(r"`(\w+)`", columns), "rank"])

    def test_the_queries_of_the_guide_find_what_it_says(self) -> None:
        kernelight.to_parquet("job", "tables")
        guide = (SOURCE / "docs/guides/ranks.md").read_text()
        late, kernels, communicators = map(rows, re.findall(r"(?ms)^```sql\n(.*?)^```$", guide))
        self.assertEqual(late[0][0], 13)
        self.assertEqual(kernels[0][:2], (13, "log_gradients"))
        self.assertEqual(communicators[0][-1], list(range(8, 16)))

    def test_the_files_of_pytorch_are_imported(self) -> None:
        summary = kernelight.summarize(RECORDINGS / "ranks/torch")
        self.assertEqual(summary.table("rank_sum")["rank"].to_pylist(), [0, 1])


def kill_when_busy(client: Client, killed: list[int]) -> None:
    for _ in range(2000):
        busy = [worker for worker, tasks in client.processing().items() if tasks]
        if busy:
            killed.append(client.run(os.getpid, workers=busy[:1])[busy[0]])
            return os.kill(killed[0], signal.SIGKILL)
        time.sleep(0.005)


class OnDask(JobTest):
    def test_the_result_is_the_same_though_a_worker_dies(self) -> None:
        killed: list[int] = []
        with Client(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            silence_logs=50,
        ) as client:
            killer = threading.Thread(target=kill_when_busy, args=(client, killed))
            killer.start()
            summary = kernelight.to_parquet("job", "tables", client=client)
            killer.join()
        self.assertEqual(len(killed), 1)
        self.assert_same(summary, kernelight.open("job"))
        kernelight.to_parquet("job", "here")
        for table in os.listdir("here"):
            theirs, ours = (
                rows(f"FROM '{folder}/{table}/*/*.parquet' ORDER BY ALL")
                for folder in ("tables", "here")
            )
            self.assertEqual(theirs, ours)


if __name__ == "__main__":
    unittest.main()
