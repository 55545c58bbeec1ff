"""The background install, in real processes, with a stand-in for pip."""

import json
import subprocess
import sys
import time

import pytest

from workbench.core.host import engine_build, engine_install
from workbench.core.progress import reporting_to

FAKE_PIP = """
import json, os, pathlib, sys, time
here = pathlib.Path(__file__).parent
module = here / "site/llama_cpp.py"
if sys.argv[1] == "uninstall":
    module.unlink(missing_ok=True)
if "pins-mlx.txt" in " ".join(sys.argv):
    (here / "mlx").touch()
elif sys.argv[1] == "install":
    source = "wheel" if "--only-binary" in sys.argv else "source"
    with (here / "calls").open("a") as calls:
        print(source, os.nice(0), file=calls)
    print("  [3/12] Building CXX object", flush=True)
    while (here / "hold").exists():
        time.sleep(0.01)
    outcome = json.loads((here / "plan").read_text())[source]
    if outcome == "fails":
        sys.exit("no luck")
    good = "llama_log_set = llama_backend_init = lambda *_: None; __version__ = 'fake'"
    module.write_text(good if outcome == "works" else "import os; os.kill(os.getpid(), 9)")
"""
# Both the test and the installer that it starts run this.
REDIRECT = """
import pathlib, sys
from workbench.core.host import engine_build
from workbench.core.host import engine_install
here = pathlib.Path({folder!r})
engine_build.LOCK, engine_build.LOG = here / "lock", here / "log"
engine_install.PIP = [sys.executable, "-S", str(here / "pip.py")]
engine_install.find_spec = lambda _: (here / "mlx").exists()
engine_install.metadata = type("", (), dict(version=lambda _: "0.3.38"))
engine_install.works = lambda real=engine_install.works: (
    (here / "site/llama_cpp.py").exists() and real()
)
"""


class Scene:
    def __init__(self, folder):
        self.folder, self.hold = folder, folder / "hold"
        self.redirect = REDIRECT.format(folder=str(folder))

    def plan(self, **outcomes):
        (self.folder / "plan").write_text(json.dumps(outcomes))

    def calls(self):
        return [line.split() for line in (self.folder / "calls").read_text().splitlines()]

    def start_and_hold(self):
        self.hold.touch()
        engine_install.start()
        deadline = time.monotonic() + 60
        while engine_build.percent_done() != 25:
            assert engine_build.running() and time.monotonic() < deadline
            time.sleep(0.01)


@pytest.fixture
def scene(tmp_path, monkeypatch):
    scene = Scene(tmp_path)
    (tmp_path / "pip.py").write_text(FAKE_PIP)
    (tmp_path / "site").mkdir()
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"), prepend=":")
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    monkeypatch.delenv("WORKBENCH_MLX", raising=False)
    monkeypatch.setenv("CMAKE_ARGS", "-DFROM_SOURCE=1")
    for module, names in [
        (engine_build, "LOCK LOG"),
        (engine_install, "PIP metadata works find_spec"),
    ]:
        for name in names.split():
            monkeypatch.setattr(module, name, getattr(module, name))
    exec(scene.redirect, {})
    installer = [sys.executable, "-c", scene.redirect + "engine_install.install()"]
    monkeypatch.setattr(engine_install, "INSTALLER", installer)
    yield scene
    engine_install.stop()


@pytest.mark.parametrize(
    ("machine", "wheel", "tried"),
    [
        ("arm64", "works", ["wheel"]),
        ("arm64", "fails", ["wheel", "source"]),
        ("arm64", "crashes", ["wheel", "source"]),
        ("x86_64", "works", ["source"]),
    ],
)
def test_a_mac_takes_the_wheel_if_it_imports(scene, monkeypatch, machine, wheel, tried):
    monkeypatch.delenv("CMAKE_ARGS")
    monkeypatch.setattr("sys.platform", "darwin")
    monkeypatch.setattr("platform.machine", lambda: machine)
    scene.plan(wheel=wheel, source="works")
    assert engine_install.install()
    assert [source for source, _ in scene.calls()] == tried


def test_one_build_runs_in_the_background_at_low_priority(scene):
    scene.plan(source="works")
    assert not engine_build.running()
    scene.start_and_hold()
    engine_install.start()
    scene.hold.unlink()
    assert engine_install.wait() is None
    engine_install.start()
    assert not engine_build.running()
    [(_, niceness)] = scene.calls()
    assert int(niceness) >= 19


def test_mlx_comes_first_and_is_ready_while_llama_cpp_compiles(scene, monkeypatch):
    monkeypatch.setenv("WORKBENCH_MLX", "1")
    scene.plan(source="works")
    assert engine_install.lacks_mlx()
    scene.start_and_hold()
    engine_build.wait_for_mlx()
    assert engine_build.running() and not engine_install.lacks_mlx()
    scene.hold.unlink()
    assert engine_install.wait() is None
    (scene.folder / "mlx").unlink()
    assert engine_install.wait() is None
    assert not engine_install.lacks_mlx() and len(scene.calls()) == 1


def test_a_failed_or_stopped_build_is_tried_again(scene):
    scene.plan(source="fails")
    assert "no luck" in engine_install.wait()
    scene.plan(source="works")
    scene.start_and_hold()
    engine_install.stop()
    assert not engine_build.running() and not engine_install.works()
    scene.hold.unlink()
    assert engine_install.wait() is None
    assert len(scene.calls()) == 3


def test_interrupting_the_wait_leaves_the_build_going(scene):
    def interrupt(*_):
        raise KeyboardInterrupt

    scene.start_and_hold()
    with reporting_to(interrupt), pytest.raises(KeyboardInterrupt):
        engine_build.wait()
    assert engine_build.running()


def test_a_process_that_began_earlier_shows_progress_and_then_imports_it(scene):
    scene.plan(source="works")
    scene.start_and_hold()
    cell = """
from workbench.models import llama
from workbench.core.progress import reporting_to
def show(label, done, total):
    print(done, total)
    (here / "hold").unlink(missing_ok=True)
with reporting_to(show):
    print(llama.library().__version__)
"""
    shown = subprocess.check_output([sys.executable, "-c", scene.redirect + cell], text=True)
    assert shown.startswith("25 100\n") and shown.endswith("fake\n")
