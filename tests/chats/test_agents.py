"""Each program's history as the model saw it, and the folder in which the program keeps it."""

import json
import sqlite3
from contextlib import closing

import pytest

from tests.chats import chat_files as logs
from tests.chats.chat_files import FILES, chat, claude_line, lines, text
from workbench.chats.workloads import read_log
from workbench.core.errors import InputError

Q1, A1, Q2, A2, Q3, A3 = TALK = chat("q1", "a1", "q2", "a2", "q3", "a3")["messages"]
BEFORE = [(["q1"], "a1"), (["q1", "a1", "q2"], "a2")]


def _claude_code():
    said = [claude_line(f"{at}", at and f"{at - 1}", *one.values()) for at, one in enumerate(TALK)]
    kept = {"preservedSegment": {"headUuid": "2", "tailUuid": "3", "anchorUuid": "s"}}
    boundary = {"type": "system", "subtype": "compact_boundary", "compactMetadata": kept}
    summary = claude_line("s", "b", "user", "sum", isCompactSummary=True)
    return lines(*said[:4], boundary | {"uuid": "b", "parentUuid": None}, summary, *said[4:])


def _llama_server():
    summary = {"type": "compaction", "role": "user", "content": "sum", "kept": 2}
    nodes = [Q1, A1, summary | {"content": ""}, Q2, A2, summary, Q3, A3]
    return lines({"type": "session"}, *({"type": "message", "message": one} for one in nodes))


_HISTORY = [{"role": "user", "content": "sum"}, Q2, A2]
COMPACTED = {
    "Claude Code": _claude_code(),
    "llama-server": _llama_server(),
    "Codex": logs.codex_lines(
        *TALK[:4], {"type": "compacted", "payload": {"replacement_history": _HISTORY}}, Q3, A3
    ),
    "pi": logs.pi_lines(
        *TALK[:4], {"type": "compaction", "summary": "sum", "firstKeptEntryId": "e2"}, Q3, A3
    ),
    "pi with its tail": logs.pi_lines(
        *TALK[:4], {"type": "compaction", "summary": "sum", "retainedTail": [Q2, A2]}, Q3, A3
    ),
}


@pytest.mark.parametrize("program", COMPACTED)
def test_after_a_compaction_the_model_saw_the_summary_and_what_was_kept(program, save, calls):
    found = calls(save("log.jsonl", COMPACTED[program]))
    assert found == [*BEFORE, (["sum", "q2", "a2", "q3"], "a3")]


def test_continue_puts_its_summary_and_context_in_the_prompt(save, calls):
    items = [{"message": one, "contextItems": []} for one in TALK]
    items[3]["conversationSummary"], items[4]["contextItems"] = "sum", [{"content": "file"}]
    found = calls(save("s.json", json.dumps({"history": items})))
    assert found == [*BEFORE, (["sum", "file\nq3"], "a3")]


def test_opencode_clears_results_and_compacts(save, calls):
    message = logs.opencode_message
    messages = [
        message(1, "user", text("q1")),
        message(2, "assistant", text("a1"), logs.opencode_tool(compacted=4)),
        message(3, "assistant", text("a2")),
        message(5, "user", text("q3")),
        message(6, "assistant", text("a3")),
        message(7, "user", {"type": "compaction", "tail_start_id": "msg_5"}),
        message(8, "assistant", text("sum"), summary=True, parentID="msg_7"),
        message(9, "user", text("q4")),
        message(10, "assistant", text("a4")),
    ]
    found = calls(save("s.json", json.dumps({"info": {}, "messages": messages})))
    assert [said for _, said in found] == ["a1", "a2", "a3", "sum", "a4"]
    assert (logs.RESULT in found[1][0], logs.RESULT in found[2][0]) == (True, False)
    assert found[4][0][1:] == ["sum", "q3", "a3", "q4"]


def test_claude_codes_parallel_calls_are_one_answer_with_every_result(save):
    def use(name):
        return [logs.USES | {"id": name}]

    def result(name):
        return [logs.RETURNS | {"tool_use_id": name, "content": name}]

    rows = [
        claude_line("u", None, "user", "q"),
        claude_line("a", "u", "assistant", use("one"), "m1"),
        claude_line("ra", "a", "user", result("one")),
        claude_line("b", "a", "assistant", use("two"), "m1"),
        claude_line("side", None, "user", "A subagent's task", isSidechain=True),
        claude_line("done", "side", "assistant", [text("Done.")], "m2", isSidechain=True),
        claude_line("rb", "b", "user", result("two")),
        claude_line("c", "rb", "assistant", [text("Both.")], "m3"),
    ]
    main, side = read_log(save("s.jsonl", lines(*rows))).conversations
    first, second = main.calls()
    assert [call["id"] for call in first.answer["tool_calls"]] == ["one", "two"]
    assert [one["content"] for one in second.given] == ["q", "", "one", "two"]
    assert [call.answer["content"] for call in side.calls()] == ["Done."]


@pytest.mark.parametrize("told_by", ["ranges", "counts"])
def test_cline_sends_its_first_exchange_and_what_it_has_not_cut(told_by, save, calls):
    texts = [f"{at:02}" * 200 for at in range(20)]
    messages, start = chat(*texts)["messages"], dict.fromkeys(range(13, 20), 8)
    wanted = [
        (texts[:at] if at < 13 else texts[:2] + texts[8:at], texts[at]) for at in range(1, 20, 2)
    ]
    for at, (given, _) in zip(range(1, 20, 2), wanted, strict=True):
        count = {"tokens": {"prompt": 300 + 100 * len(given)}} if told_by == "counts" else None
        messages[at]["metrics"] = count
    if told_by == "ranges":
        keys = "conversationHistoryIndex", "conversationHistoryDeletedRange"
        shown = [dict(zip(keys, (at - 1, [2, to - 1]), strict=True)) for at, to in start.items()]
        save("tasks/1/ui_messages.json", json.dumps(shown))
    path = save("tasks/1/api_conversation_history.json", json.dumps(messages))
    assert calls(path) == calls(path.parent) == calls(path.parent.parent) == wanted


def test_sillytavern_scores_the_swipe_on_screen_and_keeps_reasoning_to_itself(save):
    rows = [
        {"user_name": "unused", "character_name": "unused", "chat_metadata": {}},
        {"is_user": False, "mes": "Welcome."},
        {"is_user": True, "mes": "q1"},
        {"is_user": False, "mes": "a1", "swipes": ["no", "a1"], "extra": {"reasoning": "Hm."}},
        {"is_user": False, "is_system": True, "mes": "A note for the screen."},
        {"is_user": False, "mes": "Another character."},
    ]
    [talk] = read_log(save("chat.jsonl", lines(*rows))).conversations
    first, second = talk.calls()
    assert (first.answer["content"], first.answer["reasoning_content"]) == ("a1", "Hm.")
    assert second.given == [{"role": "assistant", "content": "Welcome."}, Q1, A1]


def test_llms_conversations_are_told_apart(save, calls):
    turns = [("a", "q1", "a1"), ("b", "other", "no"), ("a", "q2", "a2")]
    keys = "conversation_id", "prompt", "response"
    rows = [dict(zip(keys, one, strict=True), datetime_utc=f"{at}") for at, one in enumerate(turns)]
    assert calls(save("logs.json", json.dumps(rows))) == [*BEFORE, (["other"], "no")]


@pytest.mark.parametrize("prompt", ["Why?", "A file.\nWhy?"], ids=["before 0.32", "since"])
def test_llms_fragments_are_in_the_prompt_once(prompt, save, calls):
    row = {"conversation_id": "a", "datetime_utc": "1", "prompt": prompt, "response": "So."}
    path = save("logs.json", json.dumps([row | {"prompt_fragments": [{"content": "A file."}]}]))
    assert calls(path) == [(["A file.\nWhy?"], "So.")]


SESSION = "0a1b2c3d-0000-4000-8000-000000000000"
FOLDERS = {
    "claude-code.jsonl": f"projects/-work/{SESSION}.jsonl",
    "rollout.jsonl": "sessions/2026/05/04/rollout-1.jsonl",
    "pi.jsonl": "agent/sessions/--work--/1.jsonl",
    "continue.json": f"sessions/{SESSION}.json",
}


@pytest.mark.parametrize("name", FOLDERS)
@pytest.mark.filterwarnings("error")
def test_a_programs_folder_gives_its_sessions_and_nothing_else(name, save, transcripts):
    save(f".tool/{FOLDERS[name]}", FILES[name])
    save(f".tool/{FOLDERS[name]}".replace("0a1b", "fa1b").replace("1.j", "2.j"), FILES[name])
    save(".tool/AGENTS.md", "Be careful.")
    save(".tool/history.jsonl", lines({"prompt": "typed"}))
    save(".tool/telemetry/events.jsonl", lines({"prompt": "typed"}))
    folder = save(".tool/auth.json", '{"user": "name"}').parent
    alone = transcripts(save("clean.jsonl", FILES["openai.jsonl"]))
    assert [one.prompt for one in transcripts(folder)] == [one.prompt for one in alone]
    assert "Its answers are all in another session." in dict(read_log(folder).left_out).values()


def database(path, **tables):
    path.parent.mkdir(exist_ok=True)
    with closing(sqlite3.connect(path)) as opened, opened:
        for name, rows in tables.items():
            opened.execute(f"create table {name} ({', '.join(rows[0])})")
            marks = ", ".join(f":{key}" for key in rows[0])
            opened.executemany(f"insert into {name} values ({marks})", rows)
    return path.parent


def _row(at, data, **more):
    return {
        "id": f"msg_{at}",
        "session_id": "ses_1",
        "time_created": at,
        "data": json.dumps(data),
        **more,
    }


def test_opencodes_three_stores(save, tmp_path, calls):
    infos = [one["info"] for one in logs.OPENCODE]
    parts = [(one["info"]["id"], part) for one in logs.OPENCODE for part in one["parts"]]
    first = database(
        tmp_path / "first/opencode.db",
        message=[_row(at, info) for at, info in enumerate(infos, 1)],
        part=[_row(at, part, message_id=owner) for at, (owner, part) in enumerate(parts)],
    )
    rows = [_row(0, one, type=one["type"], seq=at) for at, one in enumerate(logs.OPENCODE_2)]
    second = database(tmp_path / "second/opencode.db", session_message=rows[::-1])
    save("old/storage/session/global/ses_1.json", "{}")
    for info in infos:
        save(f"old/storage/message/ses_1/{info['id']}.json", json.dumps(info))
    for at, (owner, part) in enumerate(parts):
        save(f"old/storage/part/{owner}/prt_{at}.json", json.dumps(part))
    wanted = calls(save("clean.jsonl", FILES["openai.jsonl"]))
    assert calls(first) == calls(second) == calls(tmp_path / "old") == wanted


def test_llms_database_in_both_of_its_forms(tmp_path, calls):
    old = {
        "id": "0",
        "conversation_id": "c",
        "datetime_utc": "",
        "prompt": "old",
        "response": "yes",
    }
    parts = [
        {
            "message_hash": f"{at}",
            "position": 0,
            "type": "text",
            "text": one["content"],
            "payload": None,
        }
        for at, one in enumerate(TALK)
    ]
    parts[0] |= {"text": None, "payload": '{"text_ref": [{"fragment": 1}, {"literal": "1"}]}'}
    folder = database(
        tmp_path / "llm/logs.db",
        conversations=[{"id": "c"}],
        responses=[old],
        fragments=[{"id": 1, "content": "q"}],
        messages=[
            {"hash": f"{at}", "parent_hash": at and f"{at - 1}", "role": one["role"]}
            for at, one in enumerate(TALK)
        ],
        parts=parts,
        turns=[{"id": at, "tip_message_hash": at} for at in "13"],
    )
    assert calls(folder) == [(["old"], "yes"), *BEFORE]


def test_another_programs_database_is_named(tmp_path):
    database(tmp_path / "notes.db", notes=[{"id": 1}])
    with pytest.raises(InputError, match="neither opencode's nor llm's"):
        read_log(tmp_path / "notes.db")
