"""A corpus: one unbroken stream of token ids, made from text or given as such."""

import contextvars
import hashlib
import math
import numbers
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np

from workbench import store
from workbench.errors import InputError
from workbench.inputs.decoding import as_llama_cpp_reads
from workbench.inputs.sources import File, Reading, Source, Span, cut_before, expected_size
from workbench.inputs.streaming import encode_stream
from workbench.inputs.vocabulary import Tokenizer
from workbench.progress import progress
from workbench.token_ids import MAX_TOKEN, TokenArray, as_token_ids, whole_number

# Raise it when the same files would give other text or other ids, so that stored ones go unused.
_READER_VERSION = 1
_BLOCK_TOKENS = 1 << 18
_ID_BYTES = 4
_LARGEST_TAIL_BYTES = 1_000_000
_TAIL_SHARE = 5
_WORTH_REMEMBERING_BYTES = 1 << 20


class Corpus(ABC):
    """Made by `wb.corpus`."""

    name: str
    tokenizer: Tokenizer | None
    # For a folder: how many entries were left out, by reason.
    skipped: dict[str, int]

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
        return store.key_of(_READER_VERSION, isinstance(self, IdCorpus), self.content_hash, made_by)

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

    def _too_short(self, wanted: str) -> InputError:
        return InputError(f"{wanted} of {self.name} would be empty. Use more text.")

    def __repr__(self) -> str:
        made_by = f", tokenised by {self.tokenizer.name}" if self.tokenizer else ""
        return f"<Corpus {self.name}: {self.size_bytes / 1e6:,.2f} MB{made_by}>"


class TextCorpus(Corpus):
    tokenizer: Tokenizer

    def __init__(
        self,
        name: str,
        source: Source,
        tokenizer: Tokenizer,
        reading: Reading,
        *,
        parts: tuple[Source, Source] | None = None,
        skipped: dict[str, int] | None = None,
    ) -> None:
        self.name, self.tokenizer, self.skipped = name, tokenizer, skipped or {}
        self._source, self._reading, self._own_parts = source, reading, parts
        self._summary: tuple[str, int] | None = None

    @property
    def content_hash(self) -> str:
        return self._summarised()[0]

    @property
    def size_bytes(self) -> int:
        return self._summarised()[1]

    @property
    def files(self) -> list[Path]:
        return [file.path for file in self._source.files()]

    def tokens(self) -> TokenArray:
        ids = np.load(store.stored("tokens", self.key, ".npy", self._write_tokens))
        ids.flags.writeable = False
        return ids

    def token_blocks(self, *, threads: int | None = None) -> Iterator[TokenArray]:
        if threads is not None:
            threads = whole_number("threads", threads, 1, 1024)
        # Hashing the text only to look for its ids would cost a good part of making them.
        entry = self._summary and store.find_stored("tokens", self.key, ".npy")
        if entry:
            return _blocks_of(entry, 0, len(np.load(entry, mmap_mode="r")))
        blocks = encode_stream(self.tokenizer.encoder, self._text("Tokenising"), threads)
        return (block for block in blocks if block.size)

    def using(self, tokenizer: Tokenizer) -> Corpus:
        if tokenizer is self.tokenizer:
            return self
        parts, skipped = self._own_parts, self.skipped
        return TextCorpus(
            self.name, self._source, tokenizer, self._reading, parts=parts, skipped=skipped
        )

    def _first(self, size: int, name: str) -> Corpus:
        cut = self._cut_before(size)
        if cut == 0:
            raise self._too_short("That prefix")
        return self if cut is None else self._of(Span(self._source, 0, cut), name)

    def _split(self) -> tuple[Corpus, Corpus]:
        if self._own_parts:
            static, replay = self._own_parts
        else:
            size = self.size_bytes
            cut = self._cut_before(size - min(size // _TAIL_SHARE, _LARGEST_TAIL_BYTES))
            if not cut:
                raise self._too_short("The held-out part")
            static, replay = Span(self._source, 0, cut), Span(self._source, cut, 2**62)
        return (
            self._of(static, f"{self.name}, static part"),
            self._of(replay, f"{self.name}, replay part"),
        )

    def _of(self, source: Source, name: str) -> Corpus:
        return TextCorpus(name, source, self.tokenizer, self._reading)

    def _cut_before(self, size: int) -> int | None:
        return self._remembered(["cut", size], lambda: cut_before(self._source, size))

    def _summarised(self) -> tuple[str, int]:
        def summarise() -> tuple[str, int]:
            digest, size = hashlib.sha256(), 0
            for block in self._text("Reading"):
                digest.update(block)
                size += len(block)
            return digest.hexdigest(), size

        if self._summary is None:
            self._summary = tuple(self._remembered("summary", summarise))
        return self._summary

    def _remembered(self, question: object, compute: Callable[[], Any]) -> Any:
        files = self._source.files()
        for file in files:
            file.require_unchanged()
        if sum(file.size for file in files) < _WORTH_REMEMBERING_BYTES:
            return compute()
        recipe = [_READER_VERSION, question, self._reading, self._source.recipe()]
        return store.remembered(recipe, self.files, compute)

    def _text(self, action: str) -> Iterator[bytes]:
        blocks = self._source.blocks()
        if self._reading == "llama":
            blocks = as_llama_cpp_reads(blocks)
        expected = self._summary[1] if self._summary else expected_size(self._source)
        # A generator shares its caller's context, which must not seem to be inside this bar.
        context, stack = contextvars.copy_context(), ExitStack()
        bar = context.run(stack.enter_context, progress(f"{action} {self.name}", expected, "B"))
        try:
            for block in blocks:
                yield block
                done = bar.done + len(block)
                bar.move_to(done, max(done, expected))
        finally:
            context.run(stack.close)

    def _write_tokens(self, path: Path) -> None:
        def write_header(count: int) -> None:
            # numpy pads the header so that any length fits in the same space.
            header = {"descr": "<i4", "fortran_order": False, "shape": (count,)}
            np.lib.format.write_array_header_1_0(file, header)

        with path.open("wb") as file:
            write_header(0)
            blocks = encode_stream(self.tokenizer.encoder, self._text("Tokenising"))
            size = sum(file.write(block.astype("<i4", copy=False)) for block in blocks)
            file.seek(0)
            write_header(size // _ID_BYTES)


class IdCorpus(Corpus):
    """Ids in memory, or a range of those in a `.npy` file. Each id counts as four bytes."""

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
    def content_hash(self) -> str:  # type: ignore[override]
        digest = hashlib.sha256()
        for block in self.token_blocks():
            digest.update(block.astype("<i4", copy=False))
        return digest.hexdigest()

    @property
    def size_bytes(self) -> int:
        return len(self._span) * _ID_BYTES

    @property
    def files(self) -> list[Path]:
        return [self._ids.path] if isinstance(self._ids, File) else []

    def tokens(self) -> TokenArray:
        if isinstance(self._ids, np.ndarray):
            return self._ids[self._span.start : self._span.stop]
        ids = np.concatenate(list(self.token_blocks()))
        ids.flags.writeable = False
        return ids

    def token_blocks(self, *, threads: int | None = None) -> Iterator[TokenArray]:
        if isinstance(self._ids, File):
            self._ids.require_unchanged()
            return _blocks_of(self._ids.path, self._span.start, self._span.stop)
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
        return self if size >= self.size_bytes else self._of(self._span[: size // _ID_BYTES], name)

    def _split(self) -> tuple[Corpus, Corpus]:
        tail = min(len(self._span) // _TAIL_SHARE, _LARGEST_TAIL_BYTES // _ID_BYTES)
        if not tail:
            raise self._too_short("The held-out part")
        return (
            self._of(self._span[:-tail], f"{self.name}, static part"),
            self._of(self._span[-tail:], f"{self.name}, replay part"),
        )

    def _of(self, span: range, name: str) -> Corpus:
        return IdCorpus(name, self._ids, span, self.tokenizer)


def _blocks_of(path: Path, start: int, stop: int) -> Iterator[TokenArray]:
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
