"""The runs behind docs/measurements.md: `python -m data.make.drafter_study NAME FOLDER`.

NAME is `drafters`, `advice` or `curves`. Each prints its figures and saves its frames.
"""

import sys
from pathlib import Path

import numpy as np
import polars as pl
from workbench.chats.requests import read_transcripts
from workbench.speculation.drafters.built_in import TargetModel

from workbench.chats.workloads import HELD_OUT
from workbench.models import locate
from workbench.models.curve import VerifyCurve
from workbench.models.engines import engine_for
from workbench.models.measure_curve import curve_for
from workbench.models.model import Model
from workbench.results.folders import save_results
from workbench.speculation.advisor.advice import prediction_errors
from workbench.speculation.advisor.advise import advise, rank, with_measurements
from workbench.speculation.advisor.candidates import FAMILIES
from workbench.speculation.drafters.configured import ConfiguredDrafter, drafter
from workbench.speculation.runs import speedups
from workbench.speculation.runs.comparison import compare_drafters
from workbench.text.tokenizers import tokenizer

PUBLISHED_CURVES = ("m2-ultra-7b", "m5-max-70b")


def contenders(curve: VerifyCurve, transcripts: Path = HELD_OUT) -> list[ConfiguredDrafter]:
    """Each rival gets its best single setting on the very prompts that it is then scored on."""
    found = advise(transcripts, curve=curve)
    stock = [drafter("ngram-cache", draft=length) for length in (3, 8)]
    tuned = [found.drafter(name) for name in FAMILIES]
    arms = [drafter("none"), *tuned, *stock, drafter("ceiling")]
    return list({arm.label: arm for arm in arms}.values())


def _pivot(rows: pl.DataFrame, value: str) -> pl.DataFrame:
    return speedups.with_labels(rows).pivot("workload", index="label", values=value)


def drafters(folder: Path, repeats: int = 3) -> None:
    """Every drafter in real pinned runs on the held-out prompts, beside its prediction."""
    engine, transcripts = engine_for(), read_transcripts(HELD_OUT)
    with engine.load(max(one.context for one in transcripts)) as loaded:
        curve = curve_for(loaded, transcripts, [])
    arms = contenders(curve)
    real = [arm for arm in arms if arm.name != "ceiling"]
    runs = compare_drafters(real, workloads=HELD_OUT, curve=curve, repeats=repeats).runs
    report(folder, locate.model(engine.model), curve, arms, runs)


def report(
    folder: Path,
    model: Model,
    curve: VerifyCurve,
    arms: list[ConfiguredDrafter],
    runs: pl.DataFrame,
) -> None:
    ranking = with_measurements(
        rank(read_transcripts(HELD_OUT), arms, TargetModel(curve, model.tokenizer)), runs, curve
    )
    frames = {"comparison": runs, "comparison_ranking": ranking, "verify_curve": curve.frame()}
    save_results(folder, frames, model=model)
    print(_pivot(ranking, "predicted_speedup"))
    print(_pivot(speedups.summarise(runs), "speedup"))
    against = speedups.summarise(runs, against="adaptive")
    print(against.filter(workload=speedups.ALL_WORKLOADS).select("label", "^speedup.*$"))
    _print_errors(ranking)


def advice(folder: Path) -> None:
    """The default advice, with its leaders run for real."""
    found = advise(verify=True)
    save_results(folder, {"ranking": found.ranking}, model=locate.model())
    print(found)
    _print_errors(found.ranking)


def _print_errors(ranking: pl.DataFrame) -> None:
    for name in ("speedup_error", "tokens_per_s_error"):
        median, worst = np.percentile(prediction_errors(ranking)[name].abs(), [50, 100])
        print(f"{name}: median {median:.1%}, worst {worst:.1%}")


def curves(folder: Path) -> None:
    """The same contest without a model, under curves that were published for Macs."""
    transcripts, frames = read_transcripts(HELD_OUT), []
    for name in PUBLISHED_CURVES:
        curve = VerifyCurve.of(name)
        ranking = rank(transcripts, contenders(curve), TargetModel(curve, tokenizer()))
        means = ranking.group_by(speedups.ARM).agg(
            mean=pl.col("predicted_speedup").log().mean().exp(),
            worst=pl.col("predicted_speedup").min(),
        )
        print(name, means.sort("mean", descending=True))
        frames.append(ranking.with_columns(curve=pl.lit(name)))
    save_results(folder, {"published_curves": pl.concat(frames)})


if __name__ == "__main__":
    studies = {"drafters": drafters, "advice": advice, "curves": curves}
    if len(sys.argv) != 3 or sys.argv[1] not in studies:
        sys.exit(__doc__)
    with pl.Config(tbl_rows=99, tbl_cols=99, tbl_width_chars=200, fmt_str_lengths=99):
        studies[sys.argv[1]](Path(sys.argv[2]))  # type: ignore[operator]
