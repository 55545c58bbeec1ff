"""Results as files: a folder with results.json, the manifest, and a CSV file for each table."""

import datetime
import functools
import hashlib
import json
import os
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl

from workbench.core import paths
from workbench.core.errors import InputError, WorkbenchWarning
from workbench.core.formats import counted
from workbench.core.host import describe
from workbench.core.host.memory import total_bytes
from workbench.core.provenance import ORIGIN
from workbench.core.store import make_way, read_at_most, user_path, write_file
from workbench.results import dependencies, migration, saving
from workbench.results.csv_files import column_types, flattened, from_csv, from_edited, to_csv
from workbench.results.privacy import anonymous, anonymous_frame

FORMAT = "workbench-results"
VERSION = 2
MANIFEST = "results.json"
RECORDED = paths.DATA / "recorded"

_MOST_MANIFEST_MB = 50
_TABLE_NAME = re.compile(r"[a-z][a-z0-9_]{0,63}")
# Columns that say what was run, so that runs which differ in them are not alike.
_SETTING_COLUMNS = ("ctx", "draft", *ORIGIN)

Location = str | os.PathLike[str]


@dataclass(frozen=True)
class SavedRun:
    """One folder of results, all from one machine."""

    label: str
    manifest: dict[str, Any]
    tables: dict[str, pl.DataFrame]

    @property
    def machine(self) -> str:
        return self.manifest["machine"]["label"]

    def located(self, table: str) -> pl.DataFrame:
        """The table with its machine named, since "here" is another place to whoever loads it."""
        frame, machine = self.tables[table], pl.lit(self.machine)
        if "machine" in frame.columns:  # Published or imported rows name their own.
            machine = pl.col("machine").cast(pl.String).fill_null(machine)
        return frame.with_columns(machine=machine)

    def record(self, table: str) -> dict[str, Any]:
        """What the manifest says about one table."""
        return self.manifest["tables"][table]


class Results(Mapping[str, pl.DataFrame]):
    """Tables by name, pooled over runs. Each has the added columns `run` and `machine`."""

    def __init__(self, runs: Iterable[SavedRun]) -> None:
        self.runs = list(runs)

    def __getitem__(self, name: str) -> pl.DataFrame:
        frames = [
            run.located(name).with_columns(run=pl.lit(run.label))
            for run in self.runs
            if name in run.tables
        ]
        if not frames:
            raise KeyError(f"These results have no table {name!r}, only {', '.join(self)}.")
        return pl.concat(frames, how="diagonal_relaxed")

    def __iter__(self) -> Iterator[str]:
        return iter(dict.fromkeys(name for run in self.runs for name in run.tables))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    @property
    def manifests(self) -> dict[str, dict[str, Any]]:
        return {run.label: run.manifest for run in self.runs}

    def differences(self) -> pl.DataFrame:
        """Where runs of one `table` differ in an `input`: each `run`'s `value`."""
        rows = []
        for table in self:
            runs = [run for run in self.runs if table in run.tables]
            for name, values in _differing(runs, table):
                rows += [(table, name, label, shown) for label, shown in values.items()]
        schema = dict.fromkeys(["table", "input", "run", "value"], pl.String)
        return pl.DataFrame(rows, schema=schema, orient="row")

    def __repr__(self) -> str:
        lines = [f"{run.label}: {', '.join(run.tables)}" for run in self.runs]
        return "\n  ".join([f"Results of {counted(len(lines), 'run')}", *lines])


def _differing(runs: list[SavedRun], table: str) -> Iterator[tuple[str, dict[str, str]]]:
    """Each input in which the runs differ, with every run's value in words."""
    facts = {run.label: _facts(run, table) for run in runs}
    for name in dict.fromkeys(name for known in facts.values() for name in known):
        found = {label: known.get(name, ("", "not recorded")) for label, known in facts.items()}
        identities = {identity for identity, _ in found.values()}
        if name in ORIGIN:  # A run that does not say is no sign of a difference.
            identities.discard("")
        if len(identities) > 1:
            yield name, {label: shown for label, (_, shown) in found.items()}
    records = {run.label: run.record(table) for run in runs}
    if not dependencies.same_code(table, *records.values()):
        yield "C sources", {label: one["code"]["native"][:12] for label, one in records.items()}


def _facts(run: SavedRun, table: str) -> dict[str, tuple[str, str]]:
    """By name, what decides whether two runs are alike, and how to show it."""
    record, frame = run.record(table), run.tables[table]
    settings = {name: json.dumps(value) for name, value in record["settings"].items()}
    for name in _SETTING_COLUMNS:
        if name in frame.columns and len(values := frame[name].drop_nulls().unique().sort()):
            settings[name] = ", ".join(map(str, values))
    settings["compiler flags"] = record["flags"]
    facts = {name: (value, value) for name, value in settings.items()}
    for role, item in record["inputs"].items():
        facts[role] = (item["hash"], f"{item['name']} ({item['hash'][:12]})")
    return facts


def save_results(
    folder: Location,
    tables: Mapping[str, pl.DataFrame],
    *,
    corpus: object = None,
    text: object = None,
    tokenizer: object = None,
    model: object = None,
    settings: Mapping[str, Any] | None = None,
    label: str | None = None,
) -> Path:
    """Saves tables measured on this machine, with what they depended on. Returns the folder.

    Tables already in the folder stay, but for those of the same name. `corpus`, `text` (what was
    replayed), `tokenizer` and `model` are recorded by name and hash. `label` names the run where
    several are pooled; the default is the machine's description. A table that compares several
    corpora or tokenizers brings their hashes with it.
    """
    _check_tables(tables)
    inputs = dependencies.inputs(corpus=corpus, text=text, tokenizer=tokenizer, model=model)
    compared = {name: dependencies.compared(frame) for name, frame in tables.items()}
    _warn_of_unhashed({n: frame for n, frame in tables.items() if not compared[n]}, inputs)
    record = {
        "saved": datetime.datetime.now(datetime.UTC).date().isoformat(),
        "inputs": inputs,
        "settings": dict(settings or {}),
        **dependencies.software(),
    }
    try:
        record = json.loads(json.dumps(anonymous(record), allow_nan=False, default=_plain))
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(f"settings must be numbers, text and lists of them: {error}.") from None
    records = {
        name: record | {"inputs": record["inputs"] | anonymous(compared[name])} for name in tables
    }
    header = {} if label is None else {"label": str(label)}
    target = user_path(folder)
    _write(target, header | {"machine": _this_machine(), "tables": records}, tables)
    return target


def adopt(
    folder: Path, draft: Path, beside: Mapping[str, bytes], *, dropping: Iterable[str] = ()
) -> None:
    """Copies the results in `draft` to `folder` in one step, with the files `beside` them.

    The folder's other tables stay, but for those named in `dropping`.
    """
    run = read_run(draft / MANIFEST)
    _write(folder, run.manifest, run.tables, beside, dropping)


def _write(
    folder: Path,
    new: dict[str, Any],
    tables: Mapping[str, pl.DataFrame],
    beside: Mapping[str, bytes] | None = None,
    dropping: Iterable[str] = (),
) -> None:
    """Adds `tables`, and what the manifest `new` says of them, to the folder: all or nothing."""
    files, records = dict(beside or {}), {}
    for name, frame in tables.items():
        files[_file_of(name)] = content = to_csv(anonymous_frame(flattened(frame)))
        shape = {"version": VERSION, "rows": frame.height, "columns": column_types(frame)}
        records[name] = new["tables"][name] | shape | {"sha256": _checksum(content)}

    _manifest_for(folder, new["machine"])  # Refuses before anything is created.
    with saving.sole_writer(folder):
        earlier = _manifest_for(folder, new["machine"])
        dropped = (set(dropping) & set(earlier["tables"])) - set(tables)
        for name in [*tables, *dropped]:
            is_ours = functools.partial(_is_as_saved, earlier["tables"].get(name))
            make_way(folder / _file_of(name), is_ours)
        make_way(folder / MANIFEST, _parsed_manifest)
        kept = {name: one for name, one in earlier["tables"].items() if name not in dropped}
        manifest = earlier | new | {"version": VERSION, "tables": kept | records}
        saving.write_together(folder, files | {MANIFEST: _as_json(manifest)})
        for name in dropped:
            (folder / _file_of(name)).unlink(missing_ok=True)


def _file_of(table: str) -> str:
    return f"tables/{table}.csv"


def _is_as_saved(record: Any, path: Path) -> bool:
    return _checksum(read_at_most(path, _most_table_mb())) == record["sha256"]


def _most_table_mb() -> int:
    """Reading a table holds several copies of it."""
    return (total_bytes() or 8 << 30) // 4_000_000


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"{value!r:.40} is not")


def _check_tables(tables: Any) -> None:
    if not isinstance(tables, Mapping) or not tables:
        raise InputError('Give the tables by name, as in save_results("run", {"stages": frame}).')
    for name, frame in tables.items():
        if not isinstance(name, str) or not _TABLE_NAME.fullmatch(name):
            raise InputError(f"Name tables with small letters, digits and _, unlike {name!r}.")
        if not isinstance(frame, pl.DataFrame) or not frame.width:
            raise InputError(f"Table {name!r} must be a polars frame with at least one column.")


def _warn_of_unhashed(tables: Mapping[str, pl.DataFrame], inputs: dict[str, Any]) -> None:
    for role in ("corpus", "model"):
        if role not in inputs and any(role in frame.columns for frame in tables.values()):
            message = f"Pass {role}= to record its hash, or nobody can check that theirs matches."
            warnings.warn(message, WorkbenchWarning, stacklevel=3)


def manifest_to_extend(folder: Path) -> dict[str, Any]:
    """The folder's manifest or a new one. Raises unless this machine's results may go there."""
    return _manifest_for(folder, _this_machine())


def _this_machine() -> dict[str, Any]:
    return anonymous(describe.machine())


def _manifest_for(folder: Path, here: dict[str, Any]) -> dict[str, Any]:
    if os.path.isfile(folder):  # noqa: PTH113 (never raises)
        raise InputError(f"{folder} is a file; results need a folder.")
    if not _parsed_manifest(saving.current(folder, MANIFEST)):
        return {"format": FORMAT, "version": VERSION, "label": None, "machine": here, "tables": {}}
    manifest = _read_manifest(saving.current(folder, MANIFEST))
    if manifest["machine"]["label"] != here["label"]:
        raise InputError(
            f"{folder} holds results from another machine ({manifest['machine']['label']}). "
            "Save to a new folder; the two can be loaded together."
        )
    return manifest


def write_manifest(folder: Path, manifest: dict[str, Any]) -> None:
    with saving.sole_writer(folder):
        make_way(folder / MANIFEST, _parsed_manifest)
        write_file(folder / MANIFEST, _as_json(manifest))


def _as_json(manifest: dict[str, Any]) -> bytes:
    return f"{json.dumps(manifest, indent=1, ensure_ascii=False, allow_nan=False)}\n".encode()


def _checksum(content: bytes) -> str:
    # Git and mail programs may change the line ends of a file on its way.
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()


def _parsed_manifest(path: Path) -> dict[str, Any] | None:
    """None if the file is absent, or is not a manifest of ours."""
    with suppress(InputError, ValueError, KeyError, TypeError, RecursionError):
        manifest = json.loads(read_at_most(path, _MOST_MANIFEST_MB))
        if manifest["format"] == FORMAT and isinstance(manifest["version"], int):
            return manifest
    return None


def _read_manifest(path: Path) -> dict[str, Any]:
    if not (manifest := _parsed_manifest(path)):
        read_at_most(path, _MOST_MANIFEST_MB)  # Says if it is unreadable or too large.
        raise InputError(f"{path} is damaged or is not a workbench's results; use another folder.")
    if manifest["version"] > VERSION:
        raise InputError(
            f"{path} has format version {manifest['version']} and this workbench reads up to "
            f"{VERSION}; upgrade it."
        )
    machine, tables = manifest.get("machine"), manifest.get("tables")
    if not (isinstance(machine, dict) and "label" in machine and isinstance(tables, dict)):
        raise InputError(f"{path} lacks its machine or its tables; get a new copy.")
    return manifest


def _read_table(folder: Path, name: str, record: dict[str, Any]) -> pl.DataFrame:
    path = saving.current(folder, _file_of(name))
    if not _TABLE_NAME.fullmatch(name) or not path.is_file():
        raise InputError(f"{path} is missing; copy the whole results folder, with tables/.")
    content = read_at_most(path, _most_table_mb())
    untouched, types = _checksum(content) == record["sha256"], record["columns"]
    try:
        frame = from_csv(content, types) if untouched else from_edited(content, types)
    except (pl.exceptions.PolarsError, ValueError, TypeError) as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"{path} is damaged ({cause}); mend it or get a new copy.") from None
    if not untouched:
        message = f"{path} has changed since it was saved."
        if len(frame) != record["rows"]:
            message += f" It had {record['rows']} rows, and has {len(frame)}."
        warnings.warn(message, WorkbenchWarning, stacklevel=2)
    return frame


def read_run(path: Path) -> SavedRun:
    manifest = _read_manifest(saving.current(path.parent, path.name))
    try:
        machine = manifest["machine"]["label"]
        run = SavedRun(str(manifest["label"] or machine), manifest, {})
        for name, record in manifest["tables"].items():
            frame = _read_table(path.parent, name, record)
            # Each table has its own version, so adding to an old folder rewrites nothing in it.
            if record.get("version", 1) == 1:
                frame = migration.from_version_1(name, frame, machine)
            run.tables[name] = frame
            # Whatever the record lacks shows now, and not when runs are compared.
            _facts(run, name)
            dependencies.same_code(name, record)
    except (KeyError, AttributeError, TypeError, RecursionError) as error:
        raise InputError(f"{path} is incomplete ({error!r}); get a new copy.") from None
    return run


def _manifests_in(source: Location) -> list[Path]:
    path = user_path(source)
    if path.is_file():
        return [path]
    here = saving.current(path, MANIFEST).is_file()
    found = [path / MANIFEST] if here else sorted(path.rglob(MANIFEST))
    if not found:
        raise InputError(
            f"There is no {MANIFEST} in {path}. `workbench report -o DIR` and wb.save_results "
            "write results."
        )
    return found


def load_results(*sources: Location | Iterable[Location]) -> Results:
    """Loads and pools results folders, or folders of them. With none, the project's recorded run.

    Warns if the runs differ in their inputs, and `differences()` then says how.
    """
    locations: list[Location] = []
    for source in sources or [RECORDED]:
        locations += [source] if isinstance(source, str | os.PathLike) else list(source)
    if not locations:
        raise InputError("The list of results to load is empty; name at least one folder.")
    manifests = dict.fromkeys(path.resolve() for at in locations for path in _manifests_in(at))
    runs, seen = [], Counter[str]()
    for run in map(read_run, manifests):
        seen[run.label] += 1
        repeated = seen[run.label] > 1
        runs.append(replace(run, label=f"{run.label} #{seen[run.label]}") if repeated else run)
    results = Results(runs)
    if differing := results.differences()["input"].unique(maintain_order=True).to_list():
        warnings.warn(
            f"These runs differ in {', '.join(differing)}, so a gap between them is not only "
            "the machine's. In Python, .differences() has the details.",
            WorkbenchWarning,
            stacklevel=2,
        )
    return results


def as_results(source: "Results | Location | None") -> Results:
    if isinstance(source, Results):
        return source
    return load_results() if source is None else load_results(source)
