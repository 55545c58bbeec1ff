import json
import struct
from xml.etree import ElementTree

import plotly.graph_objects as go
import polars as pl
import pytest

import workbench as wb
from tests.notebooks.lab import find_chromium
from workbench.core.errors import InputError, WorkbenchWarning
from workbench.plot import colours, theme
from workbench.plot.exhibit import as_exhibit
from workbench.plot.figure import new_figure
from workbench.plot.text import escape
from workbench.publish.own_files import write_recorded

ODD_TEXT = '=A1 </script><b>bold</b> & "$x$" %{y}'


def odd_figure():
    figure = new_figure(ODD_TEXT, subtitle=f"corpus {ODD_TEXT}", x="size, MB", y="time, ms")
    bars = {"array": [1.0, 1.0], "arrayminus": [0.5, 0.5]}
    figure.add_scatter(x=[1, 2], y=[3.0, 4.0], error_y=bars, name=escape(ODD_TEXT))
    figure.add_bar(x=[1, 2], y=[1.0, 2.0], name="bars", marker_pattern_shape="/")
    return figure


def test_without_chrome_the_rest_is_written(tmp_path, no_chrome):
    with pytest.warns(WorkbenchWarning, match="plotly_get_chrome"):
        written = wb.save_figure(odd_figure(), tmp_path / "new folder" / "odd.png")
    names = {path.name for path in written if path.suffix != ".js"}
    assert names == {"odd.html", "odd-dark.html", "odd.embed.html", "odd.csv", "odd.json"}
    folder = written[0].parent
    assert "<b>bold" not in (folder / "odd.html").read_text()
    assert json.loads((folder / "odd.json").read_text())["caption"] == f"corpus {ODD_TEXT}"
    assert pl.read_csv(folder / "odd.csv").row(0) == (f"'{ODD_TEXT}", 1, 3.0, 2.5, 4.0)


@pytest.mark.filterwarnings("ignore:Wrote HTML")
def test_a_plain_plotly_figure_gets_alt_text_and_data(tmp_path, no_chrome):
    figure = go.Figure(go.Scatter(y=[1, 2], name="mine"), {"title": {"text": "Growth"}})
    wb.save_figure(figure, tmp_path / "plain")
    assert json.loads((tmp_path / "plain.json").read_text())["alt"] == "Growth. It shows mine."
    assert pl.read_csv(tmp_path / "plain.csv")["y"].to_list() == [1, 2]


@pytest.mark.filterwarnings("ignore:Wrote HTML")
def test_rows_of_a_dot_plot_are_saved_by_name(tmp_path, no_chrome):
    wb.save_figure(wb.plot.stages(), tmp_path / "stages")
    assert pl.read_csv(tmp_path / "stages.csv")["x", "y"].row(0) == (165.48, "baseline")


def test_mistakes_are_named(tmp_path):
    with pytest.raises(InputError, match="not a DataFrame"):
        wb.save_figure(pl.DataFrame(), tmp_path / "a")
    with pytest.raises(InputError, match="add the figure's name"):
        wb.save_figure(odd_figure(), tmp_path)
    with pytest.raises(InputError, match="width"):
        wb.save_figure(odd_figure(), tmp_path / "a", width=10)


@pytest.mark.browser
@pytest.mark.filterwarnings("error:Wrote HTML")
def test_images_repeat_byte_for_byte_and_keep_text_as_text(tmp_path):
    if not find_chromium():
        pytest.skip("chromium is not on PATH")
    first, second = (wb.save_figure(odd_figure(), tmp_path / name / "odd") for name in "ab")
    assert len(first) == 10
    assert [
        a.name for a, b in zip(first, second, strict=True) if a.read_bytes() != b.read_bytes()
    ] == []
    folder = first[0].parent
    png = (folder / "odd.png").read_bytes()
    assert struct.unpack(">I", png[16:20]) == (2 * theme.BLOG_WIDTH,)
    assert png != (folder / "odd-dark.png").read_bytes()
    svg = ElementTree.parse(folder / "odd.svg")
    legend = ["".join(node.itertext()) for node in svg.iterfind(".//*[@class='legendtext']")]
    assert ODD_TEXT in legend


@pytest.mark.filterwarnings("ignore:Wrote HTML")
def test_a_users_files_are_moved_aside_and_ours_are_replaced(tmp_path, no_chrome):
    (tmp_path / "a.csv").write_text("mine")
    (tmp_path / "a.json").write_text("[]")
    with pytest.warns(WorkbenchWarning, match="a.kept-1.csv"):
        wb.save_figure(odd_figure(), tmp_path / "a")
    wb.save_figure(go.Figure(go.Bar(y=[1])), tmp_path / "a")
    kept = {path.name: path.read_text() for path in tmp_path.glob("*.kept-*")}
    assert kept == {"a.kept-1.csv": "mine", "a.kept-1.json": "[]"}


def test_a_title_colours_and_a_size_of_ones_own_are_kept():
    figure = wb.plot.from_results(None, "stages").update_layout(title="Mine", width=900, height=500)
    figure.update_layout(title_font_size=30, colorway=["red", "tan"], paper_bgcolor="ivory")
    for mode in ("light", "dark"):
        saved = theme.fitted(figure, mode=mode, width=theme.width_of(figure))
        assert (saved.layout.width, saved.layout.height) == (900, 500)
        assert (saved.layout.title.text, saved.layout.title.font.size) == ("<b>Mine</b>", 30)
        assert saved.data[0].marker.color[:3] == ("red", "tan", "red")
        assert saved.layout.template.layout.font.color == colours.INK  # on ivory in both
        assert saved.layout.title.subtitle.text.startswith("Measured on")
    assert as_exhibit("a", figure).caption.startswith("Mine. Measured on")


def test_files_that_are_no_longer_written_go_unless_they_were_edited(tmp_path):
    def write(*names):
        files = dict.fromkeys(names, b"ours")
        record = {"format": "test"}
        write_recorded(tmp_path / "record", record, files, hashes_under="files", drop_others=True)

    write("kept", "stale", "edited")
    for name in ("edited", "theirs"):
        (tmp_path / name).write_text("mine")
    write("kept")
    assert {path.name for path in tmp_path.iterdir()} == {"record", "kept", "edited", "theirs"}
