"""Sampling follows llama.cpp's order, and speculation leaves its distribution alone."""

import ctypes
import itertools
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest

import workbench as wb
from tests.speculation.fakes import EAGER, GENTLE, FakeSession
from workbench.chats.requests import Request
from workbench.core.errors import InputError
from workbench.models.sampling import Sampling, server_defaults
from workbench.speculation.drafters.built_in import TargetModel
from workbench.speculation.runs.generate import speculate
from workbench.speculation.runs.loop import Run

NEXT = np.array([[0.2, 0.6, 0.2], [0.1, 0.3, 0.6], [0.5, 0.25, 0.25]])
PROMPT = (0, 1, 2) * 6


class Chain(FakeSession):
    """Three tokens, each of which gives the next one's probabilities."""

    def __init__(self, **options):
        super().__init__(lambda *_: 0, **options)

    def decode(self, tokens, *, logits="last"):
        rows = len(super().decode(tokens, logits=logits))
        return np.log(NEXT[self.tokens[self.position - rows :]]).astype(np.float32)


def speculated(drafter, length, sampling, **options):
    request = Request(PROMPT, length)
    return speculate(Chain(**options), request, drafter, TargetModel(GENTLE), sampling)[0]


@pytest.mark.parametrize("rolls_back", [True, False])
@pytest.mark.parametrize("name", EAGER)
def test_a_seed_gives_the_plain_ids_with_every_drafter(name, rolls_back):
    sampling = Sampling(seed=7)
    run = speculated(wb.drafter(name, **EAGER[name]), 150, sampling, rolls_back=rolls_back)
    assert tuple(run.output) == Chain().answer(PROMPT, 150, (), sampling)
    assert tuple(run.output) != Chain().answer(PROMPT, 150, (), Sampling(seed=8))
    assert 0 < run.totals()["accepted"] < run.totals()["drafted"]


def keeps_the_distribution(draws=1000):
    """A chi-squared test of three-token answers against their exact probabilities."""
    drafter = wb.drafter(lambda history, most: [(history[-1] + 1) % 3][:most])
    seen = Counter(
        tuple(speculated(drafter, 3, Sampling(1, 0, 1, 0, seed)).output) for seed in range(draws)
    )
    expected = {
        (a, b, c): draws * NEXT[PROMPT[-1], a] * NEXT[a, b] * NEXT[b, c]
        for a, b, c in itertools.product(range(3), repeat=3)
    }
    # With 26 degrees of freedom, chance passes 54.05 once in a thousand.
    return sum((seen[answer] - count) ** 2 / count for answer, count in expected.items()) < 54.05


def test_speculation_leaves_the_distribution_unchanged():
    assert keeps_the_distribution()


def test_that_check_catches_a_loop_that_keeps_the_likeliest_guess_undrawn(monkeypatch):
    honest = Run._accept

    def lenient(run, draft, logits):
        for row, guess in enumerate(draft):
            logits[row, guess] += 100 * (logits[row].argmax() == guess)
        return honest(run, draft, logits)

    monkeypatch.setattr(Run, "_accept", lenient)
    assert not keeps_the_distribution()


@pytest.mark.parametrize(
    "sampling", [Sampling(), Sampling(2, 5, 0.7, 0), Sampling(0.3, 0, 1, 0.2), Sampling(1, 0, 0, 0)]
)
def test_the_chances_are_those_of_llama_cpps_own_samplers(sampling):
    lib = pytest.importorskip("llama_cpp")
    logits = np.random.default_rng(0).normal(0, 2, 300).astype(np.float32)
    rows = (lib.llama_token_data * 300)(*((id, logit, 0) for id, logit in enumerate(logits)))
    array = lib.llama_token_data_array(rows, 300, -1, False)
    for sampler in (
        lib.llama_sampler_init_top_k(sampling.top_k),
        lib.llama_sampler_init_top_p(sampling.top_p, 0),
        lib.llama_sampler_init_min_p(sampling.min_p, 0),
        lib.llama_sampler_init_temp(sampling.temperature),
        lib.llama_sampler_init_dist(0),
    ):
        lib.llama_sampler_apply(sampler, ctypes.byref(array))
        lib.llama_sampler_free(sampler)
    theirs = {row.id: row.p for row in array.data[: array.size]}
    assert dict(zip(*sampling.chances(logits), strict=True)) == pytest.approx(theirs, abs=1e-5)


def test_a_ggufs_own_settings_override_the_servers():
    own = {"general.sampling.temp": float(np.float32(0.6)), "general.sampling.top_k": -1}
    assert server_defaults(SimpleNamespace(metadata=own)) == Sampling(0.6, 0, 0.95, 0.05)
    assert server_defaults() == Sampling(0.8, 40, 0.95, 0.05)


@pytest.mark.parametrize(
    "bad",
    [{"temperature": -1}, {"temperature": np.nan}, {"top_p": 95}, {"seed": 0.5}, {"engine": "x"}],
)
def test_a_bad_setting_is_refused_by_name_before_a_model_is_sought(bad):
    with pytest.raises(InputError, match=next(iter(bad))):
        wb.generate("Hello", model="no such model", **bad)


@pytest.mark.usefixtures("engine")
def test_generate_names_a_seed_that_repeats_it(tiny):
    asked = {"model": tiny(), "drafter": "suffix", "max_tokens": 24, "temperature": 1.5}
    first = wb.generate("a b a b", **asked)
    seed = first.to_dict()["sampling"]["seed"]
    assert f"seed {seed}" in repr(first)
    assert wb.generate("a b a b", seed=seed, **asked).token_ids == first.token_ids
    assert wb.generate("a b a b", **asked).token_ids != first.token_ids
