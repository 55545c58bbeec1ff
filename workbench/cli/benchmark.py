"""`workbench benchmark`"""

from typing import Annotated

import typer

from workbench.cli import options
from workbench.cli.output import print_aside, print_json, print_table
from workbench.core.errors import UnavailableError

app = typer.Typer()


@app.command()
def benchmark(
    corpus: Annotated[str, typer.Argument(help=options.CORPUS_HELP)] = "stdlib",
    text: Annotated[
        str | None, typer.Option(help="What to replay.", show_default="the held-out part")
    ] = None,
    ctx: options.Ctx = None,
    draft: options.Draft = 8,
    repeats: Annotated[int, typer.Option(min=1, help="Rounds; every arm runs in each.")] = 3,
    llama: Annotated[bool, typer.Option(help="Race llama.cpp's tools if on PATH.")] = True,
    build: Annotated[bool, typer.Option(help="Race llama-lookup-create too.")] = True,
    with_headroom: Annotated[
        bool,
        typer.Option(
            "--headroom/--no-headroom",
            help="Add memory latency and, with valgrind, the work in a step.",
        ),
    ] = False,
    tokenizer: options.TokenizerName = None,
    model: options.ModelName = None,
    as_json: options.Json = False,
) -> None:
    """Race tuned and the cache builder against precheck and against llama.cpp's own tools."""
    import workbench as wb
    from workbench.core.binding import build_record
    from workbench.core.provenance import MEASURED_DRAFTING, ran_on
    from workbench.study.benchmark import static_and_replayed
    from workbench.study.headroom import headroom
    from workbench.study.programs import llama_build
    from workbench.study.race import Race, model_for_tools, ratios
    from workbench.study.replay import Replay

    vocabulary = wb.model(model).tokenizer if model and not tokenizer else tokenizer
    given = wb.corpus(corpus, tokenizer=vocabulary)
    own_text = None if text is None else wb.corpus(text, tokenizer=given.tokenizer)
    whole, played = static_and_replayed(given, own_text)
    replay, gguf = Replay.of(played, ctx, draft), None
    try:
        gguf = model_for_tools(replay, model) if llama else None
    except UnavailableError as reason:
        print_aside(f"Not racing llama.cpp: {reason}.")
    raced = Race(whole, replay, gguf, build).run(repeats)
    tables = {"ratios": ratios(raced).to_dicts()}
    if with_headroom:
        tables |= headroom(whole, replay)

    machine, rival = wb.machine(), llama_build() if gguf else None
    origin = {"device": MEASURED_DRAFTING.device, "engine": MEASURED_DRAFTING.engine}
    if as_json:
        about = {"machine": machine, "build": build_record(), "llama_cpp": rival}
        print_json(about | origin | tables | {"runs": raced.to_dicts()})
        return
    print(f"Measured here: {machine['label']}." + (f" llama.cpp {rival}." if rival else ""))
    print(f"The stages ran {ran_on(origin)}.")
    print(f"{played.name} against {whole.name}; ctx {replay.ctx}, draft {draft}, {repeats} rounds.")
    for rows in filter(None, tables.values()):
        print()
        print_table(rows)
