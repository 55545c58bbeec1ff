"""The notebooks that run a model."""

import re

import pytest
from playwright.sync_api import expect

import workbench as wb
from tests.models import tiny
from tests.notebooks.cells import code_of, run

pytestmark = [pytest.mark.model, pytest.mark.slow, pytest.mark.usefixtures("quick")]
pytest.importorskip("llama_cpp")


@pytest.fixture(scope="class")
def notebook(lab, request):
    with lab.run(request.cls.name) as opened:
        yield opened


class TestAmdahl:
    name = "04_amdahl"

    def test_every_stage_is_drawn_and_the_answer_names_its_sources(self, notebook):
        _, ceiling, request, shares, _, by_speed = notebook.figures()
        assert "2,000" in request["title"] + request["subtitle"]
        assert ceiling["traces"] == 1 + len(wb.STAGES)
        assert by_speed["traces"] == 2 * len(wb.STAGES)
        assert {*wb.STAGES, "the follow-up's formula"} <= set(shares["text"])
        expect(notebook.widget("answer")).to_contain_text("more tokens per second")

    def test_the_real_model_is_timed(self, notebook):
        expect(notebook.widget("answer")).to_contain_text("tokens/s (measured)")
        assert "inside real generation" in notebook.figures()[4]["text"]
        answer = notebook.widget("answer").inner_text()
        assert "measured inside real generation" in answer.splitlines()[0]
        assert "is a demonstration" in answer
        expect(notebook.widget("note").filter(has_text="noise")).to_contain_text("Against baseline")
        shares = re.findall(r"[\d.]+%", answer.splitlines()[0])
        assert len(shares) == 2 and set(shares) <= {
            t.strip() for t in notebook.figures()[4]["text"]
        }

    @pytest.mark.parametrize("width", [800, 440])
    def test_no_table_loses_a_column(self, notebook, width):
        with notebook.narrowed(width):
            assert notebook.clipped("table") == []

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


def test_the_advisor_measures_and_gives_a_verdict():
    names = {}
    # The real runs replace `advice`, after its ranking has been drawn.
    edits = ("= None", '= "copying"'), ("RUN = False", "RUN, drawn = True, advice.ranking")
    page = run(code_of("05_advisor", *edits), names)
    _, curve, ranking, predictions = page.figures
    assert curve.layout.title.subtitle.text.startswith("measured here on ")
    cold = names["advice"].ranking.filter(state="isolated")
    assert {"adaptive", "ngram-mod", "suffix"} <= set(cold["drafter"])
    leader = next(name for name in names["drawn"]["drafter"] if name != "none")
    assert leader in {trace.name for trace in ranking.data}
    assert "copying" in {trace.name for trace in predictions.data}
    assert re.search("(Turn it on|Leave it off|Cannot tell yet), for SmolLM2", page.answer)
    assert "one request at a time" in page.answer and "is a demonstration" in page.answer

    controls, message, view = wb.widgets.draft_viewer(names["advice"]).children
    _, drafter, settings = controls.children
    for name in drafter.options:
        drafter.value = name
        assert "is predicted at" in view.value and not message.value, drafter.value
    drafter.value, settings.value = "ngram-cache", "stock"
    assert "ngram-cache is predicted at" in view.value and view.value.count("wb-accepted") > 5


def test_the_machine_ends_with_the_flags(tmp_path):
    path = tiny.tiny_llama(tmp_path / "tiny.gguf")
    slow = [(f'survey.measure("{part}")', "") for part in ("startup", "fits")]  # in tests/hardware
    page = run(code_of("06_machine", ("(picker.value", f"({str(path)!r}"), *slow))
    assert re.search(r"llama-server -m \S*tiny.gguf .*-c 4096 -np 1", page.answer)
    waiting = next(shown for shown in page if "wb-part-batch" in shown._dom_classes)
    words, figures, button = waiting.children
    assert button.button.description == "Measure" and not figures.children
    button.start()
    button.wait(60)
    assert button.button.description == "Measure again" and "From batches of" in words.value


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
        (tmp_path / "picked-model.json").write_text('{"version": 1, "model": "elsewhere.gguf"}')
        notebook.restart()
        notebook.run_all()
        assert notebook.outputs()[-1]["data"]["text/plain"] == "'mistyped.gguf'"
