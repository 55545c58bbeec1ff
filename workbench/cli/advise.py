"""`workbench advise`"""

from pathlib import Path
from typing import Annotated, Any

import typer

from workbench.cli import options
from workbench.cli.output import print_json, print_table
from workbench.core.errors import InputError
from workbench.core.settings import quick_mode

app = typer.Typer()

_SHOWN = 5
_STATES = {"isolated": "", "shared": " (warm)", "server": " (in a server)"}


@app.command()
def advise(
    server: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[-- llama-server ARGS...]",
            help="The command that you run today. It is the baseline, and comes back with only "
            "its speculation changed.",
        ),
    ] = None,
    workload: Annotated[
        list[str] | None,
        typer.Option(
            help="code-editing, copying, extraction, summary, multi-turn, free-chat, or a file or "
            "folder of prompts, chat logs or exports. Repeat it for several."
        ),
    ] = None,
    verify: Annotated[
        bool | None,
        typer.Option(
            "--verify/--no-verify",
            help="Run the leaders for real, thoroughly or not at all.",
            show_default="briefly, for a server's command or a head",
        ),
    ] = None,
    draft_models: Annotated[
        list[Path] | None,
        typer.Option("--draft-model", help="A draft model or a head, besides those found."),
    ] = None,
    drafter: Annotated[list[str] | None, typer.Option(help="Try only these drafters.")] = None,
    static: Annotated[Path | None, typer.Option(help="The static cache to judge.")] = None,
    corpus: Annotated[str | None, typer.Option(help="Or a corpus to build it from.")] = None,
    no_static: Annotated[bool, typer.Option("--no-static", help="Judge no cache.")] = False,
    state: Annotated[str, typer.Option(help="shared also tries warm drafters.")] = "isolated",
    max_tokens: Annotated[int | None, typer.Option(help="Tokens for each answer.")] = None,
    max_prompts: Annotated[int | None, typer.Option(help="Prompts for each workload.")] = None,
    repeats: Annotated[int | None, typer.Option(help="Of each real run.")] = None,
    curve: Annotated[
        str | None,
        typer.Option(
            help="In place of timing the model: a published curve, such as m2-ultra-7b; "
            "llama-bench's JSON; or milliseconds a pass, as 10,12,13,15 or 1:12.8,2:15.1,4:18.3."
        ),
    ] = None,
    every_setting: Annotated[bool, typer.Option("--all", help="List every setting.")] = False,
    model: options.ModelName = None,
    engine: options.EngineName = None,
    tokenizer: options.TokenizerName = None,
    temperature: options.Temperature = None,
    top_k: options.TopK = None,
    top_p: options.TopP = None,
    min_p: options.MinP = None,
    seed: options.Seed = None,
    threads: options.Threads = None,
    gpu_layers: options.GpuLayers = None,
    quick: options.Quick = False,
    as_json: options.Json = False,
) -> None:
    """Give the llama-server command that you run today, and get it back faster."""
    import workbench as wb
    from workbench.models.engines import describe
    from workbench.models.server.command import ServerCommand

    if bool(static) + bool(corpus) + no_static > 1:
        raise InputError("Give only one of --static, --corpus and --no-static.")
    # A command in quotes is one word.
    line = server[0] if server and len(server) == 1 else server or None
    with quick_mode(quick):
        judged: dict[str, Any] = {"static": static} if static or no_static else {}
        if corpus:
            own = tokenizer or (ServerCommand.of(line).model() if line else describe(model, engine))
            judged["static"] = wb.corpus(corpus, tokenizer=own)
        advice = wb.advise(
            workload or None,
            server=line,
            model=model,
            draft_models=draft_models or (),
            drafters=drafter or None,
            verify=verify,
            state=state,
            curve=curve,
            max_tokens=max_tokens,
            max_prompts=max_prompts,
            repeats=repeats,
            threads=threads,
            gpu_layers=gpu_layers,
            engine=engine,
            tokenizer=tokenizer,
            temperature=temperature,
            top_k=top_k,
            top_p=top_p,
            min_p=min_p,
            seed=seed,
            **judged,
        )
    if as_json:
        print_json(advice.to_rows(every_setting=every_setting))
        return
    print(f"{advice!r}\n")
    if static or corpus:
        print(f"{advice.static_verdict}\n")
    if every_setting:
        rows = advice.ranking.to_dicts()
    else:
        ranked = enumerate(advice.overall.to_dicts())
        rows = [
            row
            for at, row in ranked
            if at < _SHOWN or row["recommended"] or row["checked_forecast"]
        ]
    print_table([_printed(row, advice.runs is not None) for row in rows])


def _printed(row: dict[str, Any], verified: bool) -> dict[str, Any]:
    # Without --all, each drafter has one row, as a server plays it.
    state = _STATES[row["state"]] if "workload" in row or row["state"] == "shared" else ""
    shown = {"workload": row["workload"]} if "workload" in row else {}
    shown |= {"drafter": row["drafter"] + state, "predicted": row["predicted_speedup"]}
    if row["wait_speedup"] is not None:
        shown["whole wait"] = row["wait_speedup"]
    if verified:
        shown |= {"sample": row["checked_forecast"], "measured": row["measured_speedup"]}
    accepted = round(100 * row["accepted"] / row["drafted"]) if row["drafted"] else None
    return shown | {"accepted %": accepted, "settings": row["settings"]}
