"""Runs tour.ipynb from top to bottom, and uses its output in a browser.

It leaves a screenshot in the build folder, as tests/notebook.png.
"""

import os
import subprocess
import unittest
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from nbconvert import HTMLExporter

from package_case import SOURCE, PackageTest


class Notebook(PackageTest):
    def test_each_cell_shows_html(self) -> None:
        notebook = nbformat.read(Path(__file__).with_name("tour.ipynb"), as_version=4)
        NotebookClient(notebook, kernel_name="python3").execute()
        for cell in notebook.cells[1:]:
            (output,) = cell.outputs
            self.assertIn("text/html", output.get("data", output))
        (lines,) = (cell.outputs[0].data for cell in notebook.cells if cell.id == "lines")
        self.assertIn('launch("scale<float>", 2_000_032)', lines["text/plain"])
        page = self.folder / "tour.html"
        page.write_text(HTMLExporter().from_notebook_node(notebook)[0])
        screenshot = Path(os.environ["KERNELIGHT_BUILD"], "tests/notebook.png")
        subprocess.run(
            ["node", SOURCE / "tests/report/notebook.js", page, screenshot],
            env={**os.environ, "LD_LIBRARY_PATH": ""},
            check=True,
        )


if __name__ == "__main__":
    unittest.main()
