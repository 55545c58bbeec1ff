"""Sampling follows llama.cpp's order, and speculation leaves its distribution alone."""

import itertools
from collections import Counter

import numpy as np
import pytest

import workbench as wb
from tests.speculation.fakes import EAGER, FakeSession, run
from workbench.core.errors import InputError
from workbench.models.sampling import Sampling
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
    return run(Chain(**options), PROMPT, drafter, length, sampling=sampling)


@pytest.mark.parametrize("rolls_back", [True, False])
@pytest.mark.parametrize("name", EAGER)
def test_a_seed_gives_the_plain_ids_with_every_drafter(name, rolls_back):
    sampling = Sampling(seed=7)
    made = speculated(wb.drafter(name, **EAGER[name]), 150, sampling, rolls_back=rolls_back)
    assert tuple(made.output) == Chain().answer(PROMPT, 150, (), sampling)
    assert tuple(made.output) != Chain().answer(PROMPT, 150, (), Sampling(seed=8))
    assert 0 < made.totals()["accepted"] < made.totals()["drafted"]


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
