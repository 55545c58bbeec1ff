"""An answer claims no more than its numbers show."""

import json
from pathlib import Path

import polars as pl
import pytest

import workbench as wb
from workbench.cli.notebook_copies import lab_command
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
    said = wb.widgets.own_stages_answer({"it": Trial("precheck", "search", "", 9, runs=runs)})
    assert ("1.20× as fast" in said) == clear
    assert ("no clear change" in said) != clear


@pytest.mark.parametrize(
    ("nocopy", "outermap", "said"),
    [
        ([4.9, 5, 5.1], [2, 2, 2], "nocopy is worth the most here: 5.00× ("),
        ([0.8, 5, 9], [2, 2, 2], "cannot tell which"),
        ([2.5, 3.1, 3.8], [3, 3, 3], "may be nocopy, at 3.10×"),
    ],
)
def test_a_change_is_named_the_winner_only_if_it_clearly_is(nocopy, outermap, said):
    rows = [
        {"stage": stage, "repeat": repeat, "us_per_drafted": time}
        | {"static_mb": 1.0, "drafted": 9, "accepted": 3}
        for repeat, (first, second) in enumerate(zip(nocopy, outermap, strict=True))
        for stage, time in zip(wb.STAGES, [first * second, second, 1.0, 1, 1, 1, 1], strict=True)
    ]
    answer = wb.widgets.stages_answer(pl.DataFrame(rows)).as_text()
    assert said in answer and ("most here" in answer) == ("most here" in said)


def test_saved_runs_are_credited_to_their_own_machine():
    run = wb.load_results().runs[0]
    said = wb.widgets.stages_answer(run.located("stages").with_columns(machine=pl.lit("An abacus")))
    assert "An abacus" in said and wb.machine()["label"] not in said


def test_a_figure_that_the_results_lack_is_a_note(tmp_path):
    runs = wb.load_results().runs[0].tables["stages"]
    wb.save_results(tmp_path / "some", {"stages": runs}, corpus=wb.corpus([1, 2, 3]))
    results = wb.load_results(tmp_path / "some")
    assert wb.widgets.saved_figure(results, "stages").data
    assert "wb-note" in wb.widgets.saved_figure(results, "ranking")


def test_the_wrong_frame_is_refused_with_the_call_that_makes_the_right_one():
    with pytest.raises(wb.WorkbenchError, match=r"wb\.benchmark"):
        wb.widgets.stages_answer(wb.followers([1, 2, 3, 1, 2, 4]))


def test_a_display_carries_its_styles_so_that_a_saved_notebook_needs_no_sheet():
    page = wb.widgets.note("Careful", "warning")._repr_html_()
    assert "border-left-color: rgb(230,159,0)" in page and "<style" not in page


def test_the_lab_does_not_ask_about_news(tmp_path):
    options = dict(part.split("=", 1) for part in lab_command(tmp_path) if "=" in part)
    overrides = json.loads(Path(options["--LabApp.app_settings_dir"], "overrides.json").read_text())
    assert overrides["@jupyterlab/apputils-extension:notification"]["fetchNews"] == "false"
