"""The options of every command that reads a corpus. Each goes to `wb.corpus` under its name."""

from typing import Annotated, Literal

import typer

CORPUS_HELP = "stdlib, wikitext-103, wikitext-103-test, a file, a folder, or a .npy of token ids."
_PANEL = "Reading text"

Column = Annotated[
    str | None,
    typer.Option(
        "--column",
        help="The column of Parquet or JSON Lines that holds text or chat messages. "
        "Separate several with commas.",
        rich_help_panel=_PANEL,
    ),
]
Encoding = Annotated[
    str | None,
    typer.Option(
        "--encoding",
        help="The text's encoding, if it is not UTF-8, UTF-16 or Windows-1252.",
        rich_help_panel=_PANEL,
    ),
]
Reading = Annotated[
    Literal["text", "exact", "llama"],
    typer.Option(
        "--reading",
        help="text: the same result however it was saved. exact: keep bytes as they are, like "
        "llama.cpp's -bf FILE --no-escape. llama: like its -f, which drops the final newline "
        "and expands backslash escapes.",
        rich_help_panel=_PANEL,
    ),
]
