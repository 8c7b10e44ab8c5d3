"""Makes the wheel: as pip's build backend from a source tree, and for scripts/package.

It needs only the standard library, so that pip can build without a network.

    kernelight_wheel.py INSTALLED_FOLDER PLATFORM_TAG OUTPUT_FOLDER
"""

import base64
import csv
import hashlib
import io
import os
import platform
import runpy
import shlex
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
PACKAGE = SOURCE / "python/kernelight"
VERSION = runpy.run_path(str(PACKAGE / "_version.py"))["__version__"]
NAME = f"kernelight-{VERSION}"

WHEEL = "Wheel-Version: 1.0\nGenerator: kernelight\nRoot-Is-Purelib: false\n"
METADATA = f"""\
Metadata-Version: 2.1
Name: kernelight
Version: {VERSION}
Summary: A CUDA profiler that names the line to change, and times kernels
License: Apache-2.0
Classifier: Environment :: GPU :: NVIDIA CUDA
Classifier: Operating System :: POSIX :: Linux
Classifier: Typing :: Typed
Requires-Python: >=3.10
Provides-Extra: tables
Requires-Dist: pyarrow>=14; extra == "tables"
Provides-Extra: dask
Requires-Dist: distributed; extra == "dask"
Description-Content-Type: text/markdown

{(SOURCE / "README.md").read_text(encoding="utf-8")}"""


def files_in(folder: Path, prefix: str) -> dict[str, Path]:
    paths = (path for path in sorted(folder.rglob("*")) if path.is_file())
    return {
        f"{prefix}/{path.relative_to(folder)}": path
        for path in paths
        if not {"__pycache__", "cmake"} & set(path.relative_to(folder).parts)
    }


def write_wheel(installed: Path, platform_tag: str, folder: Path) -> str:
    """The agent is no extension module, so one wheel serves every Python."""
    tag = f"py3-none-{platform_tag}"
    info = f"{NAME}.dist-info"
    documents = installed / "share/doc/kernelight"
    files = {
        **files_in(PACKAGE, "kernelight"),
        **files_in(installed / "bin", "kernelight/_native/bin"),
        **files_in(installed / "lib", "kernelight/_native/lib"),
        **files_in(documents / "third-party", f"{info}/licenses/third-party"),
        **{f"{info}/licenses/{name}": documents / name for name in ("LICENSE", "NOTICE")},
    }
    texts = {
        f"{info}/METADATA": METADATA,
        f"{info}/WHEEL": f"{WHEEL}Tag: {tag}\n",
        f"{info}/entry_points.txt": "[console_scripts]\nkernelight = kernelight.__main__:main\n",
    }
    record = io.StringIO()
    rows = csv.writer(record, lineterminator="\n")
    name = f"{NAME}-{tag}.whl"
    with zipfile.ZipFile(folder / name, "w") as wheel:

        def add(path: str, content: bytes, is_program: bool = False) -> None:
            entry = zipfile.ZipInfo(path)
            entry.external_attr = (0o100755 if is_program else 0o100644) << 16
            wheel.writestr(entry, content, zipfile.ZIP_DEFLATED)
            digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=")
            rows.writerow([path, f"sha256={digest.decode()}", len(content)])

        for path, file in files.items():
            add(path, file.read_bytes(), is_program="/bin/" in path)
        for path, text in texts.items():
            add(path, text.encode())
        add(f"{info}/RECORD", f"{record.getvalue()}{info}/RECORD,,\n".encode())
    return name


def cmake(*words: str | Path) -> None:
    try:
        subprocess.run(["cmake", *words], check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(
            f"Kernelight could not be built: {error}\nIt needs CMake, Ninja, a C++20 compiler and "
            "some libraries, which scripts/install-packages of its source tree installs. A "
            "released wheel needs none of them."
        )


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    """For this machine. CMAKE_ARGS has further options for CMake."""
    options = ["-DKERNELIGHT_TESTS=OFF", "-DKERNELIGHT_CUDA_PROGRAMS=OFF"]
    options += shlex.split(os.environ.get("CMAKE_ARGS", ""))
    with tempfile.TemporaryDirectory() as folder:
        build, installed = Path(folder, "build"), Path(folder, "installed")
        cmake("-S", SOURCE, "-B", build, "-G", "Ninja", *options)
        cmake("--build", build, "--target", "installed")
        cmake("--install", build, "--strip", "--prefix", installed)
        return write_wheel(installed, f"linux_{platform.machine()}", Path(wheel_directory))


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    tracked = subprocess.check_output(["git", "ls-files", "-z", ":!tests"], cwd=SOURCE, text=True)
    with tarfile.open(Path(sdist_directory, f"{NAME}.tar.gz"), "w:gz") as archive:
        for path in filter(None, tracked.split("\0")):
            archive.add(SOURCE / path, f"{NAME}/{path}")
        entry = tarfile.TarInfo(f"{NAME}/PKG-INFO")
        entry.size = len(METADATA.encode())
        archive.addfile(entry, io.BytesIO(METADATA.encode()))
    return f"{NAME}.tar.gz"


if __name__ == "__main__":
    write_wheel(Path(sys.argv[1]), sys.argv[2], Path(sys.argv[3]))
