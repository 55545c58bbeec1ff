"""`workbench room`"""

import sys
from pathlib import Path
from typing import Annotated

import typer

from workbench.cli import options

app = typer.Typer()


@app.command()
def room(
    hand_ins: Annotated[
        list[Path], typer.Argument(metavar="FOLDER...", help="Folders, zips or hand-in files.")
    ],
    output: Annotated[Path, options.output_option("FILE", "Where the page goes.")] = Path(
        "room.html"
    ),
) -> None:
    """Make one page of a workshop's hand-ins: predictions, results and machines."""
    from workbench.core.errors import InputError
    from workbench.core.store import make_way, user_path, write_file
    from workbench.publish.pages import render
    from workbench.publish.workshop.hand_ins import Pile
    from workbench.publish.workshop.room import QUESTIONS, attendees, overview

    mark = b"<title>The room: predictions and results</title>"
    pile = Pile([user_path(path) for path in hand_ins])
    pile.files = {name: data for name, data in pile.files.items() if mark not in data[:400]}
    people = attendees(pile)
    skipped = [f"{file}: {why}".encode(errors="replace").decode() for file, why in pile.skipped]
    for line in skipped:
        print("Skipped", "".join(filter(str.isprintable, line)), file=sys.stderr)
    if not people:
        raise InputError(
            "Found no hand-in. Name the folder that holds the hand-in-NAME.json files."
        )
    page = render(
        "room.html",
        people=people,
        questions=QUESTIONS,
        overview=overview,
        skipped=skipped,
    )
    make_way(output, lambda path: mark in path.read_bytes()[:400])
    write_file(user_path(output), page.encode())
    print(f"Wrote {output}. Hand-ins: {len(people)}. Skipped: {len(skipped)}.")
