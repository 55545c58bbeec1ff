"""Time and memory by stage and by corpus size: ours, the published figures, or both."""

from itertools import cycle
from typing import Any, NamedTuple

import polars as pl
from plotly.subplots import make_subplots

from workbench import published as publications
from workbench.core import formats
from workbench.core.errors import InputError
from workbench.core.formats import number
from workbench.core.provenance import MEASURED
from workbench.plot import colours, frames, marks, theme
from workbench.plot.figure import Figure, new_figure
from workbench.plot.series import Series, dot_plot, extent, spread_words
from workbench.plot.text import clauses, escape, measured_on, sentences, wrapped


class _Metric(NamedTuple):
    name: str
    axis: str

    @property
    def unit(self) -> str:
        return self.axis.split()[0]


_METRICS = {
    "us_per_drafted": _Metric("Drafting time", "µs per drafted token"),
    "us_per_token": _Metric("Drafting time", "µs per emitted token"),
    "merge_ms": _Metric("Time in merges", "ms for the whole replay"),
    "load_ms": _Metric("Time to load the static cache", "ms to load"),
    "memory_mb": _Metric("Memory for the static cache", "MB held"),
    "peak_mb": _Metric("Peak memory of the process", "MB at the peak"),
}
_STATIC_ONLY = ("load_ms", "memory_mb")


def stages(
    runs: pl.DataFrame | None = None,
    *,
    metric: str = "us_per_drafted",
    static_mb: float | None = None,
    published: bool = True,
    highlight: str | None = None,
) -> Figure:
    """Each stage at one size of static cache, beside the published size nearest to it.

    `metric` is us_per_drafted, us_per_token, merge_ms, load_ms, memory_mb or peak_mb.
    Several corpora or tokenizers get a dot each in every row.
    """
    if static_mb == 0 and metric in _STATIC_ONLY:
        raise InputError(f"{metric} describes the static cache, so choose a size above 0.")
    ours, theirs = _points(runs, metric, published)
    about, series, notes = _METRICS[metric], [], []
    if runs is not None:
        chosen = {name: frames.at_size(points, static_mb) for name, points in ours.items()}
        sizes = {size for _, size in chosen.values()}
        for symbol, (name, (points, size)) in zip(cycle(marks.SYMBOLS), chosen.items()):
            name = name or ("measured" if "machine" in runs else MEASURED.label)
            own_size = f" ({formats.size_words(size)})" if len(sizes) > 1 else ""
            series.append(Series(name + own_size, points, symbol))
        largest = max(sizes, key=lambda mb: mb or 0)
        notes.append(_setting(runs, series[0].points, largest if len(sizes) == 1 else None))
        if largest is None:
            theirs = None  # A single replay has no size by which to choose a published row.
        else:
            static_mb = nearest_published_size(largest)
    if theirs is not None:
        points, size = frames.at_size(theirs, static_mb)
        series.append(Series("published", points, "circle-open" if series else "circle"))
        whose = publications.source("original").label
        notes.append(f"{whose}, {formats.size_words(size)} (WikiText-103)")

    listed = series[0].listed()
    if len(ours) > 1:
        listed = "; ".join(f"{one.name}: {one.listed()}" for one in series)
    figure = new_figure(
        f"{about.name}, stage by stage",
        subtitle=_subtitle(notes, metric),
        x=f"{about.axis} (log scale)",
        alt=f"Dot plot of {about.name.lower()} in {about.axis}: {listed}.",
    )
    return dot_plot(figure, series, lambda value: f"{number(value)} {about.unit}", highlight)


def stages_by_size(
    runs: pl.DataFrame | None = None, *, metric: str = "us_per_drafted", published: bool = True
) -> Figure:
    """Each stage against the size of the static cache's corpus, a panel for each source."""
    ours, theirs = _points(runs, metric, published)
    about, panels, notes = _METRICS[metric], [], []
    if runs is not None:
        frames.require_columns(runs, ["static_mb"], "wb.benchmark")
        panels += [(Series(name or "measured", points), "solid") for name, points in ours.items()]
        notes.append(_setting(runs, panels[0][0].points))
    if theirs is not None:
        panels.append((Series("published", theirs), theme.DASHES["published"]))
        notes.append(f"{publications.source('original').label}, WikiText-103")

    largest, size = frames.at_size(panels[0][0].points, None)
    rows = (len(panels) + 1) // 2
    figure = new_figure(
        f"{about.name} as the corpus grows",
        subtitle=_subtitle(notes, metric),
        height=460 if rows == 1 else 100 + 250 * rows,
        alt=f"Line chart of {about.axis} against corpus size, a line for each stage. "
        f"With {formats.size_words(size)}: {Series('', largest).listed()}.",
    )
    make_subplots(
        rows,
        min(len(panels), 2),
        figure=figure,
        shared_yaxes=True,
        horizontal_spacing=0.06,
        vertical_spacing=0.4 / rows,
        subplot_titles=[f"<b>{wrapped(one.name, 24)}</b>" for one, _ in panels if panels[1:]],
    )
    for index, (one, dash) in enumerate(panels):
        _add_lines(figure, one.points, dash, about.unit, row=index // 2 + 1, col=index % 2 + 1)
    figure.update_yaxes(theme.log_axis(*extent([one for one, _ in panels])))
    figure.update_yaxes(title_text=f"{about.axis} (log scale)", col=1)
    return figure.update_annotations(font_size=None).update_layout(margin_t=26)


def _add_lines(figure: Figure, points: pl.DataFrame, dash: str, unit: str, **panel: int) -> None:
    """Fills one panel with a line for each stage."""
    sizes = sorted(set(points["static_mb"]))
    # A logarithmic axis has no zero, so "none" stands apart on the left, with no line to it.
    positive = [size for size in sizes if size] or [1]
    none_at = positive[0] / max(2, (positive[-1] / positive[0]) ** 0.3)
    for stage in colours.in_stage_order(points["stage"]):
        name, colour = escape(stage), colours.stage_colour(stage)
        own = points.filter(stage=stage).sort("static_mb")
        for piece in filter(len, (own.filter(pl.col("static_mb") > 0), own.filter(static_mb=0))):
            figure.add_scatter(
                name=name,
                x=[size or none_at for size in piece["static_mb"]],
                y=piece["value"].to_list(),
                mode="lines+markers",
                line={"color": colour, "dash": dash, "width": 2},
                marker=marks.stage_marker(stage, 9),
                error_y=marks.whiskers(piece, colour),
                hovertemplate=f"{name}: %{{y:,.3r}} {unit}<extra></extra>",
                legendgroup=name,
                showlegend=all(trace.name != name for trace in figure.data),
                **panel,
            )
    ticks = [size or none_at for size in sizes]
    labels = [formats.megabytes(size).removesuffix(" MB") if size else "none" for size in sizes]
    axis = {"tickvals": ticks, "ticktext": labels, "title": {"text": "Corpus (MB)"}}
    figure.update_xaxes(theme.log_axis(ticks[0], ticks[-1]) | axis, **panel)


def layout_bytes(layouts: pl.DataFrame | None = None, *, published: bool = True) -> Figure:
    """Bytes held per 2-gram in each stage. The published ones are derived from peak memory."""
    bars: list[tuple[str, dict[str, float], dict[str, Any]]] = []
    notes = []
    if layouts is not None:
        frames.require_columns(layouts, ["stage", "bytes_per_ngram"], "wb.layout_bytes")
        frames.require_one_of_each(layouts, "corpus", "machine")
        bars.append(("measured", dict(layouts["stage", "bytes_per_ngram"].rows()), {}))
        notes.append(f"{measured_on(layouts)}: {layouts['corpus'][0]}")
    if published or layouts is None:
        original = publications.source("original")
        theirs = publications.stages().filter(static_mb=original.figures["followers_static_mb"])
        each = theirs["static_memory_mb"] * 1e6 / original.figures["ngrams"]
        sizes = dict(zip(theirs["stage"], each, strict=True))
        bars.append(("published", sizes, {"pattern": colours.HATCHED["pattern"]}))
        notes.append(f"{original.label}: peak memory over WikiText's keys")
    stages = colours.in_stage_order(stage for _, sizes, _ in bars for stage in sizes)
    figure = new_figure(
        "What one 2-gram costs in each layout",
        subtitle=sentences(*notes),
        x="Bytes per 2-gram",
        height=130 + len(stages) * (12 + 17 * len(bars)),
        alt="Bar chart of bytes per 2-gram: "
        + ", ".join(f"{stage} {size:.0f}" for stage, size in bars[0][1].items()),
    )
    for name, sizes, pattern in bars:
        marker = {"color": [colours.stage_colour(stage) for stage in sizes], **pattern}
        figure.add_trace(marks.row_bars(name, stages, sizes, marker=marker))
    if layouts is not None:
        data = layouts["data_bytes_per_ngram"][0]
        line = {"color": colours.INK, "width": 1.5, "dash": "dot"}
        figure.add_shape(marks.vertical_line(data, **line), layer="above")
        key = f"the followers alone, as 8-byte pairs: {data:.0f}"
        figure.add_trace(marks.legend_key(key, mode="lines", line=line))
    rows = marks.rows_axis(stages)
    return figure.update_layout(yaxis=rows, xaxis_showgrid=True, bargap=0.2, margin_r=36)


def published_stages() -> pl.DataFrame:
    """The original post's table, with the names of our metrics."""
    return publications.stages().rename({"static_memory_mb": "memory_mb"})


def nearest_published_size(static_mb: float) -> float:
    """No cache is compared only with no cache, however small another is."""
    sizes = [mb for mb in publications.stages()["static_mb"] if bool(mb) == bool(static_mb)]
    return min(sizes, key=lambda mb: abs(mb - static_mb))


def _points(
    runs: pl.DataFrame | None, metric: str, published: bool
) -> tuple[dict[str, pl.DataFrame], pl.DataFrame | None]:
    """Our spreads for each input, and the published values, by stage and size. Never neither."""
    if metric not in _METRICS:
        raise InputError(f"Unknown metric {metric!r}; choose from {', '.join(_METRICS)}.")
    theirs = None
    if published and metric in (table := published_stages()).columns:
        theirs = frames.spread(table, metric, "stage", "static_mb")
    if runs is None:
        if theirs is None:
            raise InputError(f"There is no {metric} to draw; pass the runs of wb.benchmark.")
        return {}, theirs
    needed = "static_bytes" if metric == "memory_mb" else metric
    frames.require_columns(runs, ["stage", needed], "wb.benchmark or wb.replay")
    frames.require_one_of_each(runs, "machine", "ctx", "draft")
    if metric == "memory_mb":
        runs = runs.with_columns(memory_mb=pl.col("static_bytes") / 1e6)
    keys = [key for key in ("stage", "static_mb") if key in runs.columns]
    if "static_mb" in keys and metric in _STATIC_ONLY:
        runs = runs.filter(pl.col("static_mb") > 0)
    ours = {n: frames.spread(rows, metric, *keys) for n, rows in frames.by_input(runs).items()}
    if any(points.is_empty() for points in ours.values()):
        remedy = "peak_memory=True" if metric == "peak_mb" else "a static cache and more text"
        raise InputError(f"These runs have no {metric}; run the benchmark with {remedy}.")
    if theirs is not None:
        theirs = theirs.join(runs, "stage", "semi", maintain_order="left")
    return ours, theirs if theirs is not None and len(theirs) else None


def _setting(runs: pl.DataFrame, points: pl.DataFrame, static_mb: float | None = None) -> str:
    alone = "corpus" in runs.columns and runs["corpus"].n_unique() == 1
    corpus = f"corpus “{runs['corpus'][0]}”" if alone else ""
    return clauses(measured_on(runs), formats.size_words(static_mb), corpus, spread_words(points))


def _subtitle(sources: list[str], metric: str) -> str:
    if len(sources) == 1:
        return sentences(*sources)
    if metric == "peak_mb":
        return sentences(*sources, "the published process also held a model")
    caveat = "the machines and inputs differ, so compare the steps and not the values"
    return sentences(*sources, caveat)
