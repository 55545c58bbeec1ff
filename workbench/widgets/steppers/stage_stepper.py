"""Previous and next through the stages: the layout, the work, the gain and the C."""

import ipywidgets as ipw
import polars as pl

from workbench.core import formats, statistics
from workbench.core.errors import InputError
from workbench.corpora.corpus import CorpusSource
from workbench.drafting.stages import STAGES
from workbench.plot import colours, gain_figures
from workbench.plot.view import FigureView
from workbench.widgets import base
from workbench.widgets.markup import Html, bar, div, faint, join, provenance, stage_label, tiles
from workbench.widgets.steppers import diagram, listings
from workbench.widgets.steppers.stage_study import StageStudy
from workbench.widgets.tokens import token_chip, token_run

# The headline, the idea, and the parts of the drawing that are new.
_STORIES = {
    "baseline": (
        "hash tables inside a hash table",
        "This is llama.cpp as it was. One table finds the n-gram, and a second holds its "
        "followers. A missing & in the C++ makes every read of that second table a deep copy.",
        ["access"],
    ),
    "nocopy": (
        "stop copying",
        "Nothing is stored differently. The followers are read where they are, so the copy "
        "has gone from the picture, and its allocations from the counts.",
        [],
    ),
    "outermap": (
        "a flat table of n-grams",
        "Scattered nodes give way to two arrays. A lookup may probe more often, but its probes "
        "are neighbours, which the processor fetches together.",
        ["outer"],
    ),
    "innervector": (
        "followers in a sorted array",
        "Most n-grams have one follower, and a whole hash table was a large box to keep it in. "
        "An array is far smaller and quick to scan. Finding one follower now takes a search.",
        ["followers"],
    ),
    "constmap": (
        "a static cache that is its own file",
        "The static cache never changes, so it can be solved in advance like a puzzle and loaded "
        "in one read. Watch the load time. With the static cache off, this stage changes nothing.",
        ["static"],
    ),
    "precheck": (
        "reject before scoring",
        "Scoring looks up every follower in the static cache, usually to find that the winner "
        "fails the limits. If even the largest count would fail, all of that can be skipped.",
        ["precheck"],
    ),
    "tuned": (
        "do not look at all",
        "Our own stage, with the same drafts. Counts live in a trie whose nodes know their best "
        "follower, and the static file is mapped into memory with its answers worked out.",
        ["tuned"],
    ),
}
_WORK = {
    "allocations": "allocations",
    "bytes_copied": "bytes copied",
    "probes": "probes",
    "candidates": "candidates scored",
}


def stage_stepper(
    runs: pl.DataFrame, corpus: CorpusSource = "stdlib", *, text: CorpusSource | None = None
) -> ipw.Widget:
    """Steps through the stages. `runs` is what `wb.benchmark` gave for this `corpus` and `text`."""
    return StageStepper(StageStudy(runs, corpus, text)).page


class StageStepper:
    def __init__(self, study: StageStudy) -> None:
        self.study = study
        self.stage, steps = base.steps(STAGES)
        sizes = [(formats.megabytes(size), size) for size in study.sizes if size] or [("none", 0)]
        self.static = ipw.Checkbox(
            study.sizes[-1] > 0,
            description="Static cache",
            disabled=study.sizes[0] > 0 or study.sizes[-1] == 0,
            indent=False,
            layout={"width": "auto"},
        )
        self.size = _narrow(ipw.Dropdown(options=sizes, value=sizes[-1][1]), "Corpus size")
        examples = study.examples()
        offered = list(dict.fromkeys(examples.values()))
        self.words = _narrow(ipw.Combobox(offered[0], options=offered), "2-gram")
        self.follower = _narrow(ipw.Text(placeholder="any follower"), "then find")
        self.story, self.layout, self.work, self.code = (base.TextView() for _ in range(4))
        self.message, self.lookup_message = base.Message(), base.Message()
        self.gain = FigureView()
        self.gain.layout.flex, self.work.layout.flex = "3 1 460px", "2 1 330px"
        self.gain.layout.width = "auto"
        self.page = base.column(
            steps,
            base.row(self.static, self.size),
            self.message,
            base.column(self.story, name="story"),
            base.row(self.words, self.follower, *map(self._example_button, examples.items())),
            self.lookup_message,
            self.layout,
            ipw.Box([self.gain, self.work], layout={"flex_flow": "row wrap", "grid_gap": "0 20px"}),
            self.code,
            name="stage-stepper",
        )
        settings = [self.stage, self.static, self.size]
        base.react([*settings, self.words, self.follower], self._draw_layout, self.lookup_message)
        base.react(settings, self._draw_measurements, self.message)

    def _example_button(self, example: tuple[str, str]) -> ipw.Button:
        return base.button(example[0], lambda: setattr(self.words, "value", example[1]))

    @property
    def _static_mb(self) -> float:
        return self.size.value if self.static.value else 0

    def _draw_layout(self) -> None:
        stage, size = self.stage.value, self._static_mb
        try:
            lookup, strips = self.study.layout(stage, size, self.words.value, self.follower.value)
        except InputError:
            self.layout.show()
            raise
        where = f"the context cache, after {len(self.study.history):,} tokens of the text"
        if size:
            drawn = formats.megabytes(self.study.drawn_mb(size))
            where = f"the static cache of {drawn} of text"
        spelt = self.study.tokenizer.token_bytes
        pieces = list(map(spelt, lookup.gram))
        before = self.words.value.strip(" ").encode(errors="ignore").removesuffix(b"".join(pieces))
        gram = token_run(pieces, "context", before)
        follower = token_chip(spelt(lookup.follower))
        self.layout.show(
            div(
                "spaced", "Finding ", gram, ", then ", follower, f", in {where}. ", diagram.legend()
            ),
            diagram.draw(strips, _STORIES[stage][2], colours.stage_colour(stage)),
        )

    def _draw_measurements(self) -> None:
        stage, size = self.stage.value, self._static_mb
        self.size.disabled = not self.static.value
        runs = self.study.runs.filter(static_mb=size)
        before = STAGES[self.stage.index - 1] if self.stage.index else None
        self.story.show(_story(runs, stage, before))
        self.work.show(_work(self.study, size, stage, before))
        self.gain.show(gain_figures.waterfall(runs, up_to=stage))
        title = "What changed in the C" if before else "The copy, in the C"
        self.code.show(div("heading large", title), listings.what_changed(stage))


def _narrow(control: ipw.Widget, label: str) -> ipw.Widget:
    control.description, control.layout.width = label, "200px"
    return control


def _story(runs: pl.DataFrame, stage: str, before: str | None) -> Html:
    runs = runs.with_columns(memory_mb=pl.col("static_bytes") / 1e6)
    measures = [("us_per_drafted", "µs", "per drafted token")]
    if runs["static_mb"][0]:
        measures += [("load_ms", "ms", "to load"), ("memory_mb", "MB", "of static cache")]
    numbers = {}
    for metric, unit, label in measures:
        typical = dict(statistics.estimates(runs, metric, "stage")["stage", "value"].rows())
        label += f" (was {formats.number(typical.get(before))})" if before else ""
        numbers[label] = f"{formats.number(typical.get(stage))} {unit}"
    headline, idea, _ = _STORIES[stage]
    gain = ""
    if before:
        ratio = gain_figures.speed_up(runs, before, stage)
        gain = f"Drafting, against {before}: {ratio.speed_words()}."
    title = div("headline spaced", stage_label(stage), f": {headline}")
    return (
        title + div("steady", idea) + tiles(numbers) + div("spaced", provenance("measured", gain))
    )


def _work(study: StageStudy, size: float, stage: str, before: str | None) -> Html:
    work = study.work.filter(static_mb=size)
    drafted = max(work["drafted"][0], 1)
    shown = div("heading large", "Work for each drafted token")
    shown += provenance("measured", "in a separate, counting build")
    for column, label in _WORK.items():
        counts = {name: work.filter(stage=name)[column][0] for name in (before, stage) if name}
        bars = (
            bar(55 * count / max(*counts.values(), 1), colours.stage_colour(name))
            + join([formats.number(count / drafted), " ", faint(name)])
            for name, count in counts.items()
        )
        shown += div("work spaced", label, *(div("small unbroken", one) for one in bars))
    return shown
