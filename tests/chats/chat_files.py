"""One chat, with a thought, a tool call and an abandoned retry, as each program saves it."""

import html
import json

ASK, THOUGHT, RESULT, ANSWER = "When is low tide?", "Look it up.", "06:10", "At ten past six."
ARGUMENTS, RETRY = '{"port": "Skarv"}', "No idea."
CALL = {"id": "c1", "type": "function", "function": {"name": "tides", "arguments": ARGUMENTS}}
MESSAGES = [
    {"role": "user", "content": ASK},
    {"role": "assistant", "content": None, "reasoning_content": THOUGHT, "tool_calls": [CALL]},
    {"role": "tool", "content": RESULT, "tool_call_id": "c1"},
    {"role": "assistant", "content": ANSWER},
]


def lines(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def chat(*texts):
    roles = ("user", "assistant")
    return {"messages": [{"role": roles[at % 2], "content": text} for at, text in enumerate(texts)]}


def _tree(messages, retry, parent="parent"):
    """The retry is the newest node, so only the mark of the current one keeps it out."""
    nodes = [one | {"id": f"m{at}", parent: f"m{at - 1}"} for at, one in enumerate(messages)]
    return [*nodes, retry | {"id": "retry", parent: "m0"}]


def _llama_server(calls):
    messages = [
        MESSAGES[0],
        {"role": "assistant", "content": "", "reasoningContent": THOUGHT, "toolCalls": calls},
        {"role": "tool", "content": RESULT, "toolCallId": "c1"},
        MESSAGES[3],
    ]
    return _tree(messages, {"role": "assistant", "content": RETRY})


def _chatgpt():
    def node(role, recipient="all", **content):
        return {"message": {"author": {"role": role}, "recipient": recipient, "content": content}}

    messages = [
        node("user", content_type="multimodal_text", parts=[{"asset_pointer": "a"}, ASK]),
        node("assistant", content_type="thoughts", thoughts=[{"content": THOUGHT}]),
        node("assistant", content_type="reasoning_recap", content="Thought for a second"),
        node("assistant", "tides", content_type="code", text=ARGUMENTS),
        node("tool", content_type="execution_output", text=RESULT),
        node("assistant", content_type="text", parts=[ANSWER]),
    ]
    nodes = _tree(messages, node("assistant", parts=[RETRY]))
    return [{"current_node": "m5", "mapping": {one["id"]: one for one in nodes}}]


def _open_webui():
    folded = (
        f'<details type="reasoning" done="true">\n<summary>1 s</summary>\n&gt; {THOUGHT}\n'
        f'</details>\n<details type="tool_calls" id="c1" name="tides" result="{RESULT}" '
        f'arguments="{html.escape(json.dumps(ARGUMENTS))}">\n</details>\n{ANSWER}'
    )
    answer, retry = ({"role": "assistant", "content": text} for text in (folded, RETRY))
    nodes = {one["id"]: one for one in _tree([MESSAGES[0], answer], retry, "parentId")}
    return [{"chat": {"history": {"currentId": "m1", "messages": nodes}}}]


def _lm_studio():
    def block(**part):
        return {"type": "contentBlock", "content": [part]}

    steps = [
        block(type="text", text="<think>", isStructural=True),
        block(type="text", text=THOUGHT) | {"style": {"type": "thinking"}},
        block(type="toolCallRequest", callId=1, name="tides", parameters=json.loads(ARGUMENTS)),
        {"type": "toolStatus"},
        block(type="toolCallResult", callId=1, content=RESULT),
        block(type="text", text=ANSWER),
    ]
    versions = [{"role": "assistant", "steps": one} for one in ([block(text=RETRY)], steps)]
    asked = {"versions": [{"role": "user", "content": [{"type": "text", "text": ASK}]}]}
    return {"messages": [asked, {"versions": versions, "currentlySelected": 1}]}


_SHAREGPT = [
    {"from": "Human", "value": ASK},
    {"from": "gpt", "value": f"<think>\n{THOUGHT}\n</think>"},
    {"from": "function_call", "value": json.dumps(CALL["function"])},
    {"from": "observation", "value": RESULT},
    {"from": "gpt", "value": ANSWER},
]
_REPLY = {"choices": [{"message": MESSAGES[3]}]}
FILES = {
    "openai.jsonl": lines({"messages": MESSAGES}),
    "renamed.txt": lines({"messages": MESSAGES}),
    "bare.json": json.dumps(MESSAGES, indent=1),
    "proxy.jsonl": lines({"request": {"messages": MESSAGES[:3]}, "response": _REPLY}),
    "sharegpt.json": json.dumps([{"conversations": _SHAREGPT}], indent=1),
    "agent.traj": json.dumps({"trajectory": [], "history": MESSAGES}),
    "llama-old.json": lines(
        {"conv": {"currNode": "m3"}, "messages": _llama_server(json.dumps([CALL]))}
    ),
    "llama.jsonl": lines(
        {"type": "session", "currNode": "m3"},
        *({"type": "message", "message": one} for one in _llama_server([CALL])),
    ),
    "conversations.json": json.dumps(_chatgpt(), indent=1),
    "open-webui.json": json.dumps(_open_webui()),
    "lm-studio.conversation.json": json.dumps(_lm_studio()),
}
