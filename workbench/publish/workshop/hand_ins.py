"""The one file that an attendee hands in, and finding such files in a leader's folder."""

import datetime
import io
import json
import re
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from workbench.core import store
from workbench.core.errors import InputError, WorkbenchError
from workbench.core.host.describe import machine
from workbench.results import folders
from workbench.results.privacy import anonymous

FORMAT, VERSION = "workbench-hand-in", 1
NAME_LENGTH = 60
_FILE_BYTES, _TOTAL_BYTES, _FILES, _ZIP_DEPTH = 20 * 10**6, 500 * 10**6, 5000, 3
_UNREADABLE = (OSError, ValueError, RuntimeError, EOFError, zipfile.BadZipFile, zlib.error)


def write(name: str, folder: store.PathLike, contents: dict[str, Any]) -> Path:
    if not isinstance(name, str) or not 0 < len(name.strip()) <= NAME_LENGTH:
        raise InputError(f"Choose a name of 1 to {NAME_LENGTH} characters, in quotes.")
    record = {
        "format": FORMAT,
        "version": VERSION,
        "name": name.strip(),
        "saved": datetime.datetime.now(datetime.UTC).isoformat(timespec="milliseconds"),
        "measured_in": "python",
        **anonymous({"machine": machine(), **contents}),
    }
    stem = re.sub(r"\W+", "-", name).strip("-")[:40] or "unnamed"
    path = store.user_path(folder) / f"hand-in-{stem}.json"

    def is_earlier(file: Path) -> bool:
        earlier = parse(file.read_bytes())
        return all(earlier[key] == record[key] for key in ("name", "machine", "inputs", "code"))

    store.make_way(path, is_earlier)
    if path.is_file():  # A restarted kernel has forgotten what was done before it.
        earlier = parse(path.read_bytes())
        record |= {key: earlier[key] | record[key] for key in ("predictions", "found")}
        record["stages"] = record["stages"] or earlier["stages"]
    return store.write_file(path, json.dumps(record).encode())


def parse(content: bytes) -> dict[str, Any]:
    try:
        record = json.loads(content)
    except (ValueError, RecursionError):
        raise InputError("It is damaged, or is not a hand-in.") from None
    if not isinstance(record, dict) or record.get("format") != FORMAT:
        raise InputError("It is not a hand-in.")
    if (version := record.get("version")) != VERSION:
        raise InputError(f"Its format is version {version!r:.20}; upgrade the workbench.")
    return record


class Pile:
    """Every file under the sources, with zips opened. No name in a zip is used as a path."""

    def __init__(self, sources: list[Path]) -> None:
        self.files: dict[str, bytes] = {}
        self.skipped: list[tuple[str, str]] = []
        self._bytes = self._count = 0
        for source in dict.fromkeys(sources):
            with store.reading(source):
                source.stat()
            for path in sorted(source.rglob("*")) if source.is_dir() else [source]:
                name = path.relative_to(source.parent).as_posix()
                if path.is_file() and not _is_litter(path.relative_to(source).as_posix()):
                    self._add(name, path, 0)

    def _add(self, name: str, file: Path | zipfile.Path, depth: int) -> None:
        self._count += 1
        if self._count > _FILES or self._bytes > _TOTAL_BYTES:
            raise InputError(
                f"There are over {_FILES:,} files or {_TOTAL_BYTES // 10**6} MB here. "
                "Put the hand-ins in a folder of their own."
            )
        try:
            with file.open("rb") as opened:
                content = opened.read(_FILE_BYTES + 1)
            self._bytes += len(content)
            if len(content) > _FILE_BYTES:
                self.skipped.append((name, f"It is over {_FILE_BYTES // 10**6} MB."))
            elif not name.lower().endswith(".zip"):
                self.files[name if name not in self.files else f"{name} ({self._count})"] = content
            elif depth == _ZIP_DEPTH:
                self.skipped.append((name, f"It is inside {_ZIP_DEPTH} other zips."))
            else:
                archive = zipfile.ZipFile(io.BytesIO(content))
                for member in archive.namelist():
                    if not member.endswith("/") and not _is_litter(member):
                        self._add(f"{name}/{member}", zipfile.Path(archive, member), depth + 1)
        except WorkbenchError:
            raise
        except _UNREADABLE as error:
            self.skipped.append((name, f"It cannot be read ({error!s:.80})."))

    def records(self) -> Iterator[tuple[str, dict[str, Any]]]:
        """Each distinct hand-in with its file's name. A results folder counts as one."""
        end = f"/{folders.MANIFEST}"
        runs = tuple(name.rpartition("/")[0] + "/" for name in self.files if name.endswith(end))
        seen: dict[str, str] = {}
        for name, content in self.files.items():
            try:
                record = self._results(name) if name.endswith(end) else parse(content)
            except WorkbenchError as error:
                # A results folder's tables, page and figures are no strays.
                stray = name.endswith(end) or "hand-in" in name.rpartition("/")[2]
                if stray or not name.startswith(runs):
                    self.skipped.append((name, str(error)))
                continue
            key = json.dumps(record, default=str)
            if seen.setdefault(key, name) == name:
                yield name, record
            else:
                self.skipped.append((name, f"It is a copy of {seen[key]}."))

    def _results(self, name: str) -> dict[str, Any]:
        root = name.removesuffix(folders.MANIFEST)
        with tempfile.TemporaryDirectory() as scratch:
            (Path(scratch) / "tables").mkdir()
            for file, content in self.files.items():
                inside = file.removeprefix(root)
                if file == name or (
                    inside != file and re.fullmatch(r"tables/\w{1,64}\.csv", inside)
                ):
                    (Path(scratch) / inside).write_bytes(content)
            try:
                run = folders.read_run(Path(scratch) / folders.MANIFEST)
            except InputError as error:
                raise InputError(str(error).replace(f"{scratch}/", "")) from None
        tables = [table for table in ("stages", "followers") if table in run.tables]
        if not tables:
            raise InputError("These results hold neither stages nor followers.")
        return {
            "name": run.manifest["label"] or Path(root).name,
            "measured_in": "python",
            "machine": run.manifest["machine"],
            "inputs": run.record(tables[0])["inputs"],
            **{table: run.tables[table].to_dicts() for table in tables},
        }


def _is_litter(name: str) -> bool:
    hidden = (part.startswith(".") and part not in (".", "..") for part in name.split("/"))
    return any(hidden) or "__MACOSX" in name.split("/")
