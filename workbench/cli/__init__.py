"""The `workbench` command. Each module here with an `app` adds its commands to it."""

import pkgutil
import re
import sys
import warnings
from importlib import import_module

import typer

from workbench.core.errors import WorkbenchError

# The library's messages name its arguments, as in `column=` or `reading="exact"`.
_ARGUMENT = re.compile(r'(?<= )(column|encoding|reading)=(?:"(\w+)"|(?=[\s.,]|$))')


def _application() -> typer.Typer:
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)

    @app.callback()
    def workbench() -> None:
        """Explore n-gram speculative decoding. `workbench lab` opens the notebooks."""

    for module in pkgutil.iter_modules(__path__):
        if commands := getattr(import_module(f"{__name__}.{module.name}"), "app", None):
            app.add_typer(commands)
    return app


def _with_flags(message: object) -> str:
    return _ARGUMENT.sub(lambda found: f"--{found[1]} {found[2] or ''}".rstrip(), str(message))


def main() -> None:
    warnings.formatwarning = lambda message, *_, **__: f"warning: {_with_flags(message)}\n"
    try:
        _application()(prog_name="workbench")
    except (WorkbenchError, OSError) as error:
        print(f"error: {_with_flags(error)}", file=sys.stderr)
        sys.exit(2)
    except MemoryError:
        print("error: Out of memory; free some or use less input.", file=sys.stderr)
        sys.exit(2)
