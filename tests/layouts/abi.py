"""What a set of CUDA headers declares, as the compiler lays it out."""

import re
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

ENTRY = re.compile(r" <(\d+)><([0-9a-f]+)>: Abbrev Number: \d+ \(DW_TAG_(\w+)\)")
ATTRIBUTE = re.compile(r" +<[0-9a-f]+> +DW_AT_(\w+) *: (?:\(.*\): )?(.*)")
SEE_THROUGH = {"typedef", "const_type", "volatile_type"}
AGGREGATES = {"structure_type", "union_type"}
MACRO_PREFIX = "macro_"


@dataclass
class Entry:
    """One entry of the DWARF debugging information."""

    tag: str
    attributes: dict[str, str] = field(default_factory=dict)
    children: list["Entry"] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.attributes.get("name", "")

    def number(self, attribute: str) -> int:
        return int(self.attributes.get(attribute, "0"), 0)


@dataclass(frozen=True)
class Place:
    shape: str
    offset: int

    def __str__(self) -> str:
        return f"{self.shape} at byte {self.offset}"


def read_entries(object_file: Path) -> dict[int, Entry]:
    dump = subprocess.check_output(["readelf", "--debug-dump=info", object_file], text=True)
    entries: dict[int, Entry] = {}
    path: list[Entry] = []
    for line in dump.splitlines():
        if match := ATTRIBUTE.match(line):
            path[-1].attributes[match[1]] = match[2].strip()
        elif match := ENTRY.match(line):
            entry = entries[int(match[2], 16)] = Entry(match[3])
            del path[int(match[1]) :]
            if path:
                path[-1].children.append(entry)
            path.append(entry)
    return entries


class Abi:
    """The structs and enumerators of `headers`, and the values of the `macros` that they define.

    `expressions` are evaluated too, and are among the constants under their keys.
    """

    def __init__(
        self,
        folders: Iterable[Path],
        headers: Iterable[str],
        macros: Iterable[str],
        expressions: Mapping[str, str],
    ):
        source = [f"#include <{header}>" for header in headers]
        for macro in macros:
            source += [f"#ifdef {macro}", f"enum {{ {MACRO_PREFIX}{macro} = {macro} }};", "#endif"]
        source += [f"enum {{ {name} = {value} }};" for name, value in expressions.items()]
        with tempfile.NamedTemporaryFile(suffix=".o") as output:
            command = ["g++", "-c", "-w", "-g", "-fno-eliminate-unused-debug-types", "-xc++", "-"]
            command += [f"-I{folder}" for folder in folders]
            subprocess.run(
                [*command, "-o", output.name], input="\n".join(source), text=True, check=True
            )
            self._entries = read_entries(Path(output.name))

        self.constants: dict[str, int] = {}
        self.structs: dict[str, Entry] = {}
        for entry in self._entries.values():
            if entry.tag == "enumerator":
                self.constants[entry.name.removeprefix(MACRO_PREFIX)] = entry.number("const_value")
            elif entry.name and entry.tag in AGGREGATES | {"typedef"}:
                struct = self._plain(entry)
                if struct.tag in AGGREGATES and "byte_size" in struct.attributes:
                    self.structs[entry.name] = struct

    def size(self, struct: str) -> int:
        return self.structs[struct].number("byte_size")

    def fields(self, struct: str) -> dict[str, Place]:
        """Where each field lies and what it is, by its path, such as `notification.message`."""
        return dict(self._fields(self.structs[struct], "", 0))

    def _fields(self, struct: Entry, prefix: str, start: int) -> Iterator[tuple[str, Place]]:
        for member in struct.children:
            if member.tag != "member":
                continue
            offset = start + member.number("data_member_location")
            kind = self._plain(self._type_of(member))
            if kind.tag in AGGREGATES:
                yield from self._fields(
                    kind, prefix + member.name + "." * bool(member.name), offset
                )
            else:
                yield prefix + member.name, Place(self._shape(kind), offset)

    def _shape(self, kind: Entry) -> str:
        if kind.tag == "array_type":
            count = kind.children[0].number("upper_bound") + 1
            return f"{count} x {self._shape(self._plain(self._type_of(kind)))}"
        what = "pointer" if kind.tag == "pointer_type" else "value"
        return f"a {what} of {kind.number('byte_size')} bytes"

    def _type_of(self, entry: Entry) -> Entry:
        return self._entries[int(entry.attributes["type"].strip("<>"), 16)]

    def _plain(self, entry: Entry) -> Entry:
        while entry.tag in SEE_THROUGH and "type" in entry.attributes:
            entry = self._type_of(entry)
        return entry
