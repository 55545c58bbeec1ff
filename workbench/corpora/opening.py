"""From the file or folder that a user names to its source: what kind each file is."""

import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from workbench.chats.log_files import holds_chats
from workbench.core import store
from workbench.core.errors import InputError, WorkbenchWarning
from workbench.corpora.sources import Document, File, Joined, Kind, Options
from workbench.text import files, rows

_JSON_START = re.compile(rb"[\s\0\xef\xbb\xbf\xfe\xff]*[\[{]")


def open_file(path: Path, options: Options) -> Document:
    document = Document(File.at(path), options, _kind_of(path, options, in_folder=False))
    _announce_raw([document])
    return document


def open_folder(folder: Path, options: Options) -> tuple[Joined, dict[str, int]]:
    """Its files in order of name, and how many entries were skipped for each reason."""
    documents: list[Document] = []
    skipped: Counter[str] = Counter()
    for path in _walk(folder, skipped):
        try:
            if (kind := _kind_of(path, options, in_folder=True)) == "plain":
                files.require_text(path, options.encoding)
            documents.append(Document(File.at(path), options, kind))
        except files.NotTextError:
            skipped["binary" if options.column is None else "without columns"] += 1
    _announce_raw(documents)
    if skipped:
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in sorted(skipped.items()))
        warnings.warn(
            f"{folder}: reading {len(documents):,} files and skipping {skipped.total():,} "
            f"({reasons}).",
            WorkbenchWarning,
            stacklevel=4,
        )
    return Joined(tuple(documents), whole_lines=options.reading == "text"), dict(skipped)


def _kind_of(path: Path, options: Options, *, in_folder: bool) -> Kind:
    """In a folder, which may be a program's source, less is taken for a table."""
    start = files.first_block(path)
    if options.column is None and options.reading == "text" and holds_chats(path, options.encoding):
        return "chats"
    if rows.is_parquet(path, start):
        return "parquet"
    named_json = rows.named_format(path) == "json"
    if options.column is not None:
        if named_json or (not in_folder and _JSON_START.match(start)):
            return "json"
        raise files.NotTextError(
            f"{path} is neither JSON Lines nor Parquet, so it has no columns. Leave out column=."
        )
    if options.reading != "text" or not named_json:
        return "plain"
    if files.plain_name(path).suffix.lower() in rows.JSON_LINES_SUFFIXES:
        return "json"
    return "json" if not in_folder and _starts_with_row(path, options.encoding) else "plain"


def _starts_with_row(path: Path, encoding: str | None) -> bool:
    try:
        first = next(rows.read_rows(path, "json", encoding=encoding), None)
    except InputError:
        return False
    return first is not None and rows.has_usual_column(first.value)


def _announce_raw(documents: list[Document]) -> None:
    decoded = (one for one in documents if one.kind == "plain" and one.options.reading == "text")
    if tables := [one.file.path for one in decoded if rows.named_format(one.file.path)]:
        others = f" and {len(tables) - 1:,} more" if tables[1:] else ""
        warnings.warn(
            f"Reading {tables[0]}{others} as raw text, keys and punctuation included, since "
            "the layout is not one that we know. For JSON, column= picks the text.",
            WorkbenchWarning,
            stacklevel=1,
        )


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
