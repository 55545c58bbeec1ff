"""Writes files among a user's own, and tells ours from theirs by the hashes in a record."""

import hashlib
import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from workbench.core.store import make_way, write_file


def read_record(path: Path, format: str) -> dict[str, Any]:
    """Empty if there is none, or if the file is something else."""
    with suppress(FileNotFoundError, IsADirectoryError, ValueError, RecursionError):
        record = json.loads(path.read_bytes())
        if isinstance(record, dict) and record.get("format") == format:
            return record
    return {}


def write_recorded(
    path: Path,
    record: Mapping[str, Any],
    files: Mapping[str, bytes],
    *,
    hashes_under: str,
    drop_others: bool = False,
) -> list[Path]:
    """Writes `files` beside the record at `path`, and then the record with their hashes.

    `drop_others` deletes the other files that the last record lists, unless they were edited.
    """
    make_way(path, lambda old: read_record(old, record["format"]))
    earlier = read_record(path, record["format"]).get(hashes_under, {})
    written = [write_own(path.with_name(name), files[name], earlier.get(name)) for name in files]
    if drop_others:
        for other in path.parent.iterdir():
            stale = other.name in earlier and other.name not in files and other.is_file()
            if stale and _hash(other.read_bytes()) == earlier[other.name]:
                other.unlink()
        earlier = {}
    hashes = earlier | {name: _hash(content) for name, content in files.items()}
    text = json.dumps(
        {**record, hashes_under: hashes}, indent=1, ensure_ascii=False, sort_keys=True
    )
    write_file(path, text.encode())
    return written


def write_own(path: Path, content: bytes, earlier_hash: str | None = None) -> Path:
    """A file that is neither this content nor what we wrote last is moved aside first."""
    make_way(path, lambda old: _hash(old.read_bytes()) in (earlier_hash, _hash(content)))
    return write_file(path, content)


def _hash(content: bytes) -> str:
    # Git may change a file's line ends, which does not make it the user's.
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()
