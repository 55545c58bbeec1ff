"""Figures that set our runs beside the follow-up article's, and beside one another."""

from collections.abc import Callable

import polars as pl

from workbench import published
from workbench.core import formats
from workbench.plot import colours, pieces, theme
from workbench.study.ledger.follow_up import BUILDS, STATIC_MB
from workbench.study.ledger.rules import VERDICTS

VERDICT_COLOURS = dict(zip(VERDICTS, (theme.GOOD, colours.SKY, theme.BAD, theme.AXIS), strict=True))
_TIERS_GB = (8, 16)
_APART = "machines and inputs differ, so compare within a source"


def article_points(quantity: str, scale: float = 1) -> pl.DataFrame:
    """The article's two builds as the stages that stand for them: `stage` and `value`."""
    values = [scale * published.follow_up_value(quantity, build) for build in BUILDS]
    return pl.DataFrame({"stage": list(BUILDS.values()), "value": values}).with_columns(
        source=pl.lit(published.source("follow_up").label)
    )


def beside_article(
    ours: pl.DataFrame | None,
    theirs: pl.DataFrame | None,
    *,
    title: str,
    axis: str,
    label: Callable[[float], str],
    suffix: str = "",
) -> theme.Figure:
    """A row of dots for each stage. Both frames have `stage` and `value`, a row for each repeat."""
    series, notes = [], []
    if ours is not None:
        points = pieces.spread(ours, "value", "stage")
        series.append((points, "measured", "circle"))
        model = ours["model"][0] if "model" in ours.columns else ""
        about = [pieces.measured_label(ours), model, formats.size_words(ours["static_mb"][0])]
        notes.append(pieces.clauses(*about, pieces.spread_words(points)))
    if theirs is not None:
        symbol = "circle-open" if series else "circle"
        series.append((pieces.spread(theirs, "value", "stage"), "published", symbol))
        notes.append(f"{theirs['source'][0]}, {published.source('follow_up').setup}")
    listed = [f"{name}: {pieces.listed(points, label)}" for points, name, _ in series]
    figure = theme.figure(
        title,
        subtitle=pieces.sentences(*notes, _APART * (len(series) > 1)),
        x=f"{axis} (log scale)",
        alt=pieces.sentences(f"dot plot of {axis}", *listed),
    )
    return pieces.stage_rows(figure, series, label, suffix=suffix)


def real_speed(summary: pl.DataFrame | None, with_published: bool) -> theme.Figure:
    """Tokens per second against the baseline drafter's, from `speedups.summarise`."""
    notes, listed = [], []
    figure = theme.figure("", x="Tokens per second, against baseline (×)", height=250)
    stages = ["precheck"] if summary is None else summary["stage"].to_list()
    extent = 0.1
    if summary is not None:
        points = summary.select("stage", value="speedup", low="speedup_low", high="speedup_high")
        points = points.with_columns(pl.col("low", "high").fill_null(pl.col("value")))
        extent = max(extent, *(1.15 * abs(end - 1) for end in (*points["low"], *points["high"])))
        figure.add_scatter(
            name="measured",
            x=points["value"].to_list(),
            y=[row - 0.15 * with_published for row in range(len(stages))],
            error_x=pieces.whiskers(points, theme.MUTED),
            mode="markers",
            marker={"size": 13, "color": [theme.stage_colour(stage) for stage in stages]},
        )
        about = [pieces.measured_label(summary), summary["model"][0]]
        about += [formats.size_words(summary["static_mb"][0])]
        notes.append(f"{', '.join(about)}, 95% intervals of {summary['repeats'][0]} pinned runs")
        listed = [f"{s} {v:.3f} ({low:.3f} to {high:.3f})" for s, v, low, high in points.rows()]
    if with_published and "precheck" in stages:
        article = published.source("follow_up")
        figure.add_scatter(
            name="published: “unchanged”",
            x=[article.figures["tokens_per_s_ratio"]],
            y=[stages.index("precheck") + 0.2 * (summary is not None)],
            mode="markers",
            marker={"symbol": "circle-open", "size": 10, "line": {"width": 2}},
            marker_color=theme.stage_colour("precheck"),
        )
        notes.append(f"{article.label}, {article.setup}")
        listed.append("published for precheck: unchanged")
    return figure.update_layout(
        title_text="Does a faster drafter generate faster?",
        title_subtitle_text=theme.escape(pieces.sentences(*notes)),
        meta={"alt": f"Dot plot of tokens per second against baseline: {'; '.join(listed)}."},
        showlegend=True,
        shapes=[pieces.vertical_line(1)],
        xaxis={"range": [max(0, 1 - extent), 1 + extent], "ticksuffix": "×"},
        yaxis=pieces.rows_axis(stages),
    )


def memory_tiers(needs: pl.DataFrame) -> theme.Figure:
    """Gigabytes for each `task`, by `kind` (measured or published), against small machines."""
    tasks = needs["task"].unique(maintain_order=True).to_list()
    listed = (
        f"{t} {theme.number(gb, 2)} GB ({k})" for t, gb, k in needs["task", "gb", "kind"].rows()
    )
    notes = [
        f"{source}, {formats.size_words(size)}"
        for source, size in needs["source", "static_mb"].unique(maintain_order=True).rows()
    ]
    figure = theme.figure(
        "A static cache in a small machine's memory",
        subtitle=pieces.sentences(
            *notes, "each stage's row is its loaded cache; building is with stock llama.cpp"
        ),
        x="Memory (GB)",
        height=140 + 46 * len(tasks),
        alt=f"Bar chart of memory against lines at 8 and 16 GB: {'; '.join(listed)}.",
    )
    for (kind,), rows in needs.group_by("kind", maintain_order=True):
        figure.add_bar(
            name=kind,
            x=rows["gb"].to_list(),
            y=[tasks.index(task) for task in rows["task"]],
            orientation="h",
            marker=colours.HATCHED if kind == "published" else {"color": theme.ACCENT},
            text=[theme.number(gb, 2) for gb in rows["gb"]],
            textposition="outside",
            constraintext="none",
        )
    for tier in _TIERS_GB:
        at = tier * 2**30 / 1e9  # Memory is sold in units of 2^30 bytes.
        figure.add_shape(pieces.vertical_line(at, color=theme.BAD, dash="dot"))
        place = {"x": at, "y": 1, "yref": "paper", "xanchor": "right", "yanchor": "top"}
        figure.add_annotation(
            text=f"{tier} GiB<br>machine", align="right", font_color=theme.BAD, **place
        )
    widest = 1.1 * max(_TIERS_GB[-1], *needs["gb"])
    return figure.update_layout(
        showlegend=True, xaxis_range=[0, widest], yaxis=pieces.rows_axis(tasks)
    )


def article_memory() -> pl.DataFrame:
    value = published.follow_up_value
    megabytes = {
        "baseline": value("resident_mb"),
        "precheck": value("resident_mb", "fork"),
        "to build one": value("build_peak_mb"),
    }
    return pl.DataFrame(
        {"task": list(megabytes), "gb": [mb / 1e3 for mb in megabytes.values()]}
    ).with_columns(
        kind=pl.lit("published"),
        source=pl.lit(published.source("follow_up").label),
        static_mb=pl.lit(float(STATIC_MB)),
    )


def machines(runs: pl.DataFrame, caveat: str) -> theme.Figure:
    """Every stage's drafting time, a row for each pooled run at its own largest cache."""
    points = pieces.spread(runs, "us_per_drafted", "run", "static_mb", "stage")
    labels = runs["run"].unique(maintain_order=True).to_list()
    figure = theme.figure(
        "Drafting time on each machine",
        subtitle=pieces.sentences("measured; medians with each run's largest static cache", caveat),
        x="µs per drafted token (log scale)",
        height=150 + 52 * len(labels),
        alt=f"Dot plot of each stage's drafting time on {'; '.join(labels)}.",
    )
    for stage in theme.in_stage_order(points["stage"]):
        own = points.filter(stage=stage)
        figure.add_scatter(
            name=theme.escape(stage),
            x=own["value"].to_list(),
            y=[labels.index(run) + 0.15 for run in own["run"]],
            mode="markers",
            marker=pieces.stage_marker(stage, 11),
        )
    # Above each row, since a machine's description is too long to stand beside it on a phone.
    for label, size in points["run", "static_mb"].unique(maintain_order=True).rows():
        place = {"xref": "paper", "x": 0, "xanchor": "left", "y": labels.index(label) - 0.25}
        figure.add_annotation(text=theme.escape(f"{formats.megabytes(size)}: {label}"), **place)
    return figure.update_layout(
        showlegend=True,
        xaxis=theme.log_axis(min(points["value"]), max(points["value"])),
        yaxis=pieces.rows_axis(labels) | {"showticklabels": False},
    )


def verdict_counts(ledger: pl.DataFrame) -> theme.Figure:
    """How each source's claims fared, as stacked bars."""
    sections = ledger["section"].unique(maintain_order=True).to_list()
    totals = (f"{len(ledger.filter(verdict=verdict))} {verdict}" for verdict in VERDICTS)
    figure = theme.figure(
        f"How {len(ledger)} published claims fared",
        subtitle=pieces.sentences(
            pieces.measured_label(ledger), "each verdict follows a fixed rule"
        ),
        x="Claims (count)",
        height=290,
        alt=f"Stacked bars of verdicts for each source. In all: {', '.join(totals)}.",
    )
    for verdict, colour in VERDICT_COLOURS.items():
        counts = [len(ledger.filter(section=section, verdict=verdict)) for section in sections]
        figure.add_bar(
            name=verdict,
            x=counts,
            y=list(range(len(sections))),
            orientation="h",
            marker={"color": colour, "line": {"color": theme.PAPER, "width": 2}},
            text=[count or "" for count in counts],
            textposition="inside",
            insidetextanchor="middle",
            textangle=0,
        )
    labels = [
        "Doubtful statements" if section == "mistakes" else published.source(section).short
        for section in sections
    ]
    return figure.update_layout(
        barmode="stack", legend_traceorder="normal", yaxis=pieces.rows_axis(labels)
    )
