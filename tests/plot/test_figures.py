import itertools
import json

import numpy as np
import plotly.express as px
import polars as pl
import pytest

import workbench as wb
from workbench.core.errors import InputError
from workbench.core.formats import number
from workbench.plot import colours, theme
from workbench.plot.text import escape, plain, token_text
from workbench.speculation.drafters.families import BUILT_IN

MARKUP = "<b>x</b> &amp; $y$ %{z}"


@pytest.fixture
def counts():
    tokens = np.random.default_rng(0).zipf(1.5, 5000) % 300
    return wb.followers(tokens, text=tokens[::-1], n=[1, 2], sizes_mb=[0.005, 1])


@pytest.fixture
def figures(runs, counts):
    named = {"corpus": pl.lit(MARKUP)}
    runs, counts = runs.with_columns(**named), counts.with_columns(**named)
    speed = pl.DataFrame([{"model": MARKUP, "ms_per_token": 10.0, "source": "typed in"}])
    shares = wb.amdahl(runs.with_columns(pl.col("stage").replace("tuned", MARKUP)), speed)
    real = pl.DataFrame({"stage": [None, "baseline"], "draft_share": [0.0, 0.002]})
    return [
        wb.plot.followers(counts),
        wb.plot.followers(counts, lookups=True),
        wb.plot.followers(counts, lookups=True, cumulative=True),
        wb.plot.follower_tail(counts),
        wb.plot.single_followers(counts),
        wb.plot.single_followers(counts, against="n"),
        wb.plot.layout_bytes(),
        wb.plot.stages(runs, metric="memory_mb"),
        wb.plot.stages_by_size(runs),
        wb.plot.amdahl(shares, follow_up=True, real=real),
        wb.plot.amdahl_ceiling(shares),
        wb.plot.amdahl_by_speed(shares),
    ]


def test_every_figure_has_units_a_source_alt_text_and_no_users_markup(figures):
    for figure in figures:
        layout = figure.layout
        assert layout.xaxis.title.text and (layout.yaxis.title.text or layout.yaxis.tickfont.color)
        assert any(word in layout.title.subtitle.text.lower() for word in ("measured", "published"))
        assert layout.meta["alt"]
        drawn = json.loads(theme.fitted(figure, mode="dark", width=360).to_json())
        del drawn["layout"]["meta"]
        assert not any(piece in str(drawn) for piece in ("<b>x", "$y$", "%{z}"))
        assert colours.INK not in str(drawn)


def test_the_histogram_adds_up_and_shows_the_published_share(counts):
    ours, theirs = wb.plot.followers(counts).data
    summary = wb.summarise_followers(counts).filter(n=2).sort("size_mb")
    assert ours.y[0] == pytest.approx(100 * summary["single_share"][-1])
    assert [sum(ours.y), sum(theirs.y)] == pytest.approx([100, 100])
    assert round(theirs.y[0], 1) == 63.7
    assert len(wb.plot.followers(counts.filter(n=1)).data) == 1


def test_stages_show_median_and_interval_beside_the_nearest_published_size(runs):
    figure = wb.plot.stages(runs)
    ours, theirs = (trace for trace in figure.data if trace.customdata)
    assert dict(zip(ours.customdata, ours.x, strict=True)) == {"baseline": 50, "tuned": 0.5}
    # Student's interval on the logarithms of three runs, which lie 5 below and 25 above the median.
    assert (ours.error_x.arrayminus[1], ours.error_x.array[1]) == pytest.approx(
        (21.7, 58), abs=0.05
    )
    assert theirs.x[0] == 59.73 and "50 MB" in figure.layout.title.subtitle.text
    assert wb.plot.stages(runs, static_mb=0).data[2].x[0] == 8.54
    assert wb.plot.stages().data[0].x[0] == 165.48


def test_the_ceiling_curve_ends_at_the_ceiling(runs):
    curve = wb.plot.amdahl_ceiling(wb.amdahl(runs, 100)).data[0]
    assert (curve.y[0], curve.y[-1]) == pytest.approx((0, 1), abs=0.002)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": "speed"}, "choose from"),
        ({"static_mb": 7}, "choose from 0, 40"),
        ({"metric": "load_ms", "static_mb": 0}, "above 0"),
        ({"metric": "peak_mb"}, "no peak_mb"),
    ],
)
def test_a_figure_that_would_be_empty_is_an_error(runs, options, message):
    with pytest.raises(InputError, match=message):
        wb.plot.stages(runs, **options)


def test_machines_are_named_and_never_pooled(runs):
    first, second = (runs.with_columns(machine=pl.lit(name)) for name in "AB")
    assert "Measured on A" in wb.plot.stages(first).layout.title.subtitle.text
    with pytest.raises(InputError, match="several of machine"):
        wb.plot.stages(pl.concat([first, second]))


def test_text_survives_escaping_and_tokens_hide_nothing():
    assert plain(escape(MARKUP)) == MARKUP
    assert token_text(" é\n".encode() + b"\xe2\x82") == "␣é↵‹E2›‹82›"
    assert token_text("\u202e\u00a0␣") == "‹U+202E›‹U+00A0›‹U+2423›"


@pytest.mark.parametrize(
    ("value", "text"),
    [(0.004123, "0.00412"), (99.96, "100"), (5485.2, "5,485"), (7, "7"), (None, "–")],
)
def test_numbers(value, text):
    assert number(value) == text


def linear(colour):
    channels = np.frombuffer(bytes.fromhex(colour[1:]), np.uint8) / 255
    return np.where(channels < 0.04045, channels / 12.92, ((channels + 0.055) / 1.055) ** 2.4)


# Machado, Oliveira and Fernandes (2009), at full severity.
VISIONS = {
    "protanopia": [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    "deuteranopia": [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    "tritanopia": [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
}


def cielab(rgb):
    to_xyz = np.array([[0.434, 0.376, 0.190], [0.213, 0.715, 0.072], [0.018, 0.109, 0.873]])
    x, y, z = np.cbrt(to_xyz @ np.clip(rgb, 0, 1))
    return np.array([116 * y - 16, 500 * (x - y), 200 * (y - z)])


@pytest.mark.parametrize("swap", [{}, colours.DARK], ids=["light", "dark"])
def test_colours_stay_apart_for_colour_blind_readers_and_text_is_legible(swap):
    assert list(colours.STAGE_COLOURS) == list(wb.STAGES)
    for vision, matrix in VISIONS.items():
        seen = {
            s: cielab(matrix @ linear(swap.get(c, c))) for s, c in colours.STAGE_COLOURS.items()
        }
        for one, other in itertools.combinations(seen, 2):
            assert np.linalg.norm(seen[one] - seen[other]) > 12, (vision, one, other)
    paper, *inks = (
        linear(swap.get(colour, colour)) @ [0.2126, 0.7152, 0.0722] + 0.05
        for colour in (colours.PAPER, colours.INK, colours.MUTED)
    )
    assert all(max(ink / paper, paper / ink) > 4.5 for ink in inks)


def test_the_cumulative_plot_runs_over_ngrams_and_over_pairs():
    # 1 2 has two followers; 2 3 and 3 1 have one each.
    figure = wb.plot.followers(wb.followers([1, 2, 3, 1, 2, 4]), cumulative=True)
    keys, pairs, theirs = figure.data
    assert keys.x == pairs.x == (1, 2)
    assert (*keys.y, *pairs.y) == pytest.approx((200 / 3, 100, 50, 100))
    assert (round(theirs.y[0], 1), theirs.x[-1]) == (63.7, 64)
    assert figure.layout.title.text.startswith("67% of 2-grams")


@pytest.mark.parametrize("draw", [wb.plot.stages, wb.plot.stages_by_size])
def test_only_the_stages_that_were_run_are_drawn(runs, draw):
    assert "nocopy" not in draw(runs).to_json() and "published" in draw(runs).to_json()
    assert "published" not in draw(runs.filter(stage="tuned")).to_json().lower()


def test_a_gap_within_noise_names_no_winner(runs):
    times = pl.Series([1.0, 1.3, 0.7, 1.1, 0.8, 1.2] * 2)
    close = runs.with_columns(us_per_drafted=times)
    assert wb.plot.head_to_head(close).layout.title.text.startswith("No clear difference")
    waterfall = wb.plot.waterfall(close).layout
    assert waterfall.title.text.startswith("No clear change")
    assert "unclear" in [note.text for note in waterfall.annotations]
    assert "100× the time" in wb.plot.head_to_head(runs).layout.title.text


def test_loose_whiskers_do_not_squash_the_values():
    sweeps = wb.load_results().runs[0].tables["sweeps"].filter(pl.col("repeat") < 2)
    noisy = sweeps.with_columns(pl.col("tokens_per_s") * (1 + 2 * pl.col("repeat")))
    figure = wb.plot.sweep(noisy, "quantisation")
    bars = figure.data[0]
    assert max(bars.error_y.array) > 100 * max(bars.y)
    assert max(bars.y) > 0.6 * figure.layout.yaxis.range[1]


def test_a_figure_of_ones_own_takes_the_theme_and_keeps_chosen_colours():
    mine = px.bar(pl.DataFrame({"x": [1, 2], "kind": ["a", "b"]}), x="x", color="kind")
    figure = wb.plot.themed(mine.add_scatter(y=[1], line_color="teal"))
    assert [bar.marker.color for bar in figure.data[:2]] == colours.SERIES[:2]
    assert figure.data[2].line.color == "teal" and mine.layout.template != theme.TEMPLATE
    dark = theme.fitted(figure, mode="dark").layout.template.layout
    assert dark.paper_bgcolor == colours.DARK[colours.PAPER]


def test_of_many_drafters_the_best_and_ones_own_are_drawn_each_in_its_own_colour():
    names = [name for name in BUILT_IN if name not in ("none", "ceiling")]
    rows = pl.DataFrame(
        {"drafter": name, "turn": turn, "conversations": 3, "acceptance": 0.5}
        | {"plain_ms": 100.0, "predicted_ms": 50.0 + at, "predicted_speedup": 100 / (50 + at)}
        | {"settings": "", "state": "isolated", "curve_source": "typed in"}
        for at, name in enumerate([*names, "mine"])
        for turn in (1, 2)
    )
    figure = wb.plot.breakdown(rows)
    assert [line.name for line in figure.data] == [*names[:4], "mine"]
    assert len({line.marker.color for line in figure.data}) == 5
    assert f"the best 4 of {len(names)}" in figure.layout.title.subtitle.text


@pytest.mark.parametrize(("noise", "said"), [(0.4, "own noise of ±40%"), (0.001, "miss by 3% ")])
def test_a_predictions_miss_is_set_against_the_noise(noise, said):
    measured = pl.when(pl.col("measured_speedup").is_not_null()).then("predicted_speedup") / 1.03
    ranking = wb.load_results()["ranking"].with_columns(
        measured_speedup=measured,
        measured_speedup_low=measured * (1 - noise),
        measured_speedup_high=measured * (1 + noise),
    )
    assert said in wb.plot.predictions(ranking).layout.title.text


@pytest.mark.parametrize(("singles", "place"), [(60, "bottom center"), (68, "top center")])
def test_our_label_points_away_from_the_published_marker(counts, singles, place):
    two = counts.filter(n=2).head(2)
    two = two.with_columns(followers=pl.Series([1, 2]), ngrams=pl.Series([singles, 100 - singles]))
    assert wb.plot.single_followers(two).data[0].textposition == (place,)
