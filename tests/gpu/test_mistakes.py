"""`diagnose` on the scripts in workloads/mistakes. Prints estimates beside measured gains."""

import importlib.util
import json
import sys
import tempfile
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import ClassVar, NamedTuple

from tools import GPU_LOCK, KERNELIGHT, ROOT, Row, Word, in_turn, run

SCRIPTS = ROOT / "workloads/mistakes"

# The ways to run a script, by the end of the names of their files.
WAYS: dict[str, list[str]] = {
    "": [],
    "_fixed": ["--fix", "all"],
    ".gains": ["--gains", "--steps=5"],
}
# The noise of these would drown the other mistakes of their script. So those are measured without
# them, and estimated from a recording without them.
UNEVEN = {"train_llama": ["collect", "collate"], "train_vision": ["checkpoint", "workers"]}


class Mistake(NamedTuple):
    script: str
    name: str
    rule: str
    line: str  # A piece of its text.


MISTAKES = [
    Mistake("train_llama", "vocabulary", "misaligned_gemm", "model(ids"),
    Mistake("train_llama", "collate", "input_pipeline", "enumerate(loader)"),
    Mistake("train_llama", "optimizer", "unfused_optimizer", "optimizer.step()"),
    Mistake("train_llama", "norms", "needless_sync", ".item()"),
    Mistake("train_llama", "collect", "host_pause", "gc.collect()"),
    Mistake("train_llama", "empty_cache", "allocation_in_loop", "empty_cache()"),
    Mistake("train_vision", "workers", "input_pipeline", "enumerate(loader)"),
    Mistake("train_vision", "pinning", "pageable_copy", "images.to("),
    Mistake("train_vision", "layout", "layout_copies", "model(images"),
    Mistake("train_vision", "average", "unfused_optimizer", "average.copy_("),
    Mistake("train_vision", "checkpoint", "host_pause", "torch.save("),
    Mistake("score_texts", "tf32", "tensor_cores_unused", "self."),
    Mistake("score_texts", "gelu", "unfused_elementwise", "torch.tanh("),
    Mistake("score_texts", "positions", "repeated_transfers", "self.positions.to("),
    Mistake("score_texts", "norm", "unfused_elementwise", "x.mean("),
    Mistake("score_texts", "transpose", "layout_copies", ".contiguous()"),
    Mistake("score_texts", "scores", "needless_sync", ".item()"),
    Mistake("train_compiled", "tf32", "tensor_cores_unused", "model(inputs)"),
    Mistake("train_compiled", "rows", "small_copies", "copy_(fresh[i])"),
    Mistake("train_compiled", "statistics", "gpu_idle", "abs(a - b)"),
    Mistake("train_compiled", "log", "host_pause", "json.dump("),
    Mistake("train_jax", "precision", "tensor_cores_unused", "loss_and_gradients(layers"),
    Mistake("train_jax", "update", "unfused_optimizer", "jax.tree.map("),
    Mistake("train_jax", "jit", "host_pause", "jax.jit(lambda mean, loss, n"),
    Mistake("train_jax", "batches", "input_pipeline", "random.gamma("),
]


def finding_of(mistake: Mistake, diagnosis: Row) -> Row | None:
    for finding in diagnosis["findings"]:
        source = finding.get("source", {})
        is_at_line = source.get("file", "").endswith(f"{mistake.script}.py") and (
            mistake.line in source.get("text", "")
        )
        if finding["rule"] == mistake.rule and is_at_line:
            return dict(finding)
    return None


def gain_ms(mistake: Mistake, finding: Row, times: Row) -> float:
    """A hidden mistake's estimate holds once others are fixed, so it is compared with that."""
    return float(times[f"{mistake.name} {'last' if 'hidden_by' in finding else 'first'}"])


def diagnose(trace: Path) -> Row:
    return dict(json.loads(run(KERNELIGHT, "diagnose", "--format=json", trace).stdout))


@unittest.skipUnless(
    all(importlib.util.find_spec(name) for name in ("jax", "torchvision", "transformers")),
    "jax, torchvision or transformers is not installed",
)
class Mistakes(unittest.TestCase):
    folder: ClassVar[Path]

    @classmethod
    def setUpClass(cls) -> None:
        folder = tempfile.TemporaryDirectory()
        cls.addClassCleanup(folder.cleanup)
        cls.folder = Path(folder.name)

        variables = {
            "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
            "JAX_COMPILATION_CACHE_DIR": str(cls.folder / "jax"),
        }

        def fill_cache(script: str, arguments: list[str]) -> None:
            """Compiles while the other runs import."""
            command: list[Word] = [sys.executable, SCRIPTS / f"{script}.py", "--steps=1"]
            run("flock", "--shared", GPU_LOCK, *command, *arguments, variables=variables)

        def start(script: str, way: str, arguments: list[str]) -> None:
            command = in_turn(SCRIPTS / f"{script}.py", *arguments)
            if way != ".gains":
                trace = cls.folder / f"{script}{way}.klt"
                command = [KERNELIGHT, "record", "-o", trace, "--", *command]
            output = run(*command, variables=variables).stdout
            (cls.folder / f"{script}{way or '.txt'}").write_text(output)

        scripts = {mistake.script for mistake in MISTAKES}
        runs = [(script, *way) for script in scripts for way in WAYS.items()]
        runs += [(script, "_even", ["--fix", *names]) for script, names in UNEVEN.items()]
        compiled = [(s, WAYS[w]) for s in ("train_compiled", "train_jax") for w in ("", "_fixed")]
        with ThreadPoolExecutor(len(compiled) + len(runs)) as pool:
            futures = [pool.submit(fill_cache, *arguments) for arguments in compiled]
            for each in futures + [pool.submit(start, *arguments) for arguments in runs]:
                each.result()

    def test_each_mistake_gets_its_rule_and_line_and_most_their_gain(self) -> None:
        close = 0
        for mistake in MISTAKES:
            with self.subTest(mistake):
                finding = finding_of(mistake, diagnose(self.folder / f"{mistake.script}.klt"))
                assert finding is not None
                if mistake.name not in UNEVEN.get(mistake.script, [mistake.name]):
                    even = diagnose(self.folder / f"{mistake.script}_even.klt")
                    finding = finding_of(mistake, even) or finding
                output = (self.folder / f"{mistake.script}.gains").read_text()
                measured = gain_ms(mistake, finding, json.loads(output.splitlines()[-1]))
                estimate = finding["saved_per_step_ns"] / 1e6
                close += measured / 2 <= estimate <= 2 * measured
                hidden = ", hidden" if "hidden_by" in finding else ""
                print(f"{mistake[:3]}: {estimate:.1f} ms, measured {measured:.1f}{hidden}")
        self.assertGreaterEqual(close, 3 / 4 * len(MISTAKES))

    def test_the_fixed_scripts_get_none_of_those_findings(self) -> None:
        for mistake in MISTAKES:
            fixed = diagnose(self.folder / f"{mistake.script}_fixed.klt")
            self.assertIsNone(finding_of(mistake, fixed), mistake)
