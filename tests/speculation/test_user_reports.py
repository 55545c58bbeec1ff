"""What people who switched speculation on have reported, and what must happen instead."""

import dataclasses
import json
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

import workbench as wb
from tests.speculation.fakes import (
    EAGER,
    GENTLE,
    FakeSession,
    knowing,
    reciting,
    run,
    transcript,
    wandering,
)
from workbench.chats.workloads import HELD_OUT
from workbench.core.errors import InputError, WorkbenchWarning
from workbench.models.curve import VerifyCurve
from workbench.speculation.drafters.running import Target
from workbench.speculation.runs import simulate
from workbench.speculation.runs.generate import first_divergence
from workbench.speculation.runs.loop import Run
from workbench.speculation.runs.outcome import Generation
from workbench.text import stand_in

TEXT = list(range(1, 450))
PROMPT = [1, 4, 0, 1, 4, 0, 5, 3, 10]
EOS = 99
ANY_TOKENIZER = SimpleNamespace(decode=str)


def row_of(advice, drafter, settings=""):
    return advice.ranking.filter(drafter=drafter, settings=settings).row(0, named=True)


def test_high_acceptance_can_still_be_slower():
    """vLLM 16258"""
    answer = dataclasses.replace(transcript(TEXT[:5], TEXT[5:406]), max_tokens=999)
    drafter = wb.drafter(knowing(TEXT, right=3), draft=4)
    advice = wb.advise(answer, drafters=drafter, curve=[10, 21, 32, 43, 45])
    row = row_of(advice, "oracle", "draft=4")
    assert row["acceptance"] == 0.75
    # The drafter's own time, which is real, is counted too.
    assert 0.85 < row["predicted_speedup"] <= 40 / 45
    assert advice.verdicts["prompt"].startswith("Leave it off.")


def test_a_cliff_is_stopped_short_of():
    """llama.cpp 5625"""
    drafter = wb.drafter(knowing(TEXT), draft=10)
    curve = [1000] * 8 + [2000] * 3
    advice = wb.advise(transcript(TEXT[:5], TEXT[5:]), drafters=drafter, curve=curve)
    assert advice.to_rows()[0]["settings"] == {"draft": 7}
    assert "oracle draft=7 is predicted" in advice.verdicts["prompt"]


@pytest.fixture(scope="module")
def advice():
    curve = [10 + 7 * drafted for drafted in range(9)]
    return wb.advise(HELD_OUT, curve=curve, drafters=["ngram-cache", "ngram-simple"])


def test_every_verdict_is_for_one_request_at_a_time(advice):
    """llama.cpp 6828"""
    assert {text.split(".")[0] for text in advice.verdicts.values()} == {
        "Turn it on",
        "Leave it off",
        "Cannot tell yet",
    }
    assert all("one request at a time" in text for text in advice.verdicts.values())


def test_ordinary_text_is_reported_apart_with_short_drafts_tried(advice):
    """llama-cpp-python 1120"""
    chat = advice.ranking.filter(workload="free-chat", drafter="ngram-cache")
    assert {"draft=1", "draft=2", "draft=3"} <= set(chat["settings"])
    assert advice.verdicts["free-chat"].startswith("Leave it off.")
    assert "Stock ngram-cache would slow it" in advice.verdicts["free-chat"]
    assert advice.verdicts["copying"].startswith("Turn it on.")


@pytest.mark.parametrize("rolls_back", [True, False])
@pytest.mark.parametrize("name", [*EAGER, *wb.STAGES])
def test_every_drafter_gives_the_plain_ids(name, rolls_back):
    """vLLM 41758, llama.cpp 4484; and without rollback, vLLM 39273, llama.cpp 20039"""
    plain = FakeSession(wandering).answer(PROMPT, 200, ())
    session = FakeSession(wandering, rolls_back=rolls_back)
    result = run(session, PROMPT, wb.drafter(name, **EAGER.get(name, {})), 200)
    assert tuple(result.output) == plain
    assert 0 < result.totals()["accepted"] < result.totals()["drafted"]


@pytest.mark.parametrize("rolls_back", [True, False])
def test_a_choice_that_flips_with_the_batch_size_still_ends(rolls_back):
    """llama.cpp 25819"""
    session = FakeSession(lambda _, batch: batch % 2, rolls_back=rolls_back)
    result = run(session, [0, 1], wb.drafter(lambda _, most: [0] * most, draft=2), 60)
    assert len(result.output) == 60
    assert min(step.emitted for step in result.steps) >= 1
    assert result.totals()["accepted"] < result.totals()["drafted"]


def test_a_divergence_is_found_with_the_gap_between_the_logits():
    session = FakeSession(lambda history, batch: 7 if batch == 3 and len(history) == 6 else 1)
    result = run(session, [1, 1], wb.drafter(lambda _, most: [1] * most, draft=2), 9)
    found = first_divergence(session, result)
    assert vars(found) == {"position": 4, "plain_token": 1, "token": 7, "logit_gap": 1}


def test_a_rejection_without_rollback_costs_a_restore_and_a_second_pass():
    """vLLM 39273, llama.cpp 20039"""
    session = FakeSession(reciting(TEXT), rolls_back=False)
    result = run(session, TEXT[:5], knowing(TEXT, right=3), 40)
    assert session.calls[1:5] == [("checkpoint",), ("decode", 9), ("restore",), ("decode", 5)]
    assert result.output == TEXT[5:45]
    step = result.steps[0]
    assert (step.accepted, step.replayed, step.emitted) == (3, 5, 5)
    curve = dataclasses.replace(GENTLE, replays=True, checkpoint_ms=100, restore_ms=1000)
    charged = simulate.predicted_ms([step._replace(draft_ms=0)], curve)
    assert charged == 100 + 18 + 1000 + 14


def test_a_rollback_that_fails_unannounced_corrupts_nothing():
    session = FakeSession(wandering, rolls_back=False, admits_it=False)
    result = run(session, PROMPT, "prompt-lookup", 100)
    assert result.output == run(FakeSession(wandering), PROMPT, "none", 100).output
    assert ("restore",) in session.calls


@pytest.mark.parametrize(
    ("ends", "expected"),
    [({EOS}, [7, EOS]), ({3, EOS, 9}, [7, EOS]), ({9}, [7, EOS, 9]), ((), [7, EOS, 9, 5, 6])],
)
def test_nothing_is_emitted_past_an_end_token(ends, expected):
    """transformers 31301 and 46790"""
    text = [5, 6, 7, EOS, 9] * 3
    result = run(FakeSession(reciting(text)), text[:6], "prompt-lookup", 6, ends)
    assert result.steps[0].draft[:3] == [7, EOS, 9]
    assert result.output == [6, *expected]
    assert result.totals()["accepted"] <= len(expected)


def test_the_output_limit_clips_a_draft():
    """vLLM 16058 and 21815"""
    session = FakeSession(reciting(TEXT), ctx=8)
    result = run(session, TEXT[:5], lambda history, _: TEXT[len(history) :][:8], 3)
    assert session.calls == [("decode", 5), ("decode", 2)]
    assert result.output == TEXT[5:8]


@pytest.mark.usefixtures("engine")
def test_the_context_limit_clips_a_draft(tiny):
    result = wb.generate("abcde", chat=False, model=tiny(), ctx=8, drafter=lambda *_: [1] * 8)
    assert len(result.token_ids) == 3
    assert result.trace["draft"].list.len().to_list() == [1, 0]
    assert "only one more token fits" in result.why(1)


@pytest.mark.parametrize("name", EAGER)
def test_the_same_request_twice_is_cold_twice(name):
    """ik_llama.cpp 1876"""
    drafter = wb.drafter(name, **EAGER[name])
    first, second = (run(FakeSession(wandering), PROMPT, drafter, 80) for _ in range(2))
    assert [step[:5] for step in first.steps] == [step[:5] for step in second.steps]
    assert not second.warm


def test_cold_and_warm_are_reported_apart():
    twice = [transcript(TEXT[:5], TEXT[5:200])] * 2
    advice = wb.advise(twice, curve=GENTLE, drafters=["adaptive"], state="shared")
    accepted = dict(advice.ranking.filter(drafter="adaptive").select("state", "accepted").rows())
    assert accepted["isolated"] == 0
    assert accepted["shared"] > 80
    assert advice.verdicts["prompt"].startswith("Leave it off.")
    assert "Warm from earlier requests, adaptive (shared)" in advice.verdicts["prompt"]


def test_a_cache_of_the_scored_text_draws_a_warning(recwarn):
    scored = transcript(TEXT[:5], TEXT[5:100])
    options = {"curve": GENTLE, "drafters": ["ngram-cache"]}
    wb.advise(scored, static=wb.build_cache(np.array(TEXT[::-1] * 2)), **options)
    assert not recwarn.list
    with pytest.warns(WorkbenchWarning, match="built from the answers of prompt"):
        wb.advise(scored, static=wb.build_cache(np.array(TEXT * 2)), **options)


@pytest.mark.parametrize("name", ["adaptive", "ngram-cache", "ngram-mod", "suffix"])
@pytest.mark.parametrize("state", ["isolated", "shared"])
def test_only_a_shared_drafter_drafts_from_another_request(name, state):
    """llama.cpp 27852"""
    drafter = wb.drafter(name, state=state, **EAGER[name])
    Run(transcript([300], TEXT[:20] * 4), drafter, Target()).finish()
    drafter.append([400, 401, *TEXT[:12]])
    assert drafter.draft()[:1] == ([13] if state == "shared" else [])


def test_acceptance_comes_with_how_often_it_drafted():
    """llama.cpp 25682"""

    def once(history, most):
        return knowing(TEXT)(history, 4) if len(history) == 20 else []

    result = Generation(run(FakeSession(reciting(TEXT)), TEXT[:5], once, 105), ANY_TOKENIZER)
    assert result.steps == 100
    assert "100% of 4 drafted tokens accepted, 1% of steps drafted, 1.04 tokens a step" in repr(
        result
    )


@pytest.mark.parametrize("name", ["none", *EAGER])
def test_every_step_names_its_reason(name):
    """llama.cpp 19164"""
    drafter = wb.drafter(name, **EAGER.get(name, {}))
    result = Generation(run(FakeSession(wandering), [20, 21, 22], drafter, 40), None)
    reasons = [result.why(step) for step in range(result.steps)]
    assert all(reason and "yet been" not in reason for reason in reasons)
    silent = {reasons[at] for at in result.trace.filter(pl.col("draft").list.len() == 0)["step"]}
    assert "the draft reached the longest allowed" not in silent
    assert len(set(reasons)) > (name != "none")


def test_ngram_cache_names_the_limit_that_failed():
    session = FakeSession(lambda *_: 1)
    result = Generation(run(session, [1, 2, 1, 3, 4], "ngram-cache", 5), None)
    assert result.why(0).endswith("in the context cache, gives its best follower 1 of 2, under 66%")


def test_a_setting_that_can_never_draft_is_refused():
    """llama.cpp 22414"""
    with pytest.raises(InputError, match="n 12 and m 4 can never draft"):
        wb.drafter("ngram-simple", n=12, m=4)


def test_only_flags_that_take_effect_are_printed():
    advice = wb.advise(transcript(TEXT[:5], TEXT[5:30]), curve=VerifyCurve.of([1] * 65))
    flags = advice.ranking.drop_nulls("server_flags")
    assert not flags["server_flags"].str.contains("draft-n-max|draft-max").any()
    with_hits = flags.filter(pl.col("server_flags").str.contains("min-hits"))
    assert set(with_hits["drafter"]) == {"ngram-map-k4v"}
    assert set(flags["drafter"]) == {
        "none",
        "ngram-cache",
        "ngram-simple",
        "ngram-map-k",
        "ngram-map-k4v",
        "ngram-mod",
        "ngram-simple,ngram-mod",
    }
    # The server's ngram-cache has one length and one set of limits.
    assert flags.filter(drafter="ngram-cache")["settings"].unique().to_list() == [""]


def test_a_cache_of_another_tokenizer_is_refused_naming_both(tiny, tmp_path):
    """vLLM 11079"""
    (tmp_path / "other.json").write_text(json.dumps(stand_in.train(b"the cat sat " * 9, 260)))
    other = wb.tokenizer(tmp_path / "other.json")
    (tmp_path / "text.txt").write_text("the cat sat on the mat\n" * 20)
    cache = wb.build_cache(wb.corpus(tmp_path / "text.txt", tokenizer=other), format="native")
    with pytest.raises(InputError) as refusal:
        wb.advise(transcript([1], [2, 3]), model=tiny(), static=cache, curve=GENTLE)
    assert other.fingerprint[:12] in str(refusal.value)
    assert tiny().tokenizer.name in str(refusal.value)
