"""An engine that gives no logits can still be timed, and can still advise."""

import pytest

import workbench as wb
from tests.speculation.fakes import transcript
from workbench.chats.requests import write_transcripts
from workbench.core.errors import UnavailableError
from workbench.models import engines
from workbench.models.engine import Engine, LoadedModel, PassTimes


class Opaque(LoadedModel):
    can_roll_back, device, engine = True, "Metal", "opaque 1"

    def __init__(self, ctx):
        self.ctx = ctx

    def fill_to(self, depth):
        assert depth <= self.ctx

    def generation_ms(self, tokens):
        return 10.0

    def time_passes(self, sizes):
        return PassTimes([9.0 + size for size in sizes])

    def answer(self, prompt, most, ends, sampling=None):
        return (5, 6) * (most // 2)

    def close(self):
        pass


class OpaqueEngine(Engine):
    name = "opaque"
    version, describe = staticmethod(lambda: "1"), staticmethod(wb.model)

    def device(self):
        return "Metal"

    def load(self, ctx):
        return Opaque(ctx)


class Absent(OpaqueEngine):
    @staticmethod
    def version():
        raise UnavailableError("Install it.")


@pytest.fixture(autouse=True)
def table(monkeypatch):
    monkeypatch.setattr(engines, "ENGINES", (Absent, OpaqueEngine))


def test_the_first_installed_engine_times_generation(tiny):
    timed = wb.time_generation(tiny(), repeats=1)
    assert timed.select("tokens_per_s", "engine").rows() == [(100, "opaque 1")]


def test_advice_needs_no_logits_until_it_is_verified(tiny, tmp_path):
    path = tmp_path / "answers.jsonl"
    write_transcripts(path, [transcript([5, 6] * 4, [5, 6] * 6)], "tiny")
    options = {"model": tiny(), "drafters": ["prompt-lookup"]}
    advice = wb.advise(path, **options)
    assert advice.curve.pass_ms[0][:3] == pytest.approx([10, 11, 12], rel=0.01)
    assert "on Metal with opaque 1" in repr(advice)
    with pytest.raises(UnavailableError, match="opaque gives no logits"):
        wb.advise(path, verify=True, **options)


def test_with_no_engine_the_error_says_how_to_get_one(monkeypatch):
    monkeypatch.setattr(engines, "ENGINES", (Absent,))
    with pytest.raises(UnavailableError, match="Install it"):
        wb.time_generation("never/fetched")


def test_generation_is_refused_at_once_by_an_engine_without_logits(tiny, monkeypatch):
    monkeypatch.setattr(engines, "ENGINES", (OpaqueEngine,))
    monkeypatch.setattr(OpaqueEngine, "load", lambda *_: pytest.fail("It measured a curve."))
    with pytest.raises(UnavailableError, match="no logits"):
        wb.generate("a", model=tiny())
