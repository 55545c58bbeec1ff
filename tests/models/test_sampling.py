"""Sampling follows llama.cpp's order, and its defaults are llama-server's or the model's own."""

import ctypes

import numpy as np
import pytest

from workbench.core.errors import InputError
from workbench.models.model import Model
from workbench.models.options import RunOptions, check_options, sampling_for
from workbench.models.sampling import Sampling

OWN = {"general.sampling.temp": float(np.float32(0.6)), "general.sampling.top_k": -1}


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
    assert Model("own", OWN, 0).sampling == Sampling(0.6, 0, 0.95, 0.05)
    assert Model("silent", {}, 0).sampling == Sampling(0.8, 40, 0.95, 0.05)


def test_a_call_is_greedy_unless_told_and_takes_the_models_cuts():
    model = Model("own", OWN, 0)
    assert sampling_for(model, {"temperature": None}) == Sampling(0, 0, 0.95, 0.05, 0)
    asked = {"temperature": 1, "min_p": 0, "threads": 2}
    assert sampling_for(model, asked) == Sampling(1, 0, 0.95, 0, 0)
    assert sampling_for(None, {"seed": 0}, random_seed=True) == Sampling(temperature=0, seed=0)
    assert len({sampling_for(None, {}, random_seed=True).seed for _ in range(4)}) > 1


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"temprature": 1}, "no argument 'temprature'. Did you mean temperature"),
        ({"colour": 1}, "no argument 'colour'"),
        ({"top_p": 95}, "top_p must be a number from 0 to 1"),
        ({"threads": 1, "seed": 0.5}, "seed must be a whole number"),
    ],
)
def test_a_mistaken_keyword_is_refused_by_name(options, complaint):
    with pytest.raises(InputError, match=complaint):
        check_options(options, RunOptions)
