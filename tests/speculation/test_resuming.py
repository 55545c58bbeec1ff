"""A replay keeps the index of what the next request repeats, and that changes no step."""

import random

import numpy as np
import pytest

from workbench.chats.transcript import Transcript
from workbench.models.curve import VerifyCurve
from workbench.speculation.drafters.running import Target
from workbench.speculation.drafters.setting import Setting
from workbench.speculation.runs import native_replay, simulate

SETTINGS = {
    "ngram-cache": [{}, {"stage": "baseline"}],
    "ngram-simple": [{"n": n, "m": 6} for n in (1, 3, 5)],
    "ngram-map-k": [{"n": n, "m": m} for n, m in ((1, 2), (2, 9), (4, 3))],
    "ngram-map-k4v": [{"n": n, "m": 3} for n in (1, 2, 5)],
    "ngram-mod": [{"n_match": n, "n_min": 0, "n_max": m} for n, m in ((1, 9), (2, 2), (3, 20))],
    "ngram-simple,ngram-map-k,ngram-mod": [{"simple_n": 6, "map_k_n": 4, "mod_n_match": 2}],
    "prompt-lookup": [{}, {"min_n": 2, "max_n": 3}, {"min_n": 1, "max_n": 9}],
    "sam": [{}],
    "suffix": [{}, {"depth": 4, "remembered": 3}],
}


def every_setting():
    cold = [Setting.of(name, **one) for name, listed in SETTINGS.items() for one in listed]
    served = [Setting.of(one, state="server") for one in cold if one.server_flags]
    return [*cold, *served, *(Setting.of(one, state="shared") for one in cold)]


def agents_log(seed):
    """Most requests repeat all of the last. Others lose its thought, its end, or its start."""
    chance = random.Random(seed)
    phrases = [chance.choices(range(12), k=chance.randint(1, 9)) for _ in range(25)]

    def text(most):
        return [
            token for one in chance.choices(phrases, k=chance.randint(1, most)) for token in one
        ]

    history, requests = [], []
    for _ in range(40):
        prompt, answer = history + text(20), text(25)
        requests.append(
            Transcript(tuple(prompt), len(answer) + chance.choice([0, 9]), answer=tuple(answer))
        )
        histories = (
            prompt + answer,
            prompt + answer[9:],
            prompt[:-3],
            prompt[: len(prompt) * 2 // 3],
            [],
        )
        history = chance.choices(histories, [10, 5, 2, 2, 1])[0]
    return requests


@pytest.mark.parametrize(("older", "slots"), [(False, 1), (False, 3), (True, 3)])
@pytest.mark.parametrize("seed", range(2))
def test_every_step_is_that_of_a_replay_which_shares_nothing(seed, older, slots, monkeypatch):
    requests, settings = agents_log(seed), every_setting()
    target = Target(VerifyCurve.of(list(range(10, 75))), slots=slots, older=older)
    assert native_replay.PackedTranscripts(requests).table[:, 1].sum() > 10_000
    resumed = simulate._play(requests, settings, target, keep_steps=True)[1]
    monkeypatch.setattr(native_replay, "_shared_start", lambda *_: 0)
    afresh = simulate._play(requests, settings, target, keep_steps=True)[1]
    pairs = zip(settings, resumed, afresh, strict=True)
    assert [one for one, ours, theirs in pairs if not np.array_equal(ours, theirs)] == []
