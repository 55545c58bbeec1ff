import json
import shutil

import polars as pl
import pytest
from playwright.sync_api import expect, sync_playwright

import workbench as wb
from tests.notebooks.lab import CHROMIUM_FLAGS, PATIENCE_MS, find_chromium
from tests.support import default_model, run_cli
from workbench.core.errors import InputError, UnavailableError
from workbench.core.formats import number, percent
from workbench.core.settings import quick_mode
from workbench.models import engines, llama
from workbench.publish.report import write_report
from workbench.results import saving

pytestmark = pytest.mark.filterwarnings("ignore:The machine is busy")


def quick_report(*arguments, **options):
    with quick_mode():
        return write_report(*arguments, **options)


@pytest.fixture(scope="module")
def typed(tmp_path_factory, ids_file):
    folder = tmp_path_factory.mktemp("report")
    run = run_cli("report", "-o", folder, "--quick", "--corpus", ids_file, "--tokens-per-s", 50)
    assert run.returncode == 0, run.stderr
    return folder


def test_results_json_has_the_promised_keys_and_hashes(typed, ids_file):
    saved = json.loads((typed / "results.json").read_text())
    assert saved["machine"] == wb.machine()
    assert saved["followers"]["ngrams"] > 400
    assert {row["stage"] for row in saved["stages"]} == set(wb.STAGES)
    inputs = saved["tables"]["stages"]["inputs"]
    assert inputs["corpus"]["hash"] == wb.corpus(ids_file).static_part.content_hash


def test_a_typed_speed_gives_the_share_and_is_called_typed(typed):
    amdahl = json.loads((typed / "results.json").read_text())["amdahl"]
    baseline = amdahl["stages"][0]
    draft_us = baseline["draft_us_per_token"]
    assert (amdahl["source"], amdahl["missing"]) == ("typed in", None)
    assert baseline["share"] == pytest.approx(draft_us / (draft_us + 20_000))


def test_the_page_and_the_ledger_give_one_speed_up(typed):
    page = (typed / "report.html").read_text()
    [row] = [line for line in page.splitlines() if line.startswith("<tr><td>precheck")]
    ledger = wb.claims(typed).filter(id="five-stages")["measured"].item()
    assert f"<td>{number(ledger)}×</td>" in row


@pytest.mark.browser
def test_the_page_draws_by_itself_on_a_phone(typed, tmp_path):
    if not find_chromium():
        pytest.skip("chromium is not on PATH")
    alone = tmp_path / "alone.html"
    alone.write_bytes((typed / "report.html").read_bytes())
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_chromium(), args=CHROMIUM_FLAGS)
        page = browser.new_page(viewport={"width": 360, "height": 700})
        page.set_default_timeout(PATIENCE_MS)
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(alone.as_uri())
        expect(page.locator(".wb-plot:has(.trace)")).to_have_count(7, timeout=PATIENCE_MS)
        assert page.locator("figure").count() == 7
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        last_column = page.locator(".scroll th").last.bounding_box()
        assert last_column["x"] + last_column["width"] <= 360 - 16
        assert "<i>ids.npy" in page.inner_text("main")
        assert requests == [alone.as_uri()]


def test_without_the_extra_it_says_so_and_drops_the_old_speed(
    typed, tmp_path, ids_file, monkeypatch
):
    def absent():
        raise UnavailableError("llama-cpp-python is not installed.")

    monkeypatch.setattr(llama, "library", absent)
    monkeypatch.setattr(engines, "ENGINES", engines.ENGINES[:1])
    folder = shutil.copytree(typed, tmp_path / "again")
    amdahl = quick_report(folder, wb.corpus(ids_file))["amdahl"]
    assert (amdahl["stages"], amdahl["tokens_per_s"]) == ([], None)
    assert "llama-cpp-python is not installed" in (folder / "report.html").read_text()
    assert "--tokens-per-s" in amdahl["missing"]
    assert set(wb.load_results(folder)) == {"stages", "followers"}


@pytest.mark.model
def test_by_default_it_leads_with_the_share_inside_real_generation(tmp_path):
    pytest.importorskip("llama_cpp")
    default_model()
    corpus = wb.corpus("stdlib").prefix(0.3)
    amdahl = quick_report(tmp_path, corpus)["amdahl"]
    real = {row["stage"]: row["share"] for row in amdahl["real"]}
    runs = wb.load_results(tmp_path)["real_generation"]
    assert real["tuned"] == pytest.approx(runs.filter(stage="tuned")["draft_share"].median())
    page = (tmp_path / "report.html").read_text()
    assert f"{percent(real['baseline'])}</b>of real generation" in page
    assert "is a demonstration" in page and amdahl["ran_on"] in page

    assert quick_report(tmp_path, corpus, tokens_per_s=40)["amdahl"]["real"] == []
    assert "real_generation" not in wb.load_results(tmp_path)


def test_other_results_are_not_replaced(tmp_path, ids_file):
    wb.save_results(tmp_path, {"stages": pl.DataFrame({"a": [1]})})
    with pytest.raises(InputError, match="would replace"):
        write_report(tmp_path, wb.corpus(ids_file))
    with pytest.raises(InputError, match="above 0"):
        write_report(tmp_path / "new", wb.corpus(ids_file), tokens_per_s=0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"engine": "ollama"}, "There is no engine 'ollama'"),
        ({"engine": "mlx", "tokens_per_s": 40}, "not both"),
        ({"label": " "}, "label is empty"),
    ],
)
def test_a_mistake_is_heard_before_any_measuring(options, message, tmp_path, ids_file):
    with pytest.raises(InputError, match=message):
        write_report(tmp_path / "new", wb.corpus(ids_file), **options)
    assert not (tmp_path / "new").exists()


def test_an_interrupt_leaves_the_old_report_and_a_rerun_keeps_the_users_files(
    typed, tmp_path, ids_file, monkeypatch
):
    def contents():
        return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}

    def interrupt(*_):
        raise KeyboardInterrupt

    def only_elsewhere(target, files):
        return interrupt() if target == folder else write_together(target, files)

    folder, write_together = shutil.copytree(typed, tmp_path / "again"), saving.write_together
    wb.save_results(folder, {"mine": pl.DataFrame({"a": [1]})}, label="laptop")
    before, stages = contents(), wb.load_results(folder).runs[0].tables["stages"]
    monkeypatch.setattr("workbench.publish.report.benchmark", lambda *_, **__: stages)
    with monkeypatch.context() as patch:
        patch.setattr(saving, "write_together", only_elsewhere)
        with pytest.raises(KeyboardInterrupt):
            quick_report(folder, wb.corpus(ids_file), tokens_per_s=7)
    assert contents() == before

    (folder / "report.html").write_text("my own page")
    with pytest.warns(UserWarning, match="kept-1"):
        assert quick_report(folder, wb.corpus(ids_file), tokens_per_s=7)["label"] == "laptop"
    assert (folder / "report.kept-1.html").read_text() == "my own page"
    assert set(wb.load_results(folder)) == {"stages", "followers", "generation", "mine"}
