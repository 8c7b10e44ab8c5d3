#!/usr/bin/env python3
"""Runs the commands in transcripts, and compares what they print with what the transcript has.

A transcript is a text file. A line that starts with "$ " is a shell command, and the lines below it
are its output, stderr included, and then "[exit N]" if it failed. A line that starts with "$ #"
is a comment. The commands of one transcript run in order in a fresh copy of tests/recordings.

"refused COMMAND" marks each line that COMMAND writes to stdout, where a refusal writes none.
"""

import argparse
import difflib
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).resolve().parent
BUILD = Path(os.environ.get("KERNELIGHT_BUILD", HERE.parents[1] / "build"))
PROMPT = "$ "
PRELUDE = """set -o pipefail; refused() { "$@" | sed 's/^/[stdout] /'; }; """
SUCCESSES = (0, 128 + signal.SIGPIPE)  # Whether head stops a command early is a matter of timing.


def output_of(command: str, folder: Path) -> str:
    # Nothing of this machine may show: not its time zone, its terminal or its nvdisasm.
    environment = {
        "QEMU_LD_PREFIX": os.environ.get("QEMU_LD_PREFIX", ""),  # For scripts/test-release.
        "PATH": f"{BUILD / 'bin'}:/usr/bin:/bin",
        "TZ": "UTC",
        "COLUMNS": "100",
        "KERNELIGHT_NVDISASM": "/bin/false",
    }
    done = subprocess.run(
        ["bash", "-c", PRELUDE + command],
        cwd=folder,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="backslashreplace",
        check=False,
    )
    text = done.stdout if done.stdout.endswith("\n") or not done.stdout else done.stdout + "\n"
    return text + ("" if done.returncode in SUCCESSES else f"[exit {done.returncode}]\n")


def replay(transcript: Path) -> str:
    lines = transcript.read_text(encoding="utf-8").split("\n")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        shutil.copytree(HERE.parent / "recordings", folder, dirs_exist_ok=True)
        return "".join(
            f"{line}\n{output_of(line.removeprefix(PROMPT), folder)}"
            for line in lines
            if line.startswith(PROMPT)
        )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("transcripts", nargs="*", type=Path, default=sorted(HERE.glob("*.golden")))
    parser.add_argument("--update", action="store_true", help="write the outputs as they are now")
    options = parser.parse_args()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        outputs = list(pool.map(replay, options.transcripts))

    status = 0
    for transcript, actual in zip(options.transcripts, outputs, strict=True):
        expected = transcript.read_text(encoding="utf-8")
        if options.update:
            transcript.write_text(actual, encoding="utf-8")
        elif actual != expected:
            before, after = expected.splitlines(keepends=True), actual.splitlines(keepends=True)
            sys.stdout.writelines(difflib.unified_diff(before, after, str(transcript), "now"))
            status = 1
    if status != 0:
        print("If these changes are right, run tests/golden/golden.py --update")
    return status


if __name__ == "__main__":
    sys.exit(main())
