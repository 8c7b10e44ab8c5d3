"""Runs a function on each file of a job: in threads here, or on the Dask workers that have it."""

from __future__ import annotations

import hashlib
import os
import re
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar
from urllib.parse import urlsplit

from kernelight import _cli
from kernelight._errors import Error, UsageError

if TYPE_CHECKING:
    from distributed import Client

_Result = TypeVar("_Result")
_PART = re.compile(r"\.[0-9a-f]{16}-[0-9a-f]{16}\.part$")
_OF_PYTORCH = (".json", ".json.gz")
_ROUNDS = 3
_RESTART_SECONDS = 5


@dataclass(frozen=True)
class RankFile:
    """Hosts with disks of their own may have different files of one name."""

    path: str
    identity: str

    @classmethod
    def at(cls, path: str) -> RankFile:
        """A trace begins with the random id of its recording, so only copies have one identity."""
        try:
            with open(path, "rb") as file:
                mark = b"%d " % os.fstat(file.fileno()).st_size + file.read(1 << 16)
        except OSError:
            mark = os.fsencode(path)  # There may be only part files.
        return cls(path, hashlib.sha256(mark).hexdigest()[:16])


class _NotHereError(Exception):
    """The task came to a worker that lacks its file."""


def _files_in(paths: Sequence[str]) -> list[RankFile]:
    """The traces, or else the files of PyTorch's profiler. Hidden files are passed over."""
    found: set[str] = set()
    for path in map(Path, paths):
        if path.is_file():
            found.add(str(path))
        names = {
            _PART.sub("", str(each))
            for each in path.rglob("*")
            if each.is_file() and not any(p.startswith(".") for p in each.relative_to(path).parts)
        }
        traces = {name for name in names if name.endswith(".klt")}
        found |= traces or {name for name in names if name.endswith(_OF_PYTORCH)}
    return [RankFile.at(path) for path in found]


def _files_of_workers(client: Client, paths: Sequence[str]) -> dict[str, list[RankFile]]:
    """Dask does not repeat this for a worker that dies, as it does a task."""
    for _ in range(_ROUNDS - 1):
        try:
            return dict(client.run(_files_in, paths))
        except OSError:
            time.sleep(_RESTART_SECONDS)
    return dict(client.run(_files_in, paths))


def _in_order_of_numbers(file: RankFile) -> list[str]:
    return [part.zfill(20) for part in re.split(r"(\d+)", file.path)] + [file.identity]


def _run_here(task: Callable[..., _Result], file: RankFile, *more: Any) -> _Result:
    if RankFile.at(file.path) != file:
        raise _NotHereError("no worker that has it is left")
    return task(file, *more)


class Workers:
    """`files` has those that have not failed. A file that fails is named in a warning."""

    def __init__(self, paths: Sequence[str | os.PathLike[str]], client: Client | None) -> None:
        self._client = client
        self._paths = [str(Path(path).expanduser().absolute()) for path in paths]
        self._hosts: dict[RankFile, set[str]] = {}
        if client is None:
            self._hosts = {file: set() for file in _files_in(self._paths)}
        else:
            for worker, files in _files_of_workers(client, self._paths).items():
                for file in files:
                    self._hosts.setdefault(file, set()).add(urlsplit(worker).hostname or worker)
        self.files = sorted(self._hosts, key=_in_order_of_numbers)
        for path in self._paths:
            if not any(Path(file.path).is_relative_to(path) for file in self.files):
                where = "there is no" if client is None else "no worker of the cluster has a"
                raise Error(f"{where} trace at {path}. Check the name.")

    def run(self, task: Callable[..., _Result], *more: Any) -> Iterator[tuple[RankFile, _Result]]:
        """Gives task(file, *more) of each file, as it comes. A task may run more than once."""
        waiting = self.files
        failures: dict[RankFile, BaseException] = {}
        for attempt in range(_ROUNDS):
            for file, future in self._finished(waiting, task, more):
                try:
                    result = future.result()
                except (UsageError, ImportError):
                    raise
                except Exception as error:
                    failures[file] = error
                else:
                    failures.pop(file, None)
                    yield file, result
            # The viewer would refuse a file again. But a host's only worker may be restarting.
            waiting = [file for file, error in failures.items() if not isinstance(error, Error)]
            if not waiting or self._client is None or attempt == _ROUNDS - 1:
                break
            time.sleep(_RESTART_SECONDS)
        for file, failure in failures.items():
            _cli.warn(f"{file.path} is left out: {failure}")
        self.files = [file for file in self.files if file not in failures]

    def _finished(
        self, files: Sequence[RankFile], task: Callable[..., Any], more: Sequence[Any]
    ) -> Iterator[tuple[RankFile, Any]]:
        if self._client is None:
            pool = ThreadPoolExecutor(len(os.sched_getaffinity(0)))
            try:
                local = {pool.submit(task, file, *more): file for file in files}
                for future in as_completed(local):
                    yield local.pop(future), future
            finally:
                pool.shutdown(cancel_futures=True)
            return
        import distributed

        # Dask runs the tasks of a worker that dies again.
        remote = {
            self._client.submit(
                _run_here,
                task,
                file,
                *more,
                workers=sorted(self._hosts[file]),
                allow_other_workers=True,
                pure=False,
            ): file
            for file in files
        }
        for done in distributed.as_completed(remote, loop=self._client.loop):
            yield remote.pop(done), done
