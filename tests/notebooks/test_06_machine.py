import re

import pytest
from playwright.sync_api import expect

pytestmark = [pytest.mark.model, pytest.mark.slow]
pytest.importorskip("llama_cpp")


def test_each_part_has_a_figure_or_a_reason(notebook):
    for part in ("bandwidth", "roofline", "threads", "depth", "batch", "gpu_layers", "startup"):
        widget = notebook.widget(f"part-{part}")
        assert bool(notebook.figures(widget)) != ("Not measured" in widget.inner_text()), part
    assert "Generation" in notebook.figures(notebook.widget("part-roofline"))[0]["names"]


def test_it_ends_with_the_flags(notebook):
    expect(notebook.widget("answer")).to_contain_text(re.compile(r"llama-server -m .* -t \d+"))


def test_a_part_can_be_measured_again(notebook):
    widget = notebook.widget("part-bandwidth")
    heights = "() => JSON.stringify(document.querySelector('.wb-part-bandwidth .wb-plot')?.data)"
    before = notebook.page.evaluate(heights)
    widget.get_by_role("button", name="Measure again").click()
    notebook.page.wait_for_function(f"old => ![old, undefined].includes(({heights})())", arg=before)
    notebook.settle()
    assert len(notebook.figures(widget)) == 2


def test_what_fits_follows_its_controls(notebook):
    widget = notebook.widget("what-fits")
    widget.locator("select").select_option("native")
    expect(widget.locator(".wb-subtitle")).to_contain_text("a native cache")
    widget.locator(".noUi-handle").first.press("ArrowRight")
    expect(widget.locator(".wb-subtitle")).to_contain_text("up to 16,384")
