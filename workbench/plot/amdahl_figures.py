"""Drafting's share of generation: by stage, against the drafter's speed and against the model's."""

import math
from itertools import cycle

import numpy as np
import polars as pl

from workbench.core import formats
from workbench.core.errors import InputError
from workbench.core.formats import number
from workbench.core.provenance import Provenance
from workbench.models.locate import is_demonstration
from workbench.plot import colours, frames, marks, theme
from workbench.plot.figure import Figure, new_figure
from workbench.plot.series import Series, dot_plot, percentage, spread_words
from workbench.plot.text import clauses, escape, measured_on, sentences, with_devices
from workbench.study.amdahl import REQUEST, prompt_us_per_token, summarise_amdahl

_REPLAYED = "estimated from the replay"
_PARTS = {
    "prompt_s": ("reading the prompt", colours.AXIS),
    "model_s": ("writing the answer", colours.ACCENT),
    "draft_s": ("drafting", colours.BAD),
}


def amdahl(
    shares: pl.DataFrame,
    *,
    static_mb: float | None = None,
    follow_up: bool = False,
    real: pl.DataFrame | None = None,
) -> Figure:
    """Each stage's share. `follow_up` adds that article's formula, and `real` the shares timed
    inside generation (the runs of `compare_drafters`)."""
    shares, setting = _one_setting(shares, static_mb)
    series, inputs, kind = [], frames.by_input(shares), _REPLAYED
    symbols = cycle(marks.SYMBOLS)
    if real is not None:
        frames.require_columns(real, ["stage", "draft_share"], "wb.compare_drafters(...).runs")
        frames.require_one_of_each(real, "workload", "model")
        if len(timed := _percentages(real.drop_nulls("stage"), "draft_share")):
            series.append(Series("inside real generation", timed, next(symbols)))
            inputs = {name: rows.join(timed, "stage", "semi") for name, rows in inputs.items()}
            kind = "measured inside real generation"
            workload = f", on the {real['workload'][0]} workload" if "workload" in real else ""
            setting.append(f"real generation: {spread_words(timed)}{workload}")
    faint = "-open" if series else ""
    for name, rows in inputs.items():
        own = clauses(name, "" if name and real is None else _REPLAYED)
        series.append(Series(own, _percentages(rows, "share"), next(symbols) + faint))
        if follow_up:
            formula = _percentages(rows, "follow_up_share")
            own = clauses(name, "the follow-up's formula")
            series.append(Series(own, formula, f"{next(symbols)}-open"))
    series = [one for one in series if len(one.points)]
    whole = "a whole request" if "prompt_share" in shares.columns else "generation time"
    figure = new_figure(
        f"Drafting's share of {whole}" + ("" if real is None else ", real and replayed"),
        subtitle=sentences(*setting, f"{_REPLAYED}: {spread_words(series[-1].points)}"),
        x="Share of the time (%, log scale)",
        alt=f"Dot plot of the share of time spent drafting, {kind}: "
        f"{series[0].listed(percentage)}.",
    )
    return dot_plot(figure, series, percentage)


def request(shares: pl.DataFrame, *, static_mb: float | None = None) -> Figure:
    """One request's time with each stage, drawn to scale."""
    maker = "wb.amdahl(..., prompt_tokens=, answer_tokens=, prompt_tokens_per_s=)"
    frames.require_columns(shares, _PARTS, maker)
    shares, setting = _one_setting(shares, static_mb)
    rows = {}
    for name, own in frames.by_input(summarise_amdahl(shares)).items():
        for stage in colours.in_stage_order(own["stage"]):
            rows[clauses(name, stage)] = own.filter(stage=stage).row(0, named=True)
    most = max(rows, key=lambda name: rows[name]["share"])
    title = (
        f"Reading the prompt takes {formats.percent(rows[most]['prompt_share'])} of this request, "
        f"and drafting at most {formats.percent(rows[most]['share'])}"
    )
    listed = ", ".join(f"{name} {formats.percent(row['share'])}" for name, row in rows.items())
    figure = new_figure(
        title,
        subtitle=sentences(*setting, _REPLAYED),
        x="Seconds",
        height=150 + 34 * len(rows),
        alt=f"Stacked bars of one request's time. {title}. Drafting's share: {listed}.",
    )
    for column, (words, colour) in _PARTS.items():
        seconds = {name: row[column] for name, row in rows.items()}
        style = {"marker": {"color": colour}, "textposition": "none", "hoverinfo": "x+name"}
        figure.add_trace(marks.row_bars(words, list(rows), seconds, **style))
    for at, row in enumerate(rows.values()):
        figure.add_annotation(text=formats.percent(row["share"]), y=at, **marks.RIGHT_COLUMN)
    heading = {"yref": "paper", "y": 1, "yanchor": "bottom", "font_color": colours.BAD}
    figure.add_annotation(text="drafting", **heading, **marks.RIGHT_COLUMN)
    return figure.update_layout(
        barmode="stack",
        legend_traceorder="normal",
        margin={"r": 80, "t": 24},
        yaxis=marks.rows_axis(list(rows)),
    )


def amdahl_ceiling(shares: pl.DataFrame, *, static_mb: float | None = None) -> Figure:
    """What making the slowest stage faster does for tokens per second, and where that ends."""
    shares, setting = _one_setting(shares, static_mb)
    times = _drafting_times(shares)
    slowest = max(times, key=times.__getitem__)
    draft_us, model_us = times[slowest], 1000 * shares["ms_per_token"][0] + _prompt_us(shares)

    def gain(speedup: float) -> float:
        return 100 * ((model_us + draft_us) / (model_us + draft_us / speedup) - 1)

    ceiling = 100 * draft_us / model_us
    widest = max(1000, 2 * draft_us / min(times.values()))
    limit = f"instant drafting would add {percentage(ceiling)}"
    figure = new_figure(
        "What a faster drafter does for tokens per second",
        subtitle=sentences(*setting, "gains estimated by Amdahl's law"),
        x=f"Drafting speed against {slowest} (×, log scale)",
        y="Gain in tokens per second (%)",
        height=400,
        alt=f"Curve of overall gain against drafting speed-up, which flattens: {limit}.",
    )
    speedups = np.geomspace(1, widest, 80).tolist()
    figure.add_scatter(
        x=speedups,
        y=[gain(speedup) for speedup in speedups],
        line={"color": colours.AXIS},
        hoverinfo="skip",
        showlegend=False,
    )
    for stage in colours.in_stage_order(times):
        speedup = draft_us / times[stage]
        figure.add_scatter(
            name=escape(stage),
            x=[speedup],
            y=[gain(speedup)],
            mode="markers",
            marker=marks.stage_marker(stage, 14),
            hovertemplate="%{x:.3r}× the drafting speed: +%{y:.3r}%",
        )
    return figure.update_layout(
        shapes=[marks.horizontal_line(ceiling, dash="dot")],
        annotations=[_label(limit, ceiling)],
        xaxis=theme.log_axis(1, widest, suffix="×"),
        yaxis={"range": [-0.06 * ceiling, 1.15 * ceiling], "ticksuffix": "%"},
    )


def amdahl_by_speed(
    shares: pl.DataFrame, *, static_mb: float | None = None, matters_at: float = 0.05
) -> Figure:
    """Each stage's share if the model were slower or faster, with the frame's own speed marked."""
    shares, setting = _one_setting(shares, static_mb)
    times = _drafting_times(shares)
    speed = shares["tokens_per_s"][0]
    speeds = np.geomspace(min(1, speed), max(100_000, speed), 41).tolist()
    prompt_us = _prompt_us(shares)
    crossing = summarise_amdahl(shares, matters_at=matters_at)["matters_from_tokens_per_s"]
    reached = (
        f"reaches {matters_at:.0%} at {number(min(crossing.drop_nulls(), default=0))} tokens/s"
    )
    if crossing.is_null().all():
        reached = f"never reaches {matters_at:.0%}"

    def share(draft_us: float, tokens_per_s: float) -> float:
        return 100 * draft_us / (draft_us + prompt_us + 1e6 / tokens_per_s)

    figure = new_figure(
        "Where drafting would begin to matter",
        subtitle=sentences(*setting, "lines estimated from these times"),
        x="Model speed (tokens per second, log scale)",
        y="Drafting's share (%, log scale)",
        height=430,
        alt=f"Line chart of drafting's share against model speed. The slowest stage {reached}.",
    )
    traces = []
    for stage in colours.in_stage_order(times):
        common = {"type": "scatter", "name": escape(stage), "legendgroup": escape(stage)}
        common["hovertemplate"] = "%{y:.2r}% at %{x:,.3r} tokens/s"
        line = {"color": colours.stage_colour(stage), "width": 2}
        curve = {"x": speeds, "y": [share(times[stage], each) for each in speeds], "line": line}
        point = {"x": [speed], "y": [share(times[stage], speed)]}
        traces.append(common | curve | {"mode": "lines", "showlegend": False})
        traces.append(common | point | {"mode": "markers", "marker": marks.stage_marker(stage, 11)})
    figure.add_traces(traces)
    floor = min(1e-4, share(min(times.values()), speed))
    return figure.update_layout(
        shapes=[marks.band(100 * matters_at, 100, colours.BAD, 0.12), marks.vertical_line(speed)],
        annotations=[_label(f"over {matters_at:.0%} of the time", math.log10(100 * matters_at))],
        xaxis=theme.log_axis(speeds[0], speeds[-1]),
        yaxis=theme.log_axis(floor, 100, suffix="%"),
    )


def _one_setting(shares: pl.DataFrame, static_mb: float | None) -> tuple[pl.DataFrame, list[str]]:
    """The rows for one static cache, and words for where each of the two times comes from."""
    frames.require_columns(shares, ["stage", "share", "draft_us_per_token"], "wb.amdahl")
    frames.require_one_of_each(shares, "machine", "model", "generation_source", "device", *REQUEST)
    if (shares := shares.filter(pl.col("draft_us_per_token") > 0)).is_empty():
        raise InputError("These runs took no measurable time; replay a longer text.")
    shares = frames.each_at_size(shares, static_mb)
    sizes = dict.fromkeys(shares["static_mb"] if "static_mb" in shares.columns else [None])
    first = shares.row(0, named=True)
    speed = Provenance.of(first, prefix="generation")
    there = speed.kind == "measured" and speed.machine and speed.machine == first.get("machine")
    whence = with_devices("measured there too" if there else speed.label, shares)
    model = first["model"] + (", a demonstration," if is_demonstration(first["model"]) else "")
    setting = [
        clauses(f"drafting {measured_on(shares)}", " or ".join(map(formats.size_words, sizes))),
        f"against {model} at {number(first['tokens_per_s'])} tokens/s, {whence}",
    ]
    if "prompt_share" in first:
        prompt, answer, reading = (first[name] for name in REQUEST)
        read = f"read at {number(reading)} tokens/s (as given)"
        setting.append(f"a prompt of {prompt:,} tokens, {read}, and an answer of {answer:,}")
    return shares, setting


def _prompt_us(shares: pl.DataFrame) -> float:
    return shares.head(1).select(prompt_us_per_token(shares)).item()


def _drafting_times(shares: pl.DataFrame) -> dict[str, float]:
    frames.require_one_of_each(shares, "corpus")
    return dict(frames.spread(shares, "draft_us_per_token", "stage")["stage", "value"].rows())


def _percentages(frame: pl.DataFrame, column: str) -> pl.DataFrame:
    return frames.spread(frame.with_columns(pl.col(column) * 100), column, "stage")


def _label(text: str, y: float) -> dict[str, object]:
    """Above a horizontal line, at its left end."""
    place = {"xref": "paper", "x": 0, "y": y, "xanchor": "left", "yanchor": "bottom", "xshift": 4}
    return {"text": text, **place}
