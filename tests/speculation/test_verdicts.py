"""What the verdict tells someone to do, and when it declines to."""

import json
import shlex

import polars as pl
import pytest

import workbench as wb
from tests.speculation.fakes import GENTLE, transcript
from tests.support import program, run_cli
from workbench.chats.transcript import in_turn
from workbench.core.errors import InputError, WorkbenchWarning
from workbench.speculation.advisor import decision

TEXT = list(range(100, 400))
SERVED = ["ngram-simple", "ngram-map-k", "adaptive"]


def copy(start, length=120, workload="copy"):
    passage = list(range(start, start + length))
    return transcript([*passage, 1], passage, workload)


def row(**changes):
    return {
        **{"drafter": "suffix", "settings": "", "state": "isolated", "server_flags": None},
        **{"tokens": 1000, "predicted_speedup": 1.3, "predicted_low": 1.25, "predicted_high": 1.35},
        **dict.fromkeys(["measured_speedup", "measured_speedup_low", "measured_speedup_high"]),
    } | changes


@pytest.mark.parametrize(
    ("predicted", "measured", "low", "says"),
    [
        (1.0, 1.12, None, "Leave it off"),
        (1.0, 1.12, 1.08, "Turn it on"),
        (1.3, 0.99, 0.9, "Leave it off"),
        (1.3, 0.99, 0.7, "Cannot tell yet"),
        (1.3, 0.99, None, "Cannot tell yet"),
        (1.3, 1.2, 0.9, "Turn it on"),
    ],
)
def test_a_measurement_overrules_a_prediction_but_noise_does_not(predicted, measured, low, says):
    forecast = {"speedup": predicted, "low": predicted / 1.04, "high": predicted * 1.04}
    real = {"speedup": measured, "speedup_low": low, "speedup_high": low and 2 * measured - low}
    changes = {f"predicted_{key}": value for key, value in forecast.items()}
    assert decision.outcome(row(**changes, **{f"measured_{k}": v for k, v in real.items()})) == says


def test_one_setting_for_all_slows_no_workload_if_another_pays():
    rows = [row(settings="bold", worst_speedup=0.9), row(settings="safe", worst_speedup=1.0)]
    assert decision.decide(pl.DataFrame(rows)).row["settings"] == "safe"


@pytest.mark.parametrize(
    ("answer", "seems"),
    [(TEXT[:3], 1), ([*TEXT[:22], *range(500, 700)], 1.02)],
    ids=["tiny", "slight"],
)
def test_thin_evidence_recommends_nothing(answer, seems):
    advice = wb.advise(transcript(TEXT, answer), curve=GENTLE, drafters=["ngram-simple"])
    assert advice.ranking["predicted_speedup"].max() >= seems
    assert repr(advice).startswith("Cannot tell yet.")
    assert not any(one["recommended"] for one in advice.to_rows())


def test_a_workload_with_thin_evidence_says_why():
    requests = [copy(100), transcript(TEXT, TEXT[:3], "short")]
    advice = wb.advise(requests, curve=GENTLE, drafters=["ngram-simple"])
    [line] = [line for line in repr(advice).splitlines() if line.startswith("short alone")]
    assert "Cannot tell yet" in line and "too little evidence" in line


def test_it_leads_with_flags_and_then_says_what_adaptive_adds():
    advice = wb.advise([copy(100), copy(300), copy(500)], curve=GENTLE, drafters=SERVED)
    rows = advice.to_rows()
    (chosen,) = [one for one in rows if one["recommended"]]
    first, _, command, *_ = repr(advice).splitlines()
    assert first == "Turn it on. Run:"
    assert command.split()[:3] == ["llama-server", "-m", "MODEL.gguf"]
    assert command.endswith(chosen["server_flags"])
    adaptive = advice.best.filter(drafter="adaptive")["predicted_speedup"].item()
    assert f"adaptive is predicted at {adaptive:.2f}" in repr(advice)
    assert chosen["predicted_low"] < chosen["predicted_speedup"] < chosen["predicted_high"]
    assert (chosen["requests"], chosen["tokens"], chosen["temperature"]) == (3, 357, None)
    assert sorted(one["drafter"] for one in rows) == sorted(["none", *SERVED])


def test_flags_are_ranked_as_a_server_that_stays_up_plays_them():
    """After its first request, map-k does not index a shorter prompt."""
    requests = [copy(100 * n, 90 - n) for n in range(1, 9)]
    advice = wb.advise(requests, curve=GENTLE, drafters=["ngram-map-k", "ngram-simple"])
    map_k = advice.ranking.filter(drafter="ngram-map-k")
    cold, warm = (map_k.filter(state=s)["predicted_speedup"].max() for s in ("isolated", "server"))
    assert cold > 2 > 1.3 > warm
    assert advice.best.filter("recommended")["drafter"].to_list() == ["ngram-simple"]


def test_a_server_meets_the_workloads_in_turn():
    requests = [copy(100, workload="a"), copy(200, workload="a"), copy(300, workload="b")]
    assert [one.workload for one in in_turn(requests)] == ["a", "b", "a"]


def test_leaving_it_off_recommends_none():
    advice = wb.advise(transcript([1], range(2, 600)), curve=GENTLE, drafters=SERVED)
    assert advice.best.filter("recommended")["drafter"].to_list() == ["none"]


@pytest.mark.usefixtures("engine")
def test_it_names_its_temperature_and_says_what_the_servers_own_would_give(tiny):
    options = {"model": tiny(), "curve": GENTLE, "drafters": ["ngram-simple"], "max_tokens": 64}
    default = wb.advise({"mine": ["a b a b"]}, **options)
    hot = wb.advise({"mine": ["a b a b"]}, temperature=0.8, **options)
    assert "at temperature 0," in repr(default) and "own temperature, 0.8," in repr(default)
    assert "at temperature 0.8" in repr(hot) and "own temperature" not in repr(hot)
    both = default.ranking.join(hot.ranking, ["drafter", "settings", "state"])
    assert (both["at_server_temperature"] - both["predicted_speedup_right"]).abs().max() < 0.01
    assert (both["predicted_speedup"] - both["predicted_speedup_right"]).abs().max() > 0.05
    with pytest.raises(InputError, match="temperature must be"):
        wb.advise(temperature=-1, **options)


def test_logs_and_a_curve_need_only_a_tokenizer(tiny, tmp_path):
    text = " ".join(f"w{number}" for number in range(60))
    chat = [{"role": "user", "content": text}, {"role": "assistant", "content": text}]
    (log := tmp_path / "log.jsonl").write_text(json.dumps({"messages": chat}))
    options = ["--workload", log, "--tokenizer", tiny().path, "--no-static"]
    options += ["--curve", "1:10,2:12,4:15", "--drafter", "ngram-simple"]
    shown, rows = run_cli("advise", *options), run_cli("advise", *options, "--json")
    assert shown.stdout.startswith("Turn it on.") and "1 logged answer" in shown.stdout
    assert len(shown.stdout.splitlines()) < 25
    assert json.loads(rows.stdout)[0]["reading"]["logged_answers"] == 1
    with pytest.warns(WorkbenchWarning, match="keep the temperature"):
        wb.advise(log, tokenizer=tiny().path, curve=GENTLE, drafters=["suffix"], temperature=1)


@pytest.mark.model
@pytest.mark.slow
def test_the_users_server_runs_the_advised_flags(monkeypatch):
    monkeypatch.setenv("WORKBENCH_QUICK", "1")
    program("llama-server")
    options = {"drafters": ["ngram-simple"], "max_tokens": 24, "repeats": 2, "temperature": 0}
    asked = {"mine": ["Repeat this three times: the quick brown fox jumps over the lazy dog."]}
    advice = wb.advise(asked, engine="llama-server", threads=1, verify=True, **options)
    real = advice.ranking.filter(pl.col("drafter") != "none").drop_nulls("measured_speedup")
    (served,) = real.to_dicts()
    ran = advice.runs.filter(drafter="ngram-simple", repeat=0)
    assert served["accepted"] > 0
    assert ran["accepted"].item() == pytest.approx(served["accepted"], rel=0.25)
    assert served["engine"].startswith("llama-server") and served["measured_speedup_low"]
    assert shlex.join(served["server_flags"].split()) in repr(advice)
