"""Pieces of HTML that need no widget. Whatever is not already `Html` is shown as text."""

import functools
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import polars as pl
from markupsafe import Markup

from workbench.core.formats import number
from workbench.plot import colours

# Or Quarto rewrites each table, even in a widget's saved state, which then no longer parses.
_QUARTO_KEEP_TABLES = "<!--| quarto-html-table-processing: none -->"


class Html(Markup):
    """Trusted markup. `format`, `join` and `+` escape any plain string that they are given."""

    __slots__ = ()

    def _repr_html_(self) -> str:
        # The classes keep JupyterLab from reading text between dollar signs as TeX.
        opening = f'<div class="mathjax_ignore tex2jax_ignore" style="{_style("page")}">'
        keep_tables = _QUARTO_KEEP_TABLES if "<table" in self else ""
        return f"{opening}{keep_tables}{self}</div>"

    def as_text(self) -> str:
        """Without its tags, and with a space between neighbouring elements."""
        return self.replace(Html("><"), Html("> <")).striptags()

    def _repr_pretty_(self, printer: Any, _cycle: bool) -> None:
        printer.text(self.as_text())


@functools.cache
def stylesheet() -> str:
    """style.css, with its colours filled in."""
    sheet = re.sub(r"(?s)/\*.*?\*/", "", Path(__file__).with_name("style.css").read_text("utf-8"))
    return re.sub(r"\$(\w+)", _red_green_blue, sheet)


@functools.cache
def _style(classes: str) -> str:
    """What style.css says of an element with these classes."""
    rules = re.findall(r"^\.wb-(\S+) \{(.*?)\}", stylesheet(), re.MULTILINE | re.DOTALL)
    found = (rule for names, rule in rules if set(names.split(".wb-")) <= set(classes.split()))
    return " ".join(";".join(found).split())


def _red_green_blue(name: re.Match[str]) -> str:
    return ",".join(map(str, bytes.fromhex(getattr(colours, name[1])[1:])))


def tag(name: str, classes: str, *content: object, style: str = "", **attributes: str) -> Html:
    """An element. `classes` lack the `wb-` of style.css, and `style` is for what the data sets."""
    attributes["class"] = " ".join(f"wb-{one}" for one in classes.split())
    attributes["style"] = ";".join(filter(None, [_style(classes), style]))
    written = (Html(' {}="{}"').format(k.replace("_", "-"), v) for k, v in attributes.items() if v)
    return Html("<{0}{1}>{2}</{0}>").format(name, join(written), join(content))


div, span = functools.partial(tag, "div"), functools.partial(tag, "span")


def join(parts: Iterable[object]) -> Html:
    return Html("").join(part if isinstance(part, str) else str(part) for part in parts)


def faint(text: str) -> Html:
    return span("faint", text) if text else Html("")


def bar(percent: float, colour: str) -> Html:
    return span("bar", style=f"width:{percent:.3f}%;background:{colour}")


def stage_label(stage: str) -> Html:
    colour = colours.STAGE_COLOURS.get(stage, "inherit")
    return span("unbroken", span("", "●", style=f"color:{colour}"), " ", stage)


def provenance(kind: str, detail: str = "") -> Html:
    """Where a number comes from: measured, published or estimated, and by whom or how."""
    label = {"measured": "measured here"}.get(kind, kind)
    return span("provenance faint", span(f"badge {kind}", label), " ", detail) + " "


def note(text: str, kind: str = "info") -> Html:
    """A remark set off from the page. `kind` is info, warning or error."""
    return div(f"note {kind}", text, role="alert" if kind == "error" else "status")


def with_code(text: str) -> Html:
    """Shows what stands between backticks as code."""
    first, *rest = re.split(r"`([^`]*)`([.,]?)", text)
    # A long command fills its lines, so its punctuation would otherwise start the next.
    return join([first]) + join(
        span("command", tag("code", "copyable", code), mark) + after
        for code, mark, after in zip(rest[::3], rest[1::3], rest[2::3], strict=True)
    )


def tiles(values: Mapping[str, str]) -> Html:
    """A row of large numbers, each above its label."""
    each = (div("tile", div("amount", v), div("faint", label)) for label, v in values.items())
    return div("tiles", *each)


def answer(
    headline: str,
    *details: str,
    numbers: Mapping[str, str] | None = None,
    sources: Mapping[str, str] | None = None,
) -> Html:
    """A notebook's closing answer. `sources` maps measured, published or estimated to a detail."""
    return div(
        "answer",
        div("headline", headline),
        tiles(numbers) if numbers else "",
        *(div("spaced", detail) for detail in details if detail),
        *(div("", provenance(*source)) for source in (sources or {}).items()),
    )


def table(rows: pl.DataFrame | Iterable[Mapping[str, object]]) -> Html:
    """Every row, with numbers to three figures on the right and stages in their colours."""
    records = rows.to_dicts() if isinstance(rows, pl.DataFrame) else list(rows)
    if not records:
        return faint("Nothing to show.")
    looks = {
        name: "entry right" if any(_is_number(row[name]) for row in records) else "entry"
        for name in records[0]
    }
    head = tag("tr", "row", *(tag("th", look, name) for name, look in looks.items()))
    body = (
        tag("tr", "row", *(tag("td", look, _cell(name, row[name])) for name, look in looks.items()))
        for row in records
    )
    return div("scrolling", tag("table", "table", tag("thead", "", head), tag("tbody", "", *body)))


def _is_number(value: object) -> bool:
    if isinstance(value, str):
        return value.rstrip("%×x").replace(",", "").replace(".", "", 1).isdigit()
    return isinstance(value, int | float) and not isinstance(value, bool)


def _cell(column: str, value: Any) -> str:
    if isinstance(value, str):
        return stage_label(value) if column.lower() == "stage" else value
    if isinstance(value, bool):
        return "yes" if value else "no"
    return number(value) if value is None or _is_number(value) else str(value)
