"""`workbench report`"""

from pathlib import Path
from typing import Annotated, Any

import typer

from workbench.cli import options
from workbench.cli.output import print_json, print_table
from workbench.core.formats import number, percent
from workbench.core.settings import quick_mode

app = typer.Typer()


@app.command()
def report(
    output: Annotated[Path, options.output_option("DIR", "Where it goes.")] = Path("report"),
    quick: options.Quick = False,
    corpus: Annotated[str, typer.Option("--corpus", help=options.CORPUS_HELP)] = "stdlib",
    tokenizer: options.TokenizerName = None,
    model: options.ModelName = None,
    tokens_per_s: Annotated[
        float | None,
        typer.Option("--tokens-per-s", help="Your model's speed, in place of timing one."),
    ] = None,
    engine: options.EngineName = None,
    label: Annotated[
        str | None,
        typer.Option("--label", metavar="NAME", help="Names this run where several are pooled."),
    ] = None,
    column: options.Column = None,
    encoding: options.Encoding = None,
    reading: options.Reading = "text",
    as_json: options.Json = False,
) -> None:
    """Measure followers, stages and the Amdahl share, and write them up as one HTML page."""
    import workbench as wb
    from workbench.core.store import user_path
    from workbench.models import engines
    from workbench.publish.report import PAGE, write_report

    chosen = None if model is None else engines.describe(model, engine)
    vocabulary = tokenizer or (chosen.tokenizer if chosen else None)
    opened = wb.corpus(
        corpus, tokenizer=vocabulary, column=column, encoding=encoding, reading=reading
    )
    folder = user_path(output)
    with quick_mode(quick):
        summary = write_report(
            folder, opened, model=chosen, tokens_per_s=tokens_per_s, engine=engine, label=label
        )
    if as_json:
        print_json(summary)
        return
    _print_summary(summary)
    print(f"Wrote {output / PAGE} and {output / 'results.json'}.")


def _print_summary(summary: dict[str, Any]) -> None:
    followers, amdahl = summary["followers"], summary["amdahl"]
    largest = max(row["static_mb"] for row in summary["stages"])
    shares = {row["stage"]: 100 * row["share"] for row in amdahl["stages"]}
    real = {row["stage"]: 100 * row["share"] for row in amdahl["real"]}
    print(f"Measured on {summary['machine']['label']}.")
    print(
        f"{percent(followers['single_share'])} of the {followers['ngrams']:,} 2-grams in "
        f"{largest:g} MB of {followers['corpus']} have a single follower.\n"
    )
    print_table(
        [
            {name: row[name] for name in ("stage", "us_per_drafted", "load_ms")}
            | ({"% of real generation": real.get(row["stage"])} if real else {})
            | {"% estimated from replay": shares.get(row["stage"])}
            for row in summary["stages"]
            if row["static_mb"] == largest
        ]
    )
    if amdahl["missing"]:
        print(f"\nNo Amdahl share. {amdahl['missing']}")
    else:
        speed = f"{number(amdahl['tokens_per_s'])} tokens a second"
        origin = ", ".join(filter(None, [amdahl["source"], amdahl["ran_on"]]))
        print(f"\nThe share is for {amdahl['model']} at {speed} ({origin}).")
    if amdahl["caveat"]:
        print(f"{amdahl['caveat']} Name your own with --model.")
