import gzip
import json
from pathlib import Path

import pytest

import workbench as wb
from tests.speculation.fakes import GENTLE
from workbench.chats import workloads
from workbench.chats.requests import Request
from workbench.core.errors import InputError
from workbench.speculation.runs import recording


def written(folder, name, *rows):
    (folder / name).write_text("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows))
    return folder / name


def chat(*texts):
    roles = ("user", "assistant")
    return {"messages": [{"role": roles[at % 2], "content": text} for at, text in enumerate(texts)]}


def test_the_built_in_workloads_have_their_documents_filled_in():
    names = ["code-editing", "copying", "extraction", "summary", "multi-turn", "free-chat"]
    assert list(workloads.built_in()) == list(workloads.built_in("tuning")) == names
    assert "def basket_total" in workloads.load("code-editing")[0].turns[0].messages[0]["content"]


def test_spec_bench_questions_are_grouped_by_category(tmp_path):
    rows = [{"question_id": 1, "category": name, "turns": ["a", "b"]} for name in "xyxx"]
    loaded = workloads.load(written(tmp_path, "question.jsonl", *rows))
    assert [len(one.turns) for one in loaded] == [2] * 4
    *kept, fourth, fifth = recording.first_of_each([*loaded, loaded[0]], 2)
    assert [one.workload for one in kept] == ["x", "y", "x"]
    assert (fourth.place, fifth.reason) == ("question.jsonl, line 4", "Beyond max_prompts.")


def test_text_comes_as_a_file_a_folder_or_a_mapping(tmp_path):
    (tmp_path / "mine.txt").write_bytes(b"\xef\xbb\xbfhello")
    (tmp_path / ".DS_Store").write_bytes(b"\xff")
    for source, name in ((tmp_path / "mine.txt", "mine"), (tmp_path, tmp_path.name)):
        assert workloads.load(source) == workloads.load({name: ["hello"]})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(("suffix", "pack"), [("", bytes), (".gz", gzip.compress)])
def test_chats_are_the_same_however_they_were_saved(tmp_path, encoding, suffix, pack):
    path = tmp_path / f"mine.jsonl{suffix}"
    path.write_bytes(pack('{"prompt": "café"}\r\n{"prompt": "b"}\r\n'.encode(encoding)))
    assert workloads.load(path) == workloads.load({"mine": ["café", "b"]})


def test_content_may_come_in_parts_and_hold_line_separators(tmp_path):
    parts = chat([{"type": "text", "text": "a\u2028"}, {"type": "text", "text": "b"}])
    loaded = workloads.load(written(tmp_path, "log.jsonl", parts, parts))
    assert loaded[1].turns[0].messages[0]["content"] == "a\u2028b"


def test_logged_answers_need_no_generation(tmp_path, tiny, monkeypatch):
    monkeypatch.setattr("workbench.models.llama.library", lambda: pytest.fail("it was loaded"))
    line = "pack my box with five dozen liquor jugs"
    log = written(
        tmp_path, "log.jsonl", chat(line, line, "again", line), {"prompt": "a", "response": "bc"}
    )
    advice = wb.advise(log, model=tiny(), curve=GENTLE, static=None, drafters=["adaptive"])
    best = advice.best.row(0, named=True)
    assert (best["workload"], best["drafter"], best["requests"]) == ("log", "adaptive", 3)
    assert best["tokens"] == 2 * len(line) + 2


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"\xff\xfe{", "ends inside a character.*short. Save it as UTF-8.$"),
        ("Привет, мир".encode("cp1251"), "neither UTF-8 nor Windows-1252.* Save it as UTF-8.$"),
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
        workloads.load(tmp_path / "bad.jsonl")


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(InputError, match="nor one of the workloads code-editing, copying"):
        workloads.load("Please summarise this. " * 99)


def test_transcripts_of_version_1_open():
    loaded = workloads.load(Path(__file__).with_name("transcripts_v1.jsonl"))
    assert loaded == [Request((1, 2, 3), 9, frozenset({0}), (1, 2, 0), "copying")]
