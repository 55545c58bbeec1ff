"""Frames as CSV files that load back with the same types, and that no spreadsheet will run."""

import csv
import io
import json

import polars as pl

from workbench.core.errors import InputError
from workbench.core.spreadsheet import FORMULA_STARTS

# A spreadsheet takes a cell that starts like this for a formula, unless an apostrophe leads it.
# A leading apostrophe gets a second one, so that removing one always gives the text back.
_NEEDS_APOSTROPHE = f"^( *[{FORMULA_STARTS}]|')"

_TYPES: dict[str, type[pl.DataType]] = {
    "integer": pl.Int64,
    "number": pl.Float64,
    "boolean": pl.Boolean,
    "text": pl.String,
    "json": pl.String,
}
_TRUTHS = {"true": True, "false": False}
_EXPECTED = {"integer": "a whole number", "number": "a number like 1.5", "boolean": "true or false"}


def column_types(frame: pl.DataFrame) -> dict[str, str]:
    return {name: _type_name(name, dtype) for name, dtype in frame.schema.items()}


def _type_name(column: str, dtype: pl.DataType) -> str:
    if dtype.is_integer():
        return "integer"
    if dtype.is_float() or dtype == pl.Null:
        return "number"
    if dtype == pl.Boolean:
        return "boolean"
    if dtype in (pl.Object, pl.Binary, pl.Duration):
        raise InputError(f"Column {column!r} holds {dtype} values; make it numbers or text first.")
    return "json" if dtype.is_nested() else "text"


def flattened(frame: pl.DataFrame) -> pl.DataFrame:
    """The frame with only the types of `column_types`. Lists and structs become JSON text."""
    columns = []
    for name, kind in column_types(frame).items():
        column = frame[name]
        if kind == "json":
            texts = [json.dumps(v, ensure_ascii=False, default=str) for v in column.to_list()]
            column = pl.Series(name, texts, pl.String)
        columns.append(column.cast(_TYPES[kind]))
    return pl.DataFrame(columns)


def to_csv(frame: pl.DataFrame) -> bytes:
    flat = flattened(frame)
    names = pl.Series(flat.columns, dtype=pl.String).str.replace(_NEEDS_APOSTROPHE, "'$0")
    flat = flat.with_columns(pl.col(pl.String).str.replace(_NEEDS_APOSTROPHE, "'$0"))
    flat.columns = names.to_list()
    return flat.write_csv().encode()


def from_csv(content: bytes, types: dict[str, str]) -> pl.DataFrame:
    frame = pl.read_csv(content, infer_schema=False)
    frame.columns = [name.removeprefix("'") for name in frame.columns]
    return _typed(frame, types)


def from_edited(content: bytes, types: dict[str, str]) -> pl.DataFrame:
    """A table that somebody saved again. Raises ValueError with what is at fault.

    polars would fill a short line with nulls, and read a blank line as a row of them.
    """
    try:
        reader = csv.reader(io.StringIO(content.decode("utf-8-sig"), newline=""))
        lines = [(reader.line_num, row) for row in reader if any(row)]
    except UnicodeDecodeError:
        raise ValueError("it is not in UTF-8") from None
    except csv.Error as error:
        raise ValueError(f"line {reader.line_num}: {error}") from None
    first = lines.pop(0)[1] if lines else []
    names = [name.removeprefix("'") for name in first]
    for name in types:
        if names.count(name) != 1:
            raise ValueError(f"its first line must name {name} once, with commas between the names")
    for line, row in lines:
        if len(row) != len(names):
            raise ValueError(f"line {line} has {len(row)} cells for {len(names)} columns")
    cells = {name: [row[names.index(name)] or None for _, row in lines] for name in types}
    return _typed(pl.DataFrame(cells, dict.fromkeys(types, pl.String)), types)


def _typed(frame: pl.DataFrame, types: dict[str, str]) -> pl.DataFrame:
    columns = []
    for name, kind in types.items():
        cells = frame[name].str.strip_prefix("'")
        if kind == "json":
            columns.append(pl.Series(name, [json.loads(cell) for cell in cells], strict=False))
            continue
        if kind == "boolean":
            column = cells.str.to_lowercase().replace_strict(_TRUTHS, default=None)
        else:
            column = cells.cast(_TYPES[kind], strict=False)
        if len(unread := (column.is_null() & cells.is_not_null()).arg_true()):
            row = unread[0]
            raise ValueError(f"row {row + 1}: {name} is {cells[row]!r:.40}, not {_EXPECTED[kind]}")
        columns.append(column.cast(_TYPES[kind]))
    return pl.DataFrame(columns)
