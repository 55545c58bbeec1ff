"""`workbench lab`"""

import os
import sys
from typing import Annotated

import typer

from workbench.cli.output import print_aside

app = typer.Typer()


@app.command(context_settings={"ignore_unknown_options": True})
def lab(
    arguments: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[DIR] [JUPYTERLAB OPTIONS]",
            help="A folder to copy the notebooks to, then options such as --no-browser.",
        ),
    ] = None,
) -> None:
    """Open JupyterLab on the first notebook. An edited notebook is never overwritten."""
    from workbench.cli.notebook_copies import lab_command, notebook_folder

    extra = list(arguments or [])
    folder, edited = notebook_folder(extra.pop(0) if extra and extra[0][:1] != "-" else None)
    print_aside(f"The notebooks are in {folder}")
    for name in edited:
        print_aside(f"Kept your {name}; rename it to get a fresh copy.")
    # Replacing this process leaves Ctrl-C and the terminal to JupyterLab.
    os.execv(sys.executable, lab_command(folder, extra))
