"""Files of every released version of the native format must go on opening, whole."""

from pathlib import Path

import pytest

import workbench as wb
from workbench.core.errors import InputError
from workbench.drafting.caches.operations import cache_from_counts

VERSION_1 = Path(__file__).with_name("native_cache") / "version_1.native"

# What that file holds: each kind of slot, with and without an answer.
COUNTS = {
    (1, 2): {3: 1},
    (1, 3): {4: 9},
    (1, 4): {5: 3, 6: 1},
    (1, 5): {5: 1, 6: 1, 7: 1},
    (2, 1): {8: 5000, 9: 4000, 10: 4000},
    (2, 2): {2**21 - 1: 2**31 - 1},
    (4, 2**21 - 1): {0: 2, 1: 2},
}
ANSWERS = [[], [4], [5], [], [], [2**21 - 1], [0]]


def test_version_1_opens_whole():
    cache = wb.open_cache(VERSION_1)
    assert cache.info()["ngrams"] == len(COUNTS)
    assert {key: dict(cache.followers(*key).rows()) for key in COUNTS} == COUNTS
    for key, answer in zip(COUNTS, ANSWERS, strict=True):
        with wb.Drafter(static=cache) as drafter:
            drafter.append(key)
            assert drafter.draft(1) == answer


def test_the_layout_has_not_changed_without_a_new_version(tmp_path):
    written = cache_from_counts(COUNTS, tmp_path / "cache", format="native")
    assert written.path.read_bytes() == VERSION_1.read_bytes()


def test_any_damaged_byte_is_found_and_none_crashes_a_drafter(tmp_path):
    whole = VERSION_1.read_bytes()
    for at in range(len(whole)):
        damaged = tmp_path / f"{at}.native"
        damaged.write_bytes(whole[:at] + bytes([whole[at] ^ 0xFF]) + whole[at + 1 :])
        with pytest.raises(InputError, match=damaged.name):
            with wb.Drafter(static=damaged) as drafter:
                for key in COUNTS:
                    drafter.append([*key, 5, *key, 6, *key])
                    drafter.draft()
            wb.open_cache(damaged).info()
