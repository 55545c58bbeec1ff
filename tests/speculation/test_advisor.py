"""Predictions, intervals and verdicts, on inputs whose right answer is known."""

import dataclasses
import re

import numpy as np
import polars as pl
import pytest

import workbench as wb
from tests.speculation.fakes import EAGER, GENTLE, FakeSession, knowing, reciting, transcript
from workbench.core.errors import InputError
from workbench.core.provenance import TYPED
from workbench.core.statistics import estimate
from workbench.models.curve import VerifyCurve
from workbench.plot import speculation_figures
from workbench.speculation.advisor.ranking import Check, Forecast, with_measurements
from workbench.speculation.drafters.running import Target
from workbench.speculation.drafters.setting import Setting
from workbench.speculation.runs import simulate
from workbench.speculation.runs.comparison import Comparison
from workbench.speculation.runs.loop import Step
from workbench.speculation.runs.pinned import run_pinned

PASSAGE = list(range(100, 200))
EDITED = transcript([*PASSAGE, 1], [7 if token % 19 == 0 else token for token in PASSAGE], "<edit>")


def step(depth, drafted):
    return Step(depth, [0] * drafted, 0, 1, 0, None, 0, 0, 0, 0, 0)


def test_costs_are_interpolated_between_depths_and_charged_for_a_change_of_size():
    curve = VerifyCurve((100, 200), ((10, 30), (20, 50)))
    assert curve.cost_ms([1, 2, 2, 1], [0, 150, 999, 125]).tolist() == [10, 40, 50, 12.5]
    steps = [step(0, drafted) for drafted in (0, 1, 1, 0, 0)]
    resizing = dataclasses.replace(curve, resize_ms=1)
    assert simulate.predicted_ms(steps, resizing) == 10 + 30 + 29 + 11 + 10
    with pytest.raises(InputError, match="curve ends at 2"):
        simulate.predicted_ms([step(0, 2)], curve)


def test_a_stall_in_a_replay_is_not_charged_to_the_drafter():
    steps = [step(0, 0)._replace(draft_ms=ms) for ms in (1, 1, 500)]
    assert simulate.predicted_ms(steps, GENTLE) == 3 * (10 + 1)


@pytest.mark.parametrize("rolls_back", [True, False])
def test_arms_that_take_turns_do_what_the_replay_predicts(rolls_back):
    text = [*EDITED.prompt, *EDITED.answer]

    class Watched(FakeSession):
        def decode(self, tokens, **options):
            assert [*self.tokens, tokens[0]] == text[: self.position + 1]
            return super().decode(tokens, **options)

    # The model disagrees with every token, and the pinned run must not care.
    session = Watched(reciting([]), rolls_back=rolls_back)
    arms = [Setting.of(name, **settings) for name, settings in ({"none": {}} | EAGER).items()]
    target = Target(dataclasses.replace(GENTLE, replays=not rolls_back))
    runs = run_pinned(session, [EDITED], {"<edit>": arms}, target, repeats=2)
    forecast = Forecast([EDITED], arms, target)
    predicted = forecast.ranking
    counts = ["drafter", *simulate.COUNTS]
    assert (
        runs.select(counts)
        .unique()
        .sort("drafter")
        .equals(predicted.select(counts).sort("drafter"))
    )
    assert len(runs) == 2 * len(arms)
    parts = pl.sum_horizontal("draft_ms", "verify_ms", "sample_ms", "rollback_ms")
    assert runs.select((parts <= pl.col("total_ms")).all()).item()
    checked = with_measurements(forecast, Check(runs, forecast))
    for figure in (
        speculation_figures.comparison(runs),
        speculation_figures.predictions(checked),
        speculation_figures.ranking(checked),
    ):
        assert predicted["drafter"][0] in figure.to_json()
        assert "<edit>" not in figure.to_plotly_json().__repr__().replace("'alt'", "")


def runs_of(**times):
    rows = [
        {"drafter": name, "repeat": repeat, "total_ms": float(ms), "tokens_per_s": 1000 / ms}
        for name, series in times.items()
        for repeat, ms in enumerate(series)
    ]
    same = {"model": "m", "workload": "w", "settings": "", "state": "isolated", "stage": None}
    same |= dict.fromkeys(("tokens", "steps", "drafted", "accepted", "draft_ms", "draft_share"), 1)
    return pl.DataFrame([row | same | TYPED.cells() for row in rows])


def test_pairing_by_repeat_sees_a_small_gain_through_drift():
    runs = runs_of(none=[100, 200, 150], steady=[95, 190.2, 142.4], noisy=[90, 210, 140])
    verdict = Comparison(runs).verdict()
    assert "steady runs at 1.053× (1.050 to 1.055), beyond noise" in verdict
    assert verdict.endswith("within noise.")
    assert "too few repeats" in Comparison(runs_of(none=[2], other=[1])).verdict()
    with pytest.raises(InputError, match="choose from none, steady, noisy"):
        Comparison(runs).summary(against="absent")


@pytest.mark.parametrize("repeats", [3, 20])
def test_an_interval_covers_the_truth_19_times_in_20(repeats):
    samples = np.exp(np.random.default_rng(0).normal(0, 0.1, (3000, repeats)))
    found = [estimate(row).columns("x") for row in samples]
    assert np.mean([one["x_low"] < 1 < one["x_high"] for one in found]) == pytest.approx(
        0.95, abs=0.012
    )


def test_a_verdict_gives_the_flags_or_says_that_there_are_none():
    oracle = knowing([*EDITED.prompt, *EDITED.answer])
    advice = wb.advise(EDITED, curve=GENTLE, drafters=[oracle, "ngram-simple"])
    verdict = advice.verdicts["<edit>"]
    assert re.search(r"oracle draft=\d+ is predicted", verdict)
    assert "No llama-server flag produces that" in verdict
    assert f" {advice.drafter('ngram-simple').server_flags}`" in verdict
    two = wb.advise([EDITED, transcript([1], PASSAGE)], curve=GENTLE, drafters=["ngram-simple"])
    assert "&lt;edit&gt;" in two._repr_html_()


def test_a_replayed_answer_shows_each_character_over_its_bytes():
    chat = [{"role": role, "content": "A 🦜, a 🦜 and a 🦜."} for role in ("user", "assistant")]
    advice = wb.advise({"mine": [chat]}, curve=GENTLE, drafters=["suffix"])
    assert len(re.findall(r'wb-over"[^>]*> ?🦜<', advice.show("mine", "suffix"))) == 3


@pytest.mark.filterwarnings("ignore:The static cache seems")
@pytest.mark.parametrize(
    ("corpus", "says"), [(PASSAGE, "cache earns"), (PASSAGE[::-1], "does not earn")]
)
def test_it_says_whether_a_static_cache_earns_its_keep(corpus, says):
    cache = wb.build_cache(np.array(corpus * 2))
    advice = wb.advise(
        transcript([1], PASSAGE), curve=GENTLE, drafters=["ngram-cache"], static=cache
    )
    assert says in advice.static_verdict
    assert "ms to load" in advice.static_verdict
    flags = advice.ranking.filter("uses_static")["server_flags"].drop_nulls().unique().item()
    assert flags == f"--spec-type ngram-cache --lookup-cache-static {cache.path}"


def test_a_drafter_that_the_curve_cannot_price_is_not_dropped_in_silence():
    with pytest.raises(InputError, match="ngram-mod drafts up to 64 tokens"):
        wb.advise(EDITED, curve=[1, 2], drafters=wb.drafter("ngram-mod"))
    assert wb.advise(EDITED, curve=[1, 2]).ranking["drafter"].n_unique() == len(
        ["none", *EAGER, "workbench serve"]
    )


class Follower:
    """Drafts the token that last followed the newest one."""

    def __init__(self):
        self.next, self.last = {}, None

    def append(self, tokens):
        for token in tokens:
            self.next[self.last], self.last = token, token

    def draft(self, most):
        return np.array([self.next[self.last]]) if self.last in self.next else None


def test_python_drafters_compete_as_functions_objects_and_classes():
    mine = Follower()
    given = [mine, Follower, lambda history, _: [history[-1] + 1], lambda *_: []]
    advice = wb.advise([EDITED, EDITED], curve=GENTLE, drafters=given)
    accepted = dict(advice.best.select("drafter", "accepted").rows())
    assert accepted["Follower"] == accepted["Follower #2"] > 80
    assert accepted["<lambda>"] > 80
    assert accepted["<lambda> #2"] == 0
    assert mine.next == {}


@pytest.mark.parametrize("guess", ["abc", [1.5], [-1], 7])
def test_a_python_drafter_must_return_token_ids(guess):
    with pytest.raises(InputError, match="must return a list of token ids"):
        wb.advise(EDITED, curve=GENTLE, drafters=lambda *_: guess)


def test_a_warm_servers_real_run_meets_the_requests_that_its_forecast_met():
    other = list(range(200, 260))
    # The last answer repeats one of another workload, which only a server has seen.
    texts = [transcript([1, 2], PASSAGE, "a"), transcript([3, 4], other, "b")]
    texts += [transcript([5, 6], other, "a")]
    arms = [Setting.of("none"), Setting.of("ngram-mod", state="server", **EAGER["ngram-mod"])]
    target, columns = Target(GENTLE), ["workload", "drafter", *simulate.COUNTS]
    runs = run_pinned(FakeSession(reciting([])), texts, {"a": arms, "b": arms}, target, repeats=2)
    predicted = Forecast(texts, arms, target).ranking
    assert predicted.filter(workload="a", drafter="ngram-mod")["accepted"].item() > 0
    assert set(runs[columns].rows()) == set(predicted[columns].rows())
