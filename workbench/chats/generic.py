"""The layouts that belong to no program: lists of messages, an API's calls, and pairs."""

import re
from typing import Any

from workbench.chats.conversation import Conversation, Message, Request
from workbench.chats.messages import (
    REASONING_KEYS,
    Fields,
    UnreadableError,
    fields_of,
    first_of,
    parsed,
    read_messages,
    read_tools,
)
from workbench.chats.replies import reply_in

_MESSAGES = ("messages", "conversations", "conversation", "chat")
_PROMPTS = ("prompt", "instruction", "question", "query", "problem", "input", "user", "human")
_ANSWERS = (
    *("completion", "response", "output", "answer", "assistant", "reply", "chosen", "solution"),
    *("generation", "generated_text", "target", "choices", "response_body", "chunks"),
)
HEADINGS = (*_MESSAGES, *_PROMPTS, *_ANSWERS, "turns")
# Such as "model_answer" and "Response text", but not an answer that was only hoped for.
_LIKE_AN_ANSWER = re.compile(
    r"(?!.*(?:ref|expect|gold|correct|ideal))(?:[\w .-]{0,30}[ _.-])?"
    r"(?:answer|response|completion|output|reply)(?:[ _-](?:text|content|[a-z]|\d+))?"
)


def unwrapped(row: object) -> Fields:
    """With its outermost keys in lower case."""
    if isinstance(row, str):
        return {"prompt": row}
    if not isinstance(row, dict):
        raise UnreadableError(
            "Expected a chat or a prompt, and this is neither text nor an object."
        )
    fields = fields_of(row)
    for key in ("request", "request_body", "body"):  # A proxy's log wraps what was asked.
        if isinstance(inner := parsed(fields.get(key)), dict):
            fields |= fields_of(inner)
    return fields


def is_turns(row: Fields) -> bool:
    asked = parsed(row.get("turns"))
    if not isinstance(asked, list) or not asked:
        return False
    return all(isinstance(turn, str) and turn for turn in asked)


def turns(row: Fields) -> Conversation:
    questions = [{"role": "user", "content": text} for text in parsed(row["turns"])]
    if len(questions) == 1 and (answer := _answer(row)[0]):
        return Conversation(_asked(row, questions) + answer)
    return Conversation(read_messages(questions), scripted=True)


def _listed(row: Fields) -> Any:
    prompt = first_of(row, _PROMPTS)
    if isinstance(prompt, str) and "previous_response_id" in row:
        prompt = [{"role": "user", "content": prompt}]
    is_listed = isinstance(prompt, list) and all(isinstance(one, dict) for one in prompt)
    return parsed(first_of(row, _MESSAGES)) or parsed(row.get("turns")) or (is_listed and prompt)


def is_messages(row: Fields) -> bool:
    return isinstance(_listed(row), list)


def messages(row: Fields) -> Conversation:
    """With a reply beside the messages, the row is one call of an API."""
    asked, (answer, reply_id) = _asked(row, _listed(row)), _answer(row)
    is_call = asked[-1]["role"] != "assistant" and bool(answer or _failed(row))
    request = Request(is_call, reply_id, str(row.get("previous_response_id", "")))
    listed = asked + answer if is_call else asked
    return Conversation(listed, tools=read_tools(row.get("tools")), request=request)


def is_pair(row: Fields) -> bool:
    prompt = first_of(row, _PROMPTS)
    return isinstance(prompt, str) and bool(prompt.strip())


def pair(row: Fields) -> Conversation:
    prompt = first_of(row, _PROMPTS)
    extra = [row.get(key) for key in ("input", "context") if row.get(key) != prompt]
    text = "\n\n".join([prompt, *(one for one in extra if one and isinstance(one, str))])
    answer, reply_id = _answer(row)
    return Conversation(
        _asked(row, [{"role": "user", "content": text}]) + answer,
        tools=read_tools(row.get("tools")),
        request=Request(True, reply_id) if reply_id or _failed(row) else None,
    )


def _failed(row: Fields) -> bool:
    """Whether a call was made and nothing was written, so that it is no prompt to answer."""
    reply = row.get("response")
    is_error = row.get("error") or row.get("error_str") or isinstance(reply, dict)
    return bool(is_error) and not _answer(row)[0]


def _asked(row: Fields, logged: list[Any]) -> list[Message]:
    system = first_of(row, ("system", "system_prompt", "instructions"))
    if not (asked := read_messages([{"role": "system", "content": system}, *logged])):
        raise UnreadableError("Expected a list of messages with some text, and this one has none.")
    return asked


def _answer(row: Fields) -> tuple[list[Message], str | None]:
    logged = first_of(row, _ANSWERS)
    if logged is None:
        alike = [key for key in row if _LIKE_AN_ANSWER.fullmatch(key) and isinstance(row[key], str)]
        if len(alike := [key for key in alike if row[key]]) > 1:
            raise UnreadableError(f'Rename the one of {", ".join(alike)} to score as "answer".')
        logged = first_of(row, alike)
    written, reply_id = reply_in(logged)
    if not isinstance(logged, dict) and len(written) == 1:
        written = [{"reasoning_content": first_of(row, REASONING_KEYS)} | written[0]]
    return read_messages(written), reply_id
