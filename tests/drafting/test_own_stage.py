import numpy as np
import psutil
import pytest

import workbench as wb
from tests.native.builds import SPIN_BEFORE_MAIN
from workbench.core.display import Shown
from workbench.core.progress import reporting_to
from workbench.core.settings import quick_mode
from workbench.drafting import probe_programs, stage_parts
from workbench.drafting.own_stage import _SANITIZER, replay_plan


@pytest.fixture(autouse=True)
def quick():
    with quick_mode(True):
        yield


@pytest.fixture(scope="module")
def stdlib():
    return wb.corpus("stdlib")


def precheck(body, **options):
    source = (
        "#include <stdio.h>\n"
        "static inline bool worth_scoring(const followers *list, wb_limit limit) {\n"
        f"{body}\n}}"
    )
    return wb.own_stage(source, part="precheck", repeats=1, **options)


@pytest.mark.parametrize("part", stage_parts.parts_of("precheck"))
def test_a_built_in_part_pasted_back_drafts_as_the_library_does(part, stdlib):
    source = stage_parts.source_of(stage_parts.part_file(part, "precheck"))
    trial = wb.own_stage(source, part=part, repeats=1)
    assert trial.identical and not trial.warnings, Shown.view(trial)[0]
    plan = replay_plan(stdlib)
    library = wb.replay(plan.ids, static=plan.static, repeats=1)
    assert set(trial.runs["stage"]) == {"precheck", "tuned", "yours"}
    counts = ("steps", "drafted", "accepted")
    assert set(trial.runs[counts].rows()) == {library[counts].row(0)}


def test_the_difference_shown_is_the_first(stdlib):
    trial = precheck("return false;")
    assert not trial.identical and trial.runs is None
    plan, found = replay_plan(stdlib), trial.difference
    # Scoring nothing is the same as limits that nothing meets.
    never = wb.Limits(context_min_total=[10**9] * 4, dynamic_min_total=[10**9] * 4)
    right, wrong = wb.Drafter(static=plan.static), wb.Drafter(static=plan.static, limits=never)
    known, steps, ids = 1, 1, plan.ids.tolist()
    for drafter in (right, wrong):
        drafter.append(ids[:1])
    while (draft := right.draft()) == wrong.draft():
        kept = [*(a == b for a, b in zip(draft, ids[known:], strict=False)), False].index(False)
        for drafter in (right, wrong):
            drafter.append(ids[known : known + kept + 1])
        known, steps = known + kept + 1, steps + 1
    assert (found.step, found.history) == (steps, ids[:known])
    assert (found.expected, found.got) == (right.draft(), wrong.draft())


def test_a_compile_error_names_the_line_and_is_text():
    trial = precheck("return <script>;")
    assert trial.problem == "It does not compile."
    assert "your_part.h:3:" in trial.detail and "/tmp" not in trial.detail
    assert "<script>" not in Shown.view(trial)[0]


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("for (volatile int on = 1; on;) {} return true;", "never ends"),
        ('for (;;) printf("%900d", 1); return true;', "printing 1 MB"),
        ("exit(0);", "left the replay early"),
    ],
)
def test_a_stage_that_does_not_finish_is_reported(body, words):
    trial = precheck(body, seconds=0.5)
    assert words in trial.problem and not trial.identical


def test_a_leak_is_stopped_however_much_the_kernel_once_held(monkeypatch):
    np.ones(2**25)  # 268 MB
    monkeypatch.setattr("workbench.drafting.own_stage._MOST_MEGABYTES", 50)
    leak = "static char *volatile block; block = malloc(1 << 16); memset(block, 1, 1 << 16);"
    assert "never freed" in precheck(f"{leak} return true;").problem


def test_a_crash_is_reported_with_what_was_printed():
    trial = precheck('printf("before"); *(volatile int *)8 = 1; return true;')
    assert "crashed" in trial.problem and trial.printed == "before"
    shown = Shown.view(trial)[0]
    assert ("line 3" if probe_programs.runs_with(*_SANITIZER) else "not run here") in shown


@pytest.mark.parametrize("guard", ["", "if (!length) return 0;"])
def test_a_read_past_the_array_is_not_ticked_though_the_drafts_agree(guard):
    if not probe_programs.runs_with(*_SANITIZER):
        pytest.skip("AddressSanitizer does not run here")
    source = f"""static uint32_t lower_bound(const wb_pair *pairs, uint32_t length, int token) {{
        uint32_t at = 0; {guard}
        while (pairs[at].token < token && at < length) at++;
        return at;
    }}"""
    trial = wb.own_stage(source, part="search", repeats=1)
    assert not trial.identical and trial.runs is None
    assert "at line 3" in trial.detail


def test_a_sanitizer_that_spins_before_main_is_left_out(tmp_path, monkeypatch):
    (tmp_path / "spin.h").write_text(SPIN_BEFORE_MAIN)
    spinning = ["-include", str(tmp_path / "spin.h")]
    monkeypatch.setitem(replay_plan.__globals__, "_SANITIZER", spinning)
    monkeypatch.setattr(probe_programs, "_PROBE_SECONDS", 0.3)
    trial = precheck("*(volatile int *)8 = 1; return true;")
    assert "crashed" in trial.problem and "does not run here" in trial.cautions[0]


def test_a_runner_that_never_reaches_main_is_stopped(tmp_path, monkeypatch):
    (tmp_path / "spin.c").write_text(SPIN_BEFORE_MAIN + "int main(void) { return 0; }")
    probe_programs.compile_c(tmp_path / "spin.c", "-o", tmp_path / "spin")
    monkeypatch.setattr(probe_programs, "_GRACE_SECONDS", 0)
    with pytest.raises(probe_programs.RunError, match=r"stopped after [\d.]+ s.*limit is 1 s"):
        probe_programs.ReplayPlan(np.arange(9), None, seconds=1).play(
            tmp_path / "spin", "tuned", ""
        )


def test_stopping_ends_the_child():
    def stop(label, *_):
        if label.startswith("Running"):
            raise KeyboardInterrupt

    probe_programs.race_objects()
    with pytest.raises(KeyboardInterrupt), reporting_to(stop):
        precheck("for (volatile int on = 1; on;) {} return true;", seconds=600)
    assert not [child for child in psutil.Process().children() if child.name() == "runner"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"part": "hash"}, "choose from"),
        ({"part": "search", "stage": "baseline"}, "no part"),
        ({"part": "search", "stage": "tuned"}, "not made of parts"),
        ({"part": "search", "against": "fastest"}, "no stage"),
        ({"part": "search", "seconds": 0}, "seconds"),
        ({"part": "search", "source": " "}, "as a string"),
    ],
)
def test_bad_arguments_name_the_remedy(options, words):
    with pytest.raises(wb.WorkbenchError, match=words):
        wb.own_stage(**{"source": "int x;"} | options)
