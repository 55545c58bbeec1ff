"""MLX as an engine, on tiny random models of each kind of cache."""

import numpy as np
import pytest

import workbench as wb
from tests.models.tiny_mlx import KINDS, write_model
from workbench.core.errors import InputError, WorkbenchWarning
from workbench.models import engines
from workbench.models.measure_curve import measure_curve
from workbench.models.session import PassTimes

mlx_lm = pytest.importorskip("mlx_lm")


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    root = tmp_path_factory.mktemp("mlx")
    return {kind: write_model(root / kind, kind) for kind in KINDS}


@pytest.mark.parametrize("kind", KINDS)
def test_truncation_and_checkpoints_bring_back_the_same_logits(folders, kind):
    with engines.session_for(folders[kind], {"engine": "mlx"}).load(64) as session:
        session.read_prompt(range(20))
        start, expected = session.checkpoint(), session.decode([5, 6, 7], logits="all")
        session.restore(start)
        session.generation_ms(12)
        session.time_passes([9, 1])
        session.decode([5, 90, 91, 92], logits="all")
        if not session.truncate(21):
            assert kind == "mamba"
            session.restore(start)
            session.decode([5])
        found = np.concatenate([session.decode([6]), session.decode([7])])
        assert found == pytest.approx(expected[1:], abs=1e-4)
        assert session.truncate(10) == (kind in ("llama", "mixtral"))


def test_a_session_answers_as_mlx_lm_does_each_time_that_it_is_loaded(folders):
    network, tokenizer = mlx_lm.load(str(folders["llama"]))
    expected = [step.token for step in mlx_lm.stream_generate(network, tokenizer, [1, 2, 3], 8)]
    session = engines.session_for(folders["llama"], {"engine": "mlx"})
    for _ in range(2):
        with session.load(16):
            assert list(session.answer([1, 2, 3], 8, session.model.end_tokens)) == expected
        with pytest.raises(InputError, match="closed"):
            session.answer([1, 2, 3], 8, ())


@pytest.mark.parametrize("kind", KINDS)
def test_a_folder_says_what_it_holds(folders, kind):
    model = engines.describe(folders[kind], "mlx")
    assert (model.format, model.path, model.quantisation) == ("mlx", folders[kind], "MLX")
    assert (model.context_length, model.vocab_size, model.end_tokens) == (2048, 257, {256})
    assert (model.rolls_back, model.has_experts) == (kind != "mamba", kind == "mixtral")


def test_an_architecture_that_is_not_converted_goes_to_mlx(folders):
    with pytest.warns(WorkbenchWarning, match="MLX ignores threads"):
        assert engines.session_for(folders["mamba"], {"threads": 1}).name == "mlx"
    assert wb.model(folders["mamba"]).format == "mlx"


def test_a_curve_knows_the_head_start_of_mlx_lms_own_loop(folders, monkeypatch):
    with engines.session_for(folders["llama"], {"engine": "mlx"}).load(32) as session:
        assert 0 < session.overlap() <= 1 and session.position == 0
        monkeypatch.setattr(session, "generation_ms", lambda _: 8.8)
        monkeypatch.setattr(session, "time_passes", lambda sizes: PassTimes([10.0] * len(sizes)))
        assert measure_curve(session, [8], 2, 1).overlap == pytest.approx(0.88)


def test_freed_buffers_do_not_pile_up(folders, monkeypatch):
    import mlx.core as mx

    monkeypatch.setattr("workbench.models.mlx.session._EMPTY_POOL_EVERY", 8)
    with engines.session_for(folders["llama"], {"engine": "mlx"}).load(16) as session:
        mx.eval(mx.arange(2**21))
        mx.synchronize()
        assert mx.get_cache_memory() >= 2**23
        session.read_prompt([5] * 10)
        assert mx.get_cache_memory() < 2**22
