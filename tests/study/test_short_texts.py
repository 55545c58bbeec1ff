"""Small texts, each of which once gave an error or a confident wrong answer."""

import numpy as np
import pytest

import workbench as wb
from tests.support import run_cli
from workbench.core.errors import InputError, WorkbenchWarning
from workbench.drafting.own_stage import replay_plan

SHORT = np.tile(np.arange(20), 40)


def test_the_default_ctx_fits_a_short_text_and_says_so():
    with pytest.warns(WorkbenchWarning, match="ctx = 799 in place of 4,096"):
        assert wb.replay(SHORT, repeats=1)["ctx"].to_list() == [799]
    with pytest.warns(WorkbenchWarning, match="one chunk"):
        runs = wb.benchmark(SHORT, stages="tuned", repeats=1)
    with pytest.warns(WorkbenchWarning, match="one chunk"):
        assert set(runs["ctx"]) == {replay_plan(wb.corpus(SHORT)).ctx} == {159}


def test_the_commands_fit_a_short_text_too(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save(tmp_path / "ids.npy", SHORT)
    assert "ctx = 799" in run_cli("replay", "ids.npy").stderr
    assert "ctx 159," in run_cli("benchmark", "ids.npy", "--no-llama").stdout


@pytest.mark.parametrize("measure", [wb.replay, wb.benchmark])
def test_a_ctx_that_was_asked_for_is_never_changed(measure):
    with pytest.raises(InputError, match="smaller ctx"):
        measure(SHORT, ctx=4096)
    with pytest.raises(InputError, match="needs 32 or more"):
        measure(SHORT[:30])


def test_an_empty_prefix_is_left_out_of_the_follower_counts():
    with pytest.warns(WorkbenchWarning, match="left out"):
        assert wb.followers(SHORT, sizes_mb=[1e-7, 1])["size_mb"].n_unique() == 1
    for sizes in ([1e-7], [-1, 1]):
        with pytest.raises(InputError):
            wb.followers(SHORT, sizes_mb=sizes)
