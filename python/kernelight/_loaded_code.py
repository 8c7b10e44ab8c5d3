"""The machine code of the user's kernels, which has their lines and shows whether they can wait.

CUPTI shows code only as it is loaded, and that was before the recording began.
"""

import gc
import os
import re
import struct
import sys
from collections.abc import Iterator
from pathlib import Path

_FAT_BINARY_MAGIC = 0xBA55ED50
# Frameworks and NVIDIA's libraries have no line tables, and are slow to load.
_NOT_THE_USERS = re.compile(rb"-packages/(torch|nvidia|jaxlib|jax_\w+)/")
_LARGEST_EXTENSION_BYTES = 64 << 20


def _of_triton() -> Iterator[bytes]:
    compiled = getattr(sys.modules.get("triton.compiler.compiler"), "CompiledKernel", None)
    if compiled is None:
        return
    for each in gc.get_objects():
        if type(each) is compiled and getattr(each, "module", None) is not None:
            yield each.asm["cubin"]


def _section(library: Path, wanted: bytes) -> bytes:
    with library.open("rb") as file:

        def read(offset: int, size: int) -> bytes:
            file.seek(offset)
            return file.read(size)

        table, entry_size, count, names_index = struct.unpack("<40xQ10x3H", read(0, 64))
        sections = [
            struct.unpack("<I20x2Q", read(table + i * entry_size, 40)) for i in range(count)
        ]
        names = read(*sections[names_index][1:])
        found = (each[1:] for each in sections if names.startswith(wanted + b"\0", each[0]))
        return read(*next(found, (0, 0)))


def _fat_binaries(section: bytes) -> Iterator[bytes]:
    start = 0
    while start + 16 <= len(section):
        magic, header_size, size = struct.unpack_from("<I2xHQ", section, start)
        if magic != _FAT_BINARY_MAGIC:
            start += 8  # Padding.
            continue
        yield section[start : start + header_size + size]
        start += max(header_size + size, 8)


def _of_extensions() -> Iterator[bytes]:
    mappings = (line.split(None, 5) for line in Path("/proc/self/maps").read_bytes().splitlines())
    names = {words[5] for words in mappings if len(words) == 6 and words[5].endswith(b".so")}
    for library in (Path(os.fsdecode(name)) for name in names if not _NOT_THE_USERS.search(name)):
        try:
            if library.stat().st_size <= _LARGEST_EXTENSION_BYTES:
                yield from _fat_binaries(_section(library, b".nv_fatbin"))
        except (OSError, IndexError, struct.error):
            continue  # Its kernels then have no lines, which the result says.


def loaded_code() -> Iterator[bytes]:
    yield from _of_triton()
    yield from _of_extensions()
