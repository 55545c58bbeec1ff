"""Draws a figure in a notebook.

An anywidget that takes over two seconds to start, as on a busy machine, drops every later message
from the kernel. So a view is never sent one: its figure travels in a hidden stock widget.
plotly.js comes from the installed package, once for each kernel, so no network is needed.
"""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import anywidget
import ipywidgets as ipw
import plotly.graph_objects as go
import traitlets
from plotly.io.json import to_json_plotly
from plotly.offline import get_plotlyjs

from workbench.plot.colours import DARK
from workbench.plot.text import plain

_HERE = Path(__file__).parent


class _Library(anywidget.AnyWidget):
    """Never shown. It is pushed, not asked for, so that figures draw while the kernel is busy."""

    _esm = (_HERE / "library.js").read_text(encoding="utf-8")
    source = traitlets.Bytes().tag(sync=True)


_library: _Library | None = None


def _send_library() -> None:
    global _library
    if _library is None or _library.comm is None:
        _library = _Library(source=get_plotlyjs().encode())


class FigureView(anywidget.AnyWidget):
    """A figure that follows the page's theme and width. `show` replaces it in place."""

    _esm = (_HERE / "view.js").read_text(encoding="utf-8")
    _css = (_HERE / "view.css").read_text(encoding="utf-8")
    carrier_id = traitlets.Unicode().tag(sync=True)
    dark_colours = traitlets.Unicode(json.dumps(DARK)).tag(sync=True)

    def __init__(self, figure: go.Figure | None = None) -> None:
        _send_library()
        self.figure, self._clickable = figure, False
        self._carrier = ipw.Label(_spec(figure, self._clickable))
        layout = {"width": "100%", "min_width": "0"}
        super().__init__(carrier_id=self._carrier.model_id, layout=layout, _dom_classes=["wb-view"])

    @property
    def spec(self) -> str:
        """The figure as the page has it, in JSON."""
        return self._carrier.value

    def show(self, figure: go.Figure | None) -> None:
        self.figure = figure
        self._carrier.value = _spec(figure, self._clickable)

    def on_click(self, callback: Callable[[dict[str, Any]], None]) -> None:
        """Calls back with the clicked point's `trace`, `index`, `x`, `y` and `customdata`."""
        self._clickable = True
        self.show(self.figure)
        self.on_msg(lambda _view, point, _buffers: callback(point))

    def __repr__(self) -> str:
        title = plain(self.figure.layout.title.text or "") if self.figure else ""
        return f"Run this cell to draw the figure. {title}".strip()


def _spec(figure: go.Figure | None, clickable: bool) -> str:
    if figure is None:
        return ""
    spec = figure.to_dict() | {"clickable": clickable}
    # The page sets the heading, because plotly cannot wrap one.
    title = spec["layout"].pop("title", {})
    spec["title"] = plain(title.get("text") or "")
    spec["subtitle"] = plain(title.get("subtitle", {}).get("text") or "")
    return str(to_json_plotly(spec))
