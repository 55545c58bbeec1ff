import json

import polars as pl
import pytest
from playwright.sync_api import expect

import workbench as wb
from tests.site.conftest import OVERFLOW, visit
from workbench.publish.workshop.hand_ins import Pile
from workbench.publish.workshop.room import attendees
from workbench.widgets import scripts

pytestmark = pytest.mark.browser


def drop(page, name, content):
    page.locator("#file").set_input_files({"name": name, "mimeType": "", "buffer": content})


def test_a_file_is_counted_however_it_was_saved_or_else_refused(page, site):
    visit(page, site, "race")
    counts, text = page.locator("#followers"), "a b c\na b d\n" * 50
    for encoding, ending in (("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")):
        drop(page, f"<img>{encoding}", text.replace("\n", ending).encode(encoding))
        expect(counts).to_contain_text(f"<img>{encoding}: 6 different 2-grams")
    for content, cause in ((b"caf\xe9 a b", "UTF-8"), (b"PK\0\0", "UTF-8"), (b"", "three words")):
        drop(page, "odd", content)
        expect(counts.get_by_role("alert")).to_contain_text(cause)


@pytest.mark.slow
def test_the_race_judges_outlasts_a_reload_and_is_handed_in(page, site, tmp_path):
    visit(page, site, "race")
    page.get_by_label("Which change").select_option("constmap")
    page.get_by_label("What percentage of the").fill("99,5 %")
    for label in ("Start the race", "Stop", "Start the race"):
        page.get_by_role("button", name=label).press("Enter")
    page.locator("#followers .wb-bars").first.wait_for()
    expect(page.locator("#stages")).to_contain_text("measured in a browser")
    expect(page.locator("#verdicts")).to_contain_text("Your 99.5% was too high.")
    shown = page.locator("#verdicts, #stages, #followers")
    before = shown.all_inner_texts()
    page.reload()
    expect(page.get_by_label("Which change")).to_be_disabled()
    assert shown.all_inner_texts() == before and page.evaluate(OVERFLOW) <= 0
    page.get_by_label("Your name").fill("../Zoë <b>")
    with page.expect_download() as saved:
        page.get_by_label("Your name").press("Enter")
    assert saved.value.suggested_filename == "hand-in-Zoë-b.json"
    file = json.loads(saved.value.path().read_text("utf-8"))
    assert (file["format"], file["version"]) == ("workbench-hand-in", 1)
    assert (file["name"], file["predictions"]) == ("../Zoë <b>", {"2": 99.5, "3": "constmap"})
    assert file["machine"]["label"].endswith("in a browser")
    runs, counts = pl.DataFrame(file["stages"]), pl.DataFrame(file["followers"])
    assert runs.n_unique(["stage", "static_mb", "repeat"]) == len(runs) == 7 * 2 * 5
    assert runs.n_unique(["static_mb", "drafted", "accepted"]) == 2
    assert runs.filter(repeat=1)["stage"][:7].to_list() == list(wb.STAGES[::-1])
    assert (runs["draft_ms"] * runs["replays"]).min() > 39.9
    assert wb.plot.stages(runs).data and wb.plot.followers(counts, lookups=True).data
    saved.value.save_as(tmp_path / "hand-in.json")
    [person] = attendees(Pile([tmp_path]))
    assert f"{person.found['3']} gained most" in before[0]
    assert f"{person.found['2']:.0f}% of the lookups" in before[0]
    page.get_by_role("button", name="Clear the results").click()
    page.reload()
    expect(page.get_by_label("Which change")).to_be_enabled()
    expect(page.locator("#verdicts")).to_be_empty()


@pytest.mark.parametrize(
    ("guess", "verdict"),
    [
        ("nocopy", "You were right. nocopy gained most: it is 4.0 times"),
        ("precheck", "Too close to call."),
        ("outermap", "Not this time."),
        (None, "You chose no stage."),
    ],
)
def test_a_chosen_stage_gets_its_verdict(page, guess, verdict):
    times = dict.fromkeys(wb.STAGES[1:5], (8, 8, 8, 8, 8))
    times |= {"baseline": (32, 32, 32, 32, 32), "precheck": (1.9, 2.1, 2.1, 2.1, 1.9)}
    rows = [{"stage": stage, "us_per_drafted": us} for stage in times for us in times[stage]]
    page.add_script_tag(content=scripts.bundle("publish/site/scripts/predictions.js"))
    given = [guess, rows, list(wb.STAGES[:-1])]
    assert page.evaluate("given => stageOutcome(...given).textContent", given).startswith(verdict)


def test_nothing_is_handed_in_without_a_name_or_with_a_guess_that_is_no_number(page, site):
    visit(page, site, "race")
    downloads, folded = [], page.get_by_label("Exercise 4")
    page.on("download", lambda download: downloads.append(download))
    page.get_by_label("Your name").press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("Give a name")
    page.get_by_label("Your name").fill("Attendee")
    page.get_by_text("More predictions").click()
    folded.fill("1,000")
    page.reload()
    page.get_by_role("button", name="Download").click()
    expect(page.get_by_role("alert")).to_contain_text("“1,000” must be one number")
    expect(folded).to_be_focused()
    page.get_by_label("What percentage of the").fill("640")
    page.get_by_role("button", name="Start the race").click()
    expect(page.get_by_role("alert")).to_contain_text("a number from 0 to 100")
    assert not downloads
