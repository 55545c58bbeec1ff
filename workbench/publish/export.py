"""Writes a figure as SVG, PNG and HTML, light and dark, with its data, alt text and caption."""

import hashlib
import json
import math
import warnings
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import plotly.graph_objects as go
import polars as pl
from plotly.offline import get_plotlyjs, get_plotlyjs_version

from workbench.errors import InputError, UnavailableError, WorkbenchWarning
from workbench.plot import theme
from workbench.progress import progress
from workbench.publish.chrome import chrome, finished_svg
from workbench.publish.pages import Exhibit, render
from workbench.publish.privacy import anonymous_frame
from workbench.publish.results import Location, write_file
from workbench.publish.tables import to_csv
from workbench.store import user_path
from workbench.token_ids import whole_number

_MODE_SUFFIXES = {"light": "", "dark": "-dark"}


def save_figure(
    figure: Any,
    path: Location,
    *,
    caption: str | None = None,
    alt: str | None = None,
    data: pl.DataFrame | None = None,
    width: int = theme.BLOG_WIDTH,
) -> list[Path]:
    """Saves a plotly figure, or the one a view shows, as `path`.svg, .png, .html, .csv and .json.

    The first three also come as `path`-dark. The caption defaults to the figure's subtitle, and
    the data to the points drawn. Without a Chrome, warns and leaves out SVG and PNG.
    """
    drawn = figure if isinstance(figure, go.Figure) else getattr(figure, "figure", None)
    if not isinstance(drawn, go.Figure):
        raise InputError(f"Expected a figure such as wb.plot makes, not a {type(figure).__name__}.")
    target = user_path(path)
    if target.is_dir():
        raise InputError(f"{target} is a folder; add the figure's name, as in {target / 'stages'}.")
    name = target.stem if target.suffix in (".svg", ".png", ".html") else target.name
    exhibit = as_exhibit(name, drawn, caption=caption, alt=alt, data=data)
    return write_exhibits([exhibit], target.parent, width=width)


def as_exhibit(
    name: str,
    figure: go.Figure,
    *,
    caption: str | None = None,
    alt: str | None = None,
    data: pl.DataFrame | None = None,
) -> Exhibit:
    layout = figure.layout
    if caption is None:
        caption = theme.plain(layout.title.subtitle.text or "")
    if alt is None:
        alt = layout.meta.get("alt") if isinstance(layout.meta, dict) else None
    data = points_of(figure) if data is None else data
    return Exhibit(name, figure, data, caption, alt or _description(figure))


def _description(figure: go.Figure) -> str:
    layout = figure.layout
    title = theme.plain(layout.title.text or "A chart")
    axes = [
        theme.plain(axis.title.text) for axis in (layout.yaxis, layout.xaxis) if axis.title.text
    ]
    names = dict.fromkeys(theme.plain(trace.name) for trace in figure.data if trace.name)
    sentences = [title, " against ".join(axes), names and f"It shows {', '.join(names)}"]
    return " ".join(f"{str(sentence).rstrip('.')}." for sentence in sentences if sentence)


def points_of(figure: go.Figure) -> pl.DataFrame:
    """A row for each point drawn: `series`, `x`, `y`, and the ends of its error bars."""
    parts = []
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
            rows = max(map(len, columns.values()))
            padded = {
                key: [*values, *[None] * (rows - len(values))] for key, values in columns.items()
            }
            series = theme.plain(trace.name or f"series {number}")
            parts.append(pl.DataFrame({"series": [series] * rows, **padded}, strict=False))
    if not parts:
        return pl.DataFrame(schema={"series": pl.String})
    return pl.concat(parts, how="diagonal_relaxed")


def _value(value: Any) -> Any:
    if isinstance(value, str):
        return theme.plain(value)
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else value


def _as_labelled(values: list[Any], figure: go.Figure, trace: Any, axis: str) -> list[Any]:
    """Where a number is only a place on the axis for a word, such as a stage's name, the word."""
    if (reference := getattr(trace, f"{axis}axis", "absent")) == "absent":
        return values
    scale = figure.layout.to_plotly_json().get(f"{axis}axis{(reference or axis)[1:]}", {})
    ticks = zip(scale.get("tickvals", ()), scale.get("ticktext", ()), strict=False)
    words = {at: word for at, text in ticks if not (word := theme.plain(str(text)))[:1].isdigit()}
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


def write_exhibits(exhibits: Sequence[Exhibit], folder: Path, *, width: int) -> list[Path]:
    width = whole_number("The width in pixels", width, 280, 4000)
    folder.mkdir(parents=True, exist_ok=True)
    # The pages share one copy of plotly.js, which is 5 MB, and need no network.
    library = f"plotly-{get_plotlyjs_version()}.min.js"
    written = [write_file(folder / library, get_plotlyjs().encode())]

    def write(name: str, content: bytes) -> None:
        written.append(write_file(folder / name, content))

    with ExitStack() as stack:
        try:
            draw = stack.enter_context(chrome())
        except UnavailableError as error:
            draw = None
            warnings.warn(f"Wrote HTML and CSV only. {error}", WorkbenchWarning, stacklevel=3)
        bar = stack.enter_context(progress("Drawing", len(exhibits), "figure"))
        for exhibit in exhibits:
            words = {"alt": exhibit.alt, "caption": exhibit.caption}
            write(f"{exhibit.name}.json", json.dumps(words, indent=1, ensure_ascii=False).encode())
            write(f"{exhibit.name}.csv", to_csv(anonymous_frame(exhibit.data)))
            for mode, suffix in _MODE_SUFFIXES.items():
                name = exhibit.name + suffix
                page = render("figure.html", exhibit=exhibit, modes=[mode], library=library)
                write(f"{name}.html", page)
                if draw:
                    fitted = theme.fitted(exhibit.figure, mode=mode, width=width)
                    prefix = hashlib.sha256(f"{name} {width}".encode()).hexdigest()[:8]
                    svg = finished_svg(draw(fitted, "svg"), alt=exhibit.alt, prefix=prefix)
                    write(f"{name}.svg", svg)
                    write(f"{name}.png", draw(fitted, "png"))
            bar.advance()
    return written
