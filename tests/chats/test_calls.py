"""A log of an API's calls repeats its history, and each answer is scored once all the same."""

import json
import random

import pytest

from tests.chats.chat_files import chat, lines
from workbench.chats import log_files
from workbench.chats.workloads import read_log

CALLS = 12


def answer(number):
    arguments = json.dumps({"path": f"tide-{number}.txt", "lines": 3})
    call = {"id": "1", "function": {"name": "read", "arguments": arguments}}
    said = {
        "role": "assistant",
        "content": f"Reading table {number}.\n",
        "reasoning_content": "Hm.",
    }
    return said | {"tool_calls": [call]}


def request(number, rewrite=lambda message, age: message):
    messages = [{"role": "system", "content": "Help."}, {"role": "user", "content": "Check them."}]
    for earlier in range(number):
        exchange = answer(earlier), {"role": "tool", "content": f"Table {earlier} is sound."}
        messages += (rewrite(one, number - earlier) for one in exchange)
    return messages


def respaced(message, _):
    return json.loads(json.dumps(message).replace('\\": ', '\\":'))


def rewriting(role, ages=range(1, 99), **changes):
    def rewrite(message, age):
        return message | changes if message["role"] == role and age in ages else message

    return lambda number: request(number, rewrite)


CLIENTS = {
    "faithful": request,
    "drops reasoning": rewriting("assistant", reasoning_content=None),
    "trims": lambda n: request(n, lambda one, _: one | {"content": one["content"].strip()}),
    "respaces": lambda n: request(n, respaced),
    "has a clock": lambda n: [{"role": "system", "content": f"It is 9:{n}."}, *request(n)[1:]],
    "clears old results": rewriting("tool", range(2, 99), content="[cleared]"),
    "cuts old answers": rewriting("assistant", range(2, 99), content="…"),
    "keeps a window": lambda n: request(n)[:2] + request(n)[2:][-4:],
    "compacts": lambda n: (
        request(n) if n < 7 else [*chat("Summary.")["messages"], *request(n)[-2 * (n - 5) :]]
    ),
}
FORMS = {
    "beside": lambda asked, said: {"messages": asked, "response": {"choices": [{"message": said}]}},
    "inside": lambda asked, said: {"messages": [*asked, said]},
    "alone": lambda asked, _: {"messages": asked},
}


@pytest.mark.parametrize("client", CLIENTS)
@pytest.mark.parametrize("form", FORMS)
def test_each_call_is_scored_once_against_what_it_was_given(form, client, save, calls):
    requests = [CLIENTS[client](number) for number in range(CALLS)]
    path = save("log.jsonl", lines(*(FORMS[form](r, answer(n)) for n, r in enumerate(requests))))
    answered = requests[:-1] if form == "alone" else requests
    assert [(given, said.strip()) for given, said in calls(path)] == [
        ([one["content"] for one in asked], f"Reading table {number}.")
        for number, asked in enumerate(answered)
    ]
    assert len(read_log(path).conversations) == 1


@pytest.mark.parametrize("form", FORMS)
def test_a_file_for_each_call_in_any_order(form, save, calls):
    rows = [FORMS[form](request(number), answer(number)) for number in range(CALLS)]
    names = random.Random(0).sample(range(CALLS), CALLS)
    paths = [
        save(f"calls/{name}.json", json.dumps(row)) for name, row in zip(names, rows, strict=True)
    ]
    assert calls(paths[0].parent) == calls(sorted(paths)) == calls(save("all.jsonl", lines(*rows)))


def test_two_agents_at_once_are_two_conversations(save):
    def call(task, turns):
        texts = [f"{task} {at}" for at in range(2 * turns)]
        return chat(*texts[:-1]) | {"response": texts[-1]}

    path = save("log.jsonl", lines(*(call(task, n) for n in range(1, 31) for task in "abc")))
    assert [len(list(one.calls())) for one in read_log(path).conversations] == [30] * 3
    assert [len(list(one.calls())) for one in read_log(path, 2).conversations] == [30] * 2


def test_history_that_no_call_wrote_is_context_in_a_log_of_calls(save, calls):
    rows = (FORMS["beside"](request(number), answer(number)) for number in (5, 6))
    assert len(calls(save("late.jsonl", lines(*rows)))) == 2
    examples = (chat("2+2", "four", sum_) | {"response": "many"} for sum_ in ("3+3", "4+4"))
    assert [said for _, said in calls(save("examples.jsonl", lines(*examples)))] == ["many"] * 2


def test_chats_that_only_open_alike_stay_whole_and_apart(save, calls):
    path = save("chats.jsonl", lines(chat("Hi", "Hello"), chat("Hi", "Hey", "Why?", "Because.")))
    assert [said for _, said in calls(path)] == ["Hello", "Hey", "Because."]
    assert len(read_log(path).conversations) == 2


def test_a_chat_that_was_saved_twice_loses_nothing_between(save, calls):
    path = save("saved.jsonl", lines(chat(*"ab"), chat(*"abcdef")))
    assert [said for _, said in calls(path)] == ["b", "d", "f"]


def test_limits_count_what_is_kept(save, calls, monkeypatch):
    monkeypatch.setattr(log_files, "MOST_IN_ALL", 40_000)
    texts = [f"{at:04}" * 100 for at in range(80)]
    rows = (chat(*texts[:at]) | {"response": texts[at]} for at in range(1, 80, 2))
    path = save("log.jsonl", lines(*rows))
    assert path.stat().st_size > 10 * log_files.MOST_IN_ALL
    assert len(calls(path)) == 40
