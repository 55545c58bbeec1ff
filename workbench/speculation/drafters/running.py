"""A drafter with its tables in memory, written in C or in Python."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from workbench.chats.transcript import Transcript
from workbench.core.binding import Handle, lib, new, query, raise_for, text
from workbench.core.checks import Tokens, as_token_ids
from workbench.core.errors import InputError
from workbench.drafting.native_drafter import NativeDrafter
from workbench.models.curve import VerifyCurve
from workbench.models.heads import Draft
from workbench.text.tokenizers import Tokenizer

NO_FEEDBACK = -1
DraftFunction = Callable[[list[int], int], Tokens | None]


class Guesses(NamedTuple):
    """A draft model's guess at each token of an answer, given all the tokens before it."""

    right: NDArray[np.bool_]
    confidence: NDArray[np.float64]  # as p-min is compared with; NaN where it is not known


@dataclass(frozen=True)
class Target:
    """What a drafter may need to know of the model, and the llama-server, that it drafts for."""

    curve: VerifyCurve | None = None
    tokenizer: Tokenizer | None = None
    end_tokens: frozenset[int] = frozenset()
    slots: int = 4
    older: bool = False  # follow build 9222 where later builds differ from it
    guesses: Mapping[Transcript, Mapping[Draft, Guesses]] = field(default_factory=dict)


class Running(Protocol):
    """All that the loop asks of a drafter. A subclass that overrides nothing never drafts."""

    def begin(self, request: Transcript) -> None:
        """Hears of a request before its first step. Only the ceiling needs to."""
        return None

    def step(self, accepted: int, tokens: Sequence[int], most: int) -> tuple[list[int], int]:
        """Takes feedback, appends and drafts. Returns the draft and the nanoseconds it took.

        The three are one call so that a drafter in C is entered once between passes.
        """
        return [], 0

    def reason(self) -> str | None:
        """Why the last draft ended where it did, if the drafter says."""
        return "speculation is off"

    def merge(self) -> None:
        """Ends a request, and keeps what may serve the next."""
        return None


class Silent(Running):
    """No speculation."""


class InC(Running):
    def __init__(self, drafter: NativeDrafter, *, gives_reasons: bool = False) -> None:
        self.drafter, self._gives_reasons = drafter, gives_reasons
        self._step, self._job = new("wb_step *"), new("wb_job *")

    @classmethod
    def made_by(cls, constructor: Any, *arguments: Any) -> Self:
        handle = Handle.opened_by(constructor, *arguments, free=lib.wb_drafter_free, what="drafter")
        return cls(NativeDrafter(handle), gives_reasons=True)

    def step(self, accepted: int, tokens: Sequence[int], most: int) -> tuple[list[int], int]:
        step, job = self._step, self._job
        # Not through `call`: with the CPU's caches emptied by the model, that takes 0.1 ms.
        with self.drafter.handle.held() as drafter:
            if status := lib.wb_drafter_step(
                drafter, accepted, tokens, len(tokens), most, step, job
            ):
                self._job = new("wb_job *")
                raise_for(status, job)
            return list(step.draft[0 : step.length]) if step.length else [], step.nanoseconds

    def reason(self) -> str | None:
        handle = self.drafter.handle
        return text(query(lib.wb_drafter_reason, handle)) if self._gives_reasons else None

    def merge(self) -> None:
        self.drafter.merge()


class InPython(Running):
    """A user's object with `append` and `draft`, and perhaps `accepted`, `merge` and `reason`."""

    def __init__(self, drafter: Any) -> None:
        self._drafter = drafter

    def step(self, accepted: int, tokens: Sequence[int], most: int) -> tuple[list[int], int]:
        start = time.perf_counter_ns()
        if accepted != NO_FEEDBACK and callable(getattr(self._drafter, "accepted", None)):
            self._drafter.accepted(accepted)
        if tokens:
            self._drafter.append(list(tokens))
        guessed = self._drafter.draft(most) if most else None
        try:
            # islice, because a generator of guesses may never end.
            draft = [] if guessed is None else as_token_ids(islice(guessed, most)).tolist()
        except (InputError, TypeError) as error:
            raise InputError(
                f"A drafter must return a list of token ids, not {guessed!r:.60}: {error}"
            ) from error
        return draft, time.perf_counter_ns() - start

    def reason(self) -> str | None:
        reason = getattr(self._drafter, "reason", None)
        return reason if isinstance(reason, str) else "the Python drafter returned no more"

    def merge(self) -> None:
        self._drafter.merge()


class WithHistory:
    """Makes such an object of a plain `function(history, most)`."""

    def __init__(self, function: DraftFunction) -> None:
        self._function = function
        self._history: list[int] = []

    def append(self, tokens: list[int]) -> None:
        self._history += tokens

    def draft(self, most: int) -> Tokens | None:
        return self._function(self._history.copy(), most)

    def merge(self) -> None:
        self._history = []
