"""`workbench replay`"""

import warnings
from functools import partial
from typing import Annotated, Any

import typer

from workbench.cli import options
from workbench.cli.output import print_json, print_table
from workbench.core.errors import InputError, WorkbenchWarning

app = typer.Typer()

_SHOWN = ["stage", "steps", "drafted", "accepted", "us_per_drafted", "merge_ms", "load_ms"]


@app.command()
def replay(
    text: Annotated[str, typer.Argument(metavar="CORPUS", help=options.CORPUS_HELP)],
    corpus: Annotated[
        str | None, typer.Option(help="Build the static cache from this corpus.")
    ] = None,
    static: Annotated[str | None, typer.Option(help="A static cache, of any format.")] = None,
    dynamic: Annotated[str | None, typer.Option(help="A dynamic cache to start from.")] = None,
    stage: Annotated[str, typer.Option(help="A name, several with commas, or all.")] = "tuned",
    ctx: options.Ctx = None,
    draft: options.Draft = 8,
    repeats: Annotated[int, typer.Option(help="Runs of each stage; the median is shown.")] = 3,
    tokenizer: options.TokenizerName = None,
    column: options.Column = None,
    encoding: options.Encoding = None,
    reading: options.Reading = "text",
    as_json: options.Json = False,
) -> None:
    """Time the drafter on a text that stands in for a model's output."""
    import workbench as wb
    from workbench.core.provenance import ran_on
    from workbench.core.statistics import medians
    from workbench.drafting.stages import stage_names
    from workbench.study.replay import SPLIT_CORPORA, Replay

    if corpus is not None and static is not None:
        raise InputError("--corpus and --static both name the static cache; give one of them.")
    stages = stage_names(stage)
    opened = partial(
        wb.corpus, tokenizer=tokenizer, column=column, encoding=encoding, reading=reading
    )
    played = opened(text).replay_part if text in SPLIT_CORPORA else opened(text)
    ctx = Replay.of(played, ctx, draft).ctx  # Refuses a short text before a long build.
    cache: Any = static
    if corpus is not None:
        source = opened(corpus).static_part if corpus in SPLIT_CORPORA else opened(corpus)
        if source.content_hash == played.content_hash:
            message = "The static cache is built from the replayed text, which flatters acceptance."
            warnings.warn(message, WorkbenchWarning, stacklevel=1)
        cache = wb.build_cache(source)
    runs = wb.replay(
        played, static=cache, dynamic=dynamic, stages=stages, ctx=ctx, draft=draft, repeats=repeats
    )
    summary = medians(runs)
    if as_json:
        print_json(summary.to_dicts())
    else:
        made_by = f", tokenised by {played.tokenizer.name}" if played.tokenizer else ""
        print(f"{played.name}{made_by}. Measured here {ran_on(runs)}, median of {repeats}.")
        print_table(summary.select(*_SHOWN, "cache_bytes").to_dicts())
