from collections import Counter

import mistune
import numpy as np
import polars as pl
import pytest
from markupsafe import Markup

import workbench as wb
from workbench.core.errors import InputError
from workbench.corpora import ids


@pytest.fixture
def runs():
    return pl.DataFrame(
        {"corpus": corpus, "static_mb": 5.0, "stage": stage, "repeat": repeat}
        | {"us_per_drafted": time * noise * pace}
        for corpus, pace in (("a", 1), ("b", 7))
        for stage, time in (("tuned", 1 / 3), ("baseline", 10.0 * pace))
        for repeat, noise in enumerate((1.0, 0.9, 1.5))
    )


def cells(table):
    """As a reader of the post sees them."""
    page = mistune.create_markdown(plugins=["table", "strikethrough"], escape=False)(table)
    rows = [row.split("</tr>")[0] for row in page.split("<tr>")[1:]]
    return [[Markup(cell).striptags() for cell in row.strip().splitlines()] for row in rows]


def test_speed_ups_are_within_a_corpus_and_print_as_markdown(runs):
    table = wb.summarise_stages(runs)
    assert table["speedup"].to_list() == [30, 1, 210, 1]
    assert cells(str(table))[1][:5] == ["a", "5.00", "tuned", "0.333", "30.0"]
    assert wb.machine()["label"] in str(table) and "against baseline" in str(table)
    assert wb.summarise_stages(runs, against="tuned")["speedup"][1] == 0.0333


def test_a_replay_that_drafted_nothing_has_no_speed_up():
    table = wb.summarise_stages(wb.replay(np.arange(100), ctx=10, repeats=1))
    assert table["stage", "us_per_drafted", "speedup"].rows() == [("tuned", None, None)]


def test_text_stays_text_and_no_row_is_left_out():
    odd = ["a|b", "<i>x</i>", "*a* __b__ `c` ~~d~~", "[x](y) &amp;", "back\\", "snake_case"] * 9
    shown = cells(wb.markdown(pl.DataFrame({"a|": [*odd, " of\n"], "n": 1234})))
    assert shown == [["a|", "n"], *([text, "1,234"] for text in [*odd, "␣of↵"])]


def test_mistakes_name_the_argument(runs):
    with pytest.raises(InputError, match="against must be one of tuned, baseline"):
        wb.summarise_stages(runs, against="fast")
    with pytest.raises(InputError, match="runs must be"):
        wb.summarise_stages(runs.drop("stage"))
    with pytest.raises(InputError, match="n must be"):
        wb.ngrams([1, 2, 3], n=0)


@pytest.mark.parametrize("n", [1, 3])
def test_ngrams_match_a_plain_count_across_blocks(n, monkeypatch):
    monkeypatch.setattr(ids, "_BLOCK_TOKENS", 97)
    tokens = np.random.default_rng(0).zipf(1.6, 2000) % 20
    words = list(map(str, tokens))
    expected = Counter((" ".join(words[at : at + n]), words[at + n]) for at in range(2000 - n))
    found = wb.ngrams(tokens, n=n)
    assert {(context, follower): count for context, follower, count in found.rows()} == expected
    assert found["count"].is_sorted(descending=True)


def test_ngrams_are_the_text_itself(tmp_path):
    (tmp_path / "text").write_text("one of the cats, two of the cats, all of the 猫猫\n", "utf-8")
    found = wb.ngrams(tmp_path / "text", n=2)
    assert (" of the", " cats", 2) in found.rows()
    assert "�" not in "".join(found["context"])
    assert wb.ngrams([1, 2], n=3).columns == ["context", "follower", "count"]
