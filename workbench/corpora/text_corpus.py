"""A corpus of text, tokenised on demand."""

import contextvars
import hashlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from workbench.core import storage, store
from workbench.core.checks import TokenArray, whole_number
from workbench.core.progress import progress
from workbench.corpora.corpus_base import READER_VERSION, Corpus
from workbench.corpora.id_corpus import ID_BYTES, npy_blocks
from workbench.corpora.sources import Reading, Span, TextSource, cut_before, expected_size
from workbench.corpora.streaming import encode_stream
from workbench.text.decoding import as_llama_cpp_reads
from workbench.text.vocabulary import Tokenizer

_WORTH_REMEMBERING_BYTES = 1 << 20


class TextCorpus(Corpus):
    tokenizer: Tokenizer
    _holds = "text"

    def __init__(
        self,
        name: str,
        source: TextSource,
        tokenizer: Tokenizer,
        reading: Reading,
        *,
        parts: tuple[TextSource, TextSource] | None = None,
        skipped: dict[str, int] | None = None,
        origin: storage.Origin | None = None,
    ) -> None:
        self.origin = origin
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
        self._require_room()
        make = self._write_tokens
        ids = np.load(storage.derived("tokens", self.key, ".npy", make, self.name, self.origin))
        ids.flags.writeable = False
        return ids

    def token_blocks(self, *, threads: int | None = None) -> Iterator[TokenArray]:
        if threads is not None:
            threads = whole_number("threads", threads, 1, 1024)
        # Hashing the text only to look for its ids would cost a good part of making them.
        entry = self._summary and store.find_stored("tokens", self.key, ".npy")
        if entry:
            return npy_blocks(entry, 0, len(np.load(entry, mmap_mode="r")))
        blocks = encode_stream(self.tokenizer.encoder, self._text("Tokenising"), threads)
        return (block for block in blocks if block.size)

    def text_blocks(self) -> Iterator[bytes]:
        return self._text("Reading")

    def using(self, tokenizer: Tokenizer) -> Corpus:
        if tokenizer is self.tokenizer:
            return self
        parts, skipped = self._own_parts, self.skipped
        return TextCorpus(
            self.name,
            self._source,
            tokenizer,
            self._reading,
            parts=parts,
            skipped=skipped,
            origin=self.origin,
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
            cut = self._cut_before(self.size_bytes - self._tail_bytes())
            if not cut:
                raise self._too_short("The held-out part")
            static, replay = Span(self._source, 0, cut), Span(self._source, cut, 2**62)
        return (
            self._of(static, f"{self.name}, static part"),
            self._of(replay, f"{self.name}, replay part"),
        )

    def _of(self, source: TextSource, name: str) -> Corpus:
        return TextCorpus(name, source, self.tokenizer, self._reading, origin=self.origin)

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
        recipe = [READER_VERSION, question, self._reading, self._source.recipe()]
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
            size = sum(file.write(block.astype("<i4", copy=False).data) for block in blocks)
            file.seek(0)
            write_header(size // ID_BYTES)
