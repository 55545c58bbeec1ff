"""A corpus that is given as token ids."""

import hashlib
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from tokenize import TokenError

import numpy as np

from workbench.core.checks import MAX_TOKEN, TokenArray, as_token_ids
from workbench.core.errors import InputError
from workbench.core.storage import Origin
from workbench.corpora.corpus_base import Corpus
from workbench.corpora.sources import File
from workbench.text.vocabulary import Tokenizer

ID_BYTES = 4
_BLOCK_TOKENS = 1 << 18


class IdCorpus(Corpus):
    """Ids in memory, or a range of those in a `.npy` file. Each id counts as four bytes."""

    _holds = "ids"

    def __init__(
        self,
        name: str,
        ids: TokenArray | File,
        span: range | None = None,
        tokenizer: Tokenizer | None = None,
    ) -> None:
        self.name, self.tokenizer, self.skipped = name, tokenizer, {}
        self._ids = ids
        if isinstance(ids, np.ndarray):
            ids.flags.writeable = False
            span = range(len(ids)) if span is None else span
        else:
            self.origin = Origin.of(ids.path, [ids.size, ids.modified_ns])
        if not span:
            raise InputError(f"The corpus {name} is empty. Give some token ids.")
        self._span = span

    @classmethod
    def from_npy(cls, path: Path) -> "IdCorpus":
        try:
            ids = np.lib.format.open_memmap(path, mode="r")
        except (ValueError, EOFError, SyntaxError, TokenError) as error:
            raise InputError(
                f"{path} is not a whole .npy file of integers ({error}). Save it with numpy.save."
            ) from error
        if ids.size and (ids.dtype.kind not in "iu" or ids.size != max(ids.shape, default=0)):
            raise InputError(
                f"{path} holds {ids.dtype} in the shape {ids.shape}. "
                "Save the token ids as one sequence of integers."
            )
        opened = cls(path.name, File.at(path), range(ids.size))
        for _ in opened.token_blocks():  # Checks every id.
            pass
        return opened

    @cached_property
    def content_hash(self) -> str:
        digest = hashlib.sha256()
        for block in self.token_blocks():
            digest.update(block.astype("<i4", copy=False).data)
        return digest.hexdigest()

    @property
    def size_bytes(self) -> int:
        return len(self._span) * ID_BYTES

    @property
    def files(self) -> list[Path]:
        return [self._ids.path] if isinstance(self._ids, File) else []

    def tokens(self) -> TokenArray:
        if isinstance(self._ids, np.ndarray):
            return self._ids[self._span.start : self._span.stop]
        self._require_room()
        ids = np.concatenate(list(self.token_blocks()))
        ids.flags.writeable = False
        return ids

    def token_blocks(self, *, threads: int | None = None) -> Iterator[TokenArray]:
        if isinstance(self._ids, File):
            self._ids.require_unchanged()
            return npy_blocks(self._ids.path, self._span.start, self._span.stop)
        ids = self.tokens()
        return (ids[at : at + _BLOCK_TOKENS] for at in range(0, len(ids), _BLOCK_TOKENS))

    def using(self, tokenizer: Tokenizer) -> Corpus:
        if self.tokenizer and self.tokenizer.fingerprint != tokenizer.fingerprint:
            raise InputError(
                f"{self.name} holds ids of {self.tokenizer.name}, not of {tokenizer.name}. "
                "Give the text instead."
            )
        try:
            tokenizer.known_ids([max(block.max() for block in self.token_blocks())])
        except InputError as error:
            raise InputError(f"{self.name}: {error}") from None
        return IdCorpus(self.name, self._ids, self._span, tokenizer)

    def _first(self, size: int, name: str) -> Corpus:
        return self if size >= self.size_bytes else self._of(self._span[: size // ID_BYTES], name)

    def _split(self) -> tuple[Corpus, Corpus]:
        tail = self._tail_bytes() // ID_BYTES
        if not tail:
            raise self._too_short("The held-out part")
        return (
            self._of(self._span[:-tail], f"{self.name}, static part"),
            self._of(self._span[-tail:], f"{self.name}, replay part"),
        )

    def _of(self, span: range, name: str) -> Corpus:
        return IdCorpus(name, self._ids, span, self.tokenizer)


def npy_blocks(path: Path, start: int, stop: int) -> Iterator[TokenArray]:
    """Read, not mapped: mapped pages would count towards the process's memory."""
    layout = np.lib.format.open_memmap(path, mode="r")
    with path.open("rb") as file:
        file.seek(layout.offset + start * layout.itemsize)
        for at in range(start, stop, _BLOCK_TOKENS):
            ids = np.fromfile(file, layout.dtype, min(_BLOCK_TOKENS, stop - at))
            try:
                yield as_token_ids(ids)
            except InputError:
                wrong = int(np.argmax((ids < 0) | (ids > MAX_TOKEN)))
                raise InputError(
                    f"{path} holds the id {ids[wrong]} at position {at + wrong:,}, outside "
                    f"0 to {MAX_TOKEN:,}. Remove padding and labels before saving it."
                ) from None
