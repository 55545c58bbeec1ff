"""Site record 1, as 9e11d40's write_site wrote it for a site of two short files."""

import shutil
from pathlib import Path

import pytest

from workbench.core.errors import WorkbenchWarning
from workbench.publish.site import build


def test_a_file_that_the_site_no_longer_has_goes_unless_it_was_edited(tmp_path, monkeypatch):
    folder = shutil.copytree(Path(__file__).with_name("site_record"), tmp_path / "site")
    (folder / "index.html").write_text("edited")
    monkeypatch.setattr(build, "_files", lambda _: {"essay.js": "next"})
    build.write_site(None, folder)
    assert sorted(path.name for path in folder.glob("[!.]*")) == ["essay.js", "index.html"]


def test_the_files_that_it_lists_are_replaced_unless_they_were_edited(tmp_path, monkeypatch):
    folder = shutil.copytree(Path(__file__).with_name("site_record"), tmp_path / "site")
    (folder / "site.js").write_text("edited")
    monkeypatch.setattr(build, "_files", lambda _: {"index.html": "next", "site.js": "next"})
    with pytest.warns(WorkbenchWarning, match="site.kept-1.js"):
        build.write_site(None, folder)
    assert [path.name for path in folder.glob("*.kept-*")] == ["site.kept-1.js"]
    assert (folder / "index.html").read_text() == "next"
