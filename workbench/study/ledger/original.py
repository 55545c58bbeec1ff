"""The original post: stage timings, loading, memory, counts and followers."""

from functools import partial
from itertools import pairwise

import polars as pl

from workbench import published
from workbench.core.formats import percent
from workbench.results.folders import SavedRun
from workbench.study.followers import summarise_followers
from workbench.study.ledger.evidence import (
    Claim,
    NotTestable,
    nearest_size,
    never,
    noted,
    ratio,
    rows,
    size_note,
    size_ratio,
    typical,
    where,
)
from workbench.study.ledger.original_inputs import is_corpus, is_tokenizer, why_counts_differ
from workbench.study.ledger.rules import Exact, Finding, Size

FULL_MB, SMALLEST_MB = 541, 25
_STEPS = ["baseline", "nocopy", "outermap", "innervector", "constmap", "precheck"]
_COSTS = {
    "load": ("load_ms", "baseline", "constmap"),
    "vector-memory": ("static_memory_mb", "baseline", "innervector"),
    "constmap-memory": ("static_memory_mb", "baseline", "constmap"),
    "file-size": ("file_mb", "constmap", "baseline"),
}


def theirs(column: str, stage: str, static_mb: int = FULL_MB) -> float:
    return published.stages().filter(stage=stage, static_mb=static_mb)[column].item()


def stage_ratio(column: str, top: str, bottom: str, static_mb: float, run: SavedRun) -> Finding:
    runs = nearest_size(rows(run, "stages"), static_mb)
    compare = size_ratio if column.endswith("_bytes") else ratio
    found = compare(where(runs, stage=top), where(runs, stage=bottom), column)
    return noted(found, size_note(runs, static_mb), _corpus_note(run) if static_mb else "")


def _between(name: str, column: str, top: str, bottom: str, mb: int = FULL_MB) -> Claim:
    rule = Size(theirs(column, top, mb) / theirs(column, bottom, mb))
    ours = {"static_memory_mb": "static_bytes", "file_mb": "file_bytes"}.get(column, column)
    return Claim(name, rule, partial(stage_ratio, ours, top, bottom, mb))


def _small_and_large(run: SavedRun, stage: str) -> tuple[pl.DataFrame, pl.DataFrame, str]:
    runs = rows(run, "stages", stage=stage)
    small, large = nearest_size(runs, SMALLEST_MB), nearest_size(runs, FULL_MB)
    if small.equals(large):
        small = nearest_size(runs, 1e-9)
    sizes = small["static_mb"][0], large["static_mb"][0]
    if sizes[0] == sizes[1]:
        raise NotTestable("It takes static caches of two sizes.")
    same = sizes == (SMALLEST_MB, FULL_MB)
    return small, large, "" if same else "Our corpora are of {:g} and {:g} MB.".format(*sizes)


def _slowing(run: SavedRun) -> Finding:
    small, large, note = _small_and_large(run, "baseline")
    return noted(ratio(large, small, "us_per_drafted"), note, _corpus_note(run))


def _more_accepted(run: SavedRun) -> Finding:
    runs = rows(run, "stages", stage="precheck")
    large = nearest_size(runs, FULL_MB)
    found = size_ratio(large, nearest_size(runs, 0), "accepted")
    return noted(found, size_note(large, FULL_MB), _corpus_note(run))


def _corpus_note(run: SavedRun, table: str = "stages") -> str:
    return "" if is_corpus(run, table) else "We used another corpus."


def _count(column: str, static_mb: int, run: SavedRun) -> Finding:
    runs = rows(run, "stages", stage="precheck")
    if reason := why_counts_differ(run, static_mb):
        raise NotTestable(reason)
    return Finding(typical(where(runs, static_mb=static_mb), column))


def _followers(run: SavedRun) -> dict[str, float]:
    summary = summarise_followers(rows(run, "followers", n=2))
    return summary.sort("size_mb").row(-1, named=True)


def _single_share(run: SavedRun) -> Finding:
    summary = _followers(run)
    by_lookup = summary["single_share_of_lookups"]
    note = by_lookup and f"But only {percent(by_lookup)} of the lookups that hit meet such a pair."
    return noted(Finding(summary["single_share"]), note or "", _corpus_note(run, "followers"))


def _follower_count(column: str, run: SavedRun) -> Finding:
    summary = _followers(run)
    whole = round(summary["size_mb"] or 0) == FULL_MB and is_corpus(run, "followers")
    if not (whole and is_tokenizer(run, "followers")):
        raise NotTestable("It takes all of WikiText-103 and the Qwen2.5 tokenizer.")
    return Finding(summary[column])


def stock_build_memory(run: SavedRun) -> Finding:
    """Peak MB of llama-lookup-create for each MB of text."""
    if "stock_build" not in run.tables:
        raise NotTestable(
            "`workbench study --with-model` measures it if llama-lookup-create is on PATH."
        )
    build = rows(run, "stock_build")
    size = typical(build, "static_mb")
    peak = typical(build, "peak_mb")
    note = f"{peak:,.0f} MB at the peak for {size:g} MB of text."
    return Finding(peak / size, note=note)


def claims() -> list[Claim]:
    figures = published.source("original").figures
    build_peak_mb = published.builds().filter(static_mb=SMALLEST_MB)["build_peak_mb"].item()
    time = "us_per_drafted"
    four_stages = partial(stage_ratio, time, "baseline", "constmap", FULL_MB)
    slowing = theirs(time, "baseline") / theirs(time, "baseline", SMALLEST_MB)
    more_accepted = theirs("accepted", "precheck") / theirs("accepted", "precheck", 0)
    ties = "It breaks ties by hash order. Every stage here breaks them as the optimised one does."
    single = Size(figures["single_follower_share"], line=0.5)
    return [
        Claim("four-stages", Size(figures["title_speedup"]), four_stages),
        _between("five-stages", time, "baseline", "precheck"),
        *(_between(stage, time, before, stage) for before, stage in pairwise(_STEPS)),
        _between("no-cache", time, "baseline", "precheck", 0),
        Claim("baseline-slows", Size(slowing), _slowing),
        *(_between(name, *claim) for name, claim in _COSTS.items()),
        Claim("more-accepted", Size(more_accepted), _more_accepted),
        *(
            Claim(
                f"{column}-{size}",
                Exact(theirs(column, "precheck", size)),
                partial(_count, column, size),
                "count",
            )
            for size in (0, FULL_MB)
            for column in ("drafted", "accepted")
        ),
        Claim("baseline-drafted", Exact(theirs("drafted", "baseline", 0)), never(ties), "count"),
        Claim("single-follower", single, _single_share, "share"),
        *(
            Claim(id, Exact(figures[name]), partial(_follower_count, name), "count")
            for id, name in [("ngrams", "ngrams"), ("max-followers", "max_followers")]
        ),
        Claim("build-memory", Size(build_peak_mb / SMALLEST_MB), stock_build_memory),
    ]
