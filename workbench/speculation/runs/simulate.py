"""Replays transcripts without the model, and prices each step by the verify curve."""

from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from workbench.chats.transcript import Transcript
from workbench.core.errors import InputError
from workbench.core.progress import Progress, progress
from workbench.core.statistics import centre
from workbench.models.curve import VerifyCurve
from workbench.speculation.drafters.configured import ConfiguredDrafter
from workbench.speculation.drafters.heads import HeadSetting
from workbench.speculation.drafters.running import Target
from workbench.speculation.drafters.setting import Setting
from workbench.speculation.runs import head_replay, native_replay, prices
from workbench.speculation.runs.loop import COUNTS, Run, Step
from workbench.speculation.runs.native_replay import SCORE, STEP, Player, Team


def passes_ms(steps: list[Step], curve: VerifyCurve) -> NDArray[np.float64]:
    """The model's time in each step."""
    counts = np.array([(step.depth, len(step.draft), step.replayed) for step in steps], int)
    return prices.steps_ms(curve, *counts.reshape(-1, 3).T)


def _draft_ms(steps: list[Step]) -> float:
    # The median, because one stall of this process would outweigh all the drafting.
    return centre([step.draft_ms for step in steps]) if steps else 0.0


def predicted_ms(steps: list[Step], curve: VerifyCurve) -> float:
    return float(passes_ms(steps, curve).sum()) + len(steps) * _draft_ms(steps)


def _play_in_python(
    transcripts: Sequence[Transcript], player: Player, target: Target, bar: Progress
) -> None:
    assert target.curve is not None
    setting, scores, steps = player
    drafter, played = ConfiguredDrafter(setting), 0
    for at, transcript in enumerate(transcripts):
        run = Run(transcript, drafter, target).finish()
        totals, costs = run.totals(), passes_ms(run.steps, target.curve)
        scores[at] = *(totals[name] for name in COUNTS), _draft_ms(run.steps), costs.sum()
        if steps is not None:
            for step, ms in zip(run.steps, costs, strict=True):
                steps[played] = step.emitted, len(step.draft), step.accepted, ms
                played += step.emitted
        bar.advance(totals["tokens"])


def _play_heads(
    transcripts: Sequence[Transcript], players: list[Player], target: Target, bar: Progress
) -> None:
    heads = [one.setting for one in players if isinstance(one.setting, HeadSetting)]
    partners = list(dict.fromkeys(one.partner for one in heads if one.partner))
    their_steps, played = _play(transcripts, partners, target, keep_steps=True)[1], 0
    for at, transcript in enumerate(transcripts):
        tokens, familiar = len(transcript.answer) - 1, head_replay.familiarity(transcript)
        ngrams: dict[Setting | None, head_replay.Steps] = {}
        for partner, places in zip(partners, their_steps[:, played : played + tokens], strict=True):
            start = np.flatnonzero(places["emitted"])
            counts = places["drafted"][start], places["accepted"][start]
            ngrams[partner] = head_replay.Steps(start + 1, *counts, np.zeros(len(start), bool))
        guesses = target.guesses.get(transcript, {})
        for head, (_, scores, places) in zip(heads, players, strict=True):
            assert head.habits is not None
            known, theirs = guesses.get(head.draft), ngrams.get(head.partner)
            steps = head_replay.replay(transcript, familiar, known, head, target, theirs)
            model_ms, head_ms = head_replay.costs_ms(transcript, steps, head, target)
            drafting, count = head.habits.cost * head_ms, len(steps.start)
            sums = np.count_nonzero(steps.drafted), steps.drafted.sum(), steps.accepted.sum()
            scores[at] = tokens, count, *sums, drafting.sum() / max(count, 1), model_ms.sum()
            if places is not None:
                emitted = np.diff(steps.start, append=tokens + 1)
                columns = emitted, steps.drafted, steps.accepted, model_ms
                places[played + steps.start - 1] = np.rec.fromarrays(columns, dtype=STEP)
        played += tokens
        bar.advance(tokens * len(players))


def _play(
    transcripts: Sequence[Transcript],
    drafters: Sequence[Setting],
    target: Target,
    *,
    keep_steps: bool = False,
) -> tuple[NDArray[Any], NDArray[Any]]:
    """For each drafter, a `SCORE` for each transcript, and if asked a `STEP` for each token."""
    if not all(one.answer for one in transcripts):
        raise InputError("Only a request with an answer can be replayed.")
    tokens = sum(len(one.answer) - 1 for one in transcripts)
    scores = np.zeros((len(drafters), len(transcripts)), SCORE)
    steps = np.zeros((len(drafters), tokens if keep_steps else 0), STEP)
    teams: dict[Hashable, Team] = {}
    heads = []
    with progress("Replaying drafters", tokens * len(drafters), "token") as bar:
        for at, one in enumerate(drafters):
            player = Player(one, scores[at], steps[at] if keep_steps else None)
            if isinstance(one, HeadSetting):
                heads.append(player)
            elif native_replay.plays_in_c(one):
                teams.setdefault(native_replay.index_key(one), Team()).members.append(player)
            else:
                _play_in_python(transcripts, player, target, bar)
        if teams and transcripts:
            native_replay.play(list(teams.values()), transcripts, target, bar)
        if heads:
            _play_heads(transcripts, heads, target, bar)
    return scores, steps


def _labels(
    transcripts: Sequence[Transcript],
    drafters: Sequence[Setting],
    candidate: NDArray[Any],
    request: NDArray[Any],
) -> pl.DataFrame:
    names = dict.fromkeys(("drafter", "settings", "state"), pl.Categorical)
    arms = pl.DataFrame([one.arm for one in drafters], names).with_row_index("candidate")
    asked = pl.DataFrame(
        {"workload": [one.workload for one in transcripts]}, {"workload": pl.Categorical}
    )
    both = arms[candidate].hstack(asked.with_row_index("request")[request])
    return both.cast({"candidate": pl.Int32, "request": pl.Int32})


def score(
    transcripts: Sequence[Transcript], drafters: Sequence[Setting], target: Target
) -> pl.DataFrame:
    """A row for each drafter and request, with `candidate` and `request` as their positions.

    Every drafter starts cold. One that is not isolated plays all the transcripts in order.
    """
    assert target.curve is not None
    scores = _play(transcripts, drafters, target)[0]
    plain = [prices.plain_ms(one, target.curve).sum() for one in transcripts]
    places = np.indices(scores.shape, np.uint32).reshape(2, -1)
    drafting = scores["steps"] * scores["draft_ms"]
    silent = np.array([one.family == "none" for one in drafters])[:, None]
    return _labels(transcripts, drafters, *places).with_columns(
        **{name: scores[name].ravel() for name in COUNTS},
        predicted_ms=np.where(silent, plain, scores["passes_ms"] + drafting).ravel(),
        drafting_ms=drafting.ravel(),
        plain_ms=np.tile(plain, len(drafters)),
    )


def score_steps(
    transcripts: Sequence[Transcript], drafters: Sequence[Setting], target: Target
) -> Iterator[pl.DataFrame]:
    """`score` for one drafter after another, with a row for each step.

    `position` is that of the step's first token in the answer.
    """
    assert target.curve is not None
    plain = [prices.plain_ms(one, target.curve) for one in transcripts]
    request = np.repeat(np.arange(len(plain)), [len(costs) for costs in plain])
    position = np.concatenate([1 + np.arange(len(costs)) for costs in plain])
    elapsed = np.append(0, np.concatenate(plain).cumsum())
    played = _play(transcripts, drafters, target, keep_steps=True)
    for candidate, (scores, places) in enumerate(zip(*played, strict=True)):
        starts = np.flatnonzero(places["emitted"])
        steps, owners = places[starts], request[starts]
        yield _labels(transcripts, drafters, np.full(len(starts), candidate), owners).with_columns(
            position=position[starts],
            tokens=steps["emitted"],
            steps=1,
            drafting_steps=(steps["drafted"] > 0).astype(np.int32),
            drafted=steps["drafted"],
            accepted=steps["accepted"],
            predicted_ms=steps["passes_ms"].astype(float) + scores["draft_ms"][owners],
            plain_ms=elapsed[starts + steps["emitted"]] - elapsed[starts],
        )
