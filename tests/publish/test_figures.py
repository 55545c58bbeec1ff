import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time

import polars as pl
import pytest

import workbench as wb
from tests.support import run_cli
from workbench.core import paths
from workbench.core.errors import InputError, WorkbenchWarning
from workbench.plot import catalogue
from workbench.plot.text import plain

OF_THE_SOURCES = {"drafting", "load", "memory", "followers"}
OF_THE_SOURCES |= {"formula", "real-share", "real-speed", "start-up", "memory-tiers"}
# The advisor's tables have no row for each repeat.
OF_ADVICE = {"verify-curve", "ranking", "predictions"}


@pytest.fixture(scope="module")
def recorded():
    return wb.load_results()


@pytest.mark.filterwarnings("error:Left out")
def test_the_recorded_run_gives_every_figure_with_its_words(recorded):
    exhibits = catalogue.exhibits(recorded)
    assert set(catalogue.NAMES) - {e.name for e in exhibits} <= {"machines", "sweep-gpu-layers"}
    for exhibit in exhibits:
        assert recorded.runs[0].machine in exhibit.caption
        assert "corpus" in exhibit.caption
        repeats = "repeats not recorded" if exhibit.name in OF_ADVICE else r"\d+ repeats|one run"
        assert re.search(repeats, exhibit.caption), exhibit.name
        assert exhibit.alt and len(exhibit.data)
        assert "measured here" not in exhibit.figure.to_json().lower()


@pytest.mark.parametrize(
    ("source", "other"), [("published", "measured"), ("measured", "published")]
)
def test_either_source_can_be_drawn_alone(recorded, source, other):
    exhibits = catalogue.exhibits(recorded, source=source, names=sorted(OF_THE_SOURCES))
    assert {exhibit.name for exhibit in exhibits} == OF_THE_SOURCES
    for exhibit in exhibits:
        assert exhibit.data["source"].unique().to_list() == [source]
        assert other not in plain(exhibit.figure.layout.title.subtitle.text).lower()


def test_pooled_runs_are_drawn_apart_and_their_differences_named(tmp_path):
    other = shutil.copytree(paths.DATA / "recorded", tmp_path / "other")
    manifest = json.loads((other / "results.json").read_text())
    manifest["machine"]["label"] = "Another machine"
    manifest["tables"]["stages"]["inputs"]["corpus"]["hash"] = "0" * 64
    (other / "results.json").write_text(json.dumps(manifest))
    with pytest.warns(WorkbenchWarning, match="differ in corpus"):
        pooled = wb.load_results(paths.DATA / "recorded", other)
    first, second, both = catalogue.exhibits(pooled, names=["load", "machines"])
    assert (first.name, second.name) == ("load-run1", "load-run2")
    assert "Another machine" in second.caption and "Another machine" not in first.caption
    assert "differ in corpus" in both.caption
    assert both.data["run"].n_unique() == 2


def test_mistakes_are_named(recorded, tmp_path):
    with pytest.raises(InputError, match="choose from stages"):
        wb.plot.from_results(recorded, "stage")
    wb.save_results(tmp_path, {"mine": pl.DataFrame({"a": [1]})})
    with pytest.raises(InputError, match="nothing to draw"):
        wb.plot.from_results(tmp_path, "stages", source="measured")


def test_command_repeats_its_bytes_and_works_without_chrome(tmp_path, no_chrome):
    runs = [run_cli("figures", "-o", tmp_path / name, "--only", "start-up") for name in "ab"]
    assert [run.returncode for run in runs] == [0, 0]
    assert "plotly_get_chrome" in runs[0].stderr
    first, second = ({f.name: f.read_bytes() for f in (tmp_path / n).iterdir()} for n in "ab")
    assert first == second
    assert {"start-up.html", "start-up-dark.html", "start-up.csv", "start-up.json"} < first.keys()


def test_an_estimate_is_not_captioned_as_measured(recorded):
    assert " Estimated for " in catalogue.exhibits(recorded, names=["ranking"])[0].caption


def test_a_reports_real_generation_is_drawn(recorded, tmp_path):
    tables = recorded.runs[0].tables
    real = tables["follow_up"].filter(pl.col("static_mb") == pl.max("static_mb"))
    with pytest.warns(WorkbenchWarning, match="to record its hash"):
        wb.save_results(tmp_path, {n: tables[n] for n in ("stages", "generation")})
        wb.save_results(tmp_path, {"real_generation": real})
    [exhibit] = catalogue.exhibits(wb.load_results(tmp_path), names=["real-share"])
    assert exhibit.data["draft_share"].drop_nulls().to_list() == real["draft_share"].to_list()


def test_the_tables_are_no_place_for_figures(tmp_path):
    folder = shutil.copytree(paths.DATA / "recorded", tmp_path / "r")
    before = (folder / "tables/stages.csv").read_bytes()
    run = run_cli("figures", folder, "-o", folder / "tables", "--only", "stages")
    assert run.returncode and "name another folder" in run.stderr
    assert (folder / "tables/stages.csv").read_bytes() == before


def test_ctrl_c_while_chrome_starts_exits(tmp_path):
    silent, started = tmp_path / "chrome", tmp_path / "started"
    silent.write_text(f"#!/bin/sh\ntouch '{started}'\nexec sleep 60\n")
    silent.chmod(0o755)
    command = [sys.executable, "-m", "workbench", "figures", "-o", tmp_path, "--only", "stages"]
    with subprocess.Popen(
        command,
        env=os.environ | {"BROWSER_PATH": str(silent)},
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            while not started.exists() and process.poll() is None:
                time.sleep(0.05)
            os.killpg(process.pid, signal.SIGINT)
            assert process.wait(30) == 130
        finally:
            process.kill()
