"""The messages in each chat program's export. Only the branch on screen is kept.

`layouts.LAYOUTS` says which function reads which row. A row's outermost keys come in lower case,
and a damaged row may raise whatever looking into it raises.
"""

import html
import re
from collections.abc import Iterator
from typing import Any

Fields = dict[str, Any]

_DETAILS = re.compile(
    r'(?s)<details type="(reasoning|tool_calls)"((?:\s+\w+="[^"]*")*)\s*>'
    r"\s*(?:<summary>.*?</summary>)?(.*?)</details>"
)


def _branch(nodes: Fields, leaf: Any, parent: str) -> list[Fields]:
    """From the root to `leaf`, or to the newest node if none is marked as current."""
    if leaf not in nodes:
        leaf = next(reversed(nodes), None)
    unvisited, path = dict(nodes), []
    while leaf in unvisited:
        path.append(unvisited.pop(leaf))
        leaf = path[-1].get(parent)
    if leaf in nodes:
        raise ValueError("its messages form a loop")
    return path[::-1]


def is_llama_server(row: Fields) -> bool:
    return isinstance(row.get("conv"), dict) and "messages" in row


def llama_server(row: Fields) -> Iterator[Any]:
    messages, current = row["messages"], row["conv"].get("currNode")
    if any("parent" in message for message in messages):
        messages = _branch({one["id"]: one for one in messages}, current, "parent")
    for message in messages:
        attached = [one["content"] for one in message.get("extra") or [] if one.get("content")]
        yield {
            "role": message["role"],
            "content": "\n\n".join(filter(None, [message.get("content"), *attached])),
            "reasoning_content": message.get("reasoningContent") or message.get("thinking"),
            "tool_calls": message.get("toolCalls"),
            "tool_call_id": message.get("toolCallId"),
        }


def is_chatgpt(row: Fields) -> bool:
    return isinstance(row.get("mapping"), dict)


def chatgpt(row: Fields) -> Iterator[Any]:
    for node in _branch(row["mapping"], row.get("current_node"), "parent"):
        if not (message := node.get("message")):
            continue
        role, content = message["author"]["role"], message["content"]
        kind, recipient = content.get("content_type"), message.get("recipient") or "all"
        parts = content.get("parts") or [content.get("text") or content.get("result")]
        said = (part.get("text") if isinstance(part, dict) else part for part in parts)
        text = "\n".join(filter(None, said))
        if kind == "thoughts":
            thoughts = (thought["content"] for thought in content["thoughts"])
            yield {"role": role, "reasoning_content": "\n\n".join(thoughts)}
        elif role == "assistant" and recipient != "all":
            yield {"role": role, "tool_calls": [{"name": recipient, "arguments": text}]}
        elif text:
            yield {"role": role, "content": text}


def is_open_webui(row: Fields) -> bool:
    if isinstance(chat := row.get("chat"), dict):
        return isinstance(chat.get("history"), dict) or "messages" in chat
    return isinstance(row.get("history"), dict)


def open_webui(row: Fields) -> Iterator[Any]:
    chat = row["chat"] if isinstance(row.get("chat"), dict) else row
    yield {"role": "system", "content": (chat.get("params") or {}).get("system")}
    history = chat.get("history") or {}
    branch = _branch(history.get("messages") or {}, history.get("currentId"), "parentId")
    for message in branch or chat.get("messages") or []:
        if message["role"] != "assistant":
            yield {"role": message["role"], "content": message["content"]}
        else:
            parts = message.get("output") or list(_folded_parts(message["content"]))
            yield {"role": "assistant", "content": parts}


def _folded_parts(content: str) -> Iterator[Fields]:
    """Open WebUI keeps reasoning and tool calls inside an answer's text, as HTML."""
    end = 0
    for found in _DETAILS.finditer(content):
        yield {"text": content[end : found.start()].strip()}
        end, body = found.end(), html.unescape(found[3])
        given = {key: html.unescape(to) for key, to in re.findall(r'(\w+)="([^"]*)"', found[2])}
        if found[1] == "reasoning":
            yield {"type": "reasoning", "text": re.sub(r"(?m)^> ?", "", body).strip()}
        else:
            yield given | {"type": "function_call"}
            result = given.get("result") or body.strip()
            yield {"type": "tool_result", "call_id": given.get("id"), "content": result}
    yield {"text": content[end:].lstrip() if end else content}


def is_lm_studio(row: Fields) -> bool:
    match row.get("messages"):
        case [{"versions": _}, *_]:
            return True
    return False


def lm_studio(row: Fields) -> Iterator[Any]:
    yield {"role": "system", "content": row.get("systemprompt")}
    for message in row["messages"]:
        version = message["versions"][int(message.get("currentlySelected", 0))]
        parts = []
        for step in version.get("steps") or [version]:
            thinking = (step.get("style") or {}).get("type") == "thinking"
            for part in step.get("content") or []:
                if not part.get("isStructural"):  # the template's own markup
                    parts.append(part | {"type": "reasoning"} if thinking else part)
        yield {"role": version["role"], "content": parts}


def is_swe_agent(row: Fields) -> bool:
    return isinstance(row.get("history"), list) and "trajectory" in row


def swe_agent(row: Fields) -> Iterator[Any]:
    for message in row["history"]:
        # A demonstration is shown to the model, which did not write it.
        role = "user" if message.get("is_demo") else message["role"].strip().casefold()
        yield {
            "role": role,
            "content": message["content"],
            "reasoning_content": message.get("reasoning_content"),
            "tool_calls": message.get("tool_calls") if role == "assistant" else None,
            "tool_call_id": next(iter(message.get("tool_call_ids") or []), None),
        }
