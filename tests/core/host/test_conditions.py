"""Everything that is timed says once what would spoil it."""

import dataclasses
import warnings

import pytest

import workbench as wb
from tests.speculation.fakes import GENTLE, FakeSession, transcript, wandering
from workbench.core.host import conditions
from workbench.models.measure_curve import measure_curve
from workbench.study.ledger.study import Study, StudyStep

IDS = [token % 50 for token in range(9000)]


@pytest.fixture
def mac(monkeypatch):
    """A calm Mac on the mains. Changing the dict changes what it reports."""
    state = {"source": "AC", "low": 0, "busy": [0.0], "looks": 0}

    def pmset(*command):
        battery = f"Now drawing from '{state['source']} Power'"
        return battery if "batt" in command else f" lowpowermode {state['low']}"

    def busy_cores():
        state["looks"] += 1
        return state["busy"].pop(0) if len(state["busy"]) > 1 else state["busy"][0]

    monkeypatch.setattr(conditions, "sys", type("sys", (), {"platform": "darwin"}))
    monkeypatch.setattr(conditions, "output_of", pmset)
    monkeypatch.setattr(conditions, "busy_cores", busy_cores)
    monkeypatch.setattr(conditions.engine_build, "running", lambda: False)
    monkeypatch.setattr(conditions, "_readings", {})
    monkeypatch.setattr(conditions, "_POWER_SECONDS", -1)
    return state


def said(work):
    with warnings.catch_warnings(record=True, action="always") as caught:
        work()
    return " ".join(str(warning.message) for warning in caught)


def replay():
    return wb.replay(IDS, ctx=256, repeats=1)


def curve():
    return measure_curve(FakeSession(wandering), [0], 4, 1)


def benchmark():
    return wb.benchmark(IDS, text=IDS, sizes_mb=[0], stages="tuned", ctx=256, repeats=3)


@pytest.mark.parametrize("work", [replay, benchmark, curve])
def test_a_measurement_warns_once_of_each_condition(mac, monkeypatch, work):
    rosetta = dataclasses.replace(conditions.processor(), translated=True)
    monkeypatch.setattr(conditions, "processor", lambda: rosetta)
    mac.update(source="Battery", low=1, busy=[999.0])
    for _ in range(2):
        words = said(work)
        assert [words.count(w) for w in ("battery", "Low-power", "Rosetta", "is busy")] == [1] * 4


@pytest.mark.parametrize("name", ["time_generation", "generate", "advise", "compare_drafters"])
def test_whatever_times_a_model_warns_once(mac, tmp_path, name):
    pytest.importorskip("llama_cpp")
    from tests.models.tiny import tiny_llama

    model, answer = wb.model(tiny_llama(tmp_path / "m.gguf")), transcript([5, 6] * 4, [5, 6] * 4)
    options = {"model": model, "threads": 1}
    real = {"drafters": ["adaptive"], "workloads": answer, "repeats": 1}
    options |= {
        "time_generation": {"repeats": 1, "tokens": 2, "depth": 2},
        "generate": {"prompt": "a b", "chat": False, "max_tokens": 4},
        "advise": real | {"verify": True, "static": None},
        "compare_drafters": real,
    }[name]
    mac["source"] = "Battery"
    assert said(lambda: getattr(wb, name)(**options)).count("battery") == 1


def test_advice_from_a_given_curve_does_not_depend_on_this_machine(mac):
    mac["source"] = "Battery"
    answer = transcript([1, 2], [1, 2, 1])
    assert not said(lambda: wb.advise(answer, curve=GENTLE, drafters=["suffix"]))


def test_a_slider_does_not_wait_for_a_reading_at_every_move(mac):
    assert not said(lambda: [replay() for _ in range(5)])
    assert mac["looks"] == 1


def test_a_moment_of_other_work_is_not_a_busy_machine(mac):
    mac["busy"] = [999.0, 0.0]
    assert not said(replay)


def test_the_engines_compile_is_named_for_just_as_long_as_it_runs(mac, monkeypatch):
    mac["busy"] = [999.0]
    monkeypatch.setattr(conditions.engine_build, "running", lambda: mac["busy"][0] > 0)
    words = said(benchmark)
    assert words.count("llama-cpp-python") == 1 and "Close other programs" not in words
    mac["busy"] = [0.0]
    assert not said(benchmark)


def test_a_failed_measurement_does_not_silence_the_next(mac):
    with pytest.raises(KeyboardInterrupt), conditions.measuring():
        raise KeyboardInterrupt
    mac["low"] = 1
    assert "Low-power" in said(replay)


def test_a_study_notices_being_unplugged_part_way_and_says_it_once(mac, tmp_path):
    corpus = wb.corpus(IDS)
    study = Study(tmp_path, corpus, corpus, sizes_mb=[], repeats=3, say=lambda _: None)
    unplug = StudyStep("stages", lambda: mac.update(source="Battery"))
    steps = [unplug, StudyStep("stages", replay), StudyStep("stages", replay)]
    assert said(lambda: study.run(steps)).count("battery") == 1
