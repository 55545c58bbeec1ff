"""The figures of saved results by name: which rows each one shows, and what draws them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import polars as pl

from workbench import published
from workbench.plot import amdahl_figures as amdahls
from workbench.plot import article_figures as article
from workbench.plot import follower_figures as followers
from workbench.plot import frames, gain_figures, stage_figures
from workbench.plot import machine_figures as machine
from workbench.plot import speculation_figures as speculation
from workbench.plot.figure import Figure
from workbench.results.folders import Results, SavedRun
from workbench.speculation.runs import speedups
from workbench.study.amdahl import amdahl
from workbench.study.ledger.evidence import nearest_size
from workbench.study.ledger.follow_up import STATIC_MB
from workbench.study.ledger.judge import claims


@dataclass(frozen=True)
class Overlay:
    """Published rows that a figure sets beside ours."""

    source: str
    rows: Callable[[], pl.DataFrame]
    stands_alone: bool = True


@dataclass(frozen=True)
class Drawing:
    """A figure is drawn from the very rows that are saved beside it."""

    tables: tuple[str, ...]  # A run needs all of them, and the caption credits them.
    draw: Callable[..., Figure]  # Takes the rows and, if there is an overlay, `published=`.
    rows: Callable[[SavedRun], pl.DataFrame] | None = None  # Without it, the one table whole.
    overlay: Overlay | None = None
    compares: bool = False  # It can draw timings of several corpora or tokenizers apart.
    verb: str | None = None  # For a table that mixes estimates and measurements.


def _whole(table: str, draw: Callable[..., Figure], verb: str | None = None) -> Drawing:
    return Drawing((table,), draw, verb=verb)


def _published_stages(metric: str) -> pl.DataFrame:
    kept = "^(machine|stage|static_mb|source|source_detail)$"
    return stage_figures.published_stages().select(kept, metric)


def _timings(run: SavedRun, table: str, metric: str) -> pl.DataFrame:
    runs = run.located(table)
    if "static_mb" not in runs.columns:
        runs = runs.with_columns(static_mb=0.0)
    kept = "^(machine|corpus|tokenizer|stage|static_mb|repeat|ctx|draft)$"
    if metric == "memory_mb":
        return runs.select(kept, "static_bytes", memory_mb=pl.col("static_bytes") / 1e6)
    return runs.select(kept, metric)


def _by_stage(draw: Callable[..., Figure], metric: str, table: str = "stages") -> Drawing:
    theirs = Overlay("original", partial(_published_stages, metric))
    return Drawing(
        (table,),
        partial(draw, metric=metric),
        lambda run: _timings(run, table, metric),
        None if metric == "merge_ms" else theirs,
        compares=True,
    )


def _largest_counts(run: SavedRun) -> pl.DataFrame:
    return frames.largest_corpus(run.located("followers"))


def _lookups(run: SavedRun) -> pl.DataFrame:
    counts = _largest_counts(run)
    return counts.clear() if counts["lookups"].has_nulls() else counts


def _counts_to_compare(run: SavedRun) -> pl.DataFrame:
    counts = run.located("followers")
    varied = counts["size_mb"].n_unique() > 1 or len(frames.by_input(counts)) > 1
    return counts if varied else counts.clear()


def _shares(run: SavedRun) -> pl.DataFrame:
    return amdahl(run.located("stages"), run.located("generation"))


def _amdahl(draw: Callable[..., Figure], compares: bool = False) -> Drawing:
    def rows(run: SavedRun) -> pl.DataFrame:
        return frames.each_at_size(_shares(run), None)

    return Drawing(_SHARES, draw, rows, compares=compares)


def _as_in_article(runs: pl.DataFrame) -> pl.DataFrame:
    """The rows for its two builds and for ours, with the cache that is closest to its own."""
    if "static_mb" not in runs.columns:
        return runs.clear()
    builds = pl.col("stage").is_in(["baseline", "precheck", "tuned"])
    runs = runs.filter(builds, pl.col("static_mb") > 0)
    return nearest_size(runs, STATIC_MB) if len(runs) else runs


def _beside_article(quantity: article.Quantity, *tables: str) -> Drawing:
    def rows(run: SavedRun) -> pl.DataFrame:
        runs = _as_in_article(_shares(run) if tables == _SHARES else run.located(tables[0]))
        return runs.select("^(machine|model|stage|static_mb|repeat)$", quantity.ours)

    theirs = Overlay("follow_up", partial(article.article_values, quantity))
    return Drawing(tables, partial(article.beside_article, quantity), rows, theirs)


def _speedups(run: SavedRun) -> pl.DataFrame:
    if (runs := _as_in_article(run.located("follow_up"))).is_empty():
        return runs
    summary = speedups.summarise(runs, against="baseline").filter(pl.col("stage") != "baseline")
    return summary.select("model", "stage", "repeats", "^speedup.*$").with_columns(
        machine=pl.lit(run.machine), static_mb=runs["static_mb"][0]
    )


def _cache_sizes(run: SavedRun) -> pl.DataFrame:
    if (runs := _as_in_article(run.located("stages"))).is_empty():
        return runs
    return runs.group_by(task="stage", maintain_order=True).agg(
        pl.first("machine", "static_mb"), gb=pl.median("static_bytes") / 1e9
    )


def _real_and_replayed(run: SavedRun) -> pl.DataFrame:
    replayed, _ = frames.at_size(_shares(run), None)
    return pl.concat([run.located("real_generation"), replayed], how="diagonal_relaxed")


def _draw_real_and_replayed(rows: pl.DataFrame) -> Figure:
    replayed = pl.col("share").is_not_null()
    return amdahls.amdahl(rows.filter(replayed), real=rows.filter(~replayed))


def _sweep(name: str) -> Drawing:
    draw = partial(machine.sweep, name=name)
    return Drawing(("sweeps",), draw, lambda run: run.located("sweeps").filter(sweep=name))


_SHARES = ("stages", "generation")
_FOLLOWERS = Overlay("original", published.followers)

DRAWINGS = {
    # The original post.
    "stages": _by_stage(stage_figures.stages, "us_per_drafted"),
    "drafting": _by_stage(stage_figures.stages_by_size, "us_per_drafted"),
    "load": _by_stage(stage_figures.stages_by_size, "load_ms"),
    "memory": _by_stage(stage_figures.stages_by_size, "memory_mb"),
    "peak-memory": _by_stage(stage_figures.stages_by_size, "peak_mb", "peak_memory"),
    "followers": Drawing(("followers",), followers.followers, _largest_counts, _FOLLOWERS),
    "followers-cumulative": Drawing(
        ("followers",), partial(followers.followers, cumulative=True), _largest_counts, _FOLLOWERS
    ),
    "follower-tail": Drawing(("followers",), followers.follower_tail, _largest_counts, _FOLLOWERS),
    # The follow-up.
    "formula": _beside_article(article.FORMULA, *_SHARES),
    "real-share": _beside_article(article.REAL_SHARE, "follow_up"),
    "real-speed": replace(_beside_article(article.REAL_SPEED, "follow_up"), rows=_speedups),
    "start-up": _beside_article(article.START_UP, "stages"),
    "memory-tiers": Drawing(
        ("stages",),
        article.memory_tiers,
        _cache_sizes,
        Overlay("follow_up", article.article_memory),
    ),
    # Ours.
    "waterfall": Drawing(
        ("stages",),
        gain_figures.waterfall,
        lambda run: frames.at_size(_timings(run, "stages", "us_per_drafted"), None)[0],
        Overlay("original", partial(_published_stages, "us_per_drafted"), stands_alone=False),
    ),
    "merges": _by_stage(stage_figures.stages, "merge_ms"),
    "lookups": Drawing(("followers",), partial(followers.followers, lookups=True), _lookups),
    "single-followers": Drawing(
        ("followers",),
        followers.single_followers,
        _counts_to_compare,
        Overlay("original", lambda: published.followers().head(1), stands_alone=False),
    ),
    "amdahl": _amdahl(partial(amdahls.amdahl, follow_up=True), compares=True),
    "amdahl-ceiling": _amdahl(amdahls.amdahl_ceiling),
    "amdahl-by-speed": _amdahl(amdahls.amdahl_by_speed),
    "claims": Drawing(("stages",), article.verdict_counts, lambda run: claims(Results([run]))),
    "verify-curve": _whole("verify_curve", speculation.verify_curve),
    "ranking": _whole("ranking", speculation.ranking, "Estimated for"),
    "predictions": _whole("ranking", speculation.predictions, "Estimated for and measured on"),
    "drafters": _whole("comparison", speculation.comparison),
    "bandwidth": _whole("bandwidth", machine.bandwidth),
    "roofline": _whole("roofline", machine.roofline),
    "projections": _whole("projections", machine.projections),
    "cold-start": _whole("startup", machine.startup),
    "fits": _whole("fits", machine.fits),
    **{f"sweep-{name.replace('_', '-')}": _sweep(name) for name in machine.SWEEPS},
}


def drawing_for(name: str, run: SavedRun | None) -> Drawing:
    """A report times real generation in its own way, and sets that beside its own replay."""
    tables = run.tables if run else {}
    if name == "real-share" and "real_generation" in tables and "follow_up" not in tables:
        return Drawing(("real_generation", *_SHARES), _draw_real_and_replayed, _real_and_replayed)
    return DRAWINGS[name]
