"""What the verdict tells someone to do, and when it declines to."""

import json

import polars as pl
import pytest

import workbench as wb
from tests.speculation.fakes import GENTLE, transcript
from tests.support import run_cli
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
    changes["checked_forecast"] = predicted
    assert decision.outcome(row(**changes, **{f"measured_{k}": v for k, v in real.items()})) == says


def test_a_run_is_judged_by_the_forecast_for_its_own_sample():
    real = {"measured_speedup": 1.01, "measured_speedup_low": 0.99, "measured_speedup_high": 1.03}
    assert decision.outcome(row(checked_forecast=1.0, **real)) == "Turn it on"
    assert decision.outcome(row(checked_forecast=1.3, **real)) == "Leave it off"


@pytest.mark.parametrize(("safe_gain", "chosen"), [(1.29, "safe"), (1.26, "bold")])
def test_one_setting_for_all_slows_no_workload_if_that_costs_little(safe_gain, chosen):
    rows = [row(settings="bold", worst_speedup=0.9)]
    rows += [row(settings="safe", worst_speedup=1.0, predicted_speedup=safe_gain)]
    assert decision.decide(pl.DataFrame(rows)).row["settings"] == chosen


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
    line = advice.verdicts["short"]
    assert "Cannot tell yet" in line and "too little evidence" in line


def test_it_leads_with_flags_and_then_says_what_our_server_adds():
    advice = wb.advise([copy(100), copy(300), copy(500)], curve=GENTLE, drafters=SERVED)
    rows = advice.to_rows()
    (chosen,) = [one for one in rows if one["recommended"]]
    first, _, command, *_ = repr(advice).splitlines()
    assert first == "Turn it on. Run:"
    assert command.split()[:3] == ["llama-server", "-m", "MODEL.gguf"]
    assert command.endswith(chosen["server_flags"])
    served = advice.best.filter(drafter="workbench serve")["predicted_speedup"].item()
    assert f"workbench serve is predicted at {served:.2f}" in repr(advice)
    assert chosen["predicted_low"] < chosen["predicted_speedup"] < chosen["predicted_high"]
    assert (chosen["requests"], chosen["tokens"], chosen["temperature"]) == (3, 357, None)
    assert sorted(one["drafter"] for one in rows) == sorted(["none", "workbench serve", *SERVED])


def test_our_server_is_advised_only_once_it_is_built(monkeypatch, tmp_path):
    options = {"curve": GENTLE, "drafters": ["ngram-map-k", "adaptive"]}
    requests = [copy(100 * n, 90 - n) for n in range(1, 13)]
    unbuilt = wb.advise(requests, **options)
    assert unbuilt.decision.row["drafter"] == "ngram-map-k"
    assert "`workbench serve -- -m MODEL.gguf`, and builds" in repr(unbuilt)
    monkeypatch.setattr("workbench.serve.build.built", lambda: tmp_path)
    assert wb.advise(requests, **options).command == [
        "workbench",
        "serve",
        "--",
        "-m",
        "MODEL.gguf",
    ]


def test_flags_are_ranked_as_a_server_that_stays_up_plays_them():
    """After its slot's first request, map-k indexes no shorter prompt."""
    requests = [copy(100 * n, 90 - n) for n in range(1, 33)]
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
def test_the_sampling_is_the_models_own_unless_another_is_asked_for(tiny):
    options = {"model": tiny(), "curve": GENTLE, "drafters": ["ngram-simple"], "max_tokens": 64}
    default = wb.advise({"mine": ["a b a b"]}, **options)
    cold = wb.advise({"mine": ["a b a b"]}, temperature=0, **options)
    assert "at temperature 0.8 " in repr(default) and "at temperature 0," in repr(cold)
    assert set(default.ranking["temperature"]) == {0.8}
    assert default.ranking["predicted_speedup"][0] < cold.ranking["predicted_speedup"][0] - 0.05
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
