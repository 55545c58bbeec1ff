"""Figures draw by every route that a reader may take: live, saved, exported and embedded."""

import base64
import itertools
import os
import re
import shutil
import subprocess
import sys
import time

import nbformat
import plotly.graph_objects as go
import pytest
from nbconvert.filters import markdown2html
from playwright.sync_api import expect

import workbench as wb
from tests.notebooks.lab import PANEL, PATIENCE_MS, Notebook

CELLS = [
    "import os\nimport workbench as wb\nos.environ['WORKBENCH_STILLS'] = '1'\nwb.plot.stages()",
    "wb.plot.follower_tail().update_layout(title='Mine &lt;/script> $x$').show()",
    """
import ipywidgets as ipw
from workbench.plot.view import FigureView
from workbench.widgets import base
word, text = ipw.Text("first", description="Word"), base.TextView()
base.react([word], lambda: text.show(wb.widgets.table([{"typed": word.value}])), base.Message())
base.column(word, text, FigureView(wb.plot.followers()), FigureView(wb.plot.layout_bytes()))
""",
]
TITLES = ["Drafting time, stage by stage", "Mine </script> $x$", "How many tokens follow a 2-gram?"]
TITLES += ["What one 2-gram costs in each layout"]
PICTURES = ".jp-OutputArea-output img, .cell-output img"
LIGHT_INK, DARK_INK = "rgb(31, 35, 40)", "rgb(232, 235, 239)"


@pytest.fixture(scope="module")
def saved(lab):
    """Run twice, so that the cell which first held plotly.js has lost it, and then typed in."""
    name = lab.write(*CELLS)
    with lab.open(name) as notebook:
        notebook.run_all()
        notebook.command("notebook:run-all-cells")
        notebook.wait_until(f"{PANEL}.content.widgets[2].model.executionCount === 6")
        notebook.check()
        assert [figure["title"] for figure in notebook.figures()] == TITLES
        expect(notebook.page.locator(PICTURES).locator("visible=true")).to_have_count(0)
        notebook.page.get_by_label("Word").fill("second")
        notebook.wait_until(f"JSON.stringify({PANEL}.model.toJSON()).includes('>second<')")
        expect(notebook.page.get_by_role("cell", name="second")).to_have_count(1)
        notebook.page.evaluate(f"() => {PANEL}.context.save()")
    return lab.folder / f"{name}.ipynb"


def look(notebook, word="second", ink=LIGHT_INK):
    page = notebook.page
    expect(page.locator(".wb-figure[data-state=drawn]:visible")).to_have_count(4)
    expect(page.locator(PICTURES).locator("visible=true")).to_have_count(0)
    assert [(f["title"], f["marks"] > 0) for f in notebook.figures()] == [(t, True) for t in TITLES]
    expect(page.get_by_role("cell", name=word)).to_be_visible()
    expect(page.locator(".wb-figure .legendtext").first).to_have_css("fill", ink)
    assert not re.search(r"displaying widget|Loading widget|Panel\(", page.inner_text("body"))


def look_offline(lab, path, **expected):
    with lab.offline() as page:
        notebook = Notebook(page)
        page.goto(path.as_uri())
        look(notebook, **expected)


def nbconvert(path, *options, **environment):
    command = [sys.executable, "-m", "nbconvert", path.name, *options]
    subprocess.run(command, cwd=path.parent, check=True, env=os.environ | environment)


def test_it_reopens_without_its_kernel_in_both_themes(lab, saved):
    with lab.open(saved.stem) as notebook:
        notebook.wait_until("document.body.textContent.includes('Error displaying widget')")
        look(notebook)
        notebook.set_theme("dark")
        look(notebook, ink=DARK_INK)
        notebook.set_theme("light")


def test_it_holds_one_packed_library_and_a_picture_of_each_figure(saved):
    cells = nbformat.read(saved, as_version=4).cells
    found = [output.data.get("image/png") for cell in cells for output in cell.outputs]
    pictures = [base64.b64decode(picture) for picture in found if picture]
    assert [picture[1:4] for picture in pictures] == [b"PNG"] * 2
    assert cells[2].outputs[-1].data["image/svg+xml"].count("data:image/png") == 2
    assert saved.stat().st_size < 3_000_000


def look_at_pictures(page):
    pictures = page.locator(PICTURES).locator("visible=true")
    assert pictures.evaluate_all("all => all.map(one => one.naturalWidth >= 720)") == [True] * 3
    shown = page.locator(".jp-OutputArea-output").all_inner_texts()
    assert "second" in "".join(shown) and len("".join(shown)) < 500  # No JSON, and no script.


def test_the_menus_export_shows_the_figures_sanitized_or_not(lab, saved):
    notebook = nbformat.read(saved, as_version=4)
    notebook.cells.append(nbformat.v4.new_markdown_cell("# Title\n\n<img src=x onerror=alert(1)>"))
    nbformat.write(notebook, saved.with_name("post.ipynb"))
    with lab.open("post") as opened:
        # The export opens in a new tab, which the browser may close before it has a page.
        page, downloads = opened.page, []
        page.on("download", lambda file: downloads.append(file))
        page.context.on("page", lambda tab: tab.on("download", lambda file: downloads.append(file)))
        for name in ("default", "unticked"):
            page.locator(".lm-MenuBar-itemLabel").get_by_text("File", exact=True).click()
            for label in ("Save and Export Notebook As", "HTML"):
                page.locator(".lm-Menu-itemLabel").get_by_text(label, exact=True).click()
            expect(box := page.get_by_label("Sanitize HTML output")).to_be_checked()
            box.set_checked(name == "default")
            page.locator(".jp-Dialog .jp-mod-accept").click()
            deadline = time.monotonic() + PATIENCE_MS / 1000
            while not downloads and time.monotonic() < deadline:
                page.wait_for_timeout(200)
            downloads.pop().save_as(saved.with_name(f"{name}.html"))
    with lab.offline() as page:
        page.goto(saved.with_name("default.html").as_uri())
        look_at_pictures(page)
        expect(page.get_by_role("heading", name="Title")).to_be_visible()
        assert not page.locator("[onerror]").count()
    look_offline(lab, saved.with_name("unticked.html"))


def test_nbconverts_own_sanitizer_keeps_the_pictures_too(lab, saved):
    nbconvert(saved, "--to", "html", "--sanitize-html", "--output", "strict")
    with lab.offline() as page:
        page.goto(saved.with_name("strict.html").as_uri())
        look_at_pictures(page)


def test_nbconverts_markdown_links_pictures(saved):
    nbconvert(saved, "--to", "markdown")
    text = saved.with_suffix(".md").read_text()
    links = re.findall(r"!\[png\]\((.*)\)", text)
    assert [(saved.parent / link).read_bytes()[1:4] for link in links] == [b"PNG"] * 2
    assert "![svg]" in text and ">second<" in text and len(text) < 300_000


@pytest.fixture(scope="module")
def executed(saved):
    """Run by nbconvert, which saves the widgets' state, where there is no Chrome."""
    options = ["--to", "notebook", "--execute", "--output", "executed"]
    nbconvert(saved, *options, BROWSER_PATH=str(saved.with_name("absent")))
    return saved.with_name("executed.ipynb")


def test_without_chrome_nbconverts_html_and_markdown_draw_by_script(lab, executed):
    assert "image/png" not in executed.read_text()
    nbconvert(executed, "--to", "html", "--theme", "dark")
    look_offline(lab, executed.with_suffix(".html"), word="first", ink=DARK_INK)
    nbconvert(executed, "--to", "markdown")
    page = executed.with_name("blog.html")
    page.write_text("<meta charset=utf-8>" + markdown2html(executed.with_suffix(".md").read_text()))
    look_offline(lab, page, word="first")


@pytest.mark.parametrize(("which", "word"), [("saved", "second"), ("executed", "first")])
def test_quarto(lab, request, which, word):
    if not shutil.which("quarto") or subprocess.run(["quarto", "--version"]).returncode:
        pytest.skip("no working quarto is on PATH")
    path = request.getfixturevalue(which)
    name = f"quarto-{which}.html"
    subprocess.run(["quarto", "render", path.name, "-o", name], cwd=path.parent, check=True)
    look_offline(lab, path.with_name(name), word=word)


DRAWING_CELLS = [
    "import workbench as wb\nwb.plot.followers()",
    # Made, changed and shown in one cell, which is when plotly's own widget loses its data.
    """
from workbench.plot.view import FigureView
view = FigureView(wb.plot.stages())
view.show(wb.plot.follower_tail())
view
""",
    "wb.plot.stages_by_size(metric='load_ms')",
]
TRACES = [1, 2, 6]
# Makes anywidget's two seconds run out at once.
EVERY_START_IS_TOO_SLOW = """() => {
  AbortSignal.timeout = () => {
    const controller = new AbortController();
    queueMicrotask(() => controller.abort());
    return controller.signal;
  };
}"""


def traces(notebook):
    return [figure["traces"] for figure in notebook.figures()]


def test_figures_draw_after_a_slow_start_while_the_kernel_is_busy_and_after_a_reload(lab):
    wait = "import pathlib, time\nwhile not pathlib.Path('go').exists(): time.sleep(0.1)"
    with lab.open(lab.write(*DRAWING_CELLS, wait)) as notebook:
        notebook.page.evaluate(EVERY_START_IS_TOO_SLOW)
        requests = []
        notebook.page.on("request", lambda request: requests.append(request.url))
        notebook.command("notebook:run-all-cells")
        notebook.wait_until("document.querySelectorAll('[data-state=drawn]').length === 3")
        assert traces(notebook) == TRACES
        (lab.folder / "go").touch()
        notebook.wait_for_kernel()

        notebook.save_and_reload()
        notebook.wait_until("document.querySelectorAll('[data-state=drawn]').length === 3")
        assert traces(notebook) == TRACES
        assert all(url.startswith(("http://127.0.0.1:", "blob:", "data:")) for url in requests)


def test_the_harness_notices_an_empty_figure_and_an_error(lab):
    bare = "from workbench.plot.figure import new_figure\nnew_figure('Bare')"
    for source, said in {bare: "Bare", "1 / 0": "ZeroDivisionError"}.items():
        with pytest.raises(AssertionError, match=said), lab.run(lab.write(source)):
            pass


@pytest.mark.filterwarnings("ignore:Wrote HTML")
def test_snippets_size_themselves_and_pasted_pages_share_one(lab, tmp_path, monkeypatch):
    monkeypatch.setenv("BROWSER_PATH", str(tmp_path / "absent"))
    figures = {"one #1": wb.plot.followers(), "two": wb.plot.stages().update_layout(height=700)}
    for name, figure in figures.items():
        wb.save_figure(figure, tmp_path / name)
    for post, ending in {"frames.html": ".embed.html", "pasted.html": ".html"}.items():
        pieces = ((tmp_path / f"{name}{ending}").read_text() for name in figures)
        (tmp_path / post).write_text("<!doctype html><meta charset=utf-8>" + "".join(pieces))
    with lab.offline() as page:
        errors = []
        page.on("pageerror", lambda error: errors.append(error))
        page.goto((tmp_path / "frames.html").as_uri())
        for width in (1000, 360):
            page.set_viewport_size({"width": width, "height": 1500})
            assert len(page.frames) == 3
            for frame in page.frames[1:]:
                expect(frame.locator(".trace .point").first).to_be_attached()
                frame.wait_for_function(
                    """Math.abs(document.querySelector('figure').offsetHeight - innerHeight) < 2
                       && document.querySelector('svg').clientWidth === innerWidth""",
                    timeout=30_000,
                )
        page.goto((tmp_path / "pasted.html").as_uri())
        expect(page.locator(".wb-plot:has(.trace .point)")).to_have_count(2)
        assert not errors


def test_a_stepper_is_embedded_in_the_same_way(lab, tmp_path):
    explorer = wb.widgets.amdahl_explorer(wb.load_results().runs[0].tables["stages"], 40)
    wb.save_figure(explorer, tmp_path / "share")
    with lab.offline() as page:
        page.goto((tmp_path / "share.embed.html").as_uri())
        frame = page.frames[1]
        expect(frame.locator(".wb-figure[data-state=drawn]")).to_be_visible()
        fits = "Math.abs(document.body.offsetHeight - innerHeight) < 2"
        frame.wait_for_function(fits, timeout=30_000)


@pytest.mark.filterwarnings("ignore:Wrote HTML")
def test_a_swipe_over_a_chart_scrolls_the_page(lab, tmp_path, monkeypatch):
    monkeypatch.setenv("BROWSER_PATH", str(tmp_path / "absent"))
    figures = {"ours": wb.plot.follower_tail(), "plain": go.Figure(go.Scatter(y=[1, 3, 2]))}
    for name, figure in figures.items():
        wb.save_figure(figure, tmp_path / name)
    pieces = [(tmp_path / name).read_text() for name in ("ours.html", "plain.embed.html")]
    (tmp_path / "post.html").write_text("".join([*pieces, "<div style='height:3000px'></div>"]))
    with lab.offline() as page:
        page.set_viewport_size({"width": 390, "height": 1300})
        phone = page.context.new_cdp_session(page)
        phone.send("Emulation.setTouchEmulationEnabled", {"enabled": True})
        page.goto((tmp_path / "post.html").as_uri())
        for frame, part in itertools.product(page.frames, (".nsewdrag", ".ewdrag")):
            expect(frame.locator(".wb-figure[data-state=drawn]")).to_be_visible()
            page.evaluate("scrollTo(0, 0)")
            ranges = "({ layout }) => [layout.xaxis.range, layout.yaxis.range]"
            before = frame.locator(".wb-plot").evaluate(ranges)
            box = frame.locator(part).bounding_box()
            x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
            for step, kind in enumerate(["touchStart", *["touchMove"] * 6]):
                finger = {"x": x + 3 * step, "y": y - 20 * step}
                phone.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [finger]})
            page.wait_for_function("scrollY > 60", timeout=30_000)
            phone.send("Input.dispatchTouchEvent", {"type": "touchCancel", "touchPoints": []})
            assert frame.locator(".wb-plot").evaluate(ranges) == before
        assert len(page.frames) == 2
