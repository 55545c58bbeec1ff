"""Checks on the frames that figures are given, and the choice of the rows to draw."""

from collections.abc import Iterable

import polars as pl

from workbench.core import statistics
from workbench.core.errors import InputError


def require_columns(frame: object, columns: Iterable[str], maker: str) -> None:
    if not isinstance(frame, pl.DataFrame):
        raise InputError(f"Expected the frame from {maker}, not {type(frame).__name__}.")
    if missing := [name for name in columns if name not in frame.columns]:
        raise InputError(f"The frame has no {', '.join(missing)}; pass the one from {maker}.")
    if frame.is_empty():
        raise InputError(f"The frame has no rows; pass the one from {maker}.")


def require_one_of_each(frame: pl.DataFrame, *columns: str) -> None:
    """Refuses to take one median over runs that did different work or ran on different machines."""
    for name in (*columns, "tokenizer") if "corpus" in columns else columns:
        if name in frame.columns and frame[name].n_unique() > 1:
            values = ", ".join(map(str, frame[name].unique(maintain_order=True)))
            raise InputError(f"The frame mixes several of {name} ({values}); filter it to one.")


def by_input(frame: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """The rows of each corpus and tokenizer, named by whichever of the two tells them apart."""
    keys = [k for k in ("corpus", "tokenizer") if k in frame.columns and frame[k].n_unique() > 1]
    if not keys:
        return {"": frame}
    groups = frame.partition_by(keys, as_dict=True)
    return {", ".join(filter(None, names)): rows for names, rows in groups.items()}


def at_size(frame: pl.DataFrame, static_mb: float | None) -> tuple[pl.DataFrame, float | None]:
    """The rows for one size of static cache, the largest unless one is named, and that size."""
    if "static_mb" not in frame.columns or frame["static_mb"].is_null().all():
        return frame, None
    sizes = frame["static_mb"].unique().sort().to_list()
    size = sizes[-1] if static_mb is None else min(sizes, key=lambda mb: abs(mb - static_mb))
    if static_mb is not None and abs(size - static_mb) > 0.05 * static_mb:
        known = ", ".join(f"{mb:g}" for mb in sizes)
        raise InputError(f"There is no run with static_mb={static_mb:g}; choose from {known}.")
    return frame.filter(pl.col("static_mb") == size), size


def each_at_size(frame: pl.DataFrame, static_mb: float | None) -> pl.DataFrame:
    """The same for each corpus and tokenizer, whose largest sizes may differ."""
    return pl.concat(at_size(rows, static_mb)[0] for rows in by_input(frame).values())


def largest_corpus(counts: pl.DataFrame) -> pl.DataFrame:
    """Each corpus and tokenizer at its own largest size."""
    keys = [key for key in ("corpus", "tokenizer") if key in counts.columns]
    largest = pl.col("size_mb").max()
    return counts.filter(pl.col("size_mb").eq_missing(largest.over(keys) if keys else largest))


def spread(frame: pl.DataFrame, column: str, *by: str) -> pl.DataFrame:
    """`statistics.estimates` of the values that a logarithmic axis can show."""
    return statistics.estimates(frame.filter(pl.col(column).cast(pl.Float64) > 0), column, *by)
