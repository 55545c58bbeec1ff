import importlib.util
import re

import nbclient
import nbformat
import pytest
from playwright.sync_api import expect

import workbench as wb
from tests.support import ROOT


def test_every_stage_is_drawn_and_the_answer_names_its_sources(notebook):
    ceiling, shares, *_, by_speed = notebook.figures()
    assert ceiling["traces"] == 1 + len(wb.STAGES)
    assert by_speed["traces"] == 2 * len(wb.STAGES)
    assert {*wb.STAGES, "the follow-up's formula"} <= set(shares["text"])
    expect(notebook.widget("answer")).to_contain_text("more tokens per second")


@pytest.mark.model
@pytest.mark.skipif(not importlib.util.find_spec("llama_cpp"), reason="needs the llama extra")
def test_the_real_model_is_timed(notebook):
    expect(notebook.widget("answer")).to_contain_text("tokens/s (measured)")
    assert "inside real generation" in notebook.figures()[2]["text"]
    answer = notebook.widget("answer").inner_text()
    assert "measured inside real generation" in answer.splitlines()[0]
    assert "is a demonstration" in answer
    expect(notebook.widget("note").filter(has_text="noise")).to_contain_text("explains at most")
    shares = re.findall(r"[\d.]+%", answer.splitlines()[0])
    assert len(shares) == 2 and set(shares) <= {t.strip() for t in notebook.figures()[2]["text"]}


def test_the_sliders_move_the_shares(notebook):
    what_if = notebook.widget("what-if")
    _, share, _, formula, _ = what_if.locator("tbody tr").first.locator("td").all()
    before = float(share.inner_text().removesuffix("%"))
    what_if.get_by_label("Tokens per second").fill("50,000")
    what_if.get_by_label("Tokens per second").press("Enter")
    expect(what_if).to_contain_text("50,000 tokens/s, supposed")
    expect(share).not_to_have_text(f"{before}%")
    what_if.get_by_label("Drafts accepted").fill("0")
    expect(formula).to_have_text("–")
    assert float(share.inner_text().removesuffix("%")) > 10 * before
    what_if.get_by_label("Start from").select_option(index=2)
    expect(what_if.locator(".wb-subtitle")).to_contain_text("estimated (")


@pytest.mark.slow
def test_without_the_extra_it_says_so_and_takes_a_typed_speed(tmp_path, monkeypatch):
    monkeypatch.setenv("WORKBENCH_QUICK", "1")
    notebook = nbformat.read(ROOT / "notebooks" / "04_amdahl.ipynb", as_version=4)
    settings, timing, benchmark, *rest = (c.source for c in notebook.cells if c.cell_type == "code")
    hide_the_extra = "import sys; sys.modules['llama_cpp'] = None"
    hide_the_extra += "; from workbench.models import engines as e; e.ENGINES = e.ENGINES[:1]"
    sources = [hide_the_extra, settings, timing, benchmark, *rest]
    sources += ["TOKENS_PER_S = 40", timing, *rest]
    notebook.cells = [nbformat.v4.new_code_cell(source) for source in sources]
    nbclient.execute(notebook, cwd=tmp_path, timeout=600)

    pages = [o.get("data", {}).get("text/html", "") for c in notebook.cells for o in c.outputs]
    assert "llama" in next(page for page in pages if "No model was timed" in page)
    estimated, typed = (page for page in pages if "wb-answer" in page)
    assert "tokens/s (estimated)" in estimated
    assert "tokens/s (typed in)" in typed and ">40.0<" in typed
