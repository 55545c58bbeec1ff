import gc
import shutil
import sys

import numpy as np
import pytest

import workbench as wb
from tests.models import tiny
from workbench.core.errors import InputError, UnavailableError
from workbench.core.host import memory
from workbench.models import engines, footprint, llama
from workbench.models.llama import weights
from workbench.models.llama.session import LlamaSession

pytestmark = pytest.mark.usefixtures("llama_cpp")

PROMPT = list(b"to be or not to be")
ARCHITECTURES = ["llama", "mamba", "jamba"]


def close(these, those):
    return np.allclose(these, those, atol=0.05)


@pytest.fixture
def session(tiny_models):
    with LlamaSession(tiny_models["llama"], batch=8).load(32) as opened:
        yield opened


def test_batches_give_the_logits_of_single_steps(session):
    together = session.decode(PROMPT, logits="all")
    assert together.shape == (len(PROMPT), tiny.VOCAB_SIZE) and session.position == len(PROMPT)
    session.reset()
    assert close(np.concatenate([session.decode([token]) for token in PROMPT]), together)
    session.reset()
    assert close(session.decode(PROMPT), together[-1:])
    assert session.decode([1], logits="none").shape == (0, tiny.VOCAB_SIZE)


def test_truncating_forgets_the_tail(session):
    expected = session.decode(PROMPT, logits="all")
    assert session.truncate(5) and session.position == 5
    assert close(session.decode(PROMPT[5:], logits="all"), expected[5:])


@pytest.mark.parametrize("kind", ARCHITECTURES)
def test_a_checkpoint_can_be_returned_to_many_times(tiny_models, kind):
    with LlamaSession(tiny_models[kind]).load(64) as session:
        empty = session.checkpoint()
        session.decode(PROMPT)
        saved = session.checkpoint()
        expected = session.decode([1, 2, 3], logits="all")
        assert session.can_roll_back == (kind == "llama")
        assert session.truncate(len(PROMPT) + 1) == session.can_roll_back
        assert session.position == len(PROMPT) + (1 if session.can_roll_back else 3)
        for detour in ([9], [7, 7, 7, 7]):
            session.decode(detour)
            session.restore(saved)
            assert np.array_equal(session.decode([1, 2, 3], logits="all"), expected)
        session.restore(empty)
        assert not close(session.decode([1, 2, 3], logits="all"), expected)


def test_qwen35_undoes_a_short_draft_without_a_second_pass(tiny_models):
    session, other = LlamaSession(tiny_models["qwen35"]), LlamaSession(tiny_models["jamba"])
    session.undoes = other.undoes = 3
    with session.load(64), other.load(64):
        assert (session.undoes, other.undoes, session.can_roll_back) == (3, 0, False)
        expected = session.decode([*PROMPT, 1, 2, 3])
        session.reset()
        session.decode(PROMPT)
        session.decode([1, 2, 90, 91], logits="all")
        assert session.truncate(len(PROMPT) + 2) and close(session.decode([3]), expected)


def test_sequences_do_not_see_one_another(session):
    with LlamaSession(session.model, sequences=2).load(4) as both:
        both.step_sequences([1, 2])
        first, second = both.step_sequences([3, 3])
    assert close(session.decode([2, 3])[0], second) and not close(first, second)


@pytest.mark.parametrize(
    ("tokens", "complaint"),
    [
        ([tiny.VOCAB_SIZE], "outside the 259"),
        ([-1], "outside"),
        ([], "no tokens"),
        ("text", "not text"),
        ([1] * 31, "do not fit a context of 32"),
    ],
)
def test_bad_tokens_are_refused_and_change_nothing(session, tokens, complaint):
    session.decode([1, 2])
    with pytest.raises(InputError, match=complaint):
        session.decode(tokens)
    assert session.position == 2
    assert len(session.decode([1] * 30)) == 1


@pytest.mark.parametrize(
    ("name", "value"),
    [("ctx", 0), ("threads", 0), ("threads", 9999), ("batch", 0), ("gpu_layers", -2)],
)
def test_bad_settings_are_refused(tiny_models, name, value):
    settings = {"ctx": 8, name: value}
    ctx = settings.pop("ctx")
    with pytest.raises(InputError, match=f"{name} must be a whole number"):
        LlamaSession(tiny_models["llama"], **settings).load(ctx)


def test_a_session_says_where_it_would_run_and_loads_nothing(tiny_models, monkeypatch):
    monkeypatch.setattr(weights, "load", lambda *_: pytest.fail("loaded"))
    session = engines.session_for(tiny_models["llama"], {"gpu_layers": 0})
    assert str(session.provenance).startswith("measured here on CPU with llama-cpp-python 0.")
    assert (session.name, session.loaded, session.threads) == ("llama-cpp", False, 1)


def test_a_session_is_loaded_once_at_a_time_and_then_again_with_more_room(tiny_models):
    session = LlamaSession(tiny_models["llama"])
    with session.load(4):
        first = session.decode([1, 2])
        with pytest.raises(InputError, match="loaded already"):
            session.load(8)
    with session.load(1024):
        assert (session.ctx, session.position, session.batch) == (1024, 0, 512)
        assert close(session.decode([1, 2]), first)


def test_a_closed_session_says_so(session):
    session.close()
    session.close()
    for use in (lambda: session.decode([1]), session.reset, session.checkpoint):
        with pytest.raises(InputError, match="closed"):
            use()


def test_sessions_share_weights_until_the_last_closes(tiny_models):
    gc.collect()
    before = len(weights._loaded)
    first, second = (LlamaSession(tiny_models["mamba"]).load(8) for _ in range(2))
    assert len(weights._loaded) == before + 1
    first.close()
    assert np.isfinite(second.decode([1])).all()
    second.close()
    assert len(weights._loaded) == before


def test_it_prints_nothing(tiny_models, capfd):
    with LlamaSession(tiny_models["llama"]).load(8) as session:
        session.decode([1])
    assert "llama_" not in "".join(capfd.readouterr())


@pytest.mark.parametrize("kind", ARCHITECTURES)
def test_the_kv_estimate_is_what_llama_cpp_saves(tiny_models, llama_cpp, kind):
    with LlamaSession(tiny_models[kind]).load(512) as session:
        session.decode([1] * 512)
        actual = llama_cpp.llama_state_seq_get_size(session._context, 0)
    assert footprint.kv_bytes(session.model.metadata, 512) == pytest.approx(actual, rel=0.1)


def test_too_long_and_too_large_are_refused_before_loading(tiny_models, monkeypatch):
    model = tiny_models["llama"]
    monkeypatch.setattr(weights, "load", lambda *_: pytest.fail("loaded"))
    with pytest.raises(InputError, match="context of 4,096 tokens, not 5,000"):
        LlamaSession(model).load(5000)
    with pytest.raises(InputError, match="prompt has 4,096 tokens"):
        model.context_for(4096, 10)
    assert (model.context_for(100, 10), model.context_for(4090, 10)) == (110, 4096)
    monkeypatch.setattr(memory, "total_bytes", lambda: memory.SYSTEM_BYTES + model.size_bytes)
    with pytest.raises(UnavailableError, match="Pick a smaller model"):
        LlamaSession(model).load(4096)


def test_a_cut_off_file_is_refused(tiny_models, tmp_path):
    (tmp_path / "cut.gguf").write_bytes(tiny_models["llama"].path.read_bytes()[:-5000])
    with pytest.raises(InputError, match=r"cannot load cut: .*(corrupted|incomplete)"):
        LlamaSession(wb.model(tmp_path / "cut.gguf")).load(8)


def test_a_file_that_aborts_llama_cpp_leaves_us_running(tmp_path):
    path = tiny.tiny_llama(tmp_path / "experts.gguf", expert_used_count=5)
    with pytest.raises(InputError, match=r"trial run of experts failed: .*Abort"):
        LlamaSession(wb.model(path)).load(8)


def test_a_file_that_has_gone(tiny_models, tmp_path):
    model = wb.model(shutil.copy(tiny_models["llama"].path, tmp_path))
    model.path.unlink()
    with pytest.raises(InputError, match="Cannot read"):
        LlamaSession(model).load(8)


@pytest.mark.parametrize("kind", ARCHITECTURES)
def test_timing_gives_a_row_per_repeat(tiny_models, kind):
    frame = wb.time_generation(tiny_models[kind], repeats=2, tokens=3, depth=40)
    assert frame["prompt_tokens_per_s"].min() > 0
    assert frame.select("model", "repeat", "depth", "tokens", "source", "machine").rows() == [
        (kind, repeat, 40, 3, "measured", None) for repeat in range(2)
    ]
    assert (frame["ms_per_token"] * frame["tokens_per_s"]).to_list() == pytest.approx([1000] * 2)


def test_without_the_extra_nothing_is_downloaded(monkeypatch):
    monkeypatch.setitem(sys.modules, "llama_cpp", None)
    monkeypatch.setattr(engines, "ENGINES", engines.ENGINES[:1])
    monkeypatch.setattr(llama, "library", llama.library.__wrapped__)
    monkeypatch.setattr("workbench.text.hub.download", lambda *_: pytest.fail("downloaded"))
    with pytest.raises(
        UnavailableError, match=r"llama-cpp-python, which is not installed.*llama\]"
    ):
        wb.time_generation()


def test_a_file_cut_short_between_passes_is_an_error(tiny_models, tmp_path):
    path = shutil.copy(tiny_models["llama"].path, tmp_path / "copy.gguf")
    with LlamaSession(wb.model(path)).load(32) as session:
        session.decode(PROMPT)
        path.write_bytes(b"GGUF")
        with pytest.raises(InputError, match="cut short"):
            session.decode([1])


def test_generate_spares_qwen35_the_second_pass_and_writes_the_same(tiny_models):
    asked = {"model": tiny_models["qwen35"], "engine": "llama-cpp", "max_tokens": 24}
    plain = wb.generate("to be", drafter="none", **asked)
    for length, replays in ((3, False), (12, True)):
        wrong = wb.drafter(lambda _, most: [7] * most, draft=length)
        made = wb.generate("to be", drafter=wrong, **asked)
        assert made.token_ids == plain.token_ids and made.drafted > made.accepted
        assert (made.trace["replayed"].sum() > 0) == replays
