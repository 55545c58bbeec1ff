"""Each notebook runs once: in its own test file, or else here."""

import nbclient
import nbformat
import pytest

from tests.notebooks.lab import find_chromium
from tests.support import ROOT

NAMES = sorted(path.stem for path in ROOT.glob("notebooks/*.ipynb"))
UNTESTED = [name for name in NAMES if not (ROOT / f"tests/notebooks/test_{name}.py").exists()]

if find_chromium():

    @pytest.mark.parametrize("name", UNTESTED)
    def test_runs_in_a_browser(lab, name):
        with lab.open(name) as notebook:
            notebook.run_all()
            assert notebook.outputs()

else:

    @pytest.mark.slow
    @pytest.mark.parametrize("name", NAMES)
    def test_runs_without_a_browser(name, tmp_path, monkeypatch):
        monkeypatch.setenv("WORKBENCH_QUICK", "1")
        notebook = nbformat.read(ROOT / "notebooks" / f"{name}.ipynb", as_version=4)
        nbclient.execute(notebook, cwd=tmp_path, timeout=600)
        assert any(cell.get("outputs") for cell in notebook.cells)
