"""Shows the viewer's output in terminals and notebooks."""

import html
import os
import re
from pathlib import Path

_STYLE = re.compile(r"\x1b\[([\d;]*)m")
# They suit light and dark themes alike.
_CSS = {
    "1": "font-weight:bold",
    "2": "opacity:.65",
    "31": "color:#d9423a",
    "32": "color:#2a9147",
    "33": "color:#b67b0b",
    "34": "color:#3f7fe0",
    "35": "color:#ab5bd0",
    "36": "color:#1796a5",
}
_BOX = (
    "font-family:ui-monospace,Menlo,'DejaVu Sans Mono',monospace;line-height:1.25;"
    "white-space:pre;overflow-x:auto"
)
# Jupyter would take what stands between two dollar signs for a formula.
_NO_FORMULAS = "tex2jax_ignore mathjax_ignore"


class Shown:
    """Prints as plain text, and has colours in a notebook."""

    def _styled(self) -> str:
        raise NotImplementedError

    def __str__(self) -> str:
        return _STYLE.sub("", self._styled()).rstrip("\n")

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        # The viewer escapes the control characters of names, so every style is its own.
        first, *rest = _STYLE.split(self._styled().rstrip("\n"))
        parts = [html.escape(first)]
        for codes, text in zip(rest[::2], rest[1::2], strict=True):
            css = ";".join(_CSS[code] for code in codes.split(";") if code in _CSS)
            parts.append(
                f'<span style="{css}">{html.escape(text)}</span>' if css else html.escape(text)
            )
        return f'<pre class="{_NO_FORMULAS}" style="{_BOX}">{"".join(parts)}</pre>'


class Text(Shown):
    """What a command of the viewer printed."""

    def __init__(self, styled: str) -> None:
        self._text = styled

    def _styled(self) -> str:
        return self._text


class Report(os.PathLike[str]):
    """An HTML report. A notebook shows the page itself."""

    def __init__(self, path: Path, owner: object = None) -> None:
        self.path = path
        self._owner = owner  # Of a temporary file.

    def __fspath__(self) -> str:
        return str(self.path)

    def __repr__(self) -> str:
        return f"<kernelight.Report {self.path}>"

    def _repr_html_(self) -> str:
        # Its links would otherwise lead to the notebook's own address.
        base = '<base href="about:srcdoc"><meta'
        page = html.escape(self.path.read_text(encoding="utf-8").replace("<meta", base, 1))
        return (
            '<iframe title="Kernelight report" sandbox="allow-scripts allow-downloads" '
            f'style="width:100%;height:720px;border:1px solid #8884" srcdoc="{page}"></iframe>'
        )
