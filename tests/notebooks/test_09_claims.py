from playwright.sync_api import expect


def test_it_draws_the_recorded_run_and_answers(notebook):
    assert len(notebook.figures()) == 7
    expect(notebook.widget("answer")).to_contain_text("claims that could be tested")


def test_a_verdict_can_be_picked(notebook):
    ledger = notebook.widget("ledger")
    button = ledger.get_by_role("button", name="same direction")
    count = int(button.inner_text().split("(")[1].split(")")[0])
    button.click()
    expect(ledger.locator(".wb-verdict")).to_have_text(["same direction"] * count)
    assert count > 0
