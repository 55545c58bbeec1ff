"""What a claim is, and the ways of reading a value for one from saved results."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NoReturn

import polars as pl

from workbench.core import statistics
from workbench.results.folders import SavedRun
from workbench.study.ledger.rules import Finding, Rule

_MODEL_STUDY = "`workbench study --with-model`"
_MADE_BY = {
    "stages": "`workbench report` or `workbench study`",
    "followers": "`workbench report` or `workbench study`",
    "generation": "`workbench report` with the llama extra",
    "peak_memory": "`workbench study`",
}


class NotTestable(Exception):
    """The message says why."""


@dataclass(frozen=True)
class Claim:
    id: str  # Its sentences are under this in claims.toml.
    rule: Rule
    measure: Callable[[SavedRun], Finding]
    unit: str = "×"
    # Where the rule's number is our reading of a claim that was made without one.
    in_words: bool = False
    # Where that is not the source of its section.
    made_by: str = ""


def never(reason: str) -> Callable[[SavedRun], Finding]:
    def measure(_: SavedRun) -> NoReturn:
        raise NotTestable(reason)

    return measure


def rows(run: SavedRun, table: str, **equal: Any) -> pl.DataFrame:
    """The table's rows with these values. There is at least one."""
    if table not in run.tables:
        maker = _MADE_BY.get(table, _MODEL_STUDY)
        raise NotTestable(f"These results have no {table} table; {maker} makes one.")
    return where(run.tables[table], **equal)


def where(frame: pl.DataFrame, **equal: Any) -> pl.DataFrame:
    found = frame.filter(**equal) if equal else frame
    if found.is_empty():
        wanted = ", ".join(f"{name} {value}" for name, value in equal.items())
        raise NotTestable(f"These results have no run with {wanted or 'any rows'}.")
    return found


def nearest_size(frame: pl.DataFrame, megabytes: float) -> pl.DataFrame:
    """The rows for the static cache closest to a published one; for none, if that is 0."""
    sizes = [size for size in frame["static_mb"].unique().sort() if bool(size) == bool(megabytes)]
    if not sizes:
        raise NotTestable(f"These results have no run with{'' if megabytes else 'out'} a cache.")
    size = min(sizes, key=lambda mb: abs(math.log(mb / megabytes)) if megabytes else 0)
    return frame.filter(static_mb=size)


def size_note(frame: pl.DataFrame, megabytes: float) -> str:
    size = frame["static_mb"][0]
    return (
        ""
        if size == megabytes
        else f"Our corpus is of {size:g} MB, where theirs was of {megabytes:g}."
    )


def noted(estimate: Finding, *notes: str) -> Finding:
    return replace(estimate, note=" ".join(filter(None, [estimate.note, *notes])))


def timed(samples: pl.Series) -> Finding:
    """The median of repeats, with its 95% interval."""
    return _beyond_one_run(statistics.estimate(samples.drop_nulls()))


def ratio(top: pl.DataFrame, bottom: pl.DataFrame, column: str) -> Finding:
    """Of two timings' medians, as in the figures."""
    if any(side["repeat"].is_duplicated().any() for side in (top, bottom)):
        raise NotTestable("The table mixes several settings; save each as a run of its own.")
    rounds = top["repeat", column].join(bottom["repeat", column], on="repeat").drop_nulls()
    return _beyond_one_run(statistics.ratio(rounds[column], rounds[f"{column}_right"]))


def _beyond_one_run(found: statistics.Estimate) -> Finding:
    if found.repeats < 2:
        return Finding(found.value, doubt="It takes two repeats to tell a timing from noise.")
    if found.low is None:
        raise NotTestable("A run was too short to time.")
    return Finding(**vars(found))


def size_ratio(top: pl.DataFrame, bottom: pl.DataFrame, column: str) -> Finding:
    """Of two quantities that do not vary between repeats."""
    return Finding(typical(top, column) / typical(bottom, column))


def typical(frame: pl.DataFrame, column: str) -> float:
    value: Any = frame[column].median()
    if not value:
        raise NotTestable(f"These results have no {column}.")
    return float(value)
