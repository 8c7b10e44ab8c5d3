#!/usr/bin/env python3
"""A compiler launcher that takes objects from $KERNELIGHT_BUILD, which has just compiled them.

It makes a second build of the same sources cost seconds. All else in that build is real: fetching,
configuring, generating and linking. The first source of each target is also preprocessed, which
shows that the target's flags and include paths work there.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

FETCHED = "_deps/kernelight-build/"


def main(command: list[str]) -> int:
    output = command[command.index("-o") + 1]
    built = Path(os.environ["KERNELIGHT_BUILD"], output.removeprefix(FETCHED))
    if not built.exists():
        return subprocess.call(command)
    Path(command[command.index("-MF") + 1]).write_text(f"{output}: {command[-1]}\n")
    try:
        Path(output[: output.index(".dir/")] + ".parsed").touch(exist_ok=False)
        subprocess.check_call([*command, "-E"])
    except FileExistsError:
        pass
    shutil.copyfile(built, output)
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
