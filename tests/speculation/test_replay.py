"""The replay in C is held to the loop in Python, which real generation uses."""

from itertools import chain

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.speculation.fakes import EAGER, GENTLE
from workbench.chats.transcript import Transcript
from workbench.core.errors import InputError
from workbench.core.progress import reporting_to
from workbench.models.curve import VerifyCurve
from workbench.speculation.advisor.candidates import STRICT_LIMITS
from workbench.speculation.drafters.families import BUILT_IN
from workbench.speculation.drafters.running import Target
from workbench.speculation.drafters.setting import Setting
from workbench.speculation.runs import native_replay, simulate

VARIED = {
    "ngram-cache": [{"draft": 2}, {"limits": STRICT_LIMITS}, {"stage": "baseline", "draft": 3}],
    "ngram-simple": [{"n": 1, "m": 2}, {"n": 3, "m": 9}],
    "ngram-map-k": [{"n": 1, "m": 3}],
    "ngram-mod": [{"n_match": 1, "n_min": 0, "n_max": 9}, {"n_match": 2, "n_min": 4, "n_max": 4}],
    "prompt-lookup": [{"min_n": 2, "max_n": 5, "draft": 3}, {"stop_at_end": True}],
    "ngram-map-k4v": [{"n": 1, "m": 2}],
    "ngram-simple,ngram-mod": [{"simple_n": 4, "mod_n_match": 2, "mod_n_min": 0, "mod_n_max": 3}],
    "suffix": [{"factor": 4, "offset": -4}, {"draft": 2}, {"depth": 3, "remembered": 2}],
}
COSTS = tuple(tuple(first + batch**0.5 for batch in range(65)) for first in (10, 14, 15))


def every_drafter():
    found = []
    for name in (*BUILT_IN, "ngram-simple,ngram-mod"):
        for options in (EAGER.get(name, {}), *VARIED.get(name, [])):
            cold = Setting.of(name, **options)
            found += [cold, Setting.of(cold, state="shared")]
            found += [Setting.of(cold, state="server")] if cold.server_flags else []
    return found


EVERY_DRAFTER = every_drafter()


@st.composite
def logs(draw):
    """Requests made of a few phrases, some of which go on from the one before."""
    phrase = st.lists(st.integers(0, 5), min_size=1, max_size=12)
    phrases = st.sampled_from(draw(st.lists(phrase, min_size=1, max_size=5)))
    text = st.lists(phrases, min_size=1, max_size=12).map(lambda parts: tuple(chain(*parts)))
    requests, before = [], ()
    for _ in range(draw(st.integers(1, 4))):
        prompt, answer = before[: draw(st.sampled_from([0, 9, 999]))] + draw(text), draw(text)
        ends = draw(st.frozensets(st.integers(0, 1)))
        requests.append(
            Transcript(prompt, len(answer) + draw(st.sampled_from([0, 1, 99])), ends, answer)
        )
        before = prompt + answer
    return requests


@settings(max_examples=15, deadline=None)
@given(logs(), st.booleans())
def test_every_step_in_c_is_that_of_the_python_loop(requests, replays):
    target = Target(VerifyCurve((8, 30, 90), COSTS, 0.7, replays, 0.3, 0.2))
    scores, steps = simulate._play(requests, EVERY_DRAFTER, target, keep_steps=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(native_replay, "plays_in_c", lambda _: False)
        expected = simulate._play(requests, EVERY_DRAFTER, target, keep_steps=True)
    for at, one in enumerate(EVERY_DRAFTER):
        for ours, theirs in zip((scores, steps), expected, strict=True):
            for name in set(ours.dtype.names) - {"draft_ms"}:
                assert np.allclose(ours[at][name], theirs[at][name], rtol=1e-6), (one, name)


def test_python_drafters_are_scored_beside_those_in_c():
    requests = [
        Transcript((1, 2), 9, answer=(7,) * 9, workload="sevens"),
        Transcript((1,), 1, answer=(2,)),
    ]
    drafters = [Setting.of(one) for one in ("none", lambda history, most: [7] * 3, "suffix")]
    rows = simulate.score(requests, drafters, Target(GENTLE))
    assert rows["candidate", "request"].rows() == [(c, r) for c in range(3) for r in range(2)]
    assert rows["workload"].to_list() == ["sevens", "prompt"] * 3
    assert rows["steps"].to_list()[:4] == [8, 0, 2, 0]
    assert rows["plain_ms"].to_list() == [80, 0] * 3
    assert rows["predicted_ms"][0] == 80
    assert 26 < rows["predicted_ms"][2] < 80
    sums = pl.col(*simulate.COUNTS, "predicted_ms", "plain_ms").sum()
    for at, steps in enumerate(simulate.score_steps(requests, drafters, Target(GENTLE))):
        assert steps.select(sums).row(0) == pytest.approx(rows[2 * at].select(sums).row(0), 0.05)


def test_a_draft_past_the_curve_or_a_bad_id_is_refused():
    target, lookup = Target(VerifyCurve.of([1, 2])), [Setting.of("prompt-lookup")]
    with pytest.raises(InputError, match="curve ends at 2"):
        simulate.score([Transcript((1, 2, 3), 9, answer=(1, 2, 3))], lookup, target)
    with pytest.raises(InputError, match="token id -1"):
        simulate.score([Transcript((1, -1), 9, answer=(1, 2, 3))], lookup, target)


def test_a_replay_stops_in_the_middle_of_a_request():
    answer = tuple(np.random.default_rng(0).integers(0, 50, 1_000_000).tolist())
    drafters = [Setting.of("adaptive", draft=length) for length in range(1, 65)]
    teams = []

    def stop(*_):
        raise KeyboardInterrupt

    with pytest.MonkeyPatch.context() as patch, reporting_to(stop):
        patch.setattr(simulate, "Team", lambda: teams.append(native_replay.Team()) or teams[-1])
        with pytest.raises(KeyboardInterrupt):
            simulate.score([Transcript((1,), len(answer), answer=answer)], drafters, Target(GENTLE))
    assert len(teams) == 64
    assert not any(team.played for team in teams)
