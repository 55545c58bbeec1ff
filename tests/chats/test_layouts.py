import bz2
import json
import zipfile

import polars as pl
import pytest

import workbench as wb
from tests.chats.chat_files import ANSWER, ARGUMENTS, ASK, FILES, RETRY, THOUGHT, chat, lines
from workbench.chats import layouts, log_files
from workbench.chats.template import Template
from workbench.chats.transcribe import transcribe
from workbench.chats.workloads import read_log
from workbench.core.errors import InputError, WorkbenchWarning


@pytest.mark.parametrize("name", FILES)
def test_every_layout_gives_the_same_transcripts(name, save, transcripts, answers):
    path, clean = save(name, FILES[name]), save("clean.jsonl", FILES["openai.jsonl"])
    assert [one.prompt for one in transcripts(path)] == [one.prompt for one in transcripts(clean)]
    call = f'<tool_call>\n{{"name": "tides", "arguments": {ARGUMENTS}}}\n</tool_call>'
    thought = f"<think>\n{THOUGHT}\n</think>\n\n"
    assert answers(path) == [f"{thought}{call}<|im_end|>", f"{ANSWER}<|im_end|>"]


@pytest.mark.parametrize("name", FILES)
def test_a_corpus_holds_the_messages_and_not_the_keys(name, save, bytewise):
    text = bytewise.decode(wb.corpus(save(name, FILES[name]), tokenizer=bytewise).tokens())
    assert text.startswith(f"{ASK}\n")
    assert ANSWER in text
    assert RETRY not in text
    assert "role" not in text


def test_an_unknown_layout_is_not_counted_unannounced(save, bytewise):
    with pytest.warns(WorkbenchWarning, match="odd.json as raw text"):
        wb.corpus(save("odd.json", '{"a": {"b": 1}}'), tokenizer=bytewise)


@pytest.mark.parametrize("name", ["llama.jsonl", "conversations.json"])
def test_a_zipped_export(name, tmp_path, answers):
    with zipfile.ZipFile(tmp_path / "export.zip", "w") as archive:
        archive.writestr(name, FILES[name])
        archive.writestr(f"__MACOSX/._{name}", b"\0\xff")
        archive.writestr("chat.html", "<p>")
    assert len(answers(tmp_path / "export.zip")) == 2


def test_pairs_as_json_csv_and_parquet(save, tmp_path, answers):
    pl.DataFrame({"Question": ["a"], "answer": ['b, "c"\nd']}).write_parquet(tmp_path / "p.parquet")
    for path in (
        tmp_path / "p.parquet",
        save("p.json", json.dumps([{"instruction": "a", "input": "", "output": 'b, "c"\nd'}])),
        save("p.csv", 'sep=;\nid;Prompt;Response\n1;a;"b, ""c""\nd"\n;;\n'),
        save("titled.csv", 'Tides, May;;\n;;\nn;prompt;answer\n1;a;"b, ""c""\nd"\n'),
        save("named.csv", 'prompt,Model answer,expected_answer\na,"b, ""c""\nd",e\n'),
        save("p.txt", 'prompt\tcompletion\na\t"b, ""c""\nd"'),
    ):
        assert answers(path) == ['b, "c"\nd<|im_end|>']


def test_fastchat_answers_find_their_questions(save, transcripts):
    answer = lines({"question_id": 7, "choices": [{"turns": ["one", "two"]}]})
    right = lines({"question_id": 7, "category": "math", "turns": ["first?", "second?"]})
    save("flat/other-question.jsonl", right.replace("first", "wrong"))
    save("bench/question.jsonl", right)
    apart = [save("x/a/q.jsonl", right), save("y/b/mine.jsonl", answer)]
    save("flat/mine-question.jsonl", right)
    nested = save("bench/model_answer/mine.jsonl", answer)
    expected = transcripts({"mine": [chat("first?", "one", "second?", "two")["messages"]]})
    for source in (save("flat/mine.jsonl", answer), nested, nested.parent.parent, apart):
        assert transcripts(source) == expected
    with pytest.raises(InputError, match="without their questions"):
        transcripts(apart[1])


def test_spec_bench_comes_as_its_tasks(save):
    rows = [{"category": name, "turns": ["a"]} for name in ("writing", "math", "qa", "rag")]
    loaded = read_log(save("question.jsonl", lines(*rows)))
    assert [one.workload for one in loaded.entries] == ["mt_bench", "mt_bench", "qa", "rag"]


def test_bad_conversations_are_named_and_the_rest_are_read(save, bytewise):
    good = lines(chat("a", "half \ud83d", "Thanks!"))
    bad = '{"messages": [{"role": "user", "content": "cut\n' + good
    bad += lines({"mapping": {"a": 1}}, {"odd": 1}, {"prompt": "unanswered"})
    with pytest.warns(WorkbenchWarning, match="log.jsonl, line 2: It is not JSON"):
        _, reading = transcribe(read_log(save("log.jsonl", good + bad + good)), bytewise)
    assert (reading.conversations, reading.logged_answers, reading.prompts_to_generate) == (3, 3, 0)
    assert [one["place"][-1] for one in reading.as_json()["left_out"]] == ["2", "4", "5", "6"]
    assert str(reading).startswith("Read 3 conversations: 3 logged answers, 0 prompts")


@pytest.mark.parametrize(
    ("name", "text", "found"),
    [
        ("t.csv", "city,rain\nOslo,3\n", "Found: city, rain"),
        ("t.txt", lines({"city": "Oslo"}) * 200, "holds no chats.*Found: city"),
        (
            "t.txt",
            "09:00:01 srv  update: all slots are idle\nslot launch: id 0",
            "no chats.*console",
        ),
        ("t.md", "# Tides\n\n## User\nWhen?\n\n## Assistant\nSoon.", "no chats.*saved as text"),
        ("t.pdf", "%PDF-1.7\n\xe2", "is a PDF file, and holds no chats"),
        ("t.gguf", "GGUF\3\0\0\0", "is a GGUF model, and holds no chats"),
        ("t.jsonl", "GIF89a\1\0", "is an image"),
        ("t.jsonl", "", "is empty, so it holds no chats"),
        ("t.csv", "prompt,answer_a,answer_b\nx,y,z", "Rename the one of answer_a, answer_b"),
        ("t.yaml", "- prompt: a", "structured data"),
        (
            "t.jsonl",
            lines({"messages": [chat("a")["messages"][0], {"role": "Al", "text": "b"}]}),
            "role is none of",
        ),
    ],
    ids=range(11),
)
def test_a_file_without_chats_is_refused_with_its_cause(save, name, text, found):
    with pytest.raises(InputError, match=found):
        read_log(save(name, text))


def test_size_is_limited_before_tokenising(save, tmp_path, monkeypatch):
    (tmp_path / "big.bz2").write_bytes(bz2.compress(b"a " * layouts.MOST_CHARACTERS))
    with pytest.raises(InputError, match="over 4,000,000 characters"):
        read_log(tmp_path / "big.bz2")
    monkeypatch.setattr(log_files, "MOST_IN_ALL", 10)
    with pytest.raises(InputError, match="past 10 characters"):
        read_log(save("log.jsonl", lines(chat("abc", "def")) * 2))


def test_bare_messages_are_one_chat_unless_a_line_holds_several(save):
    messages = chat("a", "b", "c", "d")["messages"]
    [whole] = read_log(save("apart.jsonl", lines(*messages))).entries
    assert whole.messages == messages
    halves = read_log(save("together.jsonl", lines(messages[:2], messages[2:]))).entries
    assert [one.messages for one in halves] == [messages[:2], messages[2:]]


def test_a_prompt_may_open_with_an_object(save):
    text = '{"city": "Oslo"}\nWhat is wrong with this?'
    assert read_log(save("mine.txt", text)) == read_log({"mine": text})


def test_a_folder_names_what_it_does_not_score(save):
    save("logs/README.md", "These are my chats.")
    save("logs/old/more.jsonl", lines(chat("a", "b")))
    log = read_log(save("logs/chats.jsonl", lines(chat("a", "b"))).parent)
    assert [(one.workload, one.place) for one in log.entries] == [("logs", "chats.jsonl, line 1")]
    assert [one.place for one in log.left_out] == ["README.md", "old"]


@pytest.mark.parametrize(
    "text",
    [
        "Why this?\n09:00:01 srv  update: idle\n09:00:02 srv  update: idle",
        "User: a\nAI: b\nUser: c\nAI:",
    ],
)
def test_a_prompt_may_quote_a_console_or_a_chat(save, text):
    assert read_log(save("mine.txt", text)) == read_log({"mine": text})


def test_what_is_left_out_is_never_quoted(save, bytewise):
    secret = "hunter2"
    rows = [
        {secret: 1},
        {"messages": [{"role": "user", "content": "a"}, {"role": secret, "content": "b"}]},
        {"messages": [secret]},
        {"messages": [{"role": "user", secret: "a"}]},
        {"messages": [{"role": "user", "content": {secret: 1}}]},
        {"mapping": {secret: {"parent": secret}}},
        {"messages": [{"versions": [], "currentlySelected": secret}]},
        chat("refuse " + secret, "answer"),
    ]
    save("logs/no-header.csv", f"{secret},b\nc,d\n")
    path = save("logs/log.jsonl", lines(chat("a", "bc"), *rows) + f'{{"{secret}\n')
    source = "{{ raise_exception(messages[0].content) if 'refuse' in messages[0].content }}"
    template = Template(source + "{{ messages | map(attribute='content') | join }}")
    with pytest.warns(WorkbenchWarning) as warned:
        _, reading = transcribe(read_log(path.parent), bytewise, template)
    assert len(reading.left_out) == len(rows) + 2
    assert secret not in f"{reading}{reading.as_json()}{[str(one.message) for one in warned]}"


@pytest.mark.parametrize(
    "as_row", [lambda one: one, lambda one: {"chat": one}], ids=["rows", "export"]
)
def test_max_prompts_reads_the_start_of_an_export_that_is_past_the_limit(as_row, save, monkeypatch):
    monkeypatch.setattr(log_files, "MOST_IN_ALL", 100_000)
    path = save("all.json", json.dumps([as_row(chat(f"{n}?" * 99, "Yes.")) for n in range(2000)]))
    with pytest.raises(InputError, match="or max_prompts"):
        read_log(path)
    log = read_log(path, max_prompts=20)
    assert [one.messages[0]["content"] for one in log.entries] == [f"{n}?" * 99 for n in range(20)]
    assert {one.reason for one in log.left_out} == {"Beyond max_prompts."}
