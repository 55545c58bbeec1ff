import gzip
import json

import pytest

from tests.chats.chat_files import chat, lines
from workbench.chats.workloads import built_in, read_log
from workbench.core.errors import InputError


def written(folder, name, *rows):
    (folder / name).write_text("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows))
    return folder / name


def test_the_built_in_workloads_have_their_documents_filled_in():
    names = ["code-editing", "copying", "extraction", "summary", "multi-turn", "free-chat"]
    assert list(built_in()) == list(built_in("tuning")) == names
    assert "def basket_total" in read_log("code-editing").entries[0].messages[0]["content"]


def test_spec_bench_questions_are_grouped_by_category(tmp_path):
    rows = [{"question_id": 1, "category": name, "turns": ["a", "b"]} for name in "xyxx"]
    log = read_log(written(tmp_path, "question.jsonl", *rows))
    assert [len(one.questions) for one in log.entries] == [2] * 4
    kept = log.first_of_each(2)
    assert [one.workload for one in kept.entries] == ["x", "y", "x"]
    assert kept.left_out == [("question.jsonl, line 4", "Beyond max_prompts.")]


def test_max_prompts_can_spare_the_logs(save):
    log = read_log(save("log.jsonl", lines(chat("a", "b"), chat("a")) * 2))
    kept = log.first_of_each(1, logs_too=False)
    assert [one.logged for one in kept.entries] == [True, False, True]
    assert [one.place for one in kept.left_out] == ["log.jsonl, line 4"]


def test_conversations_on_one_line_get_places_of_their_own(save):
    log = read_log(save("log.json", json.dumps([chat("a", "b")] * 2)))
    assert [one.place for one in log.entries] == ["log.json, line 1", "log.json, line 1, number 2"]


def test_text_comes_as_a_file_a_folder_or_a_mapping(tmp_path):
    (tmp_path / "mine.txt").write_bytes(b"\xef\xbb\xbfhello")
    (tmp_path / ".DS_Store").write_bytes(b"\xff")
    for source, name in ((tmp_path / "mine.txt", "mine"), (tmp_path, tmp_path.name)):
        assert read_log(source) == read_log({name: ["hello"]})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(("suffix", "pack"), [("", bytes), (".gz", gzip.compress)])
def test_chats_are_the_same_however_they_were_saved(tmp_path, encoding, suffix, pack):
    path = tmp_path / f"mine.jsonl{suffix}"
    path.write_bytes(pack('{"prompt": "café"}\r\n{"prompt": "b"}\r\n'.encode(encoding)))
    assert read_log(path) == read_log({"mine": ["café", "b"]})


def test_content_may_come_in_parts_and_hold_line_separators(tmp_path):
    parts = chat([{"type": "text", "text": "a\u2028"}, {"type": "text", "text": "b"}])
    loaded = read_log(written(tmp_path, "log.jsonl", parts, parts))
    assert loaded.entries[1].messages[0]["content"] == "a\u2028b"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"\xff\xfe{", "ends inside a character, so it was cut short"),
        ("Привет, мир".encode("cp1251"), "not utf-8 at byte 0.* Save it as UTF-8"),
        (b'\n{"prompt"', "line 2: It is not JSON"),
        (b'\n{"text": "b"}', "line 2: Expected.*Found: text"),
        (b'{"turns": "abc"}', "Expected"),
        (b'{"messages": []}', "list of messages"),
        (b'{"messages": [{"role": "assistant", "content": "a"}]}', "no answer that follows"),
        (b"[]", "no prompts"),
        (b'{"transcripts":2}\n', "version 2; upgrade"),
        (b'{"transcripts":1}\n{"prompt":[-1]}', "not a whole file"),
    ],
)
def test_a_bad_file_is_refused_with_the_place(tmp_path, content, message):
    (tmp_path / "bad.jsonl").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_log(tmp_path / "bad.jsonl")


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(InputError, match="nor one of the workloads code-editing, copying"):
        read_log("summarise" * 99)


def test_a_list_of_prompts_works_and_a_mistyped_path_does_not(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "logs").mkdir()
    (tmp_path / "old chats.json").touch()
    prompts = ["Explain tides, please.", "Hello", "潮汐を説明して"]
    assert read_log(prompts) == read_log({"prompts": prompts})
    for typo in (
        "my chats.jsonl",
        "~/no such folder",
        "code-editin",
        "logs/old chats",
        "old chat.json",
        "/no/such folder/a.csv",
    ):
        with pytest.raises(InputError, match="is not a file"):
            read_log([prompts[0], typo])


@pytest.mark.parametrize(
    "prompt",
    [
        *("Write a README for setup.py", "Tell me about Node.js", "/no_think Add 2 and 2"),
        *("Fix package.json", "TCP/IP explained", "Review src/main.rs", "/etc/hosts explained"),
        *("./configure fails, why?", "Write a parser for events.jsonl", "Long words. " * 999),
    ],
    ids=range(10),
)
def test_a_prompt_is_not_taken_for_a_path(prompt):
    assert read_log(prompt) == read_log([prompt]) == read_log({"prompts": [prompt]})
