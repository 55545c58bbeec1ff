"""The options that several commands take."""

from typing import Annotated, Any, Literal

import typer

Json = Annotated[bool, typer.Option("--json", help="Print one JSON value and nothing else.")]
Quick = Annotated[bool, typer.Option("--quick", help="Less input and fewer repeats.")]
Ctx = Annotated[
    int | None, typer.Option(help="Tokens in a chunk.", show_default="4096, or all of a short text")
]
TokenizerName = Annotated[
    str | None,
    typer.Option("--tokenizer", help="A hub name, a tokenizer.json or a GGUF file."),
]
ModelName = Annotated[
    str | None,
    typer.Option(
        "--model", help="A GGUF, an MLX folder, owner/repo/file.gguf, an Ollama or a hub name."
    ),
]
EngineName = Annotated[
    str | None,
    typer.Option(
        "--engine",
        help="llama-cpp, mlx or llama-server. The default is the first installed one that reads "
        "the model.",
    ),
]
Temperature = Annotated[float | None, typer.Option(help="0 is greedy; llama-server's own is 0.8.")]
Seed = Annotated[int | None, typer.Option(help="Makes sampling repeatable.")]
TopK = Annotated[int | None, typer.Option(help="Sample among this many tokens; 0 is all.")]
TopP = Annotated[float | None, typer.Option(help="Sample among tokens that add up to this.")]
MinP = Annotated[float | None, typer.Option(help="Drop tokens under this share of the best.")]
Threads = Annotated[int | None, typer.Option(help="The default is one for each fast core.")]
GpuLayers = Annotated[int | None, typer.Option(help="The default is all, if there is a GPU.")]
Draft = Annotated[int, typer.Option(help="The longest draft.")]
ResultFolders = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[RESULTS]...",
        help="Folders of results, which are pooled. The default is the project's recorded run.",
    ),
]

# These go to `wb.corpus` under their own names.
CORPUS_HELP = "stdlib, wikitext-103, wikitext-103-test, a file, a folder, or a .npy of token ids."
_PANEL = "Reading text"

Column = Annotated[
    str | None,
    typer.Option(
        help="The column of Parquet or JSON Lines that holds text or chat messages. "
        "Separate several with commas.",
        rich_help_panel=_PANEL,
    ),
]
Encoding = Annotated[
    str | None,
    typer.Option(
        help="The text's encoding, if it is not UTF-8, UTF-16 or Windows-1252.",
        rich_help_panel=_PANEL,
    ),
]
Reading = Annotated[
    Literal["text", "exact", "llama"],
    typer.Option(
        help="text: the same result however it was saved. exact: keep bytes as they are, like "
        "llama.cpp's -bf FILE --no-escape. llama: like its -f, which drops the final newline "
        "and expands backslash escapes.",
        rich_help_panel=_PANEL,
    ),
]


def output_option(metavar: str, help: str) -> Any:
    return typer.Option("-o", "--output", metavar=metavar, help=help)
