"""Finds or copies the notebooks, and makes the command that opens JupyterLab on them."""

import hashlib
import json
import sys
from collections.abc import Sequence
from pathlib import Path

from workbench.core import paths
from workbench.core.errors import InputError
from workbench.core.store import atomic_write, user_path

DEFAULT_FOLDER = "workbench-notebooks"
# The hash of each notebook as it was copied, which tells an edited one from an out-of-date one.
_RECORD = ".workbench-copies.json"


def notebook_folder(folder: str | Path | None = None) -> tuple[Path, list[str]]:
    """The folder to serve, and the edited notebooks in it that were left as they are."""
    if folder is None and not paths.INSTALLED:
        return paths.NOTEBOOKS, []
    target = user_path(folder or DEFAULT_FOLDER).resolve()
    return target, [] if target == paths.NOTEBOOKS else copy_notebooks(paths.NOTEBOOKS, target)


def copy_notebooks(source: Path, target: Path) -> list[str]:
    """Adds missing notebooks and refreshes untouched ones. Returns the names of the rest."""
    if target.exists() and not target.is_dir():
        raise InputError(f"{target} is a file; name a folder for the notebooks.")
    target.mkdir(parents=True, exist_ok=True)
    copied, edited = _read_record(target / _RECORD), []
    for notebook in sorted(source.glob("*.ipynb")):
        content, copy = notebook.read_bytes(), target / notebook.name
        present = _hash(copy.read_bytes()) if copy.exists() else None
        if present not in (None, _hash(content), copied.get(notebook.name)):
            edited.append(notebook.name)
            continue
        if present != _hash(content):
            with atomic_write(copy) as temporary:
                temporary.write_bytes(content)
        copied[notebook.name] = _hash(content)
    with atomic_write(target / _RECORD) as temporary:
        temporary.write_text(json.dumps({"version": 1, "sha256": copied}, indent=1))
    return edited


def lab_command(folder: Path, extra: Sequence[str] = ()) -> list[str]:
    first = min(paths.NOTEBOOKS.glob("*.ipynb")).name
    options = {
        "ServerApp.root_dir": folder,
        "LabApp.default_url": f"/lab/tree/{first}",
        # A workshop room may have no network, and nobody there needs the pop-ups.
        "LabApp.app_settings_dir": Path(__file__).with_name("lab_settings"),
        "LabApp.news_url": "None",
        "LabApp.check_for_updates_class": "jupyterlab.NeverCheckForUpdate",
        "HTMLExporter.filters": "clean_html=workbench.publish.sanitizer.clean_html",
    }
    given = {argument.partition("=")[0] for argument in extra}
    ours = [f"--{name}={value}" for name, value in options.items() if f"--{name}" not in given]
    return [sys.executable, "-m", "jupyterlab", *ours, *extra]


def _read_record(path: Path) -> dict[str, str]:
    """Without a readable record, every notebook that differs from ours counts as edited."""
    try:
        return dict(json.loads(path.read_bytes())["sha256"])
    except (OSError, ValueError, KeyError, TypeError):
        return {}


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
