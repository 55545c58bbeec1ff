"""A session that is stepped pass by pass, as the speculative loop needs.

An engine that gives logits writes the abstract methods, and gets timing and answering from here.
"""

import functools
import math
import time
from abc import abstractmethod
from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from workbench.core.checks import TokenArray, Tokens, as_token_ids
from workbench.core.errors import InputError
from workbench.core.progress import progress
from workbench.models.sampling import GREEDY, Sampling
from workbench.models.session import PassTimes, Session

Logits = NDArray[np.float32]
WhichLogits = Literal["last", "all", "none"]


class StepwiseSession(Session):
    gives_logits = True
    batch: int  # the most tokens in one pass
    vocab_size: int
    # The longest draft that `truncate` can undo in a model that cannot roll back. Set it before
    # loading, which lowers it to 0 unless the engine keeps snapshots of this model's state.
    undoes = 0
    _text_used = 0

    @functools.cached_property
    def _text(self) -> TokenArray:
        from pydoc_data.topics import topics

        return self.model.tokenizer.encode("".join(topics.values())[:100_000])

    @property
    @abstractmethod
    def position(self) -> int:
        """How many tokens the context holds."""

    @abstractmethod
    def decode(self, tokens: Tokens, *, logits: WhichLogits = "last") -> Logits:
        """Appends `tokens` and returns [rows, vocabulary] logits, once the work has finished."""

    @abstractmethod
    def truncate(self, length: int) -> bool:
        """Keeps the first `length` tokens. False, with nothing changed, if the model cannot."""

    @abstractmethod
    def checkpoint(self) -> Any:
        """A point that `restore` can return to, for as long as the tokens before it stay."""

    @abstractmethod
    def restore(self, checkpoint: Any) -> None: ...

    @abstractmethod
    def reset(self) -> None: ...

    def _checked(self, tokens: Tokens) -> TokenArray:
        self._require_loaded()
        ids = as_token_ids(tokens)
        if len(ids) == 0:
            raise InputError("There are no tokens to decode; give at least one.")
        if ids.max() >= self.vocab_size:
            raise InputError(
                f"Token id {ids.max()} is outside the {self.vocab_size:,} of {self.model.name}; "
                "use this model's tokenizer, and caches that were built with it."
            )
        return ids

    def _require_space(self, held: int, more: int) -> None:
        if held + more > self.ctx:
            raise InputError(
                f"{more:,} more tokens after {held:,} do not fit a context of {self.ctx:,}; "
                "shorten the text or raise ctx."
            )

    def filler(self, count: int) -> TokenArray:
        """Ids to time a pass on. Seeded random ones will do, unless they choose among experts."""
        if self.model.has_experts:
            # Real text, and each time the next stretch of it: neighbours tend to share experts.
            self._text_used += count
            return self._text.take(range(self._text_used - count, self._text_used), mode="wrap")
        return np.random.default_rng(count).integers(self.vocab_size, size=count, dtype=np.int32)

    def _read(self, label: str, ids: Sequence[int], logits: WhichLogits) -> Iterator[Logits]:
        """Decodes a batch at a time, so that it can be stopped."""
        with progress(label, len(ids), "token") as bar:
            for at in range(0, len(ids), self.batch):
                yield self.decode(ids[at : at + self.batch], logits=logits)
                bar.move_to(min(at + self.batch, len(ids)))

    def read_prompt(self, prompt: Sequence[int]) -> Logits:
        """Replaces the context with the prompt. Returns its last token's logits."""
        self.reset()
        return list(self._read("Reading the prompt", prompt, "last"))[-1][0]

    def fill_to(self, depth: int) -> None:
        if self.position > depth and not self.truncate(depth):
            self.reset()
        ids, start = self.filler(depth - self.position).tolist(), time.perf_counter()
        list(self._read("Filling the context", ids, "none"))
        self.prompt_reads.append((len(ids), 1000 * (time.perf_counter() - start)))

    def answer(
        self, prompt: Sequence[int], most: int, ends: Collection[int], sampling: Sampling = GREEDY
    ) -> tuple[int, ...]:
        answer = [sampling.pick(self.read_prompt(prompt), len(prompt))]
        with progress("Generating", most, "token") as bar:
            while len(answer) < most and answer[-1] not in ends:
                answer.append(sampling.pick(self.decode(answer[-1:])[0], len(prompt) + len(answer)))
                bar.advance()
        return tuple(answer)

    def generation_ms(self, tokens: int, *, limit_s: float = math.inf) -> float:
        """It stops short of `tokens` once `limit_s` seconds have gone."""
        before, token = self.checkpoint(), int(self.filler(1)[0])
        done, seconds, start = 0, 0.0, time.perf_counter()
        while done < tokens and seconds < limit_s:
            token = int(self.decode([token])[0].argmax())
            done, seconds = done + 1, time.perf_counter() - start
        self.restore(before)
        return 1000 * seconds / done

    def prompt_ms(self, tokens: int, batch: int | None = None) -> float:
        """Milliseconds a token of prompt processing, `batch` tokens to a pass."""
        before, ids, batch = self.checkpoint(), self.filler(tokens), batch or self.batch
        start = time.perf_counter()
        for at in range(0, tokens, batch):
            self.decode(ids[at : at + batch], logits="last" if at + batch >= tokens else "none")
        seconds = time.perf_counter() - start
        self.restore(before)
        return 1000 * seconds / tokens

    def time_passes(self, sizes: Sequence[int]) -> PassTimes:
        batches = [self.filler(size).tolist() for size in sizes]
        marks = [time.perf_counter()]
        before = self.checkpoint()
        marks.append(time.perf_counter())
        for batch in batches:
            self.decode(batch, logits="all").argmax(axis=1)
            marks.append(time.perf_counter())
        self.restore(before)
        marks.append(time.perf_counter())
        saving, *passes, restoring = (1000 * (end - start) for start, end in pairwise(marks))
        return PassTimes(passes) if self.can_roll_back else PassTimes(passes, saving, restoring)
