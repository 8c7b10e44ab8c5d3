"""The manual's links and examples. KERNELIGHT_BUILD names a finished build.

The `console` blocks of a page are a transcript, as in tests/golden. In them, a line of "..." stands
for any lines of output.
"""

import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
sys.path.append(str(SOURCE / "tests/golden"))

import golden  # noqa: E402

BLOCK = re.compile(r"(?ms)^```(\w*)\n(.*?)^```$")
# It hides neither a failure nor the next command.
LEFT_OUT = r"(?:(?!\$ |\[exit ).*\n)*?"


def pages_in(root: Path) -> list[Path]:
    return [root / "README.md", root / "CHANGELOG.md", *sorted(root.glob("docs/**/*.md"))]


def blocks_of(page: Path, language: str) -> str:
    return "".join(code for tag, code in BLOCK.findall(page.read_text("utf-8")) if tag == language)


def prose_of(page: Path) -> str:
    return BLOCK.sub("", page.read_text("utf-8"))


def anchors_of(page: Path) -> list[str]:
    headings = re.findall(r"(?m)^#+ (.*)", prose_of(page))
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


class Links(unittest.TestCase):
    def test_each_leads_somewhere_in_the_installed_copy(self) -> None:
        with tempfile.TemporaryDirectory() as prefix:
            install = ["cmake", "--install", str(golden.BUILD), "--prefix", prefix]
            subprocess.run(install, check=True, stdout=subprocess.DEVNULL)
            root = Path(prefix).resolve() / "share/doc/kernelight"
            self.assertEqual(len(pages_in(root)), len(pages_in(SOURCE)))
            for page in pages_in(root):
                for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?(.*?)\)", prose_of(page)):
                    with self.subTest(page=page.name, path=path, anchor=anchor):
                        target = page.parent / (path or page.name)
                        self.assertTrue(target.is_file())
                        if anchor:
                            self.assertIn(anchor, anchors_of(target))

    def test_the_readme_lists_every_page(self) -> None:
        for page in pages_in(SOURCE)[1:]:
            self.assertIn(f"]({page.relative_to(SOURCE)})", prose_of(SOURCE / "README.md"))


class Examples(unittest.TestCase):
    def test_they_print_what_the_page_shows(self) -> None:
        for page in pages_in(SOURCE):
            with self.subTest(page=page.name):
                printed = golden.replay(page)
                pattern, end = "", 0
                for line in blocks_of(page, "console").splitlines(keepends=True):
                    pattern += LEFT_OUT if line == "...\n" else re.escape(line)
                    if not (match := re.match(pattern, printed)):
                        self.fail(f"The page has\n{line}where this follows:\n{printed[end:]}")
                    end = match.end()
                self.assertTrue(re.fullmatch(pattern, printed), f"The page lacks\n{printed[end:]}")

    def test_a_guide_leaves_only_recording_unchecked(self) -> None:
        for page in SOURCE.glob("docs/guides/*.md"):
            commands = set(re.findall(r"\bkernelight (\w+)", blocks_of(page, "sh")))
            self.assertLessEqual(commands, {"record", "ctl"}, f"{page}: use a console block")


if __name__ == "__main__":
    unittest.main()
