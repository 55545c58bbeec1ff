"""Chat programs' exports. Only the branch on screen is kept."""

import html
import re
from collections.abc import Iterator

from workbench.chats.events import Answer, Events, NewChat, Rewritten, branch, said, tool_result
from workbench.chats.messages import Fields

_DETAILS = re.compile(
    r'(?s)<details type="(reasoning|tool_calls)"((?:\s+\w+="[^"]*")*)\s*>'
    r"\s*(?:<summary>.*?</summary>)?(.*?)</details>"
)


def llama_server(row: Fields) -> Events:
    """A compaction keeps the system prompt, and after its summary the last `kept` steps."""
    nodes, current = row["messages"], row["conv"].get("currNode")
    if any("parent" in node for node in nodes):
        nodes = branch({one["id"]: one for one in nodes}, current, "parent")
    system: list[Fields] = []
    steps: list[list[Fields]] = []
    for node in nodes:
        attached = [one["content"] for one in node.get("extra") or [] if one.get("content")]
        message = said(
            node["role"],
            "\n\n".join(filter(None, [node.get("content"), *attached])),
            reasoning_content=node.get("reasoningContent") or node.get("thinking"),
            tool_calls=node.get("toolCalls"),
            tool_call_id=node.get("toolCallId"),
        )
        if node.get("type") == "compaction":
            if message["content"].strip():  # An empty one was interrupted.
                kept = steps[-node["kept"] :] if node.get("kept") else []
                tail = (one for step in kept for one in step)
                yield Rewritten([*system, said("user", message["content"]), *tail])
            continue
        if node["role"] == "system":
            system.append(message)
        elif node["role"] == "tool" and steps:
            steps[-1].append(message)
        else:
            steps.append([message])
        yield message


def llama_server_lines(rows: list[Fields]) -> Events:
    return llama_server({"conv": rows[0], "messages": [row["message"] for row in rows[1:]]})


def claude_ai(row: Fields) -> Events:
    """`text` repeats what `content` has in parts."""
    messages = row["chat_messages"]
    if any(one.get("parent_message_uuid") for one in messages):
        nodes, leaf = {one["uuid"]: one for one in messages}, row.get("current_leaf_message_uuid")
        messages = branch(nodes, leaf, "parent_message_uuid")
    for message in messages:
        attached = (one.get("extracted_content") for one in message.get("attachments") or [])
        parts = message.get("content") or [message.get("text")]
        yield said(message["sender"], [*(f"{text}\n\n" for text in attached if text), *parts])


def sillytavern(rows: list[Fields]) -> Events:
    """`mes` is the swipe on screen. By default it does not send reasoning back."""
    asked = False
    for row in (row for row in rows if "mes" in row):
        extra = row.get("extra") or {}
        for call in extra.get("tool_invocations") or []:
            yield said("assistant", None, tool_calls=[call])
            yield tool_result(call.get("id"), call.get("result"))
        # `is_system` marks its own notes, but also what the user hid after it had been sent.
        if row.get("is_system") and not row.get("is_user") and not row.get("gen_started"):
            continue
        asked = asked or bool(row.get("is_user"))
        if extra.get("type") == "narrator":
            yield said("system", row["mes"])
        elif row.get("is_user"):
            yield said("user", row["mes"])
        else:
            answer = said("assistant", row["mes"])
            thought = {"reasoning": extra.get("reasoning")}
            yield Answer(answer | thought if asked else said("assistant", ""), [answer])


def llm(rows: list[Fields]) -> Events:
    """A row holds only what was new in its call. The rest is in its conversation's earlier rows."""

    def with_fragments(row: Fields, key: str, between: str) -> str:
        """Since version 0.32 the text holds them already. A long one may be cut to end in dots."""
        text, listed = row.get(key) or "", row.get(f"{key}_fragments") or []
        lacking = (
            one["content"] for one in listed if one["content"].removesuffix("...") not in text
        )
        return between.join(filter(None, [*lacking, text]))

    chats: dict[object, list[Fields]] = {}
    for row in sorted(rows, key=lambda row: row.get("datetime_utc") or ""):
        chats.setdefault(row["conversation_id"] or object(), []).append(row)
    for calls in chats.values():
        tools = {tool["name"]: tool for row in calls for tool in row.get("tools") or []}
        yield NewChat(list(tools.values()))
        system = ""
        for row in calls:
            if (given := with_fragments(row, "system", "\n\n")) and given != system:
                yield said("system", system := given)
            for result in row.get("tool_results") or []:
                yield tool_result(result.get("tool_call_id"), result["output"])
            yield said("user", with_fragments(row, "prompt", "\n"))
            more = {key: row.get(key) for key in ("tool_calls", "reasoning")}
            yield said("assistant", row["response"], **more)


def chatgpt(row: Fields) -> Events:
    for node in branch(row["mapping"], row.get("current_node"), "parent"):
        if not (message := node.get("message")):
            continue
        role, content = message["author"]["role"], message["content"]
        kind, recipient = content.get("content_type"), message.get("recipient") or "all"
        parts = content.get("parts") or [content.get("text") or content.get("result")]
        texts = (part.get("text") if isinstance(part, dict) else part for part in parts)
        text = "\n".join(filter(None, texts))
        if kind == "thoughts":
            thoughts = (thought["content"] for thought in content["thoughts"])
            yield {"role": role, "reasoning_content": "\n\n".join(thoughts)}
        elif role == "assistant" and recipient != "all":
            yield {"role": role, "tool_calls": [{"name": recipient, "arguments": text}]}
        elif text:
            yield {"role": role, "content": text}


def open_webui(row: Fields) -> Events:
    chat = row["chat"] if isinstance(row.get("chat"), dict) else row
    yield {"role": "system", "content": (chat.get("params") or {}).get("system")}
    history = chat.get("history") or {}
    current = branch(history.get("messages") or {}, history.get("currentId"), "parentId")
    for message in current or chat.get("messages") or []:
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


def lm_studio(row: Fields) -> Events:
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


def swe_agent(row: Fields) -> Events:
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
