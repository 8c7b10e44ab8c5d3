"""Timing one program under several tools at once, in short turns.

On a shared host the speed of a CPU-bound loop drifts by more than a profiler costs. So one copy of
the program runs under each tool, all are kept alive, and one at a time does a fraction of a second
of work. The program finds two pipes at $TURNS.requests and $TURNS.answers, and answers each line
with the nanoseconds that a step took.
"""

import errno
import os
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

Command = Sequence[str | Path]


class Player:
    def __init__(self, command: Command, stem: Path, stack: ExitStack) -> None:
        self.stem, self.stack = stem, stack
        for pipe in ("requests", "answers"):
            os.mkfifo(f"{stem}.{pipe}")
        self.log = Path(f"{stem}.log")
        with self.log.open("w") as log:
            variables = os.environ | {"TURNS": str(stem)}
            self.process = subprocess.Popen(command, env=variables, stdout=log, stderr=log)
        stack.callback(self.process.terminate)

    def wait_until_ready(self) -> None:
        while self.process.poll() is None:
            try:
                descriptor = os.open(f"{self.stem}.requests", os.O_WRONLY | os.O_NONBLOCK)
            except OSError as error:
                if error.errno != errno.ENXIO:
                    raise
                time.sleep(0.05)
                continue
            self.requests = self.stack.enter_context(os.fdopen(descriptor, "w", buffering=1))
            self.answers = self.stack.enter_context(Path(f"{self.stem}.answers").open())  # noqa: SIM115
            return
        raise AssertionError(f"{self.process.args!r} ended early:\n{self.log.read_text()}")

    def take_turn(self) -> float:
        self.requests.write("\n")
        answer = self.answers.readline()
        if not answer:
            raise AssertionError(f"{self.process.args!r} gave no answer:\n{self.log.read_text()}")
        return float(answer)


def play(commands: Mapping[str, Command], turns: int, folder: Path) -> dict[str, list[float]]:
    """The time of a step in each turn, by tool. One more turn warms up. `folder` must be empty."""
    with ExitStack() as stack:
        players = {
            tool: Player(command, folder / str(number), stack)
            for number, (tool, command) in enumerate(commands.items())
        }
        for player in players.values():
            player.wait_until_ready()
        times: dict[str, list[float]] = {tool: [] for tool in players}
        order = list(players)
        for _ in range(turns + 1):
            for tool in order:
                times[tool].append(players[tool].take_turn())
            order.append(order.pop(0))
        for player in players.values():
            player.requests.close()
        for player in players.values():
            player.process.wait(timeout=120)
    return {tool: values[1:] for tool, values in times.items()}
