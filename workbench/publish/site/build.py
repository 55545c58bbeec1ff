"""Writes the site into a folder, beside whatever else is there."""

from pathlib import Path

from plotly.offline import get_plotlyjs

from workbench.core import paths, store
from workbench.core.errors import InputError, UnavailableError
from workbench.core.progress import progress
from workbench.publish.own_files import write_recorded
from workbench.publish.pages import render
from workbench.publish.site import views
from workbench.results.folders import Results

# The hashes of what was written last, by which a later run knows its own files.
_RECORD = ".workbench-site.json"
_FORMAT = {"format": "workbench-site", "version": 1}


def write_site(results: Results, folder: Path) -> list[Path]:
    """Of several runs, the figures show the first, and the claims all of them."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Name a folder for the site.")
    with store.writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
    files = {name: text.encode() for name, text in _files(results).items()}
    return write_recorded(folder / _RECORD, _FORMAT, files, hashes_under="files")


def _files(results: Results) -> dict[str, str]:
    try:
        from workbench.publish.site.chapters import Displays, chapter
    except ModuleNotFoundError as error:
        raise UnavailableError(
            f"The site needs {error.name}. Install it with "
            "`pip install 'prompt-lookup-workbench[site]'`, or run `make site` in a checkout."
        ) from None
    files = {
        "engine.js": views.engine_script(),
        "site.js": views.page_script(),
        "site.css": views.stylesheet() + render("site/site.css"),
        "plotly.min.js": get_plotlyjs(),
    }
    notebooks, displays, chapters = sorted(paths.NOTEBOOKS.glob("*.ipynb")), Displays(results), []
    with progress("Writing the pages", len(notebooks), "page") as bar:
        for notebook in notebooks:
            chapters.append(chapter(notebook, displays))
            bar.advance()

    def add(file: str, template: str, body: str, **values: object) -> None:
        needs = {"engine": views.needs_engine(body), "plotly": views.needs_plotly(body)}
        files[file] = render(
            f"site/{template}", file=file, body=body, chapters=chapters, needs=needs, **values
        )

    add("index.html", "index.html", views.draft())
    add("race.html", "race_page.html", views.race())
    for one in chapters:
        add(one.file, "chapter.html", one.body, chapter=one, machine=results.runs[0].machine)
    return files
