"""A figure with its data, caption and alt text."""

import math
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

import numpy as np
import plotly.graph_objects as go
import polars as pl

from workbench.plot import theme
from workbench.plot.text import plain


@dataclass(frozen=True)
class Exhibit:
    """A figure with all that is published along with it."""

    name: str
    figure: go.Figure
    data: pl.DataFrame
    caption: str
    alt: str
    # A user's own figure cannot be made again from results, so it is saved whole, with its width.
    own_width: int | None = None


def as_exhibit(
    name: str,
    figure: go.Figure,
    *,
    caption: str | None = None,
    alt: str | None = None,
    data: pl.DataFrame | None = None,
) -> Exhibit:
    """The caption defaults to the subtitle, or for a figure of saved results to its sources."""
    layout = figure.layout
    if caption is None:
        sources = layout.meta.get("sources") if isinstance(layout.meta, dict) else None
        title = plain(layout.title.text or "")
        ending = "" if title.endswith((".", "?", "!")) else "."
        subtitle = plain(layout.title.subtitle.text or "")
        caption = f"{title}{ending} {sources}" if sources else subtitle
    data = points_of(figure) if data is None else data
    return Exhibit(name, figure, data, caption, alt or theme.description(figure))


def points_of(figure: go.Figure) -> pl.DataFrame:
    """A row for each point drawn: `series`, `x`, `y`, and the ends of its error bars."""
    points = []
    for number, trace in enumerate(figure.data, 1):
        if getattr(trace, "mode", None) == "text":
            continue
        columns = {}
        for axis in ("x", "y", "z", "labels", "values"):
            if (values := getattr(trace, axis, None)) is not None:
                columns[axis] = [_value(value) for value in values]
                columns |= _error_ends(trace, axis, columns[axis])
                columns[axis] = _as_labelled(columns[axis], figure, trace, axis)
        if any(value is not None for values in columns.values() for value in values):
            rows = [dict(zip(columns, row, strict=True)) for row in zip_longest(*columns.values())]
            series = {"series": plain(trace.name or f"series {number}")}
            points += [series | row for row in rows]
    if not points:
        return pl.DataFrame(schema={"series": pl.String})
    return pl.DataFrame(points, infer_schema_length=None, strict=False)


def _value(value: Any) -> Any:
    if isinstance(value, str):
        return plain(value)
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else value


def _as_labelled(values: list[Any], figure: go.Figure, trace: Any, axis: str) -> list[Any]:
    """Where a number is only a place on the axis for a word, such as a stage's name, the word."""
    if (reference := getattr(trace, f"{axis}axis", "absent")) == "absent":
        return values
    scale = figure.layout.to_plotly_json().get(f"{axis}axis{(reference or axis)[1:]}", {})
    ticks = zip(scale.get("tickvals", ()), scale.get("ticktext", ()), strict=False)
    words = {at: word for at, text in ticks if not (word := plain(str(text)))[:1].isdigit()}
    rows = scale.get("type") != "log"
    return [
        words.get(round(value) if rows else value, value)
        if isinstance(value, int | float) and math.isfinite(value)
        else value
        for value in values
    ]


def _error_ends(trace: Any, axis: str, centres: list[Any]) -> dict[str, list[Any]]:
    bars = getattr(trace, f"error_{axis}", None)
    if bars is None or bars.array is None:
        return {}
    below = bars.array if bars.arrayminus is None else bars.arrayminus
    middle = np.array(centres, float)
    return {
        f"{axis}_low": (middle - np.array(below, float)).tolist(),
        f"{axis}_high": (middle + np.array(bars.array, float)).tolist(),
    }
