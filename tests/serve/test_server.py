"""The real patched llama-server, started by `workbench serve`."""

import dataclasses
import json
import re
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import workbench as wb
from tests.models.tiny import END, in_ascii, tiny_jamba, tiny_llama, tiny_qwen35
from tests.serve.support import serving, start
from tests.support import default_model
from workbench.chats import workloads
from workbench.chats.transcript import Transcript, read_transcripts
from workbench.models.curve import VerifyCurve
from workbench.serve import command
from workbench.speculation.drafters.running import Target
from workbench.speculation.runs.loop import Run

pytestmark = pytest.mark.slow
GENTLE = VerifyCurve.of("1:10,4:13,8:22,9:19,33:60 ms")
VERSE = b"Row the boat, row the boat, gently down the stream.\n"
# Random weights write random bytes, which the server would try to read as a message.
ASCII = {"logit_bias": [[token, False] for token in range(128, 259)]}
TOOL_TEMPLATE = (
    "{% if tools %}<|im_start|>system\n{{ tools | tojson }}<|im_end|>\n{% endif %}"
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content or '' }}"
    "{% for c in m.tool_calls or [] %}@"
    '{"name": "{{ c.function.name }}", "arguments": {{ c.function.arguments | tojson }}}'
    "#{% endfor %}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("serve")


@pytest.fixture(scope="module")
def tiny(folder):
    return tiny_llama(folder / "llama.gguf")


@pytest.fixture(scope="module")
def ours(folder, tiny):
    with serving(folder, "-m", tiny, "-c", 4096, "--chat-template", TOOL_TEMPLATE) as client:
        yield client


@pytest.fixture(scope="module")
def plain(folder, tiny):
    with serving(folder, "-m", tiny, "-c", 4096, "--spec-type", "none") as client:
        yield client


def accepted(reply):
    return reply["timings"].get("draft_n_accepted", 0)


def assert_drafts_as_the_replay(folder, path, curve, requests):
    with pytest.MonkeyPatch.context() as patch:
        for name, value in command.environment(curve).items():
            patch.setenv(name, value)
        with serving(folder, "-m", path, "-c", 4096, "--verbose") as client:
            for one in requests:
                assert client.held_to(one.prompt, one.answer)["tokens"] == [*one.answer]
    drafter, target = wb.drafter("adaptive", state="shared"), Target(curve, wb.tokenizer(path))
    runs = [Run(one, drafter, target).finish() for one in requests]
    expected = [step.draft for run in runs for step in run.steps if step.draft]
    assert len(expected) > 15
    assert [draft for draft in client.drafts() if draft] == expected


@pytest.mark.model
def test_held_to_answers_it_drafts_as_the_replay_does(folder):
    shortest = sorted(read_transcripts(workloads.TUNING), key=lambda one: len(one.prompt))
    asked = [one for one in shortest if len(one.answer) > 70][:3]
    requests = [dataclasses.replace(one, answer=one.answer[:70], max_tokens=70) for one in asked]
    assert_drafts_as_the_replay(folder, default_model().path, GENTLE, requests)


@pytest.mark.parametrize("write", [tiny_llama, tiny_jamba])
def test_and_on_an_agents_growing_history_with_or_without_rollback(folder, write):
    text = (workloads.FOLDER / "primer" / "code.txt").read_text().encode("ascii", "ignore")
    answers = [tuple(text[at : at + 60] + b'"\n' + text[at + 70 : at + 120]) for at in (9, 700)]
    requests = [
        Transcript(tuple(text[:length]), len(answer), answer=answer)
        for length, answer in zip((3100, 3700), answers, strict=True)
    ]
    curve = dataclasses.replace(GENTLE, replays=write is tiny_jamba, resize_ms=0.5)
    assert_drafts_as_the_replay(folder, write(folder / f"{write.__name__}.gguf"), curve, requests)


def test_a_curve_on_the_command_line_is_kept_to(folder, tiny):
    with serving(folder, "-m", tiny, ours=["--curve", "10,20,30,40 ms"]) as client:
        assert "draft_n" not in client.held_to(VERSE * 3, VERSE * 2)["timings"]


@pytest.mark.parametrize("sampling", [{}, {"temperature": 0.3, "seed": 5}])
def test_the_output_is_the_models_own(ours, plain, sampling):
    with_it, without = (one.complete("abc", 300, **sampling, **ASCII) for one in (ours, plain))
    assert with_it["tokens"] == without["tokens"]
    assert accepted(with_it) > 0
    assert "draft_n" not in without["timings"]


def test_several_clients_at_once_each_get_their_own_answer(ours):
    verses = [VERSE.replace(b"boat", word) for word in (b"ark", b"punt", b"raft", b"tub", b"gig")]
    with ThreadPoolExecutor(len(verses)) as pool:
        replies = list(pool.map(lambda verse: ours.held_to(verse, verse * 6), verses))
    assert [bytes(reply["tokens"]) for reply in replies] == [verse * 6 for verse in verses]
    assert sum(map(accepted, replies)) > 0


def streamed(client, route, body):
    with client.asking(route, body | {"stream": True}) as response:
        return [json.loads(line[6:]) for line in response if line.startswith(b"data: {")]


def test_a_streamed_tool_call_is_whole(ours):
    wanted = {"line": "gently down the stream, " * 8}
    schema = {
        "type": "object",
        "properties": {"line": {"const": wanted["line"]}},
        "required": ["line"],
    }
    body = {
        "messages": [{"role": "user", "content": f"Sing {wanted['line']}"}],
        "tools": [{"type": "function", "function": {"name": "sing", "parameters": schema}}],
        "tool_choice": "required",
        "parallel_tool_calls": False,
        "max_tokens": 400,
        "temperature": 0,
        # The random model would never begin or end the call by itself.
        "logit_bias": [[ord("@"), 50], [END, 99]],
    }
    chunks = streamed(ours, "/v1/chat/completions", body)
    calls = [call for one in chunks for call in one["choices"][0]["delta"].get("tool_calls", [])]
    assert json.loads("".join(call["function"].get("arguments", "") for call in calls)) == wanted
    assert accepted(chunks[-1]) > 0


def test_a_cancelled_request_leaves_the_next_unharmed(ours):
    endless = {"prompt": "abc", "n_predict": 4000, "stream": True, "id_slot": 0} | ASCII
    with ours.asking("/completion", endless) as response:
        for _ in range(20):
            response.readline()
    reply = ours.held_to(VERSE, VERSE * 4, id_slot=0)
    assert bytes(reply["tokens"]) == VERSE * 4
    assert accepted(reply) > 50


def test_every_token_keeps_its_probabilities(ours):
    reply = ours.held_to(VERSE, VERSE * 2, n_probs=1, post_sampling_probs=True)
    assert all(one["top_probs"] for one in reply["completion_probabilities"])


def test_it_goes_on_drafting_in_a_shifted_context_and_a_small_batch(folder, tiny):
    flags = "-c", 256, "-np", 1, "--context-shift", "-b", 32, "-ub", 32
    with serving(folder, "-m", tiny, *flags) as client:
        reply = client.held_to(VERSE, VERSE * 20)
    assert reply["truncated"]
    assert bytes(reply["tokens"]) == VERSE * 20
    assert accepted(reply) > 0.6 * len(VERSE * 20)


@pytest.mark.parametrize("flags", [[], ["--spec-draft-sampling", "probabilistic"]])
def test_beside_a_draft_model_the_output_is_the_models_own(folder, tiny, plain, flags):
    with serving(folder, "-m", tiny, "-md", tiny, "-c", 1024, "--verbose", *flags) as client:
        reply = client.complete("abc", 100, **ASCII)
        assert len(client.complete("xyz", 100, temperature=0.8, **ASCII)["tokens"]) == 100
    assert reply["tokens"] == plain.complete("abc", 100, **ASCII)["tokens"]
    assert "called impl draft-simple" in client.log
    assert "called impl adaptive" in client.log


def test_a_draft_model_that_sat_out_some_passes_has_missed_none_of_the_text(folder):
    """It is the model's twin, so it is right unless its context differs."""
    twin = in_ascii(folder / "twin.gguf")
    flags = "-c", 512, "-np", 1, "--context-shift", "-b", 32, "-ub", 32, "--verbose"
    with serving(folder, "-m", twin, "-md", twin, *flags) as client:
        text = [*b"abc"]
        for more in (b"def", VERSE, b"xyz"):
            text += [*client.complete(text, 80, cache_prompt=True)["tokens"], *more]
        shifted = client.complete(text, 400, cache_prompt=True)
    assert shifted["truncated"] and shifted["timings"]["cache_n"] > 200
    steps = [step for step in client.log.split("called impl ") if step.startswith("draft-simple")]
    counts = re.findall(r"ids.size=(\d+), n_draft=(\d+)", "".join(steps))
    assert len(counts) >= 2 and all(int(came) == int(drafted) + 1 for came, drafted in counts)
    assert "inconsistent sequence positions" not in client.log


@pytest.mark.parametrize(
    ("makers", "drafts"),
    [
        ((tiny_qwen35, tiny_qwen35), True),
        ((tiny_qwen35, tiny_llama), True),
        ((tiny_llama, tiny_jamba), False),
    ],
)
def test_no_request_is_lost_if_the_model_or_its_draft_model_is_a_hybrid(tmp_path, makers, drafts):
    model, draft = (make(tmp_path / f"{seed}.gguf", seed=seed) for seed, make in enumerate(makers))
    replies = []
    for flags in (["--spec-type", "none"], ["-md", draft, "--spec-type", "draft-simple,adaptive"]):
        with serving(tmp_path, "-m", model, *flags) as client:
            first = client.complete([*VERSE], 200, **ASCII)
            edited = [*VERSE, *first["tokens"][:50], *b"abc"]
            second = client.complete(edited, 50, cache_prompt=True, **ASCII)
        replies.append([first["tokens"], second["tokens"]])
    assert replies[0] == replies[1]
    assert (
        first["timings"].get("draft_n", 0) > first["timings"].get("draft_n_accepted", 0)
    ) == drafts
    assert ("a hybrid can draft only for a hybrid" in client.log) != drafts


@pytest.mark.parametrize("head", [None, "inside", "alone"])
def test_a_hybrid_rolls_back_from_snapshots_with_or_without_its_head(folder, head):
    flags = [
        "-m",
        tiny_qwen35(folder / f"{head}.gguf", head="inside" if head == "inside" else "cut"),
    ]
    with serving(folder, *flags, "--spec-type", "none") as client:
        expected = client.complete("abc", 200, **ASCII)["tokens"]
    if head == "inside":
        flags += ["--spec-type", "draft-mtp,adaptive"]
    elif head == "alone":
        flags += ["-md", tiny_qwen35(folder / "mtp-head.gguf", head="alone")]
    with serving(folder, *flags, "--verbose") as client:
        assert client.complete("abc", 200, **ASCII)["tokens"] == expected
        assert accepted(client.held_to(VERSE, VERSE * 4)) > 50
    assert re.search(r"n_rs_seq += 3", client.log)
    assert ("called impl draft-mtp" in client.log) == bool(head)


def test_signals_and_the_exit_status_are_the_servers(folder, tiny):
    with serving(folder, "-m", tiny) as client:
        time.sleep(0.2)  # it answers a moment before it handles signals
        client.process.send_signal(signal.SIGINT)
        assert client.process.wait(30) == 0
    with start("--", "--no-such-flag", stderr=subprocess.PIPE, text=True) as refused:
        assert "--no-such-flag" in refused.stderr.read()
    assert refused.returncode == 1
