"""`workbench cache`"""

from typing import Annotated, Any

import typer

from workbench.cli import options
from workbench.cli.output import print_json

app = typer.Typer()
commands = typer.Typer(no_args_is_help=True, help="Build, check, convert and merge cache files.")
app.add_typer(commands, name="cache")

_FORMAT = typer.Option("--format", metavar="llama|constmap|native", help="The format to write.")

CacheFile = Annotated[str, typer.Argument(metavar="FILE", help="A cache of any format.")]
Output = Annotated[str, options.output_option("FILE", "The file to write.")]
Memory = Annotated[
    int | None,
    typer.Option("--memory", metavar="MB", help="Spill to disk beyond this.", show_default="512"),
]


@commands.command()
def build(
    corpus: Annotated[str, typer.Argument(help=options.CORPUS_HELP)],
    output: Output,
    format: Annotated[str, _FORMAT] = "llama",
    memory_mb: Memory = None,
    threads: Annotated[int | None, typer.Option(help="Cores to use.", show_default="all")] = None,
    tokenizer: options.TokenizerName = None,
    column: options.Column = None,
    encoding: options.Encoding = None,
    reading: options.Reading = "text",
    as_json: options.Json = False,
) -> None:
    """Build a static cache from a corpus."""
    import workbench as wb

    source = wb.corpus(
        corpus, tokenizer=tokenizer, column=column, encoding=encoding, reading=reading
    )
    cache = wb.build_cache(source, output, format=format, memory_mb=memory_mb, threads=threads)
    _print(cache.facts(), as_json)


@commands.command()
def info(
    file: CacheFile, tokenizer: options.TokenizerName = None, as_json: options.Json = False
) -> None:
    """Recognise a cache and check all of it; with --tokenizer, also that the two fit."""
    import workbench as wb

    cache = wb.open_cache(file)
    if tokenizer is not None:
        cache.require_tokenizer(wb.tokenizer(tokenizer))
    _print(cache.info(), as_json)


@commands.command()
def convert(
    file: CacheFile,
    output: Output,
    format: Annotated[str, _FORMAT],
    tokenizer: options.TokenizerName = None,
    as_json: options.Json = False,
) -> None:
    """Write a cache in another format. A native file records the --tokenizer named."""
    import workbench as wb

    _print(wb.convert_cache(file, output, format=format, tokenizer=tokenizer).facts(), as_json)


@commands.command()
def merge(
    files: Annotated[list[str], typer.Argument(metavar="FILE...", help="The caches to add up.")],
    output: Output,
    format: Annotated[str | None, _FORMAT] = None,
    memory_mb: Memory = None,
    as_json: options.Json = False,
) -> None:
    """Add up caches, as native if all are and else as llama. The output may be one of them."""
    import workbench as wb

    _print(wb.merge_caches(files, output, format=format, memory_mb=memory_mb).facts(), as_json)


def _print(facts: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print_json(facts)
        return
    for name, value in facts.items():
        shown = "unknown" if value is None else f"{value:,}" if isinstance(value, int) else value
        print(f"{name:<12} {shown}")
