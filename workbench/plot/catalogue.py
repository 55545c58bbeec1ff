"""Every figure that a set of results allows, each with its data, caption and alt text."""

import warnings
from collections.abc import Sequence

import plotly.graph_objects as go
import polars as pl

from workbench import published as publications
from workbench.core.errors import InputError, WorkbenchWarning
from workbench.core.provenance import MEASURED, Provenance, ran_on
from workbench.plot import article_figures, frames
from workbench.plot.drawings import DRAWINGS, Drawing, drawing_for
from workbench.plot.exhibit import Exhibit, as_exhibit
from workbench.plot.text import clauses
from workbench.results.dependencies import is_unpinned
from workbench.results.folders import Location, Results, SavedRun, as_results

POOLED = "machines"
NAMES = (*DRAWINGS, POOLED)
_SINGLE_RUNS = dict.fromkeys(["followers", "peak_memory", "fits"], 1)
_ROLES = {"corpus": "corpus", "text": "replaying", "tokenizer": "tokenizer", "model": "model"}


def exhibits(
    results: Results, *, source: str = "both", names: Sequence[str] | None = None
) -> list[Exhibit]:
    """`source` is "measured", "published" or "both". Each of several runs gets its own figures.

    A figure of published rows alone is drawn only if it is named, or `source` asks for those.
    """
    if unknown := [name for name in names or [] if name not in NAMES]:
        raise InputError(f"There is no figure {unknown[0]!r}; choose from {', '.join(NAMES)}.")
    if source not in ("both", "measured", "published"):
        raise InputError(f"source must be 'both', 'measured' or 'published', not {source!r}.")
    runs: Sequence[SavedRun | None] = [None] if source == "published" else results.runs
    drawn = []
    for name in dict.fromkeys(names or NAMES):
        if name == POOLED:
            drawn += _pooled(results) if source != "published" else []
        else:
            drawn += _of_each(name, runs, source != "measured")
    if names is None and source == "both":
        drawn = [one for one in drawn if set(one.data["source"]) != {"published"}]
    if not drawn:
        raise InputError(
            f"There is nothing to draw from the tables {', '.join(results)}. Name other figures, "
            "or use the results of `workbench report` or `workbench study`."
        )
    return drawn


def from_results(
    results: Results | Location | None, name: str, *, source: str = "both"
) -> go.Figure:
    """One of the figures of `workbench figures`, by name. Of pooled runs, it shows the first."""
    return exhibits(as_results(results), source=source, names=[name])[0].figure


def _of_each(name: str, runs: Sequence[SavedRun | None], with_published: bool) -> list[Exhibit]:
    """Runs that have nothing for this figure share one of the published rows alone."""
    found: dict[str, Exhibit] = {}
    for number, run in enumerate(runs, 1):
        drawing = drawing_for(name, run)
        try:
            ours = _rows(drawing, run) if run else None
            own = f"{name}-run{number}" if ours is not None and len(runs) > 1 else name
            if own not in found and (exhibit := _exhibit(own, drawing, run, ours, with_published)):
                found[own] = exhibit
        except (InputError, pl.exceptions.ColumnNotFoundError) as error:
            cause = str(error).splitlines()[0]
            warnings.warn(f"Left out the figure {name}: {cause}", WorkbenchWarning, stacklevel=3)
    return list(found.values())


def _rows(drawing: Drawing, run: SavedRun) -> pl.DataFrame | None:
    if not all(len(run.tables.get(table, ())) for table in drawing.tables):
        return None
    if "stages" in drawing.tables and not drawing.compares and _has_several_inputs(run):
        return None
    rows = drawing.rows(run) if drawing.rows else run.located(drawing.tables[0])
    return rows if len(rows) else None


def _has_several_inputs(run: SavedRun) -> bool:
    return len(frames.by_input(run.tables["stages"])) > 1


def _exhibit(
    name: str, drawing: Drawing, run: SavedRun | None, ours: pl.DataFrame | None, published: bool
) -> Exhibit | None:
    overlay = drawing.overlay if published else None
    data, credits = [], []
    if run and ours is not None:
        data.append(ours if "source" in ours.columns else MEASURED.stamp(ours))
        credits.append(credit(run, drawing.tables, drawing.verb))
    elif not (overlay and overlay.stands_alone):
        return None
    if overlay:
        data.append(overlay.rows())
        source = publications.source(overlay.source)
        work = clauses(source.author or "", f"“{source.title}”")
        credits.append(f"Published: {work}; {source.machine}; {source.setup}.")
    figure = drawing.draw(ours, published=published) if drawing.overlay else drawing.draw(ours)
    # In the figure, so that one which is restyled and then saved keeps its caption.
    figure.layout.meta = {**figure.layout.meta, "sources": " ".join(credits)}
    return as_exhibit(name, figure, data=pl.concat(data, how="diagonal_relaxed"))


def credit(run: SavedRun, tables: Sequence[str], verb: str | None = None) -> str:
    """A sentence that names the machine, the inputs and the repeats behind these tables."""
    inputs: dict[str, str] = {}
    for table in tables:
        names: dict[str, list[str]] = {}
        for role, item in run.record(table)["inputs"].items():
            names.setdefault(role.partition(" ")[0], []).append(item["name"])
        inputs = {role: " / ".join(several) for role, several in names.items()} | inputs
    details = [f"{word} {inputs[role]}" for role, word in _ROLES.items() if role in inputs]
    if not (corpus := inputs.get("corpus", "")):
        needs_one = tables[0] in ("stages", "followers")
        details.append("no corpus recorded" if needs_one else "no corpus")
    frame = run.tables[tables[0]]
    repeats = run.record(tables[0])["settings"].get("repeats", _SINGLE_RUNS.get(tables[0]))
    if "repeat" in frame.columns:
        repeats = frame["repeat"].n_unique()
    details.append({None: "repeats not recorded", 1: "one run"}.get(repeats, f"{repeats} repeats"))
    origins = dict.fromkeys(filter(None, (ran_on(run.tables[table]) for table in tables)))
    timed = f"; timed {' and '.join(origins)}" if origins else ""
    verb = verb or ("Estimated for" if Provenance.of(frame).kind == "estimated" else "Measured on")
    caution = " stdlib differs between Python versions." if is_unpinned(corpus) else ""
    return f"{verb} {run.machine}{timed}; {', '.join(details)}.{caution}"


def _pooled(results: Results) -> list[Exhibit]:
    runs = [run for run in results.runs if "stages" in run.tables]
    if len(runs) < 2 or not {"static_mb", "us_per_drafted"} <= set(results["stages"].columns):
        return []
    if any(map(_has_several_inputs, runs)):
        return []
    size = pl.col("static_mb").fill_null(0)
    largest = results["stages"].with_columns(size).filter(size == size.max().over("run"))
    differing = results.differences().filter(table="stages")["input"].unique(maintain_order=True)
    caveat = f"the runs differ in {', '.join(differing)}" if len(differing) else ""
    figure = article_figures.machines(largest, caveat)
    each = " ".join(credit(run, ["stages"]) for run in runs)
    caption = f"Drafting time on each machine{f'; {caveat}' if caveat else ''}. {each}"
    return [as_exhibit(POOLED, figure, caption=caption, data=largest)]
