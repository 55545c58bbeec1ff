"""Rearranges messages for a template that refuses their order. No text is lost."""

from workbench.chats.conversation import Message

SYSTEM_ROLES = ("system", "developer")


def with_one_system(messages: list[Message]) -> list[Message]:
    """Those at the start become one, and any later is the user's."""
    arranged: list[Message] = []
    for message in messages:
        if message["role"] not in SYSTEM_ROLES or not arranged:
            arranged.append(message)
        elif arranged[-1]["role"] in SYSTEM_ROLES:
            arranged[-1] = _joined(arranged[-1], message)
        else:
            arranged.append(message | {"role": "user"})
    return arranged


def without_system(messages: list[Message]) -> list[Message]:
    system, *rest = messages
    if system["role"] != "system" or not rest:
        return messages
    if rest[0]["role"] != "user":
        return [system | {"role": "user"}, *rest]
    return [rest[0] | {"content": f"{system['content']}\n{rest[0]['content']}"}, *rest[1:]]


def one_call_each(answer: Message) -> list[Message]:
    first, *rest = answer["tool_calls"]
    later = ({"role": "assistant", "content": "", "tool_calls": [call]} for call in rest)
    return [answer | {"tool_calls": [first]}, *later]


def without_parallel_calls(messages: list[Message]) -> list[Message]:
    """Each call is made after the result of the one before."""
    arranged: list[Message] = []
    waiting: list[Message] = []
    for message in messages:
        if message["role"] != "tool":
            arranged += waiting
            waiting = one_call_each(message) if message.get("tool_calls") else [message]
            arranged.append(waiting.pop(0))
            continue
        if waiting and arranged[-1]["role"] == "tool":
            arranged.append(waiting.pop(0))
        arranged.append(message)
    return arranged + waiting


def alternating(messages: list[Message]) -> list[Message]:
    """The user speaks first and in turn. What they say while tools run joins a tool's result."""
    arranged: list[Message] = []
    for message in messages:
        role = message["role"]
        last: Message = arranged[-1] if arranged else {"role": "system"}
        if role == "user" and last.get("tool_calls"):
            arranged.append(message | {"role": "tool", "tool_call_id": last["tool_calls"][0]["id"]})
        elif role == "user" and last["role"] in ("user", "tool"):
            arranged[-1] = _joined(last, message)
        elif role == last["role"] == "assistant" and not last.get("tool_calls"):
            arranged[-1] = message | {"content": _joined(last, message)["content"]}
        elif role in ("assistant", "tool") and last["role"] in SYSTEM_ROLES:
            arranged += [{"role": "user", "content": "Begin."}, message]
        else:
            arranged.append(message)
    return arranged


def _joined(first: Message, second: Message) -> Message:
    return first | {"content": f"{first['content']}\n\n{second['content']}"}
