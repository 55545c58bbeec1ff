"""Extends the measured sizes of static caches to any amount of text."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from workbench.caches.records import DEFAULT_MEMORY_MB
from workbench.engine.binding import lib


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
    file_mb = _power_law(loads["corpus_mb"], loads["file_mb"], corpus_mb)
    # Loading takes memory in proportion to the file, and the largest says most about that.
    per_file_mb = np.average(loads["peak_mb"] / loads["file_mb"], weights=loads["file_mb"] ** 2)

    # Counting spills to disk at its budget. Only a constmap's map must be solved in memory.
    def solving_mb(ngrams: float) -> float:
        return lib.wb_constmap_build_bytes(min(int(ngrams), 2**32 - 1)) / 1e6

    build_mb = min(_line(builds["corpus_mb"], builds["peak_mb"], corpus_mb), DEFAULT_MEMORY_MB)
    if format == "constmap":
        build_mb = max(
            build_mb, solving_mb(_power_law(loads["corpus_mb"], loads["ngrams"], corpus_mb))
        )
    return CacheEstimate(file_mb, float(per_file_mb) * file_mb, build_mb)


def _power_law(x: pl.Series, y: pl.Series, at: float) -> float:
    """New n-grams get rarer as text goes on (Heaps' law). Anchored at the largest measurement."""
    exponent = np.clip(_slope(np.log(x.to_numpy()), np.log(y.to_numpy())), 0, 1)
    largest = int(np.argmax(x.to_numpy()))
    return float(y[largest] * (at / x[largest]) ** exponent)


def _line(x: pl.Series, y: pl.Series, at: float) -> float:
    xs, ys = x.to_numpy(), y.to_numpy()
    return float(max(ys.mean() + max(_slope(xs, ys), 0) * (at - xs.mean()), ys.min()))


def _slope(x: np.ndarray, y: np.ndarray) -> float:
    """By least squares. A single point is taken to lie on a slope of 1."""
    return float(np.polyfit(x, y, 1)[0]) if len(x) > 1 else 1.0
