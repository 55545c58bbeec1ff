"""Each notebook runs once: in a browser from its own test file, or without one here."""

import nbclient
import nbformat
import pytest

from tests.notebooks.lab import find_chromium
from tests.support import ROOT

NAMES = sorted(path.stem for path in ROOT.glob("notebooks/*.ipynb"))


def test_each_has_a_browser_test():
    tested = (path.stem for path in ROOT.glob("tests/notebooks/test_[0-9]*.py"))
    assert sorted(name.removeprefix("test_") for name in tested) == NAMES


if not find_chromium():

    @pytest.mark.slow
    @pytest.mark.parametrize("name", NAMES)
    def test_runs_without_a_browser(name, tmp_path, monkeypatch):
        monkeypatch.setenv("WORKBENCH_QUICK", "1")
        notebook = nbformat.read(ROOT / "notebooks" / f"{name}.ipynb", as_version=4)
        nbclient.execute(notebook, cwd=tmp_path, timeout=600)
        assert any(cell.get("outputs") for cell in notebook.cells)
