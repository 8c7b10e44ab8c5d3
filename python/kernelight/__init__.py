"""Records, explains and times the GPU work of this process. docs/python.md is the manual."""

from kernelight._bench import bench, compare
from kernelight._errors import (
    AlreadyRecordingError,
    CuptiError,
    Error,
    NoGpuError,
    OtherProfilerError,
    OutputError,
    TraceWarning,
    UsageError,
)
from kernelight._job import summarize, to_parquet
from kernelight._recording import Recording, record
from kernelight._results import Comparison, Diagnosis, Finding, Kernel, SourceLine, Timing
from kernelight._showing import Report, Text
from kernelight._trace import Filters, Trace, open
from kernelight._version import __version__

__all__ = [
    "AlreadyRecordingError",
    "Comparison",
    "CuptiError",
    "Diagnosis",
    "Error",
    "Filters",
    "Finding",
    "Kernel",
    "NoGpuError",
    "OtherProfilerError",
    "OutputError",
    "Recording",
    "Report",
    "SourceLine",
    "Text",
    "Timing",
    "Trace",
    "TraceWarning",
    "UsageError",
    "__version__",
    "bench",
    "compare",
    "open",
    "record",
    "summarize",
    "to_parquet",
]
