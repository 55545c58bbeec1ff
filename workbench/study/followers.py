"""How many different tokens follow each n-gram, counted by key and by lookup."""

import numbers
import os
import warnings
from collections.abc import Iterable, Mapping
from typing import Any

import polars as pl

from workbench.core.checks import TokenArray, whole_number
from workbench.core.errors import InputError, WorkbenchWarning
from workbench.core.progress import progress
from workbench.core.store import user_path
from workbench.corpora.corpus import BUILT_IN, Corpus, CorpusSource, corpus
from workbench.drafting.caches.cache import Cache
from workbench.drafting.caches.operations import ngram_follower_counts, open_cache
from workbench.drafting.caches.records import MAX_NGRAM
from workbench.study.ngrams import blocks_of_windows, windows
from workbench.study.subjects import Corpora, Subject, Tokenizers, subjects

SCHEMA = pl.Schema(
    {
        "corpus": pl.String,
        "tokenizer": pl.String,
        "size_mb": pl.Float64,
        "n": pl.Int64,
        "followers": pl.Int64,
        "ngrams": pl.Int64,
        "lookups": pl.Int64,
    }
)
# The native and constmap magic numbers, and the padding in a llama file's first key.
_CACHE_MARKS = (b"PLWBNGRM", b"ggngcmap", b"\xff" * 4)


def followers(
    source: Corpora | Cache = "stdlib",
    *,
    text: Corpora | None = None,
    n: int | Iterable[int] = 2,
    sizes_mb: Iterable[float] | None = None,
    tokenizers: Tokenizers | None = None,
) -> pl.DataFrame:
    """How many `ngrams` have each number of `followers`, for each `n` and prefix of a corpus.

    With a held-out `text`, `lookups` is how many of its positions find one of those n-grams.
    Corpora by name, and `tokenizers` by name, count each corpus under each tokenizer.
    """
    orders = list(dict.fromkeys(whole_number("n", order, 1, MAX_NGRAM) for order in _listed(n)))
    sizes = None if sizes_mb is None else _listed(sizes_mb)
    if cache := _as_cache(source):
        if orders != [2] or sizes or tokenizers is not None or isinstance(text, Mapping):
            raise InputError("A cache has one size and one n; give the corpus that it came from.")
        held_out = None if text is None else corpus(text)
        if held_out:
            cache.require_tokenizer(held_out.tokenizer)
        return followers_in_cache(cache, held_out)
    chosen = subjects(source, text, tokenizers)
    return pl.concat([one.labelled(_followers_in_corpus(one, orders, sizes)) for one in chosen])


def summarise_followers(counts: pl.DataFrame) -> pl.DataFrame:
    """A row for each distribution in the frame from `followers`."""
    each, ngrams, lookups = pl.col("followers"), pl.col("ngrams"), pl.col("lookups")
    hits = pl.when(lookups.sum() > 0).then(lookups.sum())
    keys = [key for key in ("machine", "corpus", "tokenizer", "size_mb", "n") if key in counts]
    return counts.group_by(keys, maintain_order=True).agg(
        ngrams=ngrams.sum(),
        pairs=(each * ngrams).sum(),
        single_follower=ngrams.filter(each == 1).sum(),
        max_followers=each.max(),
        single_share=ngrams.filter(each == 1).sum() / ngrams.sum(),
        mean_followers=(each * ngrams).sum() / ngrams.sum(),
        single_share_of_lookups=lookups.filter(each == 1).sum() / hits,
        mean_followers_per_lookup=(each * lookups).sum() / hits,
    )


def corpus_or_cache(source: CorpusSource | Cache, **corpus_options: Any) -> Corpus | Cache:
    if isinstance(source, Cache):
        return source
    return _as_cache(source) or corpus(source, **corpus_options)


def _as_cache(source: object) -> Cache | None:
    """Tells a cache from a corpus by content. A damaged cache is an error, never read as text."""
    if isinstance(source, Cache):
        return source
    if not isinstance(source, str | os.PathLike) or source in BUILT_IN:
        return None
    path = user_path(source)
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):  # noqa: PTH113 (never raises)
        return None
    try:
        return open_cache(path)
    except InputError:
        with path.open("rb") as file:
            head = file.read(16)
        if any(mark in head for mark in _CACHE_MARKS):
            raise
        return None


def _listed(values: Any) -> list[Any]:
    several = isinstance(values, Iterable) and not isinstance(values, str | numbers.Number)
    listed = list(values) if several else [values]
    if not listed:
        raise InputError("n and sizes_mb each need at least one value.")
    return listed


def _prefixes(whole: Corpus, sizes_mb: list[float]) -> list[Corpus]:
    """Sizes that end within the first line are left out, as long as another one remains."""
    prefixes = []
    empty: list[float] = []
    for size in sizes_mb:
        try:
            prefixes.append(whole.prefix(size))
        except InputError:
            if not isinstance(size, numbers.Real) or not size > 0:
                raise
            empty.append(size)
    if not prefixes:
        return [whole.prefix(max(empty))]  # which says why
    if empty:
        listed = " or ".join(f"{size * 1e6:,.0f}" for size in sorted(empty))
        message = (
            f"{whole.name} has no whole line in its first {listed} bytes, so that is left out."
        )
        warnings.warn(message, WorkbenchWarning, stacklevel=4)
    return prefixes


def followers_in_cache(
    cache: Cache, text: Corpus | None, made_from: Corpus | None = None
) -> pl.DataFrame:
    """The rows of `followers`, named for the corpus that the cache was `made_from` if known."""
    order = None if cache.summary.not_bigrams else 2
    hits = None
    if text is not None:
        if order is None:
            raise InputError(f"{cache.path} is a dynamic cache; lookups need a static one.")
        known = cache.ngrams().rename({"first": "token0", "second": "token1"})
        hits = known.join(_lookups(text.tokens(), 2), on=["token0", "token1"])
    about = _about(made_from) if made_from else {"corpus": cache.path.name}
    return _rows(cache.follower_histogram(), hits, about | {"n": order})


def _followers_in_corpus(
    subject: Subject, orders: list[int], sizes_mb: list[float] | None
) -> pl.DataFrame:
    whole, text = subject.corpus, subject.text
    prefixes = [whole] if sizes_mb is None else _prefixes(whole, sizes_mb)
    by_size = {prefix.size_bytes: prefix for prefix in prefixes}
    frames = []
    with progress("Counting followers", len(by_size) * len(orders)) as bar:
        for _, prefix in sorted(by_size.items()):
            if text is not None or len(orders) > 1:
                prefix.tokens()  # Stores the ids, so that several passes tokenise once.
            for order in orders:
                hits = None if text is None else _hits_in_corpus(prefix, text.tokens(), order)
                about = _about(prefix) | {"corpus": whole.name, "n": order}
                frames.append(_rows(ngram_follower_counts(prefix, order), hits, about))
                bar.advance()
    return pl.concat(frames)


def _about(counted: Corpus) -> dict[str, Any]:
    tokenizer = counted.tokenizer and counted.tokenizer.name
    return {"corpus": counted.name, "tokenizer": tokenizer, "size_mb": counted.size_bytes / 1e6}


def _hits_in_corpus(source: Corpus, held_out: TokenArray, n: int) -> pl.DataFrame:
    """Keeps only the n-grams that the text looks up, so the corpus need not fit in memory."""
    wanted = _lookups(held_out, n)
    key = wanted.columns[:n]
    found = [windows(held_out[:0], n + 1)]
    for block in blocks_of_windows(source, n + 1):
        found.append(block.join(wanted, on=key, how="semi").unique())
        if len(found) > 32:
            found = [pl.concat(found).unique()]
    return pl.concat(found).unique().group_by(key).len("followers").join(wanted, on=key)


def _lookups(tokens: TokenArray, n: int) -> pl.DataFrame:
    """How often each n-gram is looked up in order to guess a next token of the text."""
    contexts = windows(tokens[:-1], n)
    return contexts.group_by(contexts.columns).len("lookups")


def _rows(
    histogram: pl.DataFrame, hits: pl.DataFrame | None, about: dict[str, Any]
) -> pl.DataFrame:
    if hits is not None:
        sums = hits.cast(pl.Int64).group_by("followers").agg(pl.col("lookups").sum())
        histogram = histogram.join(sums, on="followers", how="left").fill_null(0)
    constants = {name: pl.lit(about.get(name)) for name in SCHEMA if name not in histogram}
    return histogram.with_columns(**constants).select(*SCHEMA).cast(SCHEMA).sort("followers")
