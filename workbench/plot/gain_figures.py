"""What each step is worth, and two builds side by side."""

import itertools
from collections.abc import Sequence

import polars as pl

from workbench import published as publications
from workbench.core import formats, statistics
from workbench.core.errors import InputError
from workbench.core.formats import number
from workbench.plot import colours, frames, marks, theme
from workbench.plot.figure import Figure, new_figure
from workbench.plot.series import spread_words, times
from workbench.plot.stage_figures import nearest_published_size
from workbench.plot.text import clauses, escape, measured_on, sentences

# A process's peak moves in steps, and by about this much between runs.
_LEAST_MEASURABLE_MB = 1
_METRICS = {
    "us_per_drafted": ("µs per drafted token", "the time"),
    "peak_mb": ("Peak MB added by the cache", "the memory"),
}


def speed_up(runs: pl.DataFrame, slow: str, fast: str) -> statistics.Estimate:
    """How many times as fast `fast` drafts, at one size of static cache."""
    return statistics.ratio_in(runs, "us_per_drafted", "stage", slow, fast)


def _within_noise(ratio: statistics.Estimate) -> bool:
    """A single run has no interval, and its figure says that it is one."""
    return ratio.low is not None and ratio.side_of() == "cannot tell"


def waterfall(
    runs: pl.DataFrame,
    *,
    static_mb: float | None = None,
    up_to: str | None = None,
    published: bool = True,
) -> Figure:
    """The speed-up over the first stage in `runs`, as each later one adds to it.

    Stages after `up_to` are left blank. Circles mark the published speed-ups over `baseline`.
    """
    frames.require_columns(runs, ["stage", "repeat", "us_per_drafted"], "wb.benchmark")
    frames.require_one_of_each(runs, "machine", "corpus", "ctx", "draft")
    runs, size = frames.at_size(runs, static_mb)
    points = frames.spread(runs, "us_per_drafted", "stage")
    stages = points["stage"].to_list()
    if len(stages) < 2 or (up_to is not None and up_to not in stages):
        raise InputError(f"A waterfall needs two stages or more, {up_to or 'timed'} among them.")
    totals = (points["value"][0] / points["value"]).to_list()
    shown = stages.index(up_to) + 1 if up_to else len(stages)
    theirs, their_note = _published_totals(stages, size) if published else ({}, "")
    last = stages[shown - 1]
    setting = clauses(measured_on(runs), formats.size_words(size), spread_words(points))
    listed = (f"{s} {times(total)}" for s, total in zip(stages[:shown], totals, strict=False))
    title = f"{last} is {times(totals[shown - 1])} as fast as {stages[0]}"
    if shown == 1:
        title = f"Everything is measured against {last}"
    elif _within_noise(speed_up(runs, stages[0], last)):
        title = f"No clear change from {stages[0]} to {last}"
    figure = new_figure(
        title,
        subtitle=sentences(setting, their_note),
        x=f"times as fast as {stages[0]} (log scale)",
        height=80 + 30 * len(stages),
        alt=f"Waterfall of speed-ups: {', '.join(listed)}.",
    )
    reach = [*totals, *theirs.values()]
    for row, stage in enumerate(stages[:shown]):
        span = speed_up(runs, stages[0], stage).ends
        _add_step(figure, row, stage, totals[max(row - 1, 0)], totals[row], span)
        ends = pl.DataFrame([{"value": totals[row], "low": span[0], "high": span[1]}])
        reach += marks.reach(ends)
        if row:
            step = speed_up(runs, stages[row - 1], stage)
            words = "unclear" if _within_noise(step) else f"×{number(step.value)}"
            figure.add_annotation(text=words, y=row, **marks.RIGHT_COLUMN)
        if stage in theirs:
            figure.add_scatter(
                x=[theirs[stage]],
                y=[row],
                mode="markers",
                marker=marks.published_marker(colours.INK, 9, 1.5),
                text=f"published: {times(theirs[stage])} in all",
                hoverinfo="text",
            )
    if shown == 1:
        middle = {"xref": "paper", "x": 0.5, "y": (len(stages) - 1) / 2}
        figure.add_annotation(text="Each step will add a bar", font_color=colours.MUTED, **middle)
    figure.add_annotation(text="step", y=0, font_color=colours.MUTED, **marks.RIGHT_COLUMN)
    return figure.update_layout(
        showlegend=False,
        xaxis=theme.log_axis(min(reach), max(reach), suffix="×"),
        margin_r=64,
        yaxis=marks.rows_axis(stages, up_to),
    )


def _published_totals(stages: Sequence[str], size: float | None) -> tuple[dict[str, float], str]:
    if stages[0] != "baseline" or size is None:
        return {}, ""
    nearest = nearest_published_size(size)
    time = dict(publications.stages().filter(static_mb=nearest)["stage", "us_per_drafted"].rows())
    whose = publications.source("original").label
    note = f"○ = running total as {whose}, {formats.size_words(nearest)}"
    return {stage: time["baseline"] / time[stage] for stage in stages[1:] if stage in time}, note


def _add_step(
    figure: Figure, row: int, stage: str, before: float, after: float, span: tuple[float, float]
) -> None:
    # A variant, such as tuned_no_prefetch, takes the colour of its stage.
    colour = colours.stage_colour(stage.partition("_")[0])
    quiet = {"hoverinfo": "skip", "cliponaxis": False}
    figure.add_scatter(
        name=escape(stage),
        x=[before, after, after, before, before],
        y=[row - 0.34, row - 0.34, row + 0.34, row + 0.34, row - 0.34],
        mode="lines",
        fill="toself",
        fillcolor=colour if after >= before else colours.translucent(colour, 0.2),
        line={"color": colour, "width": 2},
        text=escape(f"{stage}: {times(after)} in all"),
        hoverinfo="text",
    )
    figure.add_scatter(
        x=span, y=[row, row], mode="lines", line={"color": colours.INK, "width": 1}, **quiet
    )


def head_to_head(runs: pl.DataFrame, *, metric: str = "us_per_drafted") -> Figure:
    """The two stages in `runs` at each size of static cache, with the second's ratio to the first.

    `metric` is us_per_drafted or peak_mb. Memory is counted above each stage's run at size 0.
    """
    if metric not in _METRICS:
        raise InputError(f"Unknown metric {metric!r}; choose from {', '.join(_METRICS)}.")
    frames.require_columns(runs, ["stage", "repeat", "static_mb", metric], "wb.benchmark")
    frames.require_one_of_each(runs, "machine", "corpus", "ctx", "draft")
    stages = runs["stage"].unique(maintain_order=True).to_list()
    if len(stages) != 2:
        raise InputError(f"Head to head takes the runs of two stages, not of {len(stages)}.")
    if metric == "peak_mb":
        runs = _above_no_cache(runs)
    points = frames.spread(runs, metric, "stage", "static_mb").sort("static_mb")
    points = points.filter(pl.len().over("static_mb") == 2)
    sizes_run = points["static_mb"].n_unique()
    if metric == "peak_mb":
        points = points.filter(pl.min("value").over("static_mb") >= _LEAST_MEASURABLE_MB)
    if points.is_empty():
        return _too_small(metric)
    first, second = (points.filter(stage=stage) for stage in stages)
    ratios = second["value"] / first["value"]
    axis, what = _METRICS[metric]
    ends = " to ".join(dict.fromkeys(map(times, (min(ratios), max(ratios)))))
    unclear = sum(
        _within_noise(statistics.ratio_in(at_size, metric, "stage", *stages))
        for at_size in (runs.filter(static_mb=size) for size in first["static_mb"])
    )
    doubt = f"at {unclear} of {len(first)} sizes the gap is within noise, so neither wins"
    title = f"{stages[1]} takes {ends} {what} of {stages[0]}"
    if unclear == len(first):
        title = f"No clear difference between {stages[0]} and {stages[1]}"
    figure = new_figure(
        title,
        subtitle=sentences(
            f"{measured_on(runs)}, {spread_words(points)}",
            doubt if unclear else "",
            "caches too small to measure are left out" if len(first) < sizes_run else "",
        ),
        x="Corpus of the static cache (MB)",
        y=axis,
        height=340,
        alt=f"Paired bars. {title}.",
    )
    sizes = [f"{size:g}" if size else "none" for size in first["static_mb"]]
    colour = colours.stage_colour(stages[0])
    for own, hatching in ((first, ""), (second, "/")):
        figure.add_bar(
            name=escape(own["stage"][0]),
            x=sizes,
            y=own["value"].to_list(),
            marker={"color": colour, "pattern": {"shape": hatching, "fgcolor": colour}},
            error_y=marks.whiskers(own, colours.INK),
            hovertemplate="%{y:.3r}",
        )
    top = marks.reach(points)[1]
    for at, ratio, *highs in zip(itertools.count(), ratios, first["high"], second["high"]):
        height = min(max(highs), top)
        figure.add_annotation(
            x=at, y=height, text=times(ratio), yanchor="bottom", yshift=3, bgcolor=colours.PAPER
        )
    return figure.update_layout(xaxis_type="category", yaxis_range=[0, 1.15 * top], bargap=0.35)


def _too_small(metric: str) -> Figure:
    why = (
        f"The cache adds under {_LEAST_MEASURABLE_MB} MB to the peak, which is within its noise."
        if metric == "peak_mb"
        else "Nothing was drafted."
    )
    title = "Too small to measure"
    figure = new_figure(title, subtitle=f"{why} Use more text.", height=120, alt=f"{title}. {why}")
    return figure.update_layout(xaxis_visible=False, yaxis_visible=False)


def _above_no_cache(runs: pl.DataFrame) -> pl.DataFrame:
    if runs["static_mb"].min() != 0 or runs["peak_mb"].is_null().any():
        raise InputError("Run the benchmark with peak_memory=True, and with 0 among sizes_mb.")
    # The peak is measured once for each size, whatever the number of repeats.
    once = runs.unique(["stage", "static_mb"], keep="first", maintain_order=True)
    floor = pl.col("peak_mb").filter(pl.col("static_mb") == 0).first().over("stage")
    return once.with_columns(pl.col("peak_mb") - floor)
