"""Draws all that some folders allow: the figures of their results, and users' saved figures."""

import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from workbench.core.checks import whole_number
from workbench.core.errors import InputError, WorkbenchWarning
from workbench.core.store import PathLike, reading, user_path
from workbench.plot import catalogue
from workbench.plot.exhibit import Exhibit
from workbench.plot.figure import Figure
from workbench.publish.export import FORMAT, VERSION, write_exhibits
from workbench.publish.own_files import read_record
from workbench.results.csv_files import from_csv
from workbench.results.folders import MANIFEST, load_results

_MANY_RUNS = 4


def export_figures(
    folders: Sequence[PathLike],
    output: PathLike,
    *,
    source: str,
    names: Sequence[str] | None,
    width: int,
    say: Callable[[str], None],
) -> tuple[list[Exhibit], list[Path]]:
    """With no folders, draws the recorded run. Returns the figures, and the files written."""
    places, target = [user_path(folder) for folder in folders], user_path(output)
    exhibits = [e for e in saved_exhibits(places, target) if names is None or e.name in names]
    saved = {exhibit.name for exhibit in exhibits}
    others = [name for name in names or catalogue.NAMES if name not in saved]
    # Saved figures need no tables, so beside them it is no mistake to have none to draw.
    optional = bool(saved) and names is None
    if optional:
        places = [place for place in places if place.is_file() or any(place.rglob(MANIFEST))]
    if others and (places or not optional):
        results = load_results(*places)
        if len(results.runs) > _MANY_RUNS and names is None:
            hint = "`--only machines` compares them in one, and `workbench room` on one page."
            say(f"Each of {len(results.runs)} runs gets its own figures. {hint}")
        exhibits += catalogue.exhibits(results, source=source, names=others, required=not optional)
    return exhibits, write_exhibits(exhibits, target, width)


def saved_exhibits(folders: Sequence[Path], output: Path) -> list[Exhibit]:
    """What `save_figure` left in or under these folders. An earlier `output` yields to the rest."""
    paths = {path.resolve() for folder in folders for path in folder.rglob("*.json")}
    found: dict[str, tuple[Path, dict[str, Any]]] = {}
    for path in sorted(paths, key=lambda path: (path.parent == output.resolve(), path)):
        with reading(path):
            record = read_record(path, FORMAT)
        if "figure" not in record:
            continue
        first, kept = found.setdefault(path.stem, (path, record))
        if path.parent != output.resolve() and kept["figure"] != record["figure"]:
            message = f"Left out {path}, since {first} has the same name."
            warnings.warn(message, WorkbenchWarning, stacklevel=2)
    return [_saved(path, record) for path, record in found.values()]


def _saved(path: Path, record: dict[str, Any]) -> Exhibit:
    if record.get("version") != VERSION:
        raise InputError(f"{path} has a format that this workbench does not know; upgrade it.")
    try:
        with reading(csv := path.with_suffix(".csv")):
            table = csv.read_bytes()
        data = from_csv(table, dict(record["columns"])) if record["columns"] else pl.DataFrame()
        width = whole_number("The width in pixels", record["width"], 10, 4000)
        figure = Figure(record["figure"])
        return Exhibit(path.stem, figure, data, record["caption"], record["alt"], width)
    except (ValueError, LookupError, TypeError, AttributeError, pl.exceptions.PolarsError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f"{path} or its CSV is damaged ({cause}); get a new copy.") from None
