"""Measuring a curve, and keeping it, in an engine whose costs are known."""

import random

import numpy as np
import pytest

from tests.models.opaque import Opaque
from workbench.chats.transcript import Transcript
from workbench.core.host import conditions
from workbench.core.settings import quick_mode
from workbench.models.measure_curve import curve_for, stored_curve, without_drift
from workbench.models.model import Model

pytestmark = pytest.mark.filterwarnings("ignore::workbench.core.errors.WorkbenchWarning")


def answered(prompt, answer):
    return Transcript((1,) * prompt, answer, answer=(2,) * answer)


def test_a_curve_spans_the_depths_of_the_transcripts():
    session = Opaque(Model("fake", {}, 0))
    curve = curve_for(session, [answered(100, 200), answered(500, 200)])
    assert curve.depths == (100, 367, 635) and not session.loaded
    assert curve.pass_ms[0] == pytest.approx(range(10, 75))
    assert str(curve.provenance) == "measured here on Metal with opaque 1"


def test_it_reaches_the_largest_pass_asked_for_that_an_answer_could_hold():
    with quick_mode(True), Opaque(Model("fake", {}, 0)).load(64) as session:
        sizes = [curve_for(session, [answered(8, 30)], most).largest_batch for most in (0, 20, 99)]
        assert sizes == [9, 20, 29] and session.loaded


def test_a_very_deep_chat_is_timed_at_a_depth_that_is_worth_filling():
    assert curve_for(Opaque(Model("fake", {}, 0)), [answered(50_000, 10)]).depths == (8192 - 9,)


@pytest.mark.parametrize(
    ("owner", "name", "changed"),
    [
        (Opaque, "version", staticmethod(lambda: "2")),
        (Opaque, "device", "CPU"),
        (conditions, "power", lambda: ("mains", "low")),
    ],
)
def test_a_stored_curve_serves_only_where_it_was_timed(
    tiny_models, empty_cache, monkeypatch, owner, name, changed
):
    monkeypatch.setattr(conditions, "power", lambda: ("mains", "normal"))
    session = Opaque(tiny_models["llama"])
    assert stored_curve(session) == stored_curve(session) and session.loads == 1
    monkeypatch.setattr(owner, name, changed)
    stored_curve(session)
    assert session.loads == 2


def test_a_cliff_survives_drift_and_outliers():
    truth = np.array([[10.0 + size + 15 * (size > 8) for size in range(1, 25)]]) * [[1], [1.3]]
    chance, samples = random.Random(0), []
    for row in (0, 1) * 3:
        for size in chance.sample(range(1, 25), 24):
            drift = 1 + 0.25 * np.sin(len(samples) / 7.64)
            stall = 4 if len(samples) == 50 else 1
            samples.append((row, size, truth[row, size - 1] * drift * stall))
    found = without_drift(samples)
    shape_error = np.abs(np.log(found / truth) - np.log(found / truth).mean(axis=1, keepdims=True))
    assert np.median(shape_error) < 0.03
    assert (found[:, 8] / found[:, 7]).tolist() == pytest.approx([34 / 18] * 2, rel=0.1)
