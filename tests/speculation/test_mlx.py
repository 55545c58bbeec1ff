"""MLX as an engine, on tiny random models of each kind of cache and once on the default model."""

import pytest

import workbench as wb
from tests.models.tiny_mlx import KINDS, write_model
from tests.speculation.fakes import EAGER, knowing
from workbench.core.errors import InputError, WorkbenchWarning
from workbench.models import engines, locate
from workbench.models.sampling import Sampling

mlx_lm = pytest.importorskip("mlx_lm")
mx = pytest.importorskip("mlx.core")
pytestmark = pytest.mark.filterwarnings("ignore::workbench.core.errors.WorkbenchWarning")

PROMPT = "one two three, one two three, one two"


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    root = tmp_path_factory.mktemp("mlx")
    return {kind: write_model(root / kind, kind) for kind in KINDS}


def plain_ids(folder, count):
    """By mlx-lm's own loop."""
    model, tokenizer = mlx_lm.load(str(folder))
    return [step.token for step in mlx_lm.stream_generate(model, tokenizer, PROMPT, count)]


@pytest.mark.parametrize("kind", KINDS)
def test_rejected_guesses_leave_no_trace_in_any_kind_of_cache(folders, kind):
    plain = plain_ids(folders[kind], 40)
    text = [*wb.tokenizer(folders[kind]).encode(PROMPT).tolist(), *plain]

    def half_right(history, most):
        return [min(token, 255) for token in knowing(text, len(history) % 4)(history, most)]

    made = wb.generate(PROMPT, model=folders[kind], engine="mlx", drafter=half_right, max_tokens=40)
    assert made.token_ids == plain and 0 < made.accepted < made.drafted
    assert made.engine.startswith("mlx 0.")
    rolls_back = engines.describe(folders[kind], "mlx").rolls_back
    assert rolls_back == (kind != "mamba") == (made.trace["replayed"].sum() == 0)


@pytest.mark.parametrize("name", EAGER)
def test_every_drafter_samples_the_plain_ids(folders, name):
    asked = {"model": folders["llama"], "engine": "mlx", "max_tokens": 40}
    asked |= {"temperature": 0.8, "top_k": 2, "seed": 3}
    plain = wb.generate(PROMPT, drafter="none", **asked).token_ids
    assert wb.generate(PROMPT, drafter=wb.drafter(name, **EAGER[name]), **asked).token_ids == plain


def test_lm_studios_folder_is_listed_timed_and_advised_by_name(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    name = "someone/tiny-4bit"
    write_model(tmp_path / ".lmstudio/models" / name, "gemma3_text", quantised=True)
    listed = wb.find_models().filter(name=name)
    assert listed.select("held_by", "quantisation").rows() == [("LM Studio", "MLX 4-bit")]
    assert wb.time_generation(name, repeats=1, tokens=4, depth=16)["engine"][0].startswith("mlx")
    options = {"max_tokens": 24, "drafters": ["adaptive", "suffix"], "verify": True, "repeats": 1}
    assert "mlx" in repr(wb.advise({"mine": [PROMPT]}, model=wb.model(name), **options))
    with pytest.warns(WorkbenchWarning, match="reads no MLX model"):
        wb.survey_machine(name, parts=[])
    with pytest.raises(InputError, match="is an MLX model"):
        locate.gguf_model(name)


def test_what_mlx_cannot_run_is_refused_by_name(tmp_path, tiny):
    with pytest.raises(InputError, match="GGUF, which MLX does not read"):
        wb.generate("a", model=tiny().path, engine="mlx")
    folder = write_model(tmp_path / "odd")
    (folder / "config.json").write_text('{"model_type": "unheard_of"}')
    with pytest.raises(InputError, match=r"MLX cannot load odd: .*unheard_of"):
        wb.generate("a", model=folder, drafter="none")
    (folder / "model.safetensors").rename(folder / "model-00001-of-00002.safetensors")
    with pytest.raises(InputError, match="lacks some or all of its safetensors"):
        wb.generate("a", model=folder, engine="mlx")


def test_a_stream_gives_mlx_lms_text_and_can_be_dropped_halfway(folders):
    model, tokenizer = mlx_lm.load(str(folders["llama"]))
    shared = wb.drafter("adaptive", state="shared")
    next(wb.stream_mlx(model, tokenizer, PROMPT, drafter=shared))
    pieces = list(wb.stream_mlx(model, tokenizer, PROMPT, drafter=shared, max_tokens=60))
    assert len(pieces) > 1 and "".join(pieces) == mlx_lm.generate(
        model, tokenizer, PROMPT, max_tokens=60
    )
    with pytest.raises(InputError, match="empty"):
        wb.stream_mlx(model, tokenizer, [])


def test_the_three_lines_of_the_docs(folders, capsys):
    from tests.speculation.test_draft_model import documented

    exec(documented("stream_mlx"), {"name": str(folders["llama"]), "prompt": PROMPT})
    assert capsys.readouterr().out.strip()


@pytest.mark.model
def test_the_default_model_gives_the_plain_ids():
    engine = engines.session_for(None, {"engine": "mlx"})
    asked = {"chat": False, "max_tokens": 12, "drafter": "prompt-lookup"}
    made = wb.generate(PROMPT, model=engine.model, **asked)
    with engine.load(64) as loaded:
        plain = loaded.answer(engine.model.prompt_tokens(PROMPT).tolist(), 12, (), Sampling(0))
    assert tuple(made.token_ids) == plain and made.accepted > 3 and "three" in made.text
