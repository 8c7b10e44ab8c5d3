"""The exceptions. Each message names the cause and the fix."""


class Error(Exception):
    """Anything that Kernelight could not do."""

    __module__ = "kernelight"  # A traceback then shows the name under which it can be caught.

    def __init_subclass__(cls) -> None:
        if cls.__module__ == __name__:
            cls.__module__ = "kernelight"


class UsageError(Error, ValueError):
    """An argument is wrong, such as the name of a report."""


class OutputError(Error, OSError):
    """A trace's file exists already, or could not be written."""


class NoGpuError(Error):
    """The machine has no NVIDIA driver, or the driver offers no GPU."""


class CuptiError(Error):
    """No usable CUPTI was found, or it failed."""


class OtherProfilerError(CuptiError):
    """Another profiler, such as torch.profiler, holds CUPTI."""


class AlreadyRecordingError(Error):
    """A process can have only one recording at a time."""


class TraceWarning(UserWarning):
    """A trace lacks something, so a result may be incomplete."""
