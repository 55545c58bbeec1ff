"""Figures that other people published, from data/published/. None was measured by this project.

Every frame carries its provenance, so that a plot can say whose numbers it shows.
"""

import functools
import tomllib
from dataclasses import dataclass
from typing import Any

import polars as pl

from workbench.core import paths
from workbench.core.provenance import Provenance

_FOLDER = paths.DATA / "published"


@dataclass(frozen=True)
class Source:
    title: str
    short: str
    machine: str
    setup: str
    figures: dict[str, float]
    author: str | None = None
    date: str | None = None
    url: str | None = None
    note: str | None = None

    @property
    def provenance(self) -> Provenance:
        return Provenance("published", f"{self.short}, {self.machine}", self.machine)

    @property
    def label(self) -> str:
        """For legends and captions."""
        return self.provenance.label


@functools.cache
def source(name: str) -> Source:
    """`original`, `follow_up`, `cpu_guide` or `m3_pro`."""
    return Source(**tomllib.loads((_FOLDER / "sources.toml").read_text("utf-8"))[name])


@dataclass(frozen=True)
class PublishedCurve:
    """`pass_ms[d][i]` is a pass of `tokens[i]` at `depths[d]`."""

    model: str
    machine: str
    origin: str
    date: str
    url: str
    caveat: str
    depths: list[int]
    tokens: list[int]
    pass_ms: list[list[float]]
    prompt_tokens_per_s: float | None = None
    overlap: float = 1.0

    @property
    def provenance(self) -> Provenance:
        return Provenance(
            "published", "{origin}, {date}: {model} on {machine}; {caveat}".format_map(vars(self))
        )


@functools.cache
def curves() -> dict[str, PublishedCurve]:
    """Verify curves of Apple machines, by the names that `curve=` takes."""
    entries = tomllib.loads((_FOLDER / "curves.toml").read_text("utf-8"))
    return {name: _curve(entry) for name, entry in entries.items()}


def _curve(entry: dict[str, Any]) -> PublishedCurve:
    for speeds in entry.pop("tokens_per_s", []):
        pairs = zip(entry["tokens"], speeds, strict=True)
        entry.setdefault("pass_ms", []).append([1000 * size / speed for size, speed in pairs])
    for single, *multiples in entry.pop("ms_then_multiples", []):
        entry.setdefault("pass_ms", []).append([single, *(single * one for one in multiples)])
    return PublishedCurve(**entry)


def _table(name: str, source_name: str) -> pl.DataFrame:
    return source(source_name).provenance.stamp(pl.read_csv(_FOLDER / f"{name}.csv"))


def speculation() -> pl.DataFrame:
    """A row for each setting of llama-server that was run on the Mac of the curve `m3-pro-27b`.

    Columns: `label`, `types`, `n_max`, `p_min`, `accepted`, `drafted`, `tokens_per_s`, `speedup`.
    """
    return _table("speculation", "m3_pro")


def stages() -> pl.DataFrame:
    """A row per `stage` and `static_mb` (0 is no static cache), null where nothing was published.

    Columns: `us_per_drafted`, `load_ms`, `peak_mb` (the whole process), `static_memory_mb` (what
    the static cache adds to that), `drafted`, `accepted` and `file_mb`.
    """
    without_cache = pl.col("peak_mb").filter(pl.col("static_mb") == 0).first().over("stage")
    return _table("stages", "original").with_columns(
        static_memory_mb=pl.col("peak_mb") - without_cache
    )


def builds() -> pl.DataFrame:
    """Per `static_mb`: `llama_file_mb`, `constmap_file_mb` and llama.cpp's `build_peak_mb`."""
    return _table("builds", "original")


def followers() -> pl.DataFrame:
    """How many `ngrams` of WikiText-103 have 1 to 64 `followers`, and their `share` of all.

    The longer tail was not published, so the shares add up to a little under 1.
    """
    total = source("original").figures["ngrams"]
    return _table("followers", "original").with_columns(share=pl.col("ngrams") / total)


def follow_up() -> pl.DataFrame:
    """A row per `quantity` and `static_mb`, with its `unit` and its `stock` and `fork` values."""
    return _table("follow_up", "follow_up")


def follow_up_value(quantity: str, build: str = "stock", static_mb: int | None = None) -> float:
    """One figure of `follow_up()`, for the largest static cache unless another is named."""
    rows = follow_up().filter(quantity=quantity).sort("static_mb")
    return (rows if static_mb is None else rows.filter(static_mb=static_mb))[build][-1]
