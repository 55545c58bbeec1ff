"""Does advice come true in llama-server? `python -m data.make.server_study` writes its figures.

For each model and temperature it asks for advice without real runs. Then it runs what was advised,
and the nearest rivals, in the llama-server on PATH.
"""

import argparse
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from data.make.figures_page import as_toml
from workbench.chats.transcript import by_workload, in_turn
from workbench.core.formats import percent
from workbench.core.host.conditions import measuring
from workbench.core.host.describe import machine
from workbench.core.provenance import ORIGIN
from workbench.core.statistics import centre
from workbench.models import engines
from workbench.models.server.session import ServerSession
from workbench.results.folders import RECORDED
from workbench.speculation.advisor import decision
from workbench.speculation.advisor.advice import Advice
from workbench.speculation.advisor.advise import advise
from workbench.speculation.advisor.ranking import geometric_means, with_measurements
from workbench.speculation.runs.served import run_served
from workbench.speculation.runs.speedups import ALL_WORKLOADS, ARM

MODELS = {size: f"HuggingFaceTB/SmolLM2-{size}-Instruct" for size in ("135M", "360M")}
TEMPERATURES = (0.0, 0.8)
OUTPUT = RECORDED / "benchmarks" / "35-server.toml"
METHOD = """
The advisor forecasts each setting from answers and a curve that it got from {engine}. Its
choice, the best forecasts of {rivals} other types, and no speculation then run in that server, by
its own clock. Each server stays up for the {requests} requests of the six built-in workloads, of up
to {tokens} tokens each. The settings take turns at every request, and the model answers freely. A
verdict's figure is the geometric mean of the workloads. The targets: an error within 5% at the
median and 15% at worst, and no advised setting under 0.98× or over 3% behind the best other."""


def tried(advice: Advice, rivals: int) -> pl.DataFrame:
    """No speculation, what the verdict names, and the best setting of some other types."""
    rows, chosen = geometric_means(advice.ranking), advice.decision
    assert chosen.row is not None
    named = pl.all_horizontal(pl.col(key) == chosen.row[key] for key in ARM)
    # A setting that never drafts is no test of a forecast.
    served = decision.runnable(rows, in_server=True).filter(pl.col("drafted") > 0)
    best = served.sort(~named, maintain_order=True).unique(
        "drafter", keep="first", maintain_order=True
    )
    arms = pl.concat([rows.filter(drafter="none")[ARM], best.head(1 + rivals)[ARM]])
    return arms.with_columns(
        advised=named if chosen.outcome == decision.ON else pl.col("drafter") == "none",
        verdict=pl.lit(chosen.outcome),
    )


def cases(size: str, options: argparse.Namespace) -> Iterator[pl.DataFrame]:
    """Forecasts and runs for each workload and for all, by temperature. One curve serves both."""
    engine, curve = ServerSession(engines.model(MODELS[size]), options.threads), None
    for temperature in TEMPERATURES:
        advice = advise(
            model=engine.model,
            engine=engine.name,
            threads=options.threads,
            temperature=temperature,
            curve=curve,
            static=None,
            max_tokens=options.tokens,
        )
        curve, arms, requests = (
            advice.curve,
            tried(advice, options.rivals),
            advice.forecast.transcripts,
        )
        drafters = {
            key: [*map(advice.forecast.setting, arms.to_dicts())] for key in by_workload(requests)
        }
        sampling = engine.model.sampling.changed(temperature=temperature)
        runs = run_served(engine, in_turn(requests), drafters, options.repeats, sampling)
        forecasts = advice.ranking.join(arms, ARM, "semi")
        each = with_measurements(forecasts.drop("^measured_.*$", *ORIGIN), runs)
        whole = geometric_means(forecasts, runs).with_columns(workload=pl.lit(ALL_WORKLOADS))
        kept = ("workload", *ARM, "predicted_speedup", "measured_speedup")
        found = pl.concat([each[kept], whole[kept]]).join(arms, ARM, maintain_order="left")
        print(found.drop("state", "verdict").filter(pl.col("drafter") != "none"), flush=True)
        about = {"size": size, "temperature": temperature, "requests": len(requests)}
        about |= {"engine": engine.engine}
        yield found.with_columns(**{name: pl.lit(value) for name, value in about.items()})


def _errors(rows: pl.DataFrame) -> str:
    real = rows.filter(pl.col("drafter") != "none")
    errors = (real["predicted_speedup"] / real["measured_speedup"] - 1).abs().to_list()
    return f"{percent(centre(errors))}, {percent(max(errors))} ({len(errors)})"


def figures(rows: pl.DataFrame) -> list[str]:
    whole, real = rows.filter(workload=ALL_WORKLOADS), pl.col("measured_speedup")
    behind = 1 - real / real.max().over("size", "temperature")
    advised = whole.with_columns(behind=behind).filter("advised")
    return [
        _errors(whole),
        _errors(rows.filter(pl.col("workload") != ALL_WORKLOADS)),
        " / ".join(advised["verdict"].unique(maintain_order=True)),
        f"{min(advised['measured_speedup']):.2f}×",
        percent(max(advised["behind"])),
    ]


def findings(rows: pl.DataFrame) -> Iterator[str]:
    def span(rows: pl.DataFrame) -> str:
        return f"from {min(rows['measured_speedup']):.2f}× to {max(rows['measured_speedup']):.2f}×"

    forecast, real = pl.col("predicted_speedup"), rows.filter(pl.col("drafter") != "none")
    yield f"On single workloads the speed-ups ran {span(real)}."
    if len(silent := real.filter((forecast - 1).abs() < 1e-4)):
        yield f"Where nothing was to be drafted they ran {span(silent)},"
        yield "which is the machine's noise."
    whole = real.filter(workload=ALL_WORKLOADS)
    high = len(whole.filter(forecast > pl.col("measured_speedup")))
    yield f"Of the {len(whole)} figures for all workloads, {high} were forecast too high."
    yield "The advisor passes over a faster setting if it would slow one workload, so its choice"
    yield "can be behind the best."


def benchmark(rows: pl.DataFrame, options: argparse.Namespace, doubts: list[str]) -> str:
    header = ["Model, temperature", "Error of a verdict's figure: median, worst (count)"]
    header += ["The same for one workload", "Verdict", "Advised setting ran at", "Behind the best"]
    parts = rows.partition_by("size", "temperature", as_dict=True)
    table = [[f"{size}, {heat:g}", *figures(part)] for (size, heat), part in parts.items()]
    fields = {
        "title": "Advice in llama-server",
        "machine": machine()["label"],
        "command": " ".join(["python -m data.make.server_study", *sys.argv[1:]]),
        "method": " ".join(METHOD.format_map(vars(options) | rows.row(0, named=True)).split()),
        "table": [header, *table, ["All", *figures(rows)]],
        "findings": " ".join([*findings(rows), *doubts]),
    }
    return as_toml(fields)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m data.make.server_study", description=__doc__)
    parser.add_argument("--sizes", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--tokens", type=int, default=96)
    parser.add_argument("--rivals", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=1)
    parser.add_argument("--threads", type=int)
    parser.add_argument("-o", "--output", type=Path, default=OUTPUT)
    options, began, found = parser.parse_args(), time.monotonic(), []
    with measuring() as doubts, pl.Config(tbl_rows=-1, tbl_cols=-1, tbl_width_chars=160):
        for size in options.sizes:
            for rows in cases(size, options):
                found.append(rows)
                # After each case, so that a run that is stopped keeps what it has.
                text = benchmark(pl.concat(found), options, doubts)
                options.output.write_text(text, "utf-8")
    print(f"{text}\nWrote {options.output} in {time.monotonic() - began:.0f} s.")


if __name__ == "__main__":
    main()
