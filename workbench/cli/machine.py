"""`workbench machine`"""

import textwrap
from typing import TYPE_CHECKING, Annotated

import typer

from workbench.cli import options
from workbench.cli.output import print_json

if TYPE_CHECKING:
    from workbench.hardware.survey import Survey

app = typer.Typer()

_INTERRUPTED = 130


@app.command()
def machine(
    model: options.ModelName = None,
    quick: options.Quick = False,
    parts: Annotated[
        str | None, typer.Option(help="Only these, such as bandwidth,threads,fits.")
    ] = None,
    corpus: Annotated[
        str, typer.Option(help="The text that cache costs are measured on.")
    ] = "stdlib",
    output: Annotated[
        str | None, options.output_option("DIR", "Also save every table in this folder.")
    ] = None,
    as_json: options.Json = False,
    cpu_only: Annotated[bool, typer.Option("--cpu-only", help="Leave a GPU unused.")] = False,
) -> None:
    """Measure what sets this machine's tokens per second, and what fits in its memory."""
    from workbench.hardware.survey import checked_parts, survey_machine
    from workbench.results.folders import save_results

    wanted = None if parts is None else checked_parts(part.strip() for part in parts.split(","))
    survey = survey_machine(model, quick=quick, parts=wanted, corpus=corpus, cpu_only=cpu_only)
    if as_json:
        print_json(survey.to_dict())
    else:
        _print_verdicts(survey, wanted)
    if output:
        save_results(output, survey.tables(), model=survey.model)
    if survey.interrupted:
        raise typer.Exit(_INTERRUPTED)


def _print_verdicts(survey: "Survey", wanted: list[str] | None) -> None:
    print(survey.machine["label"] + (f"; {survey.model.name}" if survey.model else ""))
    print("Measured here, unless marked as estimated.\n")
    for part, measured, verdict in survey.table("verdicts").rows():
        if measured or wanted is None or part in wanted:
            print(textwrap.fill(f"{part:14}{verdict}", 100, subsequent_indent=" " * 14))
    if survey.server_command:
        print(f"\nFor one request at a time:\n{survey.server_command}")
