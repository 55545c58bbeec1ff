"""The workshop's inputs and its self-checks. Each check works the truth out afresh."""

import functools
import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from pathlib import Path

import polars as pl

from workbench.core import formats
from workbench.core.checks import whole_number
from workbench.core.errors import InputError, WorkbenchError
from workbench.core.formats import number
from workbench.core.provenance import Provenance
from workbench.core.settings import sized
from workbench.core.store import PathLike
from workbench.corpora.corpus import CorpusSource
from workbench.corpora.corpus import corpus as open_corpus
from workbench.drafting.caches.operations import build_cache
from workbench.drafting.drafter import Drafter
from workbench.drafting.limits import Limits
from workbench.drafting.stages import STAGES
from workbench.drafting.trial import Trial
from workbench.hardware.projection import project_generation
from workbench.models.generation import time_generation
from workbench.plot import frames
from workbench.publish.workshop import hand_ins
from workbench.results import dependencies
from workbench.study.amdahl import amdahl, summarise_amdahl
from workbench.study.followers import followers, summarise_followers
from workbench.study.replay import replay
from workbench.widgets import markup
from workbench.widgets.answers import gains_by_change
from workbench.widgets.markup import Html

_WORDS = "to be or not to be that is the point so to be"
_GUESS_COST = 0.25
_WANTED_SPEED_UP = 1.05
_TIMED = (3, 4)


class _NotYetError(Exception):
    """The answer is wrong. The message is a hint, and does not give it away."""


@dataclass(frozen=True)
class _Finding:
    value: str
    lesson: str


class Workshop:
    """Six exercises over `corpus`, its static `cache` and a held-out `text`."""

    # The solution of exercise 5. On a text where they gain less than is wanted, they set the aim.
    wary_limits = Limits(
        context_min_total=[6, 4, 3, 2],
        context_percent=[90, 80, 75, 70],
        dynamic_percent=[90, 80, 80, 75],
        static_min_total=4,
        static_percent=75,
    )

    def __init__(self, corpus: CorpusSource = "stdlib") -> None:
        whole = open_corpus(corpus)
        self.corpus = whole.static_part.prefix(sized(math.inf, 1))
        self.text = whole.replay_part.prefix(sized(0.2, 0.04))
        self.cache = build_cache(self.corpus)
        self._results: dict[int, _Finding] = {}
        self._guesses: dict[str, float | str] = {}
        self._runs = pl.DataFrame()

    @functools.cached_property
    def generation(self) -> pl.DataFrame:
        """The default model's speed, or an estimate, marked so, if it cannot be run here."""
        try:
            return time_generation(repeats=3)
        except WorkbenchError:
            return project_generation().head(1)

    @property
    def solved(self) -> list[int]:
        """The numbers of the exercises whose last check passed."""
        return sorted(self._results)

    def check(
        self, exercise: int, guess: object, answer: object, *, runs: pl.DataFrame | None = None
    ) -> Html:
        """Says whether `answer` is right, and only then sets the `guess` beside it."""
        exercise = whole_number("The exercise", exercise, 1, len(_EXERCISES))
        if exercise in _TIMED and not isinstance(runs, pl.DataFrame):
            raise InputError(f"Exercise {exercise} needs runs=. Keep the cell's last line.")
        self._results.pop(exercise, None)
        if isinstance(runs, pl.DataFrame):
            self._runs = runs
        if guess is None:
            return markup.note("Predict first: set guess, and run this cell again.")
        is_number = isinstance(guess, int | float) and math.isfinite(guess)
        self._guesses[str(exercise)] = guess if is_number else str(guess)  # type: ignore[assignment]
        if answer is None:
            return markup.note(f"You predict {guess}. Now measure it, and set answer.")
        try:
            finding = _EXERCISES[exercise - 1][1](self, answer)
        except (_NotYetError, InputError) as hint:
            return markup.note(f"✗ Not yet. {hint}", "warning")
        self._results[exercise] = finding
        return markup.answer(
            "✓ Your measurement is right.",
            finding.lesson,
            numbers={"you predicted": str(guess), "found here": finding.value},
        )

    def summary(self) -> Html:
        """Every prediction so far, beside what was found."""
        rows = []
        for exercise, (title, _) in enumerate(_EXERCISES, 1):
            finding = self._results.get(exercise, _Finding("not solved yet", ""))
            rows.append(
                {
                    "exercise": f"{exercise}. {title}",
                    "predicted": str(self._guesses.get(str(exercise), "")),
                    "found here": finding.value,
                }
            )
        return markup.answer(
            f"You have solved {len(self._results)} of {len(_EXERCISES)} exercises.",
            markup.table(rows),
        )

    def hand_in(self, name: str, folder: PathLike = ".") -> Path:
        """Writes one file for the leader, with your predictions and measurements under `name`.

        A second call adds to the file, so nothing is lost by restarting the kernel.
        """
        software = dependencies.software()
        contents = {
            "predictions": self._guesses,
            "found": {str(key): finding.value for key, finding in self._results.items()},
            "inputs": dependencies.inputs(corpus=self.corpus, text=self.text),
            "code": {key: software[key] for key in ("compiler", "flags")}
            | {"native": software["code"]["native"]},
            "stages": self._runs.to_dicts(),
            "followers": followers(self.corpus, text=self.text).to_dicts(),
        }
        return hand_ins.write(name, folder, contents)

    def _repr_html_(self) -> str:
        sizes = {"static corpus": self.corpus.size_bytes, "held-out text": self.text.size_bytes}
        tiles = {label: formats.megabytes(size / 1e6) for label, size in sizes.items()}
        return markup.tiles(tiles | {"exercises": str(len(_EXERCISES))})._repr_html_()


def _near(answer: object, truth: float, tolerance: float = 0.03) -> bool:
    if not isinstance(answer, Real):
        raise _NotYetError(f"The answer must be one number, not a {type(answer).__name__}.")
    return math.isclose(answer, truth, rel_tol=tolerance)


def _draft(_workshop: Workshop, answer: object) -> _Finding:
    words = _WORDS.split()
    with Drafter() as drafter:
        drafter.append([words.index(word) for word in words])
        truth = [words[token] for token in drafter.draft(5)]
    given = answer.split() if isinstance(answer, str) else answer
    if not isinstance(given, list | tuple) or not all(isinstance(word, str) for word in given):
        raise _NotYetError(
            "Turn the drafted ids back into words: an id is a place in the list of words."
        )
    if list(given) != truth:
        raise _NotYetError("Append all the ids to a new drafter, and ask it for five tokens.")
    return _Finding(
        " ".join(truth),
        "Two followers of “to be” tie, and the lower id wins. By the second “to be” the drafter "
        "has four tokens to go on, and the longest n-gram is asked first, so there is no tie.",
    )


def _lookups(workshop: Workshop, answer: object) -> _Finding:
    found = summarise_followers(followers(workshop.corpus, text=workshop.text)).row(0, named=True)
    if found["single_share_of_lookups"] is None:
        raise _NotYetError("No lookup finds its 2-gram in this text. Give a longer one.")
    of_keys, of_lookups = 100 * found["single_share"], 100 * found["single_share_of_lookups"]
    if _near(answer, of_lookups) or answer == round(of_lookups):
        return _Finding(
            f"{of_lookups:.0f}%",
            f"{of_keys:.0f}% of the 2-grams have one follower, but those are the rare ones. The "
            f"mean 2-gram has {number(found['mean_followers'])} followers, and the mean lookup "
            f"finds {number(found['mean_followers_per_lookup'])}. The first figure decides memory, "
            "and the second what a copy costs.",
        )
    if _near(answer, of_keys):
        raise _NotYetError("That is the share of the 2-grams. Count lookups.")
    if _near(answer, of_lookups / 100):
        raise _NotYetError("Give it as a percentage.")
    raise _NotYetError("Divide the lookups of the row with one follower by those of all rows.")


def _timed(workshop: Workshop) -> pl.DataFrame:
    runs = workshop._runs
    frames.require_columns(runs, ["stage", "repeat", "us_per_drafted", "static_bytes"], "wb.replay")
    if set(STAGES) - set(runs["stage"]):
        raise _NotYetError('Replay with stages="all".')
    return frames.at_size(runs, None)[0]


def _best_change(workshop: Workshop, answer: object) -> _Finding:
    runs = _timed(workshop)
    gains, changes = gains_by_change(runs), STAGES[1:-1]
    best = next(iter(gains))
    if not isinstance(answer, str) or answer not in changes:
        raise _NotYetError(f"Name one of the five published changes: {', '.join(changes)}.")
    # The median times and the paired ratios can put a close pair in either order.
    time = dict(runs.group_by("stage").agg(pl.median("us_per_drafted")).rows())
    by_medians = max(
        itertools.pairwise(STAGES[:-1]), key=lambda pair: time[pair[0]] / time[pair[1]]
    )
    if answer not in (best, by_medians[1]):
        raise _NotYetError("Compare each stage with the one just before it, as a ratio.")
    listed = ", ".join(f"{stage} {number(gains[stage])}×" for stage in changes)
    return _Finding(
        answer,
        f"Each against the stage before: {listed}. Ratios multiply, so a late change that saves "
        "few microseconds can rival an early one that saves many.",
    )


def _ceiling(workshop: Workshop, answer: object) -> _Finding:
    baseline = _timed(workshop).filter(stage="baseline")
    found = summarise_amdahl(amdahl(baseline, workshop.generation)).row(0, named=True)
    gain = 100 * (found["ceiling"] - 1)
    drafter_us = baseline.select(pl.median("us_per_token")).item()
    needed = 1e6 / (10 * drafter_us)
    source = Provenance.of(found, "generation").label
    if _near(answer, gain, 0.1) or _near(answer, needed, 0.05):
        return _Finding(
            f"{number(gain, 2)}%",
            f"That is at {number(found['tokens_per_s'])} tokens per second "
            f"({found['model']}, {source}). No drafter can give more than the "
            "time that drafting took, and a slower model makes the share smaller still. "
            f"The gain would reach 10% at {number(needed)} tokens per second.",
        )
    if any(_near(answer, gain * slip, 0.1) for slip in (0.01, 10, 1000)):
        raise _NotYetError("Mind the units: microseconds against milliseconds, and then percent.")
    raise _NotYetError("Divide baseline's time for each emitted token by the model's.")


def _limits(workshop: Workshop, answer: object) -> _Finding:
    def speed_up(limits: Limits) -> float:
        run = replay(workshop.text, static=workshop.cache, limits=limits, repeats=1)
        return run["tokens"][0] / (run["steps"][0] + _GUESS_COST * run["drafted"][0])

    if not isinstance(answer, Limits):
        raise _NotYetError("The answer is a wb.Limits.")
    reached = speed_up(answer)
    if reached < (aim := min(_WANTED_SPEED_UP, speed_up(workshop.wary_limits))):
        raise _NotYetError(
            f"These limits give {reached:.2f}×, and the aim is {aim:.2f}×. "
            "Which n-grams make the least trustworthy guesses?"
        )
    stock = speed_up(Limits())
    moral = " Other limits did what no faster drafter could." if reached > stock else ""
    return _Finding(
        f"{reached:.2f}×",
        f"llama.cpp's own limits give {stock:.2f}× at this supposed price, so both figures are "
        f"estimates.{moral}",
    )


def _search(_workshop: Workshop, answer: object) -> _Finding:
    if not isinstance(answer, Trial) or answer.part != "search":
        raise _NotYetError('The answer is what wb.own_stage(source, part="search") returns.')
    if answer.speed_up is None:
        hint = " What if the token is in the middle pair itself?" if answer.difference else ""
        raise _NotYetError(answer.problem + hint)
    return _Finding(
        f"{number(answer.speed_up)}×",
        f"{answer!r} The search is one part of one stage, so Amdahl's law holds here too.",
    )


_EXERCISES: list[tuple[str, Callable[[Workshop, object], _Finding]]] = [
    ("Be the drafter", _draft),
    ("The typical 2-gram", _lookups),
    ("The change that mattered", _best_change),
    ("What it buys", _ceiling),
    ("Guess less", _limits),
    ("Mend a search", _search),
]
