"""Which cells of a table hold a corpus's text."""

import re
import warnings
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

from workbench.chats.messages import texts_in
from workbench.core.errors import InputError, WorkbenchWarning
from workbench.text.rows import USUAL_COLUMNS, Row, has_usual_column, key_in, parquet_rows

_LABEL = re.compile(r"(?i)(^|_)(id|uuid|url|label)$")
_ROWS_TO_CHOOSE_BY = 32
_ABSENT = object()


def column_texts(path: Path, rows: Iterable[Row], column: str | None) -> Iterator[str]:
    """The text in each cell of `column`, or of each message in it. None picks the usual one."""
    rows = iter(rows)
    first_rows = list(islice(rows, _ROWS_TO_CHOOSE_BY))
    sample: dict[str, Any] = {}
    for _, row in first_rows:
        if isinstance(row, dict):
            sample |= {key: row[key] for key in row if sample.get(key) is None}
    names = _chosen(path, column, sample) if sample else []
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
            raise InputError(f"{place}, holds a {type(row).__name__}, not an object. Remove it.")
        if not cells:
            lacking, first_lacking = lacking + 1, first_lacking or place
        for cell in cells.values():
            yield from _texts(cell, place)
    if absent := [name for name in names if name not in found]:
        raise _no_column(path, absent[0], sample)
    if lacking:
        warnings.warn(
            f"Skipped {lacking:,} rows without {column or ', '.join(names) or 'text'}, "
            f"the first at {first_lacking}.",
            WorkbenchWarning,
            stacklevel=1,
        )


def narrow_parquet_rows(path: Path, column: str | None) -> Iterator[Row]:
    """With only the columns that are needed, since the others may hold images or vectors."""

    def needed(sample: dict[str, Any]) -> list[str]:
        keys = []
        for name in _chosen(path, column, sample):
            if not (key := key_in(sample, name) or key_in(sample, name.split(".")[0])):
                raise _no_column(path, name, sample)
            keys.append(key)
        return list(dict.fromkeys(keys))

    return parquet_rows(path, needed)


def _chosen(path: Path, column: str | None, sample: dict[str, Any]) -> list[str]:
    if column is None:
        return [_usual_column(path, sample)]
    return [column] if column in sample else [name.strip() for name in column.split(",")]


def _usual_column(path: Path, row: dict[str, Any]) -> str:
    usual = [key for name in USUAL_COLUMNS if (key := key_in(row, name))]
    textual = [key for key, cell in row.items() if isinstance(cell, str) and not _LABEL.search(key)]
    if usual or len(textual) == 1:
        return (usual or textual)[0]
    raise InputError(
        f"Cannot tell which column of {path} holds the text. "
        f"Give column= with one or more of: {', '.join(row):.300}."
    )


def _no_column(path: Path, column: str, row: dict[str, Any]) -> InputError:
    return InputError(
        f"{path} has no column {column!r}. Give column= with one of: {', '.join(row):.300}."
    )


def _cell(row: Any, name: str) -> Any:
    """`name` may reach into objects, as in `response.text`."""
    if not isinstance(row, dict):
        return _ABSENT
    if (key := key_in(row, name)) is not None:
        return row[key]
    outer, _, inner = name.partition(".")
    return _cell(_cell(row, outer), inner) if inner else _ABSENT


def _texts(cell: object, place: str) -> Iterator[str]:
    """A string, or the strings in a chat: contents, their text parts and tool calls' arguments."""
    for text in [cell] if isinstance(cell, str) else texts_in(cell):
        if not isinstance(text, str):
            raise InputError(
                f"{place}, holds a value of type {type(text).__name__} where text or chat "
                "messages should be. Give another column=."
            )
        yield text
