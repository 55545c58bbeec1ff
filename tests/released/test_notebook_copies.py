"""3782ac8 wrote the sample on copying two notebooks that each held "first". So does 9e11d40."""

import shutil
from pathlib import Path

from workbench.cli.notebook_copies import copy_notebooks

SAMPLE = Path(__file__).with_name("notebook_copies") / "version_1.json"


def test_version_1_tells_an_untouched_notebook_from_an_edited_one(tmp_path):
    release, mine = tmp_path / "release", tmp_path / "mine"
    for folder, texts in {release: ("second", "second"), mine: ("first", "edited")}.items():
        folder.mkdir()
        for name, text in zip("ab", texts, strict=True):
            (folder / f"{name}.ipynb").write_text(text)
    shutil.copy(SAMPLE, mine / ".workbench-copies.json")
    assert copy_notebooks(release, mine) == ["b.ipynb"]
    assert [(mine / f"{name}.ipynb").read_text() for name in "ab"] == ["second", "edited"]
