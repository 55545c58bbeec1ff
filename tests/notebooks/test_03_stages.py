from playwright.sync_api import expect

DRAWN = {
    "nocopy": "Nodes on the heap",
    "outermap": "Entries",
    "innervector": "binary search",
    "constmap": "Three values, XORed",
    "precheck": "First, the precheck",
    "tuned": "The row's slots",
}


def test_next_steps_through_every_stage(notebook):
    stepper, layout = notebook.widget("stage-stepper"), notebook.widget("layout")
    expect(layout).to_contain_text("A copy of")
    forward = stepper.get_by_role("button", name="Next")
    for stage, words in DRAWN.items():
        forward.click()
        expect(stepper.locator(".wb-title")).to_contain_text(f"{stage} is ")
        expect(layout).to_contain_text(words)
        expect(layout.locator(".wb-found").first).to_be_visible()
        expect(stepper.locator('.wb-line[data-mark="+"]').first).to_be_attached()
        expect(stepper.locator(".wb-work").first).to_contain_text(stage)
    expect(forward).to_be_disabled()
    expect(stepper.locator(".trace .js-fill")).to_have_count(7)


def test_the_cache_and_the_2_gram_are_controls(notebook):
    stepper = notebook.widget("stage-stepper")
    stepper.get_by_role("button", name="tuned").click()
    stepper.get_by_label("Corpus size").select_option(label="0.3 MB")
    expect(stepper.locator(".wb-subtitle")).to_contain_text("from 0.3 MB")
    stepper.get_by_label("Static cache").uncheck()
    expect(notebook.widget("layout")).to_contain_text("The 2-gram's node")
    stepper.get_by_label("2-gram").fill("a")
    expect(stepper.locator(".wb-error")).to_contain_text("two tokens")
    stepper.get_by_role("button", name="never seen").click()
    expect(notebook.widget("layout")).to_contain_text("No node")


def test_the_ideas_of_tuned_come_one_at_a_time(notebook):
    ideas = notebook.widget("ideas")
    ideas.get_by_role("button", name="Next").click()
    expect(ideas.locator('.wb-line[data-mark="▸"]').first).to_contain_text("USES(IDEA_")
    expect(ideas.locator(".trace .js-fill")).to_have_count(3)


def test_both_experiments_and_the_answer_are_there(notebook):
    titles = " ".join(figure["title"] for figure in notebook.figures())
    assert "innervector_textbook takes" in titles and "outermap_doubling takes" in titles
    expect(notebook.widget("answer")).to_contain_text("the same in every stage")
