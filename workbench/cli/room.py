"""`workbench room`"""

from pathlib import Path
from typing import Annotated

import typer

from workbench.cli import options
from workbench.cli.output import print_aside

app = typer.Typer()


@app.command()
def room(
    hand_ins: Annotated[
        list[Path], typer.Argument(metavar="FOLDER...", help="Folders, zips or hand-in files.")
    ],
    output: Annotated[Path, options.output_option("FILE", "Where it goes.")] = Path("room.html"),
) -> None:
    """Make one page of a workshop's hand-ins: predictions, results and machines."""
    from workbench.publish.workshop.room import write_room

    people, skipped = write_room(hand_ins, output, lambda why: print_aside(f"Skipped {why}"))
    print(f"Wrote {output}. People: {people}. Files skipped: {skipped}.")
