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
from workbench.models.session import PassTimes

pytestmark = pytest.mark.filterwarnings("ignore::workbench.core.errors.WorkbenchWarning")


def answered(prompt, answer):
    return Transcript((1,) * prompt, answer, answer=(2,) * answer)


def test_a_curve_spans_the_depths_of_the_transcripts():
    session = Opaque(Model("fake", {}, 0))
    curve = curve_for(session, [answered(100, 200), answered(500, 200)])
    assert curve.depths == (100, 367, 635) and not session.loaded
    assert curve.pass_ms[0] == pytest.approx(range(10, 75))
    words = "measured here (most sizes past 17 are interpolated) on Metal with opaque 1"
    assert str(curve.provenance) == words


def test_it_reaches_the_largest_pass_asked_for_that_an_answer_could_hold():
    with quick_mode(True), Opaque(Model("fake", {}, 0)).load(64) as session:
        sizes = [curve_for(session, [answered(8, 30)], most).largest_batch for most in (0, 20, 99)]
        assert sizes == [9, 20, 29] and session.loaded


class Slow(Opaque):
    """As a 27B model on a laptop, where attention grows with the depth."""

    spent_ms = 0

    def fill_to(self, depth):
        self.depth = depth

    def time_passes(self, sizes):
        times = [self.cost(size, self.depth) for size in sizes]
        self.spent_ms += sum(times)
        return PassTimes(times)

    @staticmethod
    def cost(size, depth):
        return 150 + 12 * size + depth * (2 + size) / 1000


def test_a_slow_models_curve_is_as_long_and_keeps_to_its_time():
    session = Slow(Model("fake", {}, 0))
    curve = curve_for(session, [answered(100, 100)], seconds=40)
    expected = [Slow.cost(size, curve.depths[0]) for size in range(1, 66)]
    assert curve.pass_ms[0] == pytest.approx(expected, rel=0.01)
    assert "past 9 are interpolated" in str(curve.provenance) and session.spent_ms < 45_000


def test_an_agents_depth_is_timed_if_there_is_time_and_else_estimated():
    deep = [answered(20_000, 100)]
    assert curve_for(Opaque(Model("fake", {}, 0)), deep).depths[0] >= 20_000
    curve = curve_for(Slow(Model("fake", {}, 0)), deep)
    assert curve.depths[-2] < 6000 and "estimated past a depth" in str(curve.provenance)
    expected = [Slow.cost(size, 20_100) for size in (1, 4, 65)]
    assert curve.cost_ms([1, 4, 65], [20_100] * 3) == pytest.approx(expected, rel=0.01)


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
