"""The promises of docs/compatibility.md. A failure here is mended in the product."""

import json
import subprocess
import tempfile
import unittest

import surface
from surface import FROZEN, SOURCE, run

# As programs that were written for version 0.1 use it.
C_USER = """
#include <kernelight/kernelight.h>
typedef char values[KERNELIGHT_OK == 0 && KERNELIGHT_BAD_OPTIONS == 1 &&
                    KERNELIGHT_ALREADY_RECORDING == 2 && KERNELIGHT_NOT_RECORDING == 3 &&
                    KERNELIGHT_OUTPUT_FAILED == 4 && KERNELIGHT_UNAVAILABLE == 5 &&
                    KERNELIGHT_INTERNAL_ERROR == 6 && sizeof(kernelight_status) == 4 ? 1 : -1];
kernelight_status (*start)(const char*) = kernelight_start;
kernelight_status (*stop)(void) = kernelight_stop;
const char* (*last_error)(void) = kernelight_last_error;
void (*step_begin)(void) = kernelight_step_begin;
void (*step_end)(void) = kernelight_step_end;
"""
CXX_USER = """
kernelight_status Use() {
  const kernelight::ScopedRecording plain, with_options("--set basic");
  const kernelight::ScopedStep step;
  return plain.status();
}
"""


class Promises(unittest.TestCase):
    maxDiff = None

    def test_all_that_was_promised_is_still_there(self) -> None:
        for kind, read in surface.KINDS.items():
            with self.subTest(kind):
                promised = surface.promised(kind)
                self.assertTrue(promised)
                self.assertEqual(list(surface.broken(kind, promised, read())), [])

    def test_frozen_recordings_open_whole(self) -> None:
        promised = surface.promised("recordings")
        with tempfile.TemporaryDirectory() as folder:
            for path in FROZEN.glob("*.klt"):
                with self.subTest(path.name):
                    self.assertIn(f"{path.name}: SHA-256", promised)
                    info = json.loads(run("info", path, "--format", "json").stdout)
                    # One warning for each thing that went wrong on the GPU, and none of the file.
                    warnings = run("timeline", path).stderr.splitlines()
                    self.assertLessEqual(len(warnings), len(info["losses"]) + len(info["notices"]))
                    for command in ("stats", "timeline", "diagnose", "dump"):
                        self.assertEqual(run(command, path).returncode, 0, command)
                    for command, name in (("export", "t.json"), ("report", "t.html")):
                        result = run(command, path, "-f", "-o", f"{folder}/{name}")
                        self.assertEqual(result.returncode, 0, result.stderr)

    def test_the_c_api_keeps_its_types_and_values(self) -> None:
        for language, standard, source in (
            ("c", "c89", C_USER),
            ("c++", "c++11", C_USER + CXX_USER),
        ):
            command = ["gcc", "-fsyntax-only", "-Werror", "-pedantic", f"-std={standard}"]
            command += [f"-I{SOURCE}/cupti_agent/include", "-x", language, "-"]
            result = subprocess.run(command, input=source, text=True, capture_output=True)
            self.assertEqual(result.returncode, 0, result.stderr)

    def test_exit_statuses_keep_their_meanings(self) -> None:
        slower = "diff matmul.klt matmul.klt --match matmul_tiled=matmul_naive --fail-above 5%"
        lines = ["stats matmul.klt", "stats absent.klt", "stats matmul.klt --absent", slower]
        self.assertEqual([run(*line.split()).returncode for line in lines], [0, 1, 2, 3])

    def test_a_change_is_noticed_and_an_addition_is_not(self) -> None:
        for kind, now, breaks in (
            ("flags", ["b", "new", "a"], False),
            ("flags", ["a", "b="], True),
            ("csv", ["a", "b", "new"], False),
            ("csv", ["a", "new", "b"], True),
            ("json", ["a:number", "b", "new"], False),
            ("recordings", ["a", "b", "b"], True),
        ):
            with self.subTest(kind=kind, now=now):
                problems = list(surface.broken(kind, {"s": ["a", "b"]}, {"s": now}))
                self.assertEqual(bool(problems), breaks)
        self.assertTrue(list(surface.broken("json", {"s": ["a:number"]}, {"s": ["a:text"]})))
        self.assertTrue(list(surface.broken("json", {"s": []}, {})))


if __name__ == "__main__":
    unittest.main()
