"""A corpus: one unbroken stream of token ids, made from text or given as such."""

import math
import numbers
from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from workbench.core import store
from workbench.core.checks import TokenArray
from workbench.core.errors import InputError
from workbench.core.host.memory import total_bytes
from workbench.core.storage import Origin
from workbench.text.vocabulary import Tokenizer

# Raise it when the same files would give other text or other ids, so that stored ones go unused.
READER_VERSION = 1
_LARGEST_TAIL_BYTES = 1_000_000
_TAIL_SHARE = 5


class Corpus(ABC):
    """Text or token ids to count or replay, read on demand. Made by `wb.corpus`."""

    name: str
    tokenizer: Tokenizer | None
    # For a folder: how many entries were left out, by reason.
    skipped: dict[str, int]
    # The user's file or folder that it is, or is a part of.
    origin: Origin | None = None
    _holds: str

    @property
    @abstractmethod
    def content_hash(self) -> str:
        """SHA-256 of the text as read, in UTF-8, or of the ids as little-endian int32."""

    @property
    @abstractmethod
    def size_bytes(self) -> int:
        """The size of what `content_hash` covers."""

    @property
    @abstractmethod
    def files(self) -> list[Path]:
        """The files that it reads."""

    @abstractmethod
    def tokens(self) -> TokenArray:
        """All the ids, as a read-only int32 array."""

    @abstractmethod
    def token_blocks(self, *, threads: int | None = None) -> Iterator[TokenArray]:
        """The same ids in consecutive arrays, in bounded memory."""

    def text_blocks(self) -> Iterator[bytes]:
        """The text as it is tokenised, in UTF-8."""
        raise InputError(f"{self.name} holds token ids and no text. Give the text instead.")

    @abstractmethod
    def using(self, tokenizer: Tokenizer) -> "Corpus":
        """The same content with another tokenizer."""

    @abstractmethod
    def _first(self, size: int, name: str) -> "Corpus": ...

    @abstractmethod
    def _split(self) -> tuple["Corpus", "Corpus"]: ...

    @cached_property
    def key(self) -> str:
        """Corpora with the same key have the same ids and the same tokenizer."""
        made_by = self.tokenizer.key if self.tokenizer else None
        return store.key_of(READER_VERSION, self._holds, self.content_hash, made_by)

    def prefix(self, megabytes: float) -> "Corpus":
        """Up to the last line end within so many million bytes; itself if it is no longer."""
        if not isinstance(megabytes, numbers.Real) or not megabytes > 0:
            raise InputError(f"A prefix needs a positive number of megabytes, not {megabytes!r}.")
        if math.isinf(megabytes):
            return self
        return self._first(round(megabytes * 1_000_000), f"{self.name}, first {megabytes:g} MB")

    @property
    def static_part(self) -> "Corpus":
        """What to build a static cache from. It shares no text with `replay_part`."""
        return self._parts[0]

    @property
    def replay_part(self) -> "Corpus":
        """Held-out text to replay: unless the corpus has its own, the last fifth, up to 1 MB."""
        return self._parts[1]

    @cached_property
    def _parts(self) -> tuple["Corpus", "Corpus"]:
        return self._split()

    def _tail_bytes(self) -> int:
        return min(self.size_bytes // _TAIL_SHARE, _LARGEST_TAIL_BYTES)

    def _require_room(self) -> None:
        """The ids of a text take about as many bytes as the text."""
        if (memory := total_bytes()) and self.size_bytes > memory:
            raise InputError(
                f"{self.name} is {self.size_bytes / 1e6:,.0f} MB, too much to hold in this "
                f"machine's {memory / 1e6:,.0f} MB of memory. Use a part, such as .prefix(100)."
            )

    def _too_short(self, wanted: str) -> InputError:
        return InputError(f"{wanted} of {self.name} would be empty. Use more text.")

    def __repr__(self) -> str:
        made_by = f", tokenised by {self.tokenizer.name}" if self.tokenizer else ""
        return f"<Corpus {self.name}: {self.size_bytes / 1e6:,.2f} MB{made_by}>"
