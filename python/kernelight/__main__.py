"""The `kernelight` command of the wheel, and `python -m kernelight`."""

import os
import signal
import sys
from pathlib import Path

from kernelight._cli import PROGRAM


def main() -> None:
    # A recorded program must inherit nothing from this Python, which ignores two signals and may
    # have set variables. The kernel still has the environment as it was.
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored, signal.SIG_DFL)
    entries = (
        entry.partition(b"=") for entry in Path("/proc/self/environ").read_bytes().split(b"\0")
    )
    environment = {name: value for name, _, value in entries if name}
    os.execve(PROGRAM, [str(PROGRAM), *sys.argv[1:]], environment)


if __name__ == "__main__":
    main()
