import importlib.metadata
import re
from dataclasses import replace

import pytest

import workbench as wb
from workbench.core import paths
from workbench.core.errors import WorkbenchWarning
from workbench.publish.site import build, chapters, wasm
from workbench.results.folders import Results


def test_every_notebook_is_a_page_and_every_link_leads_somewhere(site):
    pages = {path.stem: path.read_text("utf-8") for path in site.glob("*.html")}
    assert set(pages) == {"index", "race", *(p.stem for p in paths.NOTEBOOKS.glob("*.ipynb"))}
    for text in pages.values():
        assert "connect-src 'none'" in text
        assert "measured here" not in re.sub("<p>.*</p>", "", text)  # in any display
        for target in re.findall(r' (?:href|src)="(?!https:|data:|#)([^"#]+)', text):
            assert (site / target).is_file(), target
    drawn = {name[:2] for name, text in pages.items() if text.count('data-view="figure"') >= 3}
    assert drawn >= {"02", "03", "04", "05", "06", "09", "10"}
    assert "wb-answer" in pages["01_start_here"]
    assert "And 4 more rows." in pages["10_your_log"]


def test_an_answer_names_the_machine_that_measured():
    [run] = wb.load_results().runs
    elsewhere = replace(run, manifest=run.manifest | {"machine": {"label": "Another machine"}})
    answer = chapters.Displays(Results([elsewhere])).of("wb.widgets.stages_answer(runs)")
    assert "Another machine" in answer and wb.machine()["label"] not in answer


@pytest.mark.filterwarnings("ignore:Pass corpus")
def test_results_with_few_tables_still_make_pages_and_their_label_stays_text(tmp_path):
    runs = wb.load_results()["stages"].drop("machine", "run").filter(stage="tuned")
    wb.save_results(tmp_path, {"stages": runs}, label="<script>x")
    with pytest.warns(WorkbenchWarning, match="no stage stepper"):
        displays = chapters.Displays(wb.load_results(tmp_path))
    for notebook in paths.NOTEBOOKS.glob("0[2-9]*.ipynb"):
        assert "<script>x" not in chapters.chapter(notebook, displays).body


def test_a_user_s_files_are_kept(tmp_path, monkeypatch):
    (tmp_path / "index.html").write_text("mine")
    monkeypatch.setattr(build, "_files", lambda _: {"index.html": "first", "site.js": "first"})
    with pytest.warns(WorkbenchWarning, match="index.kept-1.html"):
        build.write_site(None, tmp_path)
    (tmp_path / "site.js").write_text("edited")
    monkeypatch.setattr(build, "_files", lambda _: {"index.html": "next", "site.js": "next"})
    with pytest.warns(WorkbenchWarning, match="site.kept-1.js"):
        build.write_site(None, tmp_path)
    texts = sorted(path.read_text() for path in tmp_path.glob("[!.]*"))
    assert texts == ["edited", "mine", "next", "next"]
    with pytest.raises(wb.WorkbenchError, match="is a file"):
        build.write_site(None, tmp_path / "site.js")


def test_without_zig_it_says_what_to_install(monkeypatch):
    def absent(name):
        raise importlib.metadata.PackageNotFoundError(name)

    monkeypatch.setattr(importlib.metadata, "version", absent)
    with pytest.raises(wb.WorkbenchError, match=r"\[site\]"):
        wasm.module()
