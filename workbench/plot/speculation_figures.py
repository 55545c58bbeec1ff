"""Figures of the advisor's frames."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import plotly.graph_objects as go
import polars as pl

from workbench.core.errors import InputError
from workbench.core.formats import percent
from workbench.plot import colours, marks, theme
from workbench.plot.figure import Figure, new_figure
from workbench.plot.text import (
    clauses,
    escape,
    measured_on,
    origin,
    sentences,
    with_devices,
    wrapped,
)
from workbench.speculation.advisor.ranking import prediction_errors
from workbench.speculation.drafters.families import BUILT_IN
from workbench.speculation.runs import speedups

_STOCK = "ngram-cache, stock settings"
_MOST_DRAFTERS = 4
_WORTHWHILE = 1.05
SPEEDUP = "Speed against no speculation"


def verify_curve(curve: pl.DataFrame) -> Figure:
    """`curve` is `advice.curve.frame()`."""
    depths = curve.partition_by("depth", maintain_order=True)
    costs = depths[len(depths) // 2]["pass_ms"]
    title = f"A pass of 2 tokens takes {costs[1] / costs[0]:.1f}× as long as a pass of 1"
    if len(costs) > 2:
        title += f", and {len(costs)} tokens take {costs[-1] / costs[0]:.1f}×"
    figure = new_figure(
        title,
        subtitle=origin(curve),
        x="Tokens in the pass: the newest one and the draft",
        y="Milliseconds a pass",
        alt="The time of one pass of the model against the number of tokens in it.",
    )
    for rows in depths:
        figure.add_scatter(
            x=rows["batch"].to_list(),
            y=rows["pass_ms"].to_list(),
            name=f"{rows['depth'][0]:,} tokens deep",
            mode="lines+markers",
            marker_size=5,
            line_width=1.5,
            hovertemplate="%{x} tokens: %{y:.1f} ms",
        )
    top = 1.05 * max(curve["pass_ms"])
    figure.add_scatter(
        x=[1, top / costs[0]],
        y=[costs[0], top],
        name="the same tokens one at a time",
        mode="lines",
        line={"color": colours.MUTED, "dash": theme.DASHES["estimated"], "width": 1.5},
        hoverinfo="skip",
    )
    figure.update_xaxes(range=[0, len(costs) + 1])
    return figure.update_yaxes(range=[0, top])


def speedup_range(low: Iterable[float], high: Iterable[float]) -> dict[str, Any]:
    """An axis that holds these values, and always some room on both sides of 1×."""
    return theme.log_axis(min(0.9, *low), max(1.1, *high), suffix="×")


def named(rows: pl.DataFrame) -> pl.DataFrame:
    """With a `name`, which holds the settings only if a drafter occurs with several."""
    rows = speedups.with_labels(rows)
    distinct = rows["drafter"].n_unique() == rows["label"].n_unique()
    return rows.with_columns(name=pl.col("drafter" if distinct else "label"))


def leading(rows: pl.DataFrame, key: str, merit: pl.Expr) -> tuple[pl.DataFrame, str]:
    """The rows of the few drafters with the most `merit`, and words for the choice if there is one.

    The ceiling and drafters of one's own always stay.
    """
    # Such as "ngram-simple,ngram-mod", or our own server.
    known = pl.col("drafter").str.split(",").list.first().is_in(list(BUILT_IN))
    rivals = rows.filter(known | (pl.col("state") == "server"), pl.col("drafter") != "ceiling")
    rivals = rivals.group_by(key, maintain_order=True).agg(merit=merit)
    hidden = rivals.sort("merit", descending=True, maintain_order=True).slice(_MOST_DRAFTERS)
    words = f"the best {_MOST_DRAFTERS} of {len(rivals)} built-in drafters" if len(hidden) else ""
    return rows.join(hidden, key, "anti", maintain_order="left"), words


def _fastest(rows: pl.DataFrame, speedup: str) -> dict[str, Any]:
    """The ceiling is no real drafter, so it leads only if it is alone."""
    return rows.sort(pl.col("drafter") != "ceiling", speedup).row(-1, named=True)


def look(name: str, at: int) -> dict[str, Any]:
    """The marker of the drafter in place `at`."""
    marker = marks.marker(at) | {"size": 9}
    if name in colours.STAGE_COLOURS:
        marker["color"] = colours.stage_colour(name)
    if name == _STOCK:
        marker |= {"color": colours.INK, "symbol": "square-open"}
    if name == "ceiling":
        marker |= {"color": colours.MUTED, "symbol": "circle-open"}
    return marker


def in_order(rows: pl.DataFrame, key: str) -> list[pl.DataFrame]:
    # A fixed order, so that a drafter keeps its colour from one run to the next.
    places = {name: at for at, name in enumerate(BUILT_IN)}
    groups = rows.partition_by(key, maintain_order=True)
    groups.sort(key=lambda group: places.get(group[key][0], places.get(group["drafter"][0], 99)))
    return groups


def dots(figure: Figure, rows: pl.DataFrame, value: str, key: str) -> Figure:
    """A line of dots for each workload, with a colour and a shape for each value of `key`."""
    workloads = rows["workload"].unique(maintain_order=True).to_list()
    groups = in_order(rows, key)
    for at, group in enumerate(groups):
        name = group[key][0]
        shift = 0.7 * ((at + 0.5) / len(groups) - 0.5)
        marker = look(name, at)
        trace = go.Scatter(
            x=group[value].to_list(),
            y=[workloads.index(workload) + shift for workload in group["workload"]],
            # Spelt out, the limits are too long for a legend. Hovering shows them.
            name=escape(re.sub(r"limits=\(.*\)", "other limits", name)),
            text=list(map(escape, group["label"])),
            mode="markers",
            marker=marker,
            hovertemplate="%{text}: %{x:.2f}×<extra></extra>",
        )
        if f"{value}_low" in group.columns and not group[f"{value}_low"].has_nulls():
            ends = group.select(value=value, low=f"{value}_low", high=f"{value}_high")
            trace.error_x = marks.whiskers(ends, str(marker["color"])) | {"width": 0}
        figure.add_trace(trace)
    for band in range(1, len(workloads), 2):
        figure.add_shape(marks.band(band - 0.5, band + 0.5, colours.MUTED, 0.08))
    figure.add_vline(1, line={"color": colours.INK, "width": 1})
    figure.update_xaxes(speedup_range(rows[value], rows[value]))
    names = ["all" if name == speedups.ALL_WORKLOADS else name for name in workloads]
    rows_axis = marks.rows_axis(names) | {"ticktext": [wrapped(name, 14) for name in names]}
    return figure.update_yaxes(rows_axis)


def dots_height(rows: pl.DataFrame, key: str) -> int:
    arms = rows[key].n_unique()
    return 150 + 8 * arms + rows["workload"].n_unique() * max(50, 9 * arms)


def ranking(rows: pl.DataFrame) -> Figure:
    """`rows` is `advice.ranking`. Shows the leading drafters, each at its best for a workload."""
    best = speedups.with_labels(rows).filter(
        pl.col("state") != "shared", pl.col("drafter") != "none"
    )
    if best.is_empty():
        raise InputError("This ranking has no drafter that starts cold; try at least one.")
    stock = best.filter(label="ngram-cache", state="isolated")
    best = best.unique(["workload", "drafter"], keep="first", maintain_order=True)
    # A drafter that gains the most on some workload stays, and then the best on the whole.
    gain = pl.col("predicted_speedup")
    most = gain.filter(pl.col("drafter") != "ceiling").max().over("workload").clip(_WORTHWHILE)
    merit = 100 * pl.col("leads").any() + gain.log().mean()
    top = _fastest(best, "predicted_speedup")
    best, choice = leading(best.with_columns(leads=gain >= most), "drafter", merit)
    best = pl.concat([best.drop("leads"), stock.with_columns(drafter=pl.lit(_STOCK))])
    # The row of a setting that was run for real names that run's device, not the curve's.
    if "measured_speedup" in rows.columns:
        rows = rows.filter(pl.col("measured_speedup").is_null())
    figure = new_figure(
        f"The most to gain is {top['predicted_speedup']:.2f}×, on {top['workload']}",
        subtitle=sentences(
            with_devices("estimated from a curve", rows),
            clauses(choice, "each at its best setting"),
        ),
        x=SPEEDUP,
        height=dots_height(best, "drafter"),
        alt="The predicted speed-up of each drafter on each workload.",
    )
    return dots(figure, best, "predicted_speedup", "drafter")


def comparison(runs: pl.DataFrame) -> Figure:
    """`runs` is `compare_drafters(...).runs`."""
    rows = speedups.summarise(runs).filter(pl.col("drafter") != "none")
    if rows.is_empty():
        raise InputError("These runs have no drafter to set against no speculation; add one.")
    top = _fastest(rows.filter(workload=rows["workload"][-1]), "speedup")
    figure = new_figure(
        f"The fastest drafter is {top['label']}, at {speedups.speedup_text(top)}",
        subtitle=f"{origin(runs)}: {top['model']}, pinned runs, 95% intervals",
        x=SPEEDUP,
        height=dots_height(rows, "label"),
        alt="The measured speed-up of each drafter on each workload, with confidence intervals.",
    )
    return dots(figure, named(rows), "speedup", "name")


def predictions(rows: pl.DataFrame) -> Figure:
    """`rows` is the ranking of `advise(verify=True)`."""
    checked = speedups.with_labels(prediction_errors(rows))
    if checked.is_empty():
        raise InputError("Nothing in this ranking was measured; use advise(verify=True).")
    where = with_devices(measured_on(checked), checked)
    interval = {
        end: pl.coalesce(f"^measured_speedup_{end}$", "measured_speedup") for end in ("low", "high")
    }
    checked = checked.with_columns(value="measured_speedup", **interval)
    miss = np.median(checked["speedup_error"].abs())
    noise = np.median((checked["high"] - checked["low"]) / 2 / checked["value"])
    title = f"Predicted speed-ups miss by {max(miss, 0.01):.0%}"
    title += " at the median" if miss >= 0.01 else " or less at the median"
    if miss < noise:
        title = f"The typical miss is within the runs' own noise of ±{percent(noise, 1)}"
    figure = new_figure(
        title,
        subtitle=sentences(
            f"{len(checked)} pinned runs {where}",
            "whiskers are 95% intervals" if noise else "single runs, whose noise is not known",
            "the bands are 5% and 15%",
        ),
        x="Measured speed-up",
        y="Predicted speed-up",
        height=460,
        alt="Predicted against measured speed-up, with bands of 5% and 15% around equality.",
    )
    values = [*checked["measured_speedup"], *checked["predicted_speedup"]]
    low, high = min(values) / 1.05, max(values) * 1.05
    ends = [low / 2, high * 2]
    for band in (0.15, 0.05):
        figure.add_scatter(
            x=ends + ends[::-1],
            y=[end * (1 + band) for end in ends] + [end * (1 - band) for end in ends[::-1]],
            fill="toself",
            fillcolor=colours.translucent(colours.MUTED, 0.12),
            mode="none",
            hoverinfo="skip",
            showlegend=False,
        )
    for at, group in enumerate(checked.partition_by("workload", maintain_order=True)):
        figure.add_scatter(
            x=group["measured_speedup"].to_list(),
            y=group["predicted_speedup"].to_list(),
            name=escape(group["workload"][0]),
            text=list(map(escape, group["label"])),
            mode="markers",
            marker=marks.marker(at),
            error_x=marks.whiskers(group, colours.AXIS) | {"width": 0},
            hovertemplate="%{text}: predicted %{y:.2f}×, measured %{x:.2f}×",
        )
    axis = theme.log_axis(low, high, suffix="×")
    return figure.update_xaxes(axis).update_yaxes(axis)
