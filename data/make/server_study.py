"""Does advice come true in llama-server? `python -m data.make.server_study FOLDER MODEL ...`

Each call gets advice for one model and temperature on some prompts, and then sweeps the advised
line and its rivals on others. What it measures is added to FOLDER, request by request, so it can be
stopped, and run again for more. The benchmark is then written from all that FOLDER holds.
"""

import argparse
import json
import re
import time
import tomllib
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

import polars as pl

import workbench as wb
from data.make.figures_page import as_toml
from workbench.chats.transcript import Transcript
from workbench.core.formats import percent
from workbench.core.host.describe import machine
from workbench.models.server.command import ServerCommand
from workbench.results.folders import RECORDED
from workbench.speculation.advisor import decision, heads
from workbench.speculation.advisor.advice import Advice
from workbench.speculation.advisor.ranking import geometric_means
from workbench.speculation.advisor.verification import bench_for
from workbench.speculation.drafters.heads import HeadSetting
from workbench.speculation.drafters.setting import SERVE, Setting
from workbench.speculation.runs import simulate
from workbench.speculation.runs.recording import request_for
from workbench.speculation.runs.served import held

PROMPTS = tomllib.loads(Path(__file__).with_name("server_study_prompts.toml").read_text("utf-8"))
OUTPUT = RECORDED / "benchmarks" / "35-server.toml"
CASE, CONTROL = ["model", "temperature"], "control"
METHOD = """
The advisor is given a llama-server command, SmolLM2 135M as a draft model, and short prompts of
four kinds. Its line, its best forecasts of other types, the draft model at its defaults and
`workbench serve` then run in {engine} on other prompts of those kinds, by the server's clock. The
servers take turns at every request. One with no speculation writes each answer freely, and is the
control; the others are held to that answer. An error compares a setting's real speed-up with the
forecast for the same answers, made with the advice's curve and costs. The targets: 5% at the
median and 12% at worst, at most three in four high, and advice within 3% of the best and never
under 0.98×."""


def without_serve(advice: Advice) -> decision.Decision:
    """What a user is told who has not built `workbench serve`."""
    return decision.choose(advice._means, advice.forecast, in_server=True, built=False)


def arms_of(advice: Advice, rivals: int) -> list[Setting]:
    """The verdicts' settings, the best of the leading types, and what a user gets unadvised."""
    forecast = advice.forecast
    served = advice.overall.drop_nulls("server_flags").filter(pl.col("drafted") > 0)
    with_draft = pl.col("drafter").str.contains("draft-")
    rows = pl.concat([served.filter(~with_draft).head(rivals), served.filter(with_draft).head(1)])
    chosen = advice.decision.row, without_serve(advice).row
    found = [forecast.setting(row) for row in (*chosen, *rows.to_dicts()) if row]
    alone = [one for one in forecast.settings if isinstance(one, HeadSetting) and not one.partner]
    stock = [one for one in alone if (one.settings["n_max"], one.settings["p_min"]) == (3, 0)]
    ours = [one for one in forecast.settings if one.name == SERVE and advice.setup.patched]
    return list(dict.fromkeys([*found, *stock, *ours]))


def sweep(advice: Advice, arms: list[Setting], tokens: int) -> Iterator[list[dict]]:
    """The rows for one request after another."""
    forecast = advice.forecast
    bench, none = bench_for(advice.setup, forecast.baseline), forecast.baseline
    model, done, ctx = bench.session.model, list[Transcript](), 512
    kinds = [[(kind, text) for text in texts] for kind, texts in PROMPTS["score"].items()]
    with ExitStack() as stack:
        free = stack.enter_context(bench.serve(none, ctx, 100))
        servers = [(arm, stack.enter_context(bench.serve(arm, ctx, 100))) for arm in (none, *arms)]
        for kind, text in chain(*zip(*kinds, strict=True)):
            request = request_for(model, model.chat_prompt(text), tokens)
            written = bench.ask(free, request)
            answered = replace(request, answer=written.tokens, workload=kind)
            done.append(held(answered, model.tokenizer))
            servers = servers[1:] + servers[:1]
            real = {arm: bench.ask(server, done[-1]) for arm, server in servers}
            target = heads.with_guesses(forecast.target, arms, done[-1:], bench)
            scores = simulate.score(done, [*real], target).filter(request=len(done) - 1)
            times = [one.ms for one in real.values()], scores["predicted_ms"]
            rows = [*zip((arm.label for arm in real), *times, strict=True)]
            count = len(done[-1].answer) - 1
            rows.append((CONTROL, written.ms * count / (written.generated - 1), None))
            yield [
                {"kind": kind, "tokens": count, "arm": arm, "ms": ms, "predicted_ms": predicted}
                for arm, ms, predicted in rows
            ]


def measure(options: argparse.Namespace) -> None:
    began = time.monotonic()
    line = [options.program, "-m", options.model, "-c", "2048", "--temp", str(options.temperature)]
    name = ServerCommand.of(line).model().name.removesuffix("-Instruct-Q8_0")
    # A second temperature, or a second sweep, needs no second curve.
    curve = options.folder / f"{name}.curve.json"
    advice = wb.advise(
        PROMPTS["choose"],
        server=line,
        draft_models=options.draft_model,
        curve=curve if curve.exists() else None,
        max_tokens=options.tokens,
        max_prompts=options.prompts,
        static=None,
    )
    curve.write_text(advice.curve.to_json())
    print(advice, geometric_means(advice.ranking).head(3)["drafter", "settings"], sep="\n")
    print(f"Advised after {time.monotonic() - began:.0f} s.", flush=True)
    row = advice.decision.row
    advised = row["label"] if advice.command not in (None, line) else "none"
    about = {"model": name, "temperature": options.temperature, "advised": advised}
    stock = without_serve(advice)
    about["stock"] = stock.row["label"] if stock.outcome == decision.ON else "none"
    about |= {"chosen": row["label"], "promised": row["predicted_speedup"]}
    about |= {"engine": advice.curve.provenance.engine, "outcome": advice.decision.outcome}
    with (options.folder / f"{name} at {options.temperature}.jsonl").open("w") as file:
        requests = sweep(advice, arms_of(advice, options.rivals), options.tokens)
        for rows in islice(requests, options.requests):
            print(*(json.dumps(about | one) for one in rows), sep="\n", file=file, flush=True)


def speedups(rows: pl.DataFrame) -> pl.DataFrame:
    """For each case and arm, the geometric mean over the kinds of prompt, as in a verdict."""
    times = pl.col("ms", "predicted_ms")
    kinds = rows.group_by(*CASE, "kind", "arm", maintain_order=True).agg(
        times.sum(), pl.col("tokens").sum(), requests=pl.len()
    )
    plain = times.filter(pl.col("arm") == "none").first().over(*CASE, "kind")
    kinds = kinds.with_columns((plain / times).log())
    arms = kinds.group_by(*CASE, "arm", maintain_order=True).agg(
        pl.col("requests", "tokens").sum(),
        real=pl.col("ms").mean().exp(),
        forecast=pl.col("predicted_ms").mean().exp(),
    )
    about = rows.select(*CASE, "advised", "stock", "chosen", "promised", "outcome").unique()
    return arms.join(about, CASE).with_columns(error=pl.col("forecast") / pl.col("real") - 1)


def _errors(arms: pl.DataFrame) -> list[str]:
    errors = arms.filter(~pl.col("arm").is_in(["none", CONTROL]))["error"]
    sizes = f"{percent(errors.abs().median())}, {percent(errors.abs().max())}"
    return [sizes, f"{(errors > 0).sum()} of {len(errors)}"]


def _case(arms: pl.DataFrame) -> list[str]:
    first, real = arms.row(0, named=True), dict(arms["arm", "real"].rows())
    control, ran = real.pop(CONTROL), real[first["advised"]]
    best_stock = max(speedup for arm, speedup in real.items() if not arm.startswith(SERVE))
    return [
        f"{first['model']}, {first['temperature']:g}",
        f"{first['requests']}, {first['tokens']:,}",
        *_errors(arms),
        f"{first['outcome']}: {re.sub(r' [a-z_]+=.*', '', first['chosen'])}",
        f"{first['promised']:.2f}×, {real[first['chosen']]:.2f}×",
        percent(1 - ran / max(real.values())),
        percent(1 - real[first["stock"]] / best_stock),
        f"{control:.2f}×",
    ]


def benchmark(folder: Path) -> str:
    rows = pl.concat(
        [pl.read_ndjson(path) for path in sorted(folder.glob("*.jsonl"))], how="vertical_relaxed"
    )
    arms = speedups(rows)
    print(arms.select(*CASE, "arm", "forecast", "real", "error"))
    header = ["Model, temperature", "Prompts, tokens", "Error: median, worst", "Forecasts too high"]
    header += ["Verdict", "Its figure, and the real one", "Advice behind the best"]
    header += ["The same, without `serve`", "Control"]
    table = [_case(part) for part in arms.partition_by(CASE, maintain_order=True)]
    fields = {
        "title": "Advice in llama-server",
        "machine": machine()["label"],
        "command": "python -m data.make.server_study FOLDER MODEL --draft-model FILE",
        "method": " ".join(METHOD.format(engine=rows["engine"][0]).split()),
        "table": [header, *table, ["All", "", *_errors(arms), *[""] * 5]],
    }
    return as_toml(fields)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m data.make.server_study", description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("model", nargs="?", help="Leave it out to write the benchmark only.")
    parser.add_argument("--draft-model", default=())
    parser.add_argument("--program", default="llama-server")
    parser.add_argument("--temperature", type=float, default=0.0)
    parser.add_argument("--tokens", type=int, default=64)
    parser.add_argument("--prompts", type=int, default=3, help="Of each kind, for the advice.")
    parser.add_argument("--rivals", type=int, default=2)
    parser.add_argument("--requests", type=int, help="Of the sweep, with the kinds in turn.")
    parser.add_argument("-o", "--output", type=Path, default=OUTPUT)
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    with pl.Config(tbl_rows=-1, tbl_cols=-1, tbl_width_chars=200, fmt_str_lengths=120):
        if options.model:
            measure(options)
        options.output.write_text(benchmark(options.folder), "utf-8")


if __name__ == "__main__":
    main()
