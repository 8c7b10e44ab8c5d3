"""The agent, libkernelight.so, through its C API and cupti_agent/entry/package_api.h."""

import ctypes
import functools
import os
import shlex
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from kernelight._cli import NATIVE
from kernelight._errors import (
    AlreadyRecordingError,
    CuptiError,
    Error,
    NoGpuError,
    OtherProfilerError,
    OutputError,
    UsageError,
)

_ALREADY_RECORDING = 2
_BY_CODE: dict[str, type[Error]] = {
    "bad_options": UsageError,
    "cupti_version": CuptiError,
    "no_cupti": CuptiError,
    "no_driver": NoGpuError,
    "other_profiler": OtherProfilerError,
    "output_failed": OutputError,
    "tracing_failed": CuptiError,
}
NESTED = (
    "this process is being recorded already, and can have only one recording at a time. End the "
    "outer record() first, call bench() and compare() outside it, and do not start the program "
    "with `kernelight record`."
)


def _load() -> ctypes.CDLL | None:
    path = NATIVE / "lib/libkernelight.so"
    if not path.exists():
        return None
    library = ctypes.CDLL(str(path))
    for name in ("last_error", "package_error_code", "package_trace_path"):
        getattr(library, f"kernelight_{name}").restype = ctypes.c_char_p
    return library


# On import, because NVTX looks for a profiler only once, at the program's first range. Loading
# starts neither CUDA nor CUPTI.
_library = _load()


def _agent() -> ctypes.CDLL:
    if _library is None:
        raise Error(
            "this kernelight can only read traces, because it was built without a CUDA toolkit. "
            "Install a released wheel, or build it where CUDA 13.0 or later is installed."
        )
    return _library


def _check(status: int) -> None:
    if status == _ALREADY_RECORDING:
        raise AlreadyRecordingError(NESTED)
    if status != 0:
        kind = _BY_CODE.get(_agent().kernelight_package_error_code().decode(), Error)
        message = _agent().kernelight_last_error().decode(errors="replace")
        if kind is OtherProfilerError and "torch" in sys.modules:
            message += " torch.profiler keeps CUPTI after it has ended, so restart Python."
        raise kind(message)


def start(pattern: str, options: Sequence[str]) -> Path:
    """`pattern` is as for -o. Returns the path of the trace."""
    words = ["--quiet", "--output", pattern, *options]
    status: list[int] = []
    try:
        # Ctrl-C during the call is raised as it returns, which would lose a plain assignment.
        status.extend(map(_agent().kernelight_start, [os.fsencode(shlex.join(words))]))
        _check(status[0])
        return Path(os.fsdecode(_agent().kernelight_package_trace_path()))
    except KeyboardInterrupt:
        if status == [0]:
            stop()
        raise


def check_options(options: Sequence[str]) -> None:
    """Raises what start() would for these options, or for a recording that is under way."""
    _check(_agent().kernelight_package_check_start(os.fsencode(shlex.join(options))))


def stop() -> None:
    _check(_agent().kernelight_stop())


def has_cuda_started() -> bool:
    return bool(_agent().kernelight_package_has_cuda_started())


def find_gpu() -> None:
    _check(_agent().kernelight_package_find_gpu())


@functools.cache
def find_gpu_without_starting_cuda() -> None:
    """The program may still want to choose its GPUs, or to fork. So another process tries first."""
    script = "import ctypes, sys; sys.exit(ctypes.CDLL('libcuda.so.1').cuInit(0) != 0)"
    probe = [sys.executable, "-I", "-S", "-c", script]
    if subprocess.run(probe, stdin=subprocess.DEVNULL, capture_output=True).returncode != 0:
        find_gpu()


class TestBed:
    """cupti_agent/bench/test_bed.h."""

    def __init__(self, empties_caches: bool) -> None:
        self.empties_caches = empties_caches
        _check(_agent().kernelight_package_open_bed(empties_caches))

    def close(self) -> None:
        _check(_agent().kernelight_package_close_bed())

    def begin_call(self, name: bytes) -> None:
        _check(_agent().kernelight_package_begin_call(name))

    def end_call(self) -> None:
        _check(_agent().kernelight_package_end_call())

    def show_code(self, image: bytes) -> None:
        _check(_agent().kernelight_package_show_code(image))
