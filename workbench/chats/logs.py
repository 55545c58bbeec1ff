"""The chats in people's logs and prompt files, for workloads and for corpora."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

from workbench.chats import chats, exports, old_fastchat as fastchat, old_log_files as log_files
from workbench.chats.chats import Chat, LeftOut
from workbench.core import store
from workbench.core.errors import InputError, WorkbenchWarning
from workbench.text import tables
from workbench.text.tables import Row

MOST_IN_ALL = 40_000_000  # characters, of all the chats that are read together
# If this many rows at a file's start are in no layout that we know, neither is the file.
_ROWS_TO_JUDGE_BY = 100


class Reader:
    """Reads the files and folders `given`, which may hold each other's questions."""

    def __init__(self, given: Sequence[Path]) -> None:
        files = [file for path in given for file in files_in(path)]
        kinds = {file: fastchat.kind_of(file) for file in files}
        self._questions = {
            file: fastchat.questions_of(file, kinds) for file in files if kinds[file] == "answers"
        }
        self._room = MOST_IN_ALL

    def chats(self, path: Path) -> list[Chat | LeftOut]:
        if answers := [file for file, asked in self._questions.items() if asked == [path]]:
            answered = {
                str(row.get("question_id"))
                for one in answers
                for _, row in log_files.objects_in(one)
            }
            return [
                LeftOut(f"{path.name}, {line}", "This question has no answer in the files given.")
                for line, row in log_files.objects_in(path)
                if str(row.get("question_id")) not in answered
            ]
        if (rows := log_files.rows_in(path)) is None:
            rows = iter([(path.name, log_files.prompt_text(path))])
        elif path in self._questions:
            rows = fastchat.joined(path, rows, self._questions[path])
        found, room = [], self._room
        for chat in _chats(path, rows):
            room -= sum(map(len, chat.texts())) if isinstance(chat, Chat) else 100
            if room < 0:
                raise InputError(
                    f"{path} takes the chats past {MOST_IN_ALL:,} characters, the most that is "
                    "read at once. Give a part of them."
                )
            found.append(chat)
        self._room = room
        # One model's answers are one workload, even among others in a folder.
        name = log_files.stem(path) if path in self._questions else None
        return fastchat.as_tasks(_without_repeats(found), name)


def files_in(path: Path) -> list[Path]:
    """A file, or a folder's entries. FastChat keeps its answers one folder down."""
    if not path.is_dir():
        return [path]
    with store.reading(path):
        entries = sorted(entry for entry in path.iterdir() if entry.name[0] != ".")
    inner = (files_in(one) if one.name == "model_answer" else [one] for one in entries)
    return [one for one in chain.from_iterable(inner) if one.is_file() or one.is_dir()]


def is_log(path: Path, start: bytes, encoding: str | None) -> bool:
    """Whether a corpus needs more than one column of this file to get at its chats."""
    try:
        rows = _gathered(log_files.rows_in(path, encoding, most=None, sniffing=True) or ())
        place, row = next(rows, ("", None))
    except InputError:
        return False
    if not isinstance(row, dict):
        return False
    if fastchat.kind_of(path) == "answers" or exports.reader_of(row):
        return True
    if isinstance(chat := chats.read_chat(row, place), LeftOut):
        return False
    is_table = tables.JSON_NAME.search(path.name) or log_files.is_parquet(path, start)
    if is_table and tables.has_usual_column(row):
        return chat.is_request
    return len(chat.messages) > 1 or not is_table


def corpus_rows(path: Path, encoding: str | None) -> Iterator[Row]:
    """Each text in a log's chats."""
    rows = log_files.rows_in(path, encoding, most=None) or iter(())
    left_out = []
    for chat in _chats(path, ((place, fastchat.answers_alone(row)) for place, row in rows)):
        if isinstance(chat, LeftOut):
            left_out.append(chat)
        else:
            yield from ((chat.place, text) for text in chat.texts())
    if left_out:
        place, reason = left_out[0]
        message = f"Skipped {len(left_out):,} chats, the first at {place}: {reason}"
        warnings.warn(message, WorkbenchWarning, stacklevel=1)


def _gathered(rows: Iterable[Row]) -> Iterator[Row]:
    """Joins the rows of one chat: llama-server's session and its messages, or bare messages."""
    start, last, in_line = "", "", 0
    chat: dict[str, Any] = {}
    for place, row in rows:
        fields = row if isinstance(row, dict) else {}
        bare = "role" in fields and "content" in fields
        if "conv" in chat and (fields.get("type") == "message" or isinstance(row, LeftOut)):
            if isinstance(row, LeftOut):
                yield place, row
            else:
                chat["messages"].append(fields.get("message"))
            continue
        # A line that held several messages was a whole chat.
        if chat and not (bare and "conv" not in chat and (place == last or in_line == 1)):
            yield start, chat
            chat = {}
        last, in_line = place, in_line + 1 if place == last else 1
        if bare and chat:
            chat["messages"].append(row)
        elif bare:
            start, chat = place, {"messages": [row]}
        elif fields.get("type") == "session":
            start, chat = place, {"conv": row, "messages": []}
        else:
            yield place, row
    if chat:
        yield start, chat


def _chats(path: Path, rows: Iterable[Row]) -> Iterator[Chat | LeftOut]:
    read = (
        row if isinstance(row, LeftOut) else chats.read_chat(row, place)
        for place, row in _gathered(rows)
    )
    first = list(islice(read, _ROWS_TO_JUDGE_BY))
    lost = [one for one in first if isinstance(one, LeftOut)]
    if len(lost) == _ROWS_TO_JUDGE_BY and all("Found: " in one.reason for one in lost):
        raise InputError(f"{path} is no log that we know. At {lost[0].place}: {lost[0].reason}")
    return chain(first, read)


def _without_repeats(found: list[Chat | LeftOut]) -> list[Chat | LeftOut]:
    """In a log of API calls each repeats its history, whose answers must count only once."""
    ending_in: dict[int, int] = {}
    for at, chat in enumerate(found):
        if isinstance(chat, Chat) and chat.is_request:
            history = 0
            for message in chat.messages:
                if (earlier := ending_in.pop(history, None)) is not None:
                    reason = "A later call repeats it as its history, and it is scored there."
                    found[earlier] = LeftOut(found[earlier].place, reason)
                calls = [call["function"] for call in message.get("tool_calls", ())]
                history = hash((history, message["role"], message["content"], str(calls)))
                if "reasoning_content" in message:  # Clients leave it out of the history.
                    history += 1
            ending_in[history] = at
    return found
