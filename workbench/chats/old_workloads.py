"""What to measure on: our prompts, and the user's prompts and logs."""

import functools
import os
import re
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from workbench.chats import chats, logs, old_log_files as log_files
from workbench.chats.chat import as_messages
from workbench.chats.chats import LeftOut
from workbench.chats.old_reading import summary
from workbench.chats.requests import Request, read_transcripts
from workbench.core import paths, store
from workbench.core.errors import InputError

FOLDER = paths.DATA / "workloads"
# The default model's answers to the built-in prompts.
TUNING, HELD_OUT = FOLDER / "tuning.jsonl", FOLDER / "held-out.jsonl"
_OPENING_WORDS = 2
_ABOUT = re.compile(r"(?i)(readme|licen[cs]e)(\.\w+)?")
# One word, or text that starts or ends like a path. A mistyped path must not become a prompt.
_PATH = re.compile(r"[^\s]*|(?:[~.]*[/\\]|\w:\\|[\w.-]+/).*|.*\.[A-Za-z]\w{1,6}")


@dataclass(frozen=True)
class Turn:
    """One answer to generate, or to score if it was logged."""

    messages: list[dict[str, Any]]  # what is said before the answer
    logged_answer: dict[str, Any] | None = None  # the assistant's message
    begun: str = ""  # the start of the answer, given to the model


@dataclass(frozen=True)
class Conversation:
    """A chat as the answers that it asks for. `place` is its file and line, if it has them."""

    workload: str
    turns: list[Turn]
    place: str = field(default="", compare=False)
    tools: Sequence[Any] = ()

    @property
    def logged(self) -> bool:
        return self.turns[0].logged_answer is not None


Item = Conversation | Request | LeftOut
Workloads = (
    store.PathLike | Conversation | Request | Mapping[str, object] | Sequence["Workloads"] | None
)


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
    return Conversation(entry["workload"], [Turn(as_messages(one), begun=begun) for one in said])


def load(source: Workloads = None) -> list[Item]:
    """`source` is a built-in name, a file, a folder, `{name: prompts}`, or a list of these.

    A list may also be of prompts. What could not be read is in the result too, as `LeftOut`.
    """
    parts = _flat(list(built_in()) if source is None else source)
    prompts = [part for part in parts if _is_prompt(part)]
    if isinstance(source, list | tuple) and prompts:
        # Among sentences, one word such as "Hello" is a prompt too.
        words = [one for one in parts if isinstance(one, str) and re.fullmatch(r"\w+[.!?]*", one)]
        prompts += [word for word in words if not _is_named(word)]
        mine = {"prompts": [part for part in parts if part in prompts]}
        parts = [mine, *(part for part in parts if part not in prompts)]
    given = [_path(part) for part in parts if _is_path(part)]
    reader = logs.Reader(given)
    found = [item for part in parts for item in _items(part, reader)]
    if all(isinstance(item, LeftOut) for item in found):
        causes = summary(item for item in found if isinstance(item, LeftOut))
        raise InputError(
            f"Nothing could be read. {causes}"
            if causes
            else f"There are no prompts in {source!s:.200}; give at least one."
        )
    return found


def read_text(path: Path) -> str:
    """A prompt's file, in any encoding and compression that a corpus may have."""
    return log_files.prompt_text(path)


def _flat(source: Workloads) -> list[Any]:
    if isinstance(source, list | tuple) and not isinstance(source, LeftOut):
        return [part for inner in source for part in _flat(inner)]
    return list(built_in()) if source is None else [source]


def _is_named(text: str) -> bool:
    # Path.exists raises on a name that is too long.
    return text in (*built_in(), "recorded") or os.path.exists(os.path.expanduser(text))  # noqa: PTH110, PTH111


def _is_prompt(part: object) -> bool:
    if not isinstance(part, str) or _is_named(part):
        return False
    unspaced_script = not part.isascii() and not re.search(r"[/\\]|\.\w", part)
    return unspaced_script or not _PATH.fullmatch(part)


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


def _items(part: Any, reader: logs.Reader) -> Sequence[Item]:
    if isinstance(part, Conversation | Request | LeftOut):
        return [part]
    if _is_path(part):
        return _from_path(_path(part), reader)
    if isinstance(part, str):
        return read_transcripts(HELD_OUT) if part == "recorded" else built_in()[part]
    if not isinstance(part, Mapping):
        raise InputError(f"A workload is a name, a file or {{name: prompts}}, not {part!r:.60}.")
    found: list[Item] = []
    for name, prompts in part.items():
        for number, one in enumerate(prompts if isinstance(prompts, list | tuple) else [prompts]):
            row = {"prompt" if isinstance(one, str) else "messages": one}
            chat = chats.read_chat(row, f"{name}, prompt {number + 1}")
            if isinstance(chat, LeftOut):
                raise InputError(f"{chat.place}: {chat.reason}")
            found.append(_conversation(str(name), chat))
    return found


def _from_path(path: Path, reader: logs.Reader) -> list[Item]:
    found: list[Item] = []
    for file in logs.files_in(path):
        try:
            if file.is_dir():
                raise InputError("It is a folder within the folder; give it too.")
            if log_files.opening(file).startswith('{"transcripts":'):
                found += read_transcripts(file)
                continue
            name = path.name if path.is_dir() else log_files.stem(path)
            read = reader.chats(file)
            found += [one if isinstance(one, LeftOut) else _conversation(name, one) for one in read]
        except InputError as error:
            if file == path:
                raise
            found.append(LeftOut(file.name, str(error).replace(str(file), "It", 1)))
    if any(isinstance(one, Conversation) and one.logged for one in found):
        return [
            LeftOut(one.place, "It describes the folder, and is no prompt.")
            if isinstance(one, Conversation) and _ABOUT.fullmatch(one.place)
            else one
            for one in found
        ]
    return found


def _conversation(name: str, chat: chats.Chat) -> Conversation | LeftOut:
    """A chat with answers is a log, whatever comes after the last. Any other asks for one."""
    turns: list[Turn] = []
    said: list[dict[str, Any]] = []
    asked = False
    for message in chat.messages:
        if chat.scripted:
            turns.append(Turn([message]))
        elif message["role"] == "assistant" and asked:
            turns.append(Turn(said, message))
            said = []
        else:
            said.append(message)
            asked = asked or message["role"] != "assistant"
    if not asked and not turns:
        return LeftOut(chat.place, "This chat has no answer that follows a question.")
    return Conversation(chat.category or name, turns or [Turn(said)], chat.place, chat.tools)
