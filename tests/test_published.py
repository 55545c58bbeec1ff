"""The published tables must agree with the headline figures that their authors drew from them."""

import pytest

from workbench import published
from workbench.core.provenance import Provenance


def test_stage_table_gives_the_headline_speedups():
    us = dict(published.stages().filter(static_mb=541)["stage", "us_per_drafted"].iter_rows())
    assert round(us["baseline"] / us["precheck"]) == 140
    assert round(us["baseline"] / us["constmap"], 1) == 38.6


def test_static_memory_is_the_peak_beyond_a_run_without_a_cache():
    memory = published.stages().filter(stage="constmap", static_mb=541)["static_memory_mb"]
    assert memory.item() == 1312 - 848


def test_histogram_gives_the_single_follower_share():
    histogram = published.followers()
    stated = published.source("original").figures["single_follower_share"]
    assert histogram["followers"].to_list() == list(range(1, 65))
    assert round(histogram["share"][0], 3) == stated
    assert 0.98 < histogram["share"].sum() < 1


def test_follow_up_share_follows_from_its_parts():
    value = published.follow_up_value
    ms = value("replay_us_per_drafted") / value("replay_acceptance") / 1000
    assert ms / value("generation_ms_per_token") == pytest.approx(value("replay_share"), abs=5e-4)
    assert value("load_ms", "fork", 25) == 32


@pytest.mark.parametrize("table", ["stages", "builds", "followers", "follow_up"])
def test_every_row_names_its_source_and_machine(table):
    frame = getattr(published, table)()
    assert set(frame["source"]) == {"published"}
    labels = {published.source(name).label for name in ("original", "follow_up")}
    assert str(Provenance.of(frame)) in labels
    assert frame["machine"].str.starts_with("Apple M4").all()


def test_the_m3_pros_speedups_follow_from_its_speeds_and_its_curve():
    rows, plain = published.speculation(), published.source("m3_pro").figures["plain_tokens_per_s"]
    assert (rows["tokens_per_s"] / plain).to_list() == pytest.approx(
        list(rows["speedup"]), abs=0.011
    )
    assert 1000 / published.curves()["m3-pro-27b"].pass_ms[0][0] == pytest.approx(plain, rel=0.02)
    assert set(rows["source"]) == {"published"} and set(rows["machine"]) == {"Apple M3 Pro"}
