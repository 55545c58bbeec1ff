from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import workbench as wb
from tests.drafting.caches.files import counted, read_llama, zipf_ids
from tests.support import reference_file
from workbench.core.checks import MAX_TOKEN
from workbench.core.errors import InputError, WorkbenchWarning
from workbench.drafting.caches.operations import ngram_follower_counts
from workbench.drafting.caches.records import FORMATS, Budget, Tally

each_format = pytest.mark.parametrize("format", FORMATS)


@settings(max_examples=40)
@given(st.lists(st.sampled_from([0, 1, 2, 65536, MAX_TOKEN]), min_size=3, max_size=60))
def test_counts_every_bigram_of_one_unbroken_stream(tmp_path_factory, ids):
    cache = wb.build_cache(ids, tmp_path_factory.getbasetemp() / "stream.bin")
    assert read_llama(cache.path) == counted(ids)


@each_format
def test_every_format_gives_the_same_answers(format, tmp_path):
    ids = zipf_ids(20_000)
    expected = counted(ids)
    info = wb.build_cache(ids, tmp_path / "no suffix", format=format).info()
    cache = wb.open_cache(tmp_path / "no suffix")

    assert cache.info() == info
    assert (info["format"], info["ngrams"]) == (format, len(expected))
    assert info["pairs"] == sum(map(len, expected.values()))
    assert info["bytes"] == cache.path.stat().st_size
    for key in [(1, 1), *list(expected)[::700]]:
        by_count = sorted(expected[key].items(), key=lambda pair: (-pair[1], pair[0]))
        assert cache.followers(*key).rows() == by_count
    assert cache.followers(MAX_TOKEN, 0).is_empty()


@pytest.mark.parametrize("format", ["llama", "native"])
def test_lists_ngrams_and_their_histogram(format, tmp_path):
    ids = zipf_ids(20_000)
    expected = counted(ids)
    cache = wb.build_cache(ids, tmp_path / "cache", format=format)

    rows = sorted((*key, len(pairs), sum(pairs.values())) for key, pairs in expected.items())
    assert cache.ngrams().rows() == rows
    assert cache.follower_histogram().rows() == sorted(Counter(row[2] for row in rows).items())


@pytest.mark.parametrize("n", [1, 2, 3, 4])
def test_follower_counts_of_any_order(n):
    ids = zipf_ids(5000)
    expected = Counter(map(len, counted(ids, n).values()))
    assert ngram_follower_counts(ids, n).rows() == sorted(expected.items())


@each_format
@pytest.mark.filterwarnings("ignore:A constmap's map")
def test_neither_threads_nor_memory_change_a_byte(format, tmp_path):
    ids = zipf_ids(300_000)
    files = {
        wb.build_cache(ids, tmp_path / "cache", format=format, **options).path.read_bytes()
        for options in [{"threads": 1}, {"threads": 7}, {"memory_mb": 1}, {"memory_mb": 9}]
    }
    assert len(files) == 1
    assert [path.name for path in tmp_path.iterdir()] == ["cache"]


def test_spills_only_beyond_the_budget(tmp_path):
    spilled = []
    for memory_mb in (1, 512):
        with Tally(2, Budget.of(memory_mb), tmp_path) as tally:
            tally.add_tokens(zipf_ids(300_000))
            tally.summary()
            spilled.append(tally.spilled_bytes > 0)
    assert spilled == [True, False]


def test_warns_when_a_constmap_cannot_keep_to_the_budget(tmp_path):
    with pytest.warns(WorkbenchWarning, match="solved in memory"):
        wb.build_cache(np.arange(100_000), tmp_path / "cache", format="constmap", memory_mb=1)


@each_format
def test_a_stored_cache_is_reused_and_rebuilt_if_damaged(format):
    ids = zipf_ids(1000, seed=11)
    first = wb.build_cache(ids, format=format)
    sound, inode = first.path.read_bytes(), first.path.stat().st_ino
    assert wb.build_cache(ids, format=format).path.stat().st_ino == inode
    assert wb.build_cache(ids[1:], format=format).path != first.path

    first.path.write_bytes(sound[:-4] + b"\1\2\3\4")
    with pytest.warns(WorkbenchWarning, match="damaged"):
        assert wb.build_cache(ids, format=format).path.read_bytes() == sound


@pytest.mark.parametrize(
    "options", [{"format": "gguf"}, {"memory_mb": 0}, {"memory_mb": "2G"}, {"threads": -1}]
)
def test_refuses_bad_options(options, tmp_path):
    with pytest.raises(InputError, match=repr(*options.values())):
        wb.build_cache([1, 2, 3], tmp_path / "cache", **options)


def test_matches_the_known_counts_of_wikitext(tmp_path):
    tokenizer = reference_file("qwen2-vocab.gguf")
    corpus = wb.corpus(reference_file("wiki.valid.txt"), tokenizer=tokenizer)
    cache = wb.build_cache(corpus, tmp_path / "cache")
    histogram = dict(cache.follower_histogram().rows())
    assert (cache.info()["ngrams"], cache.info()["pairs"]) == (92_621, 164_114)
    assert (histogram[1], max(histogram)) == (73_064, 2_081)
