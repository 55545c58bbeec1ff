"""Forecasts a head or a draft model on any text, from a few real runs on some.

A head's guesses are in no log. But real runs show how often it is right at each position of a
draft, in each workload, and how that rises where the text repeats itself. A replay draws its
guesses from those odds, except where a draft model has read the answer (draft_reading.py).
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from workbench.chats.transcript import Transcript
from workbench.models.curve import VerifyCurve
from workbench.models.server.process import Pass
from workbench.speculation.drafters.heads import RIGHT, SILENT, WRONG, Habits, HeadSetting
from workbench.speculation.drafters.running import Guesses, Target
from workbench.speculation.runs import prices

Counts = NDArray[np.int64]
# A token is more familiar for each of these lengths of n-gram that it ends for a second time.
_FAMILIAR = (2, 5)
_RECENT = 8192  # tokens of a prompt in which to look for them
# The odds at one position count as this many observations at the next.
_PRIOR = 6


class Steps(NamedTuple):
    """The passes of one request. `head_drafted` is false where n-grams drafted instead."""

    start: Counts  # the position in the answer of the first token that the step yields
    drafted: Counts
    accepted: Counts
    head_drafted: NDArray[np.bool_]


def familiarity(transcript: Transcript) -> Counts:
    """For each token of the answer, from 0 for a new 2-gram up to 2 for a repeated 5-gram."""
    recent = np.asarray(transcript.prompt)[-_RECENT:]
    text = np.concatenate([recent, transcript.answer]).astype(np.uint64)
    hashes, found = text, np.zeros(len(text), int)
    for length in range(2, max(_FAMILIAR) + 1):
        hashes = np.roll(hashes, 1) * np.uint64(0x9E3779B97F4A7C15) + text
        if length in _FAMILIAR:
            _, first, which = np.unique(hashes, return_index=True, return_inverse=True)
            found += first[which] < np.arange(len(text))
    return found[len(recent) :]


def single(passes: Sequence[Pass], setting: HeadSetting, target: Target) -> list[Pass]:
    """Without those that are really two, which a trace joins inside a character."""
    again = _replays(setting, np.array([one.drafted for one in passes]), target)
    return [
        one
        for one, replayed in zip(passes, again, strict=True)
        if one.drafted <= setting.longest_draft and one.emitted <= one.accepted + 1 + replayed
    ]


def observed(passes: Sequence[Pass], setting: HeadSetting, target: Target) -> Steps:
    """From the passes of a real run."""
    counts = [(one.start, one.drafted, one.accepted) for one in passes]
    start, drafted, accepted = np.array(counts, int).reshape(-1, 3).T
    if target.older:  # After a second pass, it counts the corrected token as accepted.
        again = _replays(setting, drafted, target) & (accepted < drafted)
        accepted = np.maximum(0, accepted - again)
    return Steps(start, drafted, accepted, np.ones(len(drafted), bool))


def fit(runs: Sequence[tuple[Transcript, Steps]], n_max: int) -> Habits:
    """The odds that real runs with drafts of up to `n_max` show. The costs are left at 0."""
    own = {one.workload: np.zeros((len(_FAMILIAR) + 1, n_max, 3)) for one, _ in runs}
    went_on = stopped = 0
    for transcript, steps in runs:
        familiar = familiarity(transcript)
        for start, drafted, accepted, _ in zip(*steps, strict=True):
            room = min(n_max, len(familiar) - start - 1)
            outcomes = [*[RIGHT] * accepted, WRONG if accepted < drafted else SILENT]
            for position, outcome in enumerate(outcomes[: max(room, 0)]):
                own[transcript.workload][familiar[start + position], position, outcome] += 1
            if accepted < drafted:
                went_on += drafted - accepted - 1
                stopped += drafted < room
    counts = np.sum([*own.values()], axis=0)
    overall = _shrunk(counts.sum((0, 1)), np.eye(3)[WRONG], 1e-9)
    odds, last = np.empty_like(counts), _shrunk(counts.sum(1), overall)
    for position in range(n_max):
        odds[:, position] = last = _shrunk(counts[:, position], last)
    leanings = {}
    for workload, seen in own.items():
        expected = (seen.sum(-1, keepdims=True) * odds).sum((0, 1))
        leanings[workload] = (seen.sum((0, 1)) + _PRIOR / 2) / (expected + _PRIOR / 2)
    return Habits(odds, went_on / (went_on + stopped) if stopped else 1.0, leanings)


def _shrunk(
    counts: NDArray[np.float64], prior: NDArray[np.float64], weight: float = _PRIOR
) -> NDArray[np.float64]:
    return (counts + weight * prior) / (counts.sum(-1, keepdims=True) + weight)


def replay(
    transcript: Transcript,
    familiar: Counts,
    known: Guesses | None,
    setting: HeadSetting,
    target: Target,
    partner: Steps | None,
) -> Steps:
    """`partner` is the replay of the setting's n-gram types by themselves, if it has any."""
    drafted, accepted = _guesses(transcript, familiar, known, setting)
    by_head = np.ones(len(familiar), bool)
    if partner is not None:
        theirs, held = _everywhere(partner, len(familiar))
        by_head = theirs == 0
        drafted, accepted = np.where(by_head, drafted, theirs), np.where(by_head, accepted, held)
    places = np.arange(len(familiar))
    drafted = np.minimum(drafted, transcript.max_tokens - places - 1)
    accepted = np.minimum.reduce([accepted, drafted, len(familiar) - places])
    again = _replays(setting, drafted, target) & (accepted < drafted)
    start = np.fromiter(_walk((accepted + 1 + again).tolist()), int)
    return Steps(start, drafted[start], accepted[start], by_head[start])


def _walk(emitted: list[int]) -> Iterator[int]:
    at = 1  # The first token comes with the prompt.
    while at < len(emitted):
        yield at
        at += emitted[at]


def _guesses(
    transcript: Transcript, familiar: Counts, known: Guesses | None, setting: HeadSetting
) -> tuple[Counts, Counts]:
    """What the head would draft from each position of the answer, and how much of it would hold."""
    assert setting.habits is not None
    odds = setting.habits.odds_on(transcript.workload)
    n_max, count = setting.settings["n_max"], len(familiar)
    # Every setting meets the same luck, which is spread evenly so that it adds little noise.
    chance, luck = np.random.default_rng(transcript.answer[:8]), np.empty(count)
    for level in np.unique(familiar):
        size = np.count_nonzero(familiar == level)
        luck[familiar == level] = (chance.permutation(size) + chance.random()) / size
    wasted = chance.geometric(max(1 - setting.habits.goes_on, 1e-9), count)

    positions = np.arange(n_max)
    tokens = np.minimum(np.arange(count)[:, None] + positions, count - 1)
    chances = odds[familiar[tokens], np.minimum(positions, odds.shape[1] - 1)]
    right, silent = luck[tokens] < chances[..., RIGHT], luck[tokens] >= 1 - chances[..., SILENT]
    if known is not None:
        confidence = known.confidence[tokens]
        silent = np.where(np.isnan(confidence), silent, confidence < setting.settings["p_min"])
        right = np.where(np.isnan(confidence), right, known.right[tokens] & ~silent)
    accepted = np.cumprod(right, axis=1).sum(axis=1)
    stops = silent[np.arange(count), np.minimum(accepted, n_max - 1)]
    return np.minimum(n_max, accepted + np.where(stops, 0, wasted)), accepted


def _everywhere(steps: Steps, count: int) -> tuple[Counts, Counts]:
    """N-grams' drafts and acceptances from each position, not only where their own steps began.

    Inside a copy they would pick it up at any token, and be right until it breaks off.
    """
    owner = np.searchsorted(steps.start, np.arange(count), "right") - 1
    drafted, accepted = steps.drafted[owner], steps.accepted[owner]
    inside = np.arange(count) - steps.start[owner] < accepted
    right = inside | ((accepted == drafted) & (drafted > 0))
    breaks = np.append(np.flatnonzero(~right), count)
    ahead = breaks[np.searchsorted(breaks, np.arange(count))] - np.arange(count)
    return drafted, np.minimum(ahead, drafted)


def _replays(setting: HeadSetting, drafted: Counts, target: Target) -> NDArray[np.bool_]:
    """Whether a rejection costs a second pass. A hybrid keeps snapshots for a head's drafts."""
    assert target.curve is not None
    snapshots = setting.settings["n_max"] if setting.draft.is_head else 0
    return (drafted > snapshots) & target.curve.replays


def costs_ms(
    transcript: Transcript, steps: Steps, setting: HeadSetting, target: Target
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """For each step: the model's time, and the head's if it were as slow as the model.

    The head makes a pass for each token that it guesses, and then reads the model's pass as well.
    """
    curve: VerifyCurve | None = target.curve
    assert curve is not None
    if setting.draft.is_head:
        curve = replace(curve, checkpoint_ms=0)
    depths = len(transcript.prompt) + steps.start - 1
    again = _replays(setting, steps.drafted, target) & (steps.accepted < steps.drafted)
    model_ms = prices.steps_ms(curve, depths, steps.drafted, again * (steps.accepted + 2))
    # It has paid for the guess that it was too unsure to make.
    guesses = (
        1 if setting.drafts_at_once else np.minimum(steps.drafted + 1, setting.settings["n_max"])
    )
    return model_ms, model_ms + steps.head_drafted * guesses * curve.cost_ms(1, depths)
