"""in_turn.py LOCK SCRIPT [ARGUMENTS]: runs a script once it holds a lock on the file LOCK.

The script's imports come first. They take longer than its work, so many scripts can start together,
and each still has the machine to itself once all have imported.
"""

import fcntl
import os
import runpy
import sys
from pathlib import Path

lock, script = sys.argv[1:3]
del sys.argv[:2]
sys.path.insert(0, str(Path(script).parent))
# It is never closed, since the GPU's counters are held until the process ends.
file = os.open(lock, os.O_CREAT | os.O_WRONLY)
fcntl.flock(file, fcntl.LOCK_SH)
runpy.run_path(script, run_name="imports")
if "torch" in sys.modules:
    import torch._dynamo

    torch.zeros(1, device="cuda")
fcntl.flock(file, fcntl.LOCK_EX)
runpy.run_path(script, run_name="__main__")
