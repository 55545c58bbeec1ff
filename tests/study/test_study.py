import json
from dataclasses import replace

import polars as pl
import pytest

import workbench as wb
from tests.support import run_cli, run_cli_process
from workbench.core.errors import InputError
from workbench.core.host import memory
from workbench.results import folders
from workbench.study.ledger import study_costs
from workbench.study.ledger.study import Study, compared_counts


@pytest.fixture
def make(tmp_path, ids_file):
    corpus, said = wb.corpus(ids_file), []

    def study(**options):
        settings = {"sizes_mb": [0.02, 25], "repeats": 2, "say": said.append} | options
        return Study(tmp_path, corpus.static_part, corpus.replay_part, **settings)

    study.said = said
    return study


def timings(study):
    return [step for step in study.steps() if step.table == "stages"]


def test_it_resumes_after_an_interruption(make, tmp_path):
    def stop_at_the_second_size(line):
        if line.startswith("Measuring stages, static cache from 0.02"):
            raise KeyboardInterrupt

    first = make(say=stop_at_the_second_size)
    with pytest.raises(KeyboardInterrupt):
        first.run(timings(first))
    kept = wb.load_results(tmp_path)["stages"]

    again = make()
    again.run(step for step in again.steps() if step.table != "peak_memory")
    results = wb.load_results(tmp_path)
    assert results["stages"].filter(static_mb=0).equals(kept)
    assert results["stages"].group_by("static_mb").len()["len"].to_list() == [14] * 3
    assert results["followers"]["size_mb"].n_unique() == 2
    assert make.said[0].startswith("Skipping 25 MB: the corpus has")
    assert "Already done: stages, no static cache." in make.said
    with pytest.raises(InputError, match="another number of repeats"):
        make(repeats=3)


def test_it_carries_on_only_if_the_stages_code_is_the_same(make, tmp_path):
    first = make()
    first.run(list(timings(first))[:1])
    manifest = folders.manifest_to_extend(tmp_path)
    record = manifest["tables"]["stages"]
    record["code"]["native"] = record["timed_code"]["drafters"] = "0" * 64
    folders.write_manifest(tmp_path, manifest)
    make()
    record["timed_code"]["stages"] = "0" * 64
    folders.write_manifest(tmp_path, manifest)
    with pytest.raises(InputError, match="another C library"):
        make()


def test_what_will_not_fit_is_skipped_and_run_once_it_does(make, tmp_path, monkeypatch):
    monkeypatch.setattr(
        study_costs, "memory_mb", lambda stage, _: 9000 if stage == "baseline" else 1
    )
    study = make(sizes_mb=[])
    for free, stages in ((2e9, 6), (10e9, 7)):
        monkeypatch.setattr(memory, "available_bytes", lambda free=free: free)
        study.run(timings(study))
        assert wb.load_results(tmp_path)["stages"].height == 2 * stages
    assert [line for line in make.said if "Skipping baseline" in line and "9.0 GB" in line]


def test_a_full_disk_skips_with_the_reason(make, tmp_path, monkeypatch):
    monkeypatch.setattr(study_costs, "disk_mb", lambda _: 1e15)
    make().run()
    assert "WORKBENCH_CACHE moves them" in make.said[-1]
    assert not (tmp_path / "results.json").exists()


def test_counts_are_compared_only_where_the_inputs_match():
    run = wb.load_results().runs[0]
    outcomes = [row["counts"] for row in compared_counts(run)]
    assert outcomes == ["identical", *["not comparable: it takes WikiText-103 as the corpus"] * 5]
    stages = run.tables["stages"]
    for change, outcome in [(2993, "differ by 1.000%"), (pl.col("repeat"), "our own stages")]:
        changed = replace(run, tables={"stages": stages.with_columns(pl.col("drafted") + change)})
        assert compared_counts(changed)[0]["counts"].startswith(outcome)


def test_the_estimate_needs_no_download(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    estimate = json.loads(run_cli("study", "--estimate", "--json").stdout)["estimate"]
    assert 2 < estimate["minutes_low"] < estimate["minutes_high"] < 120
    assert estimate["download_mb"] > 300 and 2.6 < estimate["memory_gb"] < 4
    assert not list(tmp_path.iterdir())


def test_offline_it_gives_the_estimate_and_then_the_remedy(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hub"))
    monkeypatch.setenv("WORKBENCH_CACHE", str(tmp_path / "cache"))
    run = run_cli_process("study")  # The hub reads its settings once.
    assert (run.returncode, run.stdout[:9]) == (2, "Estimated")
    assert "workbench study CORPUS" in run.stderr


@pytest.mark.slow
def test_the_command_runs_to_the_end(tmp_path, ids_file):
    run = run_cli("study", ids_file, "-o", tmp_path, "--sizes", "0", "--repeats", "1", "--json")
    assert json.loads(run.stdout)["tables"] == ["stages", "peak_memory"]
    assert wb.load_results(tmp_path)["peak_memory"]["peak_mb"].min() > 10
