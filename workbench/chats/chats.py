"""Chats in the layouts that people keep them in, for corpora and workloads alike.

Each becomes a list of OpenAI messages: `role`, `content` as text, and where there are any,
`reasoning_content` and `tool_calls`.
"""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from workbench.chats import exports
from workbench.text.vocabulary import has_surrogates, without_surrogates

# Tokenising takes some 25 bytes a character, and no model's context holds more than this.
MOST_CHARACTERS = 4_000_000

MESSAGES = ("messages", "conversations", "conversation", "chat")
PROMPTS = ("prompt", "instruction", "question", "query", "problem", "input", "user", "human")
ANSWERS = (
    *("completion", "response", "output", "answer", "assistant", "reply", "chosen", "solution"),
    *("generation", "generated_text", "target", "choices"),
)
_TEXT_KEYS = ("content", "value", "text", "parts")
_CALL_KEYS = ("tool_calls", "function", "arguments")
_REASONING_KEYS = ("reasoning_content", "reasoning", "thinking")
_ROLES = {
    "user": ("user", "human", "prompter"),
    "assistant": ("assistant", "model", "gpt", "chatgpt", "bot", "ai", "bard", "bing"),
    "tool": ("tool", "function", "observation", "function_response"),
    "system": ("system",),
    "developer": ("developer",),
}
_TEMPLATE_ROLES = ("ipython", "environment", "document", "documents", "control", "context")
_ROLE_OF = {name: role for role, names in _ROLES.items() for name in names}
_THOUGHT = re.compile(
    r"(?s)\s*(?:<think>|<<<reasoning_content_start>>>)(.*?)"
    r"(?:</think>|<<<reasoning_content_end>>>|\Z)\s*"
)

Message = dict[str, Any]


class LeftOut(NamedTuple):
    place: str  # the file and line
    reason: str


@dataclass(frozen=True)
class Chat:
    """One conversation. `place` is its file and line."""

    messages: list[Message]
    place: str
    category: str = ""
    scripted: bool = False  # every message is a question, asked after the last one's answer
    tools: Sequence[Any] = ()
    is_request: bool = False  # one call of an API, whose history an earlier row may hold too

    def texts(self) -> Iterator[str]:
        for message in self.messages:
            yield from filter(None, (message.get("reasoning_content"), message["content"]))
            yield from (call["function"]["arguments"] for call in message.get("tool_calls", ()))


def read_chat(row: object, place: str) -> Chat | LeftOut:
    """From a row of a log, in any layout that we know."""
    try:
        chat = _chat(_fields(_whole_characters(row)), place)
    except ValueError as error:
        return LeftOut(place, str(error))
    except (LookupError, TypeError, AttributeError, RecursionError) as error:
        return LeftOut(place, f"This chat is damaged ({type(error).__name__}: {error!s:.60}).")
    if sum(map(len, chat.texts())) > MOST_CHARACTERS:
        return LeftOut(place, f"A conversation may have up to {MOST_CHARACTERS:,} characters.")
    return chat


def texts_in(cell: object) -> list[object]:
    """A corpus's view of a cell: its texts and calls' arguments, and what stood in their place."""
    fields = cell if isinstance(cell, dict) and _is_message(cell) else {"content": cell}
    return [*_leaves(fields, _TEXT_KEYS), *_leaves(fields, _CALL_KEYS)]


def parsed(value: Any) -> Any:
    """The JSON value in a text, or else the value as it is."""
    try:
        return json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        return value


def with_reasoning_apart(message: Message) -> Message:
    if "reasoning_content" in message or not (found := _THOUGHT.match(message["content"])):
        return message
    reasoning = {"reasoning_content": found[1].strip()} if found[1].strip() else {}
    return message | reasoning | {"content": message["content"][found.end() :]}


def _whole_characters(value: Any) -> Any:
    """A program that cuts a text short can leave half of an emoji."""
    if isinstance(value, dict):
        return {_whole_characters(key): _whole_characters(to) for key, to in value.items()}
    if isinstance(value, list):
        return [_whole_characters(item) for item in value]
    return without_surrogates(value) if isinstance(value, str) and has_surrogates(value) else value


def _fields(row: object) -> dict[str, Any]:
    if isinstance(row, str):
        return {"prompt": row}
    if not isinstance(row, dict):
        raise ValueError(f"Expected a chat or a prompt, not {row!r:.60}.")
    return {key.strip().casefold(): to for key, to in row.items() if to is not None}


def _first(row: dict[str, Any], keys: Sequence[str]) -> Any:
    return next((row[key] for key in keys if row.get(key) not in (None, "", [])), None)


def _chat(row: dict[str, Any], place: str) -> Chat:
    for key in ("request", "body"):  # A proxy's log wraps what was asked.
        if isinstance(row.get(key), dict):
            row |= _fields(row.pop(key))
    category, tools = str(row.get("category") or ""), parsed(row.get("tools"))
    tools = tools if isinstance(tools, list) else []
    tools = [one if "function" in one else {"type": "function", "function": one} for one in tools]
    if (exported := exports.messages_of(row)) is not None:
        return Chat(_messages(exported), place, category, tools=tools)
    turns, answer = parsed(row.get("turns")), _answer(row)
    if turns and isinstance(turns, list) and all(isinstance(one, str) and one for one in turns):
        questions = [{"role": "user", "content": text} for text in turns]
        if not answer or len(turns) > 1:
            return Chat(questions, place, category, scripted=True)
        turns = questions
    logged = parsed(_first(row, MESSAGES)) or turns
    prompt = _first(row, PROMPTS)
    if isinstance(logged, list):
        asked = logged
    elif isinstance(prompt, list) and all(isinstance(one, dict) for one in prompt):
        asked = prompt
    elif isinstance(prompt, str) and prompt.strip():
        extra = [row.get(key) for key in ("input", "context") if row.get(key) != prompt]
        text = "\n\n".join([prompt, *(one for one in extra if one and isinstance(one, str))])
        asked = [{"role": "user", "content": text}]
    else:
        raise ValueError(
            'Expected a list of messages as "messages", a "prompt" with or without its "response", '
            f"or a chat program's export. Found: {', '.join(row) or 'nothing':.200}."
        )
    system = _first(row, ("system", "system_prompt"))
    messages = _messages([{"role": "system", "content": system}, *asked])
    beside = bool(answer) and messages[-1]["role"] != "assistant"
    messages += _messages(answer, may_be_empty=True) if beside else []
    return Chat(messages, place, category, False, tools, beside and isinstance(logged, list))


def _answer(row: dict[str, Any]) -> list[Any]:
    """The answer that stands beside a prompt: a text, a message, or an API's whole reply."""
    answer = _first(row, ANSWERS)
    if isinstance(answer, dict):
        answer = answer.get("body", answer)
        answer = answer.get("choices", answer)
    if isinstance(answer, list) and answer and answer[0] and "role" not in answer[0]:
        answer = answer[0] if isinstance(answer[0], str) or "type" not in answer[0] else answer
    elif isinstance(answer, list) and answer:
        answer = answer[-1]
    if answer is None:
        return []
    if isinstance(answer, dict):
        return [{"role": "assistant"} | answer.get("message", answer)]
    reasoning = _first(row, _REASONING_KEYS)
    content = str(answer) if isinstance(answer, int | float) else answer
    return [{"role": "assistant", "content": content, "reasoning_content": reasoning}]


def _messages(logged: list[Any], *, may_be_empty: bool = False) -> list[Message]:
    messages: list[Message] = []
    for message in (one for given in logged for one in _split(given)):
        last = messages[-1] if messages else {"role": None}
        if last["role"] == message["role"] == "assistant" and "tool_calls" not in last:
            for key in ("reasoning_content", "content"):  # One answer, logged in pieces.
                if both := "\n\n".join(filter(None, (last.get(key), message.get(key)))):
                    message[key] = both
            messages.pop()
        messages.append(message)
    # Any other role could be the model under another name, whose answers would go unscored.
    known = (*_ROLES, *_TEMPLATE_ROLES)
    if strange := [one["role"] for one in messages[1:] if one["role"] not in known]:
        raise ValueError(f"The role {strange[0]!r:.40} is none of {', '.join(_ROLES)}.")
    if not messages and not may_be_empty:
        raise ValueError("Expected a list of messages with some text, and this one has none.")
    return messages


def _split(given: object) -> Iterator[Message]:
    """One logged message, or several if the results of its tool calls are among its parts."""
    logged = given if isinstance(given, dict) else {}
    fields, keys = _fields(logged), {key.strip().casefold() for key in logged}
    if not isinstance(name := _first(fields, ("role", "from", "speaker", "sender")), str):
        raise ValueError(f"Expected a list of messages that each have a role, not {given!r:.60}.")
    name = name.strip().casefold()
    role, content = _ROLE_OF.get(name, name), _first(fields, _TEXT_KEYS)
    calls = parsed(_first(fields, ("tool_calls", "function_call"))) or []
    if name == "function_call":  # ShareGPT's
        role, calls, content = "assistant", parsed(content), None
    calls = [*calls] if isinstance(calls, list) else [calls]
    if not calls and keys.isdisjoint((*_TEXT_KEYS, *_REASONING_KEYS)):
        raise ValueError(f"Expected a list of messages with content. Found: {', '.join(fields)}.")
    said, thought = "", _text(_first(fields, _REASONING_KEYS))
    read = (*_TEXT_KEYS, *_REASONING_KEYS, "from", "tool_calls", "function_call")
    others = {key: to for key, to in fields.items() if key not in read}  # A template may use any.
    for part in content if isinstance(content, list) else [content]:
        kind = part.get("type") if isinstance(part, dict) else None
        if kind in ("reasoning", "thinking"):
            thought += _text(part.get("thinking") or part) or _text(part.get("summary"))
        elif kind in ("function_call", "tool_use", "toolCallRequest"):
            calls.append(part.get("toolCallRequest", part))
        elif kind in ("function_call_output", "tool_result", "toolCallResult"):
            yield from _message(others, role, said, thought, calls)
            said, thought, calls = "", "", []
            called = str(_first(part, ("call_id", "tool_use_id", "callId")))
            result = _first(part, ("content", "output"))
            yield {"role": "tool", "tool_call_id": called, "content": _text(result, any_value=True)}
        else:
            said += _text(part, any_value=role == "tool")
    yield from _message(others, role, said, thought, calls)


def _message(
    others: Message, role: str, said: str, thought: str, calls: list[Any]
) -> Iterator[Message]:
    message = others | {"role": role, "content": said}
    if thought.strip():
        message["reasoning_content"] = thought
    if calls:
        message["tool_calls"] = [_call(call) for call in calls]
    if said or thought.strip() or calls or role == "tool":
        yield with_reasoning_apart(message) if role == "assistant" else message


def _call(call: dict[str, Any]) -> dict[str, Any]:
    function = call.get("function") or call
    arguments = _first(function, ("arguments", "parameters", "input")) or {}
    if isinstance(inner := parsed(arguments), str):  # Open WebUI encodes them twice.
        arguments = inner
    if not isinstance(arguments, str):
        arguments = json.dumps(arguments, ensure_ascii=False)
    return {
        "id": str(_first(call, ("call_id", "callId", "id")) or "call00001"),
        "type": "function",
        "function": {"name": str(function["name"]), "arguments": arguments},
    }


def _text(value: object, *, any_value: bool = False) -> str:
    leaves = list(_leaves(value, _TEXT_KEYS))
    if all(isinstance(leaf, str) for leaf in leaves):
        return "".join(map(str, leaves))
    if any_value or isinstance(value, int | float):
        return json.dumps(value, ensure_ascii=False)
    raise ValueError(f"Expected a list of messages whose content is text, not {value!r:.60}.")


def _is_message(value: dict[str, Any]) -> bool:
    """Also true of a message's part, and of a tool call."""
    known = (*_TEXT_KEYS, *_CALL_KEYS, "role", "type")
    return any(key.strip().casefold() in known for key in value)


def _leaves(value: object, keys: tuple[str, ...] = _TEXT_KEYS + _CALL_KEYS) -> Iterator[object]:
    if isinstance(value, list):
        for item in value:
            yield from _leaves(item)
    elif isinstance(value, dict) and _is_message(value):
        present = {key.strip().casefold(): inner for key, inner in value.items()}
        for key in keys:
            if isinstance(inner := present.get(key), dict) and key == "arguments":
                yield json.dumps(inner, ensure_ascii=False)
            elif inner is not None:
                yield from _leaves(inner)
    elif value is not None:
        yield value.decode(errors="surrogateescape") if isinstance(value, bytes) else value
