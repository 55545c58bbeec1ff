"""The notebooks that run a model, each run once in a browser."""

import re

import pytest
from playwright.sync_api import expect

import workbench as wb

pytestmark = [pytest.mark.model, pytest.mark.slow]
pytest.importorskip("llama_cpp")


@pytest.fixture(scope="class")
def notebook(lab, request):
    with lab.run(request.cls.name) as opened:
        yield opened


class TestAmdahl:
    name = "04_amdahl"

    def test_every_stage_is_drawn_and_the_answer_names_its_sources(self, notebook):
        ceiling, shares, *_, by_speed = notebook.figures()
        assert ceiling["traces"] == 1 + len(wb.STAGES)
        assert by_speed["traces"] == 2 * len(wb.STAGES)
        assert {*wb.STAGES, "the follow-up's formula"} <= set(shares["text"])
        expect(notebook.widget("answer")).to_contain_text("more tokens per second")

    def test_the_real_model_is_timed(self, notebook):
        expect(notebook.widget("answer")).to_contain_text("tokens/s (measured)")
        assert "inside real generation" in notebook.figures()[2]["text"]
        answer = notebook.widget("answer").inner_text()
        assert "measured inside real generation" in answer.splitlines()[0]
        assert "is a demonstration" in answer
        expect(notebook.widget("note").filter(has_text="noise")).to_contain_text("Against baseline")
        shares = re.findall(r"[\d.]+%", answer.splitlines()[0])
        assert len(shares) == 2 and set(shares) <= {
            t.strip() for t in notebook.figures()[2]["text"]
        }

    def test_the_sliders_move_the_shares(self, notebook):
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


class TestAdvisor:
    name = "05_advisor"

    def test_it_measures_and_gives_a_verdict_for_each_workload(self, notebook):
        curve, ranking, predictions = notebook.figures(notebook.page.locator(".jp-Notebook"))
        assert curve["subtitle"].startswith("measured here on ")
        assert {"adaptive", "ngram-mod", "suffix"} <= set(ranking["names"])
        assert "free-chat" in predictions["names"]
        expect(
            notebook.page.locator(".wb-verdict", has_text="one request at a time")
        ).to_have_count(1)
        expect(notebook.page.locator(".wb-verdict", has_text="The best setting")).not_to_have_count(
            0
        )
        expect(notebook.page.locator(".wb-verdict", has_text="free-chat alone")).to_have_count(1)
        verdict = re.compile("(Turn it on|Leave it off|Cannot tell yet), for SmolLM2")
        expect(notebook.widget("answer")).to_contain_text(verdict)
        expect(notebook.widget("answer")).to_contain_text("is a demonstration")

    def test_the_viewer_follows_its_controls(self, notebook):
        viewer = notebook.widget("draft-viewer")
        workload, drafter, settings = (viewer.locator("select").nth(at) for at in range(3))
        workload.select_option("copying")
        drafter.select_option("ngram-cache")
        settings.select_option("stock")
        expect(viewer).to_contain_text("ngram-cache is predicted at")
        expect(viewer.locator(".wb-generated")).to_contain_text("workers")
        assert viewer.locator(".wb-generated .wb-accepted").count() > 5


class TestMachine:
    name = "06_machine"

    def test_each_part_has_a_figure_or_a_reason(self, notebook):
        for part in ("bandwidth", "roofline", "threads", "depth", "batch", "gpu_layers", "startup"):
            widget = notebook.widget(f"part-{part}")
            assert bool(notebook.figures(widget)) != ("Not measured" in widget.inner_text()), part
        assert "Generation" in notebook.figures(notebook.widget("part-roofline"))[0]["names"]

    def test_it_ends_with_the_flags(self, notebook):
        expect(notebook.widget("answer")).to_contain_text(re.compile(r"llama-server -m .* -t \d+"))

    def test_a_part_can_be_measured_again(self, notebook):
        widget = notebook.widget("part-bandwidth")
        plot = "document.querySelector('.wb-part-bandwidth .wb-plot')"
        heights = f"() => JSON.stringify({plot}?.data)"
        before = notebook.page.evaluate(heights)
        widget.get_by_role("button", name="Measure again").click()
        notebook.page.wait_for_function(
            f"old => ![old, undefined].includes(({heights})())", arg=before
        )
        notebook.settle()
        assert len(notebook.figures(widget)) == 2

    def test_what_fits_follows_its_controls(self, notebook):
        widget = notebook.widget("what-fits")
        widget.locator("select").select_option("native")
        expect(widget.locator(".wb-subtitle")).to_contain_text("a native cache")
        widget.locator(".noUi-handle").first.press("ArrowRight")
        expect(widget.locator(".wb-subtitle")).to_contain_text("up to 16,384")


def test_the_picked_model_outlasts_run_all(lab, tmp_path):
    own_folder = f"import os; os.environ['WORKBENCH_CACHE'] = {str(tmp_path)!r}"
    cells = [own_folder, "import workbench as wb", "picker = wb.widgets.model_picker(); picker"]
    with lab.run(lab.write(*cells, "picker.value")) as notebook:
        picker = notebook.widget("model-picker")
        picker.get_by_role("combobox").select_option("Another…")
        picker.get_by_role("textbox").fill("mistyped.gguf")
        expect(picker).to_contain_text("Run All measures this model")
        notebook.run_all()
        assert notebook.outputs()[-1]["data"]["text/plain"] == "'mistyped.gguf'"
        expect(picker.get_by_role("textbox")).to_have_value("mistyped.gguf")
