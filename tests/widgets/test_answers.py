"""Small texts, noise and mistakes, each of which once gave an error or a confident wrong answer."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import workbench as wb
from tests.support import ROOT, run_cli
from workbench.cli.notebook_copies import lab_command
from workbench.core.errors import InputError, WorkbenchWarning
from workbench.drafting.own_stage import replay_plan
from workbench.drafting.trial import Trial

@pytest.mark.parametrize(("added", "said"), [(0.1, "Too small to measure"), (10, "2.00×")])
def test_a_peak_within_noise_gets_no_ratio(added, said):
    runs = pl.DataFrame(
        {"stage": ["outermap", "outermap_doubling"] * 2, "static_mb": [0.0, 0, 1, 1], "repeat": 0}
        | {"peak_mb": [40.0, 40, 40 + added, 40 + 2 * added]}
    )
    assert said in wb.plot.head_to_head(runs, metric="peak_mb").layout.title.text


@pytest.mark.parametrize(("theirs", "clear"), [([0.9, 1.2, 1.5], False), ([1.19, 1.2, 1.21], True)])
def test_a_stage_of_ones_own_gets_one_verdict(theirs, clear):
    runs = pl.DataFrame(
        {"stage": ["precheck"] * 3 + ["yours"] * 3, "repeat": [0, 1, 2] * 2}
        | {"us_per_drafted": [*theirs, 1, 1, 1]}
    )
    said = wb.widgets.summary("own stages", {"it": Trial("precheck", "search", "", 9, runs=runs)})
    assert ("1.20× as fast" in said) == clear != ("no clear change" in said)


def test_a_mistake_fails_its_cell_without_a_traceback(tmp_path):
    cell = "import workbench as wb; wb.load_results('no-such-study')"
    command = [sys.executable, "-m", "IPython", f"--ipython-dir={tmp_path}", "-c", cell]
    run = subprocess.run(command, capture_output=True, text=True, cwd=ROOT, check=False)
    assert run.returncode == 1
    assert "no-such-study" in run.stdout and "Traceback" not in run.stdout + run.stderr


def test_the_lab_does_not_ask_about_news(tmp_path):
    options = dict(part.split("=", 1) for part in lab_command(tmp_path) if "=" in part)
    overrides = json.loads(Path(options["--LabApp.app_settings_dir"], "overrides.json").read_text())
    assert overrides["@jupyterlab/apputils-extension:notification"]["fetchNews"] == "false"
