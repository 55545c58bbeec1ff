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
_THINKS = {"type": "thinking", "thinking": THOUGHT}
USES = {"type": "tool_use", "id": "c1", "name": "tides", "input": json.loads(ARGUMENTS)}
RETURNS = {
    "type": "tool_result",
    "tool_use_id": "c1",
    "content": [{"type": "text", "text": RESULT}],
}
ITEMS = [
    {"type": "message", "role": "user", "content": [{"type": "input_text", "text": ASK}]},
    {"type": "reasoning", "summary": [], "content": [{"type": "reasoning_text", "text": THOUGHT}]},
    {"type": "function_call", "call_id": "c1", **CALL["function"]},
    {"type": "function_call_output", "call_id": "c1", "output": RESULT},
    {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": ANSWER}]},
]


def text(words):
    return {"type": "text", "text": words}


def claude_line(uuid, parent, role, content, answer=None, **more):
    message = {"role": role, "content": content, "id": answer}
    return {"type": role, "uuid": uuid, "parentUuid": parent, "message": message, **more}


def codex_lines(*items):
    rows = [one if "payload" in one else {"type": "response_item", "payload": one} for one in items]
    return lines({"type": "session_meta", "payload": {"cwd": "/"}}, *rows)


def pi_lines(*entries):
    rows = [{"type": "message", "message": one} if "role" in one else one for one in entries]
    linked = ({"id": f"e{at}", "parentId": f"e{at - 1}"} | one for at, one in enumerate(rows))
    return lines({"type": "session", "version": 3, "id": "s", "cwd": "/"}, *linked)


def opencode_message(number, role, *parts, **info):
    info |= {"id": f"msg_{number}", "role": role, "time": {"created": number}}
    return {"info": info, "parts": list(parts)}


def opencode_tool(**times):
    state = {"status": "completed", "input": USES["input"], "output": RESULT, "time": times}
    return {"type": "tool", "tool": "tides", "callID": "c1", "state": state}


def events(*chunks):
    return "".join(f"data: {json.dumps(one)}\r\n\r\n" for one in chunks) + "data: [DONE]\r\n"


def _openai_streams():
    def deltas(*each):
        return events(*({"choices": [{"index": 0, "delta": one}]} for one in each), {"choices": []})

    opening = {"index": 0, "id": "c1", "function": {"name": "tides", "arguments": ARGUMENTS[:5]}}
    rest = {"index": 0, "function": {"arguments": ARGUMENTS[5:]}}
    first = deltas(
        {"role": "assistant", "content": None},
        *({"reasoning_content": piece} for piece in (THOUGHT[:4], THOUGHT[4:])),
        *({"tool_calls": [one]} for one in (opening, rest)),
    )
    return lines(
        {"request": {"body": json.dumps({"messages": MESSAGES[:1]})}, "response": first},
        {"request": {"messages": MESSAGES[:3]}, "response": {"status_code": 503, "body": "Busy"}},
        {"request": {"messages": MESSAGES[:3]}, "response": {"body": deltas({"content": ANSWER})}},
    )


def _anthropic_streams():
    def block(index, start, *deltas):
        yield {"type": "content_block_start", "index": index, "content_block": start}
        yield from ({"type": "content_block_delta", "index": index, "delta": one} for one in deltas)

    first = events(
        *block(0, _THINKS | {"thinking": ""}, {"thinking": THOUGHT}, {"signature": "x"}),
        *block(1, USES | {"input": {}}, *({"partial_json": one} for one in ARGUMENTS)),
    )
    later = [{"role": "assistant", "content": [USES]}, {"role": "user", "content": [RETURNS]}]
    second = events(*block(0, text(""), {"text": ANSWER}))
    return lines(
        {"request": {"messages": MESSAGES[:1]}, "response": {"input_tokens": 9}},
        {"request": {"messages": MESSAGES[:1]}, "response": {"body_raw": first}},
        {"request": {"messages": MESSAGES[:1] + later}, "response": {"body_raw": second}},
    )


def _continue():
    state = {"toolCallId": "c1", "output": [{"name": "Tides", "content": RESULT}]}
    items = [
        {"message": {"role": "user", "content": [text(ASK)]}},
        {"message": {"role": "thinking", "content": THOUGHT}},
        {"message": {"role": "assistant", "toolCalls": [CALL]}, "toolCallStates": [state]},
        {"message": {"role": "tool", "content": RESULT, "toolCallId": "c1"}},
        {"message": MESSAGES[3]},
    ]
    return {"sessionId": "s", "history": [one | {"contextItems": []} for one in items]}


def _claude_ai():
    messages = [
        {"sender": "human", "text": ASK, "content": []},
        {"sender": "assistant", "text": ANSWER, "content": [_THINKS, USES, RETURNS, text(ANSWER)]},
    ]
    nodes = _tree(messages, {"sender": "assistant", "text": RETRY}, "parent_message_uuid")
    listed = [one | {"uuid": one["id"]} for one in nodes]
    return [{"current_leaf_message_uuid": "m1", "chat_messages": listed}]


def _llm():
    row = {"conversation_id": "a", "prompt": "", "response": "", "system": None}
    calls = [{"id": 1, "tool_call_id": "c1", "name": "tides", "arguments": USES["input"]}]
    results = [{"tool_call_id": "c1", "output": RESULT}]
    return [
        row | {"datetime_utc": "2", "tool_results": results, "response": ANSWER},
        row | {"datetime_utc": "1", "prompt": ASK, "reasoning": THOUGHT, "tool_calls": calls},
    ]


OPENCODE = [
    opencode_message(1, "user", text(ASK), text(RETRY) | {"ignored": True}),
    opencode_message(
        2,
        "assistant",
        {"type": "step-start"},
        text(THOUGHT) | {"type": "reasoning"},
        opencode_tool(),
    ),
    opencode_message(3, "assistant", text(ANSWER), {"type": "step-finish"}),
]
_STATE = {"status": "completed", "input": USES["input"], "content": [text(RESULT)]}
OPENCODE_2 = [
    {"type": "user", "text": ASK},
    {"type": "model-switched"},
    {
        "type": "assistant",
        "content": [
            {"type": "reasoning", "text": THOUGHT},
            {"type": "tool", "id": "c1", "name": "tides", "state": _STATE},
        ],
    },
    {"type": "assistant", "content": [text(ANSWER)]},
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
    "claude-code.jsonl": lines(
        {"type": "file-history-snapshot"},
        claude_line("u", None, "user", ASK),
        claude_line("x", "u", "assistant", [text(RETRY)], "m0"),
        claude_line("a", "u", "assistant", [_THINKS], "m1"),
        claude_line("b", "a", "assistant", [USES], "m1"),
        claude_line("r", "b", "user", [RETURNS], toolUseResult=RETRY),
        claude_line("e", "r", "assistant", [text(RETRY)], "m2", isApiErrorMessage=True),
        {"type": "a-later-invention"},
        claude_line("c", "e", "assistant", [text(ANSWER)], "m3"),
    ),
    "rollout.jsonl": codex_lines(
        {"role": "user", "content": RETRY},
        {"type": "event_msg", "payload": {"type": "thread_rolled_back", "num_turns": 1}},
        *ITEMS,
        {"type": "event_msg", "payload": {"type": "agent_message", "message": ANSWER}},
        {"type": "ghost_snapshot"},
    ),
    "pi.jsonl": pi_lines(
        MESSAGES[0],
        {"role": "assistant", "content": [text(RETRY)]},
        {"type": "model_change", "parentId": "e0"},
        {"role": "assistant", "content": [_THINKS, USES | {"type": "toolCall"}]},
        {"role": "toolResult", "toolCallId": "c1", "content": [text(RESULT)]},
        {"role": "assistant", "content": [], "stopReason": "error"},
        MESSAGES[3],
    ),
    "opencode.json": json.dumps({"info": {}, "messages": OPENCODE}, indent=1),
    "opencode-2.json": json.dumps({"info": {}, "messages": OPENCODE_2}),
    "continue.json": json.dumps(_continue(), indent=1),
    "claude-ai.json": json.dumps(_claude_ai()),
    "llm.json": json.dumps(_llm(), indent=1),
    "api_conversation_history.json": json.dumps(
        [
            {"role": "user", "content": [text(ASK)]},
            {"role": "assistant", "content": [_THINKS, USES], "modelInfo": {}},
            {"role": "user", "content": [RETURNS]},
            MESSAGES[3],
        ]
    ),
    "items.jsonl": lines(*ITEMS),
    "responses.jsonl": lines(
        {"request": {"input": ASK}, "response": {"id": "r1", "output": ITEMS[1:3]}},
        {
            "request": {"input": ITEMS[3:4], "previous_response_id": "r1"},
            "response": events({"type": "response.completed", "response": {"output": ITEMS[4:]}}),
        },
    ),
    "openai-streams.jsonl": _openai_streams(),
    "anthropic-streams.jsonl": _anthropic_streams(),
}
