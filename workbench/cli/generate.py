"""`workbench generate`"""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from workbench.cli import options
from workbench.cli.output import print_aside, print_json
from workbench.core.errors import InputError

app = typer.Typer()


@app.command()
def generate(
    prompt: Annotated[str | None, typer.Option(help="What to ask the model.")] = None,
    prompt_file: Annotated[Path | None, typer.Option(help="A file that holds the prompt.")] = None,
    drafter: Annotated[
        str,
        typer.Option(
            help="adaptive, none, ngram-cache or one of its stages, ngram-simple, ngram-map-k, "
            "ngram-map-k4v, ngram-mod, prompt-lookup, suffix, sam, or a comma list of "
            "llama-server's types."
        ),
    ] = "adaptive",
    setting: Annotated[
        list[str] | None, typer.Option("--set", help="A drafter's setting, such as draft=3.")
    ] = None,
    static: Annotated[
        Path | None, typer.Option(help="A static cache for ngram-cache or adaptive.")
    ] = None,
    max_tokens: int = 256,
    begun: Annotated[str, typer.Option(help="The start of the answer.")] = "",
    chat: Annotated[bool, typer.Option(help="Use the model's chat template.")] = True,
    pinned: Annotated[bool, typer.Option("--pinned", help="Hold to the plain output.")] = False,
    check: Annotated[bool, typer.Option("--check", help="Compare with the plain output.")] = False,
    ctx: int | None = None,
    model: options.ModelName = None,
    threads: options.Threads = None,
    gpu_layers: options.GpuLayers = None,
    engine: options.EngineName = None,
    temperature: options.Temperature = 0,
    top_k: options.TopK = None,
    top_p: options.TopP = None,
    min_p: options.MinP = None,
    seed: options.Seed = None,
    as_json: options.Json = False,
) -> None:
    """Generate with speculation, and time it by part."""
    import workbench as wb
    from workbench.chats.log_files import read_prompt
    from workbench.core.store import user_path

    if (prompt is None) == (prompt_file is None):
        raise InputError("Give either --prompt or --prompt-file.")
    settings = dict(map(_setting, setting or []))
    if static:
        settings["static"] = static
    result = wb.generate(
        read_prompt(user_path(prompt_file)) if prompt_file else prompt or "",
        drafter=wb.drafter(drafter, **settings),
        model=model,
        max_tokens=max_tokens,
        begun=begun,
        chat=chat,
        pinned=pinned,
        check=check,
        ctx=ctx,
        threads=threads,
        gpu_layers=gpu_layers,
        engine=engine,
        temperature=temperature or 0,
        top_k=top_k,
        top_p=top_p,
        min_p=min_p,
        seed=seed,
    )
    if as_json:
        print_json(result.to_dict())
        return
    print(result.text)
    print_aside(f"\n{result!r}")
    if check and not result.divergence:
        print_aside("It is the same as plain decoding.")


def _setting(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        raise InputError(f"--set takes name=value, such as draft=3, not {text!r}.")
    try:
        return name.replace("-", "_"), json.loads(value)
    except ValueError:
        return name.replace("-", "_"), value
