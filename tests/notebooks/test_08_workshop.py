from playwright.sync_api import expect

from tests.notebooks.lab import PANEL


def test_it_opens_unsolved_with_its_solutions_folded(notebook):
    expect(notebook.widget("note").filter(has_text="Predict first")).to_have_count(6)
    expect(notebook.widget("answer")).to_contain_text("solved 0 of 6")
    solutions = notebook.page.locator(".jp-RenderedMarkdown details")
    expect(solutions).to_have_count(6)
    expect(solutions.first.locator("pre")).to_be_hidden()
    solutions.first.locator("summary").click()
    expect(solutions.first.locator("pre")).to_be_visible()


def test_an_answer_is_checked_beside_its_prediction(notebook):
    notebook.page.evaluate(
        f"""source => {{
          const cells = {PANEL}.content;
          cells.activeCellIndex = cells.widgets.findIndex(cell =>
            cell.model.sharedModel.getSource().includes('workshop.check(1'));
          cells.activeCell.model.sharedModel.setSource(source);
        }}""",
        'workshop.check(1, "or not to be or", "or not to be that")',
    )
    notebook.command("notebook:run-cell")
    verdict = notebook.widget("answer").first
    expect(verdict).to_contain_text("measurement is right")
    expect(verdict).to_contain_text("or not to be or")
