"""What a widget leaves in a saved notebook: its text, figures and settings as they last stood."""

import secrets
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import ipywidgets as ipw
import plotly.graph_objects as go
from IPython.display import display

from workbench.plot import stored, theme
from workbench.plot.view import FigureView
from workbench.widgets.markup import Html, div, faint, join, span

_SCRIPT = Path(__file__).with_name("still.js").read_text("utf-8")
# A still is made again once the controls have rested this long.
_REST_SECONDS = 0.7
_LONGEST_SETTING = 120


class Lasting:
    """Mix into a widget that a cell shows. A widget of one's own in it has `still()` or `figure`.

    The still has outputs of its own, because JupyterLab prefers even a dead widget to other forms.
    """

    def _ipython_display_(self: Any) -> None:
        if not stored.in_kernel():
            print(as_text(self))
            return
        # A run may bring the first figure later, when there is no cell to send plotly.js from.
        can_run = any(hasattr(part, "running") for part in _parts(self))
        keeper = _Keeper(self, stored.send_library() if can_run or _figures(self) else None)
        blank = {"text/html": "<span></span>", "text/plain": ""}
        view = {"version_major": 2, "version_minor": 0, "model_id": self.model_id}
        display(blank | {"application/vnd.jupyter.widget-view+json": view}, raw=True)
        keeper.show(again=False)


class _Keeper:
    """Keeps one still up to date. The widgets that it observes keep it alive."""

    def __init__(self, widget: ipw.DOMWidget, library: stored.Script | None) -> None:
        self._name = f"wb-live-{secrets.token_hex(6)}"
        self._widget = widget.add_class("wb-live").add_class(self._name)
        self._library, self._script = library, stored.Script()
        self._drawn: str | None = None
        self._timer: threading.Timer | None = None
        self._in_order = threading.Lock()

    def show(self, *, again: bool) -> None:
        """Words, a script and a picture. Only the script holds what a sanitizer would refuse."""
        with self._in_order:
            for part in _parts(self._widget):
                part.observe(self._changed)  # A second call with the same handler does nothing.
            name, still, figures = self._name, still_of(self._widget), _figures(self._widget)
            words = f'<div class="{name}-words">{still._repr_html_()}</div>'
            output = {"text/html": words, "text/plain": still.as_text()}
            display(output, raw=True, display_id=f"{name}-words", update=again)
            drawn = div("", *map(stored.element, figures)) if figures else ""
            if drawn == self._drawn:
                return
            self._drawn, code = drawn, _SCRIPT + stored.script() if figures else _SCRIPT
            self._script.show(code, f'<wb-still data-of="{name}">{drawn}</wb-still>')
            output, metadata = stored.pictured(figures)
            display(output, metadata=metadata, raw=True, display_id=f"{name}-picture", update=again)
            if figures and self._library:
                self._library.provide_for_markdown()
                self._script.provide_for_markdown()

    def _changed(self, _change: object) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = threading.Timer(_REST_SECONDS, self._refresh)
        self._timer.daemon = True
        self._timer.start()

    def _refresh(self) -> None:
        # Not during a measurement, whose end is a change too.
        if not any(getattr(part, "running", False) for part in _parts(self._widget)):
            self.show(again=True)


def _parts(widget: ipw.Widget) -> Iterator[ipw.Widget]:
    yield widget.carrier if isinstance(widget, FigureView) else widget
    for child in getattr(widget, "children", ()):
        yield from _parts(child)


def _is_hidden(widget: Any) -> bool:
    return getattr(widget.layout, "display", None) == "none"


def _figures(widget: Any) -> list[go.Figure]:
    if _is_hidden(widget):
        return []
    if isinstance(figure := getattr(widget, "figure", None), go.Figure):
        return [figure]
    return [figure for child in getattr(widget, "children", ()) for figure in _figures(child)]


def as_text(widget: Any) -> str:
    return " ".join([still_of(widget).as_text(), *map(theme.description, _figures(widget))])


def still_of(widget: Any) -> Html:
    """Figures, buttons and empty boxes are left out. Other controls become a label and a value."""
    if _is_hidden(widget):
        return Html("")
    if hasattr(widget, "still"):
        return widget.still()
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
