"""What a widget leaves in a saved notebook: its text, figures and settings as they last stood."""

import secrets
import threading
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import ipywidgets as ipw
import plotly.graph_objects as go
from IPython.display import display

from workbench.plot import chrome, stored
from workbench.plot.view import FigureView
from workbench.widgets.markup import Html, div, faint, join, span

_SCRIPT = Path(__file__).with_name("still.js").read_text("utf-8")
# A still is made again once the controls have rested this long.
_REST_SECONDS = 0.7
_LONGEST_SETTING = 120


class Lasting:
    """Mix into a widget that a cell shows. A widget of one's own inside it defines `still()`.

    The still is a second output, because JupyterLab prefers even a dead widget to any other form.
    """

    def _ipython_display_(self: Any) -> None:
        if not stored.in_kernel():
            print(still_of(self).as_text())
            return
        keeper = _Keeper(self)
        first = keeper.outputs()
        blank = {"text/html": "<span></span>", "text/plain": ""}
        view = {"version_major": 2, "version_minor": 0, "model_id": self.model_id}
        # A run may bring the first figure later, when there is no cell to send plotly.js from.
        can_run = any(hasattr(part, "running") for part in _parts(self))
        if can_run or "<wb-figure" in first["text/html"]:
            stored.send_library()
        display(blank | {"application/vnd.jupyter.widget-view+json": view}, raw=True)
        display(first, raw=True, display_id=keeper.name)


class _Keeper:
    """Keeps one still up to date. The widgets that it observes keep it alive."""

    def __init__(self, widget: ipw.DOMWidget) -> None:
        self.name = f"wb-live-{secrets.token_hex(6)}"
        self._widget = widget.add_class("wb-live").add_class(self.name)
        self._timer: threading.Timer | None = None
        self._in_order = threading.Lock()

    def outputs(self) -> dict[str, str]:
        for part in _parts(self._widget):
            part.observe(self._changed)  # A second call with the same handler does nothing.
        still = still_of(self._widget)
        code = _SCRIPT + stored.script() if "<wb-figure" in still else _SCRIPT
        content = f'<wb-still data-of="{self.name}">{still._repr_html_()}</wb-still>'
        return {
            "text/html": f"<div>{content}</div>\n<script>{code}</script>",
            "text/plain": still.as_text(),
        }

    def _changed(self, _change: object) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = threading.Timer(_REST_SECONDS, self._refresh)
        self._timer.daemon = True
        self._timer.start()

    def _refresh(self) -> None:
        # Not during a measurement, whose end is a change too.
        if not any(getattr(part, "running", False) for part in _parts(self._widget)):
            with self._in_order:
                display(self.outputs(), raw=True, display_id=self.name, update=True)


def _parts(widget: ipw.Widget) -> Iterator[ipw.Widget]:
    yield widget.carrier if isinstance(widget, FigureView) else widget
    for child in getattr(widget, "children", ()):
        yield from _parts(child)


def figure_still(figure: go.Figure) -> Html:
    return Html(stored.element(figure, chrome.still(figure) if stored.in_kernel() else None))


_last_drawn: weakref.WeakKeyDictionary[FigureView, tuple[str, Html]] = weakref.WeakKeyDictionary()


def still_of(widget: Any) -> Html:
    """Buttons and empty boxes are left out, and other controls become their label and value."""
    if getattr(widget.layout, "display", None) == "none":
        return Html("")
    if hasattr(widget, "still"):
        return widget.still()
    if isinstance(widget, FigureView):
        if _last_drawn.get(widget, (None,))[0] != widget.spec:
            drawn = figure_still(widget.figure) if widget.figure else Html("")
            _last_drawn[widget] = (widget.spec, drawn)
        return _last_drawn[widget][1]
    if isinstance(widget, ipw.Box):
        return div("", join(map(still_of, widget.children)))
    if isinstance(widget, ipw.HTML):
        return Html(widget.value)
    value = getattr(widget, "label", None) or getattr(widget, "value", None)
    if value in (None, "") or isinstance(widget, ipw.Play):
        return Html("")
    if isinstance(value, bool):
        value = "yes" if value else "no"
    words = f"{value:g}" if isinstance(value, float) else str(value)
    words = words if len(words) <= _LONGEST_SETTING else f"{words[:_LONGEST_SETTING]}…"
    label = faint(getattr(widget, "description", ""))
    return span("", label, " ", span("bold", words), " ", style="margin-right:16px")
