"""Heads and draft models: a few real runs of each, and the settings that follow from them."""

import warnings
from collections.abc import Iterable
from dataclasses import replace
from itertools import product

import numpy as np

from workbench.chats.transcript import Transcript, by_workload, in_turn
from workbench.core.errors import UnavailableError, WorkbenchWarning
from workbench.core.settings import sized
from workbench.models.curve import VerifyCurve
from workbench.models.heads import Draft
from workbench.speculation.advisor.candidates import Entrants, draft_lengths, near
from workbench.speculation.advisor.sample import NOTHING, Budget, sample
from workbench.speculation.drafters.heads import Habits, HeadSetting
from workbench.speculation.drafters.running import Target
from workbench.speculation.drafters.setting import Setting
from workbench.speculation.runs import draft_reading, head_replay, prices
from workbench.speculation.runs.served import Bench

# A p-min cannot be forecast from another, so each of these takes a real run.
P_MINS = (0.0, 0.5, 0.8)
# A draft model of this share of the model's size seldom pays, so it is spared one of them.
_LARGE, _FEWER_P_MINS = 0.25, (0.0, 0.8)
# For each of those runs: seconds of plain decoding, and tokens of each answer.
_SECONDS, _TOKENS = 14, 64
# For a draft model to read answers in, and for a large one.
_READING_SECONDS, _READING_SECONDS_IF_LARGE = 60, 12
# Without a p-min every draft is made in full, so a long one only where a long pass is cheap.
_DEAREST_PASS, _SHORTEST, _LONGEST = 2.5, 3, 12
# A pass of an MTP head as a share of the model's, as fitted to the M3 Pro's published rows.
TYPICAL_COST = 0.045


def probes(draft: Draft, curve: VerifyCurve, bench: Bench) -> list[HeadSetting]:
    """The settings to run. The user's own p-min is among them."""
    costs = np.mean(curve.pass_ms, axis=0)[: _LONGEST + 1]
    cheap = max(_SHORTEST, int(np.flatnonzero(costs <= _DEAREST_PASS * costs[0]).max()))
    p_mins = {*(_FEWER_P_MINS if _size_share(draft, bench) > _LARGE else P_MINS)}
    if isinstance(own := bench.baseline, HeadSetting) and own.draft == draft:
        p_mins.add(own.settings["p_min"])
    return [
        HeadSetting.make(draft, min(len(costs) - 1, _LONGEST if p_min else cheap), p_min)
        for p_min in sorted(p_mins)
    ]


def _size_share(draft: Draft, bench: Bench) -> float:
    return draft.size_bytes / bench.session.model.size_bytes


def measure_all(
    entrants: Entrants, transcripts: list[Transcript], bench: Bench, target: Target
) -> list[HeadSetting]:
    """A file that we only came across, and that the server cannot load, stops nothing."""
    assert target.curve is not None
    budget = Budget(sized(_SECONDS, 5), _TOKENS)
    requests = sample(in_turn(transcripts), bench.session, target.curve, budget)
    found = []
    for draft in entrants.drafts:
        try:
            if not requests:
                raise UnavailableError(NOTHING)
            found += measure(probes(draft, target.curve, bench), requests, bench, target)
        except UnavailableError as error:
            if draft in entrants.asked_for:
                raise
            warnings.warn(f"Left out {draft.name}. {error}", WorkbenchWarning, stacklevel=4)
    return found


def measure(
    tried: list[HeadSetting], requests: list[Transcript], bench: Bench, target: Target
) -> list[HeadSetting]:
    """One head's settings with their habits. A plain server takes turns, to show any drift."""
    assert target.curve is not None
    none = Setting.of("none")
    arms = dict.fromkeys(by_workload(requests), (none, *tried))
    results = bench.round(requests, arms, traced=True)
    listed_ms = sum(prices.plain_ms(request, target.curve).sum() for request, _ in results)
    pace = sum(done[none].ms for _, done in results) / listed_ms
    reading_ms = sum(done[none].prompt_ms for _, done in results)
    spent, fitted = np.zeros(4), []
    for one in tried:
        runs = []
        for request, done in results:
            passes = head_replay.single(done[one].passes, one, target)
            runs.append((request, head_replay.observed(passes, one, target)))
            listed = np.sum(head_replay.costs_ms(*runs[-1], one, target), axis=1)
            spent += *listed, sum(step.ms for step in passes) / pace, done[one].prompt_ms
        fitted.append(head_replay.fit(runs, one.longest_draft))
    model_ms, head_ms, real_ms, prompt_ms = spent.tolist()
    if not head_ms:
        raise UnavailableError("llama-server did not report its passes. Give longer answers.")
    cost = max(0.0, (real_ms - model_ms) / head_ms)
    prompt_cost = max(0.0, prompt_ms / len(tried) / reading_ms - 1)
    return [
        replace(one, habits=replace(habits, cost=cost, prompt_cost=prompt_cost))
        for one, habits in zip(tried, fitted, strict=True)
    ]


def with_guesses(
    target: Target, tried: Iterable[Setting], requests: list[Transcript], bench: Bench
) -> Target:
    """With what the draft models among these guess, on as many requests as there is time for."""
    assert target.curve is not None
    requests, guesses = in_turn(requests), {key: {**one} for key, one in target.guesses.items()}
    seconds = prices.plain_seconds(requests, target.curve).cumsum()
    drafts = (one.draft for one in tried if isinstance(one, HeadSetting) and not one.draft.is_head)
    for draft in dict.fromkeys(drafts):
        share = _size_share(draft, bench)
        allowed = _READING_SECONDS_IF_LARGE if share > _LARGE else _READING_SECONDS
        in_time = requests[: np.count_nonzero(share * seconds <= allowed)]
        unread = [one for one in in_time if draft not in guesses.get(one, {})]
        try:
            for request, made in draft_reading.read(draft, unread, bench.session).items():
                guesses.setdefault(request, {})[draft] = made
        except UnavailableError as error:
            message = f"{draft.name} is forecast from its real runs alone. {error}"
            warnings.warn(message, WorkbenchWarning, stacklevel=4)
    return replace(target, guesses=guesses)


def candidates(measured: list[HeadSetting], curve: VerifyCurve, *, combined: bool) -> list[Setting]:
    """Passes up to twice the size that ran, alone and behind long copies from ngram-simple."""
    lengths = sorted({*range(1, min(9, curve.largest_batch)), *draft_lengths(curve)})
    shapes = product((4, 8, 12), near(draft_lengths(curve), 8, 24)) if combined else ()
    partners = [Setting.of("ngram-simple", n=n, m=m) for n, m in shapes if m >= n]
    return [
        HeadSetting.make(one.draft, length, one.settings["p_min"], partner, one.habits)
        for one, length, partner in product(measured, lengths, [None, *partners])
        if length + 1 <= 2 * (one.settings["n_max"] + 1)
    ]


def with_habits(baseline: Setting, measured: list[HeadSetting]) -> Setting:
    """The user's own setting, ready to be replayed if it has a head."""
    if not isinstance(baseline, HeadSetting):
        return baseline
    habits: dict[tuple[Draft, float], Habits | None] = {
        (one.draft, one.settings["p_min"]): one.habits for one in measured
    }
    return replace(baseline, habits=habits[baseline.draft, baseline.settings["p_min"]])


def acceptance_to_beat(
    speedup: float, curve: VerifyCurve, depth: float
) -> tuple[float, int] | None:
    """How often a typical head's each guess must hold to beat `speedup`, and at what length."""
    lengths = np.arange(1, min(_LONGEST + 1, curve.largest_batch))
    plain, passes = curve.cost_ms(1, depth), curve.cost_ms(lengths + 1, depth)
    step_ms = passes + TYPICAL_COST * (passes + lengths * plain)
    for chance in np.arange(1, 101) / 100:
        gains = (1 + np.cumsum(chance**lengths)) * plain / step_ms
        if gains.max() > speedup:
            return float(chance), int(lengths[gains.argmax()])
    return None
