"""A corpus: one unbroken stream of token ids, made from text or given as such."""

import contextvars
import hashlib
import math
import numbers
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from workbench.core import store
from workbench.core.checks import TokenArray, Tokens, as_token_ids, whole_number
from workbench.core.errors import InputError
from workbench.core.host.memory import total_bytes
from workbench.core.progress import progress
from workbench.corpora import builtin, opening, sources
from workbench.corpora.builtin import BUILT_IN
from workbench.corpora.ids import ID_TYPE, Ids, is_npy, npy_blocks, write_npy
from workbench.corpora.sources import Options, Reading, Source, Span
from workbench.corpora.streaming import encode_stream
from workbench.text import tokenizers
from workbench.text.tokenizers import Tokenizer, TokenizerSource

__all__ = ["BUILT_IN", "Corpus", "CorpusSource", "corpus"]

# Raise the first when the same files would give other text, and the second when the same text would
# give other ids, so that what was stored goes unused.
_READER_VERSION = 2
_IDS_VERSION = 1
_LARGEST_TAIL_BYTES = 1_000_000
_TAIL_SHARE = 5
_WORTH_REMEMBERING_BYTES = 1 << 20


@dataclass(frozen=True, eq=False, repr=False)
class Corpus:
    """Text or token ids to count or replay, read on demand. Made by `wb.corpus`."""

    name: str
    source: Source
    tokenizer: Tokenizer | None = None  # Only ids can do without one.
    reading: Reading | None = None  # None if the source holds ids.
    own_parts: tuple[Source, Source] | None = None  # static and replay
    skipped: dict[str, int] = field(default_factory=dict)  # A folder's entries, by reason.
    origin: Path | None = None  # The user's file or folder that it comes from.

    @property
    def holds_text(self) -> bool:
        return self.reading is not None

    @property
    def content_hash(self) -> str:
        """SHA-256 of the text as read, in UTF-8, or of the ids as little-endian int32."""
        return self._summary[0]

    @property
    def size_bytes(self) -> int:
        """The size of what `content_hash` covers."""
        return self._summary[1]

    @property
    def files(self) -> list[Path]:
        return [file.path for file in self.source.files()]

    @cached_property
    def key(self) -> str:
        """Corpora with the same key have the same ids and the same tokenizer."""
        made_by = self.tokenizer.key if self.tokenizer else None
        holds = "text" if self.holds_text else "ids"
        return store.key_of(_IDS_VERSION, holds, self.content_hash, made_by)

    def tokens(self) -> TokenArray:
        """All the ids, as a read-only int32 array."""
        # The ids of a text take about as many bytes as the text.
        if (memory := total_bytes()) and self.size_bytes > memory:
            raise InputError(
                f"{self.name} is {self.size_bytes / 1e6:,.0f} MB, too much to hold in this "
                f"machine's {memory / 1e6:,.0f} MB of memory. Use a part, such as .prefix(100)."
            )
        if self.holds_text:
            path = store.stored(
                "tokens", self.key, ".npy", self._save, name=self.name, source=self.origin
            )
            ids = np.load(path)
        else:
            ids = np.concatenate(list(self.token_blocks()))
        ids.flags.writeable = False
        return ids

    def token_blocks(self, *, threads: int | None = None) -> Iterator[TokenArray]:
        """The same ids in consecutive arrays, in bounded memory."""
        if threads is not None:
            threads = whole_number("threads", threads, 1, 1024)
        if not self.holds_text:
            return (np.frombuffer(block, ID_TYPE) for block in self.source.blocks())
        # Hashing the text only to look for its ids would cost a good part of making them.
        if self._is_hashed and (stored := store.find_stored("tokens", self.key, ".npy")):
            return npy_blocks(stored)
        return self._tokenised(threads)

    def text_blocks(self) -> Iterator[bytes]:
        """The text as it is tokenised, in UTF-8."""
        if not self.holds_text:
            raise InputError(f"{self.name} holds token ids and no text. Give the text instead.")
        return self._blocks("Reading")

    def using(self, tokenizer: Tokenizer) -> "Corpus":
        """The same content with another tokenizer."""
        if tokenizer is self.tokenizer:
            return self
        if not self.holds_text:
            self._require_ids_of(tokenizer)
        return replace(self, tokenizer=tokenizer)

    def prefix(self, megabytes: float) -> "Corpus":
        """Up to the last line end within so many million bytes; itself if it is no longer."""
        if not isinstance(megabytes, numbers.Real) or not megabytes > 0:
            raise InputError(f"A prefix needs a positive number of megabytes, not {megabytes!r}.")
        cut = None if math.isinf(megabytes) else self._cut_before(round(megabytes * 1_000_000))
        if cut is None:
            return self
        if cut == 0:
            raise InputError(f"That prefix of {self.name} would be empty. Use more text.")
        return self._part(f"first {megabytes:g} MB", Span(self.source, 0, cut))

    @property
    def static_part(self) -> "Corpus":
        """What to build a static cache from. It shares no text with `replay_part`."""
        return self._parts[0]

    @property
    def replay_part(self) -> "Corpus":
        """Held-out text to replay: unless the corpus has its own, the last fifth, up to 1 MB."""
        return self._parts[1]

    def __repr__(self) -> str:
        made_by = f", tokenised by {self.tokenizer.name}" if self.tokenizer else ""
        return f"<Corpus {self.name}: {self.size_bytes / 1e6:,.2f} MB{made_by}>"

    @cached_property
    def _parts(self) -> tuple["Corpus", "Corpus"]:
        static, replay = self.own_parts or self._split()
        return self._part("static part", static), self._part("replay part", replay)

    def _split(self) -> tuple[Source, Source]:
        tail = min(self.size_bytes // _TAIL_SHARE, _LARGEST_TAIL_BYTES)
        if not self.holds_text:
            tail -= tail % ID_TYPE.itemsize
        if not (cut := self._cut_before(self.size_bytes - tail)):
            raise InputError(f"The held-out part of {self.name} would be empty. Use more text.")
        return Span(self.source, 0, cut), Span(self.source, cut, 2**62)

    def _part(self, label: str, source: Source) -> "Corpus":
        name = f"{self.name}, {label}"
        return Corpus(name, source, self.tokenizer, self.reading, origin=self.origin)

    def _cut_before(self, size: int) -> int | None:
        """The last place within `size` bytes where a part may end. None if all of it fits."""
        if self.holds_text:
            return self._remembered(["cut", size], lambda: sources.cut_before(self.source, size))
        return size - size % ID_TYPE.itemsize if size < self.size_bytes else None

    @cached_property
    def _summary(self) -> tuple[str, int]:
        def summarise() -> tuple[str, int]:
            digest, size = hashlib.sha256(), 0
            for block in self._blocks("Reading"):
                digest.update(block)
                size += len(block)
            return digest.hexdigest(), size

        return tuple(self._remembered("summary", summarise))

    @property
    def _is_hashed(self) -> bool:
        return "_summary" in vars(self)

    def _remembered(self, question: object, compute: Callable[[], Any]) -> Any:
        files = self.source.files()
        for file in files:
            file.require_unchanged()
        if sum(file.size for file in files) < _WORTH_REMEMBERING_BYTES:
            return compute()
        recipe = [_READER_VERSION, question, self.reading, self.source.recipe()]
        return store.remembered(recipe, self.files, compute)

    def _blocks(self, action: str) -> Iterator[bytes]:
        blocks = self.source.blocks()
        if self.reading == "llama":
            blocks = sources.as_llama_cpp_reads(blocks)
        expected = self.size_bytes if self._is_hashed else sources.expected_size(self.source)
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

    def _tokenised(self, threads: int | None = None) -> Iterator[TokenArray]:
        assert self.tokenizer
        blocks = encode_stream(self.tokenizer.encoder, self._blocks("Tokenising"), threads)
        return (block for block in blocks if block.size)

    def _save(self, path: Path) -> None:
        write_npy(path, self._tokenised())

    def _require_ids_of(self, tokenizer: Tokenizer) -> None:
        if self.tokenizer and self.tokenizer.fingerprint != tokenizer.fingerprint:
            raise InputError(
                f"{self.name} holds ids of {self.tokenizer.name}, not of {tokenizer.name}. "
                "Give the text instead."
            )
        largest = max(block.max() for block in self.token_blocks())
        try:
            tokenizer.known_ids([largest])
        except InputError as error:
            raise InputError(f"{self.name}: {error}") from None


CorpusSource = Corpus | store.PathLike | Tokens


def corpus(
    source: CorpusSource = "stdlib",
    *,
    tokenizer: TokenizerSource = None,
    column: str | None = None,
    encoding: str | None = None,
    reading: Reading = "text",
) -> Corpus:
    """A built-in corpus, a file, a folder, or token ids in a `.npy` file or an array.

    `column` picks the text in Parquet and JSON Lines. `encoding` is needed only for one that is
    not Unicode or Windows-1252. `reading` is "text" (the same result however the text was saved),
    "exact" (bytes as they are, like llama.cpp's `-bf FILE --no-escape`) or "llama" (like its `-f`).
    """
    options = Options(column, encoding, reading)
    if isinstance(source, Corpus):
        if options != Options():
            raise InputError(f"{source.name} is already open; give reading options with its path.")
        opened = source
    elif not isinstance(source, str | os.PathLike):
        opened = _not_empty(Corpus("token ids", Ids(as_token_ids(source).copy())))
    elif source in BUILT_IN:
        whole, parts = builtin.built_in(str(source))
        opened = Corpus(str(source), whole, reading=reading, own_parts=parts)
    else:
        opened = _not_empty(_at(source, options))
    if tokenizer is None and (opened.tokenizer or not opened.holds_text):
        return opened
    return opened.using(tokenizers.tokenizer(tokenizer))


def _at(typed: store.PathLike, options: Options) -> Corpus:
    path = store.user_path(typed)
    source: Source
    reading: Reading | None = options.reading
    skipped: dict[str, int] = {}
    with store.reading(path):
        if path.is_dir():
            source, skipped = opening.open_folder(path, options)
        elif path.is_file() and is_npy(path):
            source, reading = Ids.from_npy(path), None
        elif path.is_file():
            source = opening.open_file(path, options)
        elif path.exists():
            raise InputError(f"{typed} is a pipe or a device. Save its text to a file first.")
        else:
            raise InputError(
                f"There is no corpus {os.fspath(typed):.300}. "
                f"Give a file, a folder, or one of {', '.join(BUILT_IN)}."
            )
    name = path.resolve().name.encode(errors="replace").decode()
    return Corpus(name, source, reading=reading, skipped=skipped, origin=path.resolve())


def _not_empty(opened: Corpus) -> Corpus:
    blocks = opened.source.blocks()
    if not any(map(bytes.strip, blocks) if opened.holds_text else blocks):
        raise InputError(f"The corpus {opened.name} is empty. Give some text or token ids.")
    return opened
