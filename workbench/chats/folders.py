"""Which files of a folder are read. A program's own folder holds much else, such as its keys."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from workbench.chats import layouts
from workbench.core import store
from workbench.core.errors import InputError
from workbench.text.rows import read_rows

OPENCODE_SESSION = re.compile(r".*/session/[^/]+/ses_\w+\.json")
CLINE_MESSAGES = "api_conversation_history.json"
# These files show that a folder is a program's own, even when they lie at its top.
_AMONG_OTHERS = re.compile(
    rf"{OPENCODE_SESSION.pattern}|.*/(?:opencode[-\w]*\.db|logs\.db|{CLINE_MESSAGES})"
    r"|.*/sessions/[0-9a-f-]{36}\.json|.*/rollout-[^/]*\.jsonl\.zst"
)
_EXPORT = re.compile(r".*(?:/conversations[-\d]*\.json|\.conversation\.json|\.traj)")
_DEEPEST = 6
_UNSEARCHED = ("node_modules", "backups", "plugins", "snapshot", "checkpoints", "part", "message")


class Contents(NamedTuple):
    files: list[Path]  # a folder among them is one that was not searched
    passed_over: int = 0
    of_a_program: bool = False


def contents(path: Path) -> Contents:
    """A program's sessions come newest first, and other files in order of name."""
    if not path.is_dir():
        return Contents([path])
    top = _listed(path)
    below = [file for one in top if one.is_dir() for file in _searched(one, _DEEPEST)]
    own = [file for file in top if _AMONG_OTHERS.fullmatch(file.resolve().as_posix())]
    if not below and not own:
        # FastChat keeps its answers one folder down.
        inner = (_listed(one) if one.name == "model_answer" else [one] for one in top)
        return Contents([file for files in inner for file in files])
    # In history.jsonl the agents keep what was typed, without the answers.
    own += (
        file
        for file in top
        if (file.suffix == ".jsonl" and file.stem != "history")
        or _EXPORT.fullmatch(f"/{file.name}")
    )
    found = sorted([*own, *below], key=lambda file: -file.stat().st_mtime)
    return Contents(found, sum(file.is_file() for file in top) - len(own), of_a_program=True)


def _listed(folder: Path) -> list[Path]:
    """call-2 comes before call-10."""
    with store.reading(folder):
        entries = [one for one in folder.iterdir() if one.name[0] != "."]
    entries.sort(key=lambda one: re.sub(r"\d+", lambda digits: digits[0].zfill(20), one.name))
    return [one for one in entries if one.is_file() or one.is_dir()]


def _searched(folder: Path, depth: int) -> Iterator[Path]:
    if not depth or folder.is_symlink() or folder.name in _UNSEARCHED:
        return
    for entry in _listed(folder) if os.access(folder, os.R_OK | os.X_OK) else []:
        name = entry.absolute().as_posix()
        if entry.is_dir():
            yield from _searched(entry, depth - 1)
        elif _AMONG_OTHERS.fullmatch(name) or _EXPORT.fullmatch(name) or is_session(entry):
            yield entry


def is_session(path: Path) -> bool:
    """Whether its lines are the events of an agent's or a chat program's session."""
    if ".jsonl" in path.suffixes:
        with suppress(InputError, StopIteration):
            return layouts.session_layout(next(read_rows(path, "json")).value) is not None
    return False
