"""The rival drafters: worked examples, slow models of their rules, and the originals."""

import random
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import workbench as wb
from tests.speculation.fakes import drafts, transcript
from tests.speculation.server import llama_server
from tests.support import program
from workbench.chats.transcript import Transcript
from workbench.core.errors import InputError
from workbench.speculation.drafters.running import Target
from workbench.speculation.runs.loop import Run

histories = st.lists(st.integers(0, 3), min_size=1, max_size=60)


@pytest.mark.parametrize(
    ("name", "settings", "history", "expected"),
    [
        ("ngram-simple", {"n": 2, "m": 3}, "012345612", "345"),
        ("ngram-simple", {"n": 2, "m": 3}, "123456712", ""),  # position 0 never counts
        ("ngram-simple", {"n": 2, "m": 3}, "0121212121212", ""),  # a period of n
        ("ngram-map-k", {"n": 2, "m": 3}, "01234567812", "345"),
        ("ngram-mod", {"n_match": 2, "n_min": 2, "n_max": 8}, "1234512", "3451"),
        ("ngram-mod", {"n_match": 2, "n_min": 5, "n_max": 8}, "1234512", ""),
        ("ngram-mod", {"n_match": 2, "n_min": 5, "n_max": 3}, "1234512", "345"),
        ("prompt-lookup", {"draft": 3}, "12312412", "312"),
        ("prompt-lookup", {"draft": 3}, "777", "7"),
        ("prompt-lookup", {"draft": 3}, "123", ""),
        ("prompt-lookup", {"min_n": 2, "max_n": 3, "draft": 4}, "123423", "423"),
        ("prompt-lookup", {"min_n": 3, "max_n": 3}, "123423", ""),
        ("suffix", {}, "1234512", "34"),
        ("suffix", {"factor": 8}, "12131", "2131"),  # a new follower goes last
        ("suffix", {"draft": 1}, "121314135121", "3"),
    ],
)
def test_worked_examples(name, settings, history, expected):
    assert drafts(name, map(int, history), **settings) == list(map(int, expected))


@pytest.mark.parametrize(
    "name", ["adaptive", *("ngram-simple", "ngram-map-k", "ngram-mod", "suffix")]
)
def test_an_empty_history_drafts_nothing(name):
    assert drafts(name, []) == []


def test_transformers_stops_before_an_end_token():
    request = Transcript((5, 6, 7, 99, 9, 5), 9, frozenset({99}), (6, 7, 99))
    for stop, expected in ((True, [7]), (False, [7, 99, 9])):
        drafter = wb.drafter("prompt-lookup", draft=3, stop_at_end=stop)
        assert Run(request, drafter, Target()).finish().steps[0].draft == expected


@pytest.mark.parametrize(("accepted", "expected"), [(1, [3]), (0, [])])
def test_map_k_caps_a_key_at_what_was_accepted(accepted, expected):
    drafter = wb.drafter("ngram-map-k", n=2, m=3)
    drafter.append([0, 1, 2, 3, 4, 5, 6, 7, 8, 1, 2])
    assert drafter.draft() == [3, 4, 5]
    drafter.accepted(accepted)
    drafter.append([9, 1, 2])
    assert drafter.draft() == expected


def test_map_k_indexes_a_shorter_prompt_only_from_near_its_end():
    drafter = wb.drafter("ngram-map-k", n=2, m=3, state="shared")
    Run(transcript(range(100, 160), range(200, 210)), drafter, Target()).finish()
    history = [*range(20), 1, 2]
    drafter.append(history)
    assert (drafter.draft(), drafts("ngram-map-k", history, n=2, m=3)) == ([], [3, 4, 5])


def test_mod_forgets_earlier_requests_after_five_poor_drafts():
    drafter = wb.drafter("ngram-mod", n_match=2, n_min=0, n_max=4, state="shared")
    Run(transcript(range(1, 20), [50, 51, 52]), drafter, Target()).finish()
    drafter.append([70, 1, 2])
    lengths = []
    for accepted in (0, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0):
        lengths.append(len(drafter.draft()))
        drafter.accepted(accepted)
    assert lengths == [4] * 10 + [0]


@pytest.mark.parametrize(("remembered", "expected"), [(3, [3]), (2, []), (0, [])])
def test_suffix_drops_the_oldest_response(remembered, expected):
    drafter = wb.drafter("suffix", remembered=remembered, draft=1, state="shared")
    for answer in ([1, 2, 3, 4], [5, 6, 7, 8]):
        Run(transcript([90], answer), drafter, Target()).finish()
    drafter.append([91, 2])
    assert drafter.draft() == expected


def suffix_by_the_paper(history, depth, factor, least, most):
    counts, followers = Counter(), {}
    for end in range(1, len(history) + 1):
        for start in range(max(0, end - depth), end):
            *stem, token = string = tuple(history[start:end])
            counts[string] += 1
            order = followers.setdefault(tuple(stem), [])
            if token not in order:
                order.append(token)
            elif at := order.index(token):
                left = counts[(*stem, order[at - 1])]
                if left <= counts[string]:
                    first = [counts[(*stem, other)] for other in order].index(left)
                    order.insert(first, order.pop(at))
    best, best_score = [], 0
    for length in range(1, min(len(history), depth)):
        string, draft = tuple(history[-length:]), []
        chance, score = np.float32(1), np.float32(0)
        while len(draft) < min(most, int(length * factor)) and string in followers:
            longer = (*string, followers[string][0])
            chance *= np.float32(counts[longer]) / np.float32(counts[string])
            if chance < np.float32(least):
                break
            draft, score, string = [*draft, longer[-1]], score + chance, longer
        if score >= best_score:
            best, best_score = draft, score
    return best


@given(histories, st.integers(2, 9), st.sampled_from([0.5, 1, 3]), st.sampled_from([0, 0.1, 0.4]))
def test_suffix_agrees_with_a_slow_model(history, depth, factor, least):
    ours = drafts("suffix", history, depth=depth, factor=factor, min_chance=least, draft=6)
    assert ours == suffix_by_the_paper(history, depth, factor, least, 6)


@given(histories, st.integers(1, 5), st.integers(1, 12))
def test_prompt_lookup_agrees_with_llama_cpp_python(history, longest, length):
    original = pytest.importorskip("llama_cpp.llama_speculative").LlamaPromptLookupDecoding
    expected = original(longest, length)(np.array(history, np.intc)).tolist()
    assert drafts("prompt-lookup", history, max_n=longest, draft=length) == expected


# Builds differ in when ngram-mod empties its table, and in what ngram-map-k keeps when a prompt is
# shorter than the last. These requests reach neither rule; tests above cover ours.
@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("ngram-simple", {"n": 1, "m": 24}),
        ("ngram-map-k", {"n": 2, "m": 20}),
        ("ngram-mod", {"n_match": 6, "n_min": 0, "n_max": 4}),
    ],
)
def test_the_flags_give_our_draft_counts_in_llama_server(name, settings, tiny):
    drafter, letters = wb.drafter(name, state="shared", **settings), range(97, 103)
    banned = [token for token in range(tiny().vocab_size) if token not in letters]
    chance, drafted_in_all = random.Random(1), 0
    with llama_server(program("llama-server"), tiny(), drafter.server_flags) as complete:
        for length in (60, 200):
            prompt = [chance.randrange(97, 103) for _ in range(length)]
            answer, drafted, accepted = complete(prompt, 300, banned)
            ours = Run(answer, drafter, Target()).finish().totals()
            assert (ours["drafted"], ours["accepted"]) == (drafted, accepted)
            drafted_in_all += drafted
    assert drafted_in_all > 100


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("ngram", {}, "There is no drafter 'ngram'. Choose from none, adaptive"),
        ("ngram-simple", {"min_hits": 1}, "no setting 'min_hits'. Its settings: n, m"),
        ("ngram-map-k", {"n": 0}, "n must be 1 to 1024"),
        ("ngram-mod", {"n_max": 0}, "n_max must be 1 to 1024"),
        ("ngram-mod", {"n_match": 2**40}, "whole number"),
        ("prompt-lookup", {"min_n": 3}, "max_n must be 3 to"),
        ("prompt-lookup", {"stop_at_end": "yes"}, "true or false"),
        ("suffix", {"factor": float("nan")}, "must be a number"),
        ("suffix", {"min_chance": 2}, "0 to 1"),
        ("adaptive", {"curve": [1, 0]}, "all above 0"),
        ("adaptive", {"draft": 2.5}, "whole number"),
        ("adaptive", {"state": "warm"}, "isolated"),
        ("ngram-cache", {"stage": "fastest"}, "fastest"),
        ("ngram-cache", {"limits": 3}, "Limits"),
        ("ngram-cache", {"static": "no-such-file"}, "no-such-file"),
        (3, {}, "A drafter is a name, a function"),
    ],
)
def test_bad_settings_are_refused_at_once(name, settings, message):
    with pytest.raises(InputError, match=message):
        wb.drafter(name, **settings)
