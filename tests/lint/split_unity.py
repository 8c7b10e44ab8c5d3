"""Prints compile commands with one for each source, also of those that compile together."""

import json
import re
import sys
from pathlib import Path


def sources_of(file: str) -> list[str]:
    return re.findall(r'#include "(.*)"', Path(file).read_text()) if "/Unity/" in file else [file]


commands = [
    entry
    | {"file": source, "command": entry["command"].replace(f"-c {entry['file']}", f"-c {source}")}
    for entry in json.loads(Path(sys.argv[1]).read_text())
    for source in sources_of(entry["file"])
]
print(json.dumps(commands, indent=1))
