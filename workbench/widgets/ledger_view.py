"""The claims ledger in a notebook."""

from typing import Any

import ipywidgets as ipw
import polars as pl

from workbench.plot import colours, frames
from workbench.plot.article_figures import VERDICT_COLOURS
from workbench.study.ledger.rules import NOT_REPRODUCED, REPRODUCED
from workbench.widgets.base import Message, TextView, column, react
from workbench.widgets.markup import Html, div, faint, join, span


def ledger(claims: pl.DataFrame, *, controls: bool = False) -> Html | ipw.VBox:
    """Rows of `wb.claims`, each with its verdict. `controls` adds a choice of verdict."""
    if isinstance(claims, pl.DataFrame) and claims.is_empty():
        return faint("No claim is left to show.")
    frames.require_columns(claims, ["claim", "finding", "verdict", "note"], "wb.claims")
    if controls:
        return _with_controls(claims)
    pooled = claims["run"].n_unique() > 1
    return join(_row(claim, pooled) for claim in claims.iter_rows(named=True))


def _row(claim: dict[str, Any], pooled: bool) -> Html:
    colour = VERDICT_COLOURS[claim["verdict"]]
    finding = claim["finding"] or ""
    if pooled:
        finding = f"{claim['run']}: {finding}"
    wash = f"border-color:{colour};background:{colours.translucent(colour, 0.18)}"
    verdict = span("verdict label", claim["verdict"], style=wash)
    rule = claim["criterion"] if claim["finding"] else ""
    words = [
        div("bold", claim["claim"]),
        div("", finding, " ", faint(claim["note"])),
        div("faint", f"{rule} Claimed by {claim['claimed_by']}.".lstrip()),
    ]
    return div("claim ruled", div("claim-side", verdict), div("claim-body", *words))


def _with_controls(claims: pl.DataFrame) -> ipw.VBox:
    counts = {verdict: len(claims.filter(verdict=verdict)) for verdict in VERDICT_COLOURS}
    choice = ipw.ToggleButtons(
        options=[(f"{verdict} ({count})", verdict) for verdict, count in counts.items()],
        value=NOT_REPRODUCED if counts[NOT_REPRODUCED] else REPRODUCED,
        style={"button_width": "auto"},
    )
    view, message = TextView(), Message()
    react([choice], lambda: view.show(ledger(claims.filter(verdict=choice.value))), message)
    return column(choice, message, view, name="ledger")
