"""Statements in the accounts that look mistaken. Each is put as it was made, and judged alike."""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from workbench import published
from workbench.core.formats import number
from workbench.drafting.caches.operations import cache_from_counts
from workbench.results.folders import SavedRun
from workbench.study.ledger import follow_up
from workbench.study.ledger.evidence import Claim, nearest_size, never, rows, typical
from workbench.study.ledger.original import SMALLEST_MB, theirs
from workbench.study.ledger.rules import Equal, Exact, Finding, Size

_FROM_PUBLISHED = "computed from published figures"
_KEYS = 1000


def _four_stages(_: SavedRun) -> Finding:
    baseline, constmap, precheck = (
        theirs("us_per_drafted", stage) for stage in ("baseline", "constmap", "precheck")
    )
    note = f"The other {number(constmap / precheck)}× is a fifth change, an early check."
    return Finding(baseline / constmap, note=note, basis=_FROM_PUBLISHED)


def keys_found(format: str) -> int:
    """How many keys of a small cache can be seen in its file."""
    # No key equals a (token, count) pair, so none is found by accident.
    keys = [(1000 + index, 5000 + index) for index in range(_KEYS)]
    with tempfile.TemporaryDirectory() as folder:
        cache = cache_from_counts({key: {7: 1} for key in keys}, Path(folder, "c"), format=format)
        content = cache.path.read_bytes()
    return sum(np.array(key, "<i4").tobytes() in content for key in keys)


def _stored_keys(_: SavedRun) -> Finding:
    note = (
        "It is hashed, and keeps no keys to sort. "
        f"The same search finds {keys_found('llama'):,} of them in llama.cpp's own file."
    )
    return Finding(keys_found("constmap"), note=note, basis="computed")


def _load_growth(_: SavedRun) -> Finding:
    load, file = (
        theirs(column, "constmap") / theirs(column, "constmap", SMALLEST_MB)
        for column in ("load_ms", "file_mb")
    )
    note = f"That file is {number(file, 2)}× as large, so it is read whole."
    return Finding(load, note=note, basis=_FROM_PUBLISHED)


def _formula_against_share(run: SavedRun) -> Finding:
    runs = nearest_size(rows(run, "stages", stage="baseline"), follow_up.STATIC_MB)
    from_drafts = typical(runs, "accepted") / typical(runs, "tokens")
    note = f"It charges all drafting to the {from_drafts:.0%} of tokens that were accepted drafts."
    return Finding(1 / from_drafts, note=note)


def claims() -> list[Claim]:
    acceptances = published.follow_up().filter(quantity="generation_acceptance")
    gap = acceptances.select((pl.col("stock") - pl.col("fork")).abs().max()).item()
    return [
        Claim(
            "140-from-four",
            Equal(published.source("original").figures["speedup_with_precheck"]),
            _four_stages,
            made_by="a news report",
        ),
        Claim(
            "sorted",
            Exact(_KEYS),
            _stored_keys,
            "count",
            in_words=True,
            made_by="follow_up",
        ),
        Claim(
            "mapped",
            Equal(),
            _load_growth,
            in_words=True,
            made_by="descriptions of the optimised code",
        ),
        Claim(
            "formula-is-share",
            Equal(),
            _formula_against_share,
            in_words=True,
            made_by="follow_up",
        ),
        Claim(
            "acceptance-gap",
            Size(100 * gap, line=0),
            never(
                "It takes a model writing freely with each, and our runs are held to one answer. "
                "A likely cause of the published gap is that its runs wrote different text."
            ),
            "points",
            made_by="follow_up",
        ),
    ]
