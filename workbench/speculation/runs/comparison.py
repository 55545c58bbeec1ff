"""Which drafter is really faster: pinned, interleaved runs with confidence intervals."""

from dataclasses import dataclass

import polars as pl

from workbench.chats import workloads as workload_sources
from workbench.chats.requests import MAX_TOKENS, Workloads, by_workload
from workbench.core import settings
from workbench.core.checks import whole_number
from workbench.core.host.conditions import measuring
from workbench.core.provenance import with_ran_on
from workbench.drafting.drafter import CacheSource
from workbench.models.curve import CurveSource, VerifyCurve
from workbench.models.engine import ModelSource
from workbench.models.engines import engine_for
from workbench.models.measure_curve import curve_for
from workbench.speculation.drafters.built_in import TargetModel
from workbench.speculation.drafters.configured import drafter
from workbench.speculation.runs import preparation, recording, speedups
from workbench.speculation.runs.pinned import run_pinned


@dataclass(frozen=True, repr=False)
class Comparison:
    """What `compare_drafters()` returns."""

    runs: pl.DataFrame  # a row for each workload, drafter and repeat

    def summary(self, *, against: str = "none") -> pl.DataFrame:
        """Tokens per second, drafting share and speed-up, each with a 95% interval."""
        return speedups.summarise(self.runs, against=against)

    def verdict(self, *, against: str = "none") -> str:
        """Which arms differ from `against` by more than noise."""
        summary = self.summary(against=against)
        last = summary.filter(pl.col("workload") == summary["workload"][-1])
        others = last.filter(pl.col("label") != against, pl.col("speedup") != 1)
        if against != "none":
            others = others.filter(pl.col("drafter") != "none")
        outcomes = {
            True: "beyond noise",
            False: "within noise",
            None: "too few repeats to tell from noise",
        }
        parts = [
            f"{row['label']} runs at {speedups.speedup_text(row, 3)}, "
            + outcomes[row["beyond_noise"]]
            for row in others.iter_rows(named=True)
        ]
        reference = "no speculation" if against == "none" else against
        scope = with_ran_on("one request at a time", self.runs)
        return f"Against {reference}, {scope}: {'; '.join(parts) or 'no other arm ran'}."

    def __repr__(self) -> str:
        return self.verdict()


def compare_drafters(
    drafters: preparation.Drafters,
    *,
    model: ModelSource = None,
    workloads: Workloads = "copying",
    static: CacheSource = None,
    max_tokens: int | None = None,
    max_prompts: int = 1,
    repeats: int | None = None,
    curve: CurveSource | None = None,
    threads: int | None = None,
    gpu_layers: int | None = None,
    engine: str | None = None,
) -> Comparison:
    """Runs each drafter, and no speculation, on the same recorded answers.

    `drafters` lists whatever `drafter()` takes, stage names included. Every ngram-cache among
    them uses `static`. Each workload gives its first `max_prompts` prompts. Its answers
    run to `max_tokens` (192), `repeats` (5) times. `curve` replaces adaptive's measured one.
    """
    tokens, runs = settings.defaults().comparison
    tokens = whole_number("max_tokens", tokens if max_tokens is None else max_tokens, 2, MAX_TOKENS)
    repeats = whole_number("repeats", runs if repeats is None else repeats, 1, 1000)
    given = [preparation.with_static(one, static) for one in preparation.as_drafters(drafters)]
    arms = [drafter("none"), *(arm.fresh() for arm in given if arm.name != "none")]
    preparation.number_repeated_labels(arms)
    items = recording.first_of_each(workload_sources.load(workloads), max_prompts)
    curve = None if curve is None else VerifyCurve.of(curve)

    runner = engine_for(model, threads, gpu_layers, engine)
    preparation.require_logits(runner)
    preparation.check_caches(arms, runner.model.tokenizer)
    recorded = recording.record(items, runner.model, tokens, runner.load, engine=runner.name)
    transcripts = recording.fitting(recorded, runner.model)
    preparation.warn_of_leaks(arms, transcripts)
    with measuring(), runner.session(max(one.context for one in transcripts)) as session:
        if curve is None and any(arm.needs_curve for arm in arms):
            curve = curve_for(session, transcripts, [])
        target = TargetModel(curve, runner.model.tokenizer)
        everywhere = dict.fromkeys(by_workload(transcripts), arms)
        return Comparison(run_pinned(session, transcripts, everywhere, target, repeats))
