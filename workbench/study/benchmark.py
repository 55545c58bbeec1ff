"""The original post's experiment: every stage against static caches of growing size."""

import math
from collections.abc import Iterable

import polars as pl

from workbench.core.checks import whole_number
from workbench.core.errors import InputError
from workbench.core.formats import rounded
from workbench.core.host.conditions import measuring
from workbench.core.progress import progress
from workbench.core.settings import sized
from workbench.corpora.corpus import Corpus
from workbench.drafting.caches.cache import Cache
from workbench.drafting.caches.operations import build_cache
from workbench.drafting.drafter import readable_by
from workbench.drafting.stages import stage_names
from workbench.drafting.timed_replay import MOST_REPEATS
from workbench.study.replay import Replay
from workbench.study.subjects import Corpora, Tokenizers, subjects

_QUICK_STATIC_MB, _QUICK_TEXT_MB = 1, 0.15


def benchmark(
    corpus: Corpora = "stdlib",
    *,
    text: Corpora | None = None,
    sizes_mb: Iterable[float] | None = None,
    stages: str | Iterable[str] = "all",
    ctx: int | None = None,
    draft: int = 8,
    repeats: int = 3,
    peak_memory: bool = False,
    tokenizers: Tokenizers | None = None,
) -> pl.DataFrame:
    """Replays held-out text against a static cache of each size: a row per stage and repeat.

    The caches are built from prefixes of `corpus.static_part` and the text is its `replay_part`;
    with a `text` of your own, all of the corpus is used. A size of 0 means no static cache, and
    the default is 0 and the whole. `peak_memory` adds a run of each stage in a fresh process.
    Corpora by name, and `tokenizers` by name, time each corpus under each tokenizer in turn.
    Unless you give `ctx` it is 4,096, and shrinks to fit a short text.
    """
    names = stage_names(stages)
    repeats = whole_number("repeats", repeats, 1, MOST_REPEATS)
    if sizes_mb is None:
        sizes_mb = [0, sized(math.inf, _QUICK_STATIC_MB)]
    if not isinstance(sizes_mb, Iterable) or not (sizes := list(sizes_mb)):
        raise InputError(f"sizes_mb must list megabytes, such as [0, 5], not {sizes_mb!r}.")
    plan = []
    for subject in subjects(corpus, text, tokenizers):
        whole, played = static_and_replayed(subject.corpus, subject.text)
        replay = Replay.of(played, ctx, draft)
        plan += [(subject, replay, *each) for each in _prefixes(whole, sizes).items()]

    frames = []
    with measuring(), progress("Benchmark", len(plan), "cache") as bar:
        for subject, replay, size, prefix in plan:
            cache = build_cache(prefix) if prefix else None
            runs = timed_against(cache, replay, names, repeats)
            peaks = {name: replay.peak_mb(name, cache) if peak_memory else None for name in names}
            runs = runs.select(
                pl.lit(subject.corpus.name).alias("corpus"),
                pl.lit(size, pl.Float64).alias("static_mb"),
                pl.all(),
                peak_mb=pl.col("stage").replace_strict(peaks, return_dtype=pl.Float64),
            )
            frames.append(subject.labelled(runs))
            bar.advance()
    return pl.concat(frames)


def timed_against(
    static: Cache | None, replay: Replay, stages: list[str], repeats: int
) -> pl.DataFrame:
    """The replay's rows, with `file_bytes`: the size of the cache in each stage's own format."""
    sizes = {
        name: readable_by(name, static).path.stat().st_size if static else 0 for name in stages
    }
    file_bytes = pl.col("stage").replace_strict(sizes, return_dtype=pl.Int64)
    return replay.time(stages, repeats, static).with_columns(file_bytes=file_bytes)


def static_and_replayed(corpus: Corpus, text: Corpus | None) -> tuple[Corpus, Corpus]:
    """With no text of its own, a corpus is split."""
    if text is not None:
        return corpus, text
    return corpus.static_part, corpus.replay_part.prefix(sized(math.inf, _QUICK_TEXT_MB))


def size_label(corpus: Corpus) -> float:
    """The `static_mb` of runs that used all of it."""
    return rounded(corpus.size_bytes / 1e6)


def _prefixes(whole: Corpus, sizes_mb: Iterable[float]) -> dict[float, Corpus | None]:
    """By size in MB, with None for 0. A size beyond the corpus becomes the size that it has."""
    found: dict[float, Corpus | None] = {}
    for size in sizes_mb:
        prefix = None if size == 0 else whole.prefix(size)
        found[size_label(whole) if prefix is whole else float(size)] = prefix
    return found
