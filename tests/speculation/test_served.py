"""llama-server as an engine, against the real program."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

import workbench as wb
from tests.support import default_model, program
from workbench.chats.requests import Request
from workbench.core.errors import InputError, UnavailableError
from workbench.models.measure_curve import measure_curve
from workbench.models.sampling import GREEDY, Sampling
from workbench.models.server.engine import ServerEngine
from workbench.models.server.process import Server
from workbench.models.server.program import Build
from workbench.speculation.drafters.built_in import TargetModel
from workbench.speculation.runs import recording, served, speedups
from workbench.speculation.runs.loop import Run
from workbench.study import programs

pytestmark = pytest.mark.filterwarnings("ignore::workbench.core.errors.WorkbenchWarning")
ROOT = Path(__file__).parents[2]
PROMPT = tuple(b"one two three four, one two three four, one two")


@pytest.fixture
def served_tiny(tiny):
    program("llama-server")
    yield ServerEngine(tiny(), threads=1)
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


def test_a_missing_or_broken_program_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(UnavailableError, match="brew install"):
        ServerEngine.version()
    stand_in(tmp_path, monkeypatch, "llama-server", "echo 'Library not loaded' >&2; exit 6")
    with pytest.raises(UnavailableError, match="does not run: Library not loaded"):
        ServerEngine.version()


@pytest.mark.parametrize(("listed", "device"), [("MTL0", "Metal"), ("CUDA0", "CUDA")])
def test_the_device_is_the_first_gpu(listed, device, tiny, tmp_path, monkeypatch):
    lines = f"  BLAS: Accelerate (0 MiB, 0 MiB free)\n  {listed}: X (10922 MiB, 10921 MiB free)"
    stand_in(tmp_path, monkeypatch, "llama-server", f"echo 'Available devices:\n{lines}'")
    assert ServerEngine(tiny()).device() == device
    assert ServerEngine(tiny(), gpu_layers=0).device() == "CPU"


def test_flags_are_tried_on_the_build(served_tiny):
    assert served_tiny.accepts(wb.drafter("ngram-mod").server_flags)
    assert not served_tiny.accepts("--spec-type ngram-new")
    assert not served_tiny.accepts("--draft-max 3")  # its help still lists this
    with pytest.raises(UnavailableError, match=r"does not take .*unknown speculative type"):
        served_tiny.serve(64, "--spec-type ngram-new")


def test_answers_follow_the_seed_and_stop_at_our_end_tokens(served_tiny):
    with served_tiny.load(128) as loaded:
        greedy, one, other, again = (
            loaded.answer(PROMPT, 24, (), sampling)
            for sampling in (GREEDY, Sampling(seed=1), Sampling(seed=2), Sampling(seed=1))
        )
        assert one == again and len({greedy, one, other}) == 3
        assert loaded.answer(PROMPT, 24, {greedy[3]}) == greedy[: greedy.index(greedy[3]) + 1]


@pytest.mark.parametrize("architecture", ["llama", "jamba"])
def test_the_curve_is_of_single_passes_that_verify_a_draft(architecture, tiny, served_tiny):
    with ServerEngine(tiny(architecture), threads=1).load(200) as loaded:
        curve = measure_curve(loaded, [0, 150], 4, 1)
        longest = loaded._verify(65, resized=True)
    assert (longest.drafted, longest.accepted, len(set(longest.tokens))) == (64, 64, 66)
    assert (curve.largest_batch, curve.replays) == (4, architecture == "jamba")
    assert curve.engine.startswith("llama-server ")


@pytest.mark.parametrize("free", [2**40, 0], ids=["side by side", "one at a time"])
def test_arms_stay_warm_but_never_hear_a_request_twice(free, served_tiny, monkeypatch):
    memory = psutil.virtual_memory()._replace(available=free)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: memory)
    asked = [Request(PROMPT, 60, workload="first"), Request(PROMPT, 60, workload="second")]
    none, mod = wb.drafter("none"), wb.drafter("ngram-mod", n_match=16, n_min=0, n_max=4)
    runs = served.run_served(served_tiny, asked, [none, mod], repeats=2)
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
    runs = served.run_served(served_tiny, [Request(PROMPT, 60)], [wb.drafter("none")])
    assert runs.select("tokens", "drafted").row(0) == (59, 0)


def test_a_drafter_without_flags_is_refused(served_tiny):
    with pytest.raises(InputError, match="no flags for adaptive"):
        served.run_served(served_tiny, [Request(PROMPT, 8)], [wb.drafter("adaptive")])


def test_it_gets_a_copy_of_a_dynamic_cache(served_tiny, tmp_path):
    (ours := tmp_path / "our cache").touch()
    with served_tiny.serve(64, f"--spec-type ngram-cache -lcd '{ours}'") as server:
        copy = Path(psutil.Process(server.pid).cmdline()[-5])
        assert copy.is_file() and not copy.samefile(ours)
    assert not copy.parent.exists()


def test_a_model_that_does_not_load_and_a_server_that_dies(served_tiny, tmp_path):
    (cut := tmp_path / "cut.gguf").write_bytes(served_tiny.model.path.read_bytes()[:-4096])
    with pytest.raises(UnavailableError, match=r"could not load cut: .*corrupted or incomplete"):
        Server("cut", ["-m", str(cut)])
    with served_tiny.serve(64) as server:
        with pytest.raises(UnavailableError, match=r"refused .* exceeds the available context"):
            server.complete(PROMPT * 20, 1)
        os.kill(server.pid, signal.SIGKILL)
        with pytest.raises(UnavailableError, match=r"stopped while running .*Killed"):
            server.complete(PROMPT, 1)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_no_server_outlives_us(ending, served_tiny):
    script = (
        "import sys; from workbench.models.server.process import Server\n"
        "with Server('tiny', ['-m', sys.argv[1], '-t', '1']) as server:\n"
        "    print(server.pid, flush=True)\n"
        "    while True: server.complete([97], 4000, ignore_eos=True)"
    )
    command = [sys.executable, "-c", script, served_tiny.model.path]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE) as parent:
        server = psutil.Process(int(parent.stdout.readline()))
        started = [server, *server.children()]
        parent.send_signal(ending)
    deadline = time.monotonic() + 30
    while any(map(_runs, started)) and time.monotonic() < deadline:
        time.sleep(0.02)
    assert len(started) == 2 and not any(map(_runs, started))


def _runs(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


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
    engine, simple = ServerEngine(default_model(), threads=1), wb.drafter("ngram-simple", n=2, m=3)
    text = engine.model.chat_prompt("Repeat this twice: the quick brown fox jumps over the dog.")
    with engine.load(128) as loaded:
        transcript = recording.answered(loaded, recording.request_for(engine.model, text, 16))
    real = served.run_served(engine, [transcript], [simple]).row(0, named=True)
    replayed = Run(transcript, simple, TargetModel()).finish().totals()
    assert real["accepted"] > 0
    assert all(real[name] == replayed[name] for name in ("tokens", "drafted", "accepted"))
