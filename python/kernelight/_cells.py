"""Lets the viewer show the lines of a notebook.

Jupyter names a file for each cell, but writes it only for its debugger.
"""

import atexit
import contextlib
import linecache
import os
from pathlib import Path


def _remove(path: Path, owner: int) -> None:
    if os.getpid() == owner:
        with contextlib.suppress(OSError):
            path.unlink()
            path.parent.rmdir()


def write_cells() -> None:
    """Before a recording, since the viewer distrusts a file that is newer than its trace."""
    folder = f"/ipykernel_{os.getpid()}/"
    for name in [name for name in list(linecache.cache) if folder in name]:
        path = Path(name)
        # A cell that is not written only lacks its text in a finding.
        with contextlib.suppress(OSError):
            path.parent.mkdir(mode=0o700, exist_ok=True)
            if path.parent.stat().st_uid != os.getuid():
                return
            with path.open("x", encoding="utf-8", errors="replace") as file:
                file.writelines(linecache.getlines(name))
            atexit.register(_remove, path, os.getpid())
