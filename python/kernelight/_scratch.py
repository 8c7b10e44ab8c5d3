"""Temporary folders for traces."""

import os
import shutil
import tempfile
import weakref
from pathlib import Path


def _remove(path: Path, owner: int) -> None:
    if os.getpid() == owner:  # Not from a forked worker.
        shutil.rmtree(path, ignore_errors=True)


class Scratch:
    """A folder that goes when nothing refers to it any more, or when Python exits."""

    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="kernelight-")).absolute()
        self._removal = weakref.finalize(self, _remove, self.path, os.getpid())

    def pattern(self, name: str) -> str:
        """For -o, to which a percent sign is special."""
        return str(self.path / name).replace("%", "%%")

    def keep(self) -> None:
        self._removal.detach()
