"""The figure that every plot starts from, and returns."""

from itertools import cycle
from typing import Any

import plotly.graph_objects as go

from workbench.core.errors import InputError
from workbench.plot.colours import SERIES
from workbench.plot.text import escape
from workbench.plot.theme import TEMPLATE, recoloured


class Figure(go.Figure):
    """A plotly figure that a notebook stores, and draws in the page's own theme."""

    def _ipython_display_(self) -> None:
        self.show()

    def show(self, *args: Any, **kwargs: Any) -> None:
        from workbench.plot import stored  # It loads IPython, which a script may never need.

        if args or kwargs or not stored.in_kernel():
            super().show(*args, **kwargs)
        else:
            stored.show(self)

    def update_layout(self, dict1: Any = None, overwrite: bool = False, **kwargs: Any) -> "Figure":
        """As plotly's, but a new title keeps the subtitle, which says where the data came from."""
        subtitle = self.layout.title.subtitle.text
        super().update_layout(dict1, overwrite, **kwargs)
        if subtitle and self.layout.title.subtitle.text is None:
            self.layout.title.subtitle.text = subtitle
        return self


def new_figure(
    title: str,
    *,
    subtitle: str = "",
    x: str = "",
    y: str = "",
    height: int = 380,
    alt: str = "",
) -> Figure:
    """An empty figure. All the text is plain; `x` and `y` name each axis with its unit."""
    return Figure(
        layout={
            "template": TEMPLATE,
            "title": {"text": escape(title), "subtitle": {"text": escape(subtitle)}},
            "xaxis": {"title": {"text": escape(x)}},
            "yaxis": {"title": {"text": escape(y)}},
            "height": height,
            "meta": {"alt": alt},
        }
    )


def themed(figure: go.Figure) -> Figure:
    """A copy of any plotly figure in our theme, which a notebook then keeps as it does ours."""
    if not isinstance(figure, go.Figure):
        raise InputError(f"figure must be a plotly figure, not {type(figure).__name__}.")
    # plotly.express writes its template's colours into each trace.
    theirs = figure.layout.template.layout.colorway or ()
    ours = dict(zip(theirs, cycle(SERIES)))
    drawn = figure.to_dict()
    data = recoloured(drawn["data"], lambda colour: ours.get(colour, colour))
    return Figure(data, drawn["layout"] | {"template": TEMPLATE})
