"""The whole path through llama.cpp, on tiny random models and once on the default one."""

import json

import pytest

import workbench as wb
from tests.speculation.fakes import EAGER
from tests.support import default_model, run_cli
from workbench.chats import workloads
from workbench.core.errors import InputError
from workbench.core.progress import reporting_to

pytestmark = pytest.mark.usefixtures("engine")


@pytest.mark.parametrize("architecture", ["llama", "mamba", "jamba"])
def test_rejected_drafts_leave_no_trace_in_the_model(tiny, architecture):
    options = {"model": tiny(architecture), "max_tokens": 60, "chat": False}
    plain = wb.generate("hello", drafter="none", **options)
    text = [*b"hello", *plain.token_ids]

    def half_right(history, most):
        return [*text[len(history) :][:3], 257, 257]

    result = wb.generate("hello", drafter=half_right, check=True, **options)
    assert (result.token_ids, result.divergence) == (plain.token_ids, None)
    assert len(set(plain.token_ids)) > 5
    assert result.steps < plain.steps / 3
    assert result.trace["replayed"][0] == (0 if architecture == "llama" else 5)


@pytest.mark.parametrize("architecture", ["llama", "jamba"])
def test_verification_runs_what_was_predicted(tiny, architecture):
    advice = wb.advise(
        {"mine": ["abcabcabc"]},
        model=tiny(architecture),
        engine="llama-cpp",
        drafters=[wb.drafter("prompt-lookup", draft=3)],
        max_tokens=50,
        verify=True,
    )
    assert advice.curve.replays == (architecture == "jamba") == (advice.curve.restore_ms > 0)
    predicted = advice.errors.select("steps", "drafted", "accepted").row(0)
    measured = advice.runs.filter(drafter="prompt-lookup").select("steps", "drafted", "accepted")
    assert measured.rows() == [predicted] * 3
    assert "measured at" in advice.verdicts["mine"]


def test_every_stage_accepts_the_same_and_has_a_share(tiny):
    result = wb.compare_drafters(wb.STAGES, model=tiny(), max_tokens=80, repeats=2)
    stages = result.summary().drop_nulls("stage")
    assert stages["stage"].to_list() == list(wb.STAGES)
    assert stages.select("drafted", "accepted").n_unique() == 1
    assert stages["drafted"][0] > 0
    assert all(0 < share < 1 for share in stages["draft_share"])


@pytest.mark.parametrize("name", [*EAGER, "ceiling"])
def test_a_pinned_run_gives_the_plain_ids(tiny, name):
    options = {"model": tiny(), "max_tokens": 40}
    result = wb.generate(
        "hi", drafter=wb.drafter(name, **EAGER.get(name, {})), pinned=True, **options
    )
    assert result.token_ids == wb.generate("hi", drafter="none", **options).token_ids


def test_the_text_is_coloured_and_escaped(tiny):
    result = wb.generate("hi", model=tiny(), max_tokens=9, drafter=lambda *_: [*b"<b"])
    page = result._repr_html_()
    assert page.count("wb-rejected") == 1 + result.drafted - result.accepted
    assert page.count("wb-plain") + page.count("wb-accepted") == 2 + len(result.token_ids)
    assert ">&lt;</span>" in page


def test_a_stopped_run_leaves_a_shared_drafter_usable(tiny):
    def stop(label, done, _total):
        if label == "Generating" and done > 5:
            raise KeyboardInterrupt

    drafter = wb.drafter("suffix", state="shared")
    with reporting_to(stop), pytest.raises(KeyboardInterrupt):
        wb.generate("hi", model=tiny(), drafter=drafter)
    result = wb.generate("hi", model=tiny(), drafter=drafter, max_tokens=6)
    assert result.warm
    assert result.accepted > 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prompt": "x" * 5000}, "no room in a context of 4,096"),
        ({"prompt": ""}, "prompt is empty"),
        ({"prompt": 3}, "Expected text"),
        ({"max_tokens": 0}, "max_tokens"),
        ({"drafter": "ceiling"}, "needs a pinned run"),
    ],
)
def test_a_bad_request_is_refused_before_the_model_loads(tiny, monkeypatch, options, message):
    monkeypatch.setattr(
        "workbench.models.session.Session.load", lambda *_, **__: pytest.fail("loaded")
    )
    with pytest.raises(InputError, match=message):
        wb.generate(**{"prompt": "hi", "model": tiny()} | options)


def test_a_guess_outside_the_vocabulary_is_refused(tiny):
    with pytest.raises(InputError, match="Token id 9999"):
        wb.generate("hi", model=tiny(), drafter=lambda *_: [9999])


def test_the_generate_command(tiny, tmp_path):
    (tmp_path / "prompt.txt").write_text("abcabc")
    common = ["generate", "--model", tiny().path, "--prompt-file", tmp_path / "prompt.txt"]
    done = run_cli(
        *common, "--drafter", "prompt-lookup", "--set", "draft=2", "--max-tokens", 30, "--json"
    )
    result = json.loads(done.stdout)
    assert result.keys() >= {"text", "steps", "drafted", "accepted", "tokens_per_s", "draft_share"}
    assert len(result["token_ids"]) == 30 == 1 + result["steps"] + result["accepted"]
    refused = run_cli(*common, "--prompt", "too")
    assert (refused.returncode, refused.stderr) == (
        2,
        "error: Give either --prompt or --prompt-file.\n",
    )


def test_the_advise_command(tiny):
    options = ["--quick", "--no-static", "--workload", "multi-turn", "--verify", "--json"]
    options += ["--engine", "llama-cpp"]
    rows = json.loads(run_cli("advise", "--model", tiny().path, *options).stdout)
    assert {row["drafter"] for row in rows} == {
        "none",
        "ngram-simple,ngram-mod",
        "workbench serve",
        *EAGER,
    }
    assert {(row["workload"], row["requests"]) for row in rows} == {("multi-turn", 2)}
    speedups = [row["predicted_speedup"] for row in rows]
    assert speedups == sorted(speedups, reverse=True)
    assert any(row["measured_speedup"] and row["server_flags"] for row in rows)
    assert next(row for row in rows if row["drafter"] == "ngram-simple")["settings"].keys() == {
        "n",
        "m",
    }


@pytest.mark.model
def test_the_default_model_copies_in_few_steps():
    model, asked = default_model(), workloads.built_in()["copying"][0]
    drafter = wb.drafter("adaptive", curve=[10 + size for size in range(16)])
    result = wb.generate(
        asked.messages, begun=asked.begun, drafter=drafter, model=model, max_tokens=30
    )
    assert result.text.startswith(" 8080\n  workers: 4\n  timeout_seconds: 30\n")
    assert result.steps < 10
