import json
import re
import shutil
from dataclasses import replace

import polars as pl
import pytest

import workbench as wb
from tests.support import ROOT, run_cli
from workbench import published
from workbench.results.folders import Results
from workbench.study.ledger.mistakes import keys_found
from workbench.study.ledger.rules import (
    NOT_REPRODUCED,
    NOT_TESTABLE,
    REPRODUCED,
    SAME_DIRECTION,
    UNDECIDED,
    VERDICTS,
    Direction,
    Equal,
    Exact,
    Finding,
    Size,
)


@pytest.mark.parametrize(
    ("rule", "ours", "verdict"),
    [
        (Size(41), (32, 30, 34), REPRODUCED),
        (Size(41), (30, 20, 45), SAME_DIRECTION),
        (Size(41), (80, 70, 90), SAME_DIRECTION),
        (Size(1.11), (1.3, 1.2, 1.4), SAME_DIRECTION),
        (Size(1.11), (1.1, 0.9, 1.3), UNDECIDED),
        (Size(1.11), (1.0, 0.98, 1.02), UNDECIDED),
        (Size(1.11), (0.8, 0.7, 0.9), NOT_REPRODUCED),
        (Size(0.5), (0.55, 0.5, 0.6), REPRODUCED),
        (Size(0.0004, line=0.1), (0.002,), SAME_DIRECTION),
        (Size(0.047, line=0.1), (0.2,), NOT_REPRODUCED),
        (Size(1.2, up_to=1.3), (1.36,), REPRODUCED),
        (Size(1.2, up_to=1.3), (3.0,), SAME_DIRECTION),
        (Size(11.5, line=0), (0,), NOT_REPRODUCED),
        (Direction(above=False), (0.5, 0.4, 0.6), REPRODUCED),
        (Direction(above=False), (0.9, 0.5, 1.6), UNDECIDED),
        (Direction(above=False), (0.99, 0.97, 1.01), UNDECIDED),
        (Direction(True, 0.5), (0.476, 0.445, 0.508), UNDECIDED),
        (Direction(above=True), (0.5, 0.4, 0.6), NOT_REPRODUCED),
        (Equal(), (1.02, 0.95, 1.09), REPRODUCED),
        (Equal(), (1.02, 0.85, 1.2), UNDECIDED),
        (Equal(), (1.7, 0.5, 6), UNDECIDED),
        (Equal(), (1.3, 1.2, 1.4), NOT_REPRODUCED),
        (Exact(299_268), (299_268,), REPRODUCED),
        (Exact(299_268), (299_269,), NOT_REPRODUCED),
    ],
)
def test_rules(rule, ours, verdict):
    assert rule.judge(Finding(*ours))[0] == verdict


@pytest.fixture(scope="module")
def recorded():
    return wb.load_results().runs[0]


def judged(run, **tables):
    ledger = wb.claims(Results([replace(run, tables=tables)]))
    return {row["id"]: row for row in ledger.iter_rows(named=True)}


def test_the_published_timings_reproduce_themselves(recorded):
    theirs = published.stages().join(pl.DataFrame({"repeat": [0, 1, 2]}), how="cross")
    ledger = judged(recorded, stages=theirs)
    timings = ["four-stages", "five-stages", "nocopy", "outermap", "precheck", "no-cache", "load"]
    assert {ledger[name]["verdict"] for name in timings} == {REPRODUCED}
    assert ledger["five-stages"]["measured"] == pytest.approx(165.48 / 1.18)


def test_verdicts_follow_the_data(recorded):
    slow = pl.when(stage="precheck").then(1000).otherwise(1) * pl.col("us_per_drafted")
    changed = recorded.tables["stages"].with_columns(
        us_per_drafted=slow, drafted=pl.col("drafted") + 1
    )
    before, after = judged(recorded, **recorded.tables), judged(recorded, stages=changed)
    assert before["drafted-0"]["verdict"] == REPRODUCED
    assert after["drafted-0"]["verdict"] == after["five-stages"]["verdict"] == NOT_REPRODUCED


def test_counts_of_another_corpus_are_not_compared(recorded):
    row = judged(recorded, **recorded.tables)["drafted-541"]
    assert (row["verdict"], row["measured"]) == (NOT_TESTABLE, None)
    assert "WikiText-103" in row["note"]


def test_one_repeat_or_a_typed_speed_proves_nothing(recorded):
    once = judged(recorded, stages=recorded.tables["stages"].filter(repeat=0))["five-stages"]
    assert "two repeats" in once["note"]
    typed = recorded.tables["generation"].with_columns(source=pl.lit("typed in"))
    share = judged(recorded, stages=recorded.tables["stages"], generation=typed)["formula-stock"]
    assert (once["verdict"], share["verdict"]) == (UNDECIDED, NOT_TESTABLE)


def test_without_tables_every_claim_says_why(recorded):
    ledger = judged(recorded, stages=pl.DataFrame({"other": [1]}))
    assert all(row["note"] for row in ledger.values())
    need_no_run = {name for name, row in ledger.items() if row["verdict"] != NOT_TESTABLE}
    assert need_no_run == {"140-from-four", "sorted", "mapped"}


def test_a_speed_from_another_machine_judges_nothing(recorded):
    tables = {name: recorded.tables[name] for name in ("stages", "generation")}
    assert judged(recorded, **tables)["formula-stock"]["measured"] > 0
    tables["generation"] = tables["generation"].with_columns(machine=pl.lit("another"))
    assert judged(recorded, **tables)["formula-stock"]["verdict"] == NOT_TESTABLE


def test_a_constmap_holds_no_keys_and_a_llama_file_all():
    assert (keys_found("constmap"), keys_found("llama")) == (0, 1000)


def test_command_gives_the_recorded_ledger():
    rows = json.loads(run_cli("claims", "--json").stdout)
    assert len({row["id"] for row in rows}) == len(rows) > 50
    assert all({"claim", "published", "measured"} <= row.keys() for row in rows)
    assert {row["verdict"] for row in rows} == set(VERDICTS)
    assert all(row["note"] for row in rows if row["verdict"] == NOT_TESTABLE)


def test_a_row_says_whose_claim_it_is_and_what_decided_it():
    ledger = wb.claims()
    row = ledger.filter(id="single-follower")
    shown = wb.widgets.ledger(row).striptags()
    assert "clearly above 50%" in shown and "60.3% to 67.1%" in shown
    assert published.source("original").author in shown
    assert "clearly above 50%" in " ".join(run_cli("claims").stdout.split())
    assert "demonstration" in ledger.filter(id="generation-bound")["note"].item()
    assert ledger.filter(id="acceptance-gap")["verdict"].item() == NOT_TESTABLE


def test_each_claim_is_one_plain_sentence_and_only_an_unmeasured_one_is_untestable():
    for row in wb.claims().iter_rows(named=True):
        assert re.fullmatch(r"((?!\. ).)+\.", row["claim"]) and "in words" not in row["claim"]
        words = " ".join(filter(None, [row["claim"], row["finding"], row["note"]]))
        assert not re.search(r"\b(fork|stock|baseline|precheck|constmap)\b", words), words
        untestable = row["verdict"] == NOT_TESTABLE
        assert untestable == (row["measured"] is None) == (row["finding"] is None)


@pytest.mark.parametrize(
    ("ratio", "verdict", "shown"),
    [(0.62504, SAME_DIRECTION, "0.62504×"), (0.6249, REPRODUCED, "0.6249×")],
)
def test_rounding_never_contradicts_the_verdict(recorded, ratio, verdict, shown):
    speed = pl.when(setting="alone").then(100.0).otherwise(100 * ratio)
    sweeps = recorded.tables["sweeps"].with_columns(tokens_per_s=speed)
    row = judged(recorded, sweeps=sweeps)["concurrency"]
    assert row["verdict"] == verdict
    assert shown in row["finding"] and "from 0.375× to 0.625×" in row["criterion"]


def test_many_runs_give_a_count_of_each_claims_verdicts(tmp_path):
    for number in range(5):
        shutil.copytree(ROOT / "data" / "recorded", tmp_path / str(number))
    brief, whole = (run_cli("claims", str(tmp_path), *more).stdout for more in ([], ["--all"]))
    assert "verdicts of 5 runs" in brief and whole.count("\nMeasured on") == 4
