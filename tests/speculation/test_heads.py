"""A head is forecast from a few real passes. Here they are those of a made-up head."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import workbench as wb
from tests.speculation.fakes import GENTLE, transcript
from workbench.core.errors import InputError
from workbench.models.curve import VerifyCurve
from workbench.models.heads import Draft
from workbench.models.server.process import Completion, Pass
from workbench.speculation.advisor import heads
from workbench.speculation.advisor.ranking import Forecast
from workbench.speculation.drafters.heads import HeadSetting
from workbench.speculation.drafters.running import Target
from workbench.speculation.drafters.setting import Setting
from workbench.speculation.runs.head_replay import fit, observed

MTP, SMALL = Draft("draft-mtp", "its own"), Draft("draft-simple", "small", Path("a b.gguf"))
M3_PRO = VerifyCurve.of([152, 161, 212, 304, 423, 436, 510, 583])
# A head is right less often with each position. These are near the M3 Pro's published counts.
RIGHT = (0.885, 0.78, 0.71, 0.65, 0.6, 0.6, 0.6)
HEAD_MS = 12


def prose(start, length=3000):
    return transcript([1], range(start, start + length))


def really(request, n_max, slowdown=1.0):
    """What a server would report, on a machine that is now `slowdown` times slower."""
    luck, passes, at = np.random.default_rng(n_max), [], 1
    while at < len(request.answer):
        drafted = min(n_max, len(request.answer) - at - 1)
        accepted = int(np.cumprod(luck.random(drafted) < RIGHT[:drafted]).sum())
        ms = slowdown * (M3_PRO.pass_ms[0][drafted] + HEAD_MS * drafted)
        passes.append(Pass(drafted, accepted, ms, at, accepted + 1))
        at += accepted + 1
    ms = sum(one.ms for one in passes)
    return Completion((), ms, 0, 0, prompt_ms=110 if n_max else 100, passes=tuple(passes))


class SlowBench:
    def round(self, requests, arms, traced):
        return [
            (one, {arm: really(one, arm.longest_draft, 1.3) for arm in arms[one.workload]})
            for one in requests
        ]


@pytest.fixture(scope="module")
def measured():
    probe = HeadSetting.make(MTP, 3, 0.0)
    return heads.measure([probe], [prose(10)], SlowBench(), Target(M3_PRO))


def test_one_length_forecasts_the_others_on_other_text_whatever_the_machines_drift(measured):
    other, tried = prose(5000), heads.candidates(measured, M3_PRO, combined=False)
    forecast = Forecast([other], tried, Target(M3_PRO))
    rows = forecast.ranking.filter(drafter="draft-mtp").to_dicts()
    assert [row["settings"] for row in rows[:2]] in (
        ["n_max=2 p_min=0", "n_max=1 p_min=0"],
        ["n_max=1 p_min=0", "n_max=2 p_min=0"],
    )
    assert len(rows) == 7
    for row in rows:
        real = really(other, 0).ms / really(other, forecast.setting(row).longest_draft).ms
        assert row["predicted_speedup"] == pytest.approx(real, rel=0.07)


def test_the_whole_wait_counts_the_heads_reading_of_the_prompt(measured):
    curve = replace(M3_PRO, prompt_tokens_per_s=100)
    request = transcript(range(10_000, 25_200), range(1001))
    row = Forecast([request], measured, Target(curve)).ranking.row(0, named=True)
    assert row["prompt_share"] == pytest.approx(0.5)
    assert row["wait_speedup"] == pytest.approx(2 / (1.1 + 1 / row["predicted_speedup"]))


def test_n_grams_in_front_of_a_head_take_the_copies_and_leave_it_the_rest(measured):
    copied, habits = list(range(100, 400)), replace(measured[0].habits, cost=0.05)
    texts = [transcript([*copied, 1], copied, "copy"), replace(prose(1000, 300), workload="new")]
    simple = Setting.of("ngram-simple", n=4, m=16)
    alone, both = (HeadSetting.make(MTP, 2, 0.0, one, habits) for one in (None, simple))
    ranking = Forecast(texts, [alone, both, simple], Target(GENTLE)).ranking
    steps = {row[:2]: row[2] for row in ranking["workload", "drafter", "steps"].rows()}
    assert steps["new", both.name] == steps["new", alone.name] < 150
    assert steps["copy", both.name] == pytest.approx(steps["copy", simple.name], abs=3)
    assert both.server_flags == (
        "--spec-type ngram-simple,draft-mtp --spec-draft-n-max 2 --spec-draft-p-min 0 "
        "--spec-ngram-simple-size-n 4 --spec-ngram-simple-size-m 16"
    )


def test_a_hybrid_pays_a_second_pass_for_a_draft_model_but_not_for_a_head(measured):
    tried = [HeadSetting.make(draft, 3, 0.0, habits=measured[0].habits) for draft in (MTP, SMALL)]
    plain, hybrid = (
        dict(
            Forecast([prose(10)], tried, Target(curve))
            .ranking["drafter", "predicted_speedup"]
            .rows()
        )
        for curve in (M3_PRO, replace(M3_PRO, replays=True))
    )
    assert hybrid["draft-mtp"] == plain["draft-mtp"] == plain["draft-simple"]
    assert hybrid["draft-simple"] < 0.9 * plain["draft-simple"]
    assert "-md 'a b.gguf'" in tried[1].server_flags


def test_with_logs_alone_it_says_what_a_head_would_need():
    advice = wb.advise(prose(10, 300), curve=M3_PRO, drafters=["ngram-simple"])
    # A guess adds 9 ms to the pass, and 4.5% of 161 + 152 ms: 15.2% of a plain token.
    assert "about 16% of its guesses accepted at each position, with drafts of 1" in repr(advice)
    with pytest.raises(InputError, match="measured in llama-server"):
        wb.advise(prose(10, 300), curve=M3_PRO, drafters=["draft-mtp"])


def test_a_head_that_is_better_on_one_workload_is_forecast_so():
    def run(workload, accepted):
        passes = [Pass(2, accepted, 1, at, accepted + 1) for at in range(1, 290, accepted + 1)]
        return replace(prose(10, 300), workload=workload), observed(passes, probe, Target(GENTLE))

    probe = HeadSetting.make(SMALL, 2, 0.0)
    runs = [run("code", 2), run("chat", 0)]
    texts = [replace(prose(900, 300), workload=name) for name in ("code", "other", "chat")]
    ranking = Forecast(texts, [replace(probe, habits=fit(runs, 2))], Target(GENTLE)).ranking
    code, other, chat = ranking.filter(drafter="draft-simple")["acceptance"]
    assert code > 0.9 > other > 0.1 > chat
