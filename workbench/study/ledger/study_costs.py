"""What the study will take, estimated from the published runs and from our recorded one."""

import math
import shutil
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from workbench import published
from workbench.core.errors import UnavailableError
from workbench.core.host import memory
from workbench.core.store import cache_dir
from workbench.results import folders
from workbench.study.ledger import original_inputs

# Approximate sizes on the hub: WikiText-103's three files, the tokenizer, and the default model.
_WIKITEXT_MB, _TOKENIZER_MB, _MODEL_MB = 315, 7, 270
# Python, the context caches of a replay, and the builder's default budget.
_BASE_MB = 600
_TOKENISED_MB_PER_S = 4
_MODEL_MINUTES = 15
# Each size is stored in the llama, constmap and native formats.
_FILES_PER_LLAMA_FILE = 2.5


@dataclass(frozen=True)
class Costs:
    minutes_low: float
    minutes_high: float
    download_mb: float
    memory_gb: float
    disk_gb: float

    def __str__(self) -> str:
        return (
            f"Estimated, from nothing: {math.ceil(self.minutes_low)} to "
            f"{math.ceil(self.minutes_high)} minutes, a download of {self.download_mb:,.0f} MB, "
            f"{self.memory_gb:.1f} GB of memory and {self.disk_gb:.1f} GB of disk."
        )


def _at(size: float, sizes: pl.Series, values: pl.Series) -> float:
    """Between known sizes on a straight line, and beyond them in proportion."""
    return float(np.interp(size, sizes, values.fill_null(0)) * max(1, size / sizes[-1]))


def memory_mb(stage: str, size: float) -> float:
    """`tuned` maps its file, so the constmap's figure is an upper bound for it."""
    known = published.stages().filter(stage="constmap" if stage == "tuned" else stage)
    return _BASE_MB + _at(size, known["static_mb"], known["static_memory_mb"])


def disk_mb(size: float) -> float:
    known = published.stages().filter(stage="baseline")
    return _FILES_PER_LLAMA_FILE * _at(size, known["static_mb"], known["file_mb"])


def require_disk(size: float) -> None:
    needed, free = disk_mb(size), shutil.disk_usage(cache_dir()).free / 1e6
    if needed > free:
        raise UnavailableError(
            f"its caches take about {needed:,.0f} MB of disk and {free:,.0f} MB is free. "
            "WORKBENCH_CACHE moves them."
        )


def require_memory_to_build(size: float) -> None:
    """For llama.cpp's builder, which holds everything in memory."""
    known = published.builds()
    needed, free = _at(size, known["static_mb"], known["build_peak_mb"]), memory.available_bytes()
    if free and needed * 1e6 > free:
        raise UnavailableError(
            f"it may need {needed / 1e3:.1f} GB and {free / 1e9:.1f} GB is free."
        )


def _round_seconds(runs: pl.DataFrame, sizes: Sequence[float]) -> float:
    """One load and one replay of every stage at each size."""
    drafted = pl.col("drafted").fill_null(pl.col("drafted").max())
    seconds = pl.col("us_per_drafted") * drafted / 1e6 + pl.col("load_ms").fill_null(0) / 1e3
    each = runs.with_columns(s=seconds).group_by("static_mb", "stage").agg(pl.col("s").median())
    rounds = each.group_by("static_mb").agg(pl.col("s").sum()).sort("static_mb")
    return sum(_at(size, rounds["static_mb"], rounds["s"]) for size in sizes)


def estimate(
    corpus: str,
    sizes_mb: Sequence[float],
    repeats: int,
    *,
    tokenizer: str | None,
    model: str | None,
    with_model: bool,
) -> Costs:
    """The time runs from the pace of the published machine to that of the recorded run's."""
    sizes = [0, *sizes_mb]
    download_mb = _WIKITEXT_MB if corpus == original_inputs.CORPUS else 0
    if tokenizer is None:
        download_mb += _TOKENIZER_MB
    if with_model and model is None:
        download_mb += _MODEL_MB
    paces = [published.stages(), folders.load_results()["stages"]]
    # The memory measurement is one more round.
    replays = [(repeats + 1) * _round_seconds(runs, sizes) / 60 for runs in paces]
    rest = sum(sizes) / _TOKENISED_MB_PER_S / 60 + (_MODEL_MINUTES if with_model else 0)
    return Costs(
        minutes_low=min(replays) + rest / 2,
        minutes_high=max(replays) + rest,
        download_mb=download_mb,
        memory_gb=memory_mb("nocopy", max(sizes)) / 1e3,
        disk_gb=(sum(map(disk_mb, sizes)) + download_mb) / 1e3,
    )
