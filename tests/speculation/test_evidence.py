"""A verdict claims no more than its evidence bears."""

import json
import re
import time
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

import workbench as wb
from tests.chats.chat_files import chat, lines
from tests.speculation.fakes import GENTLE, transcript
from workbench.speculation.advisor.ranking import Forecast
from workbench.speculation.drafters.running import Target

TEXT = list(range(20, 320))
COPY = transcript([*TEXT, 1], TEXT, "copy")


def always(history, most, token):
    return [token] * most


def test_a_setting_is_scored_on_conversations_that_did_not_choose_it():
    """Each of these drafters is right in one conversation, and wrong in the three others."""
    log = [transcript([1], [token] * 200) for token in range(2, 6)]
    given = [wb.drafter(partial(always, token=token), draft=1) for token in range(2, 6)]
    advice = wb.advise(log, curve=[10, 10.5], drafters=given)
    assert advice.ranking["predicted_speedup"].max() > 1.07
    assert advice.decision.row["predicted_speedup"] == pytest.approx(10 / 10.5, abs=0.02)
    assert advice.decision.outcome != "Turn it on"


def test_one_long_conversation_is_split_by_its_turns():
    log = [replace(transcript([1], [token] * 200), conversation="agent") for token in range(2, 6)]
    given = [wb.drafter(partial(always, token=token), draft=1) for token in range(2, 6)]
    assert wb.advise(log, curve=[10, 10.5], drafters=given).decision.row["predicted_speedup"] < 1


def test_the_json_row_has_the_verdicts_figure_and_command():
    advice = wb.advise("recorded", curve=GENTLE, drafters=["ngram-simple", "ngram-mod"])
    rows = json.loads(json.dumps(advice.to_rows()))
    chosen = [row for row in rows if row["recommended"]]
    assert len(chosen) >= 4
    for row in chosen:
        assert f"predicted at {row['predicted_speedup']:.2f}×" in row["verdict"]
        assert row["command"] == ["llama-server", "-m", "MODEL.gguf", *row["server_flags"].split()]
    assert {row["wait_speedup"] for row in rows} == {None}
    assert rows[0]["overall_command"] == advice.command
    copying = advice.ranking.filter(workload="copying")["predicted_speedup"].max()
    assert next(r for r in chosen if r["workload"] == "copying")["predicted_speedup"] < copying
    assert sum(1 + len(line) // 100 for line in repr(advice).splitlines()) <= 24


def turns(count, first=5000):
    history, made = list(range(1000, 1000 + first)), []
    for turn in range(count):
        made.append(
            replace(transcript(history, history[:101]), conversation="agent", turn=turn + 1)
        )
        history = [*history, *history[:101], *[7] * 50]
    return made


def test_the_wait_counts_only_what_the_servers_cache_lacks_and_a_long_prompt_comes_first():
    curve = replace(GENTLE, prompt_tokens_per_s=1000)
    advice = wb.advise(turns(3), curve=curve, drafters=["ngram-simple"])
    row, reading_ms, plain_ms = advice.decision.row, 5000 + 2 * 50, 3 * 100 * 10
    wait = (reading_ms + plain_ms) / (reading_ms + plain_ms / row["predicted_speedup"])
    assert row["wait_speedup"] == pytest.approx(wait)
    assert repr(advice).startswith("Reading the prompt is 63% of your wait")
    assert f"the whole wait at {wait:.2f}×" in repr(advice)
    assert "says nothing of context" in repr(advice)
    assert repr(wb.advise(turns(9), curve=curve, drafters=["ngram-simple"])).startswith(
        "Turn it on"
    )


def test_a_hybrid_reads_a_prompt_again_if_its_history_was_edited():
    first, second = turns(2)
    edited = [first, replace(second, prompt=(*second.prompt[:4000], 5, *second.prompt[4001:]))]
    curve = replace(GENTLE, prompt_tokens_per_s=1000)
    shares = [
        Forecast(edited, [], Target(replace(curve, replays=hybrid))).ranking["prompt_share"].item()
        for hybrid in (False, True)
    ]
    assert shares == pytest.approx([6151 / 8151, 10151 / 12151])


def copier(history, most):
    return TEXT[TEXT.index(history[-1]) + 1 :][:most] if history[-1] in TEXT else []


def test_a_drafter_of_ones_own_gets_our_lengths_and_its_name_in_the_verdict(small):
    advice = wb.advise(COPY, curve=GENTLE, drafters=[copier, "ngram-simple"], tokenizer=small)
    gains = dict(advice.overall["drafter", "predicted_speedup"].rows())
    assert gains["copier"] >= 0.97 * gains["ngram-simple"] > 6
    assert re.search(r"copier draft=\d\d is predicted", repr(advice))
    assert "copier draft=" in advice.show("copy", "copier")
    limited = wb.advise(COPY, curve=GENTLE, drafters=[wb.drafter(copier, draft=8)])
    assert limited.overall["drafted"].max() < 8 * 35


def test_variants_are_named_by_what_differs():
    class Vote:
        def __init__(self, n):
            self.n, self.seen = n, 0

        def append(self, tokens):
            pass

        def draft(self, most):
            return []

    def make(token):
        return lambda history, most: [token]

    given = [Vote(2), Vote(3), make(5), make(6)]
    names = set(wb.advise(COPY, curve=[1, 2], drafters=given).overall["drafter"])
    assert names == {"none", "Vote(n=2)", "Vote(n=3)", "<lambda>(token=5)", "<lambda>(token=6)"}


def test_the_time_that_python_takes_is_shown():
    def slow(history, most):
        time.sleep(0.002)
        return copier(history, most)

    advice = wb.advise(transcript([1], TEXT[:60]), curve=[1, 1.1], drafters=[slow])
    assert re.search(
        r"slow spends \d\d% of the time in Python; without that .* 1\.[78]", repr(advice)
    )


def test_steps_say_what_was_guessed_and_what_came(small):
    said = "the cat sat on the mat, the cat sat on the hat"
    advice = wb.advise(
        {"mine": [chat("Go", said)["messages"]]}, curve=GENTLE, tokenizer=small, static=None
    )
    steps, row = advice.steps("suffix"), advice.overall.filter(drafter="suffix").row(0, named=True)
    assert said[-40:] in "".join(steps["came"])
    assert steps["drafted", "accepted"].sum().row(0) == (row["drafted"], row["accepted"])
    assert steps["workload", "turn", "position", "kind"].row(0) == ("mine", 1, 1, "prose")
    whole = steps.filter(steps["accepted"] == steps["drafted"], steps["drafted"] > 0)
    assert len(whole) and all(
        came.startswith(guess) for guess, came in whole["guessed", "came"].rows()
    )


def test_a_breakdown_holds_no_formula():
    advice = wb.advise(replace(COPY, workload='=HYPERLINK("x")'), curve=GENTLE, drafters=["sam"])
    cells = np.array(advice.breakdown("request")["workload", "conversation"].rows()).ravel()
    assert all(cell.startswith("'=HYPERLINK") for cell in cells)


@pytest.mark.filterwarnings("ignore:Left out")
def test_it_says_whose_answers_and_whose_curve_and_quotes_no_text(tiny, tmp_path):
    secret = "my password is hunter2, and again my password is hunter2"
    rows = lines(chat(secret, secret), {"messages": secret[::-1]}, {"prompt": [[secret]]})
    (log := tmp_path / "log.jsonl").write_text(f'{rows}\n{{"messages": [{secret}\n')
    advice = wb.advise(log, model=tiny(), curve="m2-ultra-7b", static=None, drafters=["suffix"])
    shared = repr(advice) + json.dumps(advice.to_rows())
    assert "the logged answers, whichever model wrote them" in shared and "M2 Ultra" in shared
    assert f"holds for {tiny().name}" not in shared and advice.model_name is None
    assert "hunter2" not in shared and "2retnuh" not in shared


def test_a_hybrid_given_as_a_tokenizer_pays_for_rolling_back(tiny):
    options = {"curve": GENTLE, "static": None, "drafters": [copier]}
    assert not wb.advise(COPY, tokenizer=tiny().path, **options).curve.replays
    advice = wb.advise(COPY, tokenizer=tiny("jamba").path, **options)
    assert advice.curve.replays
    assert "wb.generate(" in repr(advice) and "draft_model" not in repr(advice)


def test_a_line_has_the_sampling_that_was_asked_for_and_no_other_engines_threads(tiny):
    options = {"model": tiny(), "curve": GENTLE, "static": None, "drafters": ["ngram-simple"]}
    with pytest.warns(match="keep the temperature"):
        advice = wb.advise(COPY, temperature=0.6, threads=3, **options)
    assert advice.command[:6] == [
        "llama-server",
        "-m",
        str(tiny().path),
        "--temp",
        "0.6",
        "--spec-type",
    ]
    assert "--temp" not in wb.advise(COPY, **options).command


def test_gains_are_against_the_engines_own_loop():
    plain, overlapped = (
        wb.advise(COPY, curve=replace(GENTLE, overlap=share), drafters=["sam"]).ranking
        for share in (1, 0.88)
    )
    assert overlapped["predicted_speedup"][0] == pytest.approx(
        0.88 * plain["predicted_speedup"][0], 0.01
    )
    assert overlapped.filter(drafter="none")["predicted_speedup"].item() == 1
