"""`workbench serve`"""

import signal
import sys
from typing import Annotated

import typer

from workbench.cli.output import print_aside
from workbench.core.errors import InputError

app = typer.Typer()


@app.command(context_settings={"ignore_unknown_options": True})
def serve(
    arguments: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[-- ARGS]",
            help="llama-server's own, such as -m model.gguf --port 8080. A --spec-type among them "
            "runs only the types that it lists.",
        ),
    ] = None,
    prepare: Annotated[
        bool, typer.Option("--prepare", help="Only build the server, and print its path.")
    ] = False,
    curve: Annotated[
        str | None, typer.Option(help="Draft by this verify curve, and not by its own timings.")
    ] = None,
) -> None:
    """Run llama-server with the adaptive drafter. The first run builds it."""
    from workbench.serve import build, command

    if prepare and (arguments or curve):
        raise InputError("--prepare only builds the server; give it nothing else.")
    held_to = None
    if curve is not None:
        from workbench.models.curve import VerifyCurve

        held_to = VerifyCurve.of(curve)
    if not build.built():
        # Exiting, unlike being killed, stops the compilers too.
        signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
        print_aside(
            "Building llama-server with adaptive. This takes some minutes, and is done once."
        )
    if prepare:
        print(build.prepare())
    else:
        command.become_server(arguments or [], held_to)
