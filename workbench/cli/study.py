"""`workbench study`"""

import math
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from workbench.cli import options
from workbench.cli.output import print_aside, print_json, print_table
from workbench.core.errors import InputError, UnavailableError

app = typer.Typer()


@app.command()
def study(
    corpus: Annotated[
        str, typer.Argument(metavar="[CORPUS]", help=options.CORPUS_HELP)
    ] = "wikitext-103",
    output: Annotated[Path, options.output_option("DIR", "Where the results go.")] = Path("study"),
    text: Annotated[
        str | None,
        typer.Option("--text", help="What to replay; by default the corpus's held-out part."),
    ] = None,
    tokenizer: Annotated[
        str | None,
        typer.Option("--tokenizer", help="A hub name or a file; by default Qwen2.5's."),
    ] = None,
    sizes: Annotated[
        str, typer.Option("--sizes", metavar="MB[,MB]", help="Prefixes to build caches from.")
    ] = "25,50,100,200,541",
    repeats: Annotated[int, typer.Option("--repeats", min=1, max=1000)] = 3,
    with_model: Annotated[
        bool,
        typer.Option("--with-model", help="Also rerun the follow-up, and survey the machine."),
    ] = False,
    model: options.ModelName = None,
    estimate: Annotated[
        bool, typer.Option("--estimate", help="Say what it would take, and stop.")
    ] = False,
    column: options.Column = None,
    encoding: options.Encoding = None,
    reading: options.Reading = "text",
    as_json: options.Json = False,
) -> None:
    """Rerun the original study: every stage at five sizes of corpus. Run it again to resume."""
    import workbench as wb
    from workbench.core.store import user_path
    from workbench.study.ledger import original_inputs, study_costs
    from workbench.study.ledger.study import Study, compared_counts

    say = print_aside if as_json else partial(print, flush=True)
    sizes_mb, with_model = _sizes(sizes), with_model or model is not None
    costs = study_costs.estimate(
        corpus, sizes_mb, repeats, tokenizer=tokenizer, model=model, with_model=with_model
    )
    say(str(costs))
    if estimate:
        if as_json:
            print_json({"estimate": asdict(costs)})
        return
    say("Ctrl-C stops it, and the same command carries on.")

    try:
        # Token ids need no tokenizer.
        chosen = tokenizer or (None if corpus.endswith(".npy") else original_inputs.TOKENIZER)
        whole = wb.corpus(
            corpus, tokenizer=chosen, column=column, encoding=encoding, reading=reading
        )
    except UnavailableError as error:
        raise UnavailableError(
            f"{error} The study also runs on your own files: "
            "workbench study CORPUS --tokenizer FILE."
        ) from error
    if text is None:
        static, replayed = whole.static_part, whole.replay_part
    else:
        static, replayed = whole, wb.corpus(text, tokenizer=whole.tokenizer, reading=reading)
    folder = user_path(output)
    Study(
        folder,
        static,
        replayed,
        sizes_mb=sizes_mb,
        repeats=repeats,
        model=model and wb.model(model),
        with_model=with_model,
        say=say,
    ).run()

    run = wb.load_results(folder).runs[0]
    counts = compared_counts(run) if "stages" in run.tables else []
    if as_json:
        print_json({"estimate": asdict(costs), "tables": list(run.tables), "counts": counts})
        return
    print()
    print_table(counts)
    print(f"\nNext: workbench claims {output}, and workbench figures {output} -o figures.")


def _sizes(listed: str) -> list[float]:
    try:
        sizes = [float(size) for size in listed.split(",")]
        if all(0 <= size < math.inf for size in sizes):
            return sorted(set(sizes) - {0})
    except ValueError:
        pass
    raise InputError(f"--sizes takes megabytes with commas between, as in 25,50, not {listed!r}.")
