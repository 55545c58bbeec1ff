"""Replaces several files of a results folder at once, so that a reader finds the old or the new.

The new files are gathered out of sight, and one rename makes them the pending save. They then move
to their places. If the process dies meanwhile, readers look among the pending files first, and the
next writer finishes the move.
"""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from workbench.core import locks
from workbench.core.store import scratch_folder, write_file, writing

_PENDING = ".workbench-pending-v1"
_SUFFIX = ".new"


def current(folder: Path, name: str) -> Path:
    """Where the newest content of `folder / name` is."""
    pending = folder / _PENDING / (name + _SUFFIX)
    return pending if os.path.isfile(pending) else folder / name  # noqa: PTH113 (never raises)


@contextmanager
def sole_writer(folder: Path) -> Iterator[None]:
    """Locks the folder itself, so that saving needs no cache folder and leaves no lock file."""
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        with locks.when_free(folder):
            _move_pending(folder)
            yield


def write_together(folder: Path, files: Mapping[str, bytes]) -> None:
    """For the `sole_writer`. `files` go by their paths within the folder."""
    with scratch_folder(folder) as scratch:
        for name, content in files.items():
            (folder / name).parent.mkdir(exist_ok=True)
            if (folder / name).is_dir() or not os.access((folder / name).parent, os.W_OK):
                raise OSError(0, f"{name} is a folder, or lies in one that is read-only")
            path = scratch / _PENDING / (name + _SUFFIX)
            path.parent.mkdir(parents=True, exist_ok=True)
            write_file(path, content)
        (scratch / _PENDING).rename(folder / _PENDING)
    try:
        _move_pending(folder)
    except KeyboardInterrupt:  # Only our own readers know where to find what is pending.
        _move_pending(folder)
        raise


def _move_pending(folder: Path) -> None:
    pending = folder / _PENDING
    # In reverse order, a folder's files come before it, and the tables before results.json.
    for path in sorted(pending.rglob("*"), reverse=True):
        if path.is_dir():
            path.rmdir()
        elif path.suffix == _SUFFIX:
            path.replace(folder / path.relative_to(pending).with_suffix(""))
        else:
            path.unlink()  # Finder leaves a file in any folder that it shows.
    if pending.exists():
        pending.rmdir()
