"""The claims ledger: each published claim beside our value, with a verdict reached by rule."""

import itertools
import tomllib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from workbench import published
from workbench.core.formats import number, rounded
from workbench.results.folders import Location, Results, SavedRun, as_results
from workbench.study.ledger import cpu_guide, follow_up, mistakes, original
from workbench.study.ledger.evidence import Claim, NotTestable
from workbench.study.ledger.rules import NOT_TESTABLE, UNDECIDED, Finding

_SECTIONS = {
    "original": original,
    "follow_up": follow_up,
    "cpu_guide": cpu_guide,
    "mistakes": mistakes,
}
_SENTENCES = tomllib.loads(Path(__file__).with_name("claims.toml").read_text("utf-8"))
_NUMBERS = ["published", "published_high", "measured", "low", "high"]


def claims(results: Results | Location | None = None) -> pl.DataFrame:
    """A row for each claim and run, by default the project's recorded run.

    `claim` is a sentence, and `finding` our result as another. `verdict` is "reproduced", "same
    direction", "not reproduced", "undecided" or "not testable here", and `note` says why.
    `measured` is our value, and `low` to `high` its 95% interval if it is a timing.
    `claimed_by` says whose claim it is, and `criterion` gives its rule with the numbers filled in.
    """
    runs = as_results(results).runs
    rows = [
        {"id": claim.id, "section": section, "source": _source(section)}
        | _judged(claim, run)
        | {"claimed_by": _cited(claim.made_by or section)}
        for section, module in _SECTIONS.items()
        for claim in module.claims()
        for run in runs
    ]
    types = dict.fromkeys(rows[0], pl.String) | dict.fromkeys(_NUMBERS, pl.Float64)
    return pl.DataFrame(rows, schema=types)


def _source(section: str) -> str:
    return (
        "Where the accounts go wrong" if section == "mistakes" else published.source(section).title
    )


def _cited(section: str) -> str:
    """Any other name than that of a source stands as it is."""
    if section not in _SECTIONS:
        return section
    source = published.source(section)
    return ", ".join(filter(None, [source.author or source.short, f"“{source.title}”"]))


def _judged(claim: Claim, run: SavedRun) -> dict[str, Any]:
    ours: Finding | None = None
    try:
        ours = claim.measure(run)
        verdict, reason = (UNDECIDED, ours.doubt) if ours.doubt else claim.rule.judge(ours)
    except NotTestable as why:
        verdict, reason = NOT_TESTABLE, str(why)
    except pl.exceptions.ColumnNotFoundError as error:
        verdict = NOT_TESTABLE
        reason = f"A table lacks a column: {str(error).splitlines()[0].partition(';')[0]}."
    low, high = claim.rule.published or (None, None)
    stated = "in words" if claim.in_words else _published_text(low, high, claim.unit)
    show = partial(_shown, unit=claim.unit, digits=_digits(claim, ours, verdict))
    sentences = _SENTENCES[claim.id]
    return {
        "claim": sentences["claim"].format(stated),
        "finding": ours and _finding(sentences["ours"], ours, show),
        "published": low,
        "published_high": high if high != low else None,
        "measured": ours and ours.value,
        "low": ours and ours.low,
        "high": ours and ours.high,
        "unit": claim.unit,
        "verdict": verdict,
        "rule": claim.rule.name,
        "criterion": claim.rule.words(show),
        "basis": ours and ours.basis,
        "note": " ".join(filter(None, [reason, ours.note if ours else ""])),
        "published_text": stated,
        "measured_text": _measured_text(ours, show),
        "run": run.label,
        "machine": run.machine,
    }


def _digits(claim: Claim, ours: Finding | None, verdict: str) -> int:
    """Enough that no value of ours seems to lie on an edge of the rule, or on its other side."""
    if ours is None:
        return 3
    deciding = ours.ends if verdict == UNDECIDED else (ours.value, *ours.ends)
    pairs = list(itertools.product(deciding, claim.rule.edges))
    for digits in range(3, 17):
        if all(a == b or rounded(a, digits) != rounded(b, digits) for a, b in pairs):
            break
    return digits


def _figure(value: float, digits: int = 3) -> str:
    text = number(float(value), digits)
    return text.rstrip("0").rstrip(".") if "." in text else text


def _shown(value: float, unit: str, digits: int = 3) -> str:
    if unit == "share":
        return f"{_figure(100 * value, digits)}%"
    if unit == "count":
        return f"{value:,.0f}"
    return _figure(value, digits) + (unit if unit == "×" else f" {unit}")


def _published_text(low: float | None, high: float | None, unit: str) -> str:
    if low is None or high is None:
        return "in words"
    return _shown(low, unit) if low == high else f"{_figure(low)} to {_shown(high, unit)}"


def _finding(sentence: str, ours: Finding, show: Callable[[float], str]) -> str:
    words = sentence.format(show(ours.value))
    if ours.low is None:
        return words
    return f"{words[:-1]} (95% interval: {' to '.join(map(show, ours.ends))})."


def _measured_text(ours: Finding | None, show: Callable[[float], str]) -> str:
    if ours is None:
        return "–"
    text = show(ours.value)
    if ours.low is not None:
        low, high = (show(end).rstrip("×%") for end in ours.ends)
        text += f" ({low} to {high})"
    return text if ours.basis == "measured" else f"{text}, {ours.basis}"
