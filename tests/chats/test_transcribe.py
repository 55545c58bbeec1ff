import dataclasses
import json
import shutil
import tracemalloc

import pytest

import workbench as wb
from tests.chats import chat_files
from tests.chats.chat_files import chat, lines
from tests.models.tiny import END
from workbench.chats.template import Template
from workbench.chats.transcribe import fitting, transcribe
from workbench.chats.transcript import Transcript, in_turn
from workbench.chats.workloads import read_log
from workbench.core.errors import InputError, WorkbenchWarning
from workbench.text import stand_in


class Parrot:
    """A writer that always says the same, and has room for prompts of 200 tokens."""

    max_tokens = 40

    def __init__(self, tokenizer, says):
        self.tokenizer, self.says, self.contexts = tokenizer, says, set()

    def request(self, text, max_tokens):
        prompt = tuple(self.tokenizer.encode(text).tolist())
        if len(prompt) > 200:
            raise InputError("It is too long.")
        return Transcript(prompt, max_tokens, frozenset({END}))

    def answer(self, request, context):
        self.contexts.add(context)
        answer = (*self.tokenizer.encode(self.says).tolist(), END)
        return dataclasses.replace(request, answer=answer)


def test_a_generated_answer_is_the_next_turns_history_without_its_thought(save, bytewise):
    rows = {"turns": ["one?", "two?"]}, chat("a", "logged"), {"prompt": "long " * 50}
    log, writer = (
        read_log(save("log.jsonl", lines(*rows))),
        Parrot(bytewise, "<think>Hm</think>Yes"),
    )
    with pytest.warns(WorkbenchWarning, match="line 3: It is too long"):
        (first, second, logged), reading = transcribe(log, bytewise, writer=writer)
    assert "assistant\nYes<|im_end|>\n<|im_start|>user\ntwo?" in bytewise.decode(second.prompt)
    assert [span.kind for span in first.spans] == ["reasoning", "prose"]
    assert (second.place, logged.place) == (
        "log.jsonl, line 1, answer 2",
        "log.jsonl, line 2, answer 1",
    )
    assert (reading.conversations, reading.prompts_to_generate, reading.logged_answers) == (2, 2, 1)
    [context] = writer.contexts
    assert context >= second.context


def test_an_answer_of_one_token_is_not_scored(bytewise):
    silent = Parrot(bytewise, "")
    with pytest.raises(InputError, match="Every answer ended at its first token"):
        transcribe(read_log({"quiet": "a"}), bytewise, writer=silent)
    log = read_log({"quiet": "a", "logged": [chat("a", "b")["messages"]]})
    with pytest.warns(WorkbenchWarning, match="Left out quiet: every answer ended"):
        [kept], reading = transcribe(log, bytewise, writer=silent)
    assert kept.workload == "logged"
    assert reading.left_out == (("quiet, prompt 1, answer 1", "It ended at its first token."),)


def test_recorded_answers_need_no_tokenizer():
    transcripts, reading = transcribe(read_log("recorded"), None)
    assert (reading.recorded_answers, reading.tokenizer) == (len(transcripts), None)
    assert f"{len(transcripts)} recorded answers" in str(reading)


def test_a_server_meets_a_whole_conversation_from_each_workload_in_turn(transcripts):
    short, long = chat("a", "bc")["messages"], chat("a", "bc", "d", "ef")["messages"]
    order = in_turn(transcripts({"x": [long, short], "y": [short]}))
    assert [(one.workload, one.turn) for one in order] == [("x", 1), ("x", 2), ("y", 1), ("x", 1)]


def test_only_a_model_that_runs_has_a_context(save, transcripts):
    both = transcripts(save("log.jsonl", lines(chat("a", "bc"), chat("a" * 300, "bc"))))
    assert len(both) == 2
    with pytest.warns(WorkbenchWarning, match="line 2, answer 1: It does not fit"):
        assert fitting(both, 256, "short") == both[:1]


def test_spans_cover_the_answer(transcripts, bytewise):
    said = chat_files.MESSAGES[1] | {"content": "See:\n```py\nx = 'é'\n```\nDone."}
    [one] = transcripts({"mine": [[chat_files.MESSAGES[0], said]]})
    texts = [(kind, bytewise.decode(one.answer[a:b])) for kind, a, b in one.spans]
    assert [kind for kind, _ in texts] == ["reasoning", "prose", "code", "prose", "tool call"]
    assert texts[2][1] == "```py\nx = 'é'\n```"
    assert (one.spans[0].start, one.spans[-1].end) == (0, len(one.answer))


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    path = tmp_path_factory.mktemp("bpe") / "tokenizer.json"
    path.write_text(json.dumps(stand_in.train(b"the tide turns at noon\n\n" * 50)))
    return path


def test_long_chats_keep_their_ids(trained):
    tokenizer = wb.tokenizer(trained)
    texts = [f"the tide turns at {at} noon " * 20 + "\n" * (at % 3) for at in range(40)]
    log, reading = transcribe(read_log({"mine": [chat(*texts)["messages"]]}), tokenizer)
    for at, one in enumerate(log):
        assert one.prompt == tuple(tokenizer.encode("\n\n".join(texts[: 2 * at + 1])))
    assert "no chat template" in str(reading)


def test_a_history_that_is_rewritten_from_its_start_keeps_its_ids(save, transcripts, bytewise):
    texts = [f"é {at} " * 900 for at in range(12)]
    rows = [
        chat(*texts[:at]) | {"system": f"At {at}", "response": texts[at]} for at in range(1, 12, 2)
    ]
    path, template = save("log.jsonl", lines(*rows)), Template.of_tokenizer(bytewise)
    for one, call in zip(transcripts(path), read_log(path).entries[0].calls(), strict=True):
        assert one.prompt == tuple(bytewise.encode(template.prompt(call.given), add_special=True))


def test_the_prompts_of_a_long_chat_hold_their_history_once(transcripts):
    messages = chat(*["a tool's result " * 100, "Go on."] * 100)["messages"]
    transcripts({"warm": [messages[:2]]})
    tracemalloc.start()
    try:
        log = transcripts({"mine": [messages]})
        held, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    # Prompts of their own would take 50 times the last one's four bytes an id.
    assert held < 3 * 4 * len(log[-1].prompt)


@pytest.mark.parametrize("name", ["tokenizer_config.json", "chat_template.jinja"])
def test_a_template_beside_the_tokenizer_is_used(name, save, transcripts, trained):
    source = "{% for m in messages %}[{{ m.content }}]{% endfor %}"
    path = save(name, json.dumps({"chat_template": source}) if "json" in name else source)
    tokenizer = wb.tokenizer(shutil.copy(trained, path.parent))
    [one] = transcripts({"mine": [chat("ask", "said")["messages"]]}, tokenizer)
    assert tokenizer.decode(one.prompt) == "[ask]"


def test_a_hub_tokenizer_fetches_its_template(save, trained, monkeypatch):
    files = {
        "tokenizer.json": save(
            "models--some--model/snapshots/1/tokenizer.json", trained.read_text()
        ),
        "tokenizer_config.json": save("config", '{"chat_template": "{{ messages[-1].content }}!"}'),
    }

    def download(repository, name):
        if repository != "some/model" or name not in files:
            raise InputError("No such file.")
        return files[name]

    monkeypatch.setattr("workbench.text.hub.download", download)
    log = read_log({"mine": [chat("ask", "said")["messages"]]})
    assert transcribe(log, wb.tokenizer("some/model"))[1].template == "its chat template"
