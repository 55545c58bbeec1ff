"""Figures of where in a log speculation pays."""

import polars as pl

from workbench.core.errors import InputError
from workbench.core.provenance import Provenance
from workbench.plot import colours, frames
from workbench.plot.figure import Figure, new_figure
from workbench.plot.speculation_figures import (
    SPEEDUP,
    dots,
    dots_height,
    in_order,
    leading,
    look,
    named,
    speedup_range,
)
from workbench.plot.text import escape
from workbench.speculation.runs import speedups

_MOST_POSITIONS = 16


def breakdown(rows: pl.DataFrame) -> Figure:
    """`rows` is `advice.breakdown(by)`, for any `by`."""
    frames.require_columns(rows, ("drafter", "acceptance", "curve_source"), "advice.breakdown()")
    # Positions carry no times, so there the drafters that matter are those most often right.
    merit = pl.sum("accepted") if "position" in rows.columns else -pl.sum("predicted_ms")
    rows, choice = leading(named(rows), "name", merit)
    figure = _drawn(rows)
    subtitle = figure.layout.title.subtitle.text + (f"; {choice}" if choice else "")
    return figure.update_layout(title_subtitle_text=subtitle)


def _drawn(rows: pl.DataFrame) -> Figure:
    if "position" in rows.columns:
        return _by_position(rows)
    if "conversation" in rows.columns:
        return _each(rows, "answer" if "turn" in rows.columns else "conversation")
    for group in ("workload", "kind", "turn"):
        if group in rows.columns:
            return _by_turn(rows) if group == "turn" else _by_group(rows, group)
    raise InputError("The frame has lost its groups; pass the one from advice.breakdown().")


def leader(rows: pl.DataFrame) -> pl.DataFrame:
    """The rows of the drafter that takes the least time in all. The ceiling is no real drafter."""
    order = pl.col("drafter") == "ceiling", pl.col("predicted_ms").sum().over("label")
    rows = speedups.with_labels(rows)
    return rows.filter(label=rows.sort(order)["label"][0])


def pooled_speedup(rows: pl.DataFrame) -> float:
    return float(rows["plain_ms"].sum()) / float(rows["predicted_ms"].sum())


def _basis(rows: pl.DataFrame, remark: str) -> str:
    curve = Provenance.of(rows, "curve").label
    return f"estimated from a verify curve that is {curve}; {remark}"


def _by_group(rows: pl.DataFrame, group: str) -> Figure:
    best = leader(rows).sort("predicted_speedup")
    low, high = (best.row(at, named=True) for at in (0, -1))
    title = f"{high['name']} could give {high['predicted_speedup']:.2f}× on {high[group]}"
    if len(best) > 1:
        title += f", and {low['predicted_speedup']:.2f}× on {low[group]}"
    rows = rows.with_columns(
        workload=pl.format("{} ({} tokens)", group, pl.col("tokens").max().over(group))
        if group == "kind"
        else pl.col(group),
        predicted_speedup_low=pl.coalesce("predicted_low", "predicted_speedup"),
        predicted_speedup_high=pl.coalesce("predicted_high", "predicted_speedup"),
    )
    figure = new_figure(
        title,
        subtitle=_basis(rows, "95% intervals over conversations"),
        x=SPEEDUP,
        height=dots_height(rows, "name"),
        alt=f"The predicted speed-up of each drafter for each {group}.",
    )
    axis = speedup_range(rows["predicted_speedup_low"], rows["predicted_speedup_high"])
    return dots(figure, rows, "predicted_speedup", "name").update_xaxes(axis)


def _lines(figure: Figure, rows: pl.DataFrame, x: str, y: str, hover: str) -> Figure:
    for at, part in enumerate(in_order(rows.sort(x, maintain_order=True), "name")):
        marker = look(part["name"][0], at) | {"size": 7 if len(part) < 40 else 4}
        figure.add_scatter(
            x=part[x].to_list(),
            y=part[y].to_list(),
            name=escape(part["name"][0]),
            text=[escape(text) for text in part["note"]],
            mode="lines+markers",
            line={"color": marker["color"], "width": 1.5},
            marker=marker,
            hovertemplate=hover,
        )
    if max(rows[x]) <= _MOST_POSITIONS:
        figure.update_xaxes(dtick=1)
    return figure


def _speedups(figure: Figure, rows: pl.DataFrame, x: str) -> Figure:
    gains = rows["predicted_speedup"]
    _lines(figure, rows, x, "predicted_speedup", "%{text}: %{y:.2f}×")
    figure.add_hline(1, line={"color": colours.INK, "width": 1})
    return figure.update_yaxes(speedup_range(gains, gains))


def _by_turn(rows: pl.DataFrame) -> Figure:
    best = leader(rows)
    first = pl.col("turn") == pl.col("turn").min()
    gains = [
        pooled_speedup(part) for part in (best.filter(first), best.filter(~first)) if len(part)
    ]
    title = f"{best['name'][0]} could give {gains[0]:.2f}× on first answers"
    title += f", and {gains[1]:.2f}× on later ones" if gains[1:] else ", and there are no others"
    figure = new_figure(
        title,
        subtitle=_basis(rows, "late turns rest on fewer conversations"),
        x="Which of a conversation's answers",
        y=SPEEDUP,
        height=420,
        alt="The predicted speed-up of each drafter at each turn of a conversation.",
    )
    note = pl.format("turn {}, {} conversations", "turn", "conversations")
    return _speedups(figure, rows.with_columns(note=note), "turn")


def _each(rows: pl.DataFrame, unit: str) -> Figure:
    gains = leader(rows)
    paying = (gains["predicted_speedup"] > 1).sum()
    figure = new_figure(
        f"{gains['name'][0]} is faster on {paying:,} of {len(gains):,} {unit}s",
        subtitle=_basis(rows, f"hover to see which {unit}"),
        x=f"{unit.title()}s, from each drafter's best to its worst",
        y=SPEEDUP,
        height=420,
        alt=f"The predicted speed-up of every {unit}, in falling order for each drafter.",
    )
    place = pl.format("{}, turn {}", "conversation", "turn") if unit == "answer" else "conversation"
    rank = pl.col("predicted_speedup").rank("ordinal", descending=True).over("name")
    return _speedups(figure, rows.with_columns(note=place, rank=rank), "rank")


def _by_position(rows: pl.DataFrame) -> Figure:
    first = rows.filter(pl.col("position") == pl.col("position").min())["acceptance"]
    shares = dict.fromkeys(f"{share:.0%}" for share in (min(first), max(first)))
    figure = new_figure(
        f"The first guess is right in {' to '.join(shares)} of drafts",
        subtitle=f"counted in a replay of the answers; the first {_MOST_POSITIONS} positions",
        x="Position in the draft",
        y="Share of drafts accepted this far",
        height=420,
        alt="The share of each drafter's drafts whose first, second and later tokens are accepted.",
    )
    shown = rows.filter(pl.col("position") <= _MOST_POSITIONS).with_columns(
        note=pl.format("{} accepted of {} reached", "accepted", "reached")
    )
    _lines(figure, shown, "position", "acceptance", "%{y:.0%}: %{text}")
    return figure.update_yaxes(tickformat=".0%", range=[0, 1.02])
