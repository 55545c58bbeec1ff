"""The conversations in people's files and folders, for a log and for a corpus."""

import dataclasses
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

from workbench.chats import fastchat, layouts
from workbench.chats.conversation import Conversation
from workbench.chats.reading import LeftOut
from workbench.chats.transcript import Transcript, read_transcripts
from workbench.core import store
from workbench.core.errors import InputError, WorkbenchWarning
from workbench.text import files
from workbench.text.rows import Damaged, Row, format_of, has_usual_column, named_format, read_rows

MOST_IN_ALL = 40_000_000  # characters, of all the chats that are read together
_LEFT_OUT_COSTS = 100  # characters, so that a file of damaged rows meets the limit too
# If this many rows at a file's start are in no layout that we know, neither is the file.
_ROWS_TO_JUDGE_BY = 100
_OTHER_DATA = (".yaml", ".yml", ".toml", ".xml", ".html", ".htm", ".ipynb")
_ABOUT = re.compile(r"(?i)(readme|licen[cs]e)(\.\w+)?")

Found = Conversation | Transcript | LeftOut


class Reader:
    """Reads the files and folders `given`, which share one limit and may answer each other."""

    def __init__(self, given: Sequence[Path]) -> None:
        self._questions = fastchat.pair_up(file for path in given for file in _entries(path))
        self._room = MOST_IN_ALL

    def read(self, path: Path) -> list[Found]:
        """A file that cannot be read is an error if it was named, and left out of a folder."""
        if not path.is_dir():
            return self._file(path, files.plain_name(path).stem)
        found: list[Found] = []
        for file in _entries(path):
            try:
                if file.is_dir():
                    raise InputError("It is a folder within the folder; give it too.")
                found += self._file(file, path.name)
            except InputError as error:
                found.append(LeftOut(file.name, str(error).replace(str(file), "It", 1)))
        if not any(isinstance(one, Conversation) and one.logged for one in found):
            return found
        return [
            LeftOut(one.place, "It describes the folder, and is no prompt.")
            if isinstance(one, Conversation) and _ABOUT.fullmatch(one.place)
            else one
            for one in found
        ]

    def _file(self, path: Path, workload: str) -> list[Found]:
        if files.first_block(path).startswith(b'{"transcripts":'):
            return [*read_transcripts(path)]
        if answers := [file for file, asked in self._questions.items() if asked == [path]]:
            return [*fastchat.unanswered(path, answers)]
        rows, model = _log_rows(path), None
        if path in self._questions:
            rows = fastchat.joined(path, rows, self._questions[path])
            model = files.plain_name(path).stem  # Its answers are one workload, even in a folder.
        found = _without_repeats(self._within_limit(path, _conversations(path, rows)))
        return [in_workload(one, workload) for one in fastchat.as_tasks(found, model)]

    def _within_limit(
        self, path: Path, read: Iterable[Conversation | LeftOut]
    ) -> list[Conversation | LeftOut]:
        found, room = [], self._room
        for one in read:
            room -= one.characters if isinstance(one, Conversation) else _LEFT_OUT_COSTS
            if room < 0:
                raise InputError(
                    f"{path} takes the chats past {MOST_IN_ALL:,} characters, the most that is "
                    "read at once. Give a part of them."
                )
            found.append(one)
        self._room = room
        return found


def in_workload(one: Conversation | LeftOut, name: str) -> Conversation | LeftOut:
    """`name` is for a conversation that has no category. One that asks nothing is left out."""
    if isinstance(one, LeftOut):
        return one
    if all(message["role"] == "assistant" for message in one.messages):
        return LeftOut(one.place, "This chat has no answer that follows a question.")
    return dataclasses.replace(one, workload=one.workload or name)


def read_prompt(path: Path) -> str:
    """A whole file as one prompt."""
    text = files.read_text(path, layouts.MOST_CHARACTERS)
    if not text.strip():
        raise InputError(f"{path} is empty; put a prompt in it.")
    return text


def holds_chats(path: Path, encoding: str | None = None) -> bool:
    """Whether a corpus needs more than one column of this file to get at its chats."""
    try:
        row = next(layouts.gathered(_rows(path, encoding)), None)
    except InputError:
        return False
    if row is None or not isinstance(row.value, dict):
        return False
    if fastchat.answers_alone(row) != row:
        return True
    if any(export.fits(row.value) for export in layouts.EXPORTS.values()):
        return True
    if isinstance(first := layouts.read_conversation(row), LeftOut):
        return False
    has_columns = named_format(path) == "json" or format_of(path, encoding) == "parquet"
    if not has_columns or path.suffix == ".traj":
        return True
    return first.is_call if has_usual_column(row.value) else len(first.messages) > 1


def chat_texts(path: Path, encoding: str | None = None) -> Iterator[str]:
    left_out = []
    for one in _conversations(path, map(fastchat.answers_alone, _rows(path, encoding))):
        if isinstance(one, LeftOut):
            left_out.append(one)
        else:
            yield from filter(None, one.texts())
    if left_out:
        place, reason = left_out[0]
        message = f"Skipped {len(left_out):,} chats, the first at {place}: {reason}"
        warnings.warn(message, WorkbenchWarning, stacklevel=1)


def _entries(path: Path) -> list[Path]:
    """A file, or a folder's entries. FastChat keeps its answers one folder down."""
    if not path.is_dir():
        return [path]
    with store.reading(path):
        entries = sorted(entry for entry in path.iterdir() if entry.name[0] != ".")
    inner = (_entries(one) if one.name == "model_answer" else [one] for one in entries)
    return [one for one in chain.from_iterable(inner) if one.is_file() or one.is_dir()]


def _rows(path: Path, encoding: str | None = None, most: int | None = None) -> Iterator[Row]:
    """Plain text has none."""
    if form := format_of(path, encoding, layouts.HEADINGS):
        yield from read_rows(path, form, encoding=encoding, most=most, headings=layouts.HEADINGS)


def _log_rows(path: Path) -> Iterator[Row]:
    """Plain text is one prompt."""
    form, rows = format_of(path, None, layouts.HEADINGS), _rows(path, most=files.MOST_CHARACTERS)
    if form == "json" and not named_format(path):
        # A prompt may open with an object too, but then goes on in words.
        first = list(islice(rows, 2))
        is_json = not any(isinstance(row.value, Damaged) for row in first)
        if is_json or isinstance(layouts.read_conversation(first[0]), Conversation):
            return chain(first, rows)
    elif form:
        return rows
    if files.plain_name(path).suffix.lower() in _OTHER_DATA:
        raise InputError(
            f"{path} holds structured data that is no log we know. To use all of it as one "
            "prompt, end its name with .txt."
        )
    return iter([Row(path.name, read_prompt(path))])


def _conversations(path: Path, rows: Iterable[Row]) -> Iterator[Conversation | LeftOut]:
    read = map(layouts.read_conversation, layouts.gathered(rows))
    first = list(islice(read, _ROWS_TO_JUDGE_BY))
    lost = [one for one in first if isinstance(one, LeftOut) and "Found: " in one.reason]
    if len(lost) == _ROWS_TO_JUDGE_BY:
        raise InputError(f"{path} is no log that we know. At {lost[0].place}: {lost[0].reason}")
    return chain(first, read)


def _without_repeats(found: list[Conversation | LeftOut]) -> list[Conversation | LeftOut]:
    """In a log of API calls each repeats its history, whose answers must count only once."""
    ending_in: dict[int, int] = {}
    for at, call in enumerate(found):
        if isinstance(call, Conversation) and call.is_call:
            history = 0
            for message in call.messages:
                if (earlier := ending_in.pop(history, None)) is not None:
                    reason = "A later call repeats it as its history, and it is scored there."
                    found[earlier] = LeftOut(found[earlier].place, reason)
                tools = [one["function"] for one in message.get("tool_calls", ())]
                history = hash((history, message["role"], message["content"], str(tools)))
                if "reasoning_content" in message:  # Clients leave it out of the history.
                    history += 1
            ending_in[history] = at
    return found
