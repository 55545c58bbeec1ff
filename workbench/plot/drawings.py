"""How each figure is drawn from saved tables. Nothing here measures."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import plotly.graph_objects as go
import polars as pl

from workbench import plot, published
from workbench.plot import article_figures, pieces, theme
from workbench.results.folders import Results, SavedRun
from workbench.speculation.runs import speedups
from workbench.study.amdahl import amdahl
from workbench.study.ledger.evidence import NotTestable, nearest_size
from workbench.study.ledger.follow_up import STATIC_MB
from workbench.study.ledger.judge import claims


class NothingToDraw(Exception):
    pass


@dataclass
class FigureSources:
    """What one figure may draw on. It notes what was taken, for the caption and the CSV."""

    run: SavedRun | None
    with_published: bool
    tables_used: list[str] = field(default_factory=list)
    sources_used: list[str] = field(default_factory=list)
    data: list[pl.DataFrame] = field(default_factory=list)

    def optional(self, table: str, *, compares: bool = False) -> pl.DataFrame | None:
        """Only a figure that `compares` is drawn from timings of several corpora or tokenizers."""
        if self.run is None or not self.has(table):
            return None
        if table == "stages" and not compares and len(pieces.by_input(self.run.tables[table])) > 1:
            raise NothingToDraw
        self.tables_used.append(table)
        return self.run.located(table)

    def has(self, table: str) -> bool:
        return self.run is not None and len(self.run.tables.get(table, [])) > 0

    def required(self, table: str) -> pl.DataFrame:
        if (frame := self.optional(table)) is None:
            raise NothingToDraw
        return frame

    def shown(
        self, ours: pl.DataFrame | None, source: str = "", theirs: pl.DataFrame | None = None
    ) -> None:
        if ours is not None:
            self.data.append(ours)
        if theirs is not None and self.with_published:
            self.sources_used.append(source)
            self.data.append(theirs)
        if not self.data:
            raise NothingToDraw


Drawing = Callable[[FigureSources], go.Figure]


def _by_stage(draw: str, metric: str, sources: FigureSources) -> go.Figure:
    runs = sources.optional("peak_memory" if metric == "peak_mb" else "stages", compares=True)
    ours = None
    if runs is not None:
        runs = ours = runs if "static_mb" in runs.columns else runs.with_columns(static_mb=0.0)
        if metric == "memory_mb":
            ours = runs.with_columns(memory_mb=pl.col("static_bytes") / 1e6)
        inputs = ["^(corpus|tokenizer)$"] * (len(pieces.by_input(runs)) > 1)
        ours = ours.select("machine", *inputs, "stage", "static_mb", "^repeat$", metric)
    theirs = published.stages().rename({"static_memory_mb": "memory_mb"})
    known = metric in theirs.columns
    columns = ["machine", "stage", "static_mb", metric, "source"]
    sources.shown(ours, "original", theirs[columns] if known else None)
    return getattr(plot, draw)(runs, metric=metric, published=sources.with_published)


def _waterfall(sources: FigureSources) -> go.Figure:
    runs, _ = pieces.at_size(sources.required("stages"), None)
    theirs = published.stages().select("machine", "stage", "static_mb", "us_per_drafted", "source")
    sources.shown(
        runs.select("^(machine|stage|static_mb|repeat|us_per_drafted)$"), "original", theirs
    )
    return plot.waterfall(runs, published=sources.with_published)


def _followers(draw: str, sources: FigureSources) -> go.Figure:
    counts = sources.optional("followers")
    largest = None if counts is None else pieces.largest_corpus(counts)
    sources.shown(largest, "original", published.followers())
    return getattr(plot, draw)(counts, published=sources.with_published)


def _lookups(sources: FigureSources) -> go.Figure:
    counts = sources.required("followers")
    if counts["lookups"].has_nulls():
        raise NothingToDraw
    sources.shown(pieces.largest_corpus(counts))
    return plot.followers(counts, lookups=True)


def _single_followers(sources: FigureSources) -> go.Figure:
    counts = sources.required("followers")
    several = len(pieces.by_input(counts)) > 1
    if counts["size_mb"].n_unique() < 2 and not several:
        raise NothingToDraw
    sources.shown(counts, "original", published.followers().head(1))
    figure = plot.single_followers(counts, published=sources.with_published)
    if sources.with_published and not several and figure.data[-1].y[0] > figure.data[0].y[-1]:
        # The study ends at the published size, so the two labels must face away from each other.
        figure.data[0].textposition, figure.data[-1].textposition = "bottom center", "top center"
    return figure


def _shares(sources: FigureSources) -> pl.DataFrame:
    return amdahl(sources.required("stages"), sources.required("generation"))


def _amdahl(draw: str, sources: FigureSources, **options: bool) -> go.Figure:
    shares, _ = pieces.at_size(_shares(sources), None)
    sources.shown(shares)
    return getattr(plot, draw)(shares, **options)


def _as_in_article(frame: pl.DataFrame | None) -> pl.DataFrame | None:
    """The rows for its two builds and for ours, with the cache that is closest to its own."""
    if frame is None or "static_mb" not in frame.columns:
        return None
    try:
        stages = frame.filter(pl.col("stage").is_in(["baseline", "precheck", "tuned"]))
        return nearest_size(stages, STATIC_MB)
    except NotTestable:
        return None


def _beside_article(
    sources: FigureSources,
    ours: pl.DataFrame | None,
    column: str,
    quantity: str,
    title: str,
    axis: str,
) -> go.Figure:
    is_share = column.endswith("share")
    scale = 100 if is_share else 1
    if (ours := _as_in_article(ours)) is not None:
        kept = pl.col("^(machine|model|stage|static_mb|repeat)$")
        ours = ours.select(kept, value=pl.col(column) * scale)
    theirs = article_figures.article_points(quantity, scale)
    sources.shown(ours, "follow_up", theirs)
    sources.data = [
        frame.rename({"value": f"{column}_percent" if is_share else column})
        for frame in sources.data
    ]
    return article_figures.beside_article(
        ours,
        theirs if sources.with_published else None,
        title=title,
        axis=axis,
        label=pieces.percentage if is_share else lambda value: f"{theme.number(value)} ms",
        suffix="%" * is_share,
    )


def _formula(sources: FigureSources) -> go.Figure:
    ours = _shares(sources) if sources.has("stages") and sources.has("generation") else None
    title, axis = "Drafting by the follow-up's formula", "Per accepted token, against a model step"
    return _beside_article(sources, ours, "follow_up_share", "replay_share", title, axis)


def _real_share(sources: FigureSources) -> go.Figure:
    if sources.has("real_generation") and not sources.has("follow_up"):  # As a report saves it.
        sources.shown(real := sources.required("real_generation"))
        return plot.amdahl(_shares(sources), real=real)
    title, axis = "Drafting's share of real generation", "Share of the time"
    ours = sources.optional("follow_up")
    return _beside_article(sources, ours, "draft_share", "generation_share", title, axis)


def _start_up(sources: FigureSources) -> go.Figure:
    title, axis = "Start-up: loading the static cache", "Milliseconds"
    return _beside_article(sources, sources.optional("stages"), "load_ms", "load_ms", title, axis)


def _real_speed(sources: FigureSources) -> go.Figure:
    summary = None
    if (runs := _as_in_article(sources.optional("follow_up"))) is not None:
        summary = speedups.summarise(runs, against="baseline").filter(pl.col("stage") != "baseline")
        summary = summary.select("model", "stage", "repeats", "^speedup.*$").with_columns(
            machine=pl.lit(runs["machine"][0]), static_mb=runs["static_mb"][0]
        )
    article = published.source("follow_up")
    theirs = {"stage": "precheck", "speedup": article.figures["tokens_per_s_ratio"]}
    sources.shown(summary, "follow_up", pl.DataFrame([theirs | {"source": article.label}]))
    return article_figures.real_speed(summary, sources.with_published)


def _memory_tiers(sources: FigureSources) -> go.Figure:
    ours = None
    if (runs := _as_in_article(sources.optional("stages"))) is not None:
        ours = runs.group_by(task="stage", maintain_order=True).agg(
            gb=pl.col("static_bytes").median() / 1e9,
            kind=pl.lit("measured"),
            source=pl.lit(pieces.measured_label(runs)),
            static_mb=pl.col("static_mb").first(),
        )
    sources.shown(ours, "follow_up", article_figures.article_memory())
    return article_figures.memory_tiers(pl.concat(sources.data))


def _verdicts(sources: FigureSources) -> go.Figure:
    sources.required("stages")
    assert sources.run is not None
    ledger = claims(Results([sources.run]))
    sources.shown(ledger)
    return article_figures.verdict_counts(ledger)


def _of_table(table: str, draw: str, sources: FigureSources) -> go.Figure:
    sources.shown(frame := sources.required(table))
    return getattr(plot, draw)(frame)


def _sweep(name: str, sources: FigureSources) -> go.Figure:
    if (frame := sources.required("sweeps").filter(sweep=name)).is_empty():
        raise NothingToDraw
    sources.shown(frame)
    return plot.sweep(frame, name)


_SWEEPS = [
    "threads",
    "depth",
    "batch",
    "quantisation",
    "gpu_layers",
    "concurrency",
    "start",
    "shared_pages",
    "build",
]

DRAWINGS: dict[str, Drawing] = {
    # The original post.
    "stages": partial(_by_stage, "stages", "us_per_drafted"),
    "drafting": partial(_by_stage, "stages_by_size", "us_per_drafted"),
    "load": partial(_by_stage, "stages_by_size", "load_ms"),
    "memory": partial(_by_stage, "stages_by_size", "memory_mb"),
    "peak-memory": partial(_by_stage, "stages_by_size", "peak_mb"),
    "followers": partial(_followers, "followers"),
    "follower-tail": partial(_followers, "follower_tail"),
    # The follow-up.
    "formula": _formula,
    "real-share": _real_share,
    "real-speed": _real_speed,
    "start-up": _start_up,
    "memory-tiers": _memory_tiers,
    # Ours.
    "waterfall": _waterfall,
    "merges": partial(_by_stage, "stages", "merge_ms"),
    "lookups": _lookups,
    "single-followers": _single_followers,
    "amdahl": partial(_amdahl, "amdahl", follow_up=True),
    "amdahl-ceiling": partial(_amdahl, "amdahl_ceiling"),
    "amdahl-by-speed": partial(_amdahl, "amdahl_by_speed"),
    "claims": _verdicts,
    "verify-curve": partial(_of_table, "verify_curve", "verify_curve"),
    "ranking": partial(_of_table, "ranking", "ranking"),
    "predictions": partial(_of_table, "ranking", "predictions"),
    "drafters": partial(_of_table, "comparison", "comparison"),
    "bandwidth": partial(_of_table, "bandwidth", "bandwidth"),
    "roofline": partial(_of_table, "roofline", "roofline"),
    "projections": partial(_of_table, "projections", "projections"),
    "cold-start": partial(_of_table, "startup", "startup"),
    "fits": partial(_of_table, "fits", "fits"),
    **{f"sweep-{name.replace('_', '-')}": partial(_sweep, name) for name in _SWEEPS},
}
