"""One source's medians and intervals by stage, and the dot plot that sets several together."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import polars as pl

from workbench.core.formats import number, percent
from workbench.plot import colours, marks, theme
from workbench.plot.figure import Figure
from workbench.plot.text import escape

Label = Callable[[float], str]


@dataclass(frozen=True)
class Series:
    name: str
    points: pl.DataFrame  # From `frames.spread`, with a `stage`.
    symbol: str = "circle"  # An open one stands back, as what the others are compared with.

    def listed(self, label: Label = number) -> str:
        """Each stage with its value, for alt text."""
        return ", ".join(
            f"{stage} {label(at)}" for stage, at in self.points["stage", "value"].rows()
        )


def extent(series: Sequence[Series]) -> tuple[float, float]:
    ends = (one.points.select(pl.col("value", "low", "high").cast(pl.Float64)) for one in series)
    return marks.reach(pl.concat(ends))


def spread_words(points: pl.DataFrame) -> str:
    repeats = min(points["repeats"])
    return f"median and 95% interval of {repeats} runs" if repeats > 1 else "one run"


def percentage(value: float) -> str:
    return percent(value / 100)


def times(ratio: float) -> str:
    return f"{number(ratio)}×"


def dot_plot(
    figure: Figure, series: Sequence[Series], label: Label, highlight: str | None = None
) -> Figure:
    """A row of dots for each stage, on a log scale. `label` writes a value with its unit."""
    stages = colours.in_stage_order(stage for one in series for stage in one.points["stage"])
    count, (low, high) = len(series), extent(series)
    for index, one in enumerate(series):
        shift = (index - (count - 1) / 2) * 0.84 / count
        _add_dots(figure, one, [stages.index(s) + shift for s in one.points["stage"]], label)
    longest = max(len(label(value)) for one in series for value in one.points["value"])
    suffix = {percentage: "%", times: "×"}.get(label, "")
    bands = []
    for row, stage in enumerate(stages):
        opacity = 0.22 if stage == highlight else 0.07
        wash = marks.band(row - 0.46, row + 0.46, colours.stage_colour(stage), opacity)
        bands.append(wash | {"name": theme.BAND})
    return figure.update_layout(
        height=100 + len(stages) * (18 + 15 * count) + (22 * count if count > 1 else 0),
        showlegend=count > 1,
        legend={"itemclick": False, "itemdoubleclick": False},
        margin_r=10 + 9 * longest,
        xaxis=theme.log_axis(low, high, suffix=suffix),
        yaxis=marks.rows_axis(stages, highlight),
        shapes=bands,
    )


def _add_dots(figure: Figure, series: Series, rows: list[float], label: Label) -> None:
    points, hollow = series.points, series.symbol.endswith("-open")
    labels = {stage: label(value) for stage, value in points["stage", "value"].rows()}
    size, outline = (10, 2) if hollow else (13, 0)
    marker = {"symbol": series.symbol, "size": size, "line": {"width": outline}}
    figure.add_scatter(
        name=escape(series.name),
        x=points["value"].to_list(),
        y=rows,
        mode="markers",
        marker=marker | {"color": [colours.stage_colour(stage) for stage in labels]},
        error_x=marks.whiskers(points, colours.MUTED),
        customdata=[escape(stage) for stage in labels],
        hovertext=[escape(f"{stage}: {text}") for stage, text in labels.items()],
        hoverinfo="text",
        showlegend=False,
    )
    colour = colours.MUTED if hollow else colours.INK
    figure.layout.annotations += tuple(
        {"text": text, "y": row, "font": {"color": colour}} | marks.RIGHT_COLUMN
        for text, row in zip(labels.values(), rows, strict=True)
    )
    key = marker | {"color": colours.MUTED}
    figure.add_trace(marks.legend_key(series.name, marker=key, mode="markers"))
