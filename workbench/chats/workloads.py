"""What to measure on: our prompts, and whatever a user gives as `workloads`."""

import dataclasses
import functools
import os
import re
import tomllib
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

from workbench.chats.conversation import Conversation
from workbench.chats.layouts import read_row
from workbench.chats.log import Log
from workbench.chats.log_files import Found, Reader, in_workload
from workbench.chats.plain_text import looks_like_a_path
from workbench.chats.reading import LeftOut, summary
from workbench.chats.transcript import Transcript, read_transcripts
from workbench.core import paths, store
from workbench.core.checks import whole_number
from workbench.core.errors import InputError
from workbench.text.rows import Row

FOLDER = paths.DATA / "workloads"
# The default model's answers to the built-in prompts.
TUNING, HELD_OUT = FOLDER / "tuning.jsonl", FOLDER / "held-out.jsonl"
_OPENING_WORDS = 2

# A built-in name, a file, a folder, `{name: prompts}`, or a list of these or of prompts.
Workloads = (
    store.PathLike | Conversation | Transcript | Mapping[str, Any] | Sequence["Workloads"] | None
)


def read_log(source: Workloads = None, max_prompts: int | None = None) -> Log:
    """By default, every built-in workload. It is an error if nothing at all can be read.

    No more than `max_prompts` conversations of a workload are kept, so its file may be of any size.
    """
    if max_prompts is not None:
        max_prompts = whole_number("max_prompts", max_prompts, 1, 10**6)
    parts = [_path(one) if _is_path(one) else one for one in _with_prompts_together(_flat(source))]
    reader = Reader([part for part in parts if isinstance(part, Path)], max_prompts)
    found: list[Found] = []
    for are_paths, run in groupby(parts, lambda part: isinstance(part, Path)):
        alike = list(run)
        found += reader.read(alike) if are_paths else [one for part in alike for one in _read(part)]
    left_out = [one for one in found if isinstance(one, LeftOut)]
    if entries := [one for one in found if not isinstance(one, LeftOut)]:
        log = Log(_with_own_places(entries), left_out)
        return log.first_of_each(max_prompts) if max_prompts else log
    if left_out:
        raise InputError(f"Nothing could be read. {summary(left_out)}")
    raise InputError(f"There are no prompts in {source!s:.200}; give at least one.")


@functools.cache
def built_in(split: str = "held-out") -> dict[str, list[Conversation]]:
    """Our own prompts by workload, from the held-out or the tuning split."""
    documents = tomllib.loads((FOLDER / "documents.toml").read_text("utf-8"))
    workloads: dict[str, list[Conversation]] = {}
    for entry in tomllib.loads((FOLDER / "prompts.toml").read_text("utf-8"))["prompt"]:
        if entry["split"] == split:
            for text in [documents[name] for name in entry.get("each", [])] or [""]:
                opening = "".join(re.findall(r"\s*\S+", text)[:_OPENING_WORDS])
                filled = _filled_in(entry, documents | {"each": text, "opening": opening})
                workloads.setdefault(filled.workload, []).append(filled)
    return workloads


def _filled_in(entry: dict[str, Any], texts: dict[str, str]) -> Conversation:
    begun, *said = (
        re.sub(r"{(\w+)}", lambda name: texts[name[1]], template)
        for template in (entry.get("begun", ""), *entry["turns"])
    )
    questions = [{"role": "user", "content": text} for text in said]
    return Conversation(questions, entry["workload"], scripted=True, begun=begun)


def _flat(source: Workloads) -> list[Any]:
    if isinstance(source, list | tuple):
        return [part for inner in source for part in _flat(inner)]
    return list(built_in()) if source is None else [source]


def _with_prompts_together(parts: list[Any]) -> list[Any]:
    """The prompts in a list become one workload."""
    unnamed = [part for part in parts if isinstance(part, str) and not _is_named(part)]
    if all(map(looks_like_a_path, unnamed)):
        return parts
    # Among sentences, one word such as "Hello" is a prompt too.
    word = re.compile(r"\w+[.!?]*")
    prompts = [text for text in unnamed if not looks_like_a_path(text) or word.fullmatch(text)]
    return [{"prompts": prompts}, *(part for part in parts if part not in prompts)]


def _is_named(text: str) -> bool:
    # Path.exists raises on a name that is too long.
    return not _is_path(text) or os.path.exists(os.path.expanduser(text))  # noqa: PTH110, PTH111


def _is_path(part: object) -> bool:
    return isinstance(part, str | os.PathLike) and part not in (*built_in(), "recorded")


def _path(source: store.PathLike) -> Path:
    path = store.user_path(source)
    if not os.path.exists(path):  # noqa: PTH110
        raise InputError(
            f"{source!s:.80} is not a file, nor one of the workloads {', '.join(built_in())}. "
            'In Python, give your own text as {"name": ["prompt", ...]}.'
        )
    return path


def _read(part: object) -> Sequence[Found]:
    match part:
        case Conversation() | Transcript():
            return [part]
        case "recorded":
            return read_transcripts(HELD_OUT)
        case str():
            return built_in()[part]
        case Mapping():
            return [one for name, prompts in part.items() for one in _typed(str(name), prompts)]
    raise InputError(f"A workload is a name, a file or {{name: prompts}}, not {part!r:.60}.")


def _typed(name: str, prompts: object) -> list[Found]:
    """Texts or lists of messages. A mistake in what was typed is an error, and not left out."""
    found: list[Found] = []
    for number, one in enumerate(prompts if isinstance(prompts, list | tuple) else [prompts], 1):
        key = "prompt" if isinstance(one, str) else "messages"
        read = read_row(Row(f"{name}, prompt {number}", {key: one}))[0]
        if isinstance(read, LeftOut):
            raise InputError(f"{read.place}: {read.reason}")
        found.append(in_workload(read, name))
    return found


def _with_own_places(entries: list[Conversation | Transcript]) -> list[Conversation | Transcript]:
    """Gives each conversation a place that no other has, even if they share a line."""
    seen: Counter[str] = Counter()
    named: list[Conversation | Transcript] = []
    for entry in entries:
        if isinstance(entry, Conversation):
            place = entry.place or entry.workload
            seen[place] += 1
            own = place if seen[place] == 1 else f"{place}, number {seen[place]}"
            named.append(dataclasses.replace(entry, place=own))
        else:
            named.append(entry)
    return named
