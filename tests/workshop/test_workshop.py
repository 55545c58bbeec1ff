"""The workshop's notebook, run with the solutions that are folded into it."""

import itertools
import json
import os
import re
import subprocess
import sys

import nbformat
import pytest

import workbench as wb
from tests.notebooks.cells import HIDE_ENGINES, hide_engines
from tests.support import ROOT, run_cli, run_cli_process
from workbench.publish.workshop.hand_ins import Pile
from workbench.publish.workshop.room import attendees

CELLS = nbformat.read(ROOT / "notebooks" / "08_workshop.ipynb", as_version=4).cells


@pytest.fixture(scope="module", autouse=True)
def quick():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WORKBENCH_QUICK", "1")
        yield


def solved_cells():
    """The code cells, each exercise with a guess made and its solution pasted over `answer`."""
    for cell, following in itertools.pairwise(CELLS):
        if cell.cell_type == "code" and "workshop.check(" in cell.source:
            solution = re.search(r"```python\n(.*?)```", following.source, re.DOTALL)[1]
            given, _, check = re.split(r"(?m)^(answer = None.*)$", cell.source)
            yield f"{given}guess = 1\n{solution}{check}"
        elif cell.cell_type == "code":
            yield cell.source


@pytest.fixture(scope="module")
def names():
    names = {"display": lambda _: None}
    with pytest.MonkeyPatch.context() as patch:
        hide_engines(patch)
        for source in solved_cells():
            exec(source, names)
    return names


@pytest.mark.slow
def test_every_solution_passes_its_check(names):
    assert names["workshop"].solved == [1, 2, 3, 4, 5, 6]
    assert "solved 6 of 6" in names["workshop"].summary()


@pytest.mark.slow
def test_every_solution_passes_on_a_few_kilobytes_of_ones_own(names, tmp_path):
    notes = tmp_path / "notes.txt"
    notes.write_text("\n".join(cell.source for cell in CELLS), "utf-16")
    first, *rest = solved_cells()
    own = {"display": names["display"]}
    exec(first.replace('"stdlib"', repr(str(notes))), own)
    own["workshop"].generation = names["generation"]
    for source in rest:
        exec(source, own)
    assert "notes.txt" in own["workshop"].corpus.name
    assert own["workshop"].solved == [1, 2, 3, 4, 5, 6]


def test_an_answer_rounded_as_it_is_printed_passes(names):
    workshop, runs = names["workshop"], {"runs": names["runs"]}
    printed = {key: finding.value for key, finding in workshop._results.items()}
    for exercise, answer, evidence in [
        (1, printed[1], {}),
        (2, float(printed[2].rstrip("%")), {}),
        (3, printed[3], runs),
        (4, float(printed[4].rstrip("%")), runs),
        (4, round(1e5 / names["drafter_us"]), runs),
    ]:
        assert "is right" in workshop.check(exercise, 1, answer, **evidence), exercise


def test_a_compile_error_gets_no_hint_about_the_search():
    said = wb.Workshop().check(6, 1, wb.own_stage("not C", part="search"))
    assert "Not yet" in said and "middle pair" not in said


def test_the_notebook_hands_in_to_the_room(names, tmp_path):
    names["workshop"].hand_in("../a name", tmp_path)
    [person] = attendees(Pile([tmp_path]))
    assert person.name == "../a name" and not person.in_browser and person.timing.speed_up.value > 1
    assert list(person.predicted) == sorted(person.found) == list("123456")


def test_handing_in_after_a_restart_adds_to_the_file(names, tmp_path):
    path = names["workshop"].hand_in("Attendee", tmp_path)
    before, restarted = json.loads(path.read_text()), wb.Workshop()
    restarted.check(2, 33, None)
    assert [restarted.hand_in("Attendee", tmp_path)] == list(tmp_path.iterdir())
    after = json.loads(path.read_text())
    assert after["predictions"] == before["predictions"] | {"2": 33}
    assert len(after["found"]) == 6 and after["stages"] == before["stages"] != []


def test_without_llama_the_speed_is_called_an_estimate(names):
    assert names["generation"]["source"][0] == "estimated"


def test_wrong_answers_get_a_hint_and_are_not_counted(names):
    workshop, runs, counts = wb.Workshop(), names["runs"], names["counts"]
    workshop.generation = names["generation"]
    of_keys = 100 * counts.filter(followers=1)["ngrams"].sum() / counts["ngrams"].sum()
    least = min(names["gains"], key=names["gains"].get)
    for exercise, answer, evidence, hint in [
        (1, "or not to be or", {}, "five tokens"),
        (1, [2, 3, 0, 1, 6], {}, "back into words"),
        (2, of_keys, {}, "Count lookups"),
        (2, "many", {}, "one number"),
        (3, least, {"runs": runs}, "just before it"),
        (3, "tuned", {"runs": runs}, "five published"),
        (3, "nocopy", {"runs": runs.filter(stage="tuned")}, "stages="),
        (4, 1e5 * names["drafter_us"] / names["model_us"], {"runs": runs}, "units"),
        (5, wb.Limits(), {}, "the aim is 1.05×"),
        (6, wb.own_stage(names["source"], part="search"), {}, "drafts differ"),
    ]:
        said = workshop.check(exercise, "a guess", answer, **evidence)
        assert "Not yet" in said and hint in said, (exercise, answer)
    assert workshop.solved == []


def test_a_prediction_comes_first():
    workshop = wb.Workshop()
    assert "Predict first" in workshop.check(1, None, "or not to be that")
    assert "&lt;b&gt;" in workshop.check(1, "<b>", None)
    assert workshop.solved == [] and "&lt;b&gt;" in workshop.summary()
    with pytest.raises(wb.WorkbenchError, match="runs"):
        workshop.check(3, "nocopy", "nocopy")


@pytest.mark.slow
def test_after_prepare_the_solutions_need_no_network():
    prepared = run_cli("prepare", "--no-model", "--json")
    report = json.loads(prepared.stdout)
    assert prepared.returncode == 0 and report["ready"], prepared.stdout
    script = [
        "import socket, sys",
        "def refuse(*_, **__): sys.exit('the network was used')",
        "socket.socket.connect = socket.getaddrinfo = refuse",
        "display = id",
        HIDE_ENGINES,
        *solved_cells(),
        "print(workshop.solved, workshop.corpus.tokenizer.name)",
    ]
    tokenizer = next(check for check in report["checks"] if check["step"] == "tokenizer")
    if tokenizer["status"] != "ok":
        pytest.skip("the tokenizer could not be downloaded")
    run = subprocess.run([sys.executable, "-c", "\n".join(script)], capture_output=True, text=True)
    assert run.stdout.endswith(f"\n[1, 2, 3, 4, 5, 6] {tokenizer['detail']}\n"), run.stderr


def test_prepare_names_what_failed_and_goes_on():
    run = run_cli_process("prepare", "--no-model", env=os.environ | {"CC": "no-such-compiler"})
    assert run.returncode == 2 and "compiler" in run.stderr and "Traceback" not in run.stderr
    assert re.search(r"^failed +compiler .*xcode-select", run.stdout, re.MULTILINE)
    assert re.search(r"^limited +model", run.stdout, re.MULTILINE)
