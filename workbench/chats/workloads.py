"""What to measure on: our prompts, and whatever a user gives as `workloads`."""

import dataclasses
import functools
import os
import re
import tomllib
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from workbench.chats.conversation import Conversation
from workbench.chats.layouts import read_conversation
from workbench.chats.log import Log
from workbench.chats.log_files import Found, Reader, in_workload
from workbench.chats.reading import LeftOut, summary
from workbench.chats.transcript import Transcript, read_transcripts
from workbench.core import paths, store
from workbench.core.errors import InputError
from workbench.text.rows import Row

FOLDER = paths.DATA / "workloads"
# The default model's answers to the built-in prompts.
TUNING, HELD_OUT = FOLDER / "tuning.jsonl", FOLDER / "held-out.jsonl"
_OPENING_WORDS = 2
# One word, or text that starts or ends like a path. A mistyped path must not become a prompt.
_PATH = re.compile(r"[^\s]*|(?:[~.]*[/\\]|\w:\\|[\w.-]+/).*|.*\.[A-Za-z]\w{1,6}")

# A built-in name, a file, a folder, `{name: prompts}`, or a list of these or of prompts.
Workloads = (
    store.PathLike | Conversation | Transcript | Mapping[str, Any] | Sequence["Workloads"] | None
)


def read_log(source: Workloads = None) -> Log:
    """By default, every built-in workload. It is an error if nothing at all can be read."""
    parts = _flat(source)
    if isinstance(source, list | tuple):
        parts = _with_prompts_together(parts)
    parts = [_path(part) if _is_path(part) else part for part in parts]
    reader = Reader([part for part in parts if isinstance(part, Path)])
    found = [one for part in parts for one in _read(part, reader)]
    left_out = [one for one in found if isinstance(one, LeftOut)]
    if entries := [one for one in found if not isinstance(one, LeftOut)]:
        return Log(_with_own_places(entries), left_out)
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
    if not any(map(_is_prompt, unnamed)):
        return parts
    # Among sentences, one word such as "Hello" is a prompt too.
    prompts = [text for text in unnamed if _is_prompt(text) or re.fullmatch(r"\w+[.!?]*", text)]
    return [{"prompts": prompts}, *(part for part in parts if part not in prompts)]


def _is_named(text: str) -> bool:
    # Path.exists raises on a name that is too long.
    return not _is_path(text) or os.path.exists(os.path.expanduser(text))  # noqa: PTH110, PTH111


def _is_prompt(text: str) -> bool:
    unspaced_script = not text.isascii() and not re.search(r"[/\\]|\.\w", text)
    return unspaced_script or not _PATH.fullmatch(text)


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


def _read(part: object, reader: Reader) -> Sequence[Found]:
    match part:
        case Conversation() | Transcript():
            return [part]
        case Path():
            return reader.read(part)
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
        read = read_conversation(Row(f"{name}, prompt {number}", {key: one}))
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
