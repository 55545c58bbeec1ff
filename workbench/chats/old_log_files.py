"""A log's rows, whether its file is JSON, CSV, Parquet or a zip, within the limit on size."""

import csv
import io
import re
import warnings
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from workbench.chats import chats
from workbench.chats.chats import Chat, LeftOut
from workbench.core.errors import InputError
from workbench.text import decoding, tables
from workbench.text.tables import Row

MOST_IN_A_FILE = 200_000_000  # characters, unpacked

_PACKED = r"(\.gz|\.bz2|\.xz)?$"
TABLE_NAME = re.compile(rf"(?i)\.(jsonl?|ndjson|jsonlines|traj|(?P<csv>[ct]sv)){_PACKED}")
_OTHER_DATA = re.compile(rf"(?i)\.(ya?ml|toml|xml|html?|ipynb){_PACKED}")
_JSON_START = re.compile(r'[\s\[]*\{\s*"')


def stem(path: Path) -> str:
    return Path(re.sub(_PACKED, "", path.name, count=1)).stem


def opening(path: Path, encoding: str | None = None) -> str:
    """The start of a file's text. Whatever is wrong with the file shows when it is read."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return next(filter(None, decoding.decoded(path, encoding)), "")
    except InputError:
        return ""


def prompt_text(path: Path) -> str:
    text = "".join(_decoded(path, chats.MOST_CHARACTERS, "prompt"))
    if not text.strip():
        raise InputError(f"{path} is empty; put a prompt in it.")
    return text


def is_parquet(path: Path, start: bytes) -> bool:
    return start.startswith(b"PAR1\x15") or (start[:4] == b"PAR1" and path.suffix == ".parquet")


def rows_in(
    path: Path,
    encoding: str | None = None,
    most: int | None = MOST_IN_A_FILE,
    sniffing: bool = False,
) -> Iterator[Row] | None:
    """Each row with its file and line, or None for plain text."""
    start = decoding.first_block(path)
    if start.startswith(b"PK\x03\x04"):
        return _zip_rows(path, most)
    named, text = TABLE_NAME.search(path.name), opening(path, encoding)
    texts = _decoded(path, most, encoding=encoding)
    if is_parquet(path, start):
        rows = tables.parquet_rows(path, "*")
    elif not start:
        return None
    elif (named and named["csv"]) or (not named and _delimiter(text, least=2)):
        rows = _csv_rows(path, texts, _delimiter(text, least=1) or ",")
    elif named or (_JSON_START.match(text) and (sniffing or _is_json(path, encoding))):
        rows = tables.json_rows(path.name, texts, go_on=True)
    elif _OTHER_DATA.search(path.name):
        raise InputError(
            f"{path} holds structured data that is no log we know. To use all of it as one "
            "prompt, end its name with .txt."
        )
    else:
        return None
    return ((f"{path.name}, {line}", row) for line, row in rows)


def objects_in(path: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    rows = tables.json_rows(path, _decoded(path, MOST_IN_A_FILE), go_on=True)
    return ((line, row) for line, row in rows if isinstance(row, dict))


def _decoded(
    path: Path, most: int | None, what: str = "log", encoding: str | None = None
) -> Iterator[str]:
    try:
        yield from _within(path, decoding.decoded(path, encoding), most, what)
    except decoding.DecodingError as error:
        if most is None:  # A corpus has options that can help.
            raise
        raise InputError(f"{error.cause} Save it as UTF-8.") from None


def _within(path: Path, texts: Iterable[str], most: int | None, what: str) -> Iterator[str]:
    length = 0
    for text in texts:
        if most and (length := length + len(text)) > most:
            raise InputError(
                f"{path} holds over {most:,} characters, the most for one {what}. Give a part of "
                "it. If it is a corpus, it belongs with --static."
            )
        yield text


def _is_json(path: Path, encoding: str | None) -> bool:
    """A prompt may open with an object too, but then goes on in words."""
    texts = _decoded(path, MOST_IN_A_FILE, encoding=encoding)
    rows = [row for _, row in islice(tables.json_rows(path, texts, go_on=True), 2)]
    is_chat = isinstance(chats.read_chat(rows[0], ""), Chat)
    return is_chat or not any(isinstance(row, LeftOut) for row in rows)


def _zip_rows(path: Path, most: int | None) -> Iterator[Row]:
    """llama-server zips a file for each chat, and ChatGPT its conversations among other files."""
    try:
        with zipfile.ZipFile(path) as archive:
            names = [name for name in archive.namelist() if Path(name).name[:1] not in "."]
            ours = [name for name in names if re.search(r"(?i)\.(jsonl?|traj)$", name)]
            ours = [n for n in ours if re.search(r"(^|/)conversations[-\d]*\.json$", n)] or ours
            if not ours:
                raise InputError(f"{path} holds no JSON, only {', '.join(names):.200}.")
            if most and sum(archive.getinfo(name).file_size for name in ours) > most:
                raise InputError(f"{path} unpacks to over {most:,} bytes. Give a part of it.")
            for name in ours:
                with io.TextIOWrapper(archive.open(name), "utf-8-sig") as file:
                    texts = iter(lambda: file.read(decoding.BLOCK_BYTES), "")
                    for line, row in tables.json_rows(f"{path.name}/{name}", texts, go_on=True):
                        yield f"{path.name}/{name}, {line}", row
    except (zipfile.BadZipFile, zlib.error, EOFError, UnicodeError, RuntimeError, OSError) as error:
        raise InputError(f"{path} cannot be unpacked ({error}). Get it again.") from error


def _delimiter(text: str, least: int) -> str | None:
    """The one that cuts the first line into `least` or more columns that we know."""
    header = re.sub(r"^\s*(sep=.\n)?", "", text[:4096]).partition("\n")[0].casefold()
    known = {*chats.MESSAGES, *chats.PROMPTS, *chats.ANSWERS, "turns"}
    counts = {mark: sum(n.strip(' "') in known for n in header.split(mark)) for mark in ",;\t|"}
    best = max(counts, key=lambda mark: (counts[mark], header.count(mark)))
    return best if counts[best] >= least else None


def _csv_rows(path: Path, texts: Iterable[str], delimiter: str) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), chats.MOST_CHARACTERS))
    reader = csv.reader(_lines(texts), delimiter=delimiter, skipinitialspace=True, strict=True)
    header: list[str] = []
    while True:
        line = f"line {reader.line_num + 1}"
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            place = f"{path.name}, {line} to line {reader.line_num}"
            yield line, LeftOut(place, f"Its quotes do not pair up ({error}).")
            continue
        if not any(map(str.strip, cells)) or (not header and cells[0].startswith("sep=")):
            continue
        if not header or cells == header:
            header = cells
        elif len(cells) < len(header) - header.count("") or any(cells[len(header) :]):
            reason = f"It has {len(cells)} cells under {len(header)} headings."
            yield line, LeftOut(f"{path.name}, {line}", reason)
        else:
            yield line, dict(zip(header, cells, strict=False))


def _lines(texts: Iterable[str]) -> Iterator[str]:
    begun: list[str] = []
    for text in texts:
        *whole, rest = text.split("\n")
        for line in whole:
            yield "".join([*begun, line, "\n"])
            begun = []
        begun.append(rest)
    yield "".join(begun)
