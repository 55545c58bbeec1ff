"""The choice of an engine. One that gives no logits can still be timed, and can still advise."""

import pytest

import workbench as wb
from tests.models.opaque import Opaque
from workbench.chats.transcript import Transcript, write_transcripts
from workbench.core.errors import InputError, UnavailableError
from workbench.models import engines


class Absent(Opaque):
    name = "llama-cpp"

    @staticmethod
    def version():
        raise UnavailableError("Install it.")


@pytest.fixture(autouse=True)
def table(monkeypatch):
    monkeypatch.setattr(engines, "ENGINES", (Absent, Opaque))


@pytest.fixture
def model(tiny_models):
    return tiny_models["llama"]


def test_the_first_installed_engine_times_generation(model):
    timed = wb.time_generation(model, repeats=1)
    assert timed.select("tokens_per_s", "engine").rows() == [(100, "opaque 1")]


@pytest.mark.parametrize("name", ["llama-cpp", "llama.cpp", " Llama_cpp ", "llama-cpp-python"])
def test_a_named_engine_is_not_replaced_by_another(model, name):
    with pytest.raises(UnavailableError, match="Install it"):
        wb.time_generation(model, engine=name)


@pytest.mark.parametrize(
    ("mistake", "complaint"),
    [
        ({"engine": "vllm"}, "The engines are llama-cpp, opaque"),
        ({"thread": 2}, "Did you mean threads"),
        ({"temperature": 1}, "no argument 'temperature'"),
        ({"repeats": 0}, "repeats must be"),
    ],
)
def test_a_mistake_is_refused_before_a_model_is_sought(mistake, complaint):
    with pytest.raises(InputError, match=complaint):
        wb.time_generation("no such model", **mistake)


def test_advice_needs_no_logits_until_it_is_verified(model, tmp_path):
    path = tmp_path / "answers.jsonl"
    write_transcripts(path, [Transcript((5, 6) * 4, 12, answer=(5, 6) * 6)], "tiny")
    options = {"model": model, "drafters": ["prompt-lookup"]}
    advice = wb.advise(path, **options)
    assert advice.curve.pass_ms[0][:3] == pytest.approx([10, 11, 12], rel=0.01)
    assert "on Metal with opaque 1" in repr(advice)
    with pytest.raises(UnavailableError, match="opaque gives no logits"):
        wb.advise(path, verify=True, **options)


def test_with_no_engine_the_error_says_how_to_get_one(model, monkeypatch):
    monkeypatch.setattr(engines, "ENGINES", (Absent,))
    with pytest.raises(UnavailableError, match="Install it"):
        wb.time_generation("no such model")
    assert engines.describe(model.path, "llama-cpp").name == "llama"


def test_generation_is_refused_at_once_by_an_engine_without_logits():
    with pytest.raises(UnavailableError, match="no logits"):
        wb.generate("a", model="no such model")
