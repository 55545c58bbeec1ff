"""How a program's layout tells what happened, and the conversations that this makes.

A layout yields its messages as they were logged. Among them it may yield the events below.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from workbench.chats.conversation import Call, Conversation, Message, identity
from workbench.chats.messages import Fields, UnreadableError, read_messages, read_tools

Events = Iterator[Any]


class NewChat(NamedTuple):
    """What follows is another conversation."""

    tools: Any = None


class Rewritten(NamedTuple):
    """From here on the model saw these in place of all before, as after a compaction."""

    messages: Sequence[Any]


class Answer(NamedTuple):
    """One whole answer, which later calls saw in another form, or not at all."""

    written: Any
    sent_back: Sequence[Any] = ()


def conversations(events: Iterable[Any]) -> Iterator[Conversation]:
    chat = _Chat()
    for is_event, run in groupby(events, lambda one: isinstance(one, NewChat | Rewritten | Answer)):
        if not is_event:
            for message in read_messages(run):
                chat.context.append(chat.hear(message))
            continue
        for event in run:
            if isinstance(event, NewChat):
                yield from chat.finished()
                chat = _Chat(read_tools(event.tools))
            elif isinstance(event, Rewritten):
                chat.context = list(map(chat.once, read_messages(event.messages)))
            else:
                for message in read_messages([event.written]):
                    chat.hear(message)
                chat.context += map(chat.once, read_messages(event.sent_back))
    yield from chat.finished()


def branch(nodes: Fields, leaf: Any, parent: str) -> list[Fields]:
    """From the root to `leaf`, or to the newest node if none is marked as current."""
    if leaf not in nodes:
        leaf = next(reversed(nodes), None)
    unvisited, path = dict(nodes), []
    while leaf in unvisited:
        path.append(unvisited.pop(leaf))
        leaf = path[-1].get(parent)
    if leaf in nodes:
        raise UnreadableError("Its messages form a loop.")
    return path[::-1]


def said(role: str, content: Any, **more: Any) -> Fields:
    return {"role": role, "content": content, **more}


def tool_result(call: Any, content: Any) -> Fields:
    return said("tool", content, tool_call_id=call)


class _Chat:
    def __init__(self, tools: Sequence[Any] = ()) -> None:
        self.context: list[Message] = []
        self._tools = tools
        self._calls: list[Call] = []
        self._messages: dict[object, Message] = {}

    def once(self, message: Message) -> Message:
        return self._messages.setdefault(identity(message), message)

    def hear(self, message: Message) -> Message:
        message = self.once(message)
        if message["role"] == "assistant" and any(m["role"] != "assistant" for m in self.context):
            self._calls.append(Call(self.context, len(self.context), message, self._tools))
        return message

    def finished(self) -> Iterator[Conversation]:
        if self._messages:
            messages = list(self._messages.values())
            yield Conversation(messages, tools=self._tools, known_calls=self._calls)
