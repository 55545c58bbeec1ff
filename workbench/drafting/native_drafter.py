"""The Python face that all drafters written in C share."""

from typing import Self

import numpy as np

from workbench.core.binding import Handle, call, lib, long_call, new, query
from workbench.core.checks import Tokens, as_token_ids, whole_number

MAX_DRAFT: int = lib.WB_MAX_DRAFT
MAX_CONTEXT: int = lib.WB_MAX_CONTEXT

# Fewer tokens than this take milliseconds, and need no thread to stay interruptible.
_QUICK_APPEND = 1 << 15


class NativeDrafter:
    def __init__(self, handle: Handle) -> None:
        self._handle = handle

    @property
    def handle(self) -> Handle:
        """For the package's own calls into C."""
        return self._handle

    def append(self, tokens: Tokens | int) -> None:
        """Adds a prompt, or tokens that the model has produced, to the history."""
        ids = as_token_ids(tokens)
        if len(ids) < _QUICK_APPEND:
            call(lib.wb_drafter_append, self._handle, ids, len(ids))
        else:
            long_call("Appending", lib.wb_drafter_append, self._handle, ids, len(ids), unit="token")

    def draft(self, length: int = 8) -> list[int]:
        """Guesses at most `length` next tokens."""
        ids = np.empty(whole_number("length", length, 0, MAX_DRAFT), np.int32)
        drafted = new("int *")
        call(lib.wb_drafter_draft, self._handle, ids, len(ids), drafted)
        return ids[: drafted[0]].tolist()

    def accepted(self, count: int) -> None:
        """Says how many tokens of the last draft were kept, before they are appended."""
        query(lib.wb_drafter_accepted, self._handle, whole_number("count", count, 0, MAX_DRAFT))

    def merge(self) -> None:
        """Ends a generation: keeps what outlives it, and empties the history."""
        long_call("Merging", lib.wb_drafter_merge, self._handle)

    @property
    def cache_bytes(self) -> int:
        return query(lib.wb_drafter_bytes, self._handle)

    def close(self) -> None:
        self._handle.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
