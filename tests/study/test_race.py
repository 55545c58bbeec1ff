import json
import sysconfig
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from tests.support import default_model, program, run_cli
from workbench.study.race import ratios


def test_a_ratio_is_of_medians_and_its_range_is_of_the_rounds():
    raced = pl.DataFrame(
        {
            "repeat": [0, 0, 1, 1, 2, 2],
            "arm": ["precheck", "tuned"] * 3,
            "value": [8.0, 1.0, 30.0, 3.0, 12.0, 2.0],
        }
    ).with_columns(static=False, measure=pl.lit("us_per_drafted"))
    (row,) = ratios(raced).to_dicts()
    assert (row["a_median"], row["b_median"]) == (12, 2)
    assert (row["lowest"], row["a_over_b"], row["highest"]) == (6, 6, 10)
    assert row["a_over_b"] == row["a_median"] / row["b_median"]


def test_token_ids_race_our_own_stages_and_say_so(tmp_path):
    np.save(tmp_path / "ids.npy", np.random.default_rng(0).zipf(1.6, 20_000) % 500)
    run = run_cli("benchmark", tmp_path / "ids.npy", "--ctx", 512, "--repeats", 2, "--json")
    result = json.loads(run.stdout)
    assert "Not racing llama.cpp" in run.stderr
    assert result["llama_cpp"] is None
    assert {row["a"] for row in result["ratios"]} == {"precheck", "tuned"}


@pytest.mark.model
def test_the_real_tools_are_raced():
    program("llama-lookup-stats")
    default_model()
    source = Path(sysconfig.get_path("stdlib"), "argparse.py")
    run = run_cli("benchmark", source, "--ctx", 512, "--repeats", 1, "--json")
    assert run.returncode == 0, run.stderr
    result = json.loads(run.stdout)
    against_llama = [row for row in result["ratios"] if row["a"] == "llama.cpp"]
    assert result["llama_cpp"].startswith(("b", "commit "))
    assert len(against_llama) == 5
    assert all(row["a_median"] > 0 and row["b_median"] > 0 for row in against_llama)
