import re

import pytest
from playwright.sync_api import expect

pytestmark = [pytest.mark.model, pytest.mark.slow]
pytest.importorskip("llama_cpp")


def test_it_measures_and_gives_a_verdict_for_each_workload(notebook):
    curve, ranking, predictions = notebook.figures(notebook.page.locator(".jp-Notebook"))
    assert curve["subtitle"] == "measured here"
    assert {"adaptive", "ngram-mod", "suffix"} <= set(ranking["names"])
    assert "free-chat" in predictions["names"]
    verdicts = notebook.page.locator(".wb-verdict", has_text="one request at a time")
    expect(verdicts).to_have_count(7)
    expect(notebook.widget("answer")).to_contain_text(re.compile(r"pays on \d of 6 workloads"))


def test_the_viewer_follows_its_controls(notebook):
    viewer = notebook.widget("draft-viewer")
    workload, drafter, settings = (viewer.locator("select").nth(at) for at in range(3))
    workload.select_option("copying")
    drafter.select_option("ngram-cache")
    settings.select_option("stock")
    expect(viewer).to_contain_text("ngram-cache is predicted at")
    expect(viewer.locator(".wb-generated")).to_contain_text("workers")
    assert viewer.locator(".wb-generated .wb-accepted").count() > 5
