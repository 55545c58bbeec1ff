"""Figures that set our runs beside the follow-up article's, and beside one another."""

from collections import Counter
from typing import Any, NamedTuple

import polars as pl

from workbench import published as publications
from workbench.core import formats
from workbench.core.formats import number
from workbench.core.provenance import Provenance
from workbench.plot import colours, frames, marks, theme
from workbench.plot.figure import Figure, new_figure
from workbench.plot.series import Label, Series, dot_plot, percentage, spread_words, times
from workbench.plot.text import clauses, escape, measured_on, sentences
from workbench.study.ledger.follow_up import BUILDS, STATIC_MB
from workbench.study.ledger.rules import VERDICTS

VERDICT_COLOURS = dict(
    zip(
        VERDICTS,
        (colours.GOOD, colours.SKY, colours.BAD, colours.ORANGE, colours.AXIS),
        strict=True,
    )
)
_TIERS_GB = (8, 16)
_APART = "machines and inputs differ, so compare within a source"


class Quantity(NamedTuple):
    """Something that the article gives for its two builds, and our column for the same."""

    theirs: str
    ours: str
    title: str
    axis: str
    label: Label = percentage


FORMULA = Quantity(
    "replay_share",
    "follow_up_share",
    "Drafting by the follow-up's formula",
    "Per accepted token, against a model step",
)
REAL_SHARE = Quantity(
    "generation_share", "draft_share", "Drafting's share of real generation", "Share of the time"
)
REAL_SPEED = Quantity(
    "tokens_per_s_ratio",
    "speedup",
    "Does a faster drafter generate faster?",
    "Tokens per second, against baseline",
    times,
)
START_UP = Quantity(
    "load_ms",
    "load_ms",
    "Start-up: loading the static cache",
    "Milliseconds",
    lambda value: f"{number(value)} ms",
)


def _as_published(columns: dict[str, Any]) -> pl.DataFrame:
    return publications.source("follow_up").provenance.stamp(pl.DataFrame(columns))


def article_values(quantity: Quantity) -> pl.DataFrame:
    """The article's two builds, as the stages that stand for them."""
    if quantity is REAL_SPEED:
        speedup = publications.source("follow_up").figures[quantity.theirs]
        return _as_published({"stage": "precheck", quantity.ours: speedup})
    values = [publications.follow_up_value(quantity.theirs, build) for build in BUILDS]
    return _as_published({"stage": list(BUILDS.values()), quantity.ours: values})


def article_memory() -> pl.DataFrame:
    value = publications.follow_up_value
    megabytes = [value("resident_mb"), value("resident_mb", "fork"), value("build_peak_mb")]
    tasks, gb = ["baseline", "precheck", "to build one"], [mb / 1e3 for mb in megabytes]
    return _as_published({"task": tasks, "gb": gb, "static_mb": float(STATIC_MB)})


def beside_article(quantity: Quantity, runs: pl.DataFrame | None, *, published: bool) -> Figure:
    """A row of dots for each stage: ours, the article's, or both."""
    label, column = quantity.label, quantity.ours

    def points(rows: pl.DataFrame) -> pl.DataFrame:
        if f"{column}_low" in rows.columns:  # A ratio comes with its interval.
            ends = {end: pl.coalesce(f"{column}_{end}", column) for end in ("low", "high")}
            return rows.select("stage", "repeats", value=column, **ends)
        scaled = rows.with_columns(pl.col(column) * (100 if label is percentage else 1))
        return frames.spread(scaled, column, "stage")

    series, notes = [], []
    if runs is not None:
        series.append(Series("measured", points(runs)))
        model = runs["model"][0] if "model" in runs.columns else ""
        size = formats.size_words(runs["static_mb"][0])
        notes.append(clauses(measured_on(runs), model, size, spread_words(series[0].points)))
    if published:
        symbol = "circle-open" if series else "circle"
        series.append(Series("published", points(article_values(quantity)), symbol))
        article = publications.source("follow_up")
        notes.append(f"{article.label}, {article.setup}")
    listed = [f"{one.name}: {one.listed(label)}" for one in series]
    figure = new_figure(
        quantity.title,
        subtitle=sentences(*notes, _APART if len(series) > 1 else ""),
        x=f"{quantity.axis} (log scale)",
        alt=sentences(f"dot plot of {quantity.axis}", *listed),
    )
    return dot_plot(figure, series, label)


def memory_tiers(ours: pl.DataFrame | None, *, published: bool) -> Figure:
    """The `gb` that each `task` needs, ours or the article's, against small machines."""
    sources = {} if ours is None else {"measured": ours}
    if published:
        sources["published"] = article_memory()
    tasks = list(dict.fromkeys(task for rows in sources.values() for task in rows["task"]))
    notes, listed = [], []
    for kind, rows in sources.items():
        notes.append(f"{Provenance.of(rows).label}, {formats.size_words(rows['static_mb'][0])}")
        listed += [f"{task} {number(gb, 2)} GB ({kind})" for task, gb in rows["task", "gb"].rows()]
    figure = new_figure(
        "A static cache in a small machine's memory",
        subtitle=sentences(
            *notes, "each stage's row is its loaded cache; building is with stock llama.cpp"
        ),
        x="Memory (GB)",
        height=140 + 46 * len(tasks),
        alt=f"Bar chart of memory against lines at 8 and 16 GB: {'; '.join(listed)}.",
    )
    for kind, rows in sources.items():
        marker = colours.HATCHED if kind == "published" else {"color": colours.ACCENT}
        sizes = dict(rows["task", "gb"].rows())
        figure.add_trace(marks.row_bars(kind, tasks, sizes, marker=marker))
    for tier in _TIERS_GB:
        at = tier * 2**30 / 1e9  # Memory is sold in units of 2^30 bytes.
        figure.add_shape(marks.vertical_line(at, color=colours.BAD, dash="dot"))
        place = {"x": at, "y": 1, "yref": "paper", "xanchor": "right", "yanchor": "top"}
        figure.add_annotation(
            text=f"{tier} GiB<br>machine", align="right", font_color=colours.BAD, **place
        )
    widest = 1.1 * max(_TIERS_GB[-1], *(max(rows["gb"]) for rows in sources.values()))
    return figure.update_layout(
        showlegend=True, xaxis_range=[0, widest], yaxis=marks.rows_axis(tasks)
    )


def machines(runs: pl.DataFrame, caveat: str) -> Figure:
    """Every stage's drafting time, a row for each pooled run at its own largest cache."""
    points = frames.spread(runs, "us_per_drafted", "run", "static_mb", "stage")
    labels = runs["run"].unique(maintain_order=True).to_list()
    figure = new_figure(
        "Drafting time on each machine",
        subtitle=sentences("measured; medians with each run's largest static cache", caveat),
        x="µs per drafted token (log scale)",
        height=150 + 52 * len(labels),
        alt=f"Dot plot of each stage's drafting time on {'; '.join(labels)}.",
    )
    for stage in colours.in_stage_order(points["stage"]):
        own = points.filter(stage=stage)
        figure.add_scatter(
            name=escape(stage),
            x=own["value"].to_list(),
            y=[labels.index(run) + 0.15 for run in own["run"]],
            mode="markers",
            marker=marks.stage_marker(stage, 11),
        )
    # Above each row, since a machine's description is too long to stand beside it on a phone.
    for label, size in points["run", "static_mb"].unique(maintain_order=True).rows():
        place = {"xref": "paper", "x": 0, "xanchor": "left", "y": labels.index(label) - 0.25}
        figure.add_annotation(text=escape(f"{formats.megabytes(size)}: {label}"), **place)
    return figure.update_layout(
        showlegend=True,
        xaxis=theme.log_axis(min(points["value"]), max(points["value"])),
        yaxis=marks.rows_axis(labels) | {"showticklabels": False},
    )


def verdict_counts(ledger: pl.DataFrame) -> Figure:
    """How each source's claims fared, as stacked bars."""
    sections = ledger["section"].unique(maintain_order=True).to_list()
    totals = (f"{len(ledger.filter(verdict=verdict))} {verdict}" for verdict in VERDICTS)
    figure = new_figure(
        f"How {len(ledger)} published claims fared",
        subtitle=sentences(measured_on(ledger), "each verdict follows a fixed rule"),
        x="Claims (count)",
        height=290,
        alt=f"Stacked bars of verdicts for each source. In all: {', '.join(totals)}.",
    )
    for verdict, colour in VERDICT_COLOURS.items():
        counts = Counter(ledger.filter(verdict=verdict)["section"])
        marker = {"color": colour, "line": {"color": colours.PAPER, "width": 2}}
        inside = {"texttemplate": "%{x}", "textposition": "inside", "insidetextanchor": "middle"}
        figure.add_trace(marks.row_bars(verdict, sections, counts, marker=marker, **inside))
    labels = [
        "Doubtful statements" if section == "mistakes" else publications.source(section).short
        for section in sections
    ]
    return figure.update_layout(
        barmode="stack", legend_traceorder="normal", yaxis=marks.rows_axis(labels)
    )
