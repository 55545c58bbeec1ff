import json

import numpy as np
import pytest

import workbench as wb
from tests.drafting.reference import ReferenceDrafter, reference_replay
from tests.support import run_cli
from workbench.core.errors import InputError
from workbench.core.provenance import MEASURED_DRAFTING, Provenance
from workbench.study import replay


@pytest.fixture
def ids(tmp_path):
    path = tmp_path / "ids.npy"
    np.save(path, np.random.default_rng(0).zipf(1.6, 20_000) % 500)
    return path


def test_stages_take_turns_at_each_size(ids):
    runs = wb.benchmark(ids, sizes_mb=[0, 0.02, 5], stages=["nocopy", "tuned"], ctx=512, repeats=2)
    assert runs["stage"].to_list() == ["nocopy", "tuned"] * 6
    assert runs["static_mb"].unique(maintain_order=True).to_list() == [0, 0.02, 0.064]
    assert runs.select("static_mb", "drafted", "accepted").n_unique() == 3
    assert ((runs["file_bytes"] > 0) == (runs["static_mb"] > 0)).all()
    assert ((runs["static_bytes"] > 0) == (runs["static_mb"] > 0)).all()
    assert runs["peak_mb"].is_null().all()
    assert Provenance.of(runs) == MEASURED_DRAFTING


def test_stages_run_backwards_in_alternate_rounds(ids, monkeypatch):
    order, once = [], replay.replay_once
    monkeypatch.setattr(replay, "replay_once", lambda s, *rest: order.append(s) or once(s, *rest))
    runs = wb.benchmark(ids, sizes_mb=[0], stages=["precheck", "tuned"], ctx=512, repeats=2)
    assert order == ["precheck", "tuned", "tuned", "precheck"]
    assert runs["stage", "repeat"].rows() == [(s, n) for n in (0, 1) for s in order[:2]]


def test_corpora_by_name_give_the_counts_that_each_gives_alone(ids):
    corpora = {"forwards": ids, "backwards": np.load(ids)[::-1]}
    options = {"stages": "tuned", "ctx": 512, "repeats": 1}
    both = wb.benchmark(corpora, sizes_mb=iter([0, 1]), **options)
    for name, source in corpora.items():
        own, alone = both.filter(corpus=name), wb.benchmark(source, sizes_mb=[0, 1], **options)
        assert own["drafted", "accepted"].equals(alone["drafted", "accepted"])
        assert set(own["corpus_hash"]) == {wb.corpus(source).content_hash}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"text": {"long": np.arange(999), "other": np.arange(999)}}, "under each name"),
        ({"draft": 0}, "draft must be"),
        ({"sizes_mb": []}, "sizes_mb must list"),
        ({"sizes_mb": [0, -1]}, "positive number"),
        ({}, "too short"),
    ],
)
def test_a_mistake_is_found_before_anything_is_timed(ids, monkeypatch, options, cause):
    monkeypatch.setattr(replay, "replay_once", lambda *_: pytest.fail("timed"))
    with pytest.raises(InputError, match=cause):
        wb.benchmark({"long": ids, "short": np.arange(600)}, ctx=512, **options)


def test_peak_memory_leaves_out_this_process(ids):
    ballast = np.ones(400_000_000, np.uint8)
    runs = wb.benchmark(ids, sizes_mb=[1], stages="tuned", ctx=512, repeats=1, peak_memory=True)
    assert 0 < runs["peak_mb"].item() < ballast.nbytes / 1e6


def test_the_command_prints_only_json(ids):
    run = run_cli("replay", ids, "--stage", "precheck,tuned", "--ctx", 256, "--draft", 3, "--json")
    rows = json.loads(run.stdout)
    expected = reference_replay(ReferenceDrafter(), np.load(ids).tolist(), 256, 3)
    assert [row["stage"] for row in rows] == ["precheck", "tuned"]
    for row in rows:
        assert (row["steps"], row["drafted"], row["accepted"]) == expected
        assert {"us_per_drafted", "merge_ms", "load_ms", "cache_bytes"} <= row.keys()


def test_drafting_nothing_gives_null_and_not_a_division_by_zero(tmp_path):
    np.save(tmp_path / "ids.npy", np.arange(100))
    (row,) = json.loads(run_cli("replay", tmp_path / "ids.npy", "--ctx", 10, "--json").stdout)
    assert (row["drafted"], row["us_per_drafted"]) == (0, None)


def test_a_cache_of_the_replayed_text_draws_a_warning(ids):
    assert "flatters" in run_cli("replay", ids, "--corpus", ids).stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--stage", "fast"], "no stage 'fast'"),
        (["--ctx", 20_000], "too short"),
        (["--corpus", "stdlib", "--static", "x"], "give one of them"),
        (["--static", "missing.bin"], "missing.bin"),
    ],
)
def test_mistakes_exit_2_with_one_line(ids, arguments, cause):
    run = run_cli("replay", ids, *arguments)
    assert (run.returncode, run.stdout) == (2, "")
    assert cause in run.stderr
    assert "Traceback" not in run.stderr
