"""Real runs in llama-server."""

import json
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import psutil
import pytest

import workbench as wb
from tests.speculation.fakes import transcript
from tests.support import program
from workbench.core.errors import InputError
from workbench.models.sampling import GREEDY
from workbench.models.server.program import Build
from workbench.models.server.session import ServerSession
from workbench.speculation.drafters.running import Target
from workbench.speculation.drafters.setting import Setting
from workbench.speculation.runs import served, speedups
from workbench.speculation.runs.loop import Run
from workbench.study import programs

pytestmark = pytest.mark.filterwarnings("ignore::workbench.core.errors.WorkbenchWarning")
ROOT = Path(__file__).parents[2]
PROMPT = tuple(b"one two three four, one two three four, one two")
ASKED = transcript(PROMPT, b" and then it says a thing that no random model would say")
NONE = Setting.of("none")


@pytest.fixture
def served_tiny(tiny):
    program("llama-server")
    yield ServerSession(tiny(), threads=1)
    assert not [one for one in psutil.Process().children() if one.name() == "llama-server"]


def run(session, requests, arms, repeats=1):
    return served.Bench(session, GREEDY, NONE).runs(requests, arms, repeats)


def stand_in(folder, monkeypatch, name, script):
    (folder / name).write_text(f"#!/bin/sh\n{script}\n")
    (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")


@pytest.mark.parametrize(
    ("printed", "name", "fits"),
    [
        ("version: 9222 (9a532ae4b)", "b9222", True),
        ("version: 1 (3c585b3)", "commit 3c585b3", True),
        ("version: 0.9.1 (build 11873, commit f5e6915c2)", "b11873", False),
        ("version: 0.9.1-dev (build 0, commit unknown)", "of an unknown build", False),
        ("hello", "of an unknown build", False),
    ],
)
def test_only_an_old_build_stands_beside_the_baseline(printed, name, fits, tmp_path, monkeypatch):
    for tool in (programs.STATS, programs.CREATE):
        stand_in(tmp_path, monkeypatch, tool, f"echo '{printed}' >&2")
    assert str(Build.parse(printed)) == programs.llama_build() == name
    assert programs.drafts_like_baseline() == fits


@pytest.mark.parametrize("free", [2**40, 0], ids=["side by side", "one at a time"])
def test_arms_stay_warm_but_never_hear_a_request_twice(free, served_tiny, monkeypatch):
    monkeypatch.setattr("workbench.models.server.room.free_bytes", lambda _: free)
    alive, ask = [], served.Bench.ask

    def counting(*arguments, **options):
        alive.append(sum(one.name() == "llama-server" for one in psutil.Process().children()))
        return ask(*arguments, **options)

    monkeypatch.setattr(served.Bench, "ask", counting)
    asked = [replace(ASKED, workload=name) for name in ("first", "second")]
    none, mod = NONE, Setting.of("ngram-mod", n_match=16, n_min=0, n_max=4)
    runs = run(served_tiny, asked, {"first": [none, mod], "second": [none, mod]}, repeats=2)
    assert set(alive) == {2 if free else 1}
    first, second = (
        runs.filter(workload=name, drafter="ngram-mod")["accepted"] for name in ("first", "second")
    )
    assert first[0] == first[1] < second[0] == second[1]
    summary = speedups.summarise(runs).filter(drafter="ngram-mod")
    assert summary["speedup_low"].null_count() == 0 and len(summary) == 3
    # An arm that is timed on the second alone has still heard the first.
    alone = run(served_tiny, asked, {"second": [none, mod]})
    assert alone["accepted"].to_list() == [0, second[0]]


def test_a_drafter_without_flags_is_refused(served_tiny):
    with pytest.raises(InputError, match="no flags for adaptive"):
        run(served_tiny, [ASKED], {"prompt": [Setting.of("adaptive")]})


def test_the_report_needs_no_binding(served_tiny, tmp_path):
    (tmp_path / "llama_cpp.py").write_text("raise ImportError")
    (tmp_path / "text.txt").write_text(Path(json.decoder.__file__).read_text() * 3)
    command = [sys.executable, "-m", "workbench", "report", "--quick", "--json"]
    command += ["-o", tmp_path / "out", "--corpus", tmp_path / "text.txt", "--label", "<b>desk"]
    command += ["--model", served_tiny.model.path, "--engine", "llama-server"]
    variables = os.environ | {"PYTHONPATH": str(tmp_path), "OMP_NUM_THREADS": "1"}
    run = subprocess.run(command, cwd=ROOT, env=variables, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    amdahl = json.loads(run.stdout)["amdahl"]
    assert "with llama-server" in amdahl["ran_on"] and amdahl["stages"] and not amdahl["real"]
    assert wb.load_results(tmp_path / "out")["generation"]["run"][0] == "<b>desk"
    assert "&lt;b&gt;desk" in (tmp_path / "out" / "report.html").read_text()


@pytest.mark.parametrize("said", ["three four, one two three five, one two", "🦜 né, né 🦜, né 🦜"])
def test_a_server_held_to_a_logged_answer_drafts_as_its_replay_says(served_tiny, said):
    logged, simple = transcript(PROMPT, said.encode()), Setting.of("ngram-simple", n=2, m=3)
    logged = served.held(logged, served_tiny.model.tokenizer)
    assert bytes(logged.answer).endswith(said[-10:].encode())
    real = run(served_tiny, [logged], {"prompt": [simple]}).row(0, named=True)
    replayed = Run(logged, wb.drafter(simple), Target()).finish().totals()
    assert real["accepted"] > 0
    assert all(real[name] == replayed[name] for name in ("tokens", "drafted", "accepted"))
