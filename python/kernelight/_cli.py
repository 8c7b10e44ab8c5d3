"""Runs the viewer. It has a process of its own, so none of its libraries enter the user's."""

import os
import shutil
import subprocess
import sys
import warnings
from pathlib import Path
from typing import IO

from kernelight._errors import Error, TraceWarning, UsageError

# Laid out like any install. In a build tree this is a link to the build folder.
NATIVE = Path(__file__).absolute().with_name("_native")
PROGRAM = NATIVE / "bin/kernelight"

_WRONG_USAGE = 2
_WIDEST = 120
_NOT_CALLERS = ("kernelight.", "contextlib")


def run(*words: str | os.PathLike[str], to: IO[bytes] | None = None, warns: bool = True) -> str:
    """Returns the output, with the terminal's colours, unless it goes `to` a file."""
    width = min(shutil.get_terminal_size((100, 0)).columns, _WIDEST)
    try:
        done = subprocess.run(
            [PROGRAM, *words],
            stdin=subprocess.DEVNULL,
            stdout=to or subprocess.PIPE,
            stderr=subprocess.PIPE,
            env={**os.environ, "COLUMNS": str(width), "KERNELIGHT_COLOUR": "1"},
            encoding="utf-8",
            errors="replace",
        )
    except OSError as error:
        raise Error(f"cannot run {PROGRAM}: {error.strerror}. Install kernelight again.") from None
    messages = [line.removeprefix("kernelight: ") for line in done.stderr.splitlines()]
    for message in messages:
        if warns and message.startswith("warning: "):
            warn(message.removeprefix("warning: "))
    if done.returncode == 0:
        return done.stdout or ""
    if done.returncode < 0 or not messages:
        raise Error(f"{PROGRAM} ended with status {done.returncode}. It may have lacked memory.")
    raise (UsageError if done.returncode == _WRONG_USAGE else Error)(messages[-1])


def warn(message: str) -> None:
    """At the line that called into this package."""
    level = 1
    while sys._getframe(level - 1).f_globals.get("__name__", "").startswith(_NOT_CALLERS):
        level += 1
    warnings.warn(message, TraceWarning, stacklevel=level)
