import json
import struct
from collections import Counter, defaultdict

import numpy as np
import polars as pl
import pytest

import workbench as wb
from tests.support import reference_file, run_cli
from workbench.core.errors import InputError
from workbench.corpora import ids
from workbench.drafting.caches.operations import cache_from_counts
from workbench.study.followers_index import FollowerIndex

RANDOM = np.random.default_rng(0)
KNOWN, HELD_OUT = RANDOM.zipf(1.6, 4000) % 50, RANDOM.zipf(1.6, 600) % 60


def by_hand(tokens, text, n):
    table = defaultdict(set)
    for at in range(len(tokens) - n):
        table[tuple(tokens[at : at + n])].add(tokens[at + n])
    keys = Counter(map(len, table.values()))
    hits = Counter(len(table.get(tuple(text[at : at + n]), ())) for at in range(len(text) - n))
    return [(size, keys[size], hits[size]) for size in sorted(keys)]


@pytest.mark.parametrize("n", [1, 2, 3, 4])
def test_keys_and_lookups_match_a_plain_count_across_blocks(n, monkeypatch):
    monkeypatch.setattr(ids, "_BLOCK_TOKENS", 97)
    counts = wb.followers(KNOWN, text=HELD_OUT, n=n)
    assert counts["followers", "ngrams", "lookups"].rows() == by_hand(KNOWN, HELD_OUT, n)


@pytest.mark.parametrize("format", ["llama", "native"])
def test_a_cache_gives_what_its_corpus_gives(format):
    counts = wb.followers(wb.build_cache(KNOWN, format=format).path, text=HELD_OUT)
    assert counts["followers", "ngrams", "lookups"].rows() == by_hand(KNOWN, HELD_OUT, 2)


def test_sizes_are_real_prefixes_each_counted_once():
    counts = wb.followers(KNOWN, text=HELD_OUT, sizes_mb=[0.004, 5, 9])
    assert counts["size_mb"].unique().sort().to_list() == [0.004, 0.016]
    small = counts.filter(size_mb=0.004)["followers", "ngrams", "lookups"]
    assert small.rows() == by_hand(KNOWN[:1000], HELD_OUT, 2)


def test_summary_of_a_small_case():
    # 1 2 has followers 3 and 4; 2 3 and 3 1 have one each. The text looks up 1 2 twice, 2 3 once.
    counts = wb.followers([1, 2, 3, 1, 2, 4], text=[1, 2, 3, 9, 1, 2, 9])
    summary = wb.summarise_followers(counts).row(0, named=True)
    totals = [summary[name] for name in ("ngrams", "pairs", "single_follower", "max_followers")]
    assert totals == [3, 4, 2, 2]
    assert summary["single_share_of_lookups"] == pytest.approx(1 / 3)
    assert summary["mean_followers_per_lookup"] == pytest.approx(5 / 3)
    assert wb.summarise_followers(wb.followers(KNOWN))["single_share_of_lookups"][0] is None


@pytest.mark.parametrize("options", [{"n": 5}, {"n": []}, {"n": "2"}, {"sizes_mb": [-1]}])
def test_bad_options_are_refused(options):
    with pytest.raises(InputError):
        wb.followers(KNOWN, **options)


@pytest.mark.parametrize("format", ["llama", "native", "constmap"])
def test_a_cut_cache_is_not_read_as_text(format, tmp_path):
    path = tmp_path / "cut"
    path.write_bytes(wb.build_cache(KNOWN, format=format).path.read_bytes()[:-3])
    with pytest.raises(InputError) as ours:
        wb.followers(path)
    with pytest.raises(InputError) as the_readers:
        wb.open_cache(path)
    assert str(ours.value) == str(the_readers.value)


def test_a_dynamic_cache_is_not_labelled_as_2_grams(tmp_path):
    cache = cache_from_counts({(1,): {2: 1}, (1, 2, 3): {4: 1, 5: 1}}, tmp_path / "dynamic")
    assert wb.followers(cache)["n", "followers", "ngrams"].rows() == [(None, 1, 1), (None, 2, 1)]


def test_layouts_shrink_from_baseline_to_constmap():
    layouts = wb.layout_bytes(KNOWN)
    cost = dict(layouts["stage", "bytes_per_ngram"].rows())
    assert list(cost) == list(wb.STAGES)
    assert cost["baseline"] > cost["innervector"] > layouts["data_bytes_per_ngram"][0] > 8


def test_index_finds_followers_and_examples_of_ids():
    index = FollowerIndex([1, 2, 3, 1, 2, 4, 1, 2, 4])
    assert index.look_up("7 1 2").followers.rows() == [(4, 2, 2 / 3), (3, 1, 1 / 3)]
    assert index.look_up("8 9").total == 0
    assert [lookup.tokens for lookup in index.examples(2, 2)] == [[1, 2]]
    with pytest.raises(InputError, match="two token ids"):
        index.look_up("of the")


def test_command_matches_the_reference_counts():
    text, vocabulary = reference_file("wiki.valid.txt"), reference_file("qwen2-vocab.gguf")
    printed = json.loads(run_cli("followers", text, "--tokenizer", vocabulary, "--json").stdout)
    totals = [printed[name] for name in ("ngrams", "pairs", "single_follower", "max_followers")]
    assert totals == [92_621, 164_114, 73_064, 2_081]
    assert pl.DataFrame(printed["histogram"])["ngrams"].sum() == 92_621


def test_command_reads_a_cache_and_names_a_mistake(tmp_path):
    (tmp_path / "one").write_bytes(struct.pack("<7i", 1, 2, -1, -1, 1, 3, 5))
    assert "100.0% of the n-grams" in run_cli("followers", tmp_path / "one").stdout
    missing = run_cli("followers", tmp_path / "absent")
    assert missing.returncode == 2 and "absent" in missing.stderr
    assert "Traceback" not in missing.stderr
