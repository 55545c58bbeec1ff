import re

import pytest
from playwright.sync_api import expect

import workbench as wb
from tests.site.conftest import OVERFLOW, visit
from workbench.publish.site.answers import LONGEST_DRAFT, Recording

pytestmark = pytest.mark.browser


@pytest.fixture
def essay(page, site):
    visit(page, site, "index")
    page.locator("#own .token").first.wait_for()
    yield page
    assert page.get_by_role("alert").all_inner_texts() == []
    assert page.evaluate(OVERFLOW) <= 0


def test_the_first_screen_is_small_and_plays(page, site):
    asked = []
    page.on("request", lambda request: asked.append(request.url.rpartition("/")[2]))
    visit(page, site, "index")
    passes = Recording.load().answers["edit"].passes(LONGEST_DRAFT)
    expect(page.locator("#lanes").get_by_role("button")).to_have_text("Pause")
    page.get_by_role("slider", name="Pass", exact=True).fill(str(len(passes)))
    tallies = [f"{len(passes)} passes", f"done in {len(passes)} passes"]
    expect(page.locator("#lanes h4 output")).to_have_text(tallies)
    assert sum((site / name).stat().st_size for name in asked) < 600_000


def test_a_spoilt_guess_ends_the_draft(essay):
    check = essay.locator("#check")
    check.get_by_role("button").nth(2).tap()
    expect(check).to_contain_text("5 tokens from one pass")
    check.get_by_role("button").first.press("Space")
    expect(check).to_contain_text("1 token from one pass")


def test_controls_come_one_at_a_time_and_draft_as_python_does(essay):
    steppers = essay.locator("[data-view=stepper]").all()
    assert [one.locator("input, textarea").count() for one in steppers] == [0, 1, 2, 3]
    for name, figure in (("edit", steppers[1]), ("story", steppers[2])):
        for key, length in (("Home", 1), ("End", LONGEST_DRAFT)):
            figure.get_by_label("Longest draft").press(key)
            passes = Recording.load().answers[name].passes(length)
            drafted, kept = map(sum, zip(*passes, strict=True))
            totals = f"{len(passes)} passes in all, with {kept} kept and {drafted - kept} thrown"
            expect(figure).to_contain_text(totals)
    steppers[2].get_by_label("Share needed").press("Home")
    expect(steppers[2]).not_to_contain_text(totals)


def test_a_pasted_text_opens_at_its_first_draft_and_stays_text(essay):
    own = essay.locator("#own")
    box, reasons = own.get_by_label("Your text", exact=True), own.locator("dd")
    own.locator(".sheet .token").last.tap()
    box.fill(f" one two three four one two three <img src=x onerror=alert(1)> {'w' * 300}")
    expect(reasons.first).to_have_text("one two three came up once before, followed by four")
    expect(reasons.last).to_contain_text("disagrees")
    own.get_by_role("button", name="Back").press("Enter")
    expect(reasons.nth(1)).to_have_text("None: once is too little to go on.")
    assert essay.locator("img").count() == 0 and essay.evaluate(OVERFLOW) <= 0
    for text, title in (
        ("la " * 9000, "first 400 tokens"),
        ("x", "Type a few"),
        ("", "Type a few"),
    ):
        box.fill(text)
        expect(own.locator("h3")).to_contain_text(title)


def test_two_words_are_looked_up(essay):
    figure, box = essay.locator("#lookup"), essay.get_by_label("Two words", exact=True)
    figure.scroll_into_view_if_needed()
    expect(figure.locator("h3")).to_contain_text("“of the” has", timeout=30_000)
    corpus = essay.evaluate("workbenchCorpus")
    word = r" ?(?:[^\W\d_]+|\d+|(?:_|[^\w\s])+)|\s+(?!\S)|\s+"
    followers = set(re.findall(rf"(?<![A-Za-z])if not(?![A-Za-z])(?=({word}))", corpus))
    box.fill("  if   not ")
    expect(figure.locator("h3")).to_have_text(f"“if not” has {len(followers)} different followers")
    for typed, said in (("purple banana", "not in the table"), ("a b c", "is 3 tokens")):
        box.fill(typed)
        expect(figure).to_contain_text(said)


def test_the_arrow_keys_go_through_the_stages(essay):
    figure, reads = essay.locator("#layouts"), []
    figure.get_by_role("radio").first.focus()
    for stage in wb.STAGES:
        expect(figure.locator("h3")).to_contain_text(stage)
        assert (figure.locator(".copy:not(.gone)").count() > 0) == (stage == "baseline")
        reads.append(figure.locator(".read:not(.gone)").count())
        essay.keyboard.press("ArrowRight")
    assert reads[0] > reads[3] > reads[5] > reads[6] == 1


def test_a_tokens_time_is_drawn_to_scale(essay):
    figure = essay.locator("#scale")
    share = float(re.search(r"([\d.]+)%", figure.locator("h3").inner_text())[1]) / 100
    widths = "bar => [bar.firstChild, bar].map(one => one.getBoundingClientRect().width)"
    drafting, whole = figure.locator(".whole").first.evaluate(widths)
    assert drafting / whole == pytest.approx(share, rel=0.1)
    figure.get_by_label("Zoom").press("End")
    assert figure.locator(".whole").first.evaluate(widths)[0] > whole / 2


def test_a_swipe_over_any_figure_scrolls_the_page_and_changes_nothing(essay):
    touch = essay.context.new_cdp_session(essay)
    for part in ("#curves .chart", "#lengths .chart", "#layouts .pair", "#scale .whole", ".dots"):
        drawing = essay.locator(part).first
        drawing.evaluate("one => one.scrollIntoView({block: 'center'})")
        drawn, top = drawing.inner_html(), essay.evaluate("scrollY")
        for step in range(6):
            point = {"x": 180 + step, "y": 400 - 30 * step}
            kind = "touchMove" if step else "touchStart"
            touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [point]})
        essay.wait_for_function("top => scrollY > top + 100", arg=top, timeout=10_000)
        touch.send("Input.dispatchTouchEvent", {"type": "touchCancel", "touchPoints": []})
        assert drawing.inner_html() == drawn
