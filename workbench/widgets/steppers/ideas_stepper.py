"""The ideas in `tuned`, added one at a time, each with its code and what it is worth."""

import re

import ipywidgets as ipw
import polars as pl

from workbench.core import formats, paths
from workbench.core.settings import sized
from workbench.corpora.corpus import CorpusSource
from workbench.drafting.stage_parts import source_of
from workbench.drafting.stages import TUNED_LADDER
from workbench.plot import frames, gain_figures
from workbench.plot.view import FigureView
from workbench.study.benchmark import benchmark
from workbench.widgets import base
from workbench.widgets.markup import Html, div, join, provenance, tiles
from workbench.widgets.steppers import listings

LADDER = ("precheck", *TUNED_LADDER)
_FRAME = "counts live in a trie with a cursor, and the static file is mapped into memory"


def tuned_ideas(
    corpus: CorpusSource = "stdlib", *, text: CorpusSource | None = None, repeats: int | None = None
) -> ipw.Widget:
    """Times `precheck` and each partial build of `tuned`, and then steps through them."""
    repeats = sized(7, 2) if repeats is None else repeats
    return IdeasStepper(benchmark(corpus, text=text, stages=LADDER, repeats=repeats)).page


def ideas() -> dict[str, tuple[str | None, str]]:
    """For each build, the C name of the idea that it adds and that idea in words."""
    listed = re.findall(r"(IDEA_\w+)[^/\n]*/\* (.+?) \*/", source_of("tuned/ideas.h"))
    return dict(zip(TUNED_LADDER, [(None, _FRAME), *listed], strict=True))


class IdeasStepper:
    def __init__(self, runs: pl.DataFrame) -> None:
        self._runs, self._ideas = runs, ideas()
        self._labels = {"precheck": "precheck"} | {
            build: "+ " + (name or "trie").removeprefix("IDEA_").replace("_", " ").lower()
            for build, (name, _) in self._ideas.items()
        }
        self.build, steps = base.steps([(self._labels[b][2:], b) for b in TUNED_LADDER])
        self.static = ipw.Checkbox(True, description="Static cache", indent=False)
        self.story, self.code, self.message = base.TextView(), base.TextView(), base.Message()
        self.view = FigureView()
        self.page = base.column(
            steps,
            base.row(self.static),
            self.message,
            base.column(self.story, name="story"),
            self.view,
            self.code,
            name="ideas",
        )
        base.react([self.build, self.static], self._redraw, self.message)

    def _redraw(self) -> None:
        build = self.build.value
        runs, _ = frames.at_size(self._runs, None if self.static.value else 0)
        name, words = self._ideas[build]
        step, total = (
            gain_figures.speed_up(runs, slow, build)
            for slow in (LADDER[self.build.index], LADDER[0])
        )
        so_far = f"{formats.number(total.value)}×"
        self.story.show(
            div("heading large", f"{words[0].upper()}{words[1:]}."),
            tiles({"this idea": f"{formats.number(step.value)}×", "so far": so_far}),
            provenance("measured", f"Against the step before: {step.speed_words()}."),
        )
        figure = gain_figures.waterfall(runs, up_to=build)
        figure.update_layout(
            title_text=f"So far, {so_far} as fast as precheck",
            yaxis_ticktext=[
                f"<b>{label}</b>" if rung == build else label
                for rung, label in self._labels.items()
            ],
        )
        self.view.show(figure)
        self.code.show(_code_of(name))


def _code_of(idea: str | None) -> Html:
    if idea is None:
        return listings.listing("native/tuned/trie.h", listings.opening("tuned/trie.h"))
    files = [f"tuned/{path.name}" for path in sorted((paths.NATIVE / "tuned").glob("*.h"))]
    found = {file: listings.excerpts(file, f"USES({idea})") for file in files}
    return join(listings.listing(f"native/{file}", lines) for file, lines in found.items() if lines)
