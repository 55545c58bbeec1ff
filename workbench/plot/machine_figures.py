"""Figures of a survey's tables. Points are medians, and whiskers their 95% intervals."""

from typing import Any

import polars as pl
from plotly.subplots import make_subplots

from workbench.core.errors import InputError
from workbench.core.formats import megabytes, number
from workbench.core.provenance import Provenance
from workbench.core.statistics import estimates
from workbench.hardware.bandwidth import best_bandwidth
from workbench.plot import colours, marks, theme
from workbench.plot.figure import Figure, new_figure
from workbench.plot.frames import require_columns
from workbench.plot.text import escape, origin, wrapped

_MAKER = "`wb.survey_machine`, whose verdicts say why a part was not measured"
_PHASES = {
    "generation": "Generation",
    "prompt": "Prompt processing",
    "load": "Opening",
    "first_token": "First token",
    "next_token": "A later token",
    "private_memory": "Memory of its own",
}
# Title, x axis, and the column shown.
SWEEPS = {
    "threads": ("Speed by thread count, on the CPU", "Threads", "tokens_per_s"),
    "depth": ("Generation as the context fills", "Tokens in the context", "tokens_per_s"),
    "batch": ("Speed by batch size", "Batch size (tokens)", "tokens_per_s"),
    "quantisation": ("Speed by precision", "Precision, and bytes read a token", "tokens_per_s"),
    "gpu_layers": ("Speed by layers on the GPU", "Layers on the GPU", "tokens_per_s"),
    "concurrency": ("Each request's speed, alone and as one of two", "", "tokens_per_s"),
    "start": ("Cold and warm start of a mapped model", "", "ms"),
    "shared_pages": ("What each process adds when two run one model", "", "megabytes"),
    "build": ("Two builds of llama.cpp on the same model", "", "tokens_per_s"),
}
_UNITS = {"tokens_per_s": "Tokens a second", "ms": "Milliseconds", "megabytes": "MB"}


def _points(frame: pl.DataFrame, x: str, y: str, colour: str) -> dict[str, Any]:
    """The x, y and whiskers of a trace."""
    points = estimates(frame, y, x)
    return {
        "x": list(points[x]),
        "y": list(points["value"]),
        "error_y": marks.whiskers(points, colour),
    }


def _from_zero(frame: pl.DataFrame, y: str, *by: str) -> list[float]:
    return [0, 1.06 * marks.reach(estimates(frame, y, *by))[1]]


def _basis(frame: pl.DataFrame) -> str:
    return f"{origin(frame)}; median and 95% interval"


def _log_axis(*values: float) -> dict[str, Any]:
    return theme.log_axis(min(filter(None, values)), max(values))


def bandwidth(frame: pl.DataFrame) -> Figure:
    """Read speed by thread count, from memory and from a buffer of the model's size."""
    require_columns(frame, ["buffer", "buffer_mb", "threads", "gb_s"], _MAKER)
    figure = new_figure(
        "How fast memory is read",
        subtitle=f"Reading, {_basis(frame)}",
        x="Threads",
        y="GB a second",
        height=330,
        alt="Memory bandwidth against the number of threads reading.",
    )
    buffers = {"memory": "far beyond the cache", "model": "the model's size"}
    for colour, (buffer, words) in zip(colours.SERIES, buffers.items(), strict=False):
        if len(rows := frame.filter(buffer=buffer).sort("threads")):
            name = f"{number(rows['buffer_mb'][0])} MB, {words}"
            line = _points(rows, "threads", "gb_s", colour)
            figure.add_scatter(**line, name=name, line_color=colour)
    if "memory" in frame["buffer"]:
        best, count = best_bandwidth(frame)
        name = f"Best sample, {number(best)} GB/s, taken as the ceiling"
        marker = {"symbol": "diamond-open", "size": 10, "color": colours.SERIES[0]}
        figure.add_scatter(x=[count], y=[best], mode="markers", marker=marker, name=name)
    threads = sorted(set(frame["threads"].drop_nulls()))
    if len(rows := frame.filter(buffer="gpu")):
        across = rows.drop("threads").join(pl.DataFrame({"threads": threads}), how="cross")
        figure.add_scatter(
            **_points(across, "threads", "gb_s", colours.INK),
            name=escape(f"{rows['device'][0]}, whatever the threads"),
            line={"color": colours.INK, "dash": "dash"},
        )
    figure.update_xaxes(tickvals=threads)
    top = max(_from_zero(frame, "gb_s", "buffer", "threads")[1], 1.06 * max(frame["gb_s"]))
    return figure.update_layout(showlegend=True, yaxis_range=[0, top])


def roofline(frame: pl.DataFrame) -> Figure:
    """Passes of each size under the two roofs."""
    require_columns(frame, ["flops_per_byte", "gflops", "bandwidth_gb_s", "peak_gflops"], _MAKER)
    gb_s, peak = frame["bandwidth_gb_s"][0], frame["peak_gflops"][0]
    ridge = peak / gb_s
    intensities = [*frame["flops_per_byte"], ridge]
    low, high = min(intensities) / 2, max(intensities) * 4
    figure = new_figure(
        "Passes of 1 token and more: a batch reuses each byte",
        subtitle=f"{frame['model'][0]}, {_basis(frame)}",
        x="Operations for each byte of weights read (log scale)",
        y="GFLOP a second (log scale)",
        height=420,
        alt="A roofline: the rate of arithmetic against its intensity, for each batch size.",
    )
    roofs = [
        (f"Memory roof, {number(gb_s)} GB/s", [low, ridge], [low * gb_s, peak], colours.INK),
        ("Compute roof, the best rate seen", [ridge, high], [peak, peak], colours.AXIS),
    ]
    for name, x, y, colour in roofs:
        figure.add_scatter(x=x, y=y, name=name, mode="lines", line_color=colour)
    for phase, colour in (("generation", colours.BAD), ("prompt", colours.ACCENT)):
        rows = frame.filter(phase=phase).sort("batch")
        speeds = estimates(rows, "tokens_per_s", "batch")["batch", "value"].rows()
        figure.add_scatter(
            **_points(rows, "flops_per_byte", "gflops", colour),
            name=_PHASES[phase],
            mode="markers+text",
            marker={"color": colour, "size": 11},
            text=[f" {size}" for size, _ in speeds],
            hovertext=[f"batch {size}: {number(rate)} tokens/s" for size, rate in speeds],
            hoverinfo="text",
            textposition="bottom right",
        )
    figure.update_xaxes(theme.log_axis(low, high))
    return figure.update_yaxes(_log_axis(*frame["gflops"] / 1.5, low * gb_s, peak * 1.2))


def sweep(frame: pl.DataFrame, name: str) -> Figure:
    """One sweep of the `sweeps` table, with a panel for each thing that it timed."""
    if name not in SWEEPS:
        raise InputError(f"There is no sweep {name!r}; choose from {', '.join(SWEEPS)}.")
    require_columns(frame, ["sweep", "setting", "value", "phase", "megabytes"], _MAKER)
    rows = frame.filter(sweep=name).rename({"value": "x"})
    require_columns(rows, [], _MAKER)
    labels = [
        escape(setting) + (f"<br>{number(size)} MB" if name == "quantisation" else "")
        for setting, size in rows["setting", "megabytes"].rows()
    ]
    rows = rows.with_columns(label=pl.Series(labels))
    title, x_title, column = SWEEPS[name]
    figure = new_figure(
        title,
        subtitle=f"{rows['model'][0]}, {_basis(rows)}",
        height=350,
        alt=f"{title}, in {_UNITS[column].lower()}.",
    )
    panels = [
        (_PHASES[phase], rows.filter(phase=phase), column)
        for phase in rows["phase"].unique(maintain_order=True)
    ]
    if name == "depth":
        panels.append(("KV cache (MB)", rows, "megabytes"))
    make_subplots(
        cols=len(panels),
        figure=figure,
        subplot_titles=[heading for heading, _, _ in panels],
        shared_yaxes=name == "start",
        horizontal_spacing=0.1,
        specs=[[{"t": 0.12}] * len(panels)],  # room for the headings
    )
    for place, (heading, data, y) in enumerate(panels, 1):
        colour, where = colours.SERIES[place - 1], {"row": 1, "col": place}
        if data["x"].null_count():
            bars = _points(data, "label", y, colours.INK)
            figure.add_bar(**bars, name=heading, marker_color=colour, width=0.6, **where)
        else:
            line = _points(data.sort("x"), "x", y, colour)
            figure.add_scatter(**line, name=heading, line_color=colour, **where)
            scale = "log" if name == "batch" else "linear"
            ticks = None if name == "depth" else line["x"]
            figure.update_xaxes(type=scale, tickvals=ticks, **where)
        figure.update_xaxes(title_text=x_title, **where)
        alike = rows if name == "start" else data  # whose panels share one scale
        figure.update_yaxes(range=_from_zero(alike, y, "phase", "label"), **where)
    figure.update_yaxes(title_text=_UNITS[column], row=1, col=1)
    figure.update_annotations(font_size=None)
    return figure.update_layout(showlegend=False)


def projections(frame: pl.DataFrame) -> Figure:
    """The ceiling on tokens a second for larger models."""
    require_columns(frame, ["model", "tokens_per_s", "weights_gb"], _MAKER)
    figure = new_figure(
        "The most that larger models could do",
        subtitle=f"Bandwidth over bytes read, {Provenance.of(frame).label}",
        x="Dense Q4_K_M model, and its weights in GB",
        y="Tokens a second, at most",
        height=320,
        alt="Estimated ceilings on generation speed, falling with the size of the model.",
    )
    named = frame.select("model", "weights_gb").rows()
    return figure.add_bar(
        x=[f"{escape(model.split()[0])}<br>{number(size, 2)}" for model, size in named],
        y=frame["tokens_per_s"].to_list(),
        text=[number(speed, 2) for speed in frame["tokens_per_s"]],
        textposition="outside",
        cliponaxis=False,
        name="estimated",
        marker={"color": colours.translucent(colours.ACCENT, 0.35), "line_color": colours.ACCENT},
        marker_line_width=1.5,
    )


def startup(frame: pl.DataFrame) -> Figure:
    """A static cache's load time by format and size, cold and warm."""
    require_columns(
        frame, ["format", "stage", "corpus_mb", "state", "load_ms", "first_use_ms"], _MAKER
    )
    figure = new_figure(
        "Starting with a static cache",
        subtitle=f"Loading and the first lookups, {_basis(frame)}",
        x="Text that the cache was built from (MB, log scale)",
        y="Milliseconds (log scale)",
        height=400,
        alt="Start-up time against corpus size for three cache formats, cold and warm.",
    )
    frame = frame.with_columns(ms=pl.col("load_ms") + pl.col("first_use_ms"))
    for (format, state), rows in frame.group_by("format", "state", maintain_order=True):
        colour = colours.stage_colour(rows["stage"][0])
        figure.add_scatter(
            **_points(rows.sort("corpus_mb"), "corpus_mb", "ms", colour),
            name=escape(f"{format}, {state}"),
            line={"color": colour, "width": 2.5 if state == "cold" else 1.2},
            marker_symbol="circle" if state == "cold" else "circle-open",
        )
    figure.update_xaxes(_log_axis(*frame["corpus_mb"]))
    return figure.update_yaxes(_log_axis(*frame["ms"]))


def fits(frame: pl.DataFrame, *, format: str = "llama") -> Figure:
    """What each model needs with a cache in `format`, against the usable memory of each tier."""
    require_columns(frame, ["tier", "usable_gb", "model", "format", "total_gb"], _MAKER)
    if format not in frame["format"]:
        known = ", ".join(frame["format"].unique(maintain_order=True))
        raise InputError(f"There is no format {format!r}; choose from {known}.")
    rows = frame.filter(format=format)
    models = rows.unique("model", maintain_order=True).sort("total_gb")
    figure = new_figure(
        "What fits in memory",
        subtitle=f"Estimated, for a context of up to {max(rows['ctx']):,} and a {format} cache "
        f"of {megabytes(rows['corpus_mb'][0])} of text",
        x="GB needed. Each line is what a machine with that many GB can spare",
        height=420,
        alt="Stacked bars of memory needed by each model, against lines for each size of memory.",
    )
    names = [wrapped(name, 16) for name in models["model"]]
    parts = {"weights": "Weights", "kv": "KV cache", "working": "Working", "cache": "Static cache"}
    for colour, (column, label) in zip(colours.SERIES, parts.items(), strict=False):
        sizes = models[f"{column}_gb"].to_list()
        figure.add_bar(
            x=sizes, y=names, orientation="h", name=label, marker_color=colour, width=0.6
        )
    # Added all at once: plotly's add_vline would take longer than the rest of a redraw.
    lines, labels = [], []
    for tier, usable in rows.select("tier", "usable_gb").unique(maintain_order=True).rows():
        own = not tier[0].isdigit()
        colour = colours.BAD if own else colours.MUTED
        line = marks.vertical_line(usable, color=colour, dash="dot", width=2 if own else 1)
        lines.append(line | {"yref": "y domain", "layer": "above"})
        above = {"x": usable, "y": 1, "yref": "y domain", "yanchor": "bottom"}
        text = escape(tier.removesuffix(" GB"))
        labels.append(above | {"text": text, "font_color": colour, "yshift": 18 if own else 0})
    right = 1.04 * frame.select("usable_gb", "total_gb").to_numpy().max()
    figure.update_xaxes(range=[0, right], showgrid=False)
    figure.update_yaxes(autorange="reversed", domain=[0, 0.88])  # room for the labels
    return figure.update_layout(
        shapes=lines, annotations=labels, barmode="stack", legend_traceorder="normal"
    )
