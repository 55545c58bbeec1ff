"""What the cache folder holds, and removing it. Files that are not our entries are left alone."""

import shutil
from collections.abc import Iterator
from contextlib import suppress
from datetime import date
from pathlib import Path
from typing import Any

from workbench.core import locks, store

# By folder.
KINDS = {
    "models": "Converted models",
    "downloads": "Downloads of version 0.1",
    "transcripts": "Your prompts, with recorded answers",
    "curves": "Measured verify curves",
    "servers": "llama-server with adaptive",
    "caches": "Static caches",
    "tokens": "Tokenised texts",
    "stand-ins": "Stand-in tokenizers",
    "probe": "Compiled probes and their counts",
    "web": "The site's compiled drafter",
    "facts": "Hashes and sizes of files",
    "tokenizer-names": "Names of tokenizers",
}
# None of these holds a user's text, which a plain prune must remove however dear it is.
DEAR_TO_REMAKE = ("models", "downloads", "curves", "servers")
BUILD_LOCK, UNFINISHED_BUILD = ".building.lock", "unfinished-"


def survey(*, prune: bool = False, everything: bool = False) -> dict[str, Any]:
    """The cache folder by kind, after pruning if asked. Dear kinds go only with `everything`."""
    folder, kinds = store.cache_dir(), []
    for kind, title in KINDS.items():
        goes = prune and (everything or kind not in DEAR_TO_REMAKE)
        entries = filter(None, map(store.Entry.at, (folder / kind).glob("[!.]*")))
        largest_first = sorted(entries, key=lambda entry: -entry.size)
        kinds.append(_kind(kind, title, [_entry(entry, goes) for entry in largest_first]))
    parents = [folder, *(folder / kind for kind in KINDS)]
    scraps = [_scrap(path, prune) for parent in parents for path in store.abandoned(parent)]
    scraps += [_scrap(path, prune) for path in _stopped_builds(folder / "servers")]
    kinds.append(_kind("unfinished", "Left by runs that were killed", scraps))
    return {
        "folder": str(folder),
        "bytes": sum(kind["bytes"] for kind in kinds),
        "removed_bytes": sum(kind["removed_bytes"] for kind in kinds),
        "kinds": [kind for kind in kinds if kind["entries"]],
    }


def _stopped_builds(servers: Path) -> Iterator[Path]:
    """What `workbench serve` keeps so that a build can go on, unless it is building now."""
    with suppress(OSError), locks.if_free(servers / BUILD_LOCK):
        yield from servers.glob(f"{UNFINISHED_BUILD}*/")


def _entry(entry: store.Entry, remove: bool) -> dict[str, Any]:
    name = entry.name and f"{entry.name} ({entry.path.suffix[1:]})"
    if (own := store.without_key(entry.path.name)) != entry.path.name:
        name = own
    return {
        "name": name,
        "source": entry.source,
        "path": str(entry.path),
        "bytes": entry.size,
        "last_used": _day_of(entry.note),
        "removed": remove and entry.remove(),
    }


def _scrap(folder: Path, remove: bool) -> dict[str, Any]:
    described = {
        "name": None,
        "source": None,
        "path": str(folder),
        "bytes": sum(file.lstat().st_size for file in folder.rglob("*")),
        "last_used": _day_of(folder),
    }
    if remove:
        shutil.rmtree(folder, ignore_errors=True)
    return described | {"removed": not folder.exists()}


def _day_of(path: Path) -> str:
    return date.fromtimestamp(path.stat().st_mtime).isoformat()


def _kind(kind: str, title: str, found: list[dict[str, Any]]) -> dict[str, Any]:
    return {
        "kind": kind,
        "title": title,
        "dear": kind in DEAR_TO_REMAKE,
        "bytes": sum(one["bytes"] for one in found if not one["removed"]),
        "removed_bytes": sum(one["bytes"] for one in found if one["removed"]),
        "entries": found,
    }
