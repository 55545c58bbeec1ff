"""`workbench figures`"""

from pathlib import Path
from typing import Annotated, Literal

import typer

from workbench.cli import options
from workbench.cli.output import print_json

app = typer.Typer()


@app.command()
def figures(
    output: Annotated[Path, options.output_option("DIR", "Where the figures go.")],
    results: options.ResultFolders = None,
    source: Annotated[
        Literal["both", "measured", "published"],
        typer.Option("--source", help="Whose numbers to draw."),
    ] = "both",
    only: Annotated[
        str | None, typer.Option("--only", metavar="NAME[,NAME]", help="Just these figures.")
    ] = None,
    every: Annotated[
        bool, typer.Option("--all", help="Beside a post's own figures, all that its tables allow.")
    ] = False,
    width: Annotated[int, typer.Option("--width", help="In pixels; 360 suits a phone.")] = 720,
    as_json: options.Json = False,
) -> None:
    """Draw the figures that wb.save_figure left in a folder, or else those of its results."""
    from workbench.core.store import user_path
    from workbench.publish.export import write_exhibits
    from workbench.publish.redraw import exhibits_in

    names = None if only is None else [name.strip() for name in only.split(",")]
    folders, target = [user_path(folder) for folder in results or []], user_path(output)
    exhibits = exhibits_in(folders, target, source=source, names=names, every=every)
    written = write_exhibits(exhibits, target, width)
    if as_json:
        words = [{"name": e.name, "caption": e.caption, "alt": e.alt} for e in exhibits]
        print_json({"figures": words, "files": [path.name for path in written]})
    else:
        print(f"Wrote {len(written)} files to {output}: {', '.join(e.name for e in exhibits)}.")
