"""A notebook as a page: its prose as it is, and each cell's display drawn from saved tables."""

import ast
import contextlib
import io
import re
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ipywidgets as ipw
import nbformat
import plotly.graph_objects as go
import polars as pl
from latex2mathml.converter import convert as mathml
from markdown_it import MarkdownIt
from markupsafe import Markup
from pygments import highlight
from pygments.formatters.html import HtmlFormatter
from pygments.lexers.python import PythonLexer

import workbench as wb
from workbench.core.errors import WorkbenchError, WorkbenchWarning
from workbench.core.provenance import MEASURED
from workbench.drafting.stages import STAGES
from workbench.plot import catalogue, frames
from workbench.plot.drawings import DRAWINGS
from workbench.publish.pages import render
from workbench.publish.site import views
from workbench.results.folders import Results, SavedRun
from workbench.widgets import markup
from workbench.widgets.steppers.stage_stepper import StageStepper
from workbench.widgets.steppers.stage_study import StageStudy

_MARKDOWN = MarkdownIt("commonmark").enable("table")
_RUN_ALL = re.compile(r"^Choose \*\*Run ▸ Run All Cells\*\*.*$", re.MULTILINE)
_FORMULA = re.compile(r"\$\$(.+?)\$\$", re.DOTALL)
_DISPLAYS = re.compile(
    r"wb\.plot\.|verdicts\(|wb\.widgets\.(\w*(table|answer)|saved_figure|ledger|part_source)\("
)
# The survey's parts whose figures are not simply named after their sweep.
_PART_FIGURES = {"bandwidth": ["bandwidth", "projections"], "startup": ["cold-start"]}
# These have no saved tables, but need no model and take seconds.
_RUN_AFRESH = ("01_start_here", "10_your_log")


@dataclass(frozen=True)
class Chapter:
    file: str
    number: str
    title: str
    body: Markup
    is_fresh: bool


class Displays:
    """What the notebooks' cells show, with saved tables in the place of their measurements."""

    def __init__(self, results: Results) -> None:
        self._results = results
        self._run = run = results.runs[0]
        claims = wb.claims(results)
        self._names: dict[str, Any] = _variables(run) | {
            "wb": wb,
            "pl": pl,
            "results": results,
            "claims": claims,
            "verdicts": lambda *ids: wb.widgets.ledger(claims.filter(pl.col("id").is_in(ids))),
        }
        if "runs" not in self._names:
            warnings.warn(
                "The site has no stage stepper and no Amdahl sliders: they need the first run to "
                "have benchmarked all seven stages, as `workbench report` does.",
                WorkbenchWarning,
                stacklevel=2,
            )

    def of(self, source: str) -> Markup:
        """Empty if the cell shows nothing, or needs what only running it would give."""
        try:
            shown = self._shown(source)
        except (WorkbenchError, pl.exceptions.ColumnNotFoundError) as lack:
            shown = [markup.note(f"Not drawn from these results. {str(lack).splitlines()[0]}")]
        return _joined(shown)

    def _shown(self, source: str) -> list[Any]:
        runs = self._names.get("runs")
        if "follower_explorer(" in source:
            return [render("site/own_file.html")]
        if "stage_stepper(" in source and runs is not None:
            ends = runs.filter(pl.col("static_mb").is_in([0.0, runs["static_mb"].max()]))
            study = StageStudy(ends, "stdlib", None, sample_mb=views.CORPUS_MB)
            return [StageStepper(study).page]
        if "amdahl_explorer(" in source and runs is not None:
            return [self._what_if(runs)]
        if "real=real.runs" in source:
            return self._figures("real-share")
        if drawn := re.search(r"wb.plot.(verify_curve|ranking|predictions)\(advice", source):
            return self._figures(drawn[1].replace("_", "-"))
        if part := re.search(r'machine_part\(survey, "(\w+)"', source):
            return self._survey_part(part[1])
        if source == "survey":
            verdicts = self._verdicts("bandwidth", "roofline", "fits")
            sources = {"measured": self._run.machine, "estimated": "larger models and caches"}
            return [markup.answer(*verdicts, sources=sources)] if verdicts else []
        return self._last_line(source)

    def _last_line(self, source: str) -> list[Any]:
        """The notebook's own call, if it only draws, and from variables that the tables give."""
        match ast.parse(source).body:
            case [*_, ast.Expr(ast.IfExp(body=call) | call)]:
                code = ast.unparse(call)
                used = {node.id for node in ast.walk(call) if isinstance(node, ast.Name)}
                if _DISPLAYS.match(code) and used <= self._names.keys():
                    return [eval(code, dict(self._names))]
        return []

    def _what_if(self, runs: pl.DataFrame) -> ipw.Widget:
        tables = [name for name in ("generation", "projections") if name in self._run.tables]
        speeds = [self._run.located(name) for name in tables]
        supposed = pl.DataFrame({"model": "a model", "ms_per_token": 25.0, "source": "supposed"})
        return wb.widgets.amdahl_explorer(
            runs, pl.concat(speeds or [supposed], how="diagonal_relaxed")
        )

    def _figures(self, *names: str) -> list[go.Figure]:
        try:
            found = catalogue.exhibits(Results([self._run]), names=names)
        except WorkbenchError:
            return []
        return [exhibit.figure for exhibit in found]

    def _verdicts(self, *parts: str) -> list[str]:
        if (table := self._run.tables.get("verdicts")) is None:
            return []
        return table.filter(pl.col("part").is_in(parts))["verdict"].to_list()

    def _survey_part(self, part: str) -> list[Any]:
        names = _PART_FIGURES.get(part, [part, f"sweep-{part.replace('_', '-')}"])
        drawn = [name for name in names if name in DRAWINGS]
        return [*map(markup.note, self._verdicts(part)), *(self._figures(*drawn) if drawn else [])]


class FreshRun:
    """What one notebook's cells show when they are run in order, up to any that cannot be."""

    def __init__(self) -> None:
        self._names: dict[str, Any] | None = {}

    def of(self, source: str) -> Markup:
        if "draft_stepper(" in source:
            return views.draft()
        if self._names is None:
            return Markup()
        cell, printed = ast.parse(source), io.StringIO()
        last = cell.body.pop() if cell.body and isinstance(cell.body[-1], ast.Expr) else None
        try:
            with contextlib.redirect_stdout(printed):
                exec(ast.unparse(cell), self._names)
                value = eval(ast.unparse(last), self._names) if last else None
        except WorkbenchError as lack:
            self._names = None
            return _joined([markup.note(f"This could not be run for the site. {lack}")])
        if isinstance(value, pl.DataFrame):
            rest = markup.faint(f"And {len(value) - 10:,} more rows.") if len(value) > 10 else ""
            value = markup.table(value.head(10)) + rest
        elif value is not None and not isinstance(value, go.Figure | markup.Html):
            value = markup.note(repr(value))
        shown = [markup.note(text)] if (text := printed.getvalue().strip()) else []
        return _joined(shown if value is None else [*shown, value])


def _variables(run: SavedRun) -> dict[str, Any]:
    """Those of the notebooks' variables that this run has a table for."""
    tables = {name: run.located(name) for name, frame in run.tables.items() if len(frame)}
    names: dict[str, Any] = {"real": None}
    runs = tables.get("stages")
    if runs is not None and "static_mb" in runs and set(STAGES) <= set(runs["stage"]):
        names["runs"] = runs
        if "generation" in tables:
            names["shares"] = wb.amdahl(runs, tables["generation"])
    if "followers" in tables:
        names["counts"] = frames.largest_corpus(tables["followers"])
        names["growing"] = tables["followers"]
    return names


def _joined(shown: list[Any]) -> Markup:
    # "Here" would mean the reader's machine.
    return Markup("").join(map(_as_markup, shown)).replace(MEASURED.label, MEASURED.kind)


def _as_markup(shown: Any) -> Markup:
    if isinstance(shown, go.Figure):
        return views.figure(shown)
    if isinstance(shown, ipw.Widget):
        return views.stepper(shown)
    return Markup(shown._repr_html_() if isinstance(shown, markup.Html) else shown)


def _prose(source: str) -> Markup:
    source = _RUN_ALL.sub("", source)
    source = _FORMULA.sub(lambda tex: f"<div>{mathml(tex[1], display='block')}</div>", source)
    page = re.sub(r'href="(\w+)\.ipynb', r'href="\1.html', _MARKDOWN.render(source))
    return Markup(f'<div class="prose">{page}</div>')


def _cell(source: str, shown: Markup) -> Markup:
    code = Markup(highlight(source, PythonLexer(), HtmlFormatter(nowrap=True)))
    would_show = any(isinstance(last, ast.Expr | ast.If) for last in ast.parse(source).body[-1:])
    missed = would_show and not shown and "import workbench" not in source
    return render("site/cell.html", code=code, shown=shown, missed=missed)


def chapter(path: Path, saved: Displays) -> Chapter:
    displays = FreshRun() if path.stem in _RUN_AFRESH else saved
    cells = nbformat.read(path, as_version=4).cells
    heading, _, cells[0].source = cells[0].source.partition("\n")
    parts, waiting = [], Markup()
    for cell in cells:
        if cell.cell_type == "markdown":
            # A heading with no prose is left out, with its cells, unless they show something.
            is_bare = re.fullmatch(r"#+ .*", cell.source.strip())
            waiting = _prose(cell.source) if is_bare else Markup()
            parts.append(Markup() if is_bare else _prose(cell.source))
        elif cell.cell_type == "code" and ((shown := displays.of(cell.source)) or not waiting):
            parts += [waiting, _cell(cell.source, shown)]
            waiting = Markup()
    number, _, title = heading.lstrip("# ").partition(". ")
    return Chapter(
        f"{path.stem}.html", number, title, Markup("\n").join(parts), displays is not saved
    )
