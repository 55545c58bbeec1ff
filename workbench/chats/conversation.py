"""A conversation, as a log has it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from workbench.core.errors import InputError

# In OpenAI's form: `role`, `content` as text, and perhaps `reasoning_content` and `tool_calls`.
Message = dict[str, Any]
# What a user may give as a prompt.
Messages = str | Sequence[Mapping[str, Any]]


@dataclass(frozen=True)
class Conversation:
    """Holds each message once. One with answers is scored as logged, and any other is answered."""

    messages: list[Message]
    workload: str = ""
    place: str = field(default="", compare=False)  # such as "chats.jsonl, line 7"
    tools: Sequence[Any] = ()
    scripted: bool = False  # every message is a question, asked after the last one's answer
    begun: str = ""  # how each generated answer is made to start
    is_call: bool = False  # one call of an API, whose history an earlier row may hold too

    def calls(self) -> Iterator[tuple[list[Message], Message]]:
        """For each logged answer, what the model was given and what it wrote.

        A greeting that opens the chat answers nothing, so it is only context.
        """
        asked = False
        for at, message in enumerate(self.messages):
            if message["role"] != "assistant":
                asked = True
            elif asked:
                yield self.messages[:at], message

    @property
    def logged(self) -> bool:
        return any(self.calls())

    @property
    def questions(self) -> list[list[Message]]:
        """What is said before each answer that is to be generated."""
        return [[message] for message in self.messages] if self.scripted else [self.messages]

    def texts(self) -> Iterator[str]:
        for message in self.messages:
            yield from filter(None, (message.get("reasoning_content"), message["content"]))
            yield from (call["function"]["arguments"] for call in message.get("tool_calls", ()))

    @property
    def characters(self) -> int:
        return sum(map(len, self.texts()))


def as_messages(messages: Messages) -> list[Message]:
    if isinstance(messages, str):
        return [{"role": "user", "content": messages}]
    if not isinstance(messages, Sequence) or not messages or not all(map(_is_message, messages)):
        raise InputError(
            'Expected text, or a list of messages like {"role": "user", "content": "..."}, '
            f"not {messages!r:.80}."
        )
    return [dict(message) for message in messages if isinstance(message, Mapping)]


def _is_message(item: object) -> bool:
    keys = ("role", "content")
    return isinstance(item, Mapping) and all(isinstance(item.get(key), str) for key in keys)
