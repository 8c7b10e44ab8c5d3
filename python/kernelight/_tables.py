"""The viewer's tables as Arrow tables."""

import json
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import IO, TYPE_CHECKING

from kernelight import _cli
from kernelight._errors import UsageError

if TYPE_CHECKING:
    import pyarrow

# The command and its table. Any other name is a report of `stats`.
_OTHER_TABLES = {
    "counters": ("counters", "kernels"),
    "counter_groups": ("counters", "groups"),
    "details": ("details", "metrics"),
    "events": ("timeline", ""),
    "occupancy": ("occupancy", ""),
    "processes": ("info", "processes"),
    "raw": ("raw", ""),
    "source": ("source", "lines"),
}
# A row must fit in one.
_BLOCK_BYTES = 16 << 20


@contextmanager
def table_lines(
    name: str, words: Sequence[str], warns: bool = True
) -> Iterator[tuple["pyarrow.Schema", IO[bytes]]]:
    """The schema of a table, and a file at its first row. Each line is a row in JSON.

    `words` are the filters and the traces.
    """
    try:
        import pyarrow
    except ImportError as error:
        raise ImportError(
            "tables need pyarrow. Install it with `pip install pyarrow`.", name="pyarrow"
        ) from error
    if not name or "," in name:
        raise UsageError(f'name one table, such as "cuda_gpu_kern_sum", not {name!r}.')
    command, table = _OTHER_TABLES.get(name, ("stats", ""))
    report = [f"--report={name}"] if command == "stats" else []
    with tempfile.TemporaryFile() as file:
        try:
            _cli.run(command, *report, f"--format=lines/{table}", *words, to=file, warns=warns)
        except UsageError as error:
            if "report" not in str(error):
                raise
            others = ", ".join(_OTHER_TABLES)
            raise UsageError(f"{error} The other tables are {others}.") from None
        file.seek(0)
        types = {"list": pyarrow.list_(pyarrow.string())}
        columns = json.loads(file.readline()).items()
        yield pyarrow.schema([(key, types.get(kind, kind)) for key, kind in columns]), file


def read_table(name: str, words: Sequence[str]) -> "pyarrow.Table":
    with table_lines(name, words) as (schema, rows):
        from pyarrow import json as arrow_json

        start = rows.tell()
        if not rows.read(1):
            return schema.empty_table()
        rows.seek(start)
        return arrow_json.read_json(
            rows,
            read_options=arrow_json.ReadOptions(block_size=_BLOCK_BYTES),
            parse_options=arrow_json.ParseOptions(explicit_schema=schema),
        )
