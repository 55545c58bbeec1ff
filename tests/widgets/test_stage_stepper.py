"""The drawings must be true to the structures, and the words to the measurements."""

import functools
import itertools
import operator
import re

import polars as pl
import pytest

import workbench as wb
from workbench.drafting import inspection
from workbench.drafting.stages import TUNED_LADDER
from workbench.plot import gain_figures
from workbench.widgets.steppers import listings
from workbench.widgets.steppers.ideas_stepper import LADDER, IdeasStepper
from workbench.widgets.steppers.layouts import DrawnLookup
from workbench.widgets.steppers.stage_stepper import StageStepper
from workbench.widgets.steppers.stage_study import StageStudy


@pytest.fixture(scope="module")
def runs(stdlib):
    text = stdlib.replay_part.prefix(0.02)
    return wb.benchmark(stdlib.static_part, text=text, sizes_mb=[0, 1], ctx=2048, repeats=1)


@pytest.fixture(scope="module")
def study(runs, stdlib):
    return StageStudy(runs, stdlib.static_part, stdlib.replay_part)


def made_up(times, **columns):
    rows = [
        {"stage": stage, "repeat": repeat, "static_mb": 1.0, "us_per_drafted": time} | columns
        for stage, rounds in times.items()
        for repeat, time in enumerate(rounds)
    ]
    return pl.DataFrame(rows)


def test_each_change_shows_in_the_counts(study):
    work = {row["stage"]: row for row in study.work.filter(static_mb=1).iter_rows(named=True)}
    assert work["baseline"]["bytes_copied"] > 0 == work["nocopy"]["bytes_copied"]
    for more, fewer in itertools.pairwise(wb.STAGES[:4]):
        assert work[more]["allocations"] > work[fewer]["allocations"]
    scored = [work[stage]["candidates"] for stage in wb.STAGES]
    assert scored[0] == scored[4] > scored[5] > scored[6] > 0


def test_every_drawn_path_ends_at_the_cache_s_own_count(study, static):
    grams = list(itertools.pairwise(study.history.tolist()))[::37]
    present = skipped = 0
    for gram in grams:
        truth = static.followers(*gram).rows()
        token, count = truth[len(truth) // 2] if truth else (5, 0)
        present += bool(truth)
        for stage in wb.STAGES:
            facts = study._viewer.look_up(stage, 1, gram, token)
            assert facts["static"]["map"]["found"] == bool(truth)
            strips = DrawnLookup(gram, token, str).strips(stage, facts)
            if "is skipped" in strips[0].note:
                skipped += 1
                assert not any(strip.part == "followers" for strip in strips)
                continue
            found = [cell for cell in strips[-1].cells if cell.state == "found"]
            assert [(cell.text, cell.label.partition("×")[2]) for cell in found] == (
                [(str(token), f"{count:,}")] if truth else []
            )
            if truth and facts["static"]["followers"]["kind"] == "sorted":
                search = facts["static"]["followers"]
                assert len(search["halvings"]) == search["probes"]
            if truth and stage == "constmap":
                cells = facts["static"]["map"]["cells"]
                value = functools.reduce(operator.xor, (cell["value"] for cell in cells))
                assert value % 2**24 == len(truth)
    assert 0 < present < len(grams) and 0 < skipped < len(grams)


def test_every_setting_draws(study):
    stepper = StageStepper(study)
    for stage, on in itertools.product(wb.STAGES, [False, True]):
        stepper.stage.value, stepper.static.value = stage, on
        for words, follower in itertools.product([*study.examples().values(), "<b>🦜"], ["", "~"]):
            stepper.words.value, stepper.follower.value = words, follower
            assert not stepper.message.value + stepper.lookup_message.value
            assert "wb-cell" in stepper.layout.value
        assert ("static cache of" in stepper.layout.value) == on
    stepper.words.value = "a"
    assert "two tokens" in stepper.lookup_message.value and not stepper.layout.value


def test_typed_words_mean_what_they_do_in_running_text(study):
    running = tuple(study.tokenizer.encode("one of the").tolist()[-2:])
    assert {study.gram_of(words) for words in ("of the", " of the", "of the ")} == {running}
    assert study.layout("nocopy", 1, "one of", "the")[0].follower == running[1]


def test_a_character_is_written_over_its_bytes(study):
    stepper = StageStepper(study)
    stepper.words.value = "a 🦜"
    assert re.search(r'class="wb-over"[^>]*> ?🦜<', stepper.layout.value)


def test_runs_of_another_text_are_refused(runs, stdlib):
    with pytest.raises(wb.WorkbenchError, match="same ones"):
        StageStudy(runs, stdlib.static_part, stdlib.static_part.prefix(0.1))
    with pytest.raises(wb.WorkbenchError, match="lack baseline"):
        StageStudy(runs.filter(pl.col("stage") != "baseline"), stdlib, None)


def test_old_viewers_are_ended_and_say_so(study, monkeypatch):
    monkeypatch.setattr(inspection, "_closers", [])
    first, *_, last = (inspection.Viewer(study.history, {0: None}) for _ in range(3))
    assert last.look_up("tuned", 0, (1, 2), 3)["context"]
    with pytest.raises(wb.WorkbenchError, match="Run this cell again"):
        first.look_up("tuned", 0, (1, 2), 3)


def test_each_published_stage_swaps_one_part():
    for before, stage in itertools.pairwise(wb.STAGES[:-1]):
        old, new = listings.parts_of(before), listings.parts_of(stage)
        (part,) = [name for name in old if old[name] != new[name]]
        shown = listings.what_changed(stage)
        assert new[part] in shown and 'data-mark="+"' in shown and 'data-mark="-"' in shown


def test_each_idea_of_tuned_has_words_and_code():
    runs = made_up({build: [8 / 2**at] for at, build in enumerate(LADDER)})
    stepper = IdeasStepper(runs)
    for build in TUNED_LADDER:
        stepper.build.value = build
        assert not stepper.message.value and "2.00× as fast" in stepper.story.value
        assert "wb-line" in stepper.code.value


def test_a_gain_is_claimed_only_beyond_noise():
    runs = made_up({"a": [4, 4, 4], "b": [2, 1.9, 2.1], "c": [1.5, 2, 2.2], "d": [8, 8, 8]})
    words = [gain_figures.speed_up(runs, *pair).speed_words() for pair in ("ab", "bc", "cd")]
    assert [one.partition(",")[0] for one in words] == ["faster", "no clear change", "slower"]


def test_waterfall_bars_run_from_the_last_total_to_the_next():
    runs = made_up({"baseline": [12.0], "nocopy": [3.0], "outermap": [4.0], "tuned": [0.1]})
    figure = wb.plot.waterfall(runs, up_to="outermap")
    bars = {trace.name: tuple(trace.x[:2]) for trace in figure.data if trace.fill}
    assert bars == {"baseline": (1, 1), "nocopy": (1, 4), "outermap": (4, 3)}


def test_head_to_head_counts_memory_above_no_cache():
    runs = pl.concat(
        made_up({stage: [1.0]}, static_mb=size, peak_mb=peak)
        for stage, size, peak in [("a", 0, 40), ("b", 0, 50), ("a", 2, 60), ("b", 2, 80)]
    )
    assert "1.50× the memory" in wb.plot.head_to_head(runs, metric="peak_mb").layout.title.text
    with pytest.raises(wb.WorkbenchError, match="0 among"):
        wb.plot.head_to_head(runs.filter(static_mb=2), metric="peak_mb")
