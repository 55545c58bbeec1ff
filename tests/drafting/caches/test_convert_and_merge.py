import pytest

import workbench as wb
from tests.drafting.caches.files import (
    MAX_COUNT,
    counted,
    llama_record,
    read_llama,
    summed,
    write_llama,
    zipf_ids,
)
from workbench.core.errors import InputError, WorkbenchWarning
from workbench.drafting.caches.operations import cache_from_counts
from workbench.drafting.caches.records import FORMATS

pytestmark = pytest.mark.filterwarnings("error::workbench.core.errors.WorkbenchWarning")

DYNAMIC = {(9, 8, 7, 6): {1: 2}, (0,): {5: 1, 0: 3}, (0, 0): {4: 7}, (0, 0, 0): {2: 1}}


@pytest.mark.parametrize("format", FORMATS)
def test_converting_an_unsorted_file_gives_what_building_does(format, tmp_path):
    ids = zipf_ids(5000)
    unsorted = write_llama(tmp_path / "unsorted", counted(ids))
    built = wb.build_cache(ids, tmp_path / "built", format=format)
    converted = wb.convert_cache(unsorted, tmp_path / "converted", format=format)
    assert converted.path.read_bytes() == built.path.read_bytes()


def test_native_is_lossless(tmp_path):
    counts = counted(zipf_ids(5000)) | {(2**21 - 1, 0): {0: MAX_COUNT, 2**21 - 1: 1}}
    native = wb.open_cache(write_llama(tmp_path / "source", counts)).as_format("native")
    assert read_llama(wb.convert_cache(native, tmp_path / "back", format="llama").path) == counts


def test_a_constmap_cannot_be_a_source(tmp_path):
    cache = cache_from_counts({(1, 2): {3: 4}}, tmp_path / "map", format="constmap")
    for use in [
        lambda: wb.convert_cache(cache, tmp_path / "out", format="llama"),
        lambda: wb.merge_caches([cache], tmp_path / "out"),
        lambda: cache.as_format("native"),
        cache.ngrams,
        cache.follower_histogram,
    ]:
        with pytest.raises(InputError, match="holds no keys"):
            use()
    assert not (tmp_path / "out").exists()


def test_a_dynamic_cache_is_never_silently_cut_down(tmp_path):
    cache = wb.open_cache(write_llama(tmp_path / "dynamic", DYNAMIC))
    assert (cache.info()["kind"], cache.info()["ngrams"]) == ("dynamic", 4)
    with pytest.raises(InputError, match="dynamic cache"):
        wb.convert_cache(cache, tmp_path / "out", format="native")
    with pytest.raises(InputError, match="dynamic cache"):
        wb.merge_caches([cache], tmp_path / "out", format="constmap")
    # As a static cache, only its 2-grams are ever asked for.
    assert cache.as_format("native").ngrams().rows() == cache.ngrams().rows() == [(0, 0, 1, 7)]


def test_merges_formats_and_orders_in_place(tmp_path):
    one, other = counted(zipf_ids(30_000, seed=1)), counted(zipf_ids(3000, seed=2))
    sources = [
        write_llama(tmp_path / "one", one),
        cache_from_counts(other, tmp_path / "other", format="native"),
        write_llama(tmp_path / "dynamic", DYNAMIC),
    ]
    merged = wb.merge_caches(sources, sources[0], memory_mb=1)
    assert read_llama(merged.path) == summed(one, other, DYNAMIC)


def test_merging_native_caches_stays_native(tmp_path):
    cache = cache_from_counts({(1, 2): {3: 4}}, tmp_path / "cache", format="native")
    wb.merge_caches([cache, cache], cache.path)
    assert (cache.format, cache.followers(1, 2).rows()) == ("native", [(3, 8)])


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("counts", [[MAX_COUNT, 1], [MAX_COUNT, MAX_COUNT, 5]])
def test_counts_saturate_with_a_warning(format, counts, tmp_path):
    sources = [
        write_llama(tmp_path / str(at), {(1, 2): {3: count, 4: 1}})
        for at, count in enumerate(counts)
    ]
    with pytest.warns(WorkbenchWarning, match="^1 of the counts .* saturated"):
        merged = wb.merge_caches(sources, tmp_path / "merged", format=format)
    assert merged.followers(1, 2).rows() == [(3, MAX_COUNT), (4, len(counts))]


def test_the_largest_count_needs_no_warning(tmp_path):
    sources = [write_llama(tmp_path / str(n), {(1, 2): {3: n}}) for n in (MAX_COUNT - 1, 1)]
    assert wb.merge_caches(sources, tmp_path / "sum").followers(1, 2).rows() == [(3, MAX_COUNT)]


@pytest.mark.parametrize(
    "records",
    [
        [((1, 2), [(3, 2), (4, 3)]), ((1, 2), [(3, 5)])],
        [((1, 2), [(3, 7)]), ((1, 2), [(4, 3)])],
        [((1, 2), [(3, 2), (3, 5), (4, 3)])],
    ],
)
def test_duplicates_are_summed_with_a_warning(records, tmp_path):
    path = tmp_path / "twice"
    path.write_bytes(b"".join(llama_record(*record) for record in records))
    with pytest.warns(WorkbenchWarning, match="twice has duplicates"):
        cache = wb.open_cache(path)
    assert (cache.info()["ngrams"], cache.info()["pairs"]) == (1, 2)
    for format in FORMATS:
        assert cache.as_format(format).followers(1, 2).rows() == [(3, 7), (4, 3)]
    for stage in wb.STAGES:
        with wb.Drafter(stage, static=cache) as drafter:
            drafter.append([1, 2])
            assert drafter.draft(1) == [3], stage


def test_knows_its_tokenizer_where_the_format_allows(word_tokenizer, tmp_path):
    ours, theirs = word_tokenizer("a", "b", "c"), word_tokenizer("c", "b", "a")
    (tmp_path / "text").write_text("a b c a b b")
    corpus = wb.corpus(tmp_path / "text", tokenizer=ours)
    llama = wb.build_cache(corpus, tmp_path / "llama")
    native = wb.build_cache(corpus, tmp_path / "native", format="native")
    stamped = wb.convert_cache(llama.path, tmp_path / "stamped", format="native", tokenizer=ours)

    assert wb.open_cache(llama.path).fingerprint is None
    for cache in [llama, llama.as_format("native").path, native.path, stamped.path]:
        wb.open_cache(cache).require_tokenizer(ours)
        with pytest.raises(InputError, match=r"than .*c-b-a.* from .*a-b-c.*fingerprint"):
            wb.Drafter(static=cache, tokenizer=theirs)
    foreign = wb.build_cache(wb.corpus(corpus, tokenizer=theirs), format="native")
    with pytest.raises(InputError, match="different tokenizers"):
        wb.merge_caches([native, foreign], tmp_path / "merged")


@pytest.mark.parametrize("format", FORMATS)
def test_ids_beyond_the_vocabulary_give_a_cache_away(format, word_tokenizer, tmp_path):
    cache = cache_from_counts({(0, 1): {3: 1}}, tmp_path / "cache", format=format)
    cache.require_tokenizer(word_tokenizer("a", "b", "c", "d"))
    with pytest.raises(InputError, match="token id 3, beyond"):
        cache.require_tokenizer(word_tokenizer("a", "b", "c"))
