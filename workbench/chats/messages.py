"""Brings logged messages into one form, whatever a program calls their keys, roles and parts."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from workbench.chats.conversation import Message
from workbench.text.vocabulary import has_surrogates, without_surrogates

Fields = dict[str, Any]

REASONING_KEYS = ("reasoning_content", "reasoning", "thinking")
_TEXT_KEYS = ("content", "value", "text", "parts")
_CALL_KEYS = ("tool_calls", "function", "arguments")
_CALLS = (
    *("function_call", "custom_tool_call", "local_shell_call"),
    *("tool_use", "tool_call", "toolCall", "toolCallRequest"),
)
_RESULTS = (*(f"{call}_output" for call in _CALLS[:3]), "tool_result", "toolCallResult")
ITEMS = ("reasoning", *_CALLS[:3], *_RESULTS[:3])  # The Responses API gives these no role.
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


class UnreadableError(ValueError):
    """Its sentence goes into results, so it never quotes the user's text."""


def read_messages(logged: Iterable[object]) -> list[Message]:
    """Empty messages are dropped, and an answer that was logged in pieces is joined."""
    messages: list[Message] = []
    for message in (one for given in logged for one in _split(given)):
        if messages and messages[-1]["role"] == message["role"] == "assistant":
            last = messages.pop()
            for key in ("reasoning_content", "content"):
                if both := "\n\n".join(filter(None, (last.get(key), message.get(key)))):
                    message[key] = both
            if "tool_calls" in last:
                message["tool_calls"] = last["tool_calls"] + message.get("tool_calls", [])
        messages.append(message)
    # Any other role could be the model under another name, whose answers would go unscored.
    if any(one["role"] not in (*_ROLES, *_TEMPLATE_ROLES) for one in messages[1:]):
        raise UnreadableError(f"A message's role is none of {', '.join(_ROLES)}.")
    return messages


def read_tools(logged: object) -> tuple[Any, ...]:
    """In OpenAI's form. A tool that the server itself provides has no name, and is left out."""
    if not isinstance(tools := parsed(logged), list):
        return ()
    if all("function" in one for one in tools):
        return tuple(tools)
    functions = (one.get("function", one) for one in tools)
    return tuple(
        {
            "type": "function",
            "function": {
                "name": one["name"],
                "description": one.get("description") or "",
                "parameters": first_of(one, ("parameters", "input_schema")) or {},
            },
        }
        for one in functions
        if "name" in one
    )


def with_reasoning_apart(message: Message) -> Message:
    if "reasoning_content" in message or not (found := _THOUGHT.match(message["content"])):
        return message
    reasoning = {"reasoning_content": found[1].strip()} if found[1].strip() else {}
    return message | reasoning | {"content": message["content"][found.end() :]}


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


def fields_of(row: dict[str, Any]) -> dict[str, Any]:
    """With its keys in lower case, and without its nulls."""
    return {key.strip().casefold(): value for key, value in row.items() if value is not None}


def first_of(row: dict[str, Any], keys: Sequence[str]) -> Any:
    """The value of the first of `keys` that holds anything."""
    return next((row[key] for key in keys if row.get(key) not in (None, "", [])), None)


def _split(given: object) -> Iterator[Message]:
    """One logged message, or several if the results of its tool calls are among its parts."""
    logged = given if isinstance(given, dict) else {}
    fields, keys = fields_of(logged), {key.strip().casefold() for key in logged}
    if not isinstance(name := first_of(fields, ("role", "from", "speaker", "sender")), str):
        if fields.get("type") in ITEMS:
            yield from _split({"role": "assistant", "content": [given]})
        elif "type" not in fields or first_of(fields, _TEXT_KEYS):  # Other items hold no text.
            raise UnreadableError("Expected a list of messages that each have a role.")
        return
    name = name.strip().casefold()
    role, content = _ROLE_OF.get(name, name), first_of(fields, _TEXT_KEYS)
    calls = parsed(first_of(fields, ("tool_calls", "function_call"))) or []
    if name == "function_call":  # ShareGPT's
        role, calls, content = "assistant", parsed(content), None
    calls = [*calls] if isinstance(calls, list) else [calls]
    if not calls and keys.isdisjoint((*_TEXT_KEYS, *REASONING_KEYS)):
        raise UnreadableError("Expected a list of messages with content.")
    said, kind, thought = "", None, _text(first_of(fields, REASONING_KEYS))
    read = (*_TEXT_KEYS, *REASONING_KEYS, "from", "tool_calls", "function_call")
    others = {key: to for key, to in fields.items() if key not in read}  # A template may use any.
    for part in content if isinstance(content, list) else [content]:
        kind = part.get("type") if isinstance(part, dict) else None
        if kind in ("reasoning", "thinking"):
            thought += _text(part.get("thinking") or part) or _text(part.get("summary"))
        elif kind in _CALLS:
            calls.append(part.get("toolCallRequest", part))
        elif kind in _RESULTS:
            if said or role != "tool":
                yield from _message(others, role, said, thought, calls)
            said, thought, calls = "", "", []
            called = str(first_of(part, ("call_id", "tool_use_id", "callId", "tool_call_id")))
            result = first_of(part, ("content", "output"))
            yield {"role": "tool", "tool_call_id": called, "content": _text(result, any_value=True)}
        else:
            said += _text(part, any_value=role == "tool")
    if said or role != "tool" or kind not in _RESULTS:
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
    arguments = first_of(function, ("arguments", "parameters", "input", "action")) or {}
    if isinstance(arguments, str) and arguments[0] == '"':  # Open WebUI encodes them twice.
        arguments = parsed(arguments)
    if not isinstance(arguments, str):
        arguments = json.dumps(arguments, ensure_ascii=False)
    name = "shell" if call.get("type") == "local_shell_call" else str(function["name"])
    return {
        "id": str(first_of(call, ("call_id", "callId", "tool_call_id", "id")) or "call00001"),
        "type": "function",
        "function": {"name": name, "arguments": whole_characters(arguments)},
    }


def whole_characters(text: str) -> str:
    """A program that cuts a text short can leave half of an emoji."""
    return without_surrogates(text) if has_surrogates(text) else text


def _text(value: object, *, any_value: bool = False) -> str:
    leaves = [value] if isinstance(value, str) else list(_leaves(value, _TEXT_KEYS))
    if all(isinstance(leaf, str) for leaf in leaves):
        return whole_characters("".join(map(str, leaves)))
    if any_value or isinstance(value, int | float):
        return whole_characters(json.dumps(value, ensure_ascii=False))
    raise UnreadableError("Expected a list of messages whose content is text.")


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
