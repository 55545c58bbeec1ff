"""What a corpus is read from. A source yields blocks of bytes, as often as it is asked."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol, get_args

from workbench.chats.log_files import chat_texts
from workbench.core.errors import InputError
from workbench.corpora.columns import column_texts, narrow_parquet_rows
from workbench.text import files, rows
from workbench.text.vocabulary import utf8, without_surrogates

Reading = Literal["text", "exact", "llama"]
Kind = Literal["plain", "json", "parquet", "chats", "wikitext"]

# A cut looks this far back for the end of a line.
_LONGEST_LINE = 1 << 16
_ESCAPE = re.compile(rb"\\(x[0-9A-Fa-f]{2}|x[-+ \t-\r][0-9A-Fa-f]|.)", re.DOTALL)
_ESCAPED = {b"n": b"\n", b"r": b"\r", b"t": b"\t", b"'": b"'", b'"': b'"', b"\\": b"\\"}


@dataclass(frozen=True)
class Options:
    """How to read a corpus: the arguments of `wb.corpus`."""

    column: str | None = None
    encoding: str | None = None
    reading: Reading = "text"

    def __post_init__(self) -> None:
        if self.reading not in get_args(Reading):
            raise InputError(f"reading must be text, exact or llama, not {self.reading!r}.")
        if self.column is not None and not (isinstance(self.column, str) and self.column):
            raise InputError(f"column must be a column's name, not {self.column!r}.")
        if self.encoding is not None:
            try:
                "a".encode(self.encoding)
            except (LookupError, TypeError, ValueError):
                raise InputError(
                    f"{self.encoding!r} is not an encoding. Give one such as cp1251 or shift_jis."
                ) from None
            if self.reading != "text":
                raise InputError(f"Reading {self.reading!r} decodes nothing; leave out encoding.")


class Source(Protocol):
    def blocks(self) -> Iterator[bytes]: ...

    def files(self) -> list["File"]: ...

    def recipe(self) -> object:
        """A JSON value that, with the files' content, settles the text."""


@dataclass(frozen=True)
class File:
    """A file as it was when it was named, so that a hash is never paired with other content."""

    path: Path
    size: int
    modified_ns: int

    @classmethod
    def at(cls, path: Path) -> "File":
        status = path.stat()
        return cls(path, status.st_size, status.st_mtime_ns)

    def require_unchanged(self) -> None:
        if not self.path.exists() or self != File.at(self.path):
            raise InputError(f"{self.path} has changed since it was opened. Open the corpus again.")


@dataclass(frozen=True)
class Document:
    """One file: plain text, a column of JSON Lines or Parquet, or a log of chats."""

    file: File
    options: Options
    kind: Kind = "plain"

    def blocks(self) -> Iterator[bytes]:
        self.file.require_unchanged()
        if self.kind != "plain":
            lines = (text if text.endswith(("\n", "\r")) else f"{text}\n" for text in self._cells())
            for text in _gathered(lines):
                if self.options.reading == "text":
                    text = text.replace("\r\n", "\n").replace("\r", "\n")
                yield without_surrogates(text).encode()
        elif self.options.reading == "text":
            yield from map(utf8, files.text_blocks(self.file.path, self.options.encoding))
        else:
            yield from files.byte_blocks(self.file.path)
        self.file.require_unchanged()

    def _cells(self) -> Iterator[str]:
        path, column, encoding = self.file.path, self.options.column, self.options.encoding
        if self.kind == "chats":
            return chat_texts(path, encoding)
        if self.kind == "wikitext":
            # The hub's copy has an empty row where the original has a line of one space.
            return (row["text"] or " \n" for _, row in rows.parquet_rows(path))
        if self.kind == "json":
            table = rows.undamaged(rows.read_rows(path, "json", encoding=encoding))
        else:
            table = narrow_parquet_rows(path, column)
        return filter(None, column_texts(path, table, column))

    def files(self) -> list[File]:
        return [self.file]

    def recipe(self) -> object:
        return [self.kind, self.options.column, self.options.encoding, self.options.reading]


@dataclass(frozen=True)
class Joined:
    """One source after another. With `whole_lines`, each ends with a line end."""

    parts: tuple[Source, ...]
    whole_lines: bool = True

    def blocks(self) -> Iterator[bytes]:
        last = b"\n"
        for part in self.parts:
            for block in filter(None, part.blocks()):
                yield block
                last = block
            if self.whole_lines and not last.endswith(b"\n"):
                yield (last := b"\n")

    def files(self) -> list[File]:
        return [file for part in self.parts for file in part.files()]

    def recipe(self) -> object:
        return ["joined", self.whole_lines, [part.recipe() for part in self.parts]]


@dataclass(frozen=True)
class Span:
    """The bytes of `whole` from `start` up to `end`."""

    whole: Source
    start: int
    end: int

    def blocks(self) -> Iterator[bytes]:
        offset = 0
        for block in self.whole.blocks():
            if offset + len(block) > self.start:
                yield block[max(self.start - offset, 0) : self.end - offset]
            offset += len(block)
            if offset >= self.end:
                break
        for file in self.files():
            file.require_unchanged()

    def files(self) -> list[File]:
        return self.whole.files()

    def recipe(self) -> object:
        return ["span", self.start, self.end, self.whole.recipe()]


def cut_before(source: Source, limit: int) -> int | None:
    """The last line end within `limit` bytes, or in a long line the last character's end.

    None if the text is no longer than `limit`.
    """
    start = max(limit - _LONGEST_LINE, 0)
    window = b"".join(Span(source, start, limit + 1).blocks())
    cut = limit - start
    if len(window) <= cut:
        return None
    if line_end := window.rfind(b"\n", 0, cut) + 1:
        return start + line_end
    while cut > 0 and window[cut] & 0xC0 == 0x80:
        cut -= 1
    return start + cut


def expected_size(source: Source) -> int:
    """A guess for a progress bar, made without reading."""
    if isinstance(source, Span):
        return max(min(source.end, expected_size(source.whole)) - source.start, 0)
    return sum(file.size for file in source.files())


def _gathered(texts: Iterable[str]) -> Iterator[str]:
    """Many short texts as a few blocks."""
    batch: list[str] = []
    length = 0
    for text in texts:
        batch.append(text)
        length += len(text)
        if length >= files.BLOCK_BYTES:
            yield "".join(batch)
            batch, length = [], 0
    yield "".join(batch)


def as_llama_cpp_reads(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """What llama.cpp's `-f` does: drops one final LF, then expands backslash escapes."""
    held = b""
    for block in blocks:
        data = held + block
        # The end may be the final LF or half an escape, so it waits for the next block.
        cut = max(len(data) - 5, 0)
        if b"\\" in data[max(cut - 3, 0) : cut]:
            crossing = (e.start() for e in _ESCAPE.finditer(data) if e.start() < cut < e.end())
            cut = next(crossing, cut)
        yield _ESCAPE.sub(_unescaped, data[:cut])
        held = data[cut:]
    yield _ESCAPE.sub(_unescaped, held.removesuffix(b"\n"))


def _unescaped(escape: re.Match[bytes]) -> bytes:
    code = escape[1]
    return bytes([int(code[1:], 16) % 256]) if len(code) == 3 else _ESCAPED.get(code, escape[0])
