"""The prompts of a conversation's calls, without rendering all of its history for each.

A template rewrites only the end of a history when messages are added. So that end is rendered
with and without them, and the difference is spliced onto the last prompt. A template that does
otherwise, as by numbering its calls, shows that on a made-up conversation, and renders it all.
"""

import functools
from collections.abc import Iterable, Iterator

from workbench.chats.conversation import Call, Conversation, Message
from workbench.chats.sequences import SYSTEM_ROLES
from workbench.chats.template import Template
from workbench.core.errors import InputError

# With fewer messages than this, one whole rendering is as quick as two short ones.
_WORTH_SPLICING = 12


def prompts(template: Template, calls: Iterable[Call], thinking: bool) -> Iterator[str]:
    last, text = None, ""
    for call in calls:
        if last and last.length >= _WORTH_SPLICING and _can_splice(template, thinking):
            text = _spliced(template, text, last, call, thinking)
        else:
            text = ""
        last, text = call, text or template.prompt(call.given, call.tools, thinking=thinking)
        yield text


def shared_length(first: str, second: str) -> int:
    """Of their common start. By halving, since comparing slices is far quicker than a loop."""
    low, high = 0, min(len(first), len(second))
    while low < high:
        middle = (low + high + 1) // 2
        if first[low:middle] == second[low:middle]:
            low = middle
        else:
            high = middle - 1
    return low


def _spliced(template: Template, text: str, last: Call, call: Call, thinking: bool) -> str:
    """Empty unless `call` only adds to `last`, whose prompt is `text`."""
    history = last.given
    if call.tools != last.tools or call.given[: last.length] != history:
        return ""
    added = call.context[last.length : call.length]
    if any(one["role"] in SYSTEM_ROLES for one in added):  # Some templates move these to the top.
        return ""
    end = _end_of(history, added)
    try:
        old, new = (
            template.prompt(one, call.tools, thinking=thinking) for one in (end, end + added)
        )
    except InputError:
        return ""
    same = shared_length(old, new)
    return text.removesuffix(old[same:]) + new[same:] if text.endswith(old[same:]) else ""


def _end_of(history: list[Message], added: list[Message]) -> list[Message]:
    """What `added` may change: templates drop the reasoning of a turn once it is over."""

    def is_final(message: Message) -> bool:
        return message["role"] == "assistant" and not message.get("tool_calls")

    def last(role: str, before: int) -> int:
        return next((at for at in reversed(range(before)) if history[at]["role"] == role), 0)

    head = next((at for at, one in enumerate(history) if one["role"] not in SYSTEM_ROLES), 0)
    start = last("user", len(history))
    if any(map(is_final, added)):
        while start > head and not is_final(history[start - 1]):
            start = last("user", start)
    start = max(start, head)
    if any(is_final(one) or one["role"] == "user" for one in added):
        return history[:head] + history[start:]
    latest = max(last("assistant", len(history)), start + 1)
    return history[:head] + history[start : start + 1] + history[latest:]


@functools.lru_cache(maxsize=8)
def _can_splice(template: Template, thinking: bool) -> bool:
    """s is the system, u the user, a an answer, c one that calls a tool, and t the result."""
    roles = {"s": "system", "u": "user", "a": "assistant", "c": "assistant", "t": "tool"}
    messages: list[Message] = []
    for at, letter in enumerate("suauctctctauctctuctctauaua"):
        messages.append({"role": roles[letter], "content": f"text {at}"})
        if thinking and letter in "ac":
            messages[-1]["reasoning_content"] = f"thought {at}"
        if letter == "c":
            function = {"name": "look", "arguments": f'{{"at": {at}}}'}
            messages[-1]["tool_calls"] = [
                {"id": f"c{at}", "type": "function", "function": function}
            ]
        if letter == "t":
            messages[-1]["tool_call_id"] = f"c{at - 1}"
    schema = {"type": "object", "properties": {"at": {"type": "integer", "description": "Where."}}}
    tool = {"name": "look", "description": "Looks.", "parameters": schema}
    calls = list(Conversation(messages, tools=[{"type": "function", "function": tool}]).calls())
    try:
        whole = [template.prompt(one.given, one.tools, thinking=thinking) for one in calls]
    except InputError:
        return False
    steps = zip(whole, whole[1:], calls, calls[1:], strict=False)
    return all(
        _spliced(template, text, last, call, thinking) in ("", wanted)
        for text, wanted, last, call in steps
    )
