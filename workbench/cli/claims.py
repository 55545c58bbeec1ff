"""`workbench claims`"""

import shutil
import textwrap
from collections import Counter
from collections.abc import Iterable
from functools import partial
from typing import Annotated, Any

import typer

from workbench.cli import options
from workbench.cli.output import print_json

app = typer.Typer()

_RUNS_IN_FULL = 4

EveryRun = Annotated[bool, typer.Option("--all", help="Every run in full, however many.")]


@app.command()
def claims(
    results: options.ResultFolders = None,
    every_run: EveryRun = False,
    as_json: options.Json = False,
) -> None:
    """Set each published claim against saved results, and give a verdict."""
    import workbench as wb

    ledger = wb.claims(wb.load_results(*results or []))
    if as_json:
        print_json(ledger.to_dicts())
        return
    width = min(shutil.get_terminal_size().columns, 110)
    if (runs := ledger["run"].n_unique()) > _RUNS_IN_FULL and not every_run:
        for (source, claim), rows in ledger.group_by("source", "claim", maintain_order=True):
            print(textwrap.fill(f"{claim} ({source})", width), f"\n    {_tally(rows['verdict'])}")
        print(f"\nThese are the verdicts of {runs} runs. --all prints each run's values.")
        return
    for (run,), judged in ledger.group_by("run", maintain_order=True):
        machine = judged["machine"][0]
        print(f"Measured on {machine}" if run == machine else f"Measured on {machine} ({run})")
        for (source,), section in judged.group_by("source", maintain_order=True):
            print(f"\n{source}")
            for row in section.iter_rows(named=True):
                _print_claim(row, width)
        print(f"\n{_tally(judged['verdict'])}.\n")


def _print_claim(row: dict[str, Any], width: int) -> None:
    indent = " " * 21
    wrapped = partial(textwrap.fill, width=width, initial_indent=indent, subsequent_indent=indent)
    print(wrapped(row["claim"], initial_indent=f"  {row['verdict']:<19}"))
    print(wrapped(" ".join(filter(None, [row["finding"], row["note"]]))))
    rule = row["criterion"] if row["finding"] else ""
    print(wrapped(f"{rule} Claimed by {row['claimed_by']}.".lstrip()))


def _tally(verdicts: Iterable[str]) -> str:
    return ", ".join(f"{count} {verdict}" for verdict, count in Counter(verdicts).most_common())
