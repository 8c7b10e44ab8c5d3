"""Running Kernelight and its peers from the GPU tests and benchmarks."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

Row = dict[str, Any]
Word = str | Path

ROOT = Path(__file__).resolve().parents[2]
PREFIX = Path(os.environ.get("KERNELIGHT_PREFIX", ROOT / "build")).resolve()
KERNELIGHT = PREFIX / "bin/kernelight"
AGENT = PREFIX / "lib/libkernelight.so"
MATMUL = PREFIX / "bin/matmul"
VECTOR_ADD = PREFIX / "bin/vector_add"
SCENARIOS = PREFIX / "libexec/scenarios"
HAZARDS = PREFIX / "libexec/hazards"
BARE_CUPTI = PREFIX / "libexec/libbare_cupti.so"
GPU_LOCK = Path(tempfile.gettempdir()) / "kernelight-gpu.lock"
# Like Kernelight, ncu then leaves the clocks and the caches as they are.
NCU = ["ncu", "--clock-control", "none", "--cache-control", "none"]


def run(
    *command: Word, variables: dict[str, str] | None = None, folder: Path | None = None
) -> subprocess.CompletedProcess[str]:
    """Runs a command that must succeed."""
    result = subprocess.run(
        command,
        env=os.environ | (variables or {}),
        cwd=folder,
        capture_output=True,
        text=True,
        timeout=400,
    )
    if result.returncode != 0:
        raise AssertionError(f"{command} gave {result.returncode}:\n{result.stdout}{result.stderr}")
    return result


def in_turn(script: Path, *arguments: str) -> list[Word]:
    """The command for a Python script that has the GPU to itself once it has imported."""
    return [sys.executable, ROOT / "tests/gpu/programs/in_turn.py", GPU_LOCK, script, *arguments]


def run_together(*commands: list[Word]) -> list[str]:
    """Returns their outputs."""
    with ThreadPoolExecutor(len(commands)) as pool:
        return list(pool.map(lambda command: run(*command).stdout, commands))


def recording(trace: Path, *options: str) -> list[Word]:
    """What goes before a program's command."""
    return [KERNELIGHT, "record", "-f", "-o", trace, *options, "--"]


def find_nsys() -> str:
    """On PATH, or the copy that comes with Nsight Compute."""
    bundled = sorted(Path("/opt/nvidia/nsight-compute").glob("*/host/target-linux-x64/nsys"))
    nsys = shutil.which("nsys") or (str(bundled[-1]) if bundled else None)
    if nsys is None:
        raise AssertionError("nsys is not on PATH")
    return nsys


def record(trace: Path, *words: Word) -> subprocess.CompletedProcess[str]:
    return run(KERNELIGHT, "record", "-f", "-o", trace, *words)


def read(command: str, table: str, *words: Word) -> list[Row]:
    rows: list[Row] = json.loads(run(KERNELIGHT, command, "--format=json", *words).stdout)[table]
    return rows


def report(trace: Path, name: str) -> dict[str, Row]:
    """A report of `stats`, by name without parameters."""
    return {row["name"].split("(")[0]: row for row in read("stats", name, "-r", name, trace)}


def counters(trace: Path) -> dict[str, dict[str, float]]:
    """Each kernel's metrics, from its last profiled launch."""
    kernels: dict[str, dict[str, float]] = {}
    for row in read("raw", "metrics", trace):
        kernels.setdefault(row["kernel"], {})[row["metric"]] = row["value"]
    return kernels


def basic_metrics() -> str:
    return ",".join(row["metric"] for row in read("metrics", "metrics", "--set", "basic"))
