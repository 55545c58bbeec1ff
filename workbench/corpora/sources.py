"""Where a corpus's text comes from. A source yields it as blocks of UTF-8, as often as asked."""

import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol, get_args

from workbench.chats import log_files, logs
from workbench.core import store
from workbench.core.errors import InputError, WorkbenchWarning
from workbench.text import decoding, tables
from workbench.text.vocabulary import utf8, without_surrogates

Reading = Literal["text", "exact", "llama"]

# A cut looks this far back for the end of a line.
_LONGEST_LINE = 1 << 16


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
            decoding.check_encoding(self.encoding)
            if self.reading != "text":
                raise InputError(f"Reading {self.reading!r} decodes nothing; leave out encoding.")


class TextSource(Protocol):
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
    kind: Literal["plain", "json", "parquet", "chats"] = "plain"

    def blocks(self) -> Iterator[bytes]:
        self.file.require_unchanged()
        path, options = self.file.path, self.options
        if self.kind == "plain" and options.reading != "text":
            yield from decoding.unpacked_blocks(path)
        elif self.kind == "plain":
            yield from map(utf8, decoding.decoded(path, options.encoding))
        else:
            if self.kind == "chats":
                rows = logs.corpus_rows(path, options.encoding)
            elif self.kind == "json":
                rows = tables.json_rows(path, decoding.decoded(path, options.encoding))
            else:
                rows = tables.parquet_rows(path, options.column)
            for text in gathered(tables.row_texts(path, rows, options.column)):
                if options.reading == "text":
                    text = text.replace("\r\n", "\n").replace("\r", "\n")
                yield without_surrogates(text).encode()
        self.file.require_unchanged()

    def files(self) -> list[File]:
        return [self.file]

    def recipe(self) -> object:
        return [self.kind, self.options.column, self.options.encoding, self.options.reading]


@dataclass(frozen=True)
class Joined:
    """One source after another. With `whole_lines`, each ends with a line end."""

    parts: tuple[TextSource, ...]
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

    whole: TextSource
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


def cut_before(source: TextSource, limit: int) -> int | None:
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


def expected_size(source: TextSource) -> int:
    """A guess for a progress bar, made without reading."""
    if isinstance(source, Span):
        return max(min(source.end, expected_size(source.whole)) - source.start, 0)
    return sum(file.size for file in source.files())


def gathered(texts: Iterable[str]) -> Iterator[str]:
    """Many short texts as a few blocks."""
    batch: list[str] = []
    length = 0
    for text in texts:
        batch.append(text)
        length += len(text)
        if length >= decoding.BLOCK_BYTES:
            yield "".join(batch)
            batch, length = [], 0
    yield "".join(batch)


def open_file(path: Path, options: Options, *, in_folder: bool = False) -> Document:
    """Tells by content and name what kind of file this is."""
    start = decoding.first_block(path)
    file = File.at(path)
    may_be_log = options.column is None and options.reading == "text"
    if may_be_log and logs.is_log(path, start, options.encoding):
        return Document(file, options, "chats")
    if log_files.is_parquet(path, start):
        return Document(file, options, "parquet")
    named = tables.JSON_NAME.search(path.name)
    if options.column is not None:
        if named or (not in_folder and re.match(rb"[\s\0\xef\xbb\xbf\xfe\xff]*[\[{]", start)):
            return Document(file, options, "json")
        raise decoding.NotTextError(
            f"{path} is neither JSON Lines nor Parquet, so it has no columns.",
            "Leave out --column.",
        )
    if options.reading != "text":
        return Document(file, options)
    if named and (named["lines"] or (not in_folder and _starts_with_row(path, options))):
        return Document(file, options, "json")
    if not in_folder:
        _announce_raw([path])
    return Document(file, options)


def _announce_raw(plain: list[Path]) -> None:
    if structured := [path for path in plain if log_files.TABLE_NAME.search(path.name)]:
        others = f" and {len(structured) - 1:,} more" if structured[1:] else ""
        warnings.warn(
            f"Reading {structured[0]}{others} as raw text, keys and punctuation included, since "
            "the layout is not one that we know. For JSON, --column picks the text.",
            WorkbenchWarning,
            stacklevel=1,
        )


def _starts_with_row(path: Path, options: Options) -> bool:
    texts = decoding.decoded(path, options.encoding)
    try:
        return tables.has_usual_column(next(tables.json_rows(path, texts), (None, None))[1])
    except InputError:
        return False


def open_folder(folder: Path, options: Options) -> tuple[Joined, dict[str, int]]:
    """Its files in order of name, and how many entries were skipped for each reason."""
    documents: list[Document] = []
    skipped: Counter[str] = Counter()
    for path in _walk(folder, skipped):
        try:
            document = open_file(path, options, in_folder=True)
            if document.kind == "plain":
                decoding.require_text(path, options.encoding)
            documents.append(document)
        except decoding.NotTextError:
            skipped["binary" if options.column is None else "without columns"] += 1
    if options.reading == "text":
        _announce_raw([one.file.path for one in documents if one.kind == "plain"])
    if skipped:
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in sorted(skipped.items()))
        warnings.warn(
            f"{folder}: reading {len(documents):,} files and skipping {skipped.total():,} "
            f"({reasons}).",
            WorkbenchWarning,
            stacklevel=4,
        )
    return Joined(tuple(documents), whole_lines=options.reading == "text"), dict(skipped)


def _walk(folder: Path, skipped: Counter[str]) -> Iterator[Path]:
    # macOS may store accented names decomposed; the order must not depend on that.
    for path in sorted(folder.iterdir(), key=lambda p: (unicodedata.normalize("NFC", p.name), p)):
        if path.name.startswith("."):
            skipped["hidden"] += 1
        elif path.is_file():
            yield path
        elif not path.is_dir() or path.is_symlink():
            skipped["links to folders or special"] += 1
        elif not path.samefile(store.cache_dir()):
            yield from _walk(path, skipped)
