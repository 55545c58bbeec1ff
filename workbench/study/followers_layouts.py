"""What each stage's layout of a static cache costs, per n-gram."""

import polars as pl

from workbench.core.errors import InputError
from workbench.core.progress import progress
from workbench.corpora.corpus import CorpusSource
from workbench.drafting.caches.cache import Cache
from workbench.drafting.caches.operations import build_cache
from workbench.drafting.drafter import Drafter
from workbench.drafting.stages import STAGES
from workbench.study.followers import corpus_or_cache

_PAIR_BYTES = 8


def layout_bytes(source: CorpusSource | Cache = "stdlib") -> pl.DataFrame:
    """Loads the static cache in every stage, and asks each how many bytes it holds.

    `data_bytes_per_ngram` is what the followers alone take as plain (token, count) pairs.
    """
    opened = corpus_or_cache(source)
    cache = opened if isinstance(opened, Cache) else build_cache(opened)
    ngrams, pairs = cache.summary.ngrams, cache.summary.pairs
    if not ngrams:
        raise InputError(f"{cache.path} lists no n-grams; give a corpus or another cache.")
    held = []
    with progress("Loading each layout", len(STAGES)) as bar:
        for stage in STAGES:
            with Drafter(stage, static=cache) as drafter:
                held.append(drafter.static_bytes)
            bar.advance()
    return pl.DataFrame({"stage": STAGES, "static_bytes": held}).with_columns(
        corpus=pl.lit(cache.path.name if isinstance(opened, Cache) else opened.name),
        ngrams=pl.lit(ngrams, pl.Int64),
        bytes_per_ngram=pl.col("static_bytes") / ngrams,
        data_bytes_per_ngram=pl.lit(_PAIR_BYTES * pairs / ngrams),
    )
