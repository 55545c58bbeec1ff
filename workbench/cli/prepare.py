"""`workbench prepare`"""

from dataclasses import asdict
from typing import Annotated

import typer

from workbench.cli import options
from workbench.cli.output import print_json
from workbench.core.errors import InputError, UnavailableError

app = typer.Typer()


@app.command()
def prepare(
    corpus: Annotated[
        list[str] | None, typer.Option(help="Another corpus to fetch and count; may be repeated.")
    ] = None,
    model: options.ModelName = None,
    no_model: Annotated[bool, typer.Option("--no-model", help="Fetch and run no model.")] = False,
    as_json: options.Json = False,
) -> None:
    """Fetch, build and check everything, so that a workshop needs no network."""
    from workbench.publish.workshop import readiness

    if model and no_model:
        raise InputError("Give either --model or --no-model.")
    checks = []
    for check in readiness.prepare(corpora=corpus or [], model=model, with_model=not no_model):
        checks.append(check)
        if not as_json:
            print(f"{check.status:8} {check.step:11} {check.detail}", flush=True)
    failed = [check.step for check in checks if check.status == readiness.FAILED]
    if as_json:
        print_json({"ready": not failed, "checks": list(map(asdict, checks))})
    if failed:
        raise UnavailableError(
            f"Not ready: put right what failed ({', '.join(failed)}), and rerun."
        )
    if not as_json:
        print("\nReady, with or without a network. Start with `workbench lab`.")
