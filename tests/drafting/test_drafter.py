"""The Drafter as a user meets it: what it takes, what it refuses, and what cannot crash it."""

import array
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest

import workbench as wb
from workbench.core.binding import lib
from workbench.core.checks import MAX_TOKEN
from workbench.core.errors import InputError, WorkbenchWarning
from workbench.core.progress import reporting_to
from workbench.drafting.caches.operations import cache_from_counts

PHRASE = [1, 2, 3, 4, 1, 2, 3]


@pytest.mark.parametrize(
    "tokens",
    [
        PHRASE,
        tuple(PHRASE),
        iter(PHRASE),
        bytes(PHRASE),
        array.array("H", PHRASE),
        np.array(PHRASE, np.uint64),
        np.array(PHRASE, ">i2"),
        np.repeat(PHRASE, 2)[::2],
        pl.Series(PHRASE),
    ],
    ids=lambda tokens: type(tokens).__name__,
)
def test_any_integer_sequence_is_taken(tokens):
    drafter = wb.Drafter()
    drafter.append(tokens)
    assert drafter.stage == "tuned"
    assert drafter.draft(3) == [4, 1, 2]


@pytest.mark.parametrize(
    ("tokens", "cause"),
    [
        ([5, -1], "-1 at position 1"),
        ([MAX_TOKEN + 1], "outside 0 to 2,097,151"),
        ([2**32 + 5], "outside"),
        ([1, 2**70], "outside"),
        ([1.5], "integers"),
        ([None], "integers"),
        ("text", "tokenizer"),
        ([[1, 2], [3, 4]], "shape"),
        ([[1], [3, 4]], "flat"),
        (None, "flat"),
    ],
)
def test_bad_ids_are_refused_and_change_nothing(tokens, cause):
    drafter = wb.Drafter()
    drafter.append(PHRASE)
    with pytest.raises(InputError, match=cause):
        drafter.append(tokens)
    assert drafter.draft(3) == [4, 1, 2]


def test_python_and_c_state_the_same_limit():
    assert lib.WB_MAX_TOKEN == MAX_TOKEN


@pytest.mark.parametrize(
    ("attempt", "cause"),
    [
        (lambda: wb.Drafter("fastest"), "no stage 'fastest'; choose from baseline"),
        (lambda: wb.Drafter().draft(-1), "0 to 1,024"),
        (lambda: wb.Drafter().draft(1025), "0 to 1,024"),
        (lambda: wb.Drafter().append(np.zeros(2**24 + 1, np.int32)), "at most 16777216"),
        (lambda: wb.Drafter(limits={}), "must be a workbench.Limits"),
        (lambda: wb.Limits(context_percent=(50, 50)), "four values"),
        (lambda: wb.Limits(static_percent=101), "0 to 100"),
        (lambda: wb.Limits(dynamic_min_total=(0, 1, 1, 1)), "from 1 to"),
        (
            lambda: wb.replay(range(4096), ctx=4096),
            "4,096 tokens, which is too short for one chunk",
        ),
        (lambda: wb.replay(range(99), ctx=1), "ctx must be"),
        (lambda: wb.replay(range(99), ctx=9, stages=[]), "at least one stage"),
    ],
)
def test_bad_settings_name_their_cause(attempt, cause):
    with pytest.raises(InputError, match=cause):
        attempt()


def test_a_closed_drafter_raises():
    with wb.Drafter() as drafter:
        pass
    drafter.close()
    for use in (drafter.draft, drafter.merge, lambda: drafter.append(1)):
        with pytest.raises(InputError, match="closed"):
            use()


@pytest.mark.parametrize("stage", ["baseline", "tuned"])
def test_threads_can_share_a_drafter_while_it_is_closed(stage):
    drafter, busy = wb.Drafter(stage), threading.Barrier(4)

    def use(seed):
        rng = np.random.default_rng(seed)
        with pytest.raises(InputError, match="closed"):
            for step in range(10**6):
                drafter.append(rng.integers(0, 50, 200))
                drafter.draft()
                if step % 5 == 0:
                    drafter.merge()
                if step == 20:
                    busy.wait(60)

    with ThreadPoolExecutor(3) as pool:
        users = [pool.submit(use, seed) for seed in range(3)]
        busy.wait(60)
        drafter.close()
        for user in users:
            user.result()


def test_ctrl_c_ends_a_replay_part_way():
    seen = []

    def interrupt_once_under_way(label, done, total):
        if label == "Replaying with baseline" and done:
            seen.append(done / total)
            signal.raise_signal(signal.SIGINT)

    text = np.random.default_rng(0).integers(0, 300, 3_000_000)
    with reporting_to(interrupt_once_under_way), pytest.raises(KeyboardInterrupt):
        wb.replay(text, stages="baseline", ctx=256)
    assert seen[0] < 0.5
    for thread in threading.enumerate():
        if "Replaying" in thread.name:
            thread.join(10)
            assert not thread.is_alive()
    assert wb.replay(text[:600], ctx=256, repeats=1)["tokens"].item() == 512


def test_a_dynamic_cache_carries_over_to_the_next_run(tmp_path):
    with wb.Drafter() as first:
        for _ in range(2):
            first.append([5, 6, 7, 8])
            first.merge()
        first.save_dynamic(tmp_path / "dynamic")
    with wb.Drafter("baseline", dynamic=tmp_path / "dynamic") as second:
        second.append([5, 6, 7])
        assert second.draft() == [8]


def test_saturated_counts_are_saved_with_a_warning(tmp_path):
    earlier = cache_from_counts({(1, 2): {3: 2**31 - 2}}, tmp_path / "dynamic")
    drafter = wb.Drafter(dynamic=earlier)
    drafter.append([1, 2, 3] * 3)
    drafter.merge()
    with pytest.warns(WorkbenchWarning, match="saturated"):
        saved = drafter.save_dynamic(earlier.path)
    assert saved.followers(1, 2).rows() == [(3, 2**31 - 1)]


def test_saving_never_replaces_the_static_cache(tmp_path):
    static = cache_from_counts({(1, 2): {3: 4}}, tmp_path / "static")
    with pytest.raises(InputError, match="static cache"):
        wb.Drafter(static=static).save_dynamic(static.path)
    assert static.followers(1, 2).rows() == [(3, 4)]


def test_early_stages_say_why_they_cannot_use_a_constmap(tmp_path):
    static = cache_from_counts({(1, 2): {3: 4}}, tmp_path / "static", format="constmap")
    with pytest.raises(InputError, match="holds no keys"):
        wb.Drafter("nocopy", static=static)
