"""Adaptive's weights: how they are fitted, and its speed targets in simulation, with no clock."""

import itertools
import json

import numpy as np
import polars as pl
import pytest

from data.make import adaptive_weights, public_answers
from tests.speculation.fakes import GENTLE, RELEASED_CURVE
from workbench.chats import workloads
from workbench.models.curve import VerifyCurve
from workbench.speculation.advisor.candidates import Entrants
from workbench.speculation.advisor.ranking import Forecast
from workbench.speculation.drafters.adaptive import Adaptive
from workbench.speculation.drafters.running import Target
from workbench.speculation.drafters.setting import Setting

RECORDED_CPU = VerifyCurve.from_json(RELEASED_CURVE.read_text())
CURVES = {
    "recorded CPU": RECORDED_CPU,
    "nearly flat": [10 + 0.05 * drafted for drafted in range(65)],
    "cliff after 8": [(10 + 0.2 * drafted) * (1 + (drafted >= 8)) for drafted in range(65)],
}
FITTED, UNFITTED = adaptive_weights.small_model_answers()


@pytest.mark.slow
@pytest.mark.parametrize("name", CURVES)
def test_it_meets_its_targets_on_prompts_that_it_was_not_fitted_on(name):
    curve = VerifyCurve.of(CURVES[name])
    every = Entrants.of().candidates(curve, None, max(len(one.answer) for one in UNFITTED))
    ranking = Forecast(UNFITTED, [*every, Setting.of("ceiling")], Target(curve)).ranking
    means = ranking.group_by("drafter", "settings").agg(
        pl.col("predicted_speedup").log().mean().exp()
    )
    means = {(drafter, settings): mean for drafter, settings, mean in means.rows()}
    ours, ceiling = means.pop(("adaptive", "")), means.pop(("ceiling", ""))
    assert ranking.filter(drafter="adaptive")["predicted_speedup"].min() >= 0.98
    assert ours >= 1.15 * max(means["ngram-cache", "draft=3"], means["ngram-cache", ""])
    assert max(means.values()) <= ours < ceiling


def chances_and_hits(start=None):
    seen = []
    for request in UNFITTED:
        with Adaptive(GENTLE, start=start) as drafter:
            drafter.append(request.prompt + request.answer[:1])
            for token in request.answer[1:]:
                seen += [(p, guess == token) for guess, p in zip(*drafter.guesses(1), strict=True)]
                drafter.append(token)
    return np.array(seen).T


def test_its_chances_are_calibrated_on_prompts_that_it_was_not_fitted_on():
    chances, hits = chances_and_hits()
    for low, high in itertools.pairwise((0, 0.3, 0.7, 0.95, 1)):
        band = (chances > low) & (chances <= high)
        assert chances[band].mean() == pytest.approx(hits[band].mean(), abs=0.1)


def surprise(start=None):
    chances, hits = chances_and_hits(start)
    return -np.log(np.where(hits, chances, 1 - chances) + 1e-6).mean(), hits.mean()


def test_fitting_learns_about_as_much_as_the_stored_weights_know():
    lessons = [[adaptive_weights.Lesson(None, [[one] for one in FITTED])]]
    stored, refitted = surprise(), surprise(adaptive_weights.fit(lessons, epochs=2))
    assert refitted == pytest.approx(stored, abs=0.03)


def test_fitting_sees_nothing_that_it_is_judged_on(small, tmp_path):
    for name, model in public_answers.MODELS.items():
        rows = [{"question_id": number, "turns": [f"text {number}"] * 2} for number in (3, 4)]
        answers = [row | {"choices": [row]} for row in rows]
        for part, content in (("question", rows), (model, answers)):
            (tmp_path / f"{name}-{part}.jsonl").write_text("\n".join(map(json.dumps, content)))
    ours, *large = (
        [one for turns in versions[0].conversations for one in turns]
        for versions in adaptive_weights.tuning_lessons(tmp_path, [small])
    )
    assert {small.decode(one.answer) for each in large for one in each} == {"text 3"}
    assert ours == FITTED
    assert not {one.prompt for one in FITTED} & {one.prompt for one in UNFITTED}
    tuning, held_out = (
        {str(one.messages) for group in workloads.built_in(split).values() for one in group}
        for split in ("tuning", "held-out")
    )
    assert not tuning & held_out
