"""A notebook's steppers, as `save_figure` writes them to run with no Python."""

import polars as pl
import pytest
from playwright.sync_api import expect

import workbench as wb
from tests.site.conftest import OVERFLOW, visit
from workbench.core.formats import percent

pytestmark = pytest.mark.browser


def open_saved(page, widget, folder):
    wb.save_figure(widget, folder / "saved")
    visit(page, folder, "saved")


def test_the_draft_stepper_drafts_for_typed_text(page, tmp_path):
    open_saved(page, wb.widgets.draft_stepper("one two"), tmp_path)
    text, reasons = page.get_by_label("Type or paste"), page.locator(".wb-reasons")
    text.fill(" one two three one two four one two five <img src=x onerror=alert(1)>")
    expect(page.locator(".wb-text")).to_contain_text("<img␣src=x")
    assert page.locator("img").count() == 0 and page.evaluate(OVERFLOW) <= 0
    page.locator('[data-pick="token 8"]').click()
    expect(page.locator(".wb-bench")).to_contain_text("It was a tie")
    page.get_by_label("Limits for").select_option("context, n = 2")
    page.get_by_label("Share (%)").press("ArrowRight")
    expect(reasons).to_contain_text("50% < 51%")
    text.fill("")
    expect(page.get_by_role("alert")).to_contain_text("Type a few words")


def test_a_recorded_widget_plays_back_its_choices(page, tmp_path):
    claims = wb.claims()
    open_saved(page, wb.widgets.ledger(claims, controls=True), tmp_path)
    for verdict in ("reproduced", "same direction"):
        rows = claims.filter(verdict=verdict)
        page.get_by_role("button", name=f"{verdict} ({len(rows)})", exact=True).press("Enter")
        expect(page.locator(".wb-claim")).to_have_count(len(rows))
        expect(page.locator(".wb-claim").first).to_contain_text(rows["claim"][0])


def test_the_sliders_give_python_s_shares(page, tmp_path):
    recorded = wb.load_results()
    stages = recorded["stages"]
    open_saved(page, wb.widgets.amdahl_explorer(stages, recorded["generation"]), tmp_path)
    typed, presets = page.get_by_label("Tokens per second", exact=True), page.get_by_label("Start")
    sliders = page.locator(".wb-scripted")
    runs = stages.filter(pl.col("static_mb") == pl.col("static_mb").max())
    page.get_by_label("Drafts accepted").fill("40")
    for text, speed in {"3,540": 3540, "0.2": 0.2}.items():
        typed.fill(text)
        typed.press("Enter")
        rows = wb.summarise_amdahl(wb.amdahl(runs, tokens_per_s=speed, acceptance=0.4))
        for cell, name in ((2, "share"), (4, "follow_up_share")):
            shown = sliders.locator(f"tbody td:nth-child({cell})")
            expect(shown).to_have_text(list(map(percent, rows[name])))
    subtitle = sliders.locator(".wb-subtitle")
    expect(subtitle).to_contain_text("0.200 tokens/s, supposed", timeout=60_000)
    typed.fill("0,500")
    typed.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("such as 3,540")
    expect(presets).to_have_value("a speed of your own")
    presets.select_option(index=0)
    expect(subtitle).to_contain_text("tokens/s, measured on")
    assert page.evaluate(OVERFLOW) <= 0
