"""Off the default path: one's own file, a mistake, a second run, and no engine."""

import json

import nbclient
import nbformat
import pytest

import workbench as wb
from tests.notebooks.cells import code_of, hide_engines, run
from workbench.core.errors import WorkbenchWarning

NOTES = "".join(
    f"Day {day}: we walked to the {place}. 🦜 は{place}にいます。\n"
    for day, place in enumerate(["mill", "ford", "old quay", "mill", "tarn"] * 18)
)


@pytest.fixture(autouse=True)
def quick_and_without_engines(tmp_path, monkeypatch):
    monkeypatch.setenv("WORKBENCH_QUICK", "1")
    monkeypatch.chdir(tmp_path)
    hide_engines(monkeypatch)


def test_a_few_kilobytes_from_notepad_after_a_typo_and_again_after_an_edit(tmp_path):
    path = tmp_path / "my notes.txt"
    path.write_text(NOTES, "utf-16", newline="\r\n")
    with pytest.raises(wb.WorkbenchError, match=r"There is no corpus my ntoes\.txt"):
        run(code_of("02_followers", ('"stdlib"', '"my ntoes.txt"')))
    cells, names = code_of("02_followers", ('"stdlib"', '"my notes.txt"')), {}
    first = run(cells, names)
    assert "my notes.txt" in first
    path.write_text(NOTES + NOTES.upper(), "utf-8")
    assert run(cells, names) != first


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
            assert "faster on 3 of 3 conversations" in run(code_of("10_your_log", own_log))


def test_without_an_engine_amdahl_says_so_and_takes_a_typed_speed():
    cells, names = code_of("04_amdahl"), {}
    with pytest.warns(WorkbenchWarning, match="No model was run.*llama"):
        assert "tokens/s (estimated)" in run(cells, names)
    cells = code_of("04_amdahl", ("TOKENS_PER_S = None", "TOKENS_PER_S = 40"))
    typed = run([cell for cell in cells if "wb.benchmark" not in cell], names)
    assert "tokens/s (typed in)" in typed and ">40.0<" in typed


def test_a_published_curve_stands_in_for_no_engine_but_not_for_a_mistake():
    cells, names = code_of("05_advisor"), {}
    with pytest.warns(WorkbenchWarning, match="No model was run"):
        answer = run(cells, names)
    assert "on another machine" in answer and "published (llama.cpp b7948" in answer
    assert "measured here" not in answer
    names["picker"].value = "mistyped.gguf"
    with pytest.raises(wb.WorkbenchError):
        run(cells[1:], names)


def test_in_a_kernel_our_warnings_are_notes_and_our_errors_have_no_traceback(tmp_path):
    (tmp_path / "<empty>.bin").touch()
    ours = "import warnings, workbench as wb; cache = wb.open_cache('<empty>.bin')"
    sources = (ours, f"{ours}\n{ours}", "warnings.warn('theirs')", "wb.load_results('no-study')")
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code) for code in sources])
    nbclient.execute(notebook, cwd=tmp_path, timeout=300, allow_errors=True)
    [first], [again], [theirs], [error] = (cell.outputs for cell in notebook.cells)
    for output in (first, again):
        assert "wb-note" in output.data["text/html"]
        assert "&lt;empty&gt;.bin is empty" in output.data["text/html"]
    assert theirs.name == "stderr" and "UserWarning: theirs" in theirs.text
    assert "no-study" in error.evalue and len(error.traceback) == 1
