"""The keywords that public calls share, declared once for `**options: Unpack[...]`."""

import difflib
import random
from collections.abc import Mapping
from typing import Any, TypedDict

from workbench.core.errors import InputError
from workbench.models.model import Model
from workbench.models.sampling import MAX_SEED, Sampling


class EngineOptions(TypedDict, total=False):
    """Where a model runs. Without an `engine`, the first that is installed and reads it."""

    engine: str | None
    threads: int | None
    gpu_layers: int | None


class SamplingOptions(TypedDict, total=False):
    """How tokens are picked. The cuts default to the model's own, or else to llama-server's."""

    temperature: float | None
    top_k: int | None
    top_p: float | None
    min_p: float | None
    seed: int | None


class RunOptions(EngineOptions, SamplingOptions, total=False):
    """For a call that generates text."""


def check_options(options: Mapping[str, Any], known: type) -> None:
    """Refuses an unknown keyword or a bad sampling setting, before a model is fetched in vain."""
    names = list(known.__annotations__)
    for name in options:
        if name not in names:
            near = difflib.get_close_matches(name, names, n=1)
            hint = f"Did you mean {near[0]}?" if near else "Check its spelling."
            raise InputError(f"This call takes no argument {name!r}. {hint}")
    overridden(Sampling(), options)


def sampling_for(
    model: Model | None, options: SamplingOptions, *, random_seed: bool = False
) -> Sampling:
    """Greedy unless `options` give a temperature. A seed that is not given is 0, or is drawn."""
    own = model.sampling if model else Sampling()
    seed = random.randint(0, MAX_SEED) if random_seed else 0
    return overridden(own.changed(temperature=0, seed=seed), options)


def overridden(sampling: Sampling, options: Mapping[str, Any]) -> Sampling:
    """With whichever of its settings a caller gave."""
    return sampling.changed(**{name: options.get(name) for name in SamplingOptions.__annotations__})
