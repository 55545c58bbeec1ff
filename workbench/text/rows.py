"""A user's file as rows: JSON, CSV, Parquet, or a zip of JSON. Each row knows its place."""

import csv
import io
import json
import re
import warnings
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any, Literal, NamedTuple

from workbench.core.errors import InputError
from workbench.text import files

Format = Literal["json", "csv", "parquet", "zip"]

USUAL_COLUMNS = ("text", "messages", "conversations", "conversation", "content")
JSON_LINES_SUFFIXES = (".jsonl", ".ndjson", ".jsonlines")

_PARQUET_BATCH_ROWS = 2048
_MOST_TITLE_ROWS = 10
_JSON_START = re.compile(r'[\s\[]*\{\s*"')
# Also comment lines, and the fences of a Markdown code block.
_BETWEEN_ROWS = re.compile(r"(?:[\s,\[\]\x1e\x1a\0]+|(?://|#|```).*\n)*+")


class Row(NamedTuple):
    place: str  # such as "chats.jsonl, line 7"
    value: Any


class Damaged(NamedTuple):
    """The value of a row that cannot be read. The reason never quotes it."""

    place: str
    reason: str


def named_format(path: Path) -> Format | None:
    """What the file's name alone says."""
    suffix = files.plain_name(path).suffix.lower()
    if suffix in (*JSON_LINES_SUFFIXES, ".json", ".traj"):
        return "json"
    return "csv" if suffix in (".csv", ".tsv") else None


def is_parquet(path: Path, start: bytes) -> bool:
    return start.startswith(b"PAR1\x15") or (start[:4] == b"PAR1" and path.suffix == ".parquet")


def format_of(
    path: Path, encoding: str | None = None, headings: Collection[str] = ()
) -> Format | None:
    """None for plain text. Under any name, a first line with two of `headings` makes it CSV."""
    start = files.first_block(path)
    if start.startswith(b"PK\x03\x04"):
        return "zip"
    if is_parquet(path, start):
        return "parquet"
    if not start:
        return None
    if named := named_format(path):
        return named
    opening = _opening(path, encoding)
    if _JSON_START.match(opening):
        return "json"
    header = _header(opening, headings)
    return "csv" if header.known >= 2 and not header.titles else None


def read_rows(
    path: Path,
    format: Format,
    *,
    encoding: str | None = None,
    most: int | None = None,
    headings: Collection[str] = (),
) -> Iterator[Row]:
    """`most` limits the unpacked text. `headings`, in lower case, settle a CSV file's delimiter."""
    if format == "zip":
        return _zip_rows(path, most)
    if format == "parquet":
        return parquet_rows(path)
    texts = files.text_blocks(path, encoding, most)
    if format == "json":
        return json_rows(path.name, texts)
    return _csv_rows(path.name, texts, _header(_opening(path, encoding), headings))


def undamaged(rows: Iterable[Row]) -> Iterator[Row]:
    """For a reader that must have every row."""
    for row in rows:
        if isinstance(row.value, Damaged):
            raise InputError(f"{row.place}: {row.value.reason} Repair or remove that line.")
        yield row


def key_in(keys: Collection[str], name: str) -> str | None:
    """The key that spells `name`, whatever its case and padding."""
    if name in keys:
        return name
    return next((key for key in keys if key.strip().casefold() == name.casefold()), None)


def has_usual_column(value: object) -> bool:
    return isinstance(value, dict) and any(key_in(value, name) for name in USUAL_COLUMNS)


def json_rows(name: str, texts: Iterable[str]) -> Iterator[Row]:
    """The values of JSON Lines. They may also be indented, or be the items of an array.

    After a damaged row, reading resumes at the next line that opens an object.
    """
    parse = json.JSONDecoder(strict=False).raw_decode
    buffer, line, wanted = "", 1, 0
    for text in chain(texts, [None]):
        more_follows = text is not None
        buffer += "\n" if text is None else text
        if more_follows and len(buffer) < wanted:
            continue
        at = counted = 0
        while (at := _skip(buffer, at)) < len(buffer):
            line += buffer.count("\n", counted, at)
            counted = at
            try:
                value, at = parse(buffer, at)
            except (ValueError, RecursionError) as error:
                following = buffer.find("\n{", at)
                if more_follows and (following < 0 or _may_be_incomplete(error)):
                    break
                end = following if following >= 0 else len(buffer)
                value, at = _not_json(name, line, buffer[at:end], error), end
            yield Row(f"{name}, line {line}", value)
        line += buffer.count("\n", counted, at)
        buffer = buffer[at:]
        if len(buffer) > files.MOST_CHARACTERS:
            raise InputError(
                f"{name}, line {line}, opens a row of over {files.MOST_CHARACTERS:,} characters, "
                "the most for one. Split it, or give the text as a plain file."
            )
        # Doubling keeps a row of any length from being parsed more than a few times.
        wanted = min(2 * len(buffer), files.MOST_CHARACTERS + 1)


def _skip(buffer: str, at: int) -> int:
    return skipped.end() if (skipped := _BETWEEN_ROWS.match(buffer, at)) else at


def _may_be_incomplete(error: Exception) -> bool:
    return isinstance(error, json.JSONDecodeError) and (
        error.msg.startswith("Unterminated") or error.doc.find("\n", error.pos) < 0
    )


def _not_json(name: str, line: int, text: str, error: Exception) -> Damaged:
    last = line + text.rstrip().count("\n")
    lines = f"lines {line} to {last}" if last > line else f"line {line}"
    cause = getattr(error, "msg", error)
    return Damaged(f"{name}, {lines}", f"It is not JSON ({cause}).")


def parquet_rows(path: Path, choose: Callable[[dict[str, Any]], list[str]] = list) -> Iterator[Row]:
    """Reads only the columns that `choose` names, given a row with "" where there can be text."""
    import polars as pl

    try:
        table = pl.scan_parquet(path, glob=False)
        sample = {
            column: "" if kind == pl.String or kind.is_nested() else 0
            for column, kind in table.collect_schema().items()
        }
        batches = table.select(map(pl.selectors.by_name, choose(sample))).collect_batches(
            chunk_size=_PARQUET_BATCH_ROWS
        )
        values = chain.from_iterable(batch.iter_rows(named=True) for batch in batches)
        name = path.name
        for number, value in enumerate(values, 1):
            yield Row(f"{name}, row {number}", value)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"{path} is not a whole Parquet file ({cause}). Get it again.") from error


def _zip_rows(path: Path, most: int | None) -> Iterator[Row]:
    """llama-server zips a file for each chat, and ChatGPT its conversations among other files."""
    try:
        with zipfile.ZipFile(path) as archive:
            names = [name for name in archive.namelist() if not Path(name).name.startswith(".")]
            tables = [name for name in names if re.search(r"(?i)\.(jsonl?|traj)$", name)]
            wanted = [n for n in tables if re.search(r"(^|/)conversations[-\d]*\.json$", n)]
            wanted = wanted or tables
            if not wanted:
                raise InputError(f"{path} holds no JSON, only {', '.join(names):.200}.")
            if most and sum(archive.getinfo(name).file_size for name in wanted) > most:
                raise InputError(f"{path} unpacks to over {most:,} bytes. Give a part of it.")
            for name in wanted:
                with io.TextIOWrapper(archive.open(name), "utf-8-sig") as file:
                    texts = iter(lambda: file.read(files.BLOCK_BYTES), "")
                    yield from json_rows(f"{path.name}/{name}", texts)
    except (zipfile.BadZipFile, zlib.error, EOFError, UnicodeError, RuntimeError, OSError) as error:
        raise InputError(f"{path} cannot be unpacked ({error}). Get it again.") from error


def _opening(path: Path, encoding: str | None) -> str:
    """The start of a file's text. Whatever is wrong with the file shows when it is read."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return next(filter(None, files.text_blocks(path, encoding)), "")
    except InputError:
        return ""


class _Header(NamedTuple):
    known: int  # how many of its cells are among the headings that were asked for
    titles: int  # the lines above it, not counting empty ones
    delimiter: str
    line: int


def _header(opening: str, headings: Collection[str]) -> _Header:
    """The first line that holds any of the `headings`, unless it is a title over one with more."""
    lines = enumerate(opening[:8192].casefold().split("\n"))
    filled = [(at, line) for at, line in lines if line.strip(",;\t| ") and line[:4] != "sep="]
    options = []
    for titles, (at, line) in enumerate(filled[: _MOST_TITLE_ROWS + 1]):
        known = {
            mark: len({n.strip(' "') for n in line.split(mark)} & {*headings}) for mark in ",;\t|"
        }
        best = max(known, key=lambda mark: (known[mark], line.count(mark)))
        options.append(_Header(known[best], titles, best, at))
    return max(options, key=lambda one: min(one.known, 2), default=_Header(0, 0, ",", 0))


def _csv_rows(name: str, texts: Iterable[str], found: _Header) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), files.MOST_CHARACTERS))
    table = ("\n" if at < found.line else line for at, line in enumerate(_lines(texts)))
    reader = csv.reader(table, delimiter=found.delimiter, skipinitialspace=True, strict=True)
    header: list[str] = []
    while True:
        place = f"{name}, line {reader.line_num + 1}"
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            lines = f"{place} to line {reader.line_num}"
            yield Row(place, Damaged(lines, f"Its quotes do not pair up ({error})."))
            continue
        if not any(map(str.strip, cells)):
            continue
        if not header or cells == header:
            header = cells
        elif len(cells) < len(header) - header.count("") or any(cells[len(header) :]):
            reason = f"It has {len(cells)} cells under {len(header)} headings."
            yield Row(place, Damaged(place, reason))
        else:
            yield Row(place, dict(zip(header, cells, strict=False)))


def _lines(texts: Iterable[str]) -> Iterator[str]:
    begun: list[str] = []
    for text in texts:
        *whole, rest = text.split("\n")
        for line in whole:
            yield "".join([*begun, line, "\n"])
            begun = []
        begun.append(rest)
    yield "".join(begun)
