"""Draws all that some folders allow: the figures of their results, and users' saved figures."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import polars as pl

from workbench.core.checks import whole_number
from workbench.core.errors import InputError, WorkbenchWarning
from workbench.core.store import reading
from workbench.plot import catalogue
from workbench.plot.exhibit import Exhibit
from workbench.plot.figure import Figure
from workbench.publish.export import FORMAT, VERSION
from workbench.publish.own_files import read_record
from workbench.results.csv_files import from_csv
from workbench.results.folders import load_results

_MANY_RUNS = 4


def exhibits_in(
    folders: Sequence[Path], output: Path, *, source: str, names: Sequence[str] | None, every: bool
) -> list[Exhibit]:
    """The named figures; or else the saved ones, if there are any; or else those of the tables.

    `every` asks for both of the last two. With no folders, the tables are the recorded run's.
    """
    saved = [e for e in saved_exhibits(folders, output) if names is None or e.name in names]
    taken = {exhibit.name for exhibit in saved}
    others = names and [name for name in names if name not in taken]
    if others == [] or (saved and names is None and not every):
        return saved
    results = load_results(*folders)
    if len(results.runs) > _MANY_RUNS and names is None:
        message = (
            f"Each of {len(results.runs)} runs gets its own figures. "
            "`--only machines` compares them in one, and `workbench room` on one page."
        )
        warnings.warn(message, WorkbenchWarning, stacklevel=2)
    drawn = catalogue.exhibits(results, source=source, names=others)
    return saved + [exhibit for exhibit in drawn if exhibit.name not in taken]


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
