"""Brings a table of results version 1 up to date. Nothing else knows what that version was like.

It held provenance as a sentence, and its first release had no `device` or `engine`.
"""

from dataclasses import replace

import polars as pl

from workbench.core.provenance import MEASURED, ORIGIN, Provenance

# These timed something, but had no `source`.
_MEASURED_TABLES = ("stages", "real_generation")
_RANKINGS = ("ranking", "comparison_ranking")


def from_version_1(name: str, frame: pl.DataFrame, machine: str) -> pl.DataFrame:
    """`machine` is the one that saved the table."""
    if name in _MEASURED_TABLES and "source" not in frame.columns:
        return MEASURED.stamp(frame)
    original = frame.columns
    for column in frame.select(pl.col(pl.String)).columns:
        if column == "source" or column.endswith("_source"):
            frame = _split(frame, column, machine)
    if frame.columns == original and name not in _RANKINGS:
        return frame
    return frame.with_columns(pl.lit(None, pl.String).alias(n) for n in ORIGIN if n not in original)


def _split(frame: pl.DataFrame, column: str, machine: str) -> pl.DataFrame:
    """Our sentences become a kind and a detail. Other words, such as a title, stay as they are."""
    detail = f"{column.removesuffix('_source')}_detail"
    parsed = {cell: Provenance.parse(cell) for cell in frame[column].drop_nulls().unique()}
    ours = {cell: found for cell, found in parsed.items() if found.detail != cell}
    if not ours or detail in frame.columns:
        return frame

    # An estimate may quote a measurement, and "here" is another place to whoever loads it.
    there = replace(MEASURED, machine=machine).label
    kinds = {cell: found.kind for cell, found in ours.items()}
    details = {cell: found.detail.replace(MEASURED.label, there) for cell, found in ours.items()}
    machines = {cell: found.machine for cell, found in ours.items() if found.machine}
    if machines and "machine" not in frame.columns:
        frame = frame.with_columns(machine=_looked_up(column, machines))
    return frame.with_columns(
        pl.col(column).replace(kinds), _looked_up(column, details).replace("", None).alias(detail)
    )


def _looked_up(column: str, values: dict[str, str]) -> pl.Expr:
    return pl.col(column).replace_strict(values, default=None, return_dtype=pl.String)
