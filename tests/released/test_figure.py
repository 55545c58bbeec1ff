"""Figure 1, as 9e11d40's save_figure wrote it. Its pages and plotly.js are left out, for size."""

import json
import shutil
from pathlib import Path

import pytest

from tests.support import run_cli
from workbench.publish.redraw import saved_exhibits

SAMPLE = Path(__file__).with_name("figure")


def test_it_opens_with_its_words_style_and_rows(tmp_path):
    [exhibit] = saved_exhibits([SAMPLE], tmp_path)
    assert (exhibit.name, exhibit.caption, exhibit.alt) == (
        "central",
        "Two tiny corpora",
        "Two bars",
    )
    layout = exhibit.figure.layout
    assert (layout.title.text, layout.colorway) == ("Does the 64% hold?", ("teal", "crimson"))
    assert exhibit.own_width == 500
    assert [bar.x[0] for bar in exhibit.figure.data] == pytest.approx([200 / 3, 0])
    assert exhibit.data["x"].to_list() == pytest.approx([200 / 3, 0])


def test_it_is_redrawn_in_place_and_its_files_are_known_as_ours(tmp_path, monkeypatch):
    monkeypatch.setenv("BROWSER_PATH", str(tmp_path / "absent"))
    folder = shutil.copytree(SAMPLE, tmp_path / "post")
    run = run_cli("figures", folder, "-o", folder, "--width", 300)
    assert run.returncode == 0, run.stderr
    assert not list(folder.glob("*.kept-*"))
    before, after = ({p.name: p.read_bytes() for p in at.iterdir()} for at in (SAMPLE, folder))
    assert after["central.embed.html"] != before["central.embed.html"]
    assert after["central.csv"] == before["central.csv"]
    assert (
        json.loads(after["central.json"])["figure"] == json.loads(before["central.json"])["figure"]
    )
