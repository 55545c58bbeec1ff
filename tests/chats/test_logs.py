import bz2
import json
import shutil
import zipfile

import numpy as np
import polars as pl
import pytest

import workbench as wb
from tests.chats import chat_files
from tests.chats.chat_files import ANSWER, ARGUMENTS, ASK, FILES, RETRY, THOUGHT, lines
from tests.chats.test_workloads import chat
from tests.models.tiny import tiny_llama
from workbench.chats import chats, logs, workloads
from workbench.core.errors import InputError, WorkbenchWarning
from workbench.models.sampling import GREEDY, Sampling
from workbench.speculation.runs import recording
from workbench.text import stand_in


@pytest.fixture
def save(tmp_path):
    def saved(name, text):
        (tmp_path / name).parent.mkdir(exist_ok=True, parents=True)
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return saved


@pytest.fixture
def record(tiny):
    def recorded(source, model=None):
        return recording.record(workloads.load(source), model or tiny().tokenizer, 8, None)

    return recorded


@pytest.fixture
def answers(record, tiny):
    return lambda source: [tiny().tokenizer.decode(one.answer) for one in record(source)]


@pytest.mark.parametrize("name", FILES)
def test_every_layout_gives_the_same_transcripts(name, save, record, answers):
    path, clean = save(name, FILES[name]), save("clean.jsonl", FILES["openai.jsonl"])
    assert [one.prompt for one in record(path)] == [one.prompt for one in record(clean)]
    call = f'<tool_call>\n{{"name": "tides", "arguments": {ARGUMENTS}}}\n</tool_call>'
    thought = f"<think>\n{THOUGHT}\n</think>\n\n"
    assert answers(path) == [f"{thought}{call}<|im_end|>", f"{ANSWER}<|im_end|>"]


@pytest.mark.parametrize("name", FILES)
def test_a_corpus_holds_the_messages_and_not_the_keys(name, save, tiny):
    text = tiny().tokenizer.decode(wb.corpus(save(name, FILES[name]), tokenizer=tiny()).tokens())
    assert text.startswith(f"{ASK}\n")
    assert ANSWER in text
    assert RETRY not in text
    assert "role" not in text


def test_an_unknown_layout_is_not_counted_unannounced(save, tiny):
    with pytest.warns(WorkbenchWarning, match="odd.json as raw text"):
        wb.corpus(save("odd.json", '{"a": {"b": 1}}'), tokenizer=tiny())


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
        save("p.txt", 'prompt\tcompletion\na\t"b, ""c""\nd"'),
    ):
        assert answers(path) == ['b, "c"\nd<|im_end|>']


def test_fastchat_answers_find_their_questions(save, record):
    answer = lines({"question_id": 7, "choices": [{"turns": ["one", "two"]}]})
    right = lines({"question_id": 7, "category": "math", "turns": ["first?", "second?"]})
    save("flat/other-question.jsonl", right.replace("first", "wrong"))
    save("bench/question.jsonl", right)
    apart = [save("x/a/q.jsonl", right), save("y/b/mine.jsonl", answer)]
    save("flat/mine-question.jsonl", right)
    nested = save("bench/model_answer/mine.jsonl", answer)
    expected = record({"mine": [chat("first?", "one", "second?", "two")["messages"]]})
    for source in (save("flat/mine.jsonl", answer), nested, nested.parent.parent, apart):
        assert record(source) == expected
    with pytest.raises(InputError, match="without their questions"):
        record(apart[1])


def test_spec_bench_comes_as_its_tasks(save):
    rows = [{"category": name, "turns": ["a"]} for name in ("writing", "math", "qa", "rag")]
    loaded = workloads.load(save("question.jsonl", lines(*rows)))
    assert [one.workload for one in loaded] == ["mt_bench", "mt_bench", "qa", "rag"]


def test_bad_conversations_are_named_and_the_rest_are_read(save, record):
    good = lines(chat("a", "half \ud83d", "Thanks!"))
    bad = '{"messages": [{"role": "user", "content": "cut\n' + good
    bad += lines({"mapping": {"a": 1}}, {"odd": 1}, {"prompt": "unanswered"})
    with pytest.warns(WorkbenchWarning, match="log.jsonl, line 2: It is not JSON"):
        reading = record(save("log.jsonl", good + bad + good)).reading
    assert (reading.conversations, reading.logged_answers, reading.prompts_to_generate) == (3, 3, 0)
    assert [one["place"][-1] for one in reading.as_json()["left_out"]] == ["2", "4", "5", "6"]
    assert str(reading).startswith("Read 3 conversations: 3 logged answers, 0 prompts")


def test_calls_that_repeat_their_history_count_once(save, answers):
    calls = chat("a") | {"response": "one"}, chat("a", "one", "b") | {"response": "two"}
    with pytest.warns(WorkbenchWarning, match="line 1: A later call repeats it"):
        assert answers(save("calls.jsonl", lines(*calls))) == ["one<|im_end|>", "two<|im_end|>"]


@pytest.mark.parametrize(
    ("name", "text", "found"),
    [
        ("t.csv", "city,rain\nOslo,3\n", "Found: city, rain"),
        ("t.txt", lines({"city": "Oslo"}) * 200, "no log that we know.*Found: city"),
        ("t.yaml", "- prompt: a", "structured data"),
        (
            "t.jsonl",
            lines({"messages": [chat("a")["messages"][0], {"role": "Al", "text": "b"}]}),
            "al",
        ),
    ],
    ids=["csv", "json", "yaml", "role"],
)
def test_unknown_structured_data_is_no_prompt(save, name, text, found):
    with pytest.raises(InputError, match=found):
        workloads.load(save(name, text))


def test_a_list_of_prompts_works_and_a_mistyped_path_does_not():
    prompts = ["Explain tides, please.", "Hello", "潮汐を説明して"]
    assert workloads.load(prompts) == workloads.load({"prompts": prompts})
    for typo in ("my chats.jsonl", "~/no such folder", "code-editin", "logs/old chats"):
        with pytest.raises(InputError, match="is not a file"):
            workloads.load([prompts[0], typo])


def test_size_is_limited_before_tokenising(save, tmp_path, monkeypatch):
    (tmp_path / "big.bz2").write_bytes(bz2.compress(b"a " * chats.MOST_CHARACTERS))
    with pytest.raises(InputError, match="over 4,000,000 characters"):
        workloads.load(tmp_path / "big.bz2")
    monkeypatch.setattr(logs, "MOST_IN_ALL", 10)
    with pytest.raises(InputError, match="past 10 characters"):
        workloads.load(save("log.jsonl", lines(chat("abc", "def")) * 2))


def test_only_a_model_that_runs_has_a_context(save, record, tmp_path):
    model = wb.model(tiny_llama(tmp_path / "short.gguf", context_length=256))
    log = record(save("log.jsonl", lines(chat("a", "bc"), chat("a" * 300, "bc"))), model)
    assert len(log) == 2
    with pytest.warns(WorkbenchWarning, match="line 2, answer 1: It does not fit"):
        assert recording.fitting(log, model).reading.logged_answers == 1


def test_max_prompts_can_spare_the_logs(save):
    items = workloads.load(save("log.jsonl", lines(chat("a", "b"), chat("a")) * 2))
    kept = recording.first_of_each(items, 1, logs_too=False)
    assert [isinstance(one, chats.LeftOut) for one in kept] == [False, False, False, True]


def test_spans_cover_the_answer(record, tiny):
    said = chat_files.MESSAGES[1] | {"content": "See:\n```py\nx = 'é'\n```\nDone."}
    [one] = record({"mine": [[chat_files.MESSAGES[0], said]]})
    texts = [(kind, tiny().tokenizer.decode(one.answer[a:b])) for kind, a, b in one.spans]
    assert [kind for kind, _ in texts] == ["reasoning", "prose", "code", "prose", "tool call"]
    assert texts[2][1] == "```py\nx = 'é'\n```"
    assert (one.spans[0].start, one.spans[-1].end) == (0, len(one.answer))


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    path = tmp_path_factory.mktemp("bpe") / "tokenizer.json"
    path.write_text(json.dumps(stand_in.train(b"the tide turns at noon\n\n" * 50)))
    return path


def test_long_chats_share_their_history_and_keep_their_ids(record, trained):
    tokenizer = wb.tokenizer(trained)
    texts = [f"the tide turns at {at} noon " * 20 + "\n" * (at % 3) for at in range(40)]
    log = record({"mine": [chat(*texts)["messages"]]}, tokenizer)
    for at, one in enumerate(log):
        assert one.prompt == tuple(tokenizer.encode("\n\n".join(texts[: 2 * at + 1])))
    assert np.shares_memory(log[1].prompt._pieces[0], log[-1].prompt._pieces[0])
    assert "no chat template" in str(log.reading)


@pytest.mark.parametrize("name", ["tokenizer_config.json", "chat_template.jinja"])
def test_a_template_beside_the_tokenizer_is_used(name, save, record, trained):
    source = "{% for m in messages %}[{{ m.content }}]{% endfor %}"
    path = save(name, json.dumps({"chat_template": source}) if "json" in name else source)
    tokenizer = wb.tokenizer(shutil.copy(trained, path.parent))
    [one] = record({"mine": [chat("ask", "said")["messages"]]}, tokenizer)
    assert tokenizer.decode(one.prompt) == "[ask]"


def test_stored_answers_are_kept_apart_by_engine_and_sampling(tiny):
    asked = []

    class Loaded:
        def __enter__(self):
            return self

        def __exit__(self, *_):
            pass

        def answer(self, *request):
            asked.append(request)
            return 1, 2, len(asked)

    items = workloads.load({"mine": ["Which engine stored this?"]})
    ways = [(GREEDY, "llama-cpp"), (GREEDY, "mlx"), (Sampling(), "mlx"), (Sampling(seed=1), "mlx")]
    for at, (sampling, engine) in [*enumerate(ways, 1)] * 2:
        made = recording.record(items, tiny(), 8, lambda _: Loaded(), sampling, engine=engine)
        assert (made[0].answer, made.reading.prompts_to_generate) == ((1, 2, at), 1)


@pytest.mark.parametrize("folder", ["downloads", "models--some--model/snapshots/1"])
def test_a_hub_tokenizer_fetches_its_template(folder, save, record, trained, tmp_path, monkeypatch):
    files = {
        "tokenizer.json": save(f"{folder}/tokenizer.json", trained.read_text()),
        "tokenizer_config.json": save("config", '{"chat_template": "{{ messages[-1].content }}!"}'),
    }

    def download(repository, name):
        if repository != "some/model" or name not in files:
            raise InputError("No such file.")
        return files[name]

    monkeypatch.setattr("workbench.text.hub.download", download)
    monkeypatch.setenv("WORKBENCH_CACHE", str(tmp_path))
    log = record({"mine": [chat("ask", "said")["messages"]]}, wb.tokenizer("some/model"))
    assert log.reading.template == "its chat template"
