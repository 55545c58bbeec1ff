import os
import subprocess
import sys
import urllib.request

import pytest

from tests.notebooks.lab import address_of
from workbench.cli import notebook_copies
from workbench.core import paths
from workbench.core.errors import InputError


@pytest.fixture
def release(tmp_path):
    folder = tmp_path / "release"
    folder.mkdir()
    for name in "abc":
        (folder / f"{name}.ipynb").write_text("first")
    return folder


def contents(folder):
    return [path.read_text() for path in sorted(folder.glob("*.ipynb"))]


def test_an_upgrade_refreshes_untouched_notebooks_and_keeps_edited_ones(release, tmp_path):
    mine = tmp_path / "my notebooks"
    assert notebook_copies.copy_notebooks(release, mine) == []
    (mine / "a.ipynb").write_text("edited")
    (mine / "c.ipynb").unlink()
    for path in release.iterdir():
        path.write_text("second")
    for _ in range(2):
        assert notebook_copies.copy_notebooks(release, mine) == ["a.ipynb"]
        assert contents(mine) == ["edited", "second", "second"]


def test_a_damaged_record_allows_no_replacing(release, tmp_path):
    (tmp_path / "a.ipynb").write_text("first")
    (tmp_path / ".workbench-copies.json").write_text("[")
    (release / "a.ipynb").write_text("second")
    assert notebook_copies.copy_notebooks(release, tmp_path) == ["a.ipynb"]


def test_a_checkout_serves_its_own_notebooks_and_an_install_copies(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert notebook_copies.notebook_folder() == (paths.NOTEBOOKS, [])
    monkeypatch.setattr(paths, "INSTALLED", True)
    folder, _ = notebook_copies.notebook_folder()
    assert folder == tmp_path.resolve() / "workbench-notebooks"
    assert contents(folder) == contents(paths.NOTEBOOKS)
    with pytest.raises(InputError, match="is a file"):
        notebook_copies.notebook_folder(next(folder.glob("*.ipynb")))


def test_the_command_opens_the_first_notebook_unless_told_otherwise(tmp_path):
    assert "--LabApp.default_url=/lab/tree/01_start_here.ipynb" in notebook_copies.lab_command(
        tmp_path
    )
    command = notebook_copies.lab_command(tmp_path, ["--LabApp.default_url=/lab"])
    assert sum("default_url" in argument for argument in command) == 1


def test_the_command_serves_a_copy_and_lands_on_the_first_notebook(tmp_path):
    folder = tmp_path / "my notebooks"
    homes = {f"JUPYTER_{kind}_DIR": str(tmp_path / kind) for kind in ("CONFIG", "DATA", "RUNTIME")}
    options = ["--no-browser", "--allow-root", "--ip=127.0.0.1", "--port", "0"]
    command = [sys.executable, "-m", "workbench", "lab", folder, *options]
    environment = os.environ | homes | {"JUPYTER_TOKEN": "secret"}
    log = tmp_path / "log"
    with log.open("w") as file, subprocess.Popen(command, env=environment, stderr=file) as server:
        try:
            address = address_of(server, log)
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            direct.addheaders = [("Authorization", "token secret")]
            with direct.open(address) as page:
                assert "/lab/tree/01_start_here.ipynb" in page.url
            with direct.open(f"{address}files/01_start_here.ipynb") as served:
                assert served.read() == (folder / "01_start_here.ipynb").read_bytes()
        finally:
            server.terminate()
