"""workbench benchmark"""

import sys
from typing import TYPE_CHECKING, Annotated, Any

import typer

from workbench.cli.common import Ctx, Json, ModelName, TokenizerName, print_json, print_table
from workbench.cli.corpus_options import CORPUS_HELP

if TYPE_CHECKING:
    from pathlib import Path

    from workbench.corpora.corpora import Corpus
    from workbench.study.race import Race

app = typer.Typer()


@app.command()
def benchmark(
    corpus: Annotated[str, typer.Argument(help=CORPUS_HELP)] = "stdlib",
    text: Annotated[
        str | None, typer.Option(help="What to replay.", show_default="the held-out part")
    ] = None,
    ctx: Ctx = None,
    draft: Annotated[int, typer.Option(help="The longest draft.")] = 8,
    repeats: Annotated[int, typer.Option(min=1, help="Rounds; every arm runs in each.")] = 3,
    llama: Annotated[bool, typer.Option(help="Race llama.cpp's tools if on PATH.")] = True,
    build: Annotated[bool, typer.Option(help="Race llama-lookup-create too.")] = True,
    headroom: Annotated[
        bool, typer.Option(help="Add memory latency and, with valgrind, the work in a step.")
    ] = False,
    tokenizer: TokenizerName = None,
    model: ModelName = None,
    as_json: Json = False,
) -> None:
    """Race tuned and the cache builder against precheck and against llama.cpp's own tools."""
    import workbench as wb
    from workbench.core.binding import build_record
    from workbench.core.provenance import DRAFTING, ran_on
    from workbench.drafting.timed_replay import fitted_ctx, playable_ids
    from workbench.study.benchmark import static_and_replayed
    from workbench.study.programs import llama_build
    from workbench.study.race import Race, ratios

    vocabulary = wb.model(model).tokenizer if model and not tokenizer else tokenizer
    whole, played = static_and_replayed(wb.corpus(corpus, tokenizer=vocabulary), text)
    ctx = fitted_ctx(played) if ctx is None else ctx
    playable_ids(played, ctx)
    tools = llama_build() if llama else None
    gguf = _model_for_tools(tools, model, played, ctx) if llama else None
    race = Race(whole, played, ctx, draft, gguf, build)
    raced = race.run(repeats)
    tables = {"ratios": ratios(raced).to_dicts()} | (_headroom(race) if headroom else {})

    machine, rival = wb.machine(), tools if gguf else None
    if as_json:
        about = {"machine": machine, "build": build_record(), "llama_cpp": rival}
        print_json(about | DRAFTING | tables | {"runs": raced.to_dicts()})
        return
    print(f"Measured here: {machine['label']}." + (f" llama.cpp {rival}." if rival else ""))
    print(f"The stages ran {ran_on(DRAFTING)}.")
    print(f"{played.name} against {whole.name}; ctx {ctx}, draft {draft}, {repeats} rounds.")
    for rows in filter(None, tables.values()):
        print()
        print_table(rows)


def _model_for_tools(
    tools: str | None, model: str | None, played: "Corpus", ctx: int
) -> "Path | None":
    import workbench as wb

    if not tools:
        reason = "llama-lookup-stats and llama-lookup-create are not on PATH"
    elif played.tokenizer is None or played.tokenizer.is_stand_in:
        reason = "its tools need text and a model's tokenizer"
    elif ctx % 256:
        reason = "its tools round ctx up to a multiple of 256"
    elif (chosen := wb.model(model)).tokenizer.fingerprint != played.tokenizer.fingerprint:
        reason = "its tools need a --model that has this tokenizer"
    else:
        return chosen.path
    print(f"Not racing llama.cpp: {reason}.", file=sys.stderr)
    return None


def _headroom(race: "Race") -> dict[str, list[dict[str, Any]]]:
    from workbench.study.headroom import memory_latency, work_per_step

    work = work_per_step(race.corpus, race.text, race.ctx, race.draft)
    return {"latency": memory_latency(), "simulated_per_step": work}
