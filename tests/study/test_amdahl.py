import polars as pl
import pytest

import workbench as wb
from workbench.core.errors import InputError
from workbench.core.provenance import Provenance
from workbench.plot.text import plain
from workbench.study.amdahl import real_shares


@pytest.fixture
def runs():
    """Round numbers: 1,000 tokens from 800 steps, which drafted 2,000 and had 200 accepted."""
    counts = {"corpus": "made up", "tokens": 1000, "drafted": 2000, "accepted": 200}
    return pl.DataFrame(
        counts | {"static_mb": size, "stage": stage, "repeat": repeat, "draft_ms": draft_ms * noise}
        for size in (0.0, 40.0)
        for stage, draft_ms in (("tuned", 1.0), ("baseline", 100.0))
        for repeat, noise in enumerate((1.0, 0.9, 1.5))
    )


def baseline(shares):
    return wb.summarise_amdahl(shares).filter(stage="baseline", static_mb=40).row(0, named=True)


def test_share_and_ceiling_by_hand(runs):
    row = baseline(wb.amdahl(runs, tokens_per_s=100))
    assert row["draft_us_per_token"] == pytest.approx(100)
    assert row["share"] == pytest.approx(0.1 / 10.1)
    assert row["ceiling"] == pytest.approx(1 / (1 - row["share"]))
    assert row["follow_up_share"] == pytest.approx(0.05)
    assert row["generation_source"] == "typed in"


def test_the_figure_leads_with_the_real_share_and_names_what_ran(runs):
    timed = {"model": "SmolLM2-135M-Instruct-Q8_0", "ms_per_token": 10.0, "source": "measured"}
    shares = wb.amdahl(runs, pl.DataFrame([timed | {"device": "Metal", "engine": "llama.cpp"}]))
    assert baseline(shares)["device"] == "Metal"
    real = pl.DataFrame({"stage": "tuned", "draft_share": [0.001, 0.002, 0.009]})
    figure = wb.plot.amdahl(shares, real=real)
    assert (figure.data[0].name, figure.data[0].x) == ("inside real generation", (0.2,))
    subtitle = plain(figure.layout.title.subtitle.text)
    assert "a demonstration" in subtitle and "on Metal with llama.cpp" in subtitle


def test_the_follow_ups_inputs_give_its_published_share():
    quoted = wb.published.follow_up_value
    run = {"stage": "baseline", "tokens": 2000, "drafted": 1000}
    run |= {"accepted": 1000 * quoted("replay_acceptance")}
    run |= {"draft_ms": quoted("replay_us_per_drafted")}
    shares = wb.amdahl(pl.DataFrame([run]), 1000 / quoted("generation_ms_per_token"))
    assert round(shares["follow_up_share"][0], 3) == quoted("replay_share")


def test_at_the_speed_where_it_matters_the_share_is_the_threshold(runs):
    speed = baseline(wb.amdahl(runs, 100))["matters_from_tokens_per_s"]
    assert baseline(wb.amdahl(runs, speed))["share"] == pytest.approx(0.05)


def test_acceptance_spreads_the_same_work_over_other_tokens(runs):
    def supposing(acceptance):
        return baseline(wb.amdahl(runs, 100, acceptance=acceptance))

    assert supposing(0.1) == baseline(wb.amdahl(runs, 100))
    assert supposing(1)["draft_us_per_token"] == pytest.approx(100_000 / 2800)
    assert supposing(0)["draft_us_per_token"] == pytest.approx(100_000 / 800)
    assert supposing(0)["follow_up_share"] is None


def test_each_model_keeps_its_median_and_its_source(runs):
    generation = pl.DataFrame(
        {"model": [*"aaab"], "ms_per_token": [9, 10, 50, 80], "source": ["x", "x", "x", "y"]}
    )
    shares = wb.amdahl(runs, generation)
    models = shares["model", "ms_per_token", "generation_source", "generation_detail"].unique()
    assert sorted(models.rows()) == [("a", 10, "typed in", "x"), ("b", 80, "typed in", "y")]
    with pytest.raises(InputError, match="several of model"):
        wb.plot.amdahl(shares)


@pytest.mark.parametrize("speed", [None, 0, -3, float("nan"), float("inf"), "fast", pl.DataFrame()])
def test_a_speed_is_never_assumed(runs, speed):
    with pytest.raises(InputError):
        wb.amdahl(runs, speed)


def test_times_from_two_machines_are_refused(runs):
    generation = pl.DataFrame([{"model": "m", "ms_per_token": 9, "source": "", "machine": "B"}])
    with pytest.raises(InputError, match="one machine"):
        wb.amdahl(runs.with_columns(machine=pl.lit("A")), generation)


def test_an_imported_speed_keeps_the_name_of_its_own_machine(runs):
    imported = Provenance("measured", "imported from llama-bench", "B", "Metal", "llama-bench")
    generation = imported.stamp(pl.DataFrame([{"model": "m", "ms_per_token": 9}]))
    for replays in (runs, runs.with_columns(machine=pl.lit("A"))):
        summary = wb.summarise_amdahl(wb.amdahl(replays, generation))
        assert Provenance.of(summary, "generation") == imported


def test_a_real_share_is_the_median_of_the_runs_that_drafted():
    stages, shares = [None, "tuned", "tuned", "tuned", "precheck"], [0, 0.1, 0.2, 0.9, 0.5]
    real = pl.DataFrame({"stage": stages, "draft_share": shares}, strict=False)
    assert real_shares(real) == {"tuned": 0.2, "precheck": 0.5}


REQUEST = {"prompt_tokens": 3000, "answer_tokens": 100, "prompt_tokens_per_s": 1000}


def test_a_whole_request_by_hand(runs):
    shares = wb.amdahl(runs, 100, **REQUEST)
    row = baseline(shares)
    assert (row["prompt_s"], row["model_s"], row["draft_s"]) == pytest.approx((3, 1, 0.01))
    assert (row["share"], row["prompt_share"]) == pytest.approx((0.01 / 4.01, 3 / 4.01))
    assert row["ceiling"] == pytest.approx(4.01 / 4)
    assert row["matters_from_tokens_per_s"] is None  # The prompt alone takes 300 times as long.
    assert [bar.x[0] for bar in wb.plot.request(shares).data] == pytest.approx([3, 1, 0.01])
    assert wb.plot.amdahl_ceiling(shares).data[0].y[-1] == pytest.approx(0.25, abs=0.001)
    assert "never reaches 5%" in wb.plot.amdahl_by_speed(shares).layout.meta["alt"]


def test_a_short_prompt_moves_the_speed_at_which_drafting_matters(runs):
    request = REQUEST | {"prompt_tokens": 100}
    speed = baseline(wb.amdahl(runs, 100, **request))["matters_from_tokens_per_s"]
    assert baseline(wb.amdahl(runs, speed, **request))["share"] == pytest.approx(0.05)


@pytest.mark.parametrize("name", REQUEST)
@pytest.mark.parametrize("value", [None, -1, "many", float("nan")])
def test_a_mistake_in_a_request_names_its_argument(runs, name, value):
    with pytest.raises(InputError, match=name):
        wb.amdahl(runs, 100, **REQUEST | {name: value})


@pytest.mark.parametrize("key", ["corpus", "tokenizer"])
def test_two_inputs_are_drawn_apart_each_at_its_own_size(runs, key):
    other = runs.with_columns(pl.col("draft_ms", "static_mb") / 2, **{key: pl.lit("b")})
    both = pl.concat([runs.with_columns(**{key: pl.lit("a")}), other])
    dots = {t.name: max(t.x) for t in wb.plot.amdahl(wb.amdahl(both, 100)).data if t.customdata}
    assert dots == pytest.approx({"a": 10 / 10.1, "b": 5 / 10.05})
    rows = wb.plot.request(wb.amdahl(both, 100, **REQUEST)).layout.yaxis.ticktext
    assert rows == ("a, baseline", "a, tuned", "b, baseline", "b, tuned")
