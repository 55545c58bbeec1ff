"""Writes the site into a folder, beside whatever else is there."""

from pathlib import Path

from jinja2.utils import htmlsafe_json_dumps

from workbench.core import store
from workbench.core.errors import InputError
from workbench.core.provenance import MEASURED
from workbench.plot.article_figures import VERDICT_COLOURS
from workbench.publish.own_files import write_recorded
from workbench.publish.pages import render
from workbench.publish.site import essay, views
from workbench.results.folders import Results
from workbench.study.ledger.judge import claims
from workbench.widgets.ledger_view import ledger

# The hashes of what was written last, by which a later run knows its own files.
_RECORD = ".workbench-site.json"
_FORMAT = {"format": "workbench-site", "version": 1}


def write_site(results: Results, folder: Path) -> list[Path]:
    """Of several runs, the essay shows the first, and the ledger all of them."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Name a folder for the site.")
    with store.writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
    files = {name: text.encode() for name, text in _files(results).items()}
    return write_recorded(folder / _RECORD, _FORMAT, files, hashes_under="files", drop_others=True)


def _files(results: Results) -> dict[str, str]:
    """Data comes as scripts, because a page that is opened from the disk cannot fetch."""
    return {
        "engine.js": views.engine_script(with_corpus=False),
        "corpus.js": f"globalThis.workbenchCorpus = {htmlsafe_json_dumps(views.texts()[0])};",
        "essay.js": views.script("essay/main.js"),
        "race.js": views.script("race.js"),
        "site.css": render("site/site.css") + render("site/essay/figures.css"),
        "widgets.css": views.stylesheet() + render("site/panels.css"),
        "index.html": render("site/essay/index.html", **essay.values(results.runs[0])),
        "race.html": render("site/race.html", setup=views.race_setup()),
        "ledger.html": _ledger(results),
    }


def _ledger(results: Results) -> str:
    judged = claims(results)
    groups = {verdict: judged.filter(verdict=verdict) for verdict in VERDICT_COLOURS}
    page = render(
        "site/ledger.html",
        groups={verdict: rows for verdict, rows in groups.items() if rows.height},
        colours=VERDICT_COLOURS,
        claims=judged["id"].n_unique(),
        runs=results.runs,
        listed=ledger,
    )
    return page.replace(MEASURED.label, MEASURED.kind)  # "Here" would be the reader's machine.
