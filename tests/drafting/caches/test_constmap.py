"""The map section, in both directions, against the library that the fork uses."""

import struct

import pytest

import workbench as wb
from tests.drafting.caches.files import counted, split_constmap, write_constmap, zipf_ids

fastconstmap = pytest.importorskip("fastconstmap")
each_size = pytest.mark.parametrize("tokens", [3, 4, 50, 30_000])


@each_size
def test_fastconstmap_reads_ours(tokens, tmp_path):
    ids = zipf_ids(tokens)
    expected = counted(ids)
    pairs, section = split_constmap(wb.build_cache(ids, tmp_path / "map", format="constmap").path)
    theirs = fastconstmap.VerifiedConstMap.from_bytes(section)

    assert len(theirs) == len(expected)
    for key, followers in expected.items():
        position, length = divmod(theirs[struct.pack("<2i", *key)], 1 << 24)
        assert pairs[position : position + length] == sorted(map(list, followers.items()))
    assert struct.pack("<2i", 9999, 9999) not in theirs


@each_size
@pytest.mark.parametrize(("hash", "magic"), [("xxh64", b"VMAP0001"), ("xxh3", b"VCMP0002")])
def test_we_read_and_draft_from_fastconstmaps(tokens, hash, magic, tmp_path):
    ids = zipf_ids(tokens)
    expected = counted(ids)
    path = write_constmap(
        tmp_path / "map",
        expected,
        lambda stretches: fastconstmap.VerifiedConstMap(stretches, hash=hash).to_bytes(),
    )
    assert split_constmap(path)[1].startswith(magic)
    cache = wb.open_cache(path)

    assert (cache.format, cache.info()["ngrams"]) == ("constmap", len(expected))
    for key in list(expected)[:: len(expected) // 10 + 1]:
        assert dict(cache.followers(*key).rows()) == expected[key]
    assert cache.followers(9999, 9999).is_empty()

    def play(static, stage):
        runs = wb.replay(zipf_ids(4000, seed=1), static=static, stages=stage, ctx=64, repeats=1)
        return runs.select("steps", "drafted", "accepted").row(0)

    plain = play(wb.build_cache(ids), "nocopy")
    assert play(path, "constmap") == play(path, "tuned") == plain
