"""How the commands print."""

import json
import sys
from typing import Any

from workbench.core.formats import number


def print_aside(line: str) -> None:
    """For what is no part of the result, and so must stay out of a pipe."""
    print(line, file=sys.stderr, flush=True)


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2, allow_nan=False))


def print_table(rows: list[dict[str, Any]]) -> None:
    """Aligned columns, with numbers on the right."""
    if not rows:
        return
    lines = [list(rows[0]), *([_cell(value) for value in row.values()] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    aligns = ["<" if isinstance(value, str) else ">" for value in rows[0].values()]
    for line in lines:
        cells = zip(line, aligns, widths, strict=True)
        print("  ".join(f"{cell:{align}{width}}" for cell, align, width in cells).rstrip())


def _cell(value: object) -> str:
    if value is None or (isinstance(value, int | float) and not isinstance(value, bool)):
        return number(value)
    return str(value)
