"""The cache folder, and writing files so that a reader sees the old one or the whole new one."""

import errno
import hashlib
import itertools
import json
import os
import re
import shutil
import stat
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from workbench.core import checksums, locks
from workbench.core.errors import InputError, UnavailableError, WorkbenchError, WorkbenchWarning

PathLike = str | os.PathLike[str]
Fact = TypeVar("Fact")

_NOTE_VERSION = 2
_PARTIAL = ".workbench-partial-"
_OTHERS = stat.S_IRWXG | stat.S_IRWXO
# Where earlier releases left users' text, as ids, for anyone to read.
_TEXT_FOLDERS = ("tokens", "transcripts", "caches")
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
# A file's times cannot tell apart two writes closer than this, on the coarsest file systems.
_CLOCK_TICK_NS = 2_000_000_000


def user_path(path: PathLike) -> Path:
    """A path as a person types it, made absolute."""
    if not isinstance(path, str | os.PathLike) or not os.fspath(path) or "\0" in os.fspath(path):
        raise InputError(f"Expected the name of a file, not {path!r:.60}.")
    try:
        return Path(path).expanduser().absolute()
    except RuntimeError:  # "~notes.txt" names no user.
        return Path(path).absolute()


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turns the system's refusal to read `path`, or a file within it, into an InputError."""
    try:
        yield
    except OSError as error:
        cause = f"Cannot read {error.filename or path!s:.300}: {error.strerror}."
        raise InputError(f"{cause} Check the path.") from error


def read_at_most(path: Path, megabytes: int) -> bytes:
    """A whole file, unless it is larger than its kind may be."""
    with reading(path):
        if path.stat().st_size > megabytes * 1e6:
            raise InputError(f"{path} is over the limit of {megabytes} MB. Check the path.")
        return path.read_bytes()


def cache_dir() -> Path:
    """Where derived files live. Anything in it can be deleted, and only its owner can read it."""
    folder = _cache_path()
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        # Others must still get into /tmp or a home folder, so there only our own are closed.
        is_shared = (
            folder.stat().st_mode & stat.S_ISVTX or folder.resolve() == user_path("~").resolve()
        )
    if is_shared or not _make_private(folder):
        for kind in _TEXT_FOLDERS:
            _make_private(folder / kind)
    return folder


def _cache_path() -> Path:
    if chosen := os.environ.get("WORKBENCH_CACHE"):
        return user_path(chosen)
    from platformdirs import user_cache_path

    return user_cache_path("prompt-lookup-workbench")


def _make_private(path: Path) -> bool:
    """False if it is absent or another user's, or its file system is read-only or has no modes."""
    with suppress(OSError):
        if (mode := stat.S_IMODE(path.stat().st_mode)) & _OTHERS:
            path.chmod(mode & ~_OTHERS)
        return True
    return False


def any_private(files: list[Path]) -> bool:
    """Whether other users are kept out of any of these, by its own mode or by a folder's."""
    parents = map(Path.resolve, {file.parent for file in files})
    folders = {folder for parent in parents for folder in (parent, *parent.parents)}
    with suppress(OSError):
        return not (
            all(folder.stat().st_mode & stat.S_IXOTH for folder in folders)
            and all(file.stat().st_mode & stat.S_IROTH for file in files)
        )
    return True


def key_of(*parts: object) -> str:
    """64 hex digits that depend on every part. Parts are JSON values, bytes or paths."""

    def plain(part: Any) -> Any:
        if isinstance(part, bytes):
            return {"bytes": part.hex()}
        return part.tolist() if hasattr(part, "tolist") else os.fspath(part)

    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=plain).encode()).hexdigest()


def without_key(name: str) -> str:
    """A model's or a download's name, without the short key that the cache folder puts first."""
    return re.sub(r"^[0-9a-f]{16}-", "", name)


def file_state(path: Path) -> list[int]:
    """Changes whenever the file does."""
    status = path.stat()
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino]


def file_hash(path: PathLike) -> str:
    """The file's SHA-256. A large file is read once, and again only when it has changed."""
    file = user_path(path)
    with reading(file):
        return _remembered_if_large("sha256", file, checksums.sha256)


def _remembered_if_large(question: str, file: Path, digest: Callable[[Path], Fact]) -> Fact:
    if file.stat().st_size > checksums.BLOCK_BYTES:
        with suppress(UnavailableError):  # A read-only cache folder can still be used.
            return remembered(question, [file], lambda: digest(file))
    return digest(file)


def remembered(question: object, files: list[Path], compute: Callable[[], Fact]) -> Fact:
    """The JSON value that `compute` derives from `files`, kept until one of them changes."""
    states = [file_state(file) for file in files]
    if any(0 <= time.time_ns() - state[1] < _CLOCK_TICK_NS for state in states):
        return compute()
    key = key_of(question, files, states)
    entry = stored("facts", key, ".json", lambda path: path.write_text(json.dumps(compute())))
    return json.loads(entry.read_text())


@contextmanager
def atomic_write(
    path: PathLike, is_ours: Callable[[Path], object] | None = None, *, private: bool = False
) -> Iterator[Path]:
    """Yields a path to write to, which replaces `path` only if the block ends without an error.

    It lies in a hidden folder of its own beside `path`, so scratch files may go next to it. If the
    process is killed, the next write beside `path` removes that folder. With `is_ours`, another's
    file is moved aside at the last moment, as by `make_way`. A `private` file is its owner's alone.
    """
    target = user_path(path)
    # A link to another's file is itself moved aside, since others may rely on where it leads.
    if not (is_ours and os.path.islink(target) and _is_anothers(target, is_ours)):  # noqa: PTH114
        target = Path(os.path.realpath(target))
    try:
        if not target.parent.is_dir():
            raise InputError(f"Cannot write {path}: there is no folder {target.parent}. Create it.")
        if target.exists() and not target.is_file():
            kind = "a folder" if target.is_dir() else "not a regular file"
            raise InputError(f"Cannot write {path}: it is {kind}. Give the name of a file.")
        with scratch_folder(target.parent) as folder:
            temporary = folder / target.name
            yield temporary
            _sync(temporary)
            with suppress(OSError):
                shutil.copymode(target, temporary)
            if private:
                _make_private(temporary)
            if is_ours:
                make_way(target, is_ours)
            temporary.replace(target)
    except OSError as error:
        about_target = error.filename == str(target) or _PARTIAL in str(error.filename)
        if about_target or error.errno in _NO_ROOM:
            raise _cannot_write(user_path(path), error) from error
        raise
    with suppress(OSError):  # Some file systems cannot sync a folder.
        _sync(target.parent)


def write_file(path: Path, content: bytes, *, private: bool = False) -> Path:
    with atomic_write(path, private=private) as temporary:
        temporary.write_bytes(content)
    return path


def make_way(path: PathLike, is_ours: Callable[[Path], object]) -> None:
    """Call before replacing `path`. A file there that is not ours is renamed, with a warning.

    It is not ours if `is_ours(path)` is false, or fails as a reader fails on another format.
    """
    target = user_path(path)
    if not _is_anothers(target, is_ours):
        return
    names = (target.with_stem(f"{target.stem}.kept-{number}") for number in itertools.count(1))
    kept = next(name for name in names if not os.path.lexists(name))
    with writing(target):
        target.rename(kept)
    message = f"{target} holds something that would have been lost. It is now {kept.name}."
    warnings.warn(message, WorkbenchWarning, stacklevel=3)


def _is_anothers(path: Path, is_ours: Callable[[Path], object]) -> bool:
    if not os.path.isfile(path):  # noqa: PTH113 (never raises)
        return False
    with suppress(OSError, ValueError, LookupError, TypeError, RecursionError, WorkbenchError):
        return not is_ours(path)
    return True


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turns the system's refusal to write at `path` into an UnavailableError."""
    try:
        yield
    except OSError as error:
        raise _cannot_write(path, error) from error


def _cannot_write(path: Path, error: OSError) -> UnavailableError:
    if path.is_relative_to(cache := _cache_path()):
        what, remedy = f"the cache folder {cache}", "Set WORKBENCH_CACHE to another folder."
    else:
        what, remedy = f"{path!s:.300}", "Choose another place."
    if error.errno in _NO_ROOM:
        remedy = f"Free some disk space, or {remedy[0].lower()}{remedy[1:]}"
    return UnavailableError(f"Cannot write {what}: {error.strerror}. {remedy}")


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """A hidden folder in `parent` that goes when the block ends, or later if the process dies."""
    for folder in abandoned(parent):
        shutil.rmtree(folder, ignore_errors=True)
    while True:
        with writing(parent):
            folder = Path(tempfile.mkdtemp(prefix=_PARTIAL, dir=parent))
        with locks.when_free(folder):
            # Another writer may have taken it for abandoned before we held the lock.
            if folder.is_dir():
                try:
                    yield folder
                finally:
                    shutil.rmtree(folder, ignore_errors=True)
                return


def abandoned(parent: Path) -> Iterator[Path]:
    """The scratch folders of writers that died. A live writer holds the lock on its own."""
    for folder in parent.glob(f"{_PARTIAL}*/"):
        with suppress(OSError), locks.if_free(folder):
            yield folder


@dataclass(frozen=True)
class Entry:
    """A file that the workbench put in the cache folder.

    A hidden note beside it holds its size and checksum, and the words by which `workbench storage`
    lists it. The note is written once, and its own time is the entry's last use.
    """

    path: Path
    note: Path
    size: int
    crc32: int
    name: str | None
    source: str | None  # The user's file or folder that it was made from.

    @classmethod
    def at(cls, path: Path) -> "Entry | None":
        """None if the file is absent, is not ours, or has another size than we gave it."""
        note, seal = _beside(path, "note"), _beside(path, "seal")
        with suppress(InputError, OSError, ValueError, LookupError, TypeError, AttributeError):
            if note.exists():
                facts = json.loads(read_at_most(note, 1))
            else:
                note, facts = seal, _from_version_1(json.loads(read_at_most(seal, 1)))
            if (facts["version"], facts["bytes"]) == (_NOTE_VERSION, path.stat().st_size):
                return cls(
                    path, note, facts["bytes"], facts["crc32"], facts["name"], facts["source"]
                )
        return None

    def remove(self) -> bool:
        """Unless a process is making it, or the folder is read-only."""
        lock = _beside(self.path, "lock")
        with suppress(OSError):
            lock.touch()
            with locks.if_free(lock):
                for file in (self.path, _beside(self.path, "seal"), self.note, lock):
                    file.unlink(missing_ok=True)
            return True
        return False


def _from_version_1(seal: dict[str, Any]) -> dict[str, Any]:
    about = seal.get("about") or {}
    source, _edition = about.get("origin") or (None, None)
    size, name = seal["state"][0], about.get("name")
    return {"version": 2, "bytes": size, "crc32": seal["crc32"], "name": name, "source": source}


def _beside(entry: Path, suffix: str) -> Path:
    return entry.with_name(f".{entry.name}.{suffix}")


def stored(
    kind: str,
    key: str,
    suffix: str,
    make: Callable[[Path], object],
    *,
    check: Callable[[Path], object] | None = None,
    name: str | None = None,
    source: PathLike | None = None,
) -> Path:
    """The cache folder's entry for `key`, written by `make(path)` if it is absent or damaged.

    `check(path)` may reject an entry, by returning False or raising. Of several processes that want
    the same one, one makes it and the others wait. `name` and `source` are for listing it.
    """
    if path := find_stored(kind, key, suffix, check=check):
        return path
    path = cache_dir() / kind / f"{key}{suffix}"
    with locked(_beside(path, "lock")):
        if find_stored(kind, key, suffix, check=check):
            return path
        if path.exists():
            warnings.warn(f"{path} was damaged and is made again.", WorkbenchWarning, stacklevel=2)
        with atomic_write(path, private=True) as temporary:
            make(temporary)
            facts = {
                "version": _NOTE_VERSION,
                "bytes": temporary.stat().st_size,
                "crc32": checksums.crc32(temporary),
                "name": name,
                "source": source and os.path.realpath(source),
            }
            write_file(_beside(path, "note"), json.dumps(facts).encode(), private=True)
    return path


def find_stored(
    kind: str, key: str, suffix: str, *, check: Callable[[Path], object] | None = None
) -> Path | None:
    """The entry that `stored` would return, if it is there and whole."""
    entry = Entry.at(cache_dir() / kind / f"{key}{suffix}")
    if entry is None:
        return None
    with suppress(OSError):
        os.utime(entry.note)
    try:
        if _remembered_if_large("crc32", entry.path, checksums.crc32) != entry.crc32:
            return None
        return None if check and check(entry.path) is False else entry.path
    except (OSError, ValueError, EOFError):
        return None


def name_and_source(path: Path) -> tuple[str, PathLike | None]:
    """For `stored`, of something made from this file, which may be an entry itself."""
    if entry := Entry.at(path):
        return entry.name or path.name, entry.source
    return path.name, path


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Holds the lock file `path`, in the cache folder."""
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    with locks.when_free(path):
        yield


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
