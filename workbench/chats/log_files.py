"""The conversations in people's files and folders, for a log and for a corpus."""

import dataclasses
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, count, groupby, islice
from operator import itemgetter
from pathlib import Path

from workbench.chats import databases, fastchat, folders, generic, layouts
from workbench.chats.conversation import Conversation, identity, texts_of
from workbench.chats.messages import ITEMS
from workbench.chats.plain_text import prompt_in
from workbench.chats.reading import BEYOND_MAX_PROMPTS, COPIED, NOT_A_SESSION, LeftOut
from workbench.chats.threads import Threads
from workbench.chats.transcript import Transcript, read_transcripts
from workbench.core.errors import InputError, WorkbenchWarning
from workbench.core.progress import progress
from workbench.text import files
from workbench.text.rows import Damaged, Row, format_of, has_usual_column, named_format, read_rows

MOST_IN_ALL = 40_000_000  # characters that are kept, of all the chats that are read together
MOST_WITH_REPEATS = 4_000_000_000  # characters of one file whose rows are each a chat or a call
_A_ROW_COSTS = 100  # characters, so that a file of damaged or equal rows meets the limit too
# If this many rows at a file's start are in no layout that we know, neither is the file.
_ROWS_TO_JUDGE_BY = 100
_ABOUT = re.compile(r"(?i)(readme|licen[cs]e)(\.\w+)?")
_KEYS_FOUND = " Found: "

Found = Conversation | Transcript | LeftOut


class _FullError(InputError):
    """No more can be kept."""


class Reader:
    """Reads the files and folders `given`, which share one limit and may answer each other."""

    def __init__(self, given: Sequence[Path], max_prompts: int | None = None) -> None:
        self._contents = {path: folders.contents(path) for path in given}
        ordinary = (one for one in self._contents.values() if not one.of_a_program)
        self._questions = fastchat.pair_up(file for one in ordinary for file in one.files)
        self._max_prompts, self._room = max_prompts, MOST_IN_ALL
        self._threads, self._found = Threads(), list[tuple[Found | None, str]]()
        self._counts: Counter[str] = Counter()
        self._models: dict[str, str] = {}  # for the files that hold FastChat's answers
        self._scored: set[int] = set()

    def read(self, paths: Sequence[Path]) -> list[Found]:
        """Together, since a program may have written a file for each call."""
        for path in paths:
            if path.is_dir():
                self._folder(path)
            else:
                self._file(path, path.name, files.plain_name(path).stem)
        found: list[Found] = []
        for name, run in groupby(self._in_order(), itemgetter(1)):
            found += fastchat.as_tasks([one for one, _ in run], self._models.get(name))
        self._threads, self._found = Threads(), []
        # Equal rows were kept once while they were read, but each will be tokenised.
        if sum(one.characters for one in found if isinstance(one, Conversation)) > MOST_IN_ALL:
            raise _full(paths[-1])
        return found

    def _in_order(self) -> Iterator[tuple[Found, str]]:
        """With each thread in the place that was held for its first row."""
        starting: dict[int, list[Found]] = {}
        for number, joined in self._threads.conversations():
            starting.setdefault(number, []).append(joined)
        numbers = count()
        for one, name in self._found:
            for found in starting.get(next(numbers), []) if one is None else [one]:
                yield found, name

    def _folder(self, path: Path) -> None:
        """A file that cannot be read is an error if it was named, and left out of a folder."""
        contents, start = self._contents[path], len(self._found)
        workload = path.resolve().name
        with progress(f"Reading {workload}", len(contents.files), "file") as bar:
            for at, file in enumerate(contents.files):
                name = file.relative_to(path).as_posix()
                # Cline's files all have one name, but the folders above may name a user's projects.
                name = "/".join(
                    name.split("/")[-2 if file.name == folders.CLINE_MESSAGES else -1 :]
                )
                rest = f"{name} and the {len(contents.files) - at - 1:,} files after it"
                if self._has_enough(workload):
                    self._leave_out(rest, BEYOND_MAX_PROMPTS)
                    break
                try:
                    if file.is_dir():
                        raise InputError("It is a folder within the folder; give it too.")
                    self._file(file, name, workload)
                except InputError as error:
                    reason = str(error).replace(str(file), "It", 1).partition(_KEYS_FOUND)[0]
                    self._leave_out(rest if isinstance(error, _FullError) else name, reason)
                    if isinstance(error, _FullError):
                        break
                bar.advance()
        if contents.passed_over:
            self._leave_out(f"{contents.passed_over:,} other files of {workload}", NOT_A_SESSION)
        added = self._found[start:]
        if any(one is None or (isinstance(one, Conversation) and one.logged) for one, _ in added):
            reason = "It describes the folder, and is no prompt."
            self._found[start:] = [
                (LeftOut(name, reason) if _ABOUT.fullmatch(name) else one, name)
                for one, name in added
            ]

    def _file(self, path: Path, name: str, workload: str) -> None:
        if files.first_block(path).startswith(b'{"transcripts":'):
            self._found += [(one, name) for one in read_transcripts(path)]
        elif answers := [file for file, asked in self._questions.items() if asked == [path]]:
            self._found += [(one, name) for one in fastchat.unanswered(path, answers)]
        else:
            for one in self._conversations(path, name):
                self._keep(in_workload(one, workload), path, name)
                if (
                    isinstance(one, Conversation)
                    and not one.workload
                    and self._has_enough(workload)
                ):
                    self._leave_out(f"all after {one.place}", BEYOND_MAX_PROMPTS)
                    break

    def _conversations(self, path: Path, name: str) -> Iterable[Conversation | LeftOut]:
        rows = (Row(place.replace(path.name, name, 1), value) for place, value in _log_rows(path))
        if path in self._questions:
            self._models[name] = files.plain_name(path).stem  # one workload, even in a folder
            return _conversations(path, fastchat.joined(path, rows, self._questions[path]))
        return _conversations(path, rows)

    def _has_enough(self, workload: str) -> bool:
        """In a log of calls, a conversation may go on in any later row."""
        if not self._max_prompts or self._threads.any_joined:
            return False
        to_be_sure = _ROWS_TO_JUDGE_BY if self._threads.characters else 0
        return self._counts[workload] > self._max_prompts + to_be_sure

    def _keep(self, one: Conversation | LeftOut, path: Path, name: str) -> None:
        if isinstance(one, Conversation) and one.known_calls:
            one = self._without_copies(one)
        self._room -= _A_ROW_COSTS
        if isinstance(one, LeftOut):
            self._found.append((one, name))
        else:
            wanted = not self._max_prompts or self._counts[one.workload] < self._max_prompts
            opens: bool | None = wanted or None
            if one.request:
                before = self._threads.characters
                opens = self._threads.add(one, may_open=wanted)
                self._room -= self._threads.characters - before + len(one.messages) // 8
            elif wanted:
                self._room -= one.characters
                if self._room < 0:
                    raise _full(path)
            self._counts[one.workload] += opens is not False
            if opens is None:
                self._found.append((LeftOut(one.place, BEYOND_MAX_PROMPTS), name))
            else:
                self._found.append((None if one.request else one, name))
        if self._room < 0:
            raise _full(path)

    def _without_copies(self, chat: Conversation) -> Conversation | LeftOut:
        """A session that was resumed or forked begins with a copy of another."""
        histories: dict[int, list[int]] = {}
        keys = []
        for call in chat.calls():
            so_far = histories.setdefault(id(call.context), [0])
            for message in call.context[len(so_far) - 1 : call.length]:
                so_far.append(hash((so_far[-1], message["role"], texts_of(message))))
            keys.append(hash((so_far[call.length], texts_of(call.answer))))
        new = [
            call for call, key in zip(chat.calls(), keys, strict=True) if key not in self._scored
        ]
        self._scored.update(keys)
        return dataclasses.replace(chat, known_calls=new) if new else LeftOut(chat.place, COPIED)

    def _leave_out(self, place: str, reason: str) -> None:
        self._found.append((LeftOut(place, reason), ""))


def _full(path: Path) -> _FullError:
    return _FullError(
        f"{path} takes the chats past {MOST_IN_ALL:,} characters, the most that is kept at once. "
        "Give a part of them, or max_prompts= to read the first few."
    )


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
        row = next(layouts.gathered(islice(_rows(path, encoding), _ROWS_TO_JUDGE_BY)), None)
    except InputError:
        return False
    if row and (layouts.is_programs(row.value) or fastchat.answers_alone(row) != row):
        return True
    if row is None or not isinstance(row.value, dict):
        return False
    if isinstance(first := layouts.read_row(row)[0], LeftOut):
        return False
    has_columns = named_format(path) == "json" or format_of(path, encoding) == "parquet"
    if not has_columns or path.suffix == ".traj":
        return True
    listed = row.value.get("messages")
    items = listed if isinstance(listed, list) else []
    has_items = any(isinstance(one, dict) and one.get("type") in ITEMS for one in items)
    if has_items or (first.request and first.request.is_call):
        return True
    return len(first.messages) > 1 and not has_usual_column(row.value)


def chat_texts(path: Path, encoding: str | None = None) -> Iterator[str]:
    """The history that a log of calls repeats is given once."""
    left_out, seen = [], set()
    for one in _conversations(path, map(fastchat.answers_alone, _rows(path, encoding))):
        if isinstance(one, LeftOut):
            left_out.append(one)
            continue
        for message in one.messages:
            if one.request and one.request.is_call:
                if (key := hash(identity(message | {"reasoning_content": ""}))) in seen:
                    continue
                seen.add(key)
            yield from filter(None, texts_of(message))
    if left_out:
        place, reason = left_out[0]
        skipped = f"Skipped {len(left_out):,} chats, the first at {place}: {reason}"
        warnings.warn(skipped, WorkbenchWarning, stacklevel=1)


def _rows(path: Path, encoding: str | None = None, most: int | None = None) -> Iterator[Row]:
    """Plain text has none."""
    if databases.is_database(path):
        yield from databases.database_rows(path)
    elif form := format_of(path, encoding, generic.HEADINGS):
        yield from read_rows(path, form, encoding=encoding, most=most, headings=generic.HEADINGS)


def _log_rows(path: Path) -> Iterator[Row]:
    """Plain text is one prompt."""
    if folders.OPENCODE_SESSION.fullmatch(path.resolve().as_posix()):
        return databases.opencode_stored_session(path)
    if databases.is_database(path):
        return _rows(path)
    form = format_of(path, None, generic.HEADINGS)
    first = list(islice(_rows(path, most=MOST_WITH_REPEATS), 2))
    # A prompt may open with an object too, but then goes on in words.
    if form == "json" and not named_format(path) and any(isinstance(v, Damaged) for _, v in first):
        is_chat = isinstance(layouts.read_row(first[0])[0], Conversation)
        form = form if is_chat or layouts.session_layout(first[0].value) else None
    if not form:
        return iter([Row(path.name, prompt_in(path))])
    # The rows of a session, and bare messages, are all held until the last one is read.
    held = bool(first) and next(layouts.gathered(first[:1])) != first[0]
    rows = _rows(path, most=files.MOST_CHARACTERS if held else MOST_WITH_REPEATS)
    shown = path.with_name("ui_messages.json")
    if path.name == folders.CLINE_MESSAGES and shown.is_file() and held:
        beside = [row.value for row in _rows(shown, most=files.MOST_CHARACTERS)]
        ranges = {"ui_messages": [one for one in beside if isinstance(one, dict)]}
        chats = layouts.gathered(rows)
        return (Row(at, one | ranges if isinstance(one, dict) else one) for at, one in chats)
    return rows


def _conversations(path: Path, rows: Iterable[Row]) -> Iterator[Conversation | LeftOut]:
    chats = layouts.gathered(rows)
    unknown: list[Row] = []
    for row in chats:
        read = layouts.read_row(row)
        if read != [LeftOut(row.place, layouts.NO_LAYOUT)]:
            earlier = (LeftOut(one.place, layouts.NO_LAYOUT) for one in unknown)
            yield from chain(earlier, read, chain.from_iterable(map(layouts.read_row, chats)))
            return
        unknown.append(row)
        if len(unknown) == _ROWS_TO_JUDGE_BY:
            break
    if unknown:
        # Without a header, a table's first row stands for its keys, and that may be anyone's text.
        keys = [key for key in unknown[0].value if re.fullmatch(r"[A-Za-z_]\w{0,29}", key)]
        raise InputError(
            f"{path} holds no chats that we can read. At {unknown[0].place}: {layouts.NO_LAYOUT}"
            f"{_KEYS_FOUND}{', '.join(keys) or 'no names'!s:.200}."
        )
