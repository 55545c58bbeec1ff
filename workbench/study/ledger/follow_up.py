"""The follow-up article: drafting's share, real generation, start-up and memory."""

from functools import partial

import polars as pl

from workbench import published
from workbench.core.formats import number
from workbench.core.provenance import Provenance
from workbench.models.locate import caveat
from workbench.results.folders import SavedRun
from workbench.study.amdahl import amdahl
from workbench.study.ledger.evidence import (
    Claim,
    NotTestable,
    nearest_size,
    never,
    noted,
    ratio,
    rows,
    size_note,
    timed,
    typical,
    where,
)
from workbench.study.ledger.original import stage_ratio, stock_build_memory
from workbench.study.ledger.rules import Equal, Finding, Size

STATIC_MB = 269
# The article's two builds, and the stages that stand for them here.
BUILDS = {"stock": "baseline", "fork": "precheck"}
# Its point is that the shares are small, which we take to mean under a tenth.
_SMALL = 0.1


def _formula_share(stage: str, run: SavedRun) -> Finding:
    runs = nearest_size(rows(run, "stages", stage=stage), STATIC_MB)
    generation = rows(run, "generation")
    timings = generation.filter(model=generation["model"][0])
    # A timing with a machine of its own was imported, and says nothing of this run's.
    if (speed := Provenance.of(timings)).kind != "measured" or speed.machine:
        raise NotTestable("The model's speed in these results was not measured.")
    shares = amdahl(runs, timings)
    model = f"For {shares['model'][0]} at {number(shares['ms_per_token'][0])} ms a token."
    return noted(timed(shares["follow_up_share"]), model, size_note(shares, STATIC_MB))


def _arm(run: SavedRun, stage: str, static_mb: float = STATIC_MB) -> pl.DataFrame:
    return nearest_size(rows(run, "follow_up", stage=stage), static_mb)


def _real_share(stage: str, run: SavedRun) -> Finding:
    runs = _arm(run, stage)
    model = caveat(runs["model"][0]) or f"For {runs['model'][0]}."
    return noted(timed(runs["draft_share"]), model, size_note(runs, STATIC_MB))


def _speed(run: SavedRun) -> Finding:
    fork = _arm(run, "precheck")
    return noted(ratio(fork, _arm(run, "baseline"), "tokens_per_s"), size_note(fork, STATIC_MB))


def _acceptance(runs: pl.DataFrame) -> float:
    return runs["accepted"][0] / typical(runs, "drafted")


def _cache_gain(run: SavedRun) -> Finding:
    cached = _arm(run, "baseline")
    with_cache, without = _acceptance(cached), _acceptance(_arm(run, "baseline", 0))
    note = f"From {without:.1%} to {with_cache:.1%}, on a prompt of our own."
    return noted(Finding(100 * (with_cache - without)), note, size_note(cached, STATIC_MB))


def _memory_per_file_byte(stage: str, run: SavedRun) -> Finding:
    runs = nearest_size(rows(run, "stages"), STATIC_MB)
    file_bytes = typical(where(runs, stage="baseline"), "file_bytes")
    held = typical(where(runs, stage=stage), "static_bytes")
    return noted(Finding(held / file_bytes), size_note(runs, STATIC_MB))


def claims() -> list[Claim]:
    value = published.follow_up_value
    gain = value("generation_acceptance") - value("generation_acceptance", static_mb=0)
    shares = [
        ("formula", "replay_share", _formula_share),
        ("real-share", "generation_share", _real_share),
    ]
    stock, fork = (value("resident_mb", build) / value("file_mb") for build in BUILDS)
    unbuilt = never("That version's counting is not part of the workbench.")
    return [
        *(
            Claim(
                f"{name}-{build}",
                Size(value(quantity, build), line=_SMALL),
                partial(measure, stage),
                "share",
            )
            for name, quantity, measure in shares
            for build, stage in BUILDS.items()
        ),
        Claim("same-speed", Equal(), _speed, in_words=True),
        Claim("cache-acceptance", Size(100 * gain, line=0), _cache_gain, "points"),
        *(
            Claim(
                f"start-up-{size}",
                Size(value("load_ms", "stock", size) / value("load_ms", "fork", size)),
                partial(stage_ratio, "load_ms", "baseline", "precheck", size),
            )
            for size in (STATIC_MB, 25)
        ),
        Claim("memory-stock", Size(stock), partial(_memory_per_file_byte, "baseline")),
        Claim("memory-fork", Equal(fork), partial(_memory_per_file_byte, "precheck")),
        Claim("build-peak", Size(value("build_peak_mb") / STATIC_MB), stock_build_memory),
        Claim("build-fork", Size(value("build_s") / value("build_s", "fork")), unbuilt),
    ]
