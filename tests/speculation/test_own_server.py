"""Advice on the command that a user runs today, in a real llama-server with tiny models."""

import json
import socket

import numpy as np
import polars as pl
import pytest

import workbench as wb
from tests.models import tiny as makers
from tests.models.tiny import in_ascii
from tests.serve.support import patched_server
from tests.speculation.fakes import transcript
from tests.support import default_model, program, run_cli
from workbench.core.errors import InputError
from workbench.models.curve import VerifyCurve
from workbench.models.heads import named_draft
from workbench.models.server.command import ServerCommand
from workbench.models.server.program import Program
from workbench.models.server.session import ServerSession
from workbench.speculation.advisor import heads
from workbench.speculation.drafters.heads import WRONG, Habits, HeadSetting
from workbench.speculation.drafters.running import Target
from workbench.speculation.drafters.setting import Setting
from workbench.speculation.runs import simulate
from workbench.speculation.runs.served import Bench

pytestmark = pytest.mark.filterwarnings("ignore::workbench.core.errors.WorkbenchWarning")
TEXT = b"Pack my box with five dozen liquor jugs, and quickly vex the wizard's judge."
COPIES = [transcript([*TEXT[at:], 10], TEXT[at:], "copy") for at in range(3)]
# A random model's passes take microseconds, so a decision is tested under a curve that is given.
FLAT = [10 + size / 10 for size in range(65)]
QUICK = {"static": None, "max_tokens": 32}


@pytest.fixture
def line(tmp_path, monkeypatch):
    """`line(model, ...)` is a user's command. Its folder holds no other model."""
    monkeypatch.setenv("WORKBENCH_QUICK", "1")
    server = program("llama-server")

    def words(make=makers.tiny_llama, *more, **options):
        model = make(tmp_path / "model.gguf", **options)
        return [server, "-m", str(model), "-t", "1", "-c", "1024", *more]

    return words


def test_the_line_comes_back_with_only_its_speculation_changed(line, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as theirs:
        private = ["--port", str(theirs.getsockname()[1]), "--api-key", "k"]
        words = line(
            makers.tiny_llama, "--temp", "0.6", *private, "--log-file", str(tmp_path / "log")
        )
        advice = wb.advise(COPIES, server=words, curve=FLAT, verify=False, **QUICK)
        flags = advice.decision.row["server_flags"]
        assert advice.command == [*words, *flags.split()] and "ngram" in flags
        assert "Your key is in that line" in repr(advice)
        options = ["--workload", "free-chat", "--max-tokens", 32, "--no-static", "--json"]
        rows = json.loads(run_cli("advise", *options, "--", *words).stdout)
    assert {row["temperature"] for row in rows} == {0.6}
    assert all(row["wait_speedup"] > 0 and row["engine"].startswith("llama-server") for row in rows)
    assert sum(row["measured_speedup"] is not None for row in rows) >= 2
    assert not (tmp_path / "log").exists()


def test_a_line_that_speculates_is_the_baseline(line):
    options = {"curve": FLAT, "drafters": ["ngram-simple"], **QUICK}
    simple = ["--spec-type", "ngram-simple", "--spec-ngram-simple-size-n", "2"]
    timid = line(makers.tiny_llama, *simple, "--spec-ngram-simple-size-m", "2")
    advice = wb.advise(COPIES, server=timid, verify=False, **options)
    gains = dict(
        advice.overall.unique("drafter", keep="last")["drafter", "predicted_speedup"].rows()
    )
    assert gains["ngram-simple"] == 1 and gains["none"] < 0.5
    assert advice.decision.outcome == "Change your line" and "against your line" in repr(advice)
    assert advice.command.count("--spec-type") == 1

    again = wb.advise(COPIES, server=advice.command, verify=False, **options)
    assert (again.decision.outcome, again.command) == ("Keep your line", advice.command)
    ran = wb.advise(COPIES, server=timid, **options).runs.filter(settings="n=2 m=2")
    assert 0 < ran["accepted"].item() < 2 / 3 * ran["tokens"].item()


def test_a_draft_model_that_is_always_right_is_measured_and_forecast_so(line, tmp_path):
    words, twin = line(in_ascii, "--temp", "0"), in_ascii(tmp_path / "twin.gguf")
    prompts = {"mine": ["one", "two"]}
    options = {"drafters": ["draft-simple"], "max_prompts": 2, **QUICK}
    advice = wb.advise(prompts, server=words, draft_models=twin, **options)
    rows = advice.ranking.filter(drafter="draft-simple", settings="model=twin.gguf n_max=3 p_min=0")
    assert rows["acceptance"].item() > 0.85
    assert f"-md {twin} --spec-draft-n-max 3 --spec-draft-p-min 0" in rows["server_flags"].item()
    assert len(advice.errors) >= 1
    assert advice.breakdown("kind")["drafter"][0] == "draft-simple"
    with pytest.raises(InputError, match="only inside llama-server"):
        advice.steps("draft-simple")


@pytest.mark.slow
def test_a_draft_model_that_has_read_an_answer_is_replayed_as_it_really_drafts():
    model = default_model()
    encode, draft = model.tokenizer.encode, named_draft(model, model.path)
    prompt = encode("def mean(values):\n    total = sum(values)\n    return total / len(values)\n")
    text = "\ndef mean(items):  # 平均\n    zebra = sum(items)\n    return zebra / len(items)\n"
    request = transcript(prompt.tolist(), encode(text).tolist())
    line = ServerCommand.of([program("llama-server"), "-m", str(model.path), "-t", "1"])
    session = ServerSession(model, command=line)
    bench = Bench(session, session.sampling, Setting.of("none"))
    never_right = Habits(np.tile(np.eye(3)[WRONG], (3, 4, 1)), 1.0, {})
    tried = [HeadSetting.make(draft, 4, p_min, habits=never_right) for p_min in (0.0, 0.7)]
    target = heads.with_guesses(Target(VerifyCurve.of(FLAT)), tried, [request], bench)
    ((_, real),) = bench.round([request], {request.workload: tried})
    replayed = simulate.score([request], tried, target)["accepted"].to_list()
    bold, wary = (real[one].accepted for one in tried)
    assert bold > wary > 10 and replayed == pytest.approx([bold, wary], abs=1)


@pytest.mark.parametrize("where", ["inside", "beside"])
def test_a_head_is_found_ranked_and_run(line, tmp_path, where):
    words = line(makers.tiny_qwen35, head="inside" if where == "inside" else "cut")
    if where == "beside":
        if Program(words[0]).build.up_to_b9222:
            pytest.skip("this build reads a head only from inside its model")
        options = {"drafters": ["ngram-simple", "draft-mtp"], "curve": FLAT, "verify": False}
        assert "mtp-*.gguf" in repr(wb.advise(COPIES, server=words, **options, **QUICK))
        makers.tiny_qwen35(tmp_path / "mtp-model.gguf", head="alone")
    advice = wb.advise(COPIES, server=words, drafters=["ngram-simple", "draft-mtp"], **QUICK)
    assert {"draft-mtp", "ngram-simple,draft-mtp"} <= set(advice.overall["drafter"])
    head = advice.ranking.filter(pl.col("drafter") == "draft-mtp", pl.col("drafted") > 0)
    assert head["acceptance"].max() < 0.2  # Its weights are random.
    assert ("-md" in head["server_flags"][0]) == (where == "beside")
    assert advice.curve.replays and "mtp-*.gguf" not in repr(advice)


def test_a_line_with_a_head_is_priced_with_it(line):
    words = line(makers.tiny_qwen35, "--spec-type", "draft-mtp", "--spec-draft-p-min", "0")
    advice = wb.advise(COPIES, server=words, drafters=["ngram-simple"], curve=FLAT, **QUICK)
    assert advice.ranking.filter(drafter="none")["predicted_speedup"].item() > 1
    assert advice.runs.filter(drafter="draft-mtp")["drafted"][0] > 0


def test_our_own_server_is_run_for_real_once_it_is_built(line, monkeypatch):
    built = patched_server()
    monkeypatch.setattr("workbench.serve.build.built", lambda: built)
    advice = wb.advise(COPIES, server=line(), curve=FLAT, drafters=["adaptive"], **QUICK)
    assert advice.runs.filter(drafter="workbench serve")["accepted"].item() > 0
    assert advice.runs.filter(drafter="none")["drafted"].item() == 0
    assert advice.errors["drafter"].to_list() == ["workbench serve"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "other.gguf"}, "leave out model="),
        ({"draft_models": "absent.gguf"}, "no draft model 'absent.gguf'"),
        ({"drafters": ["draft-mtp"]}, "No draft-mtp was found"),
    ],
)
def test_a_mistake_is_named(line, options, message):
    with pytest.raises(InputError, match=message):
        wb.advise(COPIES, server=line(), **options)
