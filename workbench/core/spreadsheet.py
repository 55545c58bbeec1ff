"""Keeps a user's text from running as a formula when a frame is opened in a spreadsheet."""

import polars as pl

FORMULA_STARTS = r"=+\-@\t\r\n"


def inert(frame: pl.DataFrame) -> pl.DataFrame:
    """Text that a spreadsheet would run gets an apostrophe in front, unless it is a number."""
    cells = pl.col(pl.String)
    is_number = cells.str.contains(r"^[+-][0-9.]+$")
    escaped = cells.str.replace(f"^ *[{FORMULA_STARTS}]", "'$0")
    return frame.with_columns(pl.when(is_number).then(cells).otherwise(escaped))
