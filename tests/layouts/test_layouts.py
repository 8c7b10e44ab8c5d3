"""The agent is built with one CUPTI's headers and loads the program's CUPTI. This checks what its
sources use, as each release from 13.0 on declares it, against the real headers and libraries of
all the others.

KERNELIGHT_CUPTI_RELEASES names the folder that scripts/fetch-cupti-releases filled.
KERNELIGHT_CUDA_INCLUDES has the build's own header folders, separated by colons.
"""

import csv
import itertools
import os
import re
import subprocess
import sys
import unittest
from collections.abc import Iterator
from pathlib import Path

from abi import Abi

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("KERNELIGHT_BUILD", SOURCE / "build"))
RELEASES = sorted(Path(os.environ["KERNELIGHT_CUPTI_RELEASES"]).glob("*/targets/*-linux"))
SKIPPED = 77
OLDEST_TOOLKIT = 130000

# Only cuptiSubscribe_v2 takes these, and it is called only where it exists.
OF_NEWER_FUNCTIONS = re.compile(r"CUpti_SubscriberParams.*|CUPTI_OLD_SUBSCRIBER_NAME_MIN_LEN")
# Each came with this CUPTI, and older ones make no such calls or records, or refuse the question.
SINCE = {
    "CUpti_ActivityMemcpy6.copyCount": 26,
    "CUpti_ActivityMemDecompress": 26,
    "CUPTI_ACTIVITY_KIND_MEM_DECOMPRESS": 26,
    "CUpti_ActivityDeviceGraphTrace": 26,
    "CUPTI_ACTIVITY_KIND_DEVICE_GRAPH_TRACE": 26,
    "CU_LAUNCH_ATTRIBUTE_PREFERRED_CLUSTER_DIMENSION": 26,
    "cuMemGetDefaultMemPool_params": 130000,
}
# The count of device attributes: the driver refuses those that it does not know.
MAY_DIFFER = {"CU_DEVICE_ATTRIBUTE_MAX", "CUPTI_API_VERSION"}
# The sources name a field like this only of other structs.
NEVER_READ = {("CUdevResource", "sm.flags")}


class Uses:
    """What the sources name. A field counts as used in every struct that has one of its name."""

    def __init__(self) -> None:
        folders = ("cupti_agent", "cupti_host", "viewer_cli/machine")
        paths = [path for folder in folders for path in (SOURCE / folder).rglob("*.[ch]*")]
        text = "\n".join(path.read_text() for path in paths if path.suffix in (".cc", ".h"))
        self.asserting = [path for path in paths if "static_assert" in path.read_text()]
        self.headers = sorted(set(re.findall(r"#include <(cupti\w*\.h|cuda\.h)>", text)))
        code = re.sub(r"(?s)static_assert\(.*?\);", "", re.sub(r"//.*", "", text))
        self.words = set(re.findall(r"\b(?:CU|cu)\w+", code))
        self.fields = set(re.findall(r"(?:\.|->)\s*(\w+)", code))
        self.in_arrays = set(re.findall(r"(?:vector<|array<|sizeof\()\s*(CU\w+)", code))
        # The structs of cupti_host/struct_sizes.h, each with the macro for a release's own size.
        self.own_sizes = {
            name: name + ("Size" if re.search(r"PCSampling|Crc", name) else "_STRUCT_SIZE")
            for name in re.findall(r"(?m)^KLT_ENDS_WITH\((\w+),", code)
        }
        # Where a struct is cut short for an older release: the first field that is left out.
        self.cuts = set(re.findall(r"structSize\s*=\s*offsetof\(\s*(\w+),\s*(\w+)\)", code))
        named = {word for word in self.words if re.fullmatch(r"CUPTI_.*|.*_STRUCT_SIZE", word)}
        self.macros = sorted({*named, *self.own_sizes.values(), "CUPTI_API_VERSION"})
        optional = set(re.findall(r"(\w+)\.exists\(\)", code))
        names = set(re.findall(r"(?m)^\s+KLT_(?:TRACING|COUNTERS)\((\w+)\)", code))
        self.functions = {f"cupti{name}" for name in names - optional}


def struct_filled(name: str, theirs: Abi) -> str:
    """A CUPTI fills the newest version of each activity record, whichever one is read."""
    if not name.startswith("CUpti_Activity"):
        return name
    family = name.rstrip("0123456789")
    versions = [each for each in theirs.structs if each.rstrip("0123456789") == family]
    return max(versions, key=lambda each: int(each.removeprefix(family) or 0), default=name)


def is_too_old(theirs: Abi, name: str) -> bool:
    return theirs.constants["CUPTI_API_VERSION"] < SINCE.get(name, 0)


def struct_differences(uses: Uses, ours: Abi, theirs: Abi) -> Iterator[str]:
    for name in sorted(uses.words & ours.structs.keys()):
        filled = struct_filled(name, theirs)
        if filled not in theirs.structs:
            if not OF_NEWER_FUNCTIONS.fullmatch(name) and not is_too_old(theirs, name):
                yield f"{name} is absent"
            continue
        if name in uses.in_arrays and ours.size(name) != theirs.size(filled):
            yield f"{name} has {theirs.size(filled)} bytes, not {ours.size(name)}"
        fields = theirs.fields(filled)
        for path, place in ours.fields(name).items():
            is_named = set(path.split(".")) <= uses.fields
            is_used = is_named and (name, path) not in uses.cuts | NEVER_READ
            if is_used and fields.get(path) != place and not is_too_old(theirs, f"{name}.{path}"):
                yield f"{name}.{path} is {place}, but in {filled} {fields.get(path, 'absent')}"


def constant_differences(uses: Uses, ours: Abi, theirs: Abi) -> Iterator[str]:
    for name in sorted(uses.words & ours.constants.keys() - MAY_DIFFER):
        value, their_value = ours.constants[name], theirs.constants.get(name)
        if their_value is None:
            if not OF_NEWER_FUNCTIONS.fullmatch(name) and not is_too_old(theirs, name):
                yield f"{name} is absent"
        elif value != their_value:
            yield f"{name} is {their_value}, not {value}"


def refused_sizes(uses: Uses, ours: Abi, theirs_and_earlier: list[Abi]) -> Iterator[str]:
    """A CUPTI takes a struct of its own size, or of an earlier release's."""
    for struct, macro in uses.own_sizes.items():
        taken = {each.constants[macro] for each in theirs_and_earlier if macro in each.constants}
        stated = {ours.constants[f"stated_{struct}"]}
        stated |= {ours.fields(name)[field].offset for name, field in uses.cuts if name == struct}
        if not stated & taken and (taken or not OF_NEWER_FUNCTIONS.fullmatch(struct)):
            yield f"{struct} states {stated} bytes, and is taken with {taken}"


def header_folders() -> dict[int, list[Path]]:
    """Those of the build and of each release, by CUPTI's version, the oldest first."""
    own = [Path(each) for each in os.environ["KERNELIGHT_CUDA_INCLUDES"].split(":")]
    by_version = {}
    for folders in [*([release / "include"] for release in RELEASES), own]:
        text = "".join(
            path.read_text() for each in folders for path in each.glob("cupti_version.h")
        )
        by_version[int(re.findall(r"#define CUPTI_API_VERSION (\d+)", text)[0])] = folders
    return dict(sorted(by_version.items()))


def read_abi(uses: Uses, version: int, folders: list[Path]) -> Abi:
    if version < OLDEST_TOOLKIT:
        return Abi(folders, uses.headers, uses.macros, {})
    stated = {f"stated_{name}": f"klt::StructSize<{name}>::value" for name in uses.own_sizes}
    return Abi(
        [*folders, SOURCE], [*uses.headers, "cupti_host/struct_sizes.h"], uses.macros, stated
    )


def metric_units(cupti: Path | None, metric_set: str) -> dict[str, str]:
    command: list[str | Path] = [BUILD / "bin/kernelight", "metrics", "--format", "csv"]
    text = subprocess.check_output(
        [*command, "--chip", "GH100", "--set", metric_set],
        env={**os.environ, "KERNELIGHT_CUPTI": str(cupti or "")},
        text=True,
    )
    return {row["metric"]: row["unit"] for row in csv.DictReader(text.splitlines())}


class OtherReleases(unittest.TestCase):
    maxDiff = None

    def test_a_build_with_any_toolkit_fits_every_release(self) -> None:
        uses = Uses()
        abis = {
            version: read_abi(uses, version, each) for version, each in header_folders().items()
        }
        builds = {version: abi for version, abi in abis.items() if version >= OLDEST_TOOLKIT}
        # So that a change in how the sources are written cannot leave nothing to compare.
        self.assertGreater(len(builds), 1)
        self.assertGreater(len(uses.own_sizes), 40)
        for (build, ours), (release, theirs) in itertools.product(builds.items(), abis.items()):
            with self.subTest(built_with=build, runs_with=release):
                self.assertGreater(len(uses.words & ours.structs.keys()), 50)
                earlier = [abi for version, abi in abis.items() if version <= release]
                self.assertEqual(list(struct_differences(uses, ours, theirs)), [])
                self.assertEqual(list(constant_differences(uses, ours, theirs)), [])
                self.assertEqual(list(refused_sizes(uses, ours, earlier)), [])

    def test_the_sources_compile_with_any_toolkit(self) -> None:
        """The test above finds names that are gone. That leaves functions, and assertions."""
        sources = [SOURCE / "cupti_host/subscriber_slot.cc", *Uses().asserting]
        for version, folders in header_folders().items():
            if version < OLDEST_TOOLKIT:
                continue
            with self.subTest(version):
                command = [
                    "g++",
                    "-std=c++20",
                    "-fsyntax-only",
                    f"-I{SOURCE}",
                    f"-I{BUILD}/generated",
                ]
                command += [f"-isystem{folder}" for folder in folders]
                subprocess.run([*command, *map(str, sources)], check=True)

    def test_the_functions_that_we_need_are_there(self) -> None:
        functions = Uses().functions
        self.assertIn("cuptiActivityEnable", functions)
        for release in RELEASES:
            with self.subTest(release.parents[1].name):
                command: list[str | Path] = ["nm", "--dynamic", release / "lib/libcupti.so"]
                symbols = set(re.findall(r" T (\w+)", subprocess.check_output(command, text=True)))
                self.assertEqual(functions - symbols, set())

    def test_the_metric_sets_are_found_with_their_units(self) -> None:
        basic, full = metric_units(None, "basic"), metric_units(None, "full")
        for release in RELEASES:
            if release.parents[1].name == "13.2":
                continue  # It cannot be called without a driver.
            with self.subTest(release.parents[1].name):
                theirs = metric_units(release / "lib", "full")
                self.assertLessEqual(basic.keys(), theirs.keys())
                self.assertGreater(len(theirs), 0.95 * len(full))
                # CUPTI 12 has no unit for a few counters, such as those of tensor operations.
                named = [name for name in theirs if theirs[name].split("/")[0] and name in full]
                needed = {name for name in basic if basic[name] and "__ops_path_" not in name}
                self.assertLessEqual(needed, set(named))
                self.assertEqual({n: theirs[n] for n in named}, {n: full[n] for n in named})


if __name__ == "__main__":
    if not RELEASES:
        print("Skipped: run scripts/fetch-cupti-releases first.")
        sys.exit(SKIPPED)
    unittest.main()
