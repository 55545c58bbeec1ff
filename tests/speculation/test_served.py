"""Real runs in llama-server."""

import json
import os
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

import workbench as wb
from tests.support import default_model, program
from workbench.chats.transcript import Transcript
from workbench.core.errors import InputError
from workbench.models.server.program import Build
from workbench.models.server.session import ServerSession
from workbench.speculation.drafters.running import Target
from workbench.speculation.drafters.setting import Setting
from workbench.speculation.runs import recording, served, speedups
from workbench.speculation.runs.loop import Run
from workbench.study import programs

pytestmark = pytest.mark.filterwarnings("ignore::workbench.core.errors.WorkbenchWarning")
ROOT = Path(__file__).parents[2]
PROMPT = tuple(b"one two three four, one two three four, one two")


@pytest.fixture
def served_tiny(tiny):
    program("llama-server")
    yield ServerSession(tiny(), threads=1)
    assert not [one for one in psutil.Process().children() if one.name() == "llama-server"]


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
    memory = psutil.virtual_memory()._replace(available=free)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: memory)
    asked = [Transcript(PROMPT, 60, workload="first"), Transcript(PROMPT, 60, workload="second")]
    none, mod = Setting.of("none"), Setting.of("ngram-mod", n_match=16, n_min=0, n_max=4)
    runs = served.run_served(
        served_tiny, asked, {"first": [none, mod], "second": [none, mod]}, repeats=2
    )
    first, second = (
        runs.filter(workload=name, drafter="ngram-mod")["accepted"] for name in ("first", "second")
    )
    assert first[0] == first[1] < second[0] == second[1]
    summary = speedups.summarise(runs).filter(drafter="ngram-mod")
    assert summary["speedup_low"].null_count() == 0 and len(summary) == 3
    # An arm that is timed on the second alone has still heard the first.
    alone = served.run_served(served_tiny, asked, {"second": [none, mod]})
    assert alone["accepted"].to_list() == [0, second[0]]


def test_the_users_variables_do_not_reach_it(served_tiny, monkeypatch):
    monkeypatch.setenv("LLAMA_ARG_SPEC_TYPE", "ngram-cache")
    monkeypatch.setenv("LLAMA_ARG_API_PREFIX", "/elsewhere")
    monkeypatch.setenv("LLAMA_API_KEY", "mine")
    monkeypatch.setenv("http_proxy", "not a proxy")
    monkeypatch.delenv("no_proxy", raising=False)
    runs = served.run_served(
        served_tiny, [Transcript(PROMPT, 60)], {"prompt": [Setting.of("none")]}
    )
    assert runs.select("tokens", "drafted").row(0) == (59, 0)


def test_a_drafter_without_flags_is_refused(served_tiny):
    with pytest.raises(InputError, match="no flags for adaptive"):
        served.run_served(
            served_tiny, [Transcript(PROMPT, 8)], {"prompt": [Setting.of("adaptive")]}
        )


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


@pytest.mark.model
def test_the_real_model_drafts_as_its_replay_says(served_tiny):
    engine, simple = ServerSession(default_model(), threads=1), Setting.of("ngram-simple", n=2, m=3)
    text = engine.model.chat_prompt("Repeat this twice: the quick brown fox jumps over the dog.")
    with engine.load(128) as loaded:
        transcript = recording.answered(loaded, recording.request_for(engine.model, text, 16))
    real = served.run_served(engine, [transcript], {"prompt": [simple]}).row(0, named=True)
    replayed = Run(transcript, wb.drafter(simple), Target()).finish().totals()
    assert real["accepted"] > 0
    assert all(real[name] == replayed[name] for name in ("tokens", "drafted", "accepted"))
