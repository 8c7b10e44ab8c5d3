"""kernelight.record on the fake GPU."""

import gc
import os
import subprocess
import sys
import threading
import unittest
import warnings
from pathlib import Path

import kernelight
from package_case import KERNELIGHT, PackageTest, launch


def kernels(trace: kernelight.Trace) -> dict[str, int]:
    return {row["name"]: row["count"] for row in trace.table("cuda_gpu_kern_sum").to_pylist()}


class Recording(PackageTest):
    def test_again_and_again_and_each_has_only_its_own(self) -> None:
        recording = kernelight.record()
        descriptors = []
        for turn in range(1, 6):
            launch("between")
            with recording as trace:
                for _ in range(turn):
                    launch("inside")
                thread = threading.Thread(target=launch, args=["on_a_thread"])
                thread.start()
                thread.join()
            self.assertEqual(kernels(trace), {"inside": turn, "on_a_thread": 1})
            descriptors.append(len(os.listdir("/proc/self/fd")))
        self.assertEqual(descriptors[1], descriptors[-1])
        self.assertIn("test_recording.py", str(trace.show("stats", "--report=python_tree")))

    def test_counters_in_a_process_that_has_used_cuda(self) -> None:
        launch("earlier")
        options = ["--replay-mode=launches"]
        with kernelight.record(counters="basic", kernel="wanted", options=options) as trace:
            for _ in range(15):
                launch("wanted")
                launch("other")
        with self.assertWarnsRegex(kernelight.TraceWarning, "without times"):
            (row,) = trace.table("counters").to_pylist()
        self.assertEqual((row["kernel"], row["missing_passes"]), ("wanted", 0))

    def test_older_code_is_counted_so_that_it_may_wait(self) -> None:
        launch("older")
        with kernelight.record(counters="basic") as trace:
            for _ in range(20):
                launch("older")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", kernelight.TraceWarning)
            self.assertIn("[launch of older]", str(trace.show("counters")))

    def test_a_temporary_trace_goes_with_its_object_and_its_results_stay(self) -> None:
        with kernelight.record() as trace:
            launch("kernel")
            self.assertRaisesRegex(kernelight.Error, "after the `with` block", trace.diagnose)
        path, diagnosis = trace.path, trace.diagnose()
        del trace
        gc.collect()
        self.assertFalse(path.parent.exists())
        self.assertIn("Wall time", str(diagnosis))

    def test_names_of_files(self) -> None:
        folder = self.folder / "100% 'odd' $folder"
        folder.mkdir()
        os.chdir(folder)
        for name, expected in {
            "a b": "a b.klt",
            "run%n.klt": "run1.klt",
            "-x.klt": "-x.klt",
        }.items():
            with kernelight.record(name) as trace:
                os.chdir(self.folder)
                launch("kernel")
            self.assertEqual((trace.path, kernels(trace)), (folder / expected, {"kernel": 1}))
            os.chdir(folder)
        with self.assertRaisesRegex(kernelight.OutputError, "exists.*overwrite=True"):
            kernelight.record("-x.klt").__enter__()
        with kernelight.record(Path("-x.klt"), overwrite=True) as trace:
            launch("newer")
        self.assertEqual(kernels(trace), {"newer": 1})

    def test_an_exception_or_ctrl_c_leaves_a_whole_trace(self) -> None:
        for ending in ("1 / 0", "signal.raise_signal(signal.SIGINT)", "sys.exit(3)"):
            result = self.python(f"""
                import signal, sys
                with kernelight.record():
                    launch("last")
                    {ending}
            """)
            self.assertNotEqual(result.returncode, 0)
            trace = kernelight.open(result.stderr.splitlines()[0].split()[-1])
            self.assertEqual(kernels(trace), {"last": 1})
            self.assertEqual(trace.table("processes")["state"].to_pylist(), ["complete"])

    def test_a_forked_child_leaves_the_parents_trace_alone(self) -> None:
        result = self.python("""
            import os, sys
            with kernelight.record() as trace:
                launch("before")
                if os.fork() == 0:
                    sys.exit()
                os.wait()
                launch("after")
            print(trace.table("cuda_gpu_kern_sum").num_rows)
        """)
        self.assertEqual(result.stdout, "2\n", result.stderr)
        self.assertEqual(list(self.folder.glob("kernelight-*")), [])

    def test_the_process_gets_no_protobuf_abseil_or_cuda_from_the_import(self) -> None:
        maps = self.python("print(open('/proc/self/maps').read())").stdout
        self.assertIn("libkernelight.so", maps)
        self.assertNotRegex(maps, "protobuf|absl|libcuda|libcupti|arrow")


class Errors(PackageTest):
    def test_a_nested_recording_leaves_the_outer_one_whole(self) -> None:
        with kernelight.record() as trace:
            with self.assertRaisesRegex(kernelight.AlreadyRecordingError, "outer record"):
                kernelight.record().__enter__()
            with self.assertRaises(kernelight.AlreadyRecordingError):
                kernelight.bench(lambda: launch("refused"))
            launch("kernel")
        self.assertEqual(kernels(trace), {"kernel": 1})

    def test_under_the_record_command(self) -> None:
        script = "import kernelight; kernelight.record().__enter__()"
        command = [str(KERNELIGHT), "record", "--", sys.executable, "-c", script]
        errors = subprocess.run(command, capture_output=True, text=True).stderr
        self.assertRegex(errors, "AlreadyRecordingError: .*`kernelight record`")

    def test_what_the_machine_lacks(self) -> None:
        for variables, expected in (
            ({"LD_LIBRARY_PATH": "", "CUDA_VISIBLE_DEVICES": ""}, "NoGpuError: .*driver"),
            ({"FAKE_CUDA_DEVICES": "0"}, "NoGpuError: .*CUDA_VISIBLE_DEVICES"),
            ({"FAKE_CUPTI_HOLDER": "Kineto"}, "OtherProfilerError: .*Kineto"),
            ({"KERNELIGHT_CUPTI": "/none"}, "CuptiError: .*KERNELIGHT_CUPTI"),
        ):
            for call in ("record().__enter__()", "bench(lambda: None)"):
                errors = self.python(f"kernelight.{call}", **variables).stderr
                self.assertRegex(errors.splitlines()[-1], f"^kernelight.{expected}")

    def test_wrong_options(self) -> None:
        with self.assertRaisesRegex(kernelight.UsageError, "basic"):
            kernelight.record(counters="basci").__enter__()
        self.assertRaisesRegex(kernelight.UsageError, "list", kernelight.record, options="-t nvtx")


if __name__ == "__main__":
    unittest.main()
