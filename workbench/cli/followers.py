"""`workbench followers`"""

from typing import Annotated

import typer

from workbench.cli import options
from workbench.cli.output import print_json, print_table

app = typer.Typer()

_COUNTS = ("ngrams", "pairs", "single_follower", "max_followers")


@app.command()
def followers(
    source: Annotated[
        str, typer.Argument(metavar="CORPUS|CACHE", help=f"A cache file, {options.CORPUS_HELP}")
    ],
    n: Annotated[int, typer.Option("-n", "--n", help="Tokens in an n-gram, 1 to 4.")] = 2,
    tokenizer: options.TokenizerName = None,
    column: options.Column = None,
    encoding: options.Encoding = None,
    reading: options.Reading = "text",
    as_json: options.Json = False,
) -> None:
    """Count how many different tokens follow each 2-gram."""
    from workbench.drafting.caches.cache import Cache
    from workbench.study import followers as measure
    from workbench.text import tokenizers

    opened = measure.corpus_or_cache(
        source, tokenizer=tokenizer, column=column, encoding=encoding, reading=reading
    )
    if isinstance(opened, Cache) and tokenizer is not None:
        opened.require_tokenizer(tokenizers.tokenizer(tokenizer))
    counts = measure.followers(opened, n=n)
    # An empty cache has no distribution to summarise.
    summary = next(measure.summarise_followers(counts).iter_rows(named=True), {})
    totals = {name: summary.get(name, 0) for name in _COUNTS}
    if as_json:
        about = {name: summary.get(name) for name in ("single_share", "n", "corpus", "tokenizer")}
        print_json(totals | about | {"histogram": counts["followers", "ngrams"].to_dicts()})
        return
    print_table([totals])
    if summary:
        made_by = f", tokenised by {summary['tokenizer']}" if summary["tokenizer"] else ""
        share = f"{summary['single_share']:.1%} of the n-grams have a single follower"
        print(f"\n{share} ({summary['corpus']}{made_by}).")
