"""Recording a part of the running process."""

import os
import sys
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from types import TracebackType

from kernelight import _agent
from kernelight._cells import write_cells
from kernelight._errors import OutputError, UsageError
from kernelight._loaded_code import loaded_code
from kernelight._scratch import Scratch
from kernelight._trace import AnyPath, Trace


def _start(pattern: str, options: Sequence[str]) -> Path:
    try:
        return _agent.start(pattern, options)
    except OutputError as error:
        message = str(error).replace("only -f replaces", "only overwrite=True replaces")
        raise OutputError(message.replace(" with -o.", ".")) from None


class Recording:
    """What record() returns. Each `with` block makes a new trace."""

    def __init__(self, path: AnyPath | None, options: Sequence[str], counts: bool) -> None:
        self._path = path
        self._options = list(options)
        self._counts = counts
        self._ending = ExitStack()
        self._trace: Trace | None = None
        self._pid = 0

    def __enter__(self) -> Trace:
        _agent.check_options(self._options)
        older_code = []
        if not _agent.has_cuda_started():
            _agent.find_gpu_without_starting_cuda()
        else:
            _agent.find_gpu()
            if self._counts:
                older_code = list(loaded_code())
        write_cells()
        scratch = Scratch() if self._path is None else None
        if scratch is not None:
            pattern = scratch.pattern("trace.klt")
        else:
            folder = str(Path.cwd()).replace("%", "%%")
            pattern = os.path.join(folder, os.path.expanduser(self._path or ""))
        with ExitStack() as ending:
            if older_code:
                bed = ending.enter_context(closing(_agent.TestBed(empties_caches=False)))
            path = _start(pattern, self._options)
            ending.callback(_agent.stop)
            for image in older_code:
                bed.show_code(image)
            self._pid = os.getpid()
            trace = self._trace = Trace([path], scratch)
            trace._is_recording = True
            self._ending = ending.pop_all()
        return trace

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        trace, self._trace = self._trace, None
        if trace is None or os.getpid() != self._pid:
            return
        trace._is_recording = False
        if error is not None and trace._scratch is not None:
            trace._scratch.keep()  # The program may end before it can look at the trace.
            print(
                f"kernelight: the trace up to this {type(error).__name__} is {trace.path}",
                file=sys.stderr,
            )
        self._ending.close()


def record(
    path: AnyPath | None = None,
    *,
    counters: str | None = None,
    kernel: str | None = None,
    overwrite: bool = False,
    options: Sequence[str] = (),
) -> Recording:
    """Records the GPU work of a `with` block, on all threads.

    Without a `path`, the trace is a temporary file. `counters` names a set, such as "basic", and
    `kernel` narrows it as -k does. `options` are any others of `kernelight record`.
    """
    if isinstance(options, str):
        raise UsageError('options is a list of words, such as ["--trace", "cuda-all"].')
    words = list(options)
    if counters:
        words.append(f"--set={counters}")
    if kernel:
        words.append(f"--kernel-name={kernel}")
    if overwrite:
        words.append("--force-overwrite")
    return Recording(path, words, counts=bool(counters or kernel))
