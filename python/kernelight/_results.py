"""Results as objects. The viewer has computed every figure, and has written the text."""

import copy
import dataclasses
import json
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from kernelight._showing import Shown

Json = dict[str, Any]
_Record = TypeVar("_Record", "SourceLine", "Finding", "Kernel")


@dataclass(frozen=True)
class SourceLine:
    file: str
    line: int
    text: str | None = None


@dataclass(frozen=True)
class Finding:
    """A mistake and its fix. Those of bench() have a speed-up of the kernel, and no saving."""

    rule: str
    title: str
    evidence: str
    advice: str
    estimated_speedup: float
    saved_ns: int | None = None
    saved_per_step_ns: int | None = None
    kernel: str | None = None
    source: SourceLine | None = None
    ranks: tuple[int, ...] = ()  # In a job: those that are at fault.


@dataclass(frozen=True)
class Kernel:
    """A kernel, or a kind of copy or memset. The time and the launches are those of one call."""

    name: str
    time_ns: int
    launches: float
    grid: tuple[int, int, int] | None = None
    block: tuple[int, int, int] | None = None
    registers_per_thread: int | None = None
    shared_bytes: int | None = None
    config: str | None = None  # Of a Triton kernel.
    verdict: str | None = None  # What limits it. This and the summary need counters.
    summary: str | None = None


def _record(kind: type[_Record], data: Json) -> _Record:
    values = {
        field.name: data[field.name] for field in dataclasses.fields(kind) if field.name in data
    }
    for name, value in values.items():
        if isinstance(value, list):
            values[name] = tuple(value)
        elif name == "source":
            values[name] = SourceLine(value["file"], value["line"], value.get("text"))
    return kind(**values)


def _pair(low: Any, high: Any) -> tuple[Any, Any]:
    return low, high


class Result(Shown):
    def __init__(self, data: Json, text: str) -> None:
        self._data = data
        self._text = text

    def _styled(self) -> str:
        return self._text

    def to_dict(self) -> Json:
        return copy.deepcopy(self._data)

    def to_json(self) -> str:
        """On one line."""
        return json.dumps(self._data, ensure_ascii=False)


class Diagnosis(Result):
    """Where the time went, and what to fix first. to_dict() has all fields of `diagnose`."""

    def __init__(self, data: Json, text: str) -> None:
        super().__init__(data, text)
        self.findings = [_record(Finding, finding) for finding in data["findings"]]
        self.wall_ns: int | None = data["wall_ns"]
        self.working_ns: int | None = data["working_ns"]
        self.step_ns: int | None = data.get("step_ns")
        self.breakdown: dict[str, int] = {row["part"]: row["time_ns"] for row in data["breakdown"]}
        self.notes: list[str] = data["notes"]


class Timing(Result):
    """The time for which one call of a function keeps the GPU busy."""

    def __init__(self, data: Json) -> None:
        super().__init__(data, data.pop("text"))
        self.median_ns: int = data["median_ns"]
        self.interval_ns: tuple[int, int] = _pair(*data["interval_ns"])
        self.is_tight: bool = data["is_tight"]
        self.calls: int = data["calls"]
        self.streams: int = data["streams"]
        self.cache: Literal["cold", "warm"] = data["cache"]
        self.kernels = [_record(Kernel, kernel) for kernel in data["kernels"]]
        self.findings = [_record(Finding, finding) for finding in data["findings"]]
        self.notes: list[str] = data["notes"]

    @property
    def verdict(self) -> str | None:
        """What limits the costliest kernel, if counters were taken."""
        return self.kernels[0].verdict


class Comparison(Result):
    """The new function against the old one."""

    def __init__(self, data: Json) -> None:
        super().__init__(data, data.pop("text"))
        self.verdict: Literal["faster", "slower", "within noise"] = data["verdict"]
        self.speedup: float = data["speedup"]
        self.speedup_interval: tuple[float, float] = _pair(*data["speedup_interval"])
        self.is_tight: bool = data["is_tight"]
        self.reasons: list[str] = data["reasons"]
        self.old = Timing(data["old"])
        self.new = Timing(data["new"])

    @property
    def is_faster(self) -> bool:
        return self.verdict == "faster"

    @property
    def is_slower(self) -> bool:
        return self.verdict == "slower"

    def __bool__(self) -> bool:
        # `assert compare(old, new)` would otherwise be a test that cannot fail.
        raise TypeError("a comparison is neither true nor false. Test .is_faster or .is_slower.")
