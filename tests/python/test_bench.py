"""kernelight.bench and compare on the fake GPU, whose kernels last as long as they are told to."""

import itertools
import json
import random
import threading
import unittest
from collections.abc import Callable

import kernelight
from package_case import PackageTest, launch


def noisy(name: str, ns: int, seed: int, spread: float = 0.02) -> Callable[[], None]:
    """As a GPU's timer would give it, in ticks of 32 ns."""
    noise = random.Random(seed)
    return lambda: launch(name, 32 * round(noise.gauss(ns, spread * ns) / 32))


class Bench(PackageTest):
    def test_gaps_and_set_up_are_left_out_and_other_streams_and_threads_are_not(self) -> None:
        def function() -> None:
            launch("main", 3_040)
            threading.Event().wait(0.001)
            thread = threading.Thread(target=launch, args=["hidden", 50_016, 21])
            thread.start()
            thread.join()

        result = kernelight.bench(function, setup=lambda: launch("set_up", 90_016))
        self.assertAlmostEqual(result.median_ns, 53_056, delta=16)
        self.assertEqual(
            [(each.name, each.time_ns, each.launches) for each in result.kernels],
            [("hidden", 50_016, 1), ("main", 3_040, 1)],
        )
        self.assertEqual(result.streams, 2)
        self.assertEqual(json.loads(result.to_json())["median_ns"], result.median_ns)
        self.assertLess(len(result.to_json()), 600)
        self.assertRegex(str(result), r"^53.1 µs ±0.1% on the GPU: .* calls, with cold L2\.\n")

    def test_the_median_lies_between_the_ticks_of_the_timer(self) -> None:
        times = itertools.cycle([2_016, 2_048])
        result = kernelight.bench(lambda: launch("short", next(times)), cache="warm")
        self.assertAlmostEqual(result.median_ns, 2_032, delta=8)
        self.assertEqual(result.cache, "warm")

    def test_warm_up_is_left_out(self) -> None:
        calls = itertools.count()
        result = kernelight.bench(
            lambda: launch("trial", 20_000_032) if next(calls) < 5 else launch("steady")
        )
        self.assertEqual([each.name for each in result.kernels], ["steady"])
        self.assertRegex(result.notes[0], "Left out: 2 calls that warmed up")

    def test_work_that_only_some_calls_have_is_pointed_out(self) -> None:
        names = itertools.cycle(["usual"] * 3 + ["rare"])
        result = kernelight.bench(lambda: launch(next(names)))
        self.assertRegex(result.notes[-1], "differ in their work.*mean is 10.0 µs")

    def test_it_goes_on_until_the_interval_is_tight_or_the_time_is_up(self) -> None:
        result = kernelight.bench(noisy("kernel", 100_000, seed=1, spread=0.03), max_seconds=60)
        self.assertTrue(result.is_tight)
        self.assertEqual(result.streams, 1)
        self.assertLessEqual(result.interval_ns[1] - result.interval_ns[0], 1_020)
        self.assertAlmostEqual(result.median_ns, 100_000, delta=2_000)
        result = kernelight.bench(noisy("kernel", 1_000_000, seed=1, spread=0.2), max_seconds=0.01)
        self.assertFalse(result.is_tight)
        self.assertIn("Raise max_seconds", str(result))

    def test_counters_add_a_verdict_and_leave_the_time_alone(self) -> None:
        result = kernelight.bench(lambda: launch("kernel"), counters="basic")
        self.assertAlmostEqual(result.median_ns, 10_016, delta=16)
        self.assertIsNotNone(result.verdict)

    def test_on_several_streams_unknown_code_is_not_counted_singly(self) -> None:
        def function() -> None:
            launch("consumer")
            launch("producer", stream=21)

        result = kernelight.bench(function, counters="basic")
        self.assertEqual([each.verdict for each in result.kernels], [None, None])
        self.assertRegex(result.notes[0], "only times. On several streams")

    def test_without_permission_for_counters_there_are_still_times(self) -> None:
        script = "print(kernelight.bench(lambda: launch('kernel'), counters='basic'))"
        output = self.python(script, FAKE_CUPTI_FAIL="cuptiRangeProfilerEnable:35").stdout
        self.assertRegex(output, r"(?s)^10.0 µs.*only times.*may not read")

    def test_errors_leave_it_ready_for_the_next_call(self) -> None:
        calls = itertools.count()

        def fails_later() -> None:
            launch("kernel", 20_000_032)
            if next(calls) == 4:
                raise KeyboardInterrupt

        self.assertRaises(KeyboardInterrupt, kernelight.bench, fails_later)
        self.assertRaisesRegex(kernelight.Error, "gave the GPU no work", kernelight.bench, int)
        self.assertRaisesRegex(kernelight.UsageError, "lambda", kernelight.bench, None)
        self.assertRaisesRegex(kernelight.UsageError, "cold", kernelight.bench, int, cache="hot")
        self.assertRaisesRegex(kernelight.UsageError, "basic", kernelight.bench, int, counters="x")
        self.assertRaisesRegex(
            kernelight.UsageError, "0.05", kernelight.compare, int, int, threshold=5
        )
        self.assertEqual(kernelight.bench(lambda: launch("kernel")).kernels[0].launches, 1)


class Compare(PackageTest):
    def test_equal_functions_and_a_slowdown_of_three_percent(self) -> None:
        for ns, verdict in ((20_000, "within noise"), (20_600, "slower"), (19_400, "faster")):
            old, new = noisy("kernel", 20_000, seed=1), noisy("kernel", ns, seed=2)
            result = kernelight.compare(old, new, max_seconds=60)
            self.assertEqual(result.verdict, verdict, result)
            self.assertAlmostEqual(result.speedup, 20_000 / ns, delta=0.01)
        self.assertEqual(kernelight.compare(old, new, threshold=0.1).verdict, "within noise")

    def test_a_clock_that_drifts_is_no_change(self) -> None:
        calls = itertools.count()

        def function() -> None:
            launch("kernel", 50_016 + 96 * next(calls))

        self.assertEqual(kernelight.compare(function, function).verdict, "within noise")

    def test_a_change_of_less_than_a_tick_of_a_coarse_timer(self) -> None:
        def ticking(ticks: float, seed: int) -> Callable[[], None]:
            phase = random.Random(seed)
            return lambda: launch("kernel", 1024 * int(ticks + phase.random()))

        old, new = ticking(10, seed=1), ticking(10.35, seed=2)
        # Warm, because the fake's kernel that empties L2 keeps to no tick.
        result = kernelight.compare(old, new, cache="warm", max_seconds=60)
        self.assertTrue(result.is_slower, result)
        self.assertAlmostEqual(1 / result.speedup, 1.035, delta=0.015)

    def test_a_warm_cache_holds_the_functions_own_data(self) -> None:
        cached = [""]

        def reading(data: str, cold_ns: int) -> Callable[[], None]:
            def function() -> None:
                launch("kernel", 10_016 if cached[0] == data else cold_ns)
                cached[0] = data

            return function

        result = kernelight.compare(reading("a", 20_032), reading("b", 90_016), cache="warm")
        self.assertEqual((result.verdict, result.is_tight), ("within noise", True))
        self.assertAlmostEqual(result.new.median_ns, 10_016, delta=16)

    def test_it_says_why(self) -> None:
        def unfused() -> None:
            launch("product", 40_032)
            launch("bias", 10_016)
            launch("bias", 10_016)

        result = kernelight.compare(unfused, lambda: launch("product", 44_032))
        self.assertTrue(result.is_faster and not result.is_slower)
        self.assertEqual(
            result.reasons,
            ["bias is gone, and took 20.0 µs.", "product takes 44.0 µs where it took 40.0 µs."],
        )
        self.assertEqual(str(result).splitlines()[0], "Faster: 60.1 µs → 44.0 µs, 1.36× as fast.")
        self.assertRaisesRegex(TypeError, "is_faster", bool, result)


if __name__ == "__main__":
    unittest.main()
