"""Our drafter (native/drafters/adaptive/), and the ceiling that it is measured against."""

import functools
import json
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from workbench.chats.transcript import Transcript
from workbench.core import paths
from workbench.core.binding import Handle, call, lib, new
from workbench.core.checks import as_token_ids
from workbench.core.store import PathLike, user_path
from workbench.drafting.drafter import CacheSource, checked_caches
from workbench.drafting.native_drafter import NativeDrafter
from workbench.models.curve import VerifyCurve
from workbench.speculation.drafters.memory import read_answers
from workbench.speculation.drafters.primer import primer_for
from workbench.speculation.drafters.running import Running
from workbench.text.tokenizers import Tokenizer

WEIGHTS: int = lib.WB_ADAPTIVE_WEIGHTS
LONGEST_DRAFT: int = lib.WB_ADAPTIVE_MAX_BATCH - 1
WEIGHTS_FILE = paths.DATA / "workloads" / "adaptive.json"
LEARNING_RATE: float = lib.WB_ADAPTIVE_RATE_MILLIONTHS / 1e6
# All of a memory is counted, once. Every new drafter indexes this much of it to copy from.
_COPIED_FROM_MEMORY = 1 << 16


class Fitted(NamedTuple):
    weights: np.ndarray
    pieces: tuple[str, ...]  # the common pieces of text that have weights of their own


@functools.cache
def fitted() -> Fitted:
    stored = json.loads(WEIGHTS_FILE.read_text("utf-8"))
    return Fitted(np.array(stored["thousandths"], np.float32) / 1000, tuple(stored["pieces"]))


class Adaptive(NativeDrafter):
    def __init__(
        self,
        curve: VerifyCurve,
        learning_rate: float = LEARNING_RATE,
        start: Fitted | None = None,
        *,
        tokenizer: Tokenizer | None = None,
        static: CacheSource = None,
        memory: PathLike | None = None,
    ) -> None:
        weights, pieces = start or fitted()
        costs = np.array(curve.pass_ms, np.float32)[:, : LONGEST_DRAFT + 1].copy()
        fields = {
            "learning_rate": learning_rate,
            "batches": costs.shape[1],
            "depth_count": costs.shape[0],
            "replays": curve.replays,
            "resize_ms": curve.resize_ms,
            "checkpoint_ms": curve.checkpoint_ms,
            "restore_ms": curve.restore_ms,
        }
        answers = as_token_ids([]) if memory is None else read_answers(user_path(memory), tokenizer)
        primer = primer_for(tokenizer, pieces, answers)
        with primer.held() as pointer:
            fields["primer"] = pointer

        def free(drafter: object, _outlives_it: Handle = primer) -> None:
            lib.wb_drafter_free(drafter)

        arguments = new("wb_adaptive_settings *", fields), np.array(curve.depths, np.float32), costs
        super().__init__(
            Handle.opened_by(lib.wb_adaptive_new, *arguments, free=free, what="drafter")
        )
        self.set_weights(weights)
        if corpus := checked_caches(static, None, tokenizer)[0]:
            call(lib.wb_adaptive_open_corpus, self.handle, corpus.as_format("native").path)
        if len(latest := answers[-_COPIED_FROM_MEMORY:]):
            call(lib.wb_adaptive_recall, self.handle, latest, len(latest))

    def guesses(self, most: int) -> tuple[list[int], list[float]]:
        """Guesses whatever they cost, each with its chance if those before it are right."""
        tokens, chances, count = np.empty(most, np.int32), np.empty(most, np.float32), new("int *")
        call(lib.wb_adaptive_guesses, self.handle, tokens, chances, most, count)
        return tokens[: count[0]].tolist(), chances[: count[0]].tolist()

    def weights(self) -> np.ndarray:
        weights = np.empty(WEIGHTS, np.float32)
        call(lib.wb_adaptive_weights, self.handle, weights)
        return weights

    def set_weights(self, weights: np.ndarray) -> None:
        call(lib.wb_adaptive_set_weights, self.handle, weights.astype(np.float32).reshape(WEIGHTS))


class Ceiling(Running):
    """Makes adaptive's guesses, but reads the transcript to know which of them are right."""

    def __init__(self, curve: VerifyCurve, tokenizer: Tokenizer | None = None) -> None:
        self._curve, self._guesser = curve, Adaptive(curve, tokenizer=tokenizer)
        self._text: tuple[int, ...] = ()
        self._length = 0

    def begin(self, request: Transcript) -> None:
        self._text, self._length = (*request.prompt, *request.answer), 0

    def step(self, accepted: int, tokens: Sequence[int], most: int) -> tuple[list[int], int]:
        if tokens:
            self._guesser.append(tokens)
            self._length += len(tokens)
        return self._draft(most) if most else [], 0  # a bound is charged no time

    def reason(self) -> str:
        return "it drafts only guesses that it knows to be right, in the cheapest passes"

    def merge(self) -> None:
        self._guesser.merge()

    def _draft(self, most: int) -> list[int]:
        most = min(most, self._curve.largest_batch - 1)
        truth = self._text[self._length : -1][: 4 * most]
        guesses = self._guesser.guesses(min(1, len(truth)))[0]
        if guesses != list(truth[:1]):
            return []
        guesses = self._guesser.guesses(min(len(truth), 2 * LONGEST_DRAFT))[0]
        wrong = (at for at, guess in enumerate(guesses) if guess != truth[at])
        return guesses[: self._first_pass(next(wrong, len(guesses)) + 1, most + 1) - 1]

    def _first_pass(self, tokens: int, largest: int) -> int:
        """The first of the passes that together yield `tokens` tokens in the least time."""
        costs = self._curve.cost_ms(np.arange(1, largest + 1), np.full(largest, self._length))
        costs[1:] += self._curve.checkpoint_ms + self._curve.resize_ms / 2
        least, first = np.zeros(tokens + 1), 1
        for total in range(1, tokens + 1):
            options = costs[:total] + least[total - 1 :: -1][:largest]
            least[total], first = options.min(), int(options.argmin()) + 1
        return first
