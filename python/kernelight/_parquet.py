"""A job's tables as Parquet files, in a folder for each table and rank."""

from __future__ import annotations

import io
import itertools
import json
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from kernelight import _cli
from kernelight._tables import table_lines

if TYPE_CHECKING:
    import pyarrow

# A rank, a pid, and the origin of its file, which tells the cycles of a profiler apart.
Recording = tuple[int | None, int, int]
# What puts the times of a recording's own file on the axis of the job.
Shifts = Mapping[Recording, int]

_TEXTS = {
    *("kind", "name", "timing", "source", "destination", "grid", "block", "arguments"),
    *("operation", "communicator", "communicator_id", "algorithm", "protocol", "line"),
}
# The viewer's table, and the columns that are kept. They are whole numbers, but for the texts.
_TABLES = {
    "events": (
        "events",
        "start_ns duration_ns kind name pid thread device stream correlation timing bytes source "
        "destination grid block graph graph_node arguments",
    ),
    "steps": ("step_trace", "pid step start_ns duration_ns cpu_ns busy_ns operations kind"),
    "collectives": (
        "nccl_trace",
        "pid device start_ns duration_ns wait_ns exposed_ns bytes operation communicator "
        "communicator_id ranks sequence replay from_rank to_rank algorithm protocol line",
    ),
    "ranks": (
        "rank_sum",
        "pid device computing_ns collectives communication_ns wait_ns exposed_ns came_last matched",
    ),
}
_BATCH_BYTES = 32 << 20


def shifts_of(path: str, warns: bool = True) -> Shifts:
    """Of a trace or of summaries. The axis is that of the first rank, as in nccl_trace."""
    words = ["--report=rank_sum", "--format=json", path]
    ranks = json.loads(_cli.run("stats", *words, warns=warns))["rank_sum"]
    return {
        (row["rank"], row["pid"], row["origin_unix_ns"] - row["correction_ns"]): (
            row["origin_unix_ns"] - ranks[0]["origin_unix_ns"]
        )
        for row in ranks
    }


def _batches(table: str, words: Sequence[str]) -> Iterator[pyarrow.Table]:
    """With the same types for every rank, whichever columns its rows leave empty."""
    import pyarrow
    from pyarrow import json as arrow_json

    report, columns = _TABLES[table]
    schema = pyarrow.schema(
        (name, "string" if name in _TEXTS else "int64") for name in ["rank", *columns.split()]
    )
    with table_lines(report, words, warns=False) as (_, rows):
        while lines := rows.readlines(_BATCH_BYTES):
            text = b"".join(lines)
            yield arrow_json.read_json(
                io.BytesIO(text),
                read_options=arrow_json.ReadOptions(block_size=len(text) + 1),
                parse_options=arrow_json.ParseOptions(
                    explicit_schema=schema, unexpected_field_behavior="ignore"
                ),
            )


@contextmanager
def _draft_of(path: Path) -> Iterator[Path]:
    """Readers pass over hidden files, so one that a dying worker leaves does no harm."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _write(batches: Iterator[pyarrow.Table], folder: Path, rank: int | None, name: str) -> None:
    from pyarrow import parquet

    tables = (batch.drop_columns("rank") for batch in batches)
    first = next(tables, None)
    if first is None:
        return
    partition = "__HIVE_DEFAULT_PARTITION__" if rank is None else rank
    with (
        _draft_of(folder / f"rank={partition}" / f"{name}.parquet") as draft,
        parquet.ParquetWriter(draft, first.schema, compression="zstd") as writer,
    ):
        for table in itertools.chain([first], tables):
            writer.write_table(table)


def _by_rank(batches: Iterator[pyarrow.Table]) -> Iterator[tuple[int | None, pyarrow.Table]]:
    """The rows are in the order of their ranks."""
    for batch in batches:
        first = 0
        for run in batch["rank"].value_counts().to_pylist():
            yield run["values"], batch.slice(first, run["counts"])
            first += run["counts"]


def write_job(summaries: str, folder: Path) -> None:
    """The tables that need all ranks."""
    for table in ("collectives", "ranks"):
        runs = _by_rank(_batches(table, [summaries]))
        for rank, own in itertools.groupby(runs, key=lambda run: run[0]):
            _write((batch for _, batch in own), folder / table, rank, "job")


def _shifted(batches: Iterator[pyarrow.Table], shift_ns: int) -> Iterator[pyarrow.Table]:
    from pyarrow import compute

    for batch in batches:
        place = batch.schema.get_field_index("start_ns")
        yield batch.set_column(place, "start_ns", compute.add(batch[place], shift_ns))


def write_ranks(trace: str, shifts: Shifts, folder: Path) -> None:
    """The other tables, for the ranks of one file that gave their GPUs work."""
    own = {}
    for rank, pid, origin_ns in shifts_of(trace, warns=False):
        # No filter selects all that have no rank, so each of those is written by itself.
        only = f"--pid={pid}" if rank is None else f"--rank={rank}"
        if (rank, pid, origin_ns) in shifts:
            own[rank, only] = (shifts[rank, pid, origin_ns], f"{pid}-{origin_ns}")
    # A recording that several files have gets one name, and so is written only once.
    for (rank, only), (shift_ns, name) in own.items():
        for table in ("events", "steps"):
            _write(_shifted(_batches(table, [only, trace]), shift_ns), folder / table, rank, name)
