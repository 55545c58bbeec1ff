"""A survey in a notebook: each part with its verdict, and the controls of what fits."""

from dataclasses import dataclass

import ipywidgets as ipw
import plotly.graph_objects as go
import polars as pl
from IPython.display import display

from workbench.hardware import fits
from workbench.hardware.survey import NOT_RUN, Survey
from workbench.hardware.surveyor import PartResult
from workbench.plot import machine_figures
from workbench.plot.machine_figures import bandwidth, projections, roofline, startup
from workbench.plot.view import FigureView
from workbench.widgets import base
from workbench.widgets.markup import Html, answer, faint, note, provenance, table, with_code

_FIGURES = {figure.__name__: figure for figure in (bandwidth, projections, roofline, startup)}
_TABLES = {
    "features": {"feature": "Feature", "cpu_has": "The CPU has", "engine_uses": "The engine uses"},
    "memory_check": {"what": "Run", "estimated_mb": "Estimated, MB", "measured_mb": "Measured, MB"},
}
_CONTEXTS = [2048, 4096, 8192, 16384, 32768, 65536, 131072]


def _figures(part: str, finding: PartResult) -> list[go.Figure]:
    if "sweeps" in finding.tables:
        return [machine_figures.sweep(finding.tables["sweeps"], part)]
    return [_FIGURES[name](frame) for name, frame in finding.tables.items() if name in _FIGURES]


def machine_part(survey: Survey, part: str) -> ipw.Widget:
    """One part's verdict and figures, or why there are none, and a button to measure it again."""
    words, figures = base.TextView(), base.column()
    shown: PartResult | None = None

    def show() -> None:
        nonlocal shown
        if (finding := survey.finding(part)) is shown:
            return
        shown = finding
        button.rename("Measure again" if finding.tables else "Measure")
        tables = [
            table(frame.select(*_TABLES[name]).rename(_TABLES[name]))
            for name, frame in finding.tables.items()
            if name in _TABLES
        ]
        if finding is NOT_RUN:
            words.show(faint("This part is measured when you press the button."))
        else:
            words.show(note(finding.verdict, "info" if finding.tables else "warning"), *tables)
        figures.children = [FigureView(figure) for figure in _figures(part, finding)]

    button = base.RunButton("Measure", lambda: survey.measure(part), lambda _: None)
    show()
    survey.watchers.append(show)
    return base.column(words, figures, button, name=f"part-{part}")


def _by_tier(frame: pl.DataFrame) -> list[dict[str, object]]:
    return [
        {
            "Memory": tier,
            "Usable, GB": rows["usable_gb"][0],
            **{f"Largest with {of}": name for of, name in fits.largest_fitting(rows).items()},
            "Can build the cache": rows["can_build"].all(),
        }
        for (tier,), rows in frame.group_by("tier", maintain_order=True)
    ]


def _by_format(frame: pl.DataFrame) -> pl.DataFrame:
    columns = {"format": "Cache format", "cache_gb": "To load, GB", "build_gb": "To build, GB"}
    return frame.select(*columns).unique(maintain_order=True).rename(columns)


def what_fits(survey: Survey) -> ipw.Widget:
    """The memory tiers, for any context length, corpus size and cache format."""
    ctx = ipw.SelectionSlider(
        description="Context",
        options=[(f"{each:,}", each) for each in _CONTEXTS],
        value=fits.DEFAULT_CTX,
        continuous_update=False,
    )
    corpus_mb = ipw.FloatSlider(
        541, max=541, description="Corpus (MB)", readout_format=".1f", continuous_update=False
    )
    format = ipw.Dropdown(description="Cache format", options=["llama", "constmap", "native"])
    format.layout.width = "220px"
    view, words, message = FigureView(), base.TextView(), base.Message()

    def redraw() -> None:
        if (measured := survey.table("cache_memory")).is_empty():
            words.show(note(survey.verdict("fits"), "warning"))
            return
        most, basis = fits.reach(measured)
        corpus_mb.max, corpus_mb.step = most, most / 20
        frame = fits.what_fits(measured, survey.model, ctx=ctx.value, corpus_mb=corpus_mb.value)
        view.show(machine_figures.fits(frame, format=format.value))
        tables = table(_by_tier(frame)), table(_by_format(frame))
        words.show(*tables, provenance("estimated", basis))

    base.react([ctx, corpus_mb, format], redraw, message)
    survey.watchers.append(message.catching()(redraw))
    return base.column(base.row(ctx, corpus_mb, format), message, view, words, name="what-fits")


@dataclass
class LiveAnswer:
    """A survey's answer, which a notebook writes again whenever the survey measures."""

    survey: Survey

    def _repr_html_(self) -> str:
        return _answer(self.survey)._repr_html_()

    def _ipython_display_(self) -> None:
        if handle := display(_answer(self.survey), display_id=True):
            self.survey.watchers.append(lambda: handle.update(_answer(self.survey)))


def _answer(survey: Survey) -> Html:
    """What limits generation, what fits, and the command that serves the model."""
    command = survey.server_command
    serve = f"`{command}`" if command else "no flags, since no sweep could be run"
    return answer(
        *map(survey.verdict, ("bandwidth", "roofline", "fits")),
        *survey.cautions,
        with_code(f"To serve one request at a time here, use {serve}."),
        sources={"measured": survey.machine["label"], "estimated": "larger models and caches"},
    )
