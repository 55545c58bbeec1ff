"""The claims ledger: each published claim beside our value, with a verdict reached by rule."""

from typing import Any

import polars as pl

from workbench import published
from workbench.core.formats import number, percent
from workbench.results.folders import Location, Results, SavedRun, as_results
from workbench.study.ledger import cpu_guide, follow_up, mistakes, original
from workbench.study.ledger.evidence import Claim, NotTestable
from workbench.study.ledger.rules import NOT_TESTABLE, Finding

_SECTIONS = {
    "original": original,
    "follow_up": follow_up,
    "cpu_guide": cpu_guide,
    "mistakes": mistakes,
}
_NUMBERS = ["published", "published_high", "measured", "low", "high"]


def claims(results: Results | Location | None = None) -> pl.DataFrame:
    """A row for each claim and run, by default the project's recorded run.

    `verdict` is "reproduced", "same direction", "not reproduced" or "not testable here", and `note`
    says why. `measured` is our value, and `low` to `high` its 95% interval if it is a timing.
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
        verdict, reason = claim.rule.judge(ours)
    except NotTestable as why:
        verdict, reason = NOT_TESTABLE, str(why)
    except pl.exceptions.ColumnNotFoundError as error:
        verdict = NOT_TESTABLE
        reason = f"A table lacks a column: {str(error).splitlines()[0].partition(';')[0]}."
    low, high = claim.rule.published or (None, None)
    stated = "in words" if claim.in_words else _published_text(low, high, claim.unit)
    return {
        "claim": claim.text,
        "published": low,
        "published_high": high if high != low else None,
        "measured": ours and ours.value,
        "low": ours and ours.low,
        "high": ours and ours.high,
        "unit": claim.unit,
        "verdict": verdict,
        "rule": claim.rule.name,
        "criterion": claim.rule.words(lambda value: _shown(value, claim.unit)),
        "basis": ours and ours.basis,
        "note": " ".join(filter(None, [reason, ours.note if ours else ""])),
        "published_text": stated,
        "measured_text": _measured_text(ours, claim.unit),
        "run": run.label,
        "machine": run.machine,
    }


def _figure(value: float) -> str:
    return number(int(value) if value == int(value) else value)


def _shown(value: float, unit: str) -> str:
    if unit == "share":
        return percent(value, 3 if value >= 0.1 else 2)
    if unit == "count":
        return f"{value:,.0f}"
    return _figure(value) + (unit if unit == "×" else f" {unit}")


def _published_text(low: float | None, high: float | None, unit: str) -> str:
    if low is None or high is None:
        return "in words"
    return _shown(low, unit) if low == high else f"{_figure(low)} to {_shown(high, unit)}"


def _measured_text(ours: Finding | None, unit: str) -> str:
    if ours is None:
        return "–"
    text = _shown(ours.value, unit)
    if ours.low is not None:
        low, high = (_shown(end, unit).rstrip("×%") for end in ours.ends)
        text += f" ({low} to {high})"
    return text if ours.basis == "measured" else f"{text}, {ours.basis}"
