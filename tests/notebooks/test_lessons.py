"""The first notebooks, each run once in a browser with every engine hidden, and worked by hand."""

import re

import pytest
from playwright.sync_api import expect

DRAWN = {
    "nocopy": "Nodes on the heap",
    "outermap": "Entries",
    "innervector": "binary search",
    "constmap": "Three values, XORed",
    "precheck": "First, the precheck",
    "tuned": "The row's slots",
}


@pytest.fixture(scope="class")
def notebook(lab, request):
    with lab.run(request.cls.name, engines=False) as opened:
        yield opened


class TestStartHere:
    name = "01_start_here"

    @pytest.fixture
    def stepper(self, notebook):
        """The last one, which has every control."""
        return notebook.widget("draft-stepper").last

    def test_the_controls_come_one_at_a_time(self, notebook):
        labels = ["Longest draft", "Share (%)", "Type or paste any text", "Static cache"]
        expect(notebook.widget("bench")).to_have_count(5)
        shown = [
            [label for label in labels if stepper.get_by_label(label).count()]
            for stepper in notebook.widget("draft-stepper").all()
        ]
        assert shown == [labels[:count] for count in range(5)]

    def test_a_higher_share_makes_fewer_guesses(self, notebook):
        stepper = notebook.widget("draft-stepper").nth(2)
        totals, guesses = stepper.locator(".wb-totals"), []
        for share in ("100", "0"):
            before = totals.inner_text()
            stepper.get_by_label("Share (%)").fill(share)
            expect(totals).not_to_have_text(before, use_inner_text=True)
            guesses.append(int(re.search(r"of (\d+) guess", totals.inner_text())[1]))
        assert guesses[0] < guesses[1]

    def test_stepping_reaches_the_model_s_verdict_and_goes_back(self, stepper):
        bench = stepper.locator(".wb-bench")
        stepper.get_by_label("Longest draft").fill("1")
        expect(bench).to_contain_text("guess 1")
        expect(stepper.locator(".wb-reasons")).to_contain_text("✓")
        stepper.get_by_role("button", name="Step").click()
        expect(bench).to_contain_text("2 tokens from one pass")
        expect(bench.locator(".wb-draft .wb-accepted")).to_have_count(1)
        stepper.get_by_role("button", name="Back").click()
        expect(bench.locator(".wb-draft .wb-drafted")).to_have_count(1)
        stepper.get_by_role("button", name="Reset limits").click()

    def test_play_moves_on_and_pause_stops(self, stepper):
        title = stepper.locator(".wb-bench b").first
        before = title.inner_text()
        stepper.get_by_role("button", name="Play").click()
        expect(title).not_to_have_text(before)
        stepper.get_by_role("button", name="Pause").click()
        expect(stepper.get_by_role("button", name="Play")).to_be_visible()

    def test_a_new_text_opens_at_its_first_draft(self, stepper):
        stepper.locator("textarea").first.fill(" a b a b a b a b")
        expect(stepper.locator(".wb-text")).to_contain_text("␣a␣b␣a")
        expect(stepper.locator(".wb-bench")).to_contain_text("guess 1")

    def test_own_text_is_shown_as_text_and_a_limit_changes_its_draft(self, stepper):
        stepper.get_by_label("Static cache").uncheck()
        stepper.locator("textarea").first.fill(
            " one two three one two four one two five <img src=x>"
        )
        expect(stepper.locator(".wb-text")).to_contain_text("<img␣src=x>")
        assert stepper.locator("img").count() == 0
        stepper.locator('[data-pick="token 8"]').click()
        expect(stepper.locator(".wb-bench")).to_contain_text("It was a tie")
        stepper.locator('[data-pick="limit context 2"]').click()
        expect(stepper.locator("select")).to_have_value("context, n = 2")
        stepper.get_by_label("Share (%)").fill("51")
        expect(stepper.locator(".wb-reasons")).to_contain_text("50% < 51%")
        expect(stepper).to_contain_text("the best of each list misses a limit")

    @pytest.mark.parametrize("width", [800, 440])
    def test_bytes_get_their_character_and_nothing_is_cut_off(self, notebook, stepper, width):
        with notebook.narrowed(width):
            text = "鸚鵡 and 🦜 say antidisestablishmentarianism " * 3
            stepper.locator("textarea").first.fill(text)
            expect(stepper.locator(".wb-text .wb-over", has_text="🦜")).to_have_count(3)
            assert notebook.clipped("bench") + notebook.clipped("reasons") == []

    def test_typed_text_is_still_there_after_a_reload(self, notebook, stepper):
        stepper.locator("textarea").first.fill("Mine, all mine, all mine.")
        expect(stepper.locator(".wb-text")).to_contain_text("Mine")
        notebook.save_and_reload()
        expect(notebook.widget("bench")).to_have_count(5)
        expect(stepper.locator("textarea").first).to_have_value("Mine, all mine, all mine.")
        expect(stepper.locator(".wb-text")).to_contain_text("Mine")
        expect(stepper.get_by_label("Static cache")).to_be_enabled()

    def test_the_answer_is_computed(self, notebook):
        expect(notebook.widget("answer")).to_contain_text("% of this text")


class TestFollowers:
    name = "02_followers"

    def test_every_figure_and_the_answer_are_drawn(self, notebook):
        figures = notebook.figures()
        assert [figure["traces"] for figure in figures] == [2, 3, 3, 2, 3, 3, 3]
        assert "64" in figures[0]["text"]  # the published share with a single follower
        expect(notebook.widget("answer")).to_contain_text(
            re.compile(r"\d+% of 2-grams have a single")
        )

    def test_two_words_show_their_followers(self, notebook):
        words, lookup = notebook.page.get_by_label("What follows"), notebook.widget("lookup")
        words.fill("return self")
        expect(lookup.locator(".wb-context")).to_have_text(["␣return", "␣self"])
        expect(lookup.locator(".wb-plain").first).to_have_text(re.compile(r"^\._?$"))
        words.fill("")
        expect(lookup.get_by_role("alert")).to_contain_text("two tokens")
        words.fill("<b>$x$</b>")
        expect(lookup).to_contain_text("<b>$x$</b>")
        expect(lookup.get_by_role("alert")).to_have_count(0)
        words.fill("🦜")
        expect(lookup.locator(".wb-over", has_text="🦜")).to_be_visible()

    def test_a_click_on_a_bar_shows_examples(self, notebook):
        notebook.click_mark(notebook.widget("explorer").locator(".bars .point path").nth(1))
        expect(notebook.widget("examples")).to_contain_text("With 2 followers")
        followers = notebook.widget("examples").locator("tbody tr").first.locator(".wb-plain")
        expect(followers).to_have_count(2)

    def test_a_click_above_a_low_bar_counts(self, notebook):
        bar = notebook.widget("explorer").locator(".bars .point path").nth(7)
        bar.scroll_into_view_if_needed()
        box = bar.bounding_box()
        notebook.page.mouse.move(box["x"] + box["width"] / 2, box["y"] - 100)
        expect(notebook.page.locator(".hovertext").first).to_be_visible()
        notebook.page.mouse.click(box["x"] + box["width"] / 2, box["y"] - 100)
        expect(notebook.widget("examples")).to_contain_text("With 33–64 followers")

    def test_ones_own_file_joins_the_plot(self, notebook, lab):
        explorer = notebook.widget("explorer")
        (lab.folder / "<i>mine.txt").write_text("one fish two fish red fish blue fish\n" * 9)
        explorer.get_by_label("Corpus or cache").fill("absent.txt")
        explorer.get_by_role("button", name="Add to the plot").click()
        expect(explorer.get_by_role("alert")).to_contain_text("There is no corpus absent.txt")
        explorer.get_by_label("Corpus or cache").fill("<i>mine.txt")
        explorer.get_by_role("button", name="Add to the plot").click()
        expect(explorer.locator(".barlayer .trace")).to_have_count(3)
        expect(explorer.locator(".legend")).to_contain_text("<i>mine.txt")
        explorer.get_by_label("Draw the").select_option("long tail")
        expect(explorer.locator(".scatterlayer .trace")).to_have_count(4)

    def test_figures_follow_the_theme(self, notebook):
        label = notebook.page.locator(".wb-figure .legendtext").first
        expect(label).to_have_css("fill", "rgb(31, 35, 40)")
        notebook.set_theme("dark")
        expect(label).to_have_css("fill", "rgb(232, 235, 239)")
        notebook.set_theme("light")


class TestStages:
    name = "03_stages"

    def test_next_steps_through_every_stage(self, notebook):
        stepper, layout = notebook.widget("stage-stepper"), notebook.widget("layout")
        expect(layout).to_contain_text("A copy of")
        forward = stepper.get_by_role("button", name="Next")
        for stage, words in DRAWN.items():
            forward.click()
            expect(stepper.locator(".wb-title")).to_contain_text(stage)
            expect(layout).to_contain_text(words)
            expect(layout.locator(".wb-found").first).to_be_visible()
            expect(stepper.locator('.wb-line[data-mark="+"]').first).to_be_attached()
            expect(stepper.locator(".wb-work").first).to_contain_text(stage)
        expect(forward).to_be_disabled()
        expect(stepper.locator(".trace .js-fill")).to_have_count(7)

    @pytest.mark.parametrize("width", [800, 440])
    def test_every_box_of_the_drawing_can_be_read(self, notebook, width):
        with notebook.narrowed(width):
            notebook.widget("stage-stepper").get_by_role("button", name="outermap").click()
            expect(notebook.widget("layout")).to_contain_text("Entries")
            entries = notebook.widget("strip").nth(1).locator(".wb-cell > :last-child")
            assert len(set(entries.all_inner_texts())) == entries.count() == 4
            assert notebook.clipped("cell") == []
            broken = """texts => texts.filter(text => text.textContent.length < 11
              && text.offsetHeight > 2 * parseFloat(getComputedStyle(text).fontSize)
                 * text.textContent.split('\\n').length).map(text => text.textContent)"""
            assert notebook.page.locator(".wb-cell > :last-child").evaluate_all(broken) == []

    def test_the_cache_and_the_2_gram_are_controls(self, notebook):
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

    def test_the_ideas_of_tuned_come_one_at_a_time(self, notebook):
        ideas = notebook.widget("ideas")
        ideas.get_by_role("button", name="Next").click()
        expect(ideas.locator('.wb-line[data-mark="▸"]').first).to_contain_text("USES(IDEA_")
        expect(ideas.locator(".trace .js-fill")).to_have_count(3)

    def test_both_experiments_and_the_answer_are_there(self, notebook):
        *_, searches, growth = notebook.figures()
        assert searches["names"] == ["innervector", "innervector_textbook"]
        assert growth["names"] == ["outermap", "outermap_doubling"]
        expect(notebook.widget("answer")).to_contain_text("the same in every stage")
