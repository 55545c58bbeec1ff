"""A conversation, as a log has it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from workbench.core.errors import InputError

# In OpenAI's form: `role`, `content` as text, and perhaps `reasoning_content` and `tool_calls`.
Message = dict[str, Any]
# What a user may give as a prompt.
Messages = str | Sequence[Mapping[str, Any]]


class Call(NamedTuple):
    """The model was given the first `length` messages of `context`, which later calls share."""

    context: list[Message]
    length: int
    answer: Message
    tools: Sequence[Any] = ()

    @property
    def given(self) -> list[Message]:
        return self.context[: self.length]


class Request(NamedTuple):
    """What a row says of itself, if it may be one of an API's calls and repeat other rows."""

    is_call: bool = False  # it has a reply beside its messages, even if that is an error
    reply_id: str | None = None
    follows: str = ""  # the reply whose history the server kept


@dataclass(frozen=True)
class Conversation:
    """Holds each message once. One with answers is scored as logged, and any other is answered."""

    messages: list[Message]
    workload: str = ""
    place: str = field(default="", compare=False)  # such as "chats.jsonl, line 7"
    tools: Sequence[Any] = ()
    scripted: bool = False  # every message is a question, asked after the last one's answer
    begun: str = ""  # how each generated answer is made to start
    # Needed where an answer's history is not simply all the messages before it.
    known_calls: Sequence[Call] | None = field(default=None, repr=False)
    request: Request | None = field(default=None, compare=False)

    def calls(self) -> Iterator[Call]:
        """A greeting that opens the chat answers nothing, so it is only context."""
        if self.known_calls is not None:
            yield from self.known_calls
            return
        asked = False
        for at, message in enumerate(self.messages):
            if message["role"] != "assistant":
                asked = True
            elif asked:
                yield Call(self.messages, at, message, self.tools)

    @property
    def logged(self) -> bool:
        return any(self.calls())

    @property
    def questions(self) -> list[list[Message]]:
        """What is said before each answer that is to be generated."""
        return [[message] for message in self.messages] if self.scripted else [self.messages]

    @property
    def characters(self) -> int:
        return sum(map(characters_in, self.messages))


def texts_of(message: Message) -> tuple[str, ...]:
    arguments = (call["function"]["arguments"] for call in message.get("tool_calls", ()))
    return message.get("reasoning_content", ""), message["content"], *arguments


def characters_in(message: Message) -> int:
    return sum(map(len, texts_of(message)))


def identity(message: Message) -> tuple[Any, ...]:
    """Equal for two copies of a message."""
    calls = ((call["id"], call["function"]["name"]) for call in message.get("tool_calls", ()))
    return message["role"], str(message.get("tool_call_id")), *calls, *texts_of(message)


def as_messages(messages: Messages) -> list[Message]:
    if isinstance(messages, str):
        return [{"role": "user", "content": messages}]
    if not isinstance(messages, Sequence) or not messages or not all(map(_is_message, messages)):
        raise InputError(
            'Expected text, or a list of messages like {"role": "user", "content": "..."}.'
        )
    return [dict(message) for message in messages if isinstance(message, Mapping)]


def _is_message(item: object) -> bool:
    keys = ("role", "content")
    return isinstance(item, Mapping) and all(isinstance(item.get(key), str) for key in keys)
