"""What people install, used outside the checkout. KERNELIGHT_BUILD names a finished build."""

import csv
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("KERNELIGHT_BUILD", SOURCE / "build"))


class InAFolder(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory(prefix="kernelight-test-")
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        self.environment = {**os.environ, "KERNELIGHT_BUILD": str(BUILD)}

    def call(self, *command: str | Path) -> str:
        result = subprocess.run(
            command, cwd=self.folder, env=self.environment, capture_output=True, text=True
        )
        self.assertEqual(result.returncode, 0, f"{command}\n{result.stdout}{result.stderr}")
        return result.stdout

    def install(self) -> Path:
        self.call("cmake", "--install", BUILD, "--prefix", "installed")
        return self.folder / "installed"

    def use_fake_gpu(self) -> None:
        self.environment["LD_LIBRARY_PATH"] = str(BUILD / "tests/fake")
        self.environment["KERNELIGHT_CUPTI"] = str(BUILD / "tests/fake/libcupti.so.13")

    def build_consumer(self, *options: str) -> None:
        shutil.copytree(SOURCE / "tests/package", self.folder / "project", dirs_exist_ok=True)
        self.call("cmake", "-S", "project", "-B", "app", "-G", "Ninja", *options)
        self.call("cmake", "--build", "app", "--parallel", "2")
        self.use_fake_gpu()
        (self.folder / "consumer.klt").unlink(missing_ok=True)
        self.call(self.folder / "app/consumer")

    def commit_sources(self) -> str:
        """The URL of a repository of the sources as they are now, committed or not."""
        git = ["git", "--git-dir", "repository", "-c", "user.name=t", "-c", "user.email=t@t"]
        self.call("git", "init", "--quiet", "--bare", "--initial-branch", "main", "repository")
        self.call(*git, "--work-tree", SOURCE, "add", "--all")
        self.call(*git, "--work-tree", SOURCE, "commit", "--quiet", "--message", "Sources")
        return (self.folder / "repository").as_uri()

    def expect_pip_to_install(self, package: str | Path, version: str) -> None:
        """Into a fresh environment, where the package then reads and records."""
        fetched = SOURCE / f"build/pythons/{version}/bin/python"
        folder = self.folder / f"environment {version}"
        self.call(fetched if fetched.exists() else sys.executable, "-m", "venv", folder)
        self.call(folder / "bin/python", "-m", "pip", "install", "--no-index", package)
        trace = SOURCE / "tests/recordings/stalls/needless_sync.klt"
        script = (
            "import ctypes, kernelight\n"
            f"print(kernelight.open('{trace}').diagnose().findings[0].rule)\n"
            "print(kernelight.bench(lambda: ctypes.CDLL('libcuda.so.1').FakeLaunch(b'timed')))"
        )
        # CUPTI is only where the wheels of PyTorch and JAX have it.
        self.use_fake_gpu()
        (packages,) = folder.glob("lib/python3*/site-packages")
        (packages / "nvidia/cu13/lib").mkdir(parents=True)
        shutil.copy(self.environment.pop("KERNELIGHT_CUPTI"), packages / "nvidia/cu13/lib")
        doctor = self.call(folder / "bin/kernelight", "doctor", "--format=json")
        self.assertIn(f"{packages}/nvidia", doctor)
        self.assertRegex(self.call(folder / "bin/python", "-c", script), "(?s)needless_sync.*timed")
        self.expect_recording_cli(folder / "bin/kernelight")

    def expect_working_cli(self, cli: Path) -> None:
        """It reads what the consumer recorded, and finds its agent to record for itself."""
        info = json.loads(self.call(cli, "info", "consumer.klt", "--format", "json"))
        self.assertEqual(info["processes"][0]["state"], "complete")
        self.expect_recording_cli(cli)

    def expect_recording_cli(self, cli: Path) -> None:
        self.call(cli, "record", "-f", "-o", "t.klt", BUILD / "tests/fake_program", "launch:added")
        self.assertIn("added", self.call(cli, "stats", "t.klt"))


class Packages(InAFolder):
    def test_the_tarball_the_deb_and_the_wheel_work_and_hold_nothing_of_nvidias(self) -> None:
        tarball = self.call(SOURCE / "scripts/package", "--from", BUILD, "--to", "dist").strip()
        (self.folder / "any place").mkdir()
        self.call("tar", "-xf", tarball, "-C", "any place", "--strip-components", "1")
        prefixes = [self.folder / "any place"]
        if shutil.which("dpkg-deb"):
            (deb,) = self.folder.glob("dist/*.deb")
            self.assertRegex(self.call("dpkg-deb", "--field", deb, "Depends"), r"libc6 \(>= 2\.\d+")
            self.call("dpkg-deb", "--extract", deb, "root")
            self.assertTrue((self.folder / "root/usr/share/zsh/vendor-completions").is_dir())
            prefixes.append(self.folder / "root/usr")
        for prefix in prefixes:
            with self.subTest(prefix.name):
                shutil.rmtree(self.folder / "app", ignore_errors=True)
                self.build_consumer(f"-DCMAKE_PREFIX_PATH={prefix}")
                self.expect_working_cli(prefix / "bin/kernelight")
                self.expect_only_ours(prefix)
        (wheel,) = self.folder.glob("dist/*-py3-none-manylinux_2_*.whl")
        for version in ("3.10", "3.14"):
            self.expect_pip_to_install(wheel, version)

    def test_a_program_that_needs_a_newer_glibc_is_refused(self) -> None:
        with self.assertRaisesRegex(AssertionError, r"kernelight needs glibc 2.\d+, .* than 2.17"):
            self.call(
                SOURCE / "scripts/package", "--from", BUILD, "--glibc", "2.17", "--to", "dist"
            )
        self.assertFalse((self.folder / "dist").exists())

    def expect_only_ours(self, prefix: Path) -> None:
        files = [path for path in prefix.rglob("*") if path.is_file()]
        programs = [path for path in files if path.read_bytes().startswith(b"\x7fELF")]
        self.assertCountEqual(
            [path.name for path in programs],
            ["kernelight", "libkernelight.so", "libnccl-profiler.so"],
        )
        for program in programs:
            self.assertNotIn("fatbin", self.call("readelf", "--sections", "--wide", program))
        names = {path.name for path in files}
        self.assertLessEqual({"LICENSE", "NOTICE", "trace.proto", "_kernelight"}, names)
        if shutil.which("dpkg-query"):
            self.assertLessEqual({"LGPL-3", "GPL-3"}, names)
            self.assertLessEqual({f"{name}.copyright" for name in self.linked_packages()}, names)

    def linked_packages(self) -> set[str]:
        """From the link line, so that a new library cannot come without its notice."""
        link = (BUILD / "build.ninja").read_text().split("\nbuild bin/kernelight:")[1]
        archives = set(re.findall(r"/usr/\S+\.a\b", link.split("\n\n")[0]))
        owners = self.call("dpkg-query", "--search", *archives).splitlines()
        return {line.split(":")[0].replace("libelf", "libdw") for line in owners}


class FromGit(InAFolder):
    def test_fetch_content_gives_the_agent_and_on_request_the_cli(self) -> None:
        absent = [f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in ("Protobuf", "absl")]
        self.build_consumer(
            f"-DKERNELIGHT_URL={self.commit_sources()}",
            f"-DCMAKE_CXX_COMPILER_LAUNCHER={SOURCE / 'tests/package/reuse_object.py'}",
            *absent,
        )
        cli = self.folder / "app/_deps/kernelight-build/bin/kernelight"
        self.assertFalse(cli.exists())
        self.build_consumer("-DKERNELIGHT_AGENT_ONLY=OFF", "-UCMAKE_DISABLE_FIND_PACKAGE_*")
        self.expect_working_cli(cli)

    def test_pip_builds_the_package(self) -> None:
        launcher = SOURCE / "tests/package/reuse_object.py"
        self.environment["CMAKE_ARGS"] = shlex.join(
            ["-DKERNELIGHT_PCH=OFF", f"-DCMAKE_CXX_COMPILER_LAUNCHER={launcher}"]
        )
        self.expect_pip_to_install(f"git+{self.commit_sources()}", "3.12")


class Completion(InAFolder):
    CASES = {
        "expo": ["export"],
        "export a.klt --to ": ["chrome", "pprof", "sqlite"],
        "diff --format m": ["markdown"],
        "record --set ba": ["basic"],
        "record -q --launch-c": ["--launch-count"],
        "stats -r nvtx_sum,cuda_api_s": ["nvtx_sum,cuda_api_sum"],
    }

    def setUp(self) -> None:
        super().setUp()
        prefix = self.install()
        self.share = prefix / "share"
        self.environment["PATH"] = f"{prefix / 'bin'}:{os.environ['PATH']}"
        self.environment["HOME"] = str(self.folder)
        (self.folder / "trace.klt").touch()

    def test_every_flag_in_the_help_is_offered(self) -> None:
        for line in self.call("kernelight", "__complete", "").splitlines():
            command = line.split("\t")[0]
            options = self.call("kernelight", command, "--help").split("Options:")[1]
            offered = self.call("kernelight", "__complete", command, "--").split()
            for flag in re.findall(r"(?m)^  (?:-\w, )?(--[\w-]+)", options):
                self.assertIn(flag, offered, command)

    def test_bash(self) -> None:
        def complete(*words: str) -> list[str]:
            script = (
                f"source {self.share}/bash-completion/completions/kernelight\n"
                "compopt() { COMPREPLY+=(FILES); }\n"
                f"COMP_WORDS=(kernelight {shlex.join(words)}) COMP_CWORD={len(words)}\n"
                '_kernelight kernelight "${COMP_WORDS[-1]}"; echo "${COMPREPLY[@]}"'
            )
            return sorted(self.call("bash", "-c", script).split())

        for line, expected in self.CASES.items():
            self.assertEqual(complete(*line.split(" ")), expected, line)
        self.assertEqual(complete("stats", "--format", "=", "j"), ["json"])
        self.assertEqual(complete("stats", "tr"), ["FILES"])
        self.assertEqual(complete("record", "./app", "--s"), ["FILES"])
        self.assertIn("kernelight", complete("record", "-o", "t", "kernelig"))

    @unittest.skipUnless(shutil.which("fish"), "fish is not installed")
    def test_fish(self) -> None:
        script = f"source {self.share}/fish/vendor_completions.d/kernelight.fish"
        more = {"stats --format=j": ["--format=json"], "stats tr": ["trace.klt"]}
        for line, expected in (self.CASES | more).items():
            lines = self.call("fish", "-N", "-c", f"{script}; complete -C 'kernelight {line}'")
            self.assertEqual(sorted(x.split("\t")[0] for x in lines.splitlines()), expected, line)

    @unittest.skipUnless(shutil.which("zsh"), "zsh is not installed")
    def test_zsh(self) -> None:
        # It completes only at a terminal: a line is typed there, and a stand-in notes what ran.
        (self.folder / ".zshrc").write_text(
            f"fpath=({self.share}/zsh/site-functions $fpath); autoload compinit; compinit -u -D\n"
            "note() { print -r -- $BUFFER >> typed; BUFFER= }; zle -N note; bindkey '^T' note\n"
        )
        lines = ["expo", "stats --format=j", "stats -r nvtx_sum,cuda_api_s", "stats tr"]
        keys = "".join(f"kernelight {line}\t\x14" for line in lines)
        self.call(
            "zsh",
            "-fc",
            "zmodload zsh/zpty; zpty shell zsh -di; zpty -r shell _ '*\x1b\\[?2004h*'\n"
            f"zpty -w shell {shlex.quote(keys)}exit; zpty -r shell >/dev/null; true",
        )
        self.assertEqual(
            [line.split()[-1] for line in (self.folder / "typed").read_text().splitlines()],
            ["export", "--format=json", "nvtx_sum,cuda_api_sum", "trace.klt"],
        )


class TraceFormatExample(InAFolder):
    def test_it_agrees_with_stats(self) -> None:
        page = (SOURCE / "docs/trace-format.md").read_text()
        (example,) = re.findall(r"(?s)```python\n(.*?)```", page)
        self.assertLessEqual(len(example.splitlines()), 20)
        (self.folder / "kernel_times.py").write_text(example)
        prefix = self.install()
        self.call("protoc", f"-I{prefix}/share/kernelight", "--python_out=.", "trace.proto")
        # Twice over, since a chunk that is seen twice counts once.
        trace = self.folder / "twice.klt"
        trace.write_bytes(2 * (SOURCE / "tests/recordings/stalls/straggler_rank.klt").read_bytes())

        # Debian's python3-protobuf is for Debian's Python, which need not be first on the PATH.
        python = "/usr/bin/python3" if Path("/etc/debian_version").exists() else "python3"
        lines = self.call(python, "kernel_times.py", trace).splitlines()
        report = ["--format", "csv", "-r", "cuda_gpu_kern_sum:mangled"]
        rows = csv.DictReader(
            self.call(prefix / "bin/kernelight", "stats", trace, *report).splitlines()
        )
        self.assertTrue(lines)
        self.assertEqual(
            [line.split() for line in lines],
            [[row["Total Time (ns)"], row["Instances"], row["Name"]] for row in rows],
        )


if __name__ == "__main__":
    unittest.main()
