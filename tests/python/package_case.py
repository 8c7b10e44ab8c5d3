"""What the tests of the Python package share. `run` beside this file sets them up."""

import ctypes
import functools
import os
import subprocess
import sys
import tempfile
import textwrap
import unittest
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
RECORDINGS = SOURCE / "tests/recordings"
KERNELIGHT = Path(os.environ["KERNELIGHT_BUILD"], "bin/kernelight")


@functools.cache
def _fake_gpu() -> ctypes.CDLL:
    return ctypes.CDLL("libcuda.so.1")


def launch(name: str, ns: int = 10_016, stream: int = 7) -> None:
    """On the fake GPU, where a kernel lasts as long as it is told to."""
    _fake_gpu().FakeLaunchFor(name.encode(), ns, stream)


class PackageTest(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory(prefix="kernelight-test-")
        self.addCleanup(folder.cleanup)
        self.addCleanup(os.chdir, os.getcwd())
        self.folder = Path(folder.name)
        os.chdir(self.folder)

    def python(self, script: str, **variables: str) -> subprocess.CompletedProcess[str]:
        """In a new process, whose temporary files stay in this test's folder."""
        imports = "import kernelight\nfrom package_case import launch\n"
        return subprocess.run(
            [sys.executable, "-c", imports + textwrap.dedent(script)],
            env={**os.environ, "TMPDIR": str(self.folder), **variables},
            capture_output=True,
            text=True,
        )
