"""`workbench figures`"""

from pathlib import Path
from typing import Annotated, Literal

import typer

from workbench.cli import options
from workbench.cli.output import print_aside, print_json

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
    width: Annotated[int, typer.Option("--width", help="In pixels; 360 suits a phone.")] = 720,
    as_json: options.Json = False,
) -> None:
    """Draw every figure from saved results, and any that wb.save_figure left among them."""
    from workbench.publish.redraw import export_figures

    names = None if only is None else [name.strip() for name in only.split(",")]
    exhibits, written = export_figures(
        results or [], output, source=source, names=names, width=width, say=print_aside
    )
    if as_json:
        words = [{"name": e.name, "caption": e.caption, "alt": e.alt} for e in exhibits]
        print_json({"figures": words, "files": [path.name for path in written]})
    else:
        print(f"Wrote {len(written)} files to {output}: {', '.join(e.name for e in exhibits)}.")
