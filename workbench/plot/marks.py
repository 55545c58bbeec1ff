"""The lines, markers and axes that several figures share, as plotly's dicts."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from workbench.plot import colours
from workbench.plot.text import escape, wrapped

_LOOSEST = 1.5
# The place of an annotation in a column to the right of the plot.
RIGHT_COLUMN = {"xref": "paper", "x": 1, "xanchor": "left", "xshift": 4}
SYMBOLS = ["circle", "square", "diamond", "triangle-up", "cross", "triangle-down", "star", "x"]


def marker(at: int) -> dict[str, Any]:
    """The colour and shape of the series in place `at`."""
    return {"color": colours.SERIES[at % len(colours.SERIES)], "symbol": SYMBOLS[at % len(SYMBOLS)]}


def stage_marker(stage: str, size: int) -> dict[str, Any]:
    symbol = colours.STAGE_SYMBOLS.get(stage, "x")
    return {"color": colours.stage_colour(stage), "symbol": symbol, "size": size}


def published_marker(colour: str, size: int = 10, width: float = 2) -> dict[str, Any]:
    """A published point is hollow, as a published bar is hatched and a published line dashed."""
    return {"color": colour, "symbol": "circle-open", "size": size, "line": {"width": width}}


def vertical_line(x: float, **line: object) -> dict[str, Any]:
    """A shape that spans the plot, behind the data."""
    ends = {"x0": x, "x1": x, "y0": 0, "y1": 1}
    return {"type": "line", "yref": "paper", "layer": "below", "line": line, **ends}


def horizontal_line(y: float, **line: object) -> dict[str, Any]:
    ends = {"x0": 0, "x1": 1, "y0": y, "y1": y}
    return {"type": "line", "xref": "paper", "layer": "below", "line": line, **ends}


def band(low: float, high: float, colour: str, opacity: float) -> dict[str, Any]:
    """A wash across the plot, between two heights."""
    fill = {"fillcolor": colours.translucent(colour, opacity), "line": {"width": 0}}
    return horizontal_line(low) | {"type": "rect", "y1": high} | fill


def whiskers(points: pl.DataFrame, colour: str) -> dict[str, Any]:
    """Error bars from `value`, `low` and `high`. Single runs have no interval, and so show none."""
    return {
        "array": (points["high"] - points["value"]).to_list(),
        "arrayminus": (points["value"] - points["low"]).to_list(),
        "visible": bool((points["low"] < points["high"]).any()),
        "color": colour,
        "thickness": 1.2,
        "width": 4,
    }


def reach(points: pl.DataFrame) -> tuple[float, float]:
    """What an axis must span. A loose whisker runs off it, or the values would be squashed."""
    least, most = min(points["value"]) / _LOOSEST, max(points["value"]) * _LOOSEST
    return max(min(points["low"]), least), min(max(points["high"]), most)


def rows_axis(labels: list[str], highlight: str | None = None) -> dict[str, Any]:
    """A y axis with a row for each label, from the top down."""
    names = map(escape, labels)
    return {
        "tickvals": list(range(len(labels))),
        "ticktext": [f"<b>{name}</b>" if name == highlight else name for name in names],
        "tickfont": {"color": colours.INK},
        "range": [len(labels) - 0.5, -0.5],
        "showgrid": False,
        "fixedrange": True,
    }


def legend_key(name: str, **style: Any) -> dict[str, Any]:
    """A legend entry with no data, for a shape or a dash that series of many colours share."""
    return {"type": "scatter", "name": wrapped(name, 60), "x": [None], "y": [None], **style}


def row_bars(
    name: str, rows: list[str], values: Mapping[str, float], **style: Any
) -> dict[str, Any]:
    """A labelled bar on each row of `rows_axis(rows)` that has a value."""
    return {
        "type": "bar",
        "name": name,
        "orientation": "h",
        "x": list(values.values()),
        "y": [rows.index(row) for row in values],
        "texttemplate": "%{x:.3r}",
        "textposition": "outside",
        "textangle": 0,
        "constraintext": "none",
        "cliponaxis": False,
        "hoverinfo": "skip",
    } | style
