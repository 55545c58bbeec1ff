"""Which drafter is really faster: pinned, interleaved runs with confidence intervals."""

from dataclasses import dataclass
from typing import Unpack

import polars as pl

from workbench.chats.transcribe import fitting
from workbench.chats.transcript import MAX_TOKENS, by_workload
from workbench.chats.workloads import Workloads, read_log
from workbench.core.checks import whole_number
from workbench.core.host.conditions import measuring
from workbench.core.provenance import ran_on
from workbench.core.settings import sized
from workbench.drafting.drafter import CacheSource
from workbench.models.curve import CurveSource, VerifyCurve
from workbench.models.engines import stepwise_session_for
from workbench.models.measure_curve import curve_for
from workbench.models.model import ModelSource
from workbench.models.options import EngineOptions, check_options
from workbench.speculation.drafters.configured import Drafters, as_list
from workbench.speculation.drafters.running import Target
from workbench.speculation.drafters.setting import cold_settings
from workbench.speculation.runs import caches, speedups
from workbench.speculation.runs.pinned import run_pinned
from workbench.speculation.runs.recording import record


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
        scope = f"one request at a time {ran_on(self.runs)}".strip()
        return f"Against {reference}, {scope}: {'; '.join(parts) or 'no other arm ran'}."

    def __repr__(self) -> str:
        return self.verdict()


def compare_drafters(
    drafters: Drafters,
    *,
    model: ModelSource = None,
    workloads: Workloads = "copying",
    static: CacheSource = None,
    max_tokens: int | None = None,
    max_prompts: int = 1,
    repeats: int | None = None,
    curve: CurveSource | None = None,
    **options: Unpack[EngineOptions],
) -> Comparison:
    """Runs each drafter, and no speculation, on the same recorded answers.

    `drafters` lists whatever `drafter()` takes, stage names included. Every ngram-cache among
    them uses `static`. Each workload gives its first `max_prompts` prompts. Its answers
    run to `max_tokens` (192), `repeats` (5) times. `curve` replaces adaptive's measured one.
    """
    check_options(options, EngineOptions)
    max_tokens = sized(192, 32) if max_tokens is None else max_tokens
    max_tokens = whole_number("max_tokens", max_tokens, 2, MAX_TOKENS)
    repeats = whole_number("repeats", sized(5, 2) if repeats is None else repeats, 1, 1000)
    curve = None if curve is None else VerifyCurve.of(curve)
    given = [caches.with_static(one, static) for one in as_list(drafters)]
    arms = cold_settings(["none", *(arm for arm in given if arm.family != "none")])
    log = read_log(workloads, max_prompts)
    session = stepwise_session_for(model, options)
    caches.require_tokenizer(arms, session.model.tokenizer)

    transcripts, _ = record(log, session, max_tokens)
    transcripts = fitting(transcripts, session.model.context_length, session.model.name)
    caches.warn_of_leaks(arms, transcripts)
    with measuring(), session.load(max(one.context for one in transcripts)):
        if curve is None and any(arm.needs_curve for arm in arms):
            curve = curve_for(session, transcripts)
        target = Target(curve, session.model.tokenizer)
        everywhere = dict.fromkeys(by_workload(transcripts), arms)
        return Comparison(run_pinned(session, transcripts, everywhere, target, repeats))
