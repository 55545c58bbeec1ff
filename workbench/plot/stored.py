"""A figure as a cell's output, which needs no kernel and no network once it is there.

A figure is two outputs: a script that draws it, and then its picture, which the script hides. One
output with both would not do: an export that is sanitized picks the script, and then drops it.
"""

import base64
import functools
import gzip
import json
import secrets
import struct
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import plotly.graph_objects as go
from IPython.core.getipython import get_ipython
from IPython.display import display
from markupsafe import Markup
from plotly.io.json import to_json_plotly
from plotly.offline import get_plotlyjs

from workbench.plot import chrome, theme
from workbench.plot.colours import DARK
from workbench.plot.text import plain

Output = dict[str, Any]

MODULE = Path(__file__).with_name("figure.js").read_text("utf-8")
# The bundle is given a `module` of its own, which keeps it away from require.js.
_UNPACK = """if (!globalThis.Plotly) {
  const packed = Uint8Array.from(atob("%s"), (letter) => letter.charCodeAt(0));
  new Response(new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"))).text()
    .then((code) => {
      const module = { exports: {} };
      new Function("module", "exports", "define", code)(module, module.exports);
      globalThis.Plotly ??= module.exports;
    });
}"""
# Jupyter gives a script its `element`. Quarto gives it nothing, and runs it where it stands.
# In JupyterLab `currentScript` may be whichever of its own scripts has just loaded.
_INSERT = """{
  const holder = Object.assign(document.createElement("div"), { innerHTML: %s });
  if (typeof element === "undefined") document.currentScript.after(holder);
  else element.replaceChildren(holder);
}"""


def spec(figure: go.Figure | None, *, clickable: bool = False) -> str:
    """The JSON that figure.js draws."""
    if figure is None:
        return ""
    drawn = theme.restyled(figure)
    heading = drawn["layout"].pop("title", {})
    paper, ink = theme.paper_and_ink(figure)
    drawn |= {"dark": DARK} if paper is None else {"paper": paper, "ink": ink}
    drawn["title"] = plain(heading.pop("text", ""))
    drawn["subtitle"] = plain(heading.get("subtitle", {}).pop("text", ""))
    return str(to_json_plotly(drawn | {"heading": heading, "clickable": clickable}))


def element(figure: go.Figure) -> Markup:
    """HTML that `script` brings to life."""
    return Markup('<wb-figure style="display:block" data-spec="{}"></wb-figure>').format(
        spec(figure)
    )


@functools.cache
def script() -> str:
    code = MODULE.replace("export function", "function")
    code += Path(__file__).with_name("stored.js").read_text("utf-8")
    # Markdown takes a blank line for the end of the HTML, and an indented one for a listing.
    lines = "\n".join(filter(None, map(str.strip, code.splitlines())))
    return f'if (!customElements.get("wb-figure")) {{\n{lines}\n}}'


class Script:
    """An output that runs code and inserts markup, and is blank wherever scripts do not run."""

    def __init__(self) -> None:
        self._name, self._shown = secrets.token_hex(8), False

    def show(self, code: str, markup: str = "") -> None:
        """A second call replaces the first."""
        insert = _INSERT % json.dumps(markup).replace("</", r"<\/") if markup else ""
        self._output = {"application/javascript": code + insert, "text/plain": ""}
        self._html = f"<div>{markup}</div>\n<script>{code}</script>"
        display(self._output, raw=True, display_id=self._name, update=self._shown)
        self._shown = True

    def provide_for_markdown(self) -> None:
        """Markdown leaves out a script and keeps HTML, which it needs only if it has no pictures.

        To find that out starts Chrome, so this comes once the figure is on the page.
        """
        if "text/html" not in self._output and not chrome.makes_stills():
            self._output["text/html"] = self._html
            display(self._output, raw=True, display_id=self._name, update=True)


def pictured(figures: Sequence[go.Figure]) -> tuple[Output, Output]:
    """One output with the figures' pictures, or else words for them; and its metadata."""
    output = {"text/plain": "\n".join(map(theme.description, figures))}
    pictures = [picture for figure in figures if (picture := chrome.still(figure))]
    if len(pictures) == 1:
        size = {"image/png": {"width": theme.width_of(figures[0])}}
        return output | {"image/png": base64.b64encode(pictures[0]).decode()}, size
    if pictures:
        output["image/svg+xml"] = _stacked(pictures)
    elif figures:
        output["text/plain"] += "\n(No picture: Chrome or Chromium makes one as the notebook runs.)"
    return output, {}


def _stacked(pictures: Sequence[bytes]) -> str:
    images, right, bottom = "", 0, 0
    for picture in pictures:
        width, height = struct.unpack(">II", picture[16:24])
        address = f"data:image/png;base64,{base64.b64encode(picture).decode()}"
        images += f'<image y="{bottom}" width="{width}" height="{height}" href="{address}"/>'
        right, bottom = max(right, width), bottom + height
    size = f'width="{theme.BLOG_WIDTH}" viewBox="0 0 {right} {bottom}"'
    return f'<svg xmlns="http://www.w3.org/2000/svg" {size}>{images}</svg>'


def show(figure: go.Figure) -> None:
    library, drawing = send_library(), Script()
    drawing.show(script(), element(figure))
    picture, metadata = pictured([figure])
    # An editor may prefer plotly's own JSON to the picture.
    fitted = theme.fitted(figure, width=theme.width_of(figure))
    for_editors = {"application/vnd.plotly.v1+json": json.loads(to_json_plotly(fitted))}
    display(picture | for_editors, metadata=metadata, raw=True)
    library.provide_for_markdown()
    drawing.provide_for_markdown()


class _Library:
    """An export needs plotly.js in the notebook, once. It lasts until its cell is run again."""

    def __init__(self, shell: Any) -> None:
        self._shell, self._cell = shell, None
        self._sent: Script | None = None
        shell.events.register("pre_run_cell", self._before_cell)

    def _before_cell(self, info: Any) -> None:
        deleted = self._request().get("deletedCells") or []
        if self._cell is not None and self._cell in (info.cell_id, *deleted):
            self._sent = None

    def _request(self) -> dict[str, Any]:
        return self._shell.get_parent().get("metadata", {})

    def send(self) -> Script:
        if self._sent is None:
            packed = gzip.compress(get_plotlyjs().encode(), 6, mtime=0)
            self._sent, self._cell = Script(), self._request().get("cellId")
            self._sent.show(_UNPACK % base64.b64encode(packed).decode())
        return self._sent


_library_of = functools.cache(_Library)


def in_kernel() -> bool:
    return hasattr(get_ipython(), "kernel")


def send_library() -> Script:
    return _library_of(get_ipython()).send()
