"""How the commands print."""

import json
import re
import sys
from typing import Any

import typer

from workbench.core.formats import number

# How the library's messages name an argument: `column=`, `reading="exact"` or `max_tokens`.
_ARGUMENT = re.compile(r'(?<!\S)(?:(\w+)=(?:"(\w+)")?|([a-z]+_\w+))(?=[.,;]?(?:\s|$))')


def with_flags(message: object, app: typer.Typer) -> str:
    """A message of the library's, with each argument that a command has spelled as its flag."""
    flags = _flags(typer.main.get_command(app))

    def spelled(found: re.Match[str]) -> str:
        flag = flags.get(found[1] or found[3])
        return f"{flag} {found[2] or ''}".rstrip() if flag else found[0]

    return _ARGUMENT.sub(spelled, str(message))


def _flags(command: Any) -> dict[str, str]:
    """By the name of the parameter behind each, which should be the library's own."""
    flags = {one.name: opt for one in command.params for opt in one.opts if opt.startswith("--")}
    for inner in getattr(command, "commands", {}).values():
        flags |= _flags(inner)
    return flags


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
