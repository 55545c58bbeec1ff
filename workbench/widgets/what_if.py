"""Sliders for model speed and acceptance. The view is what_if.js, which the site shares."""

import json
import math
from typing import Any

import anywidget
import ipywidgets as ipw
import plotly.graph_objects as go
import polars as pl
import traitlets

from workbench.core import formats
from workbench.core.provenance import Provenance
from workbench.models.locate import is_demonstration
from workbench.plot import amdahl_figures, colours, frames, stored, text, theme
from workbench.study.amdahl import amdahl, summarise_amdahl
from workbench.widgets import base, scripts


def amdahl_explorer(runs: pl.DataFrame, generation: pl.DataFrame | float) -> ipw.Widget:
    """Where drafting would begin to matter. Each model in `generation` is a preset speed."""
    return base.column(WhatIf(runs, generation), name="what-if")


class WhatIf(anywidget.AnyWidget):
    """It is sent every time that it can show, so the sliders never wait for the kernel."""

    _esm = scripts.bundle("widgets/what_if_widget.js")
    _css = scripts.stylesheet()
    setup = traitlets.Unicode().tag(sync=True)
    # A `preset` or `percent` of None means that the reader supposes a speed, or keeps the replay's.
    chosen = traitlets.Dict().tag(sync=True)

    def __init__(self, runs: pl.DataFrame, generation: pl.DataFrame | float) -> None:
        self._runs, size = frames.at_size(runs, None)
        measured = summarise_amdahl(amdahl(self._runs, generation))
        presets = ["model", "generation_source", "generation_detail", "generation_machine"]
        self._models = measured.unique(presets, maintain_order=True)
        speeds = self._models["tokens_per_s"].to_list()
        low = 10 ** min(-1, math.floor(math.log10(min(speeds))))
        high = 10 ** max(5, math.ceil(math.log10(max(speeds))))
        chosen = {"preset": 0, "speed": speeds[0], "percent": None, "threshold": 0.05}
        figure = self._figure(chosen | {"preset": None, "speed": low})
        stages = colours.in_stage_order(measured.filter(pl.col("draft_us_per_token") > 0)["stage"])
        drafting = f"drafting {text.measured_on(self._runs)}", formats.size_words(size)
        setup = {
            "figure": json.loads(stored.spec(figure.update_xaxes(theme.log_axis(low, high)))),
            "drafting": text.plain(text.sentences(text.clauses(*drafting))),
            "stages": [(name, colours.STAGE_COLOURS.get(name, "currentColor")) for name in stages],
            "presets": list(map(_preset, self._models.iter_rows(named=True))),
            "speeds": [low, high],
            "replayedPercent": round(100 * (measured["acceptance"][0] or 0)),
            "replayed": self._times(stages, None),
            "supposed": [self._times(stages, percent / 100) for percent in range(101)],
        }
        super().__init__(setup=json.dumps(setup), chosen=chosen)

    def _times(self, stages: list[str], acceptance: float | None) -> list[tuple[Any, ...]]:
        """Each stage's microseconds for an emitted token, and for an accepted one."""
        shares = amdahl(self._runs, tokens_per_s=1e6, acceptance=acceptance)
        medians = shares.group_by("stage").agg(
            pl.col("draft_us_per_token", "follow_up_share").median()
        )
        times = {row[0]: row[1:] for row in medians.rows()}
        return [times[stage] for stage in stages]

    def _figure(self, chosen: dict[str, Any]) -> go.Figure:
        model = {"model": "a model", "source": "supposed", "ms_per_token": 1000 / chosen["speed"]}
        if chosen["preset"] is not None:
            row = self._models.row(chosen["preset"], named=True)
            model |= {"model": row["model"]} | Provenance.of(row, "generation").cells()
        acceptance = None if chosen["percent"] is None else chosen["percent"] / 100
        shares = amdahl(self._runs, pl.DataFrame([model]), acceptance=acceptance)
        return amdahl_figures.amdahl_by_speed(shares, matters_at=chosen["threshold"])

    @property
    def figure(self) -> go.Figure:
        return self._figure(self.chosen)


def _preset(row: dict[str, Any]) -> dict[str, Any]:
    name, source = row["model"], Provenance.of(row, "generation")
    return {
        "label": f"{name}: {source.kind}",
        "model": f"{name}, a demonstration," if is_demonstration(name) else name,
        "source": source.label,
        "speed": row["tokens_per_s"],
    }
