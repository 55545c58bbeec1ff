"""Joins the rows of a log of calls into conversations, so that each answer is scored once.

Every call repeats its history, and clients rewrite it: they drop reasoning, put a clock in the
system prompt, trim, clear and compact. So a row is recognised in a later one by any of several
marks, and no one of those changes removes them all.
"""

import dataclasses
import json
import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

from workbench.chats.conversation import Call, Conversation, Message, characters_in, identity
from workbench.chats.messages import parsed
from workbench.chats.reading import NO_ANSWER, LeftOut

# An answer of so many characters is recognised whatever it follows, in a call and in any chat.
_TELLING_IN_A_CALL, _TELLING = 24, 400
_UNSEEN = re.compile(r"(?s)<system-reminder>.*?</system-reminder>")


class _Turn(NamedTuple):
    """A question, and the answer at `at` if the row goes on so far. The rest are hashes."""

    at: int
    questions: int  # all of them up to this one
    answers: int  # the first question, and all the answers before this one
    before: int
    question: int
    answer: int | None

    def marks(self) -> dict[str, object]:
        """The surest first."""
        return {
            "questions": self.questions,
            "answers": (self.answers, self.answer),
            "exchange": (self.question, self.answer),
            "earlier answers": self.answers,
            "question in place": (self.before, self.question),
            "answer": self.answer,
        }


@dataclasses.dataclass(eq=False)
class _Row:
    chat: Conversation
    last: _Turn
    joined_to: "_Row | None" = None
    calls: list[Call] = dataclasses.field(default_factory=list)

    @property
    def is_call(self) -> bool:
        return bool(self.chat.request and self.chat.request.is_call)

    def root(self) -> "_Row":
        row = self
        while row.joined_to:
            row.joined_to = row.joined_to.joined_to or row.joined_to
            row = row.joined_to
        return row

    def call(self, at: int, answer: Message | None = None) -> Call:
        return Call(self.chat.messages, at, answer or self.chat.messages[at], self.chat.tools)


class Threads:
    """The rows of one file or folder, in any order. It keeps each message once."""

    def __init__(self) -> None:
        self.characters = 0
        self.any_joined = False
        self._rows: list[_Row] = []
        self._ending_in: dict[object, list[_Row]] = {}
        self._messages: dict[object, Message] = {}
        self._gists: dict[int, int] = {}
        self._tools: Any = ()
        self._replies: dict[str | None, list[Message]] = {}

    def add(self, chat: Conversation, *, may_open: bool = True) -> bool | None:
        """Whether it opens a conversation. None if it would and may not, and so is not kept."""
        assert chat.request
        earlier = self._replies.get(chat.request.follows, [])
        messages = [one for one in earlier if one["role"] != "system"] + chat.messages
        messages.sort(key=lambda one: not (earlier and one["role"] == "system"))
        messages = [self._messages.get(identity(one), one) for one in messages]
        turns = self._turns(messages)
        opens = not any(self._ended_at(turn) for turn in reversed(turns[:-1]))
        if opens and not may_open:
            return None
        self.any_joined |= not opens
        self._tools = self._tools if chat.tools == self._tools else chat.tools
        messages = [one if id(one) in self._gists else self._kept(one) for one in messages]
        row = _Row(dataclasses.replace(chat, messages=messages, tools=self._tools), turns[-1])
        self._rows.append(row)
        for mark in _marks_of(row):
            self._ending_in.setdefault(mark, []).append(row)
        if chat.request.reply_id:
            self._replies[chat.request.reply_id] = messages
        return opens

    def conversations(self) -> Iterator[tuple[int, Conversation | LeftOut]]:
        """Each after the number of the row that it starts with."""
        unaccounted = {row: self._join(row) for row in self._rows}
        logs_of_calls = {row.chat.workload for row in self._rows if row.joined_to}
        continued = {row.root() for row in self._rows if row.joined_to}
        shared = Counter(
            (t.question, t.answer) for row, ts in unaccounted.items() if row.is_call for t in ts
        )
        threads: dict[_Row, list[tuple[int, _Row]]] = {}
        scored = set()
        for number, row in enumerate(self._rows):
            threads.setdefault(row.root(), []).append((number, row))
            # The history of a call counts only where calls are independent, and is no example.
            for turn in unaccounted[row]:
                in_a_log = row.root() in continued or row.chat.workload in logs_of_calls
                if row.is_call and (in_a_log or shared[turn.question, turn.answer] > 1):
                    continue
                if (key := (row.root(), turn.questions, turn.answer)) not in scored:
                    scored.add(key)
                    row.calls.append(row.call(turn.at))
            if row.last.answer is not None:
                row.calls.append(row.call(row.last.at))
        for thread in threads.values():
            rows = [row for _, row in thread]
            if any(row.calls for row in rows):
                yield thread[0][0], _conversation(rows)
            elif rows[0].chat.workload not in logs_of_calls and not rows[0].is_call:
                yield thread[0][0], rows[0].chat  # a prompt, to be answered
                continue
            for number, row in thread:
                if not row.calls:
                    yield number, LeftOut(row.chat.place, NO_ANSWER)

    def _join(self, row: _Row) -> list[_Turn]:
        """Joins it to the row that it goes on from. Gives the turns between that and its last."""
        history = self._turns(row.chat.messages)[:-1]
        for number, turn in reversed(list(enumerate(history))):
            if earlier := self._ended_at(turn, row):
                if earlier.last.answer is None and not earlier.calls:  # a log of requests alone
                    earlier.calls.append(earlier.call(earlier.last.at, row.chat.messages[turn.at]))
                if earlier.root() is not row.root():
                    row.root().joined_to = earlier.root()
                return history[number + 1 :]
        return history

    def _ended_at(self, turn: _Turn, but: _Row | None = None) -> _Row | None:
        """A row whose last turn this was. One that failed may have been tried again."""
        for mark in turn.marks().items():
            if rows := [row for row in self._ending_in.get(mark, [])[-8:] if row is not but]:
                return max(rows, key=lambda row: (row.last.answer is not None, bool(row.calls)))
        return None

    def _kept(self, message: Message) -> Message:
        kept = self._messages.setdefault(identity(message), message)
        if kept is message:
            self.characters += characters_in(message)
            self._gists[id(message)] = _gist(message)
        return kept

    def _turns(self, messages: list[Message]) -> list[_Turn]:
        turns: list[_Turn] = []
        questions, answers, before, question = 0, 0, 0, None
        for at, message in enumerate(messages):
            gist = self._gists.get(id(message)) or _gist(message)
            if message["role"] == "assistant":
                if question is not None:
                    turns.append(_Turn(at, questions, answers, before, question, gist))
                    answers = hash((answers, gist))
                before, question = gist, None
            elif message["role"] in ("system", "developer"):
                question = question or 0
            else:
                questions, question = hash((questions, gist)), gist
                answers = answers if turns else questions
        if question is not None or not turns:
            turns.append(_Turn(len(messages), questions, answers, before, question or 0, None))
        return turns


def _gist(message: Message) -> int:
    """Equal for a message and for what a client makes of it by spacing or dropping reasoning."""
    functions = (call["function"] for call in message.get("tool_calls", ()))
    calls = [(one["name"], parsed(one["arguments"])) for one in functions]
    text = _UNSEEN.sub("", message["content"]) + json.dumps(calls, sort_keys=True)
    return hash("".join(text.split()))


def _marks_of(row: _Row) -> list[object]:
    """Unrelated chats may open alike, so a row that may be a whole chat is known by less."""
    last, messages = row.last, row.chat.messages
    is_asking = row.is_call or last.answer is None
    kinds = {"questions", "question in place"} if is_asking else set()
    if last.questions != hash((0, last.question)):  # It is not the first question.
        kinds.add("questions")
    if is_asking and messages[last.at - 1]["role"] == "tool":
        kinds.add("earlier answers")
    if last.answer is not None:
        kinds |= {"answers", "exchange"}
        size = characters_in(messages[last.at] | {"reasoning_content": ""})
        if size >= (_TELLING_IN_A_CALL if row.is_call else _TELLING):
            kinds.add("answer")
    return [mark for mark in last.marks().items() if mark[0] in kinds]


def _conversation(rows: list[_Row]) -> Conversation:
    first = rows[0].chat
    lengths = [len(row.chat.messages) for row in rows]
    # Compactions are rare, so rows that often shrink are not in the order in which they were made.
    if 4 * sum(b < a for a, b in pairwise(lengths)) > len(rows):
        rows = sorted(rows, key=lambda row: len(row.chat.messages))
    calls = [call for row in rows for call in sorted(row.calls, key=lambda call: call.length)]
    messages = {id(one): one for row in rows for one in row.chat.messages}
    return dataclasses.replace(first, messages=list(messages.values()), known_calls=calls)
