"""Coding agents' own logs. Each function follows how its program builds the next request.

These logs seldom hold the agent's system prompt or its tools, so the prompts lack them too.
"""

from collections.abc import Iterator
from itertools import accumulate, pairwise
from typing import Any

from workbench.chats.events import Answer, Events, NewChat, Rewritten, branch, said, tool_result
from workbench.chats.messages import Fields, texts_in

# A count of prompt tokens that falls below this share of the last one means that history was cut.
_FALL = 0.8


def claude_code(rows: list[Fields]) -> Events:
    """After a compaction's summary come the lines that its boundary says were preserved."""
    for tree, current in _claude_trees(rows):
        yield NewChat()
        lines, kept = _claude_lines(tree, current), list[Fields]()
        numbers = {line["uuid"]: at for at, line in enumerate(lines)}
        for line in lines:
            if _claude_boundary(line):
                first, last = (_claude_preserved(line).get(end) for end in ("headUuid", "tailUuid"))
                kept = lines[numbers.get(first, len(lines)) : numbers.get(last, -1) + 1]
                yield Rewritten([])
            elif line.get("isCompactSummary"):
                yield Rewritten([m for one in (line, *kept) for m in _claude_message(one)])
            else:
                yield from _claude_message(line)


def _claude_boundary(line: Fields) -> bool:
    return line.get("subtype") == "compact_boundary"


def _claude_preserved(line: Fields) -> Fields:
    return (line.get("compactMetadata") or {}).get("preservedSegment") or {}


def _claude_trees(rows: list[Fields]) -> Iterator[tuple[list[Fields], set[str]]]:
    """The lines of each session or subagent, and the ids of those on its newest branch."""
    parents: dict[str, Any] = {}
    tree_of: dict[str, list[Fields]] = {}
    previous = relinked = None
    for line in rows:
        if "uuid" not in line or line["uuid"] in parents:
            continue
        parent = line.get("parentUuid")
        # A compaction goes on from the line before, and so does a line whose parent is lost.
        if _claude_boundary(line) or (parent and (parent not in parents or parent == relinked)):
            parent = previous
        if _claude_boundary(line):
            relinked = _claude_preserved(line).get("tailUuid")
        previous = line["uuid"]
        parents[previous], tree_of[previous] = parent, tree_of[parent] if parent else []
        tree_of[previous].append(line)
    for root in (uuid for uuid, parent in parents.items() if not parent):
        leaf = next((one["uuid"] for one in reversed(tree_of[root]) if "message" in one), None)
        current = set()
        while leaf:
            current.add(leaf)
            leaf = parents[leaf]
        yield tree_of[root], current


def _claude_lines(tree: list[Fields], current: set[str]) -> list[Fields]:
    """The branch, with each answer's lines together and before its calls' results.

    An answer has a line for each block, and some of its calls and results lie off the branch.
    """

    def answer_of(line: Fields) -> object:
        if line["type"] != "assistant":
            return None
        return line["message"].get("id") or line["uuid"], line.get("requestId")

    def blocks(line: Fields, kind: str, key: str) -> set[str]:
        content = (line.get("message") or {}).get("content")
        parts = content if isinstance(content, list) else []
        return {part[key] for part in parts if part.get("type") == kind}

    answers = {answer_of(line) for line in tree if line["uuid"] in current} - {None}
    lines: list[Fields] = []
    latest, end, calls = None, 0, set[str]()
    for line in tree:
        answer, called = answer_of(line), blocks(line, "tool_use", "id")
        awaited = blocks(line, "tool_result", "tool_use_id") & calls
        if line["uuid"] in current or answer in answers or awaited:
            # A server may give all its answers one id, but only a call follows a call's result.
            at = end if called and answer == latest else len(lines)
            lines.insert(at, line)
            calls |= called
            if answer:
                latest, end = answer, at + 1
    return lines


def _claude_message(line: Fields) -> Iterator[Fields]:
    attached = line.get("attachment") or {}
    if line["type"] in ("user", "assistant"):
        # The program writes its own errors as answers of a model called <synthetic>.
        if line["message"].get("model") != "<synthetic>" and not line.get("isApiErrorMessage"):
            yield said(line["type"], line["message"]["content"])
    elif attached.get("type") == "file" and isinstance(attached.get("content"), dict):
        yield said("user", attached["content"].get("file", {}).get("content"))
    elif attached.get("type") in ("queued_command", "edited_text_file"):
        yield said("user", attached.get("prompt") or attached.get("snippet"))


def codex(rows: list[Fields]) -> Events:
    """Its `event_msg` rows repeat the text for the screen."""

    def asks(item: Any) -> bool:
        return isinstance(item, dict) and item.get("role") == "user"

    system, events = [], list[Any]()
    for row in rows:
        kind, payload = row.get("type"), row.get("payload") or {}
        if kind == "session_meta":
            system = [said("system", payload.get("base_instructions"))]
        elif kind == "response_item":
            events.append(payload)
        elif kind == "compacted":
            older_form = [*filter(asks, events), said("user", payload.get("message"))]
            events.append(Rewritten([*system, *(payload.get("replacement_history") or older_form)]))
        elif payload.get("type") == "thread_rolled_back":
            turns = [at for at, item in enumerate(events) if asks(item)]
            if turns and payload["num_turns"]:
                del events[turns[-payload["num_turns"] :][0] :]
    yield from (*system, *events)


def pi(rows: list[Fields]) -> Events:
    """Its first version has no tree."""
    entries = [row for row in rows if row["type"] != "session"]
    if any("parentId" in entry for entry in entries):
        entries = branch({entry["id"]: entry for entry in entries}, None, "parentId")
    for at, entry in enumerate(entries):
        message = entry.get("message") or {}
        if entry["type"] == "compaction":
            first = entry.get("firstKeptEntryId")
            start = next((i for i in range(at) if first and entries[i].get("id") == first), at)
            tail = [{"type": "message", "message": one} for one in entry.get("retainedTail", ())]
            kept = (m for one in tail or entries[start:at] for m in _pi_sent(one))
            yield Rewritten([said("user", entry["summary"]), *kept])
        elif message.get("role") == "assistant":
            yield Answer(said("assistant", message["content"]), list(_pi_sent(entry)))
        else:
            yield from _pi_sent(entry)


def _pi_sent(entry: Fields) -> Iterator[Fields]:
    match entry["message"] if entry["type"] == "message" else entry:
        case {"stopReason": "error" | "aborted"} | {"excludeFromContext": True}:
            pass
        case {"role": "toolResult", "content": content} as result:
            yield tool_result(result.get("toolCallId"), content)
        case {"role": "bashExecution", "command": command, "output": output}:
            yield said("user", f"{command}\n{output}")
        case {"role": "assistant" | "system" as role, "content": content}:
            yield said(role, content)
        case {"type": "compaction"}:
            pass
        case {"content": content} | {"summary": content}:
            yield said("user", content)


def opencode(row: Fields) -> Events:
    """It clears old tools' output as it goes, and notes the time at which it did."""
    messages, seen = row["messages"], list[Fields]()
    clearings = sorted(filter(None, (_cleared(p) for one in messages for p in one["parts"])))
    for message in messages:
        info = message["info"]
        now = (info.get("time") or {}).get("created", 0)
        if info["role"] == "assistant" and clearings and clearings[0] <= now:
            clearings = [time for time in clearings if time > now]
            yield Rewritten([m for one in seen for m in _opencode_sent(one, now)])
        yield from _opencode_sent(message, now)
        seen.append(message)
        if info.get("summary") is True and not info.get("error"):
            ids = [one["info"].get("id") for one in seen]
            asked = ids.index(info["parentID"]) if info.get("parentID") in ids else len(ids) - 1
            starts = (part.get("tail_start_id") for part in seen[asked]["parts"])
            tail = next((ids.index(start) for start in starts if start and start in ids), asked)
            seen = seen[asked:] + seen[tail:asked]
            yield Rewritten([m for one in seen for m in _opencode_sent(one, now)])


def _cleared(part: Fields) -> Any:
    return ((part.get("state") or {}).get("time") or {}).get("compacted")


def _opencode_sent(message: Fields, now: float) -> Iterator[Fields]:
    role, results = message["info"]["role"], list[Fields]()
    parts: list[Fields] = []
    closed: list[Fields] = [*message["parts"], {"type": "step-start"}]
    for part in closed:
        if part["type"] == "step-start":
            yield from (said(role, parts), *results)
            parts, results = [], []
        elif part["type"] in ("text", "reasoning") and not part.get("ignored"):
            parts.append(part)
        elif part["type"] == "compaction":
            parts.append({"text": "Sum up the work so far."})
        elif part["type"] == "tool":
            state: Fields = part["state"]
            call = part.get("callID") or part.get("id")
            name = part.get("tool") or part["name"]
            parts.append(
                {"type": "tool_use", "id": call, "name": name, "input": state.get("input")}
            )
            output = state.get("output") or state.get("content") or state.get("error")
            gone = _cleared(part) and _cleared(part) <= now
            results.append(tool_result(call, "[cleared]" if gone else output))


def opencode_2(row: Fields) -> Events:
    for message in row["messages"]:
        match message:
            case {"type": "assistant", "content": parts}:
                yield from _opencode_sent({"info": {"role": "assistant"}, "parts": parts}, 0)
            case {"type": "compaction"} if message.get("status", "completed") == "completed":
                yield Rewritten([said("user", [message["summary"], message.get("recent")])])
            case {"type": "shell", "command": command, "output": {"output": output} | output}:
                yield said("user", f"{command}\n{output}")
            case {"text": text}:
                yield said("system" if message["type"] == "system" else "user", text)


def continue_dev(row: Fields) -> Events:
    """A tool's result is kept with its call, and often again as a message."""
    answered = set()
    for item in row["history"]:
        message = item["message"]
        role, content = message["role"], message.get("content")
        if role == "user":
            context = [f"{one['content']}\n" for one in item.get("contextItems") or []]
            yield said(role, [*context, *(content if isinstance(content, list) else [content])])
        elif role == "thinking":
            yield said("assistant", None, reasoning_content=content)
        elif role == "assistant":
            thought = (item.get("reasoning") or {}).get("text")
            yield said(role, content, tool_calls=message.get("toolCalls"), reasoning=thought)
            for state in item.get("toolCallStates") or [item.get("toolCallState") or {}]:
                if output := state.get("output"):
                    answered.add(state["toolCallId"])
                    text = "\n\n".join(one["content"] for one in output)
                    yield tool_result(state["toolCallId"], text)
        elif role == "tool" and message.get("toolCallId") not in answered:
            yield tool_result(message.get("toolCallId"), content)
        if summary := item.get("conversationSummary"):
            yield Rewritten([said("system", summary)])


def cline(row: Fields) -> Events:
    """It stores every message, but sends the first two and those after the ones it has cut."""
    logged = row["messages"]
    messages = [said(one["role"], one["content"]) for one in logged]
    cuts = _cline_cuts_shown(row.get("ui_messages") or [], len(logged)) or _cline_cuts(logged)
    start = 2
    for at, message in enumerate(messages):
        if message["role"] == "assistant" and cuts.get(at, start) != start:
            start = cuts[at]
            yield Rewritten(messages[:2] + messages[start:at])
        yield message


def _cline_cuts_shown(shown: list[Fields], count: int) -> dict[int, int]:
    """For each answer, where its history resumes, from the ranges in ui_messages.json."""
    cuts: dict[int, int] = {}
    for one in reversed(shown):
        if deleted := one.get("conversationHistoryDeletedRange"):
            first = max(one.get("conversationHistoryIndex", 0) + 1, deleted[1] + 2)
            cuts[first] = max(cuts.get(first, 0), deleted[1] + 1)
    starts = accumulate((cuts.get(at, 2) for at in range(count)), max)
    return dict(enumerate(starts)) if cuts else {}


def _cline_cuts(logged: list[Fields]) -> dict[int, int]:
    """The same, estimated from the counts of prompt tokens that newer versions keep."""
    sizes = [0, *accumulate(sum(len(str(text)) for text in texts_in(one)) for one in logged)]
    tokens = {at: (one.get("metrics") or {}).get("tokens") or {} for at, one in enumerate(logged)}
    sums = {at: (one.get("prompt") or 0) + (one.get("cached") or 0) for at, one in tokens.items()}
    counts = {at: count for at, count in sums.items() if count}
    rises = [(a, b) for a, b in pairwise(counts) if counts[b] >= counts[a]]
    characters = sum(sizes[b] - sizes[a] for a, b in rises)
    if not characters:
        return {}
    per_character = sum(counts[b] - counts[a] for a, b in rises) / characters
    first = next(iter(counts))
    unlogged = max(counts[first] - sizes[first] * per_character, 0)  # its system prompt and tools

    def miss(at: int, start: int) -> float:
        return abs(unlogged + (sizes[2] + sizes[at] - sizes[start]) * per_character - counts[at])

    cuts, start = {}, 2
    for before, at in pairwise(counts):
        if counts[at] < _FALL * counts[before]:
            options = [(miss(at, i), i) for i in range(start, at) if logged[i]["role"] == "user"]
            cuts[at] = start = min(options, default=(0, start))[1]
    return cuts
