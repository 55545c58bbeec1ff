"""`workbench advise`"""

from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import typer

from workbench.cli import options
from workbench.cli.output import print_json, print_table
from workbench.core.errors import InputError
from workbench.core.settings import quick_mode

app = typer.Typer()

_SHOWN = 3
_STATES = {"isolated": "", "shared": " (warm)", "server": " (in a server)"}


@app.command()
def advise(
    workload: Annotated[
        list[str] | None,
        typer.Option(
            help="code-editing, copying, extraction, summary, multi-turn, free-chat, or a file or "
            "folder of prompts, chat logs or exports. Repeat it for several."
        ),
    ] = None,
    verify: Annotated[bool, typer.Option("--verify", help="Run the leaders for real.")] = False,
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
    """Say whether speculation pays on this machine, and with what settings."""
    import workbench as wb
    from workbench.models.engines import describe

    if bool(static) + bool(corpus) + no_static > 1:
        raise InputError("Give only one of --static, --corpus and --no-static.")
    with quick_mode(quick):
        judged: dict[str, Any] = {"static": static} if static or no_static else {}
        if corpus:
            judged["static"] = wb.corpus(corpus, tokenizer=tokenizer or describe(model, engine))
        advice = wb.advise(
            workload or None,
            model=model,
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
    rows = advice.ranking.to_dicts() if every_setting else _leading(advice.best.to_dicts())
    print_table([_printed(row, verify) for row in rows])


def _leading(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The few best for each workload, and whatever was measured or recommended."""
    places: Counter[str] = Counter()
    kept = []
    for row in rows:
        places[row["workload"]] += 1
        if places[row["workload"]] <= _SHOWN or row["recommended"] or row["measured_speedup"]:
            kept.append(row)
    return kept


def _printed(row: dict[str, Any], verified: bool) -> dict[str, Any]:
    acceptance = row["acceptance"]
    return {
        "workload": row["workload"],
        "requests": row["requests"],
        "drafter": row["drafter"] + _STATES[row["state"]],
        "predicted": row["predicted_speedup"],
        **({"measured": row["measured_speedup"]} if verified else {}),
        "tokens/s": row["predicted_tokens_per_s"],
        "accepted %": None if acceptance is None else round(100 * acceptance),
        "steps drafted %": round(100 * row["drafting_step_share"]),
        "tokens/step": row["tokens_per_step"],
        "settings": row["settings"],
    }
