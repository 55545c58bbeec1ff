import html
import importlib.metadata
import re
from dataclasses import replace

import polars as pl
import pytest

import workbench as wb
from workbench.core.errors import WorkbenchWarning
from workbench.core.formats import number, percent
from workbench.publish.site import build, evidence, wasm
from workbench.results.folders import Results

[RECORDED] = wb.load_results().runs
THEIRS = "<b>Another machine"


def figures(folder):
    """The words of each of the essay's figures."""
    page = re.sub("<script.*?</script>", "", (folder / "index.html").read_text("utf-8"))
    found = re.findall(r'<figure id="([\w-]+)"[^>]*>(.*?)</figure>', page, re.DOTALL)
    return {name: html.unescape(re.sub("<[^>]+>", "", text)).strip() for name, text in found}


def site_of(folder, **tables):
    manifest = RECORDED.manifest | {"machine": RECORDED.manifest["machine"] | {"label": THEIRS}}
    build.write_site(Results([replace(RECORDED, manifest=manifest, tables=tables)]), folder)
    return figures(folder)


def test_every_link_leads_somewhere(site):
    pages = {path.name: path.read_text("utf-8") for path in site.glob("*.html")}
    assert set(pages) == {"index.html", "race.html", "ledger.html"}
    for name, text in pages.items():
        assert "connect-src 'none'" in text and "measured here" not in text
        for file, place in re.findall(r' (?:href|src)="(?!https:|data:)([^"#]*)#?([^"]*)', text):
            assert (site / (file or name)).is_file(), file
            assert not place or f'id="{place}"' in pages[file or name], place


def test_the_titles_are_the_findings_and_the_machine_is_named_once(site):
    drawn, tables = figures(site), RECORDED.tables
    assert (site / "index.html").read_text("utf-8").count(RECORDED.machine) == 1
    assert drawn["skyline"].startswith("64% of 2-grams have exactly one follower")
    counts = wb.summarise_followers(tables["followers"]).sort("size_mb").row(-1, named=True)
    assert f"lookup finds {number(counts['mean_followers_per_lookup'], 2)}" in drawn["lookups"]
    assert (
        f"100 lookups\n\n{counts['single_share_of_lookups'] * 100:.0f} find 1" in drawn["lookups"]
    )
    five = wb.claims().filter(id="five-stages")["measured"].item()
    assert f"five steps make drafting {number(five, 2)} times" in drawn["ladder"]
    real = tables["follow_up"].filter(pl.col("static_mb") > 0, stage="baseline")
    assert f"drafting is {percent(real['draft_share'].median())} of" in drawn["scale"]


def test_the_ledger_has_every_claim(site):
    page = html.unescape((site / "ledger.html").read_text("utf-8"))
    assert [claim for claim in wb.claims()["claim"] if claim not in page] == []


def test_a_users_figures_are_shown_and_the_rest_are_called_the_projects(tmp_path):
    time = pl.when(stage="baseline").then(700.0).when(stage="tuned").then(1.0).otherwise(10.0)
    drawn = site_of(
        tmp_path,
        stages=RECORDED.tables["stages"].with_columns(us_per_drafted=time),
        generation=RECORDED.tables["generation"].with_columns(model=pl.lit("<i>theirs")),
    )
    assert "70 times as fast, and with tuned it is 700" in drawn["ladder"]
    assert "estimated" in drawn["scale"] and "<i>theirs" in drawn["scale"]
    borrowed = {name for name, words in drawn.items() if "project's run" in words}
    assert borrowed >= {"lookups", "speeds", "curves", "drafters"}
    assert not borrowed & {"ladder", "layouts", "scale"}
    page = (tmp_path / "index.html").read_text("utf-8")
    assert page.count(html.escape(THEIRS)) == page.count(RECORDED.machine) == 1
    assert THEIRS not in page + (tmp_path / "ledger.html").read_text("utf-8")


def test_a_table_that_cannot_tell_the_story_is_not_dropped_in_silence(tmp_path):
    with pytest.warns(WorkbenchWarning, match="project's stages, and not yours.*lack baseline"):
        drawn = site_of(tmp_path, stages=RECORDED.tables["stages"].filter(stage="tuned"))
    assert "project's run" in drawn["ladder"]


def test_the_servers_gain_comes_from_its_file(tmp_path, monkeypatch):
    speeds = {"none": (10, 20), "control": (99, 99), "adaptive": (40, 20), "ngram-mod": (9, 50)}
    speeds["draft-simple 3"] = (99, 99)
    rows = [
        {"workload": f"w{at}", "drafter": drafter, "tokens": 100, "ms": 100_000 / speed}
        | {"machine": THEIRS, "model": "m", "temperature": 0, "study": "single", "repeat": 0}
        for drafter, pair in speeds.items()
        for at, speed in enumerate(pair)
    ]
    pl.DataFrame(rows).write_csv(tmp_path / "serve.csv")
    monkeypatch.setattr(evidence, "SERVE", tmp_path / "serve.csv")
    build.write_site(wb.load_results(), tmp_path)
    assert "2.00 times the speed, and the best stock drafter 1.14" in figures(tmp_path)["served-1"]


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
