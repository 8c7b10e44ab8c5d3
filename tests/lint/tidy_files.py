"""Prints the files to give clang-tidy, the largest first, and writes their compile commands.

tidy_files.py BUILD_COMMANDS FOLDER SOURCE...

Sources that compile as one file are checked as one, since their headers take most of the time.
"""

import json
import re
import shutil
import sys
from pathlib import Path


def included_by(file: Path) -> list[Path]:
    return [Path(name) for name in re.findall(r'#include "(.*)"', file.read_text())]


def twin_of(source_folder: Path, folder: Path) -> Path:
    """A folder below `folder` in which clang-tidy has the settings of `source_folder`."""
    relative = source_folder.relative_to(Path.cwd())
    (folder / relative).mkdir(parents=True, exist_ok=True)
    for each in [relative, *relative.parents]:
        if (each / ".clang-tidy").exists():
            shutil.copy(each / ".clang-tidy", folder / each)
    return folder / relative


def main(build_commands: Path, folder: Path, sources: set[Path]) -> None:
    commands = json.loads(build_commands.read_text())
    sizes = {source: source.stat().st_size for source in sources}
    for number, entry in enumerate(commands):
        unity = Path(entry["file"])
        if unity.parent.name != "Unity":
            continue
        members = [source for source in included_by(unity) if source in sources]
        if not members:
            continue
        # By this name, the static analyzer also follows the functions of the included sources.
        joined = twin_of(members[0].parent, folder) / f"UnifiedSource{number}.cc"
        joined.write_text("".join(f'#include "{source}"  // NOLINT\n' for source in members))
        entry["command"] = entry["command"].replace(f"-c {unity}", f"-c {joined}")
        entry["file"] = str(joined)
        sizes[joined] = sum(sizes.pop(source, 0) for source in members)
    (folder / "compile_commands.json").write_text(json.dumps(commands, indent=1))
    print(*sorted(sizes, key=lambda file: -sizes[file]), sep="\n")


if __name__ == "__main__":
    paths = [Path(word).absolute() for word in sys.argv[1:]]
    main(paths[0], paths[1], set(paths[2:]))
