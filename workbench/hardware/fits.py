"""Which models and static caches fit in which amount of memory."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from workbench import published
from workbench.core.binding import lib
from workbench.core.errors import UnavailableError
from workbench.core.formats import megabytes, percent
from workbench.core.host import memory
from workbench.core.host.fresh import in_fresh_process
from workbench.core.provenance import ESTIMATED, Provenance
from workbench.drafting.caches.records import DEFAULT_MEMORY_MB
from workbench.hardware import cache_costs, loading, peaks
from workbench.hardware.projection import TYPICAL_MODELS, TypicalModel
from workbench.hardware.surveyor import PartResult, Surveyor
from workbench.models import footprint
from workbench.models.llama import device
from workbench.models.model import Model

TIERS_GB = (8, 16, 24, 32, 48, 64)
THIS_MACHINE = "this machine"
DEFAULT_CTX = 8192
# From less text the trend is mostly the files' fixed parts, and misses a large cache severalfold.
_LEAST_TO_EXTEND_MB = 2
# How many times the measured text the trend is trusted for. There it is already a quarter high.
_REACH = 4
_GB = 2**30


@dataclass(frozen=True)
class CacheEstimate:
    file_mb: float
    load_mb: float
    build_mb: float


def estimate_cache(measured: pl.DataFrame, format: str, corpus_mb: float) -> CacheEstimate:
    """From a `cache_memory` table. It holds for text like that which was measured."""
    if corpus_mb == 0:
        return CacheEstimate(0, 0, 0)
    loads = measured.filter(format=format, action="load")
    builds = measured.filter(format=format, action="build")
    file_mb = _power_law(loads, "file_mb", corpus_mb)
    # Loading takes memory in proportion to the file, and the largest says most about that.
    per_file_mb = np.average(loads["peak_mb"] / loads["file_mb"], weights=loads["file_mb"] ** 2)

    # Counting spills to disk at its budget. Only a constmap's map must be solved in memory.
    build_mb = min(_power_law(builds, "peak_mb", corpus_mb), DEFAULT_MEMORY_MB)
    if format == "constmap":
        ngrams = min(int(_power_law(loads, "ngrams", corpus_mb)), 2**32 - 1)
        build_mb = max(build_mb, lib.wb_constmap_build_bytes(ngrams) / 1e6)
    return CacheEstimate(file_mb, float(per_file_mb) * file_mb, build_mb)


def _power_law(runs: pl.DataFrame, column: str, corpus_mb: float) -> float:
    """New n-grams get rarer as text goes on (Heaps' law). Anchored at the largest measurement."""
    sizes, values = runs.sort("corpus_mb").select("corpus_mb", column).to_numpy().T
    exponent = 1.0
    if len(sizes) > 1 and values.all():
        exponent = np.clip(np.polyfit(np.log(sizes), np.log(values), 1)[0], 0, 1)
    return float(values[-1] * (corpus_mb / sizes[-1]) ** exponent)


def reach(cache_memory: pl.DataFrame) -> tuple[float, str]:
    """The most MB of text that these measurements speak for, and a sentence on what they were."""
    largest = float(cache_memory["corpus_mb"].to_numpy().max())
    if largest >= _LEAST_TO_EXTEND_MB:
        most = _REACH * largest
        return most, (
            f"Cache sizes are extended from {megabytes(largest)} of text, and to {megabytes(most)} "
            "at most; for more, measure a larger corpus."
        )
    return largest, (
        f"A text of {megabytes(largest)} cannot tell what a larger one's cache takes; "
        f"that needs at least {_LEAST_TO_EXTEND_MB} MB besides the held-out part."
    )


def what_fits(
    cache_memory: pl.DataFrame,
    own: Model | None = None,
    *,
    ctx: int = DEFAULT_CTX,
    corpus_mb: float | None = None,
) -> pl.DataFrame:
    """A row per tier, model and cache format, for `corpus_mb` or as much of it as is in reach.

    The default corpus is WikiText-103's size.
    """
    if corpus_mb is None:
        corpus_mb = float(published.builds()["static_mb"].to_numpy().max())
    corpus_mb = min(corpus_mb, reach(cache_memory)[0])
    tiers = {f"{size} GB": size * _GB for size in TIERS_GB}
    limits = {tier: memory.usable_bytes(size) for tier, size in tiers.items()}
    if total := memory.total_bytes():
        tiers[THIS_MACHINE], limits[THIS_MACHINE] = total, device.usable_bytes(total)
    models: Sequence[Model | TypicalModel] = [own, *TYPICAL_MODELS] if own else TYPICAL_MODELS
    rows = []
    for format in cache_costs.STAGE_OF:
        cache = estimate_cache(cache_memory, format, corpus_mb)
        for model in models:
            held = min(ctx, footprint.shape(model.metadata, "context_length") or ctx)
            parts = {
                "weights_gb": model.size_bytes / _GB,
                "kv_gb": footprint.kv_bytes(model.metadata, held) / _GB,
                "working_gb": footprint.working_bytes(model.metadata, held) / _GB,
                "cache_gb": cache.load_mb * 1e6 / _GB,
            }
            needed, build_gb = sum(parts.values()), cache.build_mb * 1e6 / _GB
            for tier, size in tiers.items():
                usable = limits[tier] / _GB
                rows.append(
                    {"tier": tier, "memory_gb": size / _GB, "usable_gb": usable}
                    | {"model": model.name, "ctx": held, "format": format}
                    | {"corpus_mb": float(corpus_mb), **parts, "total_gb": needed}
                    | {"build_gb": build_gb, "fits": needed <= usable}
                    | {"can_build": build_gb <= usable}
                )
    return ESTIMATED.stamp(pl.DataFrame(rows))


def _check(
    surveyor: Surveyor, measured: pl.DataFrame, largest: cache_costs.CacheSample
) -> pl.DataFrame:
    """The estimate against a real run, with a cache larger than any that the fit may see."""
    model = surveyor.model
    ctx = max(surveyor.within_context(surveyor.sizes.depths)[-1], 2)
    smaller = measured.filter(pl.col("corpus_mb") < largest.corpus_mb)
    cache_mb = estimate_cache(smaller, largest.format, largest.corpus_mb).load_mb
    run = (model.path, ctx, largest.ids, largest.cache, cache_costs.STAGE_OF[largest.format])
    model_mb = model.memory_bytes(ctx) / 1e6 + loading.duplicated_megabytes(model)
    deep = f"{model.name}, {ctx:,} tokens deep"
    cached = f"the same with a {largest.format} cache of {largest.corpus_mb:.3g} MB of text"
    checked = pl.DataFrame(
        {
            "what": [deep, cached],
            "estimated_mb": [model_mb, model_mb + cache_mb],
            "measured_mb": in_fresh_process("Checking the estimate", peaks.running, *run),
        }
    ).with_columns(error=pl.col("estimated_mb") / pl.col("measured_mb") - 1)
    return Provenance("estimated", "set beside a measured peak").stamp(checked)


def fits(surveyor: Surveyor) -> PartResult:
    with cache_costs.samples(surveyor) as sizes:
        tables = {"cache_memory": cache_costs.measure_cache_memory(sizes)}
        try:
            largest = [each for each in sizes if each.format == "llama"][-1]
            tables["memory_check"] = _check(surveyor, tables["cache_memory"], largest)
            worst = percent(max(tables["memory_check"]["error"].abs()))
            checked = f"At the size measured, the estimate is within {worst} of a real run's peak."
        except UnavailableError as error:
            checked = f"The estimate was not checked against a real run. {error}"
    tables["fits"] = what_fits(tables["cache_memory"], surveyor.chosen_model)
    tier = THIS_MACHINE if THIS_MACHINE in tables["fits"]["tier"] else f"{TIERS_GB[1]} GB"
    _, basis = reach(tables["cache_memory"])
    return PartResult(f"{fits_verdict(tables['fits'], tier)} {basis} {checked}", tables)


def fits_verdict(frame: pl.DataFrame, tier: str) -> str:
    rows = frame.filter(tier=tier)
    largest = largest_fitting(rows)
    if len(set(largest.values())) == 1:
        outcome = f"{largest['llama']}, with a cache in any format"
    else:
        outcome = ", ".join(f"{model} with a {name} cache" for name, model in largest.items())
    return (
        f"With a context of {rows['ctx'].to_numpy().max():,} and a cache of "
        f"{megabytes(rows['corpus_mb'][0])} of text, the largest that fits {tier} is {outcome} "
        "(estimated)."
    )


def largest_fitting(tier: pl.DataFrame) -> dict[str, str]:
    """The model for each cache format."""
    fitting = dict(tier.filter("fits").sort("weights_gb")["format", "model"].rows())
    return {format: fitting.get(format, "no model") for format in tier["format"]}
