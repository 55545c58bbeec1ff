"""Whether a static cache earns its memory and its load time."""

import math

import polars as pl

from workbench.core.provenance import MEASURED
from workbench.core.settings import sized
from workbench.corpora.corpus import Corpus, corpus
from workbench.drafting.caches.cache import Cache
from workbench.drafting.caches.operations import build_cache, open_cache
from workbench.drafting.drafter import CacheSource, Drafter
from workbench.speculation.advisor.candidates import Entrants
from workbench.speculation.drafters.running import Target
from workbench.text.tokenizers import Tokenizer

StaticSource = CacheSource | Corpus
DEFAULT_CORPUS = "stdlib"
# The stage whose tables are llama.cpp's own today.
_SERVER_STAGE = "nocopy"
_WORTHWHILE_GAIN = 1.02


def cache_to_judge(
    source: StaticSource, entrants: Entrants, tokenizer: Tokenizer | None
) -> Cache | None:
    """From a cache, a cache file or a corpus. The default corpus needs a tokenizer."""
    default = isinstance(source, str) and source == DEFAULT_CORPUS
    if source is None or "ngram-cache" not in entrants.families or (default and tokenizer is None):
        return None
    if default:
        whole = corpus(DEFAULT_CORPUS, tokenizer=tokenizer).static_part
        source = whole.prefix(sized(math.inf, 0.3))
    cache = build_cache(source) if isinstance(source, Corpus) else open_cache(source)
    cache.require_tokenizer(tokenizer)
    return cache


def static_verdict(ranking: pl.DataFrame, cache: Cache) -> str:
    cold = ranking.filter(pl.col("state") == "isolated")
    speed, uses = pl.col("predicted_tokens_per_s"), pl.col("uses_static")
    family = pl.col("drafter") == "ngram-cache"
    gains = cold.group_by("workload", maintain_order=True).agg(
        with_it=speed.filter(uses).max(),
        without=speed.filter(~uses).max(),
        family_gain=speed.filter(uses).max() / speed.filter(~uses & family).max(),
    )
    gains = gains.with_columns(gain=pl.col("with_it") / pl.col("without"))
    stage = "precheck" if cache.format == "constmap" else _SERVER_STAGE
    with Drafter(stage, static=cache) as loaded:
        megabytes, load_ms = loaded.cache_bytes / 1e6, loaded.load_ms
    price = (
        f"{megabytes:,.1f} MB and {load_ms:,.0f} ms to load (the {stage} stage, {MEASURED}; "
        f"without `-np 1` llama-server keeps {Target().slots} copies)"
    )
    best = gains.sort("gain", descending=True).row(0, named=True)
    if best["gain"] >= _WORTHWHILE_GAIN:
        saved_ms = 1000 / best["without"] - 1000 / best["with_it"]
        earning = ", ".join(gains.filter(pl.col("gain") >= _WORTHWHILE_GAIN)["workload"])
        return (
            f"The static cache earns its {price} on {earning}. On {best['workload']} it is "
            f"predicted to add {best['gain'] - 1:.0%} to the best drafter without it, which repays "
            f"the load after {max(1, load_ms / saved_ms):,.0f} tokens."
        )
    changes = gains["family_gain"].drop_nulls().to_numpy() - 1
    effect = ""
    if len(changes):
        span = " to ".join(dict.fromkeys(f"{x:+z.1%}" for x in (changes.min(), changes.max())))
        effect = f" It is predicted to change ngram-cache's speed by {span}."
    return (
        f"The static cache does not earn its {price}: on no workload does it beat the best "
        f"choice without it by {_WORTHWHILE_GAIN - 1:.0%}.{effect}"
    )
