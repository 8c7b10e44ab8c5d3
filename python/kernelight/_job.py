"""Jobs of many ranks: each file is reduced where it lies, and the viewer joins the results."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from kernelight import _cli, _parquet
from kernelight._errors import Error, OutputError, UsageError
from kernelight._scratch import Scratch
from kernelight._trace import AnyPath, Filters, Trace, _flags
from kernelight._workers import RankFile, Workers

if TYPE_CHECKING:
    from distributed import Client
    from typing_extensions import Unpack


@contextmanager
def _as_trace(file: RankFile) -> Iterator[str]:
    if file.path.endswith(".klt"):
        yield file.path
        return
    with tempfile.TemporaryDirectory(prefix="kernelight-") as folder:
        trace = f"{folder}/imported.klt"
        _cli.run("import", file.path, f"--output={trace}", warns=False)
        yield trace


def _summarize_file(file: RankFile, flags: Sequence[str]) -> bytes:
    with _as_trace(file) as trace, tempfile.TemporaryDirectory(prefix="kernelight-") as folder:
        summary = Path(folder, "summary.kls")
        _cli.run("summarize", *flags, trace, f"--output={summary}", warns=False)
        return summary.read_bytes()


def _convert_file(file: RankFile, shifts: _parquet.Shifts, folder: Path) -> None:
    with _as_trace(file) as trace:
        _parquet.write_ranks(trace, shifts, folder)


def _summarize(workers: Workers, flags: Sequence[str]) -> Trace:
    scratch = Scratch()
    places = {file: place for place, file in enumerate(workers.files)}
    for file, summary in workers.run(_summarize_file, flags):
        # The viewer's errors show this name.
        name = f"{places[file]:08}-{Path(file.path).name[:50]}.kls"
        (scratch.path / name).write_bytes(summary)
    if not workers.files:
        raise Error("none of the traces could be read. The warnings say why.")
    return Trace([scratch.path], scratch)


def summarize(
    path: AnyPath, *more: AnyPath, client: Client | None = None, **filters: Unpack[Filters]
) -> Trace:
    """Reduces the traces in these files and folders, on the workers of a Dask client if given.

    The result answers diagnose(), and table() for the reports that sum up. It takes no filters,
    so give those here.
    """
    if "time" in filters:
        raise UsageError("each file has its own time axis. Choose by `steps` or `nvtx` instead.")
    return _summarize(Workers([path, *more], client), _flags(filters))


def to_parquet(
    traces: AnyPath | Sequence[AnyPath], folder: AnyPath, *, client: Client | None = None
) -> Trace:
    """Writes a job's tables into an empty folder, and returns what summarize() would.

    With a Dask client the workers write, so all of them must see the folder.
    """
    target = Path(folder).expanduser().absolute()
    try:
        target.mkdir(parents=True, exist_ok=True)
        is_used = any(target.iterdir())
    except OSError as error:
        raise OutputError(f"cannot write {target}: {error.strerror}.") from error
    if is_used:
        raise OutputError(f"{target} is not empty. Remove it, or choose another folder.")
    workers = Workers([traces] if isinstance(traces, str | os.PathLike) else traces, client)
    job = _summarize(workers, [])
    shifts = _parquet.shifts_of(str(job.path))
    _parquet.write_job(str(job.path), target)
    for _ in workers.run(_convert_file, shifts, target):
        pass
    return job
