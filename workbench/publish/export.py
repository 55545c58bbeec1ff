"""Writes a figure as SVG, PNG and HTML, light and dark, with its data, alt text and caption."""

import hashlib
import json
import warnings
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import ipywidgets as ipw
import plotly.graph_objects as go
import polars as pl
from plotly.io.json import to_json_plotly
from plotly.offline import get_plotlyjs, get_plotlyjs_version

from workbench.core.checks import whole_number
from workbench.core.errors import InputError, UnavailableError, WorkbenchWarning
from workbench.core.progress import progress
from workbench.core.store import user_path, writing
from workbench.plot import theme
from workbench.plot.chrome import Draw, chrome, finished_svg
from workbench.plot.exhibit import Exhibit, as_exhibit
from workbench.publish.own_files import write_own, write_recorded
from workbench.publish.pages import render
from workbench.results.csv_files import column_types, to_csv
from workbench.results.folders import MANIFEST, Location
from workbench.results.privacy import anonymous_frame

FORMAT, VERSION = "workbench-figure", 1
_MODE_SUFFIXES = {"light": "", "dark": "-dark"}
# The pages share one copy of plotly.js, which is 5 MB, and need no network.
_LIBRARY = f"plotly-{get_plotlyjs_version()}.min.js"
# For a frame on a page that strips the snippet's script.
_CAPTION_HEIGHT, _STEPPER_HEIGHT = 70, 800


def save_figure(
    figure: go.Figure | ipw.Widget,
    path: Location,
    *,
    caption: str | None = None,
    alt: str | None = None,
    data: pl.DataFrame | None = None,
    width: int = theme.BLOG_WIDTH,
) -> list[Path]:
    """Saves a plotly figure, or the one a view shows, as `path`.svg, .png, .html, .csv and .json.

    The first three also come as `path`-dark, and `path`.embed.html is a snippet to paste into a
    page. The caption defaults to the figure's subtitle, the data to the points drawn, and the
    width to the figure's own. Without a Chrome, warns and leaves out SVG and PNG. A stepper
    gets the page and the snippet, and works there with no Python.
    """
    drawn = figure if isinstance(figure, go.Figure) else getattr(figure, "figure", None)
    target = user_path(path)
    if target.is_dir():
        raise InputError(f"{target} is a folder; add the figure's name, as in {target / 'stages'}.")
    name = target.stem if target.suffix in (".svg", ".png", ".html") else target.name
    if f"{name}.json" == MANIFEST:
        raise InputError(f"{MANIFEST} belongs to saved results; give the figure another name.")
    if isinstance(figure, ipw.Box):
        return _write_stepper(figure, target.parent, name, alt or name)
    if not isinstance(drawn, go.Figure):
        raise InputError(f"Expected a figure such as wb.plot makes, not a {type(figure).__name__}.")
    exhibit = as_exhibit(name, drawn, caption=caption, alt=alt, data=data)
    return write_exhibits([replace(exhibit, own_width=theme.width_of(drawn))], target.parent, width)


def write_exhibits(exhibits: Sequence[Exhibit], folder: Path, width: int) -> list[Path]:
    """Only the default `width` yields to a figure's own."""
    width = whole_number("The width in pixels", width, 280, 4000)
    _prepare(folder)
    written = [write_own(folder / _LIBRARY, get_plotlyjs().encode())]
    with ExitStack() as stack:
        try:
            draw = stack.enter_context(chrome())
        except UnavailableError as error:
            draw = None
            warnings.warn(f"Wrote HTML and CSV only. {error}", WorkbenchWarning, stacklevel=3)
        bar = stack.enter_context(progress("Drawing", len(exhibits), "figure"))
        for exhibit in exhibits:
            drawn_width = (exhibit.own_width or width) if width == theme.BLOG_WIDTH else width
            record: dict[str, Any] = {"alt": exhibit.alt, "caption": exhibit.caption}
            if exhibit.own_width:
                record["figure"] = json.loads(to_json_plotly(exhibit.figure))
                record["columns"] = list(column_types(exhibit.data).items())
                record["width"] = drawn_width
            written += _write(folder, exhibit.name, record, _files(exhibit, drawn_width, draw))
            bar.advance()
    return written


def _write_stepper(widget: ipw.Box, folder: Path, name: str, title: str) -> list[Path]:
    # It loads every stepper, which a figure does not need.
    from workbench.publish.site import views

    view = views.stepper(widget)
    page = render(
        "stepper.html",
        title=title,
        view=view,
        stylesheet=views.stylesheet(),
        script=views.script_for(widget, view),
        library=_LIBRARY if views.needs_plotly(view) else None,
    )
    _prepare(folder)
    files = {f"{name}.html": page.encode()} | _snippet(name, title, _STEPPER_HEIGHT)
    written = _write(folder, name, {}, files)
    if views.needs_plotly(view):
        written.insert(0, write_own(folder / _LIBRARY, get_plotlyjs().encode()))
    return written


def _prepare(folder: Path) -> None:
    with writing(folder):
        if folder.resolve().name == "tables" and (folder.resolve().parent / MANIFEST).exists():
            raise InputError(f"{folder} holds the tables of saved results; name another folder.")
        folder.mkdir(parents=True, exist_ok=True)


def _files(exhibit: Exhibit, width: int, draw: Draw | None) -> dict[str, bytes]:
    files = {f"{exhibit.name}.csv": to_csv(anonymous_frame(exhibit.data))}
    for mode, suffix in _MODE_SUFFIXES.items():
        name = exhibit.name + suffix
        page = render("figure.html", exhibit=exhibit, modes=[mode], library=_LIBRARY)
        files[f"{name}.html"] = page.encode()
        fitted = theme.fitted(exhibit.figure, mode=mode, width=width)
        if draw:
            prefix = hashlib.sha256(f"{name} {width}".encode()).hexdigest()[:8]
            files[f"{name}.svg"] = finished_svg(draw(fitted, "svg"), alt=exhibit.alt, prefix=prefix)
            files[f"{name}.png"] = draw(fitted, "png")
    return files | _snippet(exhibit.name, exhibit.alt, fitted.layout.height + _CAPTION_HEIGHT)


def _snippet(name: str, title: str, height: float) -> dict[str, bytes]:
    snippet = render("snippet.html", page=f"{name}.html", title=title, height=round(height))
    return {f"{name}.embed.html": snippet.encode() + b"\n"}


def _write(
    folder: Path, name: str, record: dict[str, Any], files: Mapping[str, bytes]
) -> list[Path]:
    path, record = folder / f"{name}.json", {"format": FORMAT, "version": VERSION, **record}
    return [path, *write_recorded(path, record, files, hashes_under="sha256")]
