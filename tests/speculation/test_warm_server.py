"""The state "server", ngram-map-k4v and combined types, against their rules and a real server."""

import json
import random
import shlex
import socket
import subprocess
import sys
import time
import urllib.request
from collections import Counter, defaultdict
from contextlib import contextmanager
from itertools import product, takewhile
from operator import eq, itemgetter

import pytest
from hypothesis import given
from hypothesis import strategies as st

import workbench as wb
from tests.speculation.fakes import GENTLE, drafts, transcript
from tests.support import program
from workbench.core.errors import InputError
from workbench.models.server.program import Program
from workbench.speculation.advisor.candidates import Entrants
from workbench.speculation.drafters.running import Target
from workbench.speculation.runs.loop import Run

LETTERS = range(97, 105)


def counts(drafter, transcripts, **rules):
    drafter, target = wb.drafter(drafter.setting), Target(**rules)
    totals = [Run(one, drafter, target).finish().totals() for one in transcripts]
    return [(total["drafted"], total["accepted"]) for total in totals]


def copying(first, length, start=()):
    """A request of its own tokens, whose answer copies 20 of them from the prompt."""
    prompt = [*start, *range(first, first + length)]
    return transcript(prompt, range(first + 1, first + 21))


def test_unrelated_prompts_go_round_the_slots_and_find_them_stale():
    drafter = wb.drafter("ngram-map-k", n=2, m=3, state="server")
    requests = [copying(1000 * at, 100) for at in range(6)]
    assert [bool(drafted) for drafted, _ in counts(drafter, requests)] == [1, 1, 1, 1, 0, 0]
    assert [bool(drafted) for drafted, _ in counts(drafter, requests, slots=1)] == [1] + [0] * 5


@pytest.mark.parametrize(("common", "stays"), [(10, False), (11, True)])
def test_a_prompt_that_shares_over_a_tenth_stays_in_its_slot(common, stays):
    drafter = wb.drafter("ngram-map-k", n=2, m=3, state="server")
    requests = [copying(first, 100 - common, range(common)) for first in (1000, 2000)]
    assert (counts(drafter, requests)[1] == (0, 0)) == stays


def test_all_slots_share_what_mod_has_learnt():
    drafter = wb.drafter("ngram-mod", n_match=2, n_min=0, n_max=4, state="server")
    second = transcript(range(500, 540), range(10, 22))
    assert counts(drafter, [copying(0, 60), second])[1] == (8, 8)
    assert counts(drafter, [second]) == [(0, 0)]


def test_cache_keeps_its_context_counts_but_for_the_last_tokens():
    drafter = wb.drafter("ngram-cache", state="server")
    Run(transcript([1, 2, 3, 4, 5], [6, 7, 8]), drafter, Target(slots=1)).finish()
    drafter.append([9, 1, 2, 3])
    assert drafter.draft() == [4, 5, 6]


requests = st.lists(st.integers(0, 3), min_size=2, max_size=40)


@given(st.lists(st.tuples(requests, requests), max_size=6), st.booleans())
def test_every_stage_serves_the_same_drafts(pairs, older):
    texts = [transcript(*pair) for pair in pairs]
    tuned, plain = (wb.drafter(stage, state="server") for stage in ("tuned", "nocopy"))
    assert counts(tuned, texts, slots=2, older=older) == counts(plain, texts, slots=2, older=older)


@given(requests, requests, st.sampled_from(["ngram-cache", "ngram-map-k", "ngram-mod"]))
def test_a_servers_first_request_is_a_cold_one(prompt, answer, name):
    small = {"ngram-map-k": {"n": 1, "m": 3}, "ngram-mod": {"n_match": 2, "n_min": 0, "n_max": 4}}
    cold, texts = wb.drafter(name, **small.get(name, {})), [transcript(prompt, answer)]
    assert counts(wb.drafter(cold, state="server"), texts) == counts(cold, texts)


@pytest.mark.parametrize(
    ("history", "expected"),
    [("0123412569997712", ""), ("01234123412569997712", "56"), ("012349997712", "34")],
)
def test_k4v_needs_a_dominant_continuation_but_copies_the_latest(history, expected):
    assert drafts("ngram-map-k4v", map(int, history), n=2, m=2) == list(map(int, expected))


def test_k4v_waits_for_min_hits():
    drafter = wb.drafter("ngram-map-k4v", n=2, m=2, min_hits=2)
    drafter.append([0, 1, 2, 3, 4, 9, 9, 7, 1, 2])
    assert (drafter.draft(), drafter.draft()) == ([], [3, 4])


def test_the_first_type_with_a_draft_wins_and_alone_hears_of_it():
    drafter = wb.drafter(" ngram-map-k, ngram-simple", simple_n=3, simple_m=4, map_k_n=2, map_k_m=2)
    assert (drafter.setting.name, drafter.longest_draft) == ("ngram-simple,ngram-map-k", 4)
    drafter.append([0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 1, 2, 3])
    assert drafter.draft() == [4, 5, 6, 7]
    drafter.accepted(0)
    drafter.append([9, 2, 3])
    assert drafter.draft() == [4, 5]
    drafter.accepted(1)
    drafter.append([8, 2, 3])
    assert drafter.draft() == [4]


def test_flags_never_let_the_server_rewrite_a_stored_cache(tmp_path):
    with wb.Drafter() as learner:
        learner.append([1, 2, 3, 1, 2, 3])
        learner.merge()
        own = learner.save_dynamic(tmp_path / "my cache.bin")
    flags = wb.drafter("ngram-cache", dynamic=own, state="server").server_flags
    assert shlex.split(flags)[-2:] == ["--lookup-cache-dynamic", str(own.path)]
    native = own.as_format("native")
    for stored in (native, native.as_format("llama")):
        assert wb.drafter("ngram-cache", dynamic=stored).server_flags is None
        assert wb.drafter("ngram-mod,ngram-cache", dynamic=stored).server_flags is None
        assert "--lookup-cache-static" in wb.drafter("ngram-cache", static=stored).server_flags
    served = wb.drafter("ngram-mod,ngram-cache", static=own, dynamic=own, state="server")
    served.append([5, 1, 2])
    assert served.draft()[0] == 3


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("adaptive", {"state": "server"}, 'llama-server has no adaptive.*use "shared"'),
        ("suffix,ngram-mod", {}, "combines only ngram-simple"),
        (",", {}, "Cannot combine"),
        ("ngram-simple,ngram-mod", {"n": 4}, "Its settings: simple_n, simple_m, mod_n_match"),
        ("ngram-simple,ngram-mod", {"simple_n": 0, "simple_m": 0}, "n must be 1 to"),
        ("ngram-map-k4v", {"min_hits": 0}, "min_hits must be 1 to"),
    ],
)
def test_mistakes_are_refused_at_once(name, settings, message):
    with pytest.raises(InputError, match=message):
        wb.drafter(name, **settings)


def test_the_grid_has_every_flag_warm_and_combines_only_what_was_asked_for():
    tried = Entrants.of().candidates(GENTLE, None, 100, server=True)
    (ours,) = (one for one in tried if one.name == "workbench serve")
    assert ours.state == "server" and ours.server_flags is None
    tried.remove(ours)
    stateless = ("none", "ngram-simple")
    assert {one.state for one in tried if one.name in stateless} == {"isolated"}
    cold, warm = (
        {one.server_flags for one in tried if one.state == state and one.name not in stateless}
        for state in ("isolated", "server")
    )
    assert None not in warm and cold - {None} < warm
    assert all("," in flags for flags in warm - cold)
    alone = Entrants.of("ngram-mod").candidates(GENTLE, None, 100, server=True)
    assert {one.name for one in alone} == {"none", "ngram-mod"}


@contextmanager
def running(model, flags):
    """A llama-server that chooses among its own four slots. Yields `post(body) -> answer`."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [
        program("llama-server"),
        "-m",
        model.path,
        "--host",
        "127.0.0.1",
        "--port",
        f"{port}",
    ]
    command += ["-t", "1", "-c", "2048", "--no-warmup", *shlex.split(flags)]
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def post(body):
        deadline, address = time.monotonic() + 300, f"http://127.0.0.1:{port}/completion"
        while True:
            try:
                with direct.open(address, json.dumps(body).encode(), 300) as response:
                    return json.load(response)
            except OSError:  # still loading
                assert server.poll() is None and time.monotonic() < deadline
                time.sleep(0.05)

    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            yield post
        finally:
            server.kill()


def prompts_in_turn(seed):
    """Longer and shorter unrelated prompts, two that share a start, and a chat's next turn."""
    chance = random.Random(seed)

    def text(length):
        tokens = [chance.choice(LETTERS) for _ in range(12)]
        while len(tokens) < length:
            at = chance.randrange(len(tokens))
            tokens += [*tokens[at : at + chance.randrange(12)], chance.choice(LETTERS)]
        return tokens[:length]

    system = text(30)
    for length in (90, 200, 60, 150, 40, 260):
        yield text(length), text(120)
    for length in (100, 50):
        prompt, answer = system + text(length), text(120)
        yield prompt, answer
    yield prompt + answer + text(20), answer[20:] + text(20)
    yield text(120), text(120)


def served(model, drafter, seed, flags=""):
    """The transcripts, which a grammar dictates, and the server's own counts for them."""
    texts, theirs = [], []
    with running(model, f"{drafter.server_flags} {flags}") as post:
        for prompt, answer in prompts_in_turn(seed):
            grammar = "root ::= " + " ".join(f"<[{token}]>" for token in answer)
            body = {"prompt": prompt, "n_predict": len(answer), "temperature": 0}
            reply = post(body | {"grammar": grammar, "return_tokens": True})
            assert reply["tokens"] == answer
            timings = reply["timings"]
            texts.append(transcript(prompt, answer))
            theirs.append((timings.get("draft_n", 0), timings.get("draft_n_accepted", 0)))
    return texts, theirs


MOD = {"mod_n_match": 4, "mod_n_min": 0, "mod_n_max": 4}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("ngram-simple", {"n": 2, "m": 6}),
        ("ngram-map-k", {"n": 2, "m": 5}),
        ("ngram-map-k4v", {"n": 2, "m": 3, "min_hits": 2}),
        ("ngram-mod", {"n_match": 3, "n_min": 0, "n_max": 4}),
        ("ngram-simple,ngram-mod", {"simple_n": 6, "simple_m": 12} | MOD),
        ("ngram-mod,ngram-map-k4v,ngram-map-k", {"map_k_n": 3, "map_k_m": 6} | MOD),
    ],
)
def test_counts_match_a_running_llama_server(name, settings, tiny):
    drafter = wb.drafter(name, state="server", **settings)
    texts, theirs = served(tiny(), drafter, 1)
    assert sum(accepted for _, accepted in theirs) > 50
    assert theirs == counts(drafter, texts, older=Program().build.up_to_b9222)


def cache_by_the_rules(texts, older, tie):
    """The counts of a one-slot server's ngram-cache. `tie` picks among equal followers."""
    followers, counted, found = defaultdict(Counter), 0, []

    def guess(history):
        for n, least, percent in ((4, 1, 50), (3, 1, 50), (2, 2, 50), (1, 2, 66)):
            seen = followers[tuple(history[-n:])] if len(history) >= n else Counter()
            most = max(seen.values(), default=0)
            if seen.total() >= least and 100 * most >= percent * seen.total():
                return tie([token for token in seen if seen[token] == most])

    for one in texts:
        text, at, drafted, accepted = [*one.prompt, *one.answer], len(one.prompt) + 1, 0, 0
        counted = counted if older else 0
        while at < len(text) - 1:
            for end, n in product(range(counted, at), (1, 2, 3, 4)):
                if end - n >= (counted if older else 0):
                    followers[tuple(text[end - n : end])][text[end]] += 1
            counted, history = max(counted, at), text[:at]
            while (
                len(history) < min(at + 8, len(text) - 1) and (token := guess(history)) is not None
            ):
                history.append(token)
            right = len([*takewhile(bool, map(eq, history[at:], text[at:]))])
            drafted, accepted, at = drafted + len(history) - at, accepted + right, at + right + 1
        found.append((drafted, accepted))
    return found


@pytest.mark.parametrize("older", [False, True])
def test_cache_agrees_with_a_slow_model(older):
    texts = [transcript(*pair) for pair in prompts_in_turn(2)]
    ours = counts(wb.drafter("ngram-cache", state="server"), texts, slots=1, older=older)
    assert ours == cache_by_the_rules(texts, older, min)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="the order of ties is libstdc++'s")
def test_a_running_servers_cache_differs_from_that_model_only_in_ties(tiny):
    """Ours go to the lowest id. The server's follow its hash table, here to the newest follower."""
    texts, theirs = served(tiny(), wb.drafter("ngram-cache"), 1, "-np 1")
    assert theirs == cache_by_the_rules(texts, Program().build.up_to_b9222, itemgetter(-1))
