"""The one visual style: a template, its axes, and `fitted` to size a figure for a picture."""

import math
import re
import textwrap
from collections.abc import Callable
from typing import Any

import plotly.graph_objects as go

from workbench.plot import colours
from workbench.plot.colours import AXIS, GRID, INK, MUTED, PANEL, PAPER, SERIES
from workbench.plot.text import escape, plain

BLOG_WIDTH = 720
FONT = "system-ui, -apple-system, Helvetica Neue, Arial, Liberation Sans, sans-serif"
BAND = "band"  # Names a shape that is a wash of its row's colour.
DASHES = {"measured": "solid", "published": "dash", "estimated": "dot"}

# The ticks in each decade of a logarithmic axis that spans fewer than so many decades.
_TICKS = [
    (0.3, (1, 1.1, 1.2, 1.4, 1.6, 1.8, 2, 2.5, 3, 3.5, 4, 5, 6, 7, 8, 9)),
    (0.6, (1, 1.25, 1.5, 2, 3, 4, 6, 8)),
    (1, (1, 1.5, 2, 3, 5, 7)),
    (2, (1, 2, 5)),
    (3, (1, 3)),
    (math.inf, (1,)),
]
_BOTTOM_LEFT = {"x": 0.01, "xref": "container", "y": 0, "yref": "container", "yanchor": "bottom"}
_AXIS = {
    "automargin": True,
    "gridcolor": GRID,
    "linecolor": AXIS,
    "tickfont": {"color": MUTED},
    "title": {"font": {"color": MUTED}, "standoff": 10},
    "zeroline": False,
    "exponentformat": "none",
    "separatethousands": True,
}
TEMPLATE = go.layout.Template(
    layout={
        "font": {"family": FONT, "size": 14, "color": INK},
        "paper_bgcolor": PAPER,
        "plot_bgcolor": PAPER,
        "colorway": SERIES,
        "margin": {"l": 10, "r": 20, "t": 70, "b": 10},
        "title": {"x": 0, "xref": "container", "xanchor": "left", "pad": {"l": 8}},
        "xaxis": _AXIS | {"showline": True, "ticks": "outside", "tickcolor": AXIS},
        "yaxis": _AXIS | {"ticklabelstandoff": 6},
        "legend": {"orientation": "h", "tracegroupgap": 0} | _BOTTOM_LEFT,
        "modebar": {"bgcolor": "rgba(0,0,0,0)", "color": AXIS, "activecolor": INK},
        "dragmode": False,  # Or a swipe on a phone would zoom, where it should scroll the page.
        "hovermode": "closest",
        "hoverlabel": {"bgcolor": PANEL, "bordercolor": AXIS, "font": {"color": INK}},
        "annotationdefaults": {"showarrow": False, "arrowcolor": MUTED},
        "shapedefaults": {"line": {"color": MUTED, "width": 1}},
    },
    data={
        "bar": [{"marker": {"line": {"width": 0}}, "error_x": {"color": INK, "thickness": 1.2}}],
        "scatter": [{"line": {"width": 2.5}, "marker": {"size": 8}}],
    },
)


def log_axis(low: float, high: float, *, suffix: str = "") -> dict[str, Any]:
    """Settings for a logarithmic axis over low to high, with few and plainly written ticks."""
    start, end = math.log10(low), math.log10(high)
    margin = max(0.04 * (end - start), 0.08)
    start, end = start - margin, end + margin
    multiples = next(ticks for decades, ticks in _TICKS if end - start < decades)
    powers = range(math.floor(start), math.ceil(end) + 1, 1 if end - start < 8 else 2)
    ticks = [multiple * 10.0**power for power in powers for multiple in multiples]
    labels = [_short(tick, suffix) for tick in ticks]
    return {"type": "log", "range": [start, end], "tickvals": ticks, "ticktext": labels}


def _short(tick: float, suffix: str) -> str:
    for size, letter in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if tick >= size and not suffix:
            return f"{tick / size:g}{letter}"
    return f"{tick:,.12f}".rstrip("0").rstrip(".") + suffix


def description(figure: go.Figure) -> str:
    """Its alt text: what its maker wrote, or else its title, axes and series."""
    layout = figure.layout
    if isinstance(layout.meta, dict) and layout.meta.get("alt"):
        return layout.meta["alt"]
    axes = [plain(axis.title.text) for axis in (layout.yaxis, layout.xaxis) if axis.title.text]
    names = ", ".join(dict.fromkeys(plain(trace.name) for trace in figure.data if trace.name))
    title = plain(layout.title.text or "A chart")
    sentences = [title, " against ".join(axes), names and f"It shows {names}"]
    return " ".join(f"{sentence.rstrip('.')}." for sentence in sentences if sentence)


def width_of(figure: go.Figure) -> int:
    """A width set on the figure takes the place of the default."""
    return round(figure.layout.width or BLOG_WIDTH)


def paper_and_ink(figure: go.Figure) -> tuple[str | None, str]:
    """The paper is None unless the user chose one, which then holds in either theme."""
    layout, template = figure.layout, figure.layout.template.layout
    usual = template.paper_bgcolor == PAPER
    paper = layout.paper_bgcolor or (None if usual else template.paper_bgcolor or PAPER)
    return paper, layout.font.color or template.font.color or INK


def restyled(figure: go.Figure) -> dict[str, Any]:
    """The figure as a dict, with the user's colours wherever ours were written into it."""
    drawn = figure.to_dict()
    paper, ink = paper_and_ink(figure)
    swaps = {PAPER: paper or PAPER} | ({} if ink == INK else {INK: ink, MUTED: ink})
    colorway = figure.layout.colorway or figure.layout.template.layout.colorway
    if colorway and list(colorway) != SERIES:

        def next_in_colorway(colour: str) -> str:
            if colour in SERIES and colour not in series:
                series[colour] = colorway[len(series) % len(colorway)]
            return colour

        series: dict[str, str] = {}
        recoloured(drawn["data"], next_in_colorway)
        swaps |= series
        for shape in drawn["layout"].get("shapes", []):
            if shape.get("name") == BAND:
                shape["fillcolor"] = colours.translucent(AXIS, 0.12)
    chosen = drawn["layout"].pop("colorway", None)
    drawn = recoloured(drawn, lambda colour: swaps.get(colour, colour))
    drawn["layout"] |= {"colorway": chosen} if chosen else {}
    return drawn


def fitted(source: go.Figure, *, mode: str = "light", width: int = BLOG_WIDTH) -> go.Figure:
    """A copy for export: light or dark, `width` pixels wide, with its long lines wrapped.

    The heading adds to the height, unless the figure was given this very width, and so a size.
    """
    copy = go.Figure(restyled(source))
    layout = copy.layout
    paper, ink = paper_and_ink(source)
    size = layout.font.size or (14 if width >= 520 else 11)
    large = layout.title.font.size or size + 3
    small = layout.title.subtitle.font.size or size - 1
    title = _wrapped(layout.title.text, (width - 16) / (0.65 * large))
    subtitle = _wrapped(layout.title.subtitle.text, (width - 16) / (0.57 * small))
    heading = round(1.3 * (len(title) * large + len(subtitle) * small))
    height = (layout.height or 380) + (0 if layout.width == width else heading)
    faint = layout.title.subtitle.font.color or (MUTED if ink == INK else ink)
    layout.update(
        width=width,
        height=height,
        font_size=size,
        margin_t=heading + 30 + (layout.margin.t or 0),
        title={
            "text": "<br>".join(f"<b>{line}</b>" for line in title),
            "font": {"size": large},
            "subtitle": {"text": "<br>".join(subtitle), "font": {"size": small, "color": faint}},
            "xanchor": layout.title.xanchor or ("auto" if layout.title.x else "left"),
            "yref": "container",
            "yanchor": "top",
            "y": max(0, 1 - (large + 7 if len(title) > 1 else 10) / height),
        },
    )
    across, down = width - 90, height - heading - 90
    for axes, room in ((copy.select_xaxes(), across), (copy.select_yaxes(), down)):
        for axis in axes:
            start, end = axis.domain or (0, 1)
            own = axis.title.font.size or size
            lines = _wrapped(axis.title.text, room * (end - start) / (0.52 * own))
            axis.title.update(text="<br>".join(lines), font_size=own)
    if mode == "light" or paper:
        return copy
    return go.Figure(recoloured(copy.to_dict(), lambda colour: colours.DARK.get(colour, colour)))


def _wrapped(markup: str | None, columns: float) -> list[str]:
    """A line that fits keeps its markup, and the user's own breaks stay."""
    lines: list[str] = []
    for line in re.split(r"<br\s*/?>", markup or ""):
        pieces = textwrap.wrap(plain(line), max(int(columns), 12))
        lines += [line] if len(pieces) == 1 else map(escape, pieces)
    return lines


def recoloured(value: Any, swap: Callable[[str], str], key: str = "") -> Any:
    if isinstance(value, dict):
        return {name: recoloured(item, swap, name) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [recoloured(item, swap, key) for item in value]
    return swap(value) if isinstance(value, str) and "color" in key else value
