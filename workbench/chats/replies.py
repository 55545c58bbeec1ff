"""The answer that stands beside a request: a text, an API's whole reply, or its stream."""

import re
from typing import Any

from workbench.chats.messages import REASONING_KEYS, Fields, first_of, parsed

_WRAPPERS = ("body", "body_raw", "chunks", "events", "stream", "data", "json")
_STREAM_LINE = re.compile(r"(?m)^(?:data: ?)?(\{.*\})\r?$")
_STREAM_START = re.compile(r'(?::.*\s+)*(?:event: ?[\w.]+\s+)?data: ?\{|\{"model":.*"done":')


def reply_in(logged: Any) -> tuple[list[Any], str | None]:
    """The messages that the model wrote, which are none for an error, and the reply's id."""
    reply = _opened(logged)
    if isinstance(reply, list) and reply and all(map(_is_chunk, reply)):
        reply = _joined(reply)
    if not isinstance(reply, dict):
        return _messages(reply), None
    if reply.get("error") or int(reply.get("status_code") or 0) >= 400:
        return [], None
    if isinstance(reply.get("output"), list):  # the Responses API's items
        return reply["output"], str(reply["id"]) if reply.get("id") else None
    return _messages(reply.get("choices", reply)), None


def _opened(reply: Any) -> Any:
    """Without a proxy's wrapping. Other text is the answer itself, even if it is JSON."""
    if isinstance(reply, dict) and int(reply.get("status_code") or 0) < 400:
        if (inner := first_of(reply, _WRAPPERS)) not in (None, True, False):
            return _opened(parsed(inner))
        if "role" not in reply and _is_stream(text := first_of(reply, ("content", "text"))):
            return _opened(text)
    if isinstance(reply, list) and reply and _is_stream(reply[0]):
        reply = "\n".join(reply)
    if _is_stream(reply):
        return [one for one in map(parsed, _STREAM_LINE.findall(reply)) if _is_chunk(one)]
    if isinstance(reply, str) and '"object"' in reply and isinstance(whole := parsed(reply), dict):
        return whole if whole.get("object") in ("chat.completion", "response") else reply
    return reply


def _is_stream(text: object) -> bool:
    return isinstance(text, str) and bool(_STREAM_START.match(text.lstrip()))


def _is_chunk(one: object) -> bool:
    if not isinstance(one, dict):
        return False
    kinds = ("message_", "content_block_", "response.", "ping", "error")
    return "choices" in one or "done" in one or str(one.get("type")).startswith(kinds)


def _messages(answer: Any) -> list[Any]:
    if isinstance(answer, list) and answer:
        first = answer[0]
        if not first or (isinstance(first, dict) and "role" in first):
            answer = answer[-1]  # a whole chat, which ends in the answer
        elif isinstance(first, str) or "type" not in first:  # choices, and not one answer's parts
            answer = first
    if isinstance(answer, dict):
        message = answer.get("message", answer)
        # A proxy also logs requests that only count tokens.
        counts_only = message.keys() <= {"input_tokens", "status_code", "headers", "timestamp"}
        return [] if counts_only else [{"role": "assistant"} | message]
    content = str(answer) if isinstance(answer, int | float) else answer
    return [] if content in (None, []) else [{"role": "assistant", "content": content}]


def _joined(chunks: list[Fields]) -> Fields:
    """The reply that a stream of OpenAI's, Anthropic's or Ollama's chunks adds up to."""
    items, parts = [], dict[Any, Fields]()

    def add(key: Any, kind: str, **pieces: Any) -> Fields:
        part = parts.setdefault(key, {"type": kind})
        for name, piece in pieces.items():
            part[name] = part.get(name, "") + piece if isinstance(piece, str) else piece
        return part

    for chunk in chunks:
        match chunk:
            case {"response": {"output": [_, *_]} as whole}:
                return whole
            case {"type": "response.output_item.done", "item": item}:
                items.append(item)
            case {"type": "content_block_start", "index": index, "content_block": block}:
                parts[index] = dict(block)
            case {"type": "content_block_delta", "index": index, "delta": delta}:
                names = {"text": "text", "thinking": "thinking", "partial_json": "arguments"}
                add(index, "text", **{to: delta[key] for key, to in names.items() if key in delta})
            case {"choices": [choice, *_]} | ({"done": _} as choice) if not choice.get("index"):
                delta = choice.get("delta") or choice.get("message") or choice
                add("thought", "thinking", thinking=first_of(delta, REASONING_KEYS) or "")
                add("text", "text", text=first_of(delta, ("content", "text", "response")) or "")
                for call in delta.get("tool_calls") or []:
                    function, key = call.get("function") or {}, call.get("index", len(parts))
                    part = add(key, "tool_use", arguments=function.get("arguments") or "")
                    named = {"id": call.get("id"), "name": function.get("name")}
                    part |= {name: value for name, value in named.items() if value}
    return {"output": items or [{"role": "assistant", "content": list(parts.values())}]}
