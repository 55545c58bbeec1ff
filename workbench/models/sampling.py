"""How a token is picked from the logits: top-k, top-p, min-p, then temperature, as in llama.cpp."""

import math
import numbers
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from workbench.core.checks import MAX_TOKEN, whole_number
from workbench.core.errors import InputError

MAX_SEED = 2**32 - 2  # llama.cpp takes the next one for "at random"


@dataclass(frozen=True)
class Sampling:
    """The defaults are llama-server's. `top_k=0`, `top_p=1` and `min_p=0` each cut nothing."""

    temperature: float = 0.8
    top_k: int = 40
    top_p: float = 0.95
    min_p: float = 0.05
    seed: int = 0

    def __post_init__(self) -> None:
        for name, most in {"temperature": 100, "top_p": 1, "min_p": 1}.items():
            value = getattr(self, name)
            if not isinstance(value, numbers.Real) or not 0 <= float(value) <= most:
                raise InputError(f"{name} must be a number from 0 to {most}, not {value!r}.")
            object.__setattr__(self, name, float(value))
        for name, most in {"top_k": MAX_TOKEN, "seed": MAX_SEED}.items():
            object.__setattr__(self, name, whole_number(name, getattr(self, name), 0, most))

    @property
    def greedy(self) -> bool:
        return self.temperature == 0

    def changed(self, **settings: Any) -> Self:
        """With those of `settings` that are not None."""
        return replace(self, **{name: to for name, to in settings.items() if to is not None})

    def __str__(self) -> str:
        if self.greedy:
            return "temperature 0"
        return (
            f"temperature {self.temperature:g} (top-k {self.top_k}, top-p {self.top_p:g}, "
            f"min-p {self.min_p:g}, seed {self.seed})"
        )

    def chances(self, logits: NDArray[np.float32]) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
        """The tokens that can be picked, in order of id, and the probability of each."""
        if self.greedy:
            return np.array([logits.argmax()]), np.ones(1)
        count = min(self.top_k or len(logits), len(logits))
        ids = np.argpartition(logits, -count)[-count:]
        ids = ids[np.argsort(-logits[ids], kind="stable")]
        below_best = logits[ids].astype(np.float64) - logits[ids[0]]
        if self.top_p < 1:
            mass = np.exp(below_best).cumsum()
            count = int(mass.searchsorted(self.top_p * mass[-1])) + 1
        if self.min_p:
            count = min(count, max(1, int((below_best >= math.log(self.min_p)).sum())))
        by_id = ids[:count].argsort()
        weights = np.exp(below_best[by_id] / self.temperature)
        return ids[by_id], weights / weights.sum()

    def pick(self, logits: NDArray[np.float32], position: int) -> int:
        """The token to stand at `position` of the context.

        The draw depends only on the seed and the position, not on how many came before it. So the
        same logits give the same text, however it was cut into passes.
        """
        if self.greedy:
            return int(logits.argmax())
        ids, chances = self.chances(logits)
        draw = np.random.default_rng([self.seed, position]).random()
        return int(ids[chances.cumsum()[:-1].searchsorted(draw, side="right")])


GREEDY = Sampling(temperature=0)
