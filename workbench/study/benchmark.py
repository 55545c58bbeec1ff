"""The original post's experiment: every stage against static caches of growing size."""

from collections.abc import Iterable, Mapping
from typing import Any

import polars as pl

from workbench.core import settings
from workbench.core.checks import whole_number
from workbench.core.errors import InputError
from workbench.core.formats import rounded
from workbench.core.host.conditions import measuring
from workbench.core.progress import progress
from workbench.core.provenance import ORIGIN
from workbench.core.statistics import in_turns
from workbench.corpora.corpora import Corpus, CorpusSource
from workbench.corpora.corpora import corpus as open_corpus
from workbench.drafting.caches.cache import Cache
from workbench.drafting.caches.operations import build_cache
from workbench.drafting.drafter import readable_by
from workbench.drafting.native_drafter import MAX_CONTEXT
from workbench.drafting.stages import stage_names
from workbench.drafting.timed_replay import MOST_REPEATS, USUAL_CTX, fitted_ctx, playable_ids
from workbench.study.peak import replay_peak_mb
from workbench.study.replay import replay
from workbench.study.several import each_of
from workbench.text.tokenizers import TokenizerSource


def benchmark(
    corpus: CorpusSource | Mapping[str, CorpusSource] = "stdlib",
    *,
    text: CorpusSource | Mapping[str, CorpusSource] | None = None,
    sizes_mb: Iterable[float] | None = None,
    stages: str | Iterable[str] = "all",
    ctx: int = USUAL_CTX,
    draft: int = 8,
    repeats: int = 3,
    peak_memory: bool = False,
    tokenizers: Mapping[str, TokenizerSource] | None = None,
) -> pl.DataFrame:
    """Replays held-out text against a static cache of each size: a row per stage and repeat.

    The caches are built from prefixes of `corpus.static_part` and the text is its `replay_part`;
    with a `text` of your own, all of the corpus is used. A size of 0 means no static cache, and
    the default is 0 and the whole. `peak_memory` adds a run of each stage in a fresh process.
    Corpora by name, and `tokenizers` by name, time each corpus under each tokenizer in turn.
    Unless you give `ctx`, it shrinks to fit a short text.
    """
    names = stage_names(stages)
    whole_number("ctx", ctx, 2, MAX_CONTEXT)
    repeats = whole_number("repeats", repeats, 1, MOST_REPEATS)
    if isinstance(corpus, Mapping) or isinstance(text, Mapping) or tokenizers is not None:
        listed = list(sizes_mb) if isinstance(sizes_mb, Iterable) else sizes_mb
        options: dict[str, Any] = {"sizes_mb": listed, "stages": names, "ctx": ctx, "draft": draft}
        options |= {"repeats": repeats, "peak_memory": peak_memory}
        return each_of(
            lambda one, played: benchmark(one, text=played, **options), corpus, text, tokenizers
        )
    source = open_corpus(corpus)
    whole, played = static_and_replayed(source, text)
    ctx = fitted_ctx(played, ctx)
    ids = playable_ids(played, ctx)
    prefixes = _prefixes(whole, sizes_mb)

    frames = []
    with (
        measuring(),
        progress("Benchmark", len(prefixes) * (repeats + peak_memory), "round") as bar,
    ):
        for megabytes, prefix in prefixes.items():
            cache = build_cache(prefix) if prefix else None
            files: dict[str, Cache | None] = {n: cache and readable_by(n, cache) for n in names}
            sizes = {name: file.path.stat().st_size if file else 0 for name, file in files.items()}
            peaks: dict[str, float | None] = dict.fromkeys(names)
            if peak_memory:
                peaks = {n: replay_peak_mb(n, ids, ctx, draft, files[n]) for n in names}
                bar.advance()
            for repeat in range(repeats):
                order = in_turns(names, repeat)
                runs = replay(played, static=cache, stages=order, ctx=ctx, draft=draft, repeats=1)
                frames.append(
                    runs.sort(pl.col("stage").cast(pl.Enum(names))).with_columns(
                        repeat=pl.lit(repeat, pl.Int64),
                        corpus=pl.lit(source.name),
                        static_mb=pl.lit(megabytes, pl.Float64),
                        file_bytes=pl.col("stage").replace_strict(sizes, return_dtype=pl.Int64),
                        peak_mb=pl.col("stage").replace_strict(peaks, return_dtype=pl.Float64),
                    )
                )
                bar.advance()
    first = ("corpus", "static_mb")
    return pl.concat(frames).select(*first, pl.exclude(*first, *ORIGIN), *ORIGIN)


def static_and_replayed(source: Corpus, text: CorpusSource | None) -> tuple[Corpus, Corpus]:
    if isinstance(text, Corpus):
        return source, text
    if text is not None:
        return source, open_corpus(text, tokenizer=source.tokenizer)
    return source.static_part, source.replay_part.prefix(settings.defaults().replay_mb)


def size_label(corpus: Corpus) -> float:
    """The `static_mb` of runs that used all of it."""
    return rounded(corpus.size_bytes / 1e6)


def _prefixes(whole: Corpus, sizes_mb: Iterable[float] | None) -> dict[float, Corpus | None]:
    """By size in MB. A size beyond the corpus is labelled with the size that it really has."""
    if sizes_mb is None:
        sizes_mb = [0, settings.defaults().static_mb]
    if not isinstance(sizes_mb, Iterable) or not (sizes := list(sizes_mb)):
        raise InputError(f"sizes_mb must list megabytes, such as [0, 5], not {sizes_mb!r}.")
    prefixes: dict[float, Corpus | None] = {}
    for size in sizes:
        prefix = None if size == 0 else whole.prefix(size)
        prefixes[size_label(whole) if prefix is whole else float(size)] = prefix
    return prefixes
