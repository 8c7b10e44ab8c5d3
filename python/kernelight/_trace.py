"""A trace, and what can be asked of it."""

from __future__ import annotations

import errno
import glob
import json
import os
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypedDict

from kernelight import _cli
from kernelight._errors import Error, OutputError, UsageError
from kernelight._results import Diagnosis
from kernelight._scratch import Scratch
from kernelight._showing import Report, Text
from kernelight._tables import read_table

if TYPE_CHECKING:
    import pyarrow
    from typing_extensions import Unpack

AnyPath = str | os.PathLike[str]


class Filters(TypedDict, total=False):
    """Keywords that narrow a trace, as the options of the same names do."""

    kernel: str
    nvtx: str
    steps: int | str
    time: str
    pid: int
    rank: int
    device: int


def _flags(filters: Mapping[str, object]) -> list[str]:
    flags = []
    for name, value in filters.items():
        if name not in Filters.__annotations__:
            known = ", ".join(Filters.__annotations__)
            raise UsageError(f"there is no filter '{name}'. The filters are {known}.")
        if value is not None:
            flags.append(f"--{'kernel-name' if name == 'kernel' else name}={value}")
    return flags


class Trace:
    """One recording, or several that are read as one. Each method reads the files anew."""

    def __init__(self, paths: Sequence[Path], scratch: Scratch | None = None) -> None:
        self._paths = tuple(paths)
        self._scratch = scratch
        self._is_recording = False

    @property
    def path(self) -> Path:
        return self._paths[0]

    def _words(self, filters: Mapping[str, object]) -> list[str]:
        """The filters and the files, for a command."""
        if self._is_recording:
            raise Error("the trace is still being recorded. Read it after the `with` block.")
        return [*_flags(filters), *map(str, self._paths)]

    def diagnose(self, **filters: Unpack[Filters]) -> Diagnosis:
        """Says where the time went, and what to fix first."""
        words = self._words(filters)
        data = json.loads(_cli.run("diagnose", "--format=json", *words))
        # The text too is made now, since the file may be gone or replaced before it is printed.
        return Diagnosis(data, _cli.run("diagnose", *words, warns=False))

    def table(self, name: str, **filters: Unpack[Filters]) -> pyarrow.Table:
        """A report of `kernelight stats` such as "cuda_gpu_kern_sum", or "events" or "counters"."""
        return read_table(name, self._words(filters))

    def show(self, command: str = "stats", *options: str, **filters: Unpack[Filters]) -> Text:
        """What a command prints, as in show("timeline") or show("source", "--top=3")."""
        return Text(_cli.run(command, *options, *self._words(filters)))

    def report(
        self,
        path: AnyPath | None = None,
        *,
        baseline: Trace | None = None,
        **filters: Unpack[Filters],
    ) -> Report:
        """Writes the HTML report, over an older one. Without a path, the file is temporary."""
        scratch = Scratch()
        page = scratch.path / "report.html" if path is None else Path(path).expanduser().absolute()
        against = [] if baseline is None else [f"--baseline={each}" for each in baseline._words({})]
        _cli.run("report", "--force-overwrite", f"--output={page}", *against, *self._words(filters))
        return Report(page, scratch if path is None else None)

    def save(self, path: AnyPath, *, overwrite: bool = False) -> Path:
        """Copies the trace to one file."""
        sources = self._words({})
        target = Path(path).expanduser().absolute()
        for folder in filter(os.path.isdir, sources):
            raise UsageError(f"{folder} is a folder, and cannot be saved as one file. Copy it.")
        if target.exists() and not overwrite:
            raise OutputError(f"{target} exists. Pass overwrite=True, or choose another name.")
        unfinished = target.with_name(f".{target.name}.{os.getpid()}")
        try:
            with unfinished.open("wb") as copy:
                for source in map(Path, sources):
                    # The processes of a program that ran without `record` have a part each.
                    parts = source.parent.glob(f"{glob.escape(source.name)}.*.part")
                    for piece in (source, *sorted(parts)):
                        with piece.open("rb") as original:
                            shutil.copyfileobj(original, copy)
            unfinished.replace(target)
        except OSError as error:
            unfinished.unlink(missing_ok=True)
            raise OutputError(f"cannot write {target}: {error.strerror}.") from error
        return target

    def __fspath__(self) -> str:
        return str(self.path)

    def __repr__(self) -> str:
        return f"<kernelight.Trace {', '.join(map(str, self._paths))}>"

    def _repr_html_(self) -> str | None:
        return None if self._is_recording else self.show("timeline")._repr_html_()


def open(path: AnyPath, *more: AnyPath) -> Trace:
    """Opens a .klt file. Several, such as those of a job's ranks, are read as one."""
    paths = [Path(each).expanduser().absolute() for each in (path, *more)]
    for each in paths:
        if not each.exists():
            raise FileNotFoundError(errno.ENOENT, "there is no such trace", str(each))
    trace = Trace(paths)
    # So that a wrong file fails here.
    _cli.run("info", "--format=json", *trace._words({}), warns=False)
    return trace
