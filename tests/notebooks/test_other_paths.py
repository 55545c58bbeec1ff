"""Cells run as a script: the later notebooks, one's own file, a mistake, and no engine."""

import json
import re

import nbclient
import nbformat
import pytest

import workbench as wb
from tests.notebooks.cells import code_of, hide_engines, run
from workbench.core.errors import WorkbenchWarning
from workbench.drafting.trial import Trial
from workbench.widgets.trial_view import trial_outputs

NOTES = "".join(
    f"Day {day}: we walked to the {place}. 🦜 は{place}にいます。\n"
    for day, place in enumerate(["mill", "ford", "old quay", "mill", "tarn"] * 18)
)


@pytest.fixture(autouse=True)
def without_engines(quick, monkeypatch):
    hide_engines(monkeypatch)


def test_faults_in_ones_own_stage_are_reported_and_sound_ones_are_raced():
    page = run(code_of("07_your_own_stage"))
    trials = [trial_outputs(shown) for shown in page if isinstance(shown, Trial)]
    openings = ["✓ Identical", "✗ Its drafts differ", "✗ It crashed", "✓ Identical"]
    assert [len(outputs) for outputs in trials] == [2, 1, 1, 2]
    assert all(t[0].as_text().startswith(o) for t, o in zip(trials, openings, strict=True))
    assert trials[1][0].count("wb-token") > 2
    assert "your precheck part" in trials[3][1].layout.title.text
    clearly_faster = any("faster, at" in outputs[0] for outputs in trials)
    assert page.answer.startswith("Yes" if clearly_faster else "Not yet: no part is clearly")


def test_the_workshop_opens_unsolved():
    texts = run(code_of("08_workshop")).texts
    assert sum("Predict first" in text for text in texts) == 6 and "solved 0 of 6" in texts[-1]


def test_the_claims_are_drawn_and_a_verdict_can_be_picked():
    page = run(code_of("09_claims"))
    assert len(page.figures) == 7 and "claims that these runs decide" in page.answer
    choice, _, view = page[-2].children
    choice.value = "same direction"
    assert choice.label == f"same direction ({view.value.count('wb-verdict')})"


def test_the_recorded_log_shows_where_it_gains():
    page = run(code_of("10_your_log"))
    chats, turns, kinds, _ = (figure.layout.title.text for figure in page.figures)
    assert re.search(r"is faster on \d+ of 12 conversations", chats) and "on later ones" in turns
    assert re.search(r"× on code, and [\d.]+× on prose", kinds)
    assert re.match("Turn it on|Leave it off|Cannot tell yet", page.answer)
    assert not [text for text in page.texts if re.search(r"\d\.\d{5}", text)]


def test_the_log_s_answer_is_the_advisor_s_own_verdict():
    names = {}
    answer = run(code_of("10_your_log", ('"m2-ultra-7b"', '"m2-ultra-20b-moe"')), names).answer
    assert answer.startswith(names["advice"].decision.outcome) and "adaptive gives" not in answer


def test_a_few_kilobytes_from_notepad_after_a_typo_and_again_after_an_edit(tmp_path):
    path = tmp_path / "my notes.txt"
    path.write_text(NOTES, "utf-16", newline="\r\n")
    with pytest.raises(wb.WorkbenchError, match=r"There is no corpus my ntoes\.txt"):
        run(code_of("02_followers", ('"stdlib"', '"my ntoes.txt"')))
    cells, names = code_of("02_followers", ('"stdlib"', '"my notes.txt"')), {}
    first = run(cells, names).answer
    assert "my notes.txt" in first
    path.write_text(NOTES + NOTES.upper(), "utf-8")
    assert run(cells, names).answer != first


def test_a_damaged_log_after_a_wrong_curve_and_the_same_answer_again(tmp_path):
    chats = [
        [{"role": "user", "content": f"Copy this: {part}"}, {"role": "assistant", "content": part}]
        for part in (NOTES[:300], NOTES[900:1300], NOTES[2000:2500])
    ]
    rows = [json.dumps({"messages": chat}) for chat in chats]
    (tmp_path / "chats.jsonl").write_text("\n".join([*rows, '{"messages": [{"ro']))
    own_log = ('"recorded"', '"chats.jsonl"')
    with pytest.raises(wb.WorkbenchError, match="Choose from"):
        run(code_of("10_your_log", own_log, ('"m2-ultra-7b"', '"m2-ultra"')))
    for _ in range(2):
        with pytest.warns(WorkbenchWarning, match="chats.jsonl, line 4"):
            first, *_ = run(code_of("10_your_log", own_log)).figures
        assert "faster on 3 of 3 conversations" in first.layout.title.text


def test_without_an_engine_amdahl_says_so_and_takes_a_typed_speed():
    cells, names = code_of("04_amdahl"), {}
    with pytest.warns(WorkbenchWarning, match="No model was run.*llama"):
        assert "tokens/s (estimated)" in run(cells, names).answer
    cells = code_of("04_amdahl", ("TOKENS_PER_S = None", "TOKENS_PER_S = 40"))
    typed = run([cell for cell in cells if "wb.benchmark" not in cell], names).answer
    assert "tokens/s (typed in)" in typed and " 40.0 " in typed


def test_a_published_curve_stands_in_for_no_engine_but_not_for_a_mistake():
    cells, names = code_of("05_advisor"), {}
    with pytest.warns(WorkbenchWarning, match="No model was run"):
        answer = run([cell for cell in cells if "contest" not in cell], names).answer
    assert "on another machine" in answer and "published (llama.cpp b7948" in answer
    assert "measured here" not in answer
    names["picker"].value = "mistyped.gguf"
    with pytest.raises(wb.WorkbenchError):
        run(cells[2:], names)


def test_in_a_kernel_our_warnings_are_notes_and_errors_and_interrupts_are_one_line(tmp_path):
    (tmp_path / "<empty>.bin").touch()
    ours = "import warnings, workbench as wb; cache = wb.open_cache('<empty>.bin')"
    sources = (ours, f"{ours}\n{ours}", "warnings.warn('theirs')", "wb.load_results('no-study')")
    stop = "def stop(history, most): raise KeyboardInterrupt\n"
    inside = "wb.advise('recorded', curve='m2-ultra-7b', drafters=[stop], static=None)"
    sources += (stop + inside, "stop([], 1)")
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code) for code in sources])
    nbclient.execute(notebook, cwd=tmp_path, timeout=300, allow_errors=True)
    [first], [again], [theirs], [error], stopped, [own] = (cell.outputs for cell in notebook.cells)
    for output in (first, again):
        assert "wb-note" in output.data["text/html"]
        assert "&lt;empty&gt;.bin is empty" in output.data["text/html"]
    assert theirs.name == "stderr" and "UserWarning: theirs" in theirs.text
    assert "no-study" in error.evalue and len(error.traceback) == 1
    assert stopped[-1].traceback == ["Interrupted. Run the cell to start again."]
    assert own.ename == "KeyboardInterrupt" and len(own.traceback) > 1
