"""The `workbench` command. Each module here with an `app` adds its commands to it."""

import pkgutil
import sys
import warnings
from importlib import import_module

import typer

from workbench.cli.output import with_flags
from workbench.core.errors import WorkbenchError


def _application() -> typer.Typer:
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)

    @app.callback()
    def workbench() -> None:
        """Explore n-gram speculative decoding. `workbench lab` opens the notebooks."""

    for module in pkgutil.iter_modules(__path__):
        if commands := getattr(import_module(f"{__name__}.{module.name}"), "app", None):
            app.add_typer(commands)
    return app


def main() -> None:
    app = _application()
    warnings.formatwarning = lambda message, *_, **__: f"warning: {with_flags(message, app)}\n"
    try:
        app(prog_name="workbench")
    except (WorkbenchError, OSError) as error:
        print(f"error: {with_flags(error, app)}", file=sys.stderr)
        sys.exit(2)
    except MemoryError:
        print("error: Out of memory; free some or use less input.", file=sys.stderr)
        sys.exit(2)
