"""llama-server as an engine, against the real program."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from tests.support import ROOT, program
from workbench.chats.transcript import Transcript
from workbench.core.errors import UnavailableError
from workbench.core.settings import quick_mode
from workbench.models.measure_curve import curve_for, measure_curve
from workbench.models.sampling import GREEDY, Sampling
from workbench.models.server.command import ServerCommand
from workbench.models.server.process import Server
from workbench.models.server.session import ServerSession

pytestmark = pytest.mark.filterwarnings("ignore::workbench.core.errors.WorkbenchWarning")
PROMPT = tuple(b"one two three four, one two three four, one two")


@pytest.fixture
def served_tiny(tiny_models):
    program("llama-server")
    yield ServerSession(tiny_models["llama"], threads=1)
    assert not [one for one in psutil.Process().children() if one.name() == "llama-server"]


def stand_in(folder, monkeypatch, name, script):
    (folder / name).write_text(f"#!/bin/sh\n{script}\n")
    (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")


def test_a_missing_or_broken_program_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(UnavailableError, match="brew install"):
        ServerSession.version()
    stand_in(tmp_path, monkeypatch, "llama-server", "echo 'Library not loaded' >&2; exit 6")
    with pytest.raises(UnavailableError, match="does not run: Library not loaded"):
        ServerSession.version()


@pytest.mark.parametrize(("listed", "device"), [("MTL0", "Metal"), ("CUDA0", "CUDA")])
def test_the_device_is_the_first_gpu(listed, device, tiny_models, tmp_path, monkeypatch):
    lines = f"  BLAS: Accelerate (0 MiB, 0 MiB free)\n  {listed}: X (10922 MiB, 10921 MiB free)"
    stand_in(tmp_path, monkeypatch, "llama-server", f"echo 'Available devices:\n{lines}'")
    assert ServerSession(tiny_models["llama"]).device == device
    assert ServerSession(tiny_models["llama"], gpu_layers=0).device == "CPU"


def test_flags_are_tried_on_the_build(served_tiny):
    assert served_tiny.accepts("--spec-type ngram-mod")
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


@pytest.mark.parametrize("architecture", ["llama", "jamba", "qwen35"])
def test_the_curve_is_of_single_passes_that_verify_a_draft(architecture, tiny_models, served_tiny):
    with ServerSession(tiny_models[architecture], threads=1).load(200) as loaded:
        loaded.can_roll_back = not loaded.can_roll_back  # The server knows better than the file.
        curve = measure_curve(loaded, [0, 150], 4, 1)
        longest = loaded._verify(65)
    assert (longest.drafted, longest.accepted, len(set(longest.tokens))) == (64, 64, 66)
    assert (curve.largest_batch, curve.replays) == (4, architecture != "llama")
    assert curve.prompt_tokens_per_s > 0
    assert curve.provenance.engine.startswith("llama-server ")


def test_short_prompts_still_give_a_prompts_speed(served_tiny):
    with quick_mode(True):
        curve = curve_for(served_tiny, [Transcript((1,) * 20, 40, answer=(2,) * 40)])
    assert curve.depths[0] < 64 and curve.prompt_tokens_per_s > 0


def test_it_gets_a_copy_of_a_dynamic_cache(served_tiny, tmp_path):
    (ours := tmp_path / "our cache").touch()
    with served_tiny.serve(64, f"--spec-type ngram-cache -lcd '{ours}'") as server:
        words = psutil.Process(server.pid).cmdline()
        copy = Path(words[words.index("-lcd") + 1])
        assert copy.is_file() and not copy.samefile(ours)
    assert not copy.parent.exists()


def test_a_model_that_does_not_load_and_a_server_that_dies(served_tiny, tmp_path):
    (cut := tmp_path / "cut.gguf").write_bytes(served_tiny.model.path.read_bytes()[:-4096])
    with pytest.raises(UnavailableError, match=r"could not load cut: .*corrupted or incomplete"):
        Server("cut", ServerCommand.plain(cut))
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
        "from workbench.models.server.command import ServerCommand\n"
        "with Server('tiny', ServerCommand.plain(sys.argv[1], 1)) as server:\n"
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
