"""The text in the rows of JSON Lines and Parquet files."""

import json
import re
import warnings
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

from workbench.chats import chats
from workbench.core.errors import InputError, WorkbenchWarning

JSON_NAME = re.compile(r"(?i)\.(?:(?P<lines>jsonl|ndjson|jsonlines)|json)(\.gz|\.bz2|\.xz)?$")
USUAL_COLUMNS = ("text", "messages", "conversations", "conversation", "content")

MOST_IN_A_ROW = 200_000_000  # characters

_LABEL = re.compile(r"(?i)(^|_)(id|uuid|url|label)$")
_PARQUET_BATCH_ROWS = 2048
_ROWS_TO_CHOOSE_BY = 32
# Also comment lines, and the fences of a Markdown code block.
_BETWEEN_ROWS = re.compile(r"(?:[\s,\[\]\x1e\x1a\0]+|(?://|#|```).*\n)*+")
_BETWEEN_LOGGED_ROWS = re.compile(r"(?:[\s,\[\]]+|[^{].*\n)*+")

# A row's place in its file, such as "line 7", and the row.
Row = tuple[str, Any]


def json_rows(
    path: Path | str, texts: Iterable[str], *, among_logs: bool = False, go_on: bool = False
) -> Iterator[Row]:
    """The values of a JSON Lines file. They may also be indented, or be the items of an array.

    With `among_logs`, lines that open no object are skipped. With `go_on`, a damaged row comes
    as a `LeftOut`, and reading resumes at the next line that opens an object.
    """
    between = _BETWEEN_LOGGED_ROWS if among_logs else _BETWEEN_ROWS
    parse = json.JSONDecoder(strict=False).raw_decode
    buffer, line, wanted = "", 1, 0
    for text in chain(texts, [None]):
        buffer += "\n" if text is None else text
        if text is not None and len(buffer) < wanted:
            continue
        at = counted = 0
        while (at := _skip(between, buffer, at)) < len(buffer):
            line += buffer.count("\n", counted, at)
            counted = at
            try:
                row, at = parse(buffer, at)
            except (ValueError, RecursionError) as error:
                if text is not None and _may_be_incomplete(error):
                    break
                cause = f"is not JSON ({getattr(error, 'msg', error)}): {buffer[at : at + 40]!r}."
                if not go_on:
                    remedy = "Repair or remove that line."
                    raise InputError(f"{path}, line {line}, {cause} {remedy}") from None
                if (following := buffer.find("\n{", at)) < 0 and text is not None:
                    break
                lost = buffer[at : following if following >= 0 else None].rstrip().count("\n")
                lines = f"lines {line} to {line + lost}" if lost else f"line {line}"
                row = chats.LeftOut(f"{path}, {lines}", f"It {cause}")
                at = following if following >= 0 else len(buffer)
            yield f"line {line}", row
        line += buffer.count("\n", counted, at)
        buffer = buffer[at:]
        if len(buffer) > MOST_IN_A_ROW:
            raise InputError(
                f"{path}, line {line}, opens a row of over {MOST_IN_A_ROW:,} characters, the most "
                "for one. Split it, or give the text as a plain file."
            )
        # Doubling keeps a row of any length from being parsed more than a few times.
        wanted = min(2 * len(buffer), MOST_IN_A_ROW + 1)


def _skip(between: re.Pattern[str], buffer: str, at: int) -> int:
    return skipped.end() if (skipped := between.match(buffer, at)) else at


def _may_be_incomplete(error: Exception) -> bool:
    return isinstance(error, json.JSONDecodeError) and (
        error.msg.startswith("Unterminated") or error.doc.find("\n", error.pos) < 0
    )


def parquet_rows(path: Path, column: str | None) -> Iterator[Row]:
    """The rows of a Parquet file, with only the columns that `column` needs, or all for "*"."""
    import polars as pl

    try:
        table = pl.scan_parquet(path, glob=False)
        schema = table.collect_schema()
        sample = {
            name: "" if kind == pl.String or kind.is_nested() else 0
            for name, kind in schema.items()
        }
        names = list(sample) if column == "*" else _wanted(column, sample)
        names = names or [_usual_column(path, sample)]
        roots = [_key(sample, name) or _key(sample, name.split(".")[0]) for name in names]
        if None in roots:
            raise _no_column(path, column, list(schema))
        batches = table.select(list(dict.fromkeys(roots))).collect_batches(
            chunk_size=_PARQUET_BATCH_ROWS
        )
        rows = chain.from_iterable(batch.iter_rows(named=True) for batch in batches)
        for number, row in enumerate(rows, 1):
            yield f"row {number}", row
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"{path} is not a whole Parquet file ({cause}). Get it again.") from error


def row_texts(path: Path, rows: Iterable[Row], column: str | None) -> Iterator[str]:
    """Each cell of `column`, and each message in it, as one or more whole lines."""
    rows = iter(rows)
    first_rows = list(islice(rows, _ROWS_TO_CHOOSE_BY))
    sample: dict[str, Any] = {}
    for _, row in first_rows:
        if isinstance(row, dict):
            sample |= {key: row[key] for key in row if sample.get(key) is None}
    names = _wanted(column, sample) or ([_usual_column(path, sample)] if sample else [])
    found: set[str] = set()
    lacking, first_lacking = 0, ""
    for place, row in chain(first_rows, rows):
        if isinstance(row, dict):
            cells = {name: cell for name in names if (cell := _cell(row, name)) is not _ABSENT}
            found.update(cells)
            if column is None and not cells and has_usual_column(row):
                cells = {"": row[_usual_column(path, row)]}
        elif isinstance(row, str | None):
            cells = {"": row}
        else:
            raise InputError(f"{path}, {place}, holds {row!r:.40}, not an object. Remove it.")
        if not cells:
            lacking, first_lacking = lacking + 1, first_lacking or place
        for cell in cells.values():
            for text in filter(None, _texts(cell, path, place)):
                yield text if text.endswith(("\n", "\r")) else text + "\n"
    if sample and (absent := [name for name in names if name not in found]):
        raise _no_column(path, absent[0], list(sample))
    if lacking:
        warnings.warn(
            f"{path}: skipped {lacking:,} rows without {', '.join(names) or 'text'}, "
            f"the first at {first_lacking}.",
            WorkbenchWarning,
            stacklevel=1,
        )


def has_usual_column(row: object) -> bool:
    return isinstance(row, dict) and any(_key(row, name) for name in USUAL_COLUMNS)


_ABSENT = object()


def _wanted(column: str | None, row: dict[str, Any]) -> list[str]:
    if column is None:
        return []
    return [column] if column in row else [name.strip() for name in column.split(",")]


def _usual_column(path: Path, row: dict[str, Any]) -> str:
    usual = [key for name in USUAL_COLUMNS if (key := _key(row, name))]
    textual = [
        key for key, value in row.items() if isinstance(value, str) and not _LABEL.search(key)
    ]
    if usual or len(textual) == 1:
        return (usual or textual)[0]
    raise InputError(
        f"Cannot tell which column of {path} holds the text. "
        f"Give --column with one or more of: {', '.join(row):.300}. In Python it is column=."
    )


def _no_column(path: Path, column: str | None, columns: list[str]) -> InputError:
    return InputError(
        f"{path} has no column {column!r}. Give --column with one of: {', '.join(columns):.300}."
        " In Python it is column=."
    )


def _key(row: dict[str, Any], name: str) -> str | None:
    if name in row:
        return name
    return next((key for key in row if key.strip().casefold() == name.casefold()), None)


def _cell(row: Any, name: str) -> Any:
    """`name` may reach into objects, as in `response.text`."""
    if not isinstance(row, dict):
        return _ABSENT
    if (key := _key(row, name)) is not None:
        return row[key]
    outer, _, inner = name.partition(".")
    return _cell(_cell(row, outer), inner) if inner else _ABSENT


def _texts(cell: object, path: Path, place: str) -> tuple[str, ...]:
    """A string, or the strings in a chat: contents, their text parts and tool calls' arguments."""
    if isinstance(cell, str):
        return (cell,)
    found = chats.texts_in(cell)
    if unread := [one for one in found if not isinstance(one, str)]:
        raise InputError(
            f"{path}, {place}, holds {unread[0]!r:.40} where text or chat messages should "
            "be. Give another --column."
        )
    return tuple(map(str, found))
