"""Every stage drafts exactly what the plain Python reference does."""

import random
import struct
import warnings
from contextlib import ExitStack

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import workbench as wb
from tests.drafting.reference import MAX_COUNT, ReferenceDrafter, reference_replay
from tests.support import reference_file
from workbench.core.checks import MAX_TOKEN
from workbench.drafting.caches.operations import cache_from_counts
from workbench.drafting.stages import SIDE_STAGES
from workbench.drafting.trace import Tracer

EVERY_BUILD = [*wb.STAGES, *SIDE_STAGES]

# So few tokens that ties and repeats are the rule.
tokens = st.sampled_from([0, 1, 2, 3, MAX_TOKEN // 32])
counts = st.sampled_from(
    [1, 1, 2, 2, 3, 100, 2047, 2048, 2**19, 21_474_837, MAX_COUNT - 1, MAX_COUNT]
)
followers = st.dictionaries(tokens, counts, min_size=1)
statics = st.dictionaries(st.tuples(tokens, tokens), followers)
dynamics = st.dictionaries(st.lists(tokens, min_size=1, max_size=4).map(tuple), followers)
totals, percents = st.integers(1, 4), st.sampled_from([0, 25, 50, 66, 100])
any_limits = st.builds(
    wb.Limits,
    context_min_total=st.tuples(*[totals] * 4),
    context_percent=st.tuples(*[percents] * 4),
    dynamic_min_total=st.tuples(*[totals] * 4),
    dynamic_percent=st.tuples(*[percents] * 4),
    static_min_total=totals,
    static_percent=percents,
)
generations = st.lists(st.lists(tokens, max_size=30), min_size=1, max_size=4)


def read_llama(path):
    data, records, at = path.read_bytes(), {}, 0
    while at < len(data):
        *key, length = struct.unpack_from("<5i", data, at)
        pairs = struct.unpack_from(f"<{2 * length}i", data, at + 20)
        records[tuple(t for t in key if t >= 0)] = dict(zip(pairs[::2], pairs[1::2], strict=True))
        at += 20 + 8 * length
    return records


def counts_of(runs):
    return set(runs.select("steps", "drafted", "accepted").rows())


@settings(max_examples=80, suppress_health_check=list(HealthCheck))
@given(statics, dynamics, st.none() | any_limits, generations)
def test_every_step_matches_the_reference(tmp_path, static, dynamic, limits, generations):
    files = {
        "static": cache_from_counts(static, tmp_path / "static"),
        "dynamic": cache_from_counts(dynamic, tmp_path / "dynamic"),
    }
    reference = ReferenceDrafter(static, dynamic, limits)
    with ExitStack() as stack:
        drafters = [wb.Drafter(stage, **files, limits=limits) for stage in EVERY_BUILD]
        fork_file = files["static"].as_format("constmap")
        drafters.append(wb.Drafter(static=fork_file, dynamic=files["dynamic"], limits=limits))
        for drafter in drafters:
            stack.enter_context(drafter)
        for generation in generations:
            for token in generation:
                reference.append([token])
                expected = reference.draft(6)
                for drafter in drafters:
                    drafter.append(token)
                    assert drafter.draft(6) == expected, drafter
            for drafter in [reference, *drafters]:
                drafter.merge()
                assert drafter.draft() == []
        with warnings.catch_warnings(action="ignore"):  # Saturation has a test of its own.
            for drafter in (drafters[0], drafters[5], drafters[6]):
                saved = drafter.save_dynamic(tmp_path / "saved")
                assert read_llama(saved.path) == reference.dynamic, drafter


@settings(max_examples=40, suppress_health_check=list(HealthCheck))
@given(statics, dynamics, any_limits, st.lists(tokens, max_size=30))
def test_the_trace_tells_the_same_draft(tmp_path, static, dynamic, limits, history):
    reference = ReferenceDrafter(static, dynamic, limits)
    reference.append(history)
    tracer = Tracer(
        static=cache_from_counts(static, tmp_path / "static"),
        dynamic=cache_from_counts(dynamic, tmp_path / "dynamic"),
    )
    trace = tracer.explain(history, limits=limits, length=5)
    assert trace.filter("drafted")["token"].to_list() == reference.draft(5)


@pytest.mark.parametrize(("seed", "ctx"), [(0, 2), (1, 511), (2, 512), (3, 1023), (4, 2600)])
@pytest.mark.parametrize("limits", [None, wb.Limits(dynamic_min_total=(1, 1, 1, 1))])
def test_long_replays_match_the_reference(tmp_path, seed, ctx, limits):
    """Long enough for every table to grow, and for merges to span several batches."""
    rng = random.Random(seed)
    text = [0]
    while len(text) < min(8000, ctx * 100):
        start = rng.randrange(len(text))
        text += [*text[start : start + rng.randrange(8)], int(rng.paretovariate(0.4)) % 3000]
    static = {}
    for at in range(len(text) // 2):
        seen = static.setdefault((text[at], text[at + 1]), {})
        seen[text[at + rng.choice([2, 2, 3])]] = rng.randint(1, 4)
    cache = cache_from_counts(static, tmp_path / "static")

    runs = wb.replay(text, static=cache, stages=EVERY_BUILD, ctx=ctx, repeats=1, limits=limits)
    assert counts_of(runs) == {
        reference_replay(ReferenceDrafter(static, None, limits), text, ctx, 8)
    }


@pytest.mark.parametrize("stage", wb.STAGES)
def test_scores_beyond_64_bits_keep_their_order(tmp_path, stage):
    # Cut to 64 bits, the first score would be the smaller.
    counts = {7: MAX_COUNT, 8: 2**26}
    assert counts[7] * 100 * 90_000_000 % 2**64 < counts[8] * 100 * MAX_COUNT % 2**64
    static = cache_from_counts({(1, 2): {7: 90_000_000, 8: MAX_COUNT}}, tmp_path / "static")
    dynamic = cache_from_counts({(1, 2): counts}, tmp_path / "dynamic")
    with wb.Drafter(stage, static=static, dynamic=dynamic) as drafter:
        drafter.append([1, 2])
        assert drafter.draft(1) == [7]


@pytest.mark.parametrize("stage", wb.STAGES)
def test_the_largest_id_works(stage):
    with wb.Drafter(stage) as drafter:
        phrase = [MAX_TOKEN, MAX_TOKEN - 1, 0, MAX_TOKEN, 5]
        for _ in range(2):
            drafter.append(np.array(phrase))
            drafter.merge()
        drafter.append(phrase[:3])
        assert drafter.draft() == phrase[3:]


# The first row's drafted and accepted are also those that Hayder Tirmazi published.
@pytest.mark.slow
@pytest.mark.parametrize(
    ("vocabulary", "with_static", "ctx", "draft", "expected"),
    [
        ("qwen2-vocab.gguf", False, 4096, 8, (252_287, 299_268, 46_660)),
        ("qwen2-vocab.gguf", True, 4096, 8, (247_644, 326_332, 51_305)),
        ("qwen2-vocab.gguf", True, 512, 3, (256_062, 131_234, 42_464)),
        (None, False, 4096, 8, (253_488, 308_212, 49_557)),
        (None, True, 4096, 8, (248_761, 334_735, 54_286)),
        (None, True, 512, 3, (257_655, 135_153, 44_955)),
    ],
)
def test_counts_on_wikitext(vocabulary, with_static, ctx, draft, expected):
    text, valid = reference_file("wiki.test.raw"), reference_file("wiki.valid.txt")
    tokenizer = wb.tokenizer(vocabulary and reference_file(vocabulary))
    if tokenizer.is_stand_in:
        pytest.skip("the default tokenizer could not be downloaded")
    static = wb.build_cache(wb.corpus(valid, tokenizer=tokenizer)) if with_static else None
    # The tests above hold every stage to the reference. Here `baseline` would take too long.
    stages = wb.STAGES[1:] if vocabulary and not with_static else wb.STAGES[-2:]
    played = wb.corpus(text, tokenizer=tokenizer)
    runs = wb.replay(played, static=static, stages=stages, ctx=ctx, draft=draft, repeats=1)
    assert counts_of(runs) == {expected}
