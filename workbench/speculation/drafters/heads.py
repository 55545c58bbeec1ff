"""A head or a draft model in llama-server, alone or behind n-gram types."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NoReturn, Self

import numpy as np
from numpy.typing import NDArray

from workbench.core.errors import InputError
from workbench.models.heads import Draft
from workbench.speculation.drafters.families import Family
from workbench.speculation.drafters.setting import Setting

RIGHT, WRONG, SILENT = range(3)


@dataclass(frozen=True, eq=False)
class Habits:
    """How a head fared in real runs at one p-min."""

    # The chance of RIGHT, WRONG and SILENT, by how familiar a token is and by position in a draft.
    odds: NDArray[np.float64]
    goes_on: float  # the chance that a draft grows by another token, once it has gone wrong
    # For a workload that ran, how much more often each outcome came than these odds say.
    leanings: Mapping[str, NDArray[np.float64]]
    cost: float = 0.0  # a pass of the head, as a share of the same pass of the model
    prompt_cost: float = 0.0  # the same for reading a prompt

    def odds_on(self, workload: str) -> NDArray[np.float64]:
        leaning = self.odds * self.leanings.get(workload, 1)
        return leaning / leaning.sum(-1, keepdims=True)


def _only_in_server(*_: object) -> NoReturn:
    raise InputError(
        "A head or a draft model guesses only inside llama-server, so its guesses cannot be "
        "replayed. Choose an n-gram drafter."
    )


@dataclass(frozen=True, eq=False, kw_only=True)
class HeadSetting(Setting):
    """Its `partner` drafts first, and the head drafts where that is silent."""

    draft: Draft
    partner: Setting | None = None
    habits: Habits | None = None  # None until it has been measured

    @classmethod
    def make(
        cls,
        draft: Draft,
        n_max: int,
        p_min: float,
        partner: Setting | None = None,
        habits: Habits | None = None,
    ) -> Self:
        values = {"model": draft.path, "n_max": n_max, "p_min": p_min}
        name = f"{partner.name},{draft.kind}" if partner else draft.kind
        if partner:
            values |= {f"ngram_{key}": value for key, value in partner.plain_settings.items()}
        rules = Family(dict.fromkeys(values), _only_in_server)
        return cls(name, name, rules, values, "server", draft=draft, partner=partner, habits=habits)

    @property
    def learns(self) -> bool:
        return self.partner is not None and self.partner.learns

    @property
    def drafts_at_once(self) -> bool:
        """Whether one pass of the head makes the whole draft."""
        return self.draft.kind == "draft-dflash"

    @cached_property
    def longest_draft(self) -> int:
        return max(self.settings["n_max"], self.partner.longest_draft if self.partner else 0)

    @cached_property
    def server_flags(self) -> str:
        # Builds differ in their defaults for these two, so both are always given.
        words = ["--spec-type", self.name, *self.draft.flags[2:]]
        words += ["--spec-draft-n-max", str(self.settings["n_max"])]
        words += ["--spec-draft-p-min", f"{self.settings['p_min']:g}"]
        sizes = shlex.split(self.partner.server_flags or "")[2:] if self.partner else []
        return shlex.join([*words, *sizes])
