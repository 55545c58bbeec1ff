"""What the advisor found."""

import re
from functools import cached_property
from typing import Any

import polars as pl

from workbench.chats.reading import Reading
from workbench.chats.transcript import by_workload, in_turn
from workbench.core.display import Shown
from workbench.core.errors import InputError
from workbench.core.provenance import ran_on
from workbench.drafting.caches.cache import Cache
from workbench.models.curve import VerifyCurve
from workbench.speculation.advisor import decision
from workbench.speculation.advisor.breakdown import breakdown
from workbench.speculation.advisor.ranking import (
    Forecast,
    geometric_means,
    prediction_errors,
    with_measurements,
)
from workbench.speculation.advisor.setup import Setup
from workbench.speculation.advisor.static_value import static_verdict
from workbench.speculation.advisor.verdict import Verdict
from workbench.speculation.drafters.configured import (
    ConfiguredDrafter,
    Drafters,
    DrafterSource,
    as_list,
)
from workbench.speculation.drafters.setting import cold_settings
from workbench.speculation.runs import simulate
from workbench.speculation.runs.loop import Run
from workbench.speculation.runs.outcome import CaptionedRun
from workbench.speculation.runs.speedups import ALL_WORKLOADS, ARM

_OTHER_PROGRAMS = (
    "Ollama takes no flags. Recent versions start llama-server and pass on LLAMA_ARG_SPEC_TYPE, "
    "which picks a type but only at its stock sizes. LM Studio speculates with a draft model, and "
    "has no n-gram drafter. llama-server can run the GGUF files of both."
)


class Advice(Shown):
    """What `advise()` returns. It prints as its verdict, and what that rests on.

    `ranking` has a row for each workload and setting, the fastest first, and `runs` the real runs
    of the leaders, if they were verified. `decision`, with its `outcome` and the `row` that it is
    about, and its `headline` are for all the workloads together.
    """

    def __init__(
        self,
        forecast: Forecast,
        setup: Setup,
        reading: Reading,
        runs: pl.DataFrame | None,
        static: Cache | None,
    ) -> None:
        assert forecast.target.curve is not None
        self.forecast, self._setup = forecast, setup
        self.curve: VerifyCurve = forecast.target.curve
        self.reading, self.runs = reading, runs
        self.model_name = setup.model.name if setup.model else None
        self.ranking = with_measurements(forecast.ranking, runs, self.curve)
        self.static_verdict = static_verdict(self.ranking, static) if static else None
        self._means = geometric_means(self.ranking, runs)
        parts = self.ranking.partition_by("workload", maintain_order=True)
        self._verdicts = {part["workload"][0]: Verdict(part, forecast, setup) for part in parts}
        if len(parts) > 1:
            self._verdicts[ALL_WORKLOADS] = Verdict(self._means, forecast, setup)
        self._whole = whole = [*self._verdicts.values()][-1]
        self.decision, self.headline = decision.Decision(whole.outcome, whole.row), whole.headline

    def _advised(self, workload: str) -> pl.Expr:
        """Whether a row is the setting that this workload's verdict says to run."""
        chosen = self._verdicts[workload]
        if chosen.outcome == decision.ON and chosen.row:
            return pl.all_horizontal(pl.col(key) == chosen.row[key] for key in ARM)
        return (pl.col("drafter") == "none") & (chosen.outcome == decision.OFF)

    @cached_property
    def _marked(self) -> pl.DataFrame:
        own = ((pl.col("workload") == name) & self._advised(name) for name in self._verdicts)
        return self.ranking.with_columns(recommended=pl.any_horizontal(own))

    @property
    def best(self) -> pl.DataFrame:
        """Each drafter at its best setting for each workload, and whatever else was measured.

        Where a verdict names one of a drafter's settings, that is the one.
        """
        rows, keys = self._comparable(self._marked)
        keys = [pl.col("workload"), *keys]
        first = pl.struct(keys).is_first_distinct() & ~pl.col("recommended").any().over(keys)
        return rows.filter(first | pl.col("recommended") | pl.col("measured_speedup").is_not_null())

    @property
    def overall(self) -> pl.DataFrame:
        """Each drafter at its best single setting, by the geometric mean over the workloads."""
        rows, keys = self._comparable(self._means)
        return rows.filter(pl.struct(keys).is_first_distinct())

    def _comparable(self, rows: pl.DataFrame) -> tuple[pl.DataFrame, list[pl.Expr]]:
        """The rows to choose among, and what tells drafters apart. States do, if asked for."""
        if "shared" in rows["state"]:
            return rows, [pl.col("drafter"), pl.col("state")]
        return decision.as_served(rows), [pl.col("drafter")]

    @property
    def errors(self) -> pl.DataFrame:
        """The verified rows, with `speedup_error` and `tokens_per_s_error` as fractions."""
        return prediction_errors(self.ranking)

    def drafter(self, name: str, workload: str | None = None) -> ConfiguredDrafter:
        """That drafter at its best setting for one workload, or else for all of them together."""
        rows = self._means if workload is None else self.ranking.filter(workload=workload)
        rows = rows.filter(drafter=name, state="isolated")
        if rows.is_empty():
            raise InputError(f"{name!r} was not tried{f' on {workload!r}' if workload else ''}.")
        return ConfiguredDrafter(self.forecast.setting(rows.row(0, named=True)))

    @property
    def verdicts(self) -> dict[str, str]:
        """In plain words for each workload, and for all of them together if there are several."""
        return {
            name: f"{verdict.headline} {self._holds_for} {verdict.remarks}".strip()
            for name, verdict in self._verdicts.items()
        }

    @property
    def _holds_for(self) -> str:
        setup, curve = self._setup, self.curve.provenance
        timed = ran_on(curve.cells())
        model = f"{self.model_name or 'the model that wrote these answers'} {timed}".strip()
        logged = "the temperature that the answers were written with"
        sampling = setup.sampling if setup.log.needs_answers else logged
        text = f"This holds for {model}, at {sampling}, one request at a time."
        if curve.kind != "measured":
            source = f"a curve {curve.label}" if curve.detail else "the curve that was given"
            text += f" Predictions come from {source}."
        if self.runs is not None and ran_on(self.runs) != timed:
            text += f" The real runs were {ran_on(self.runs)}."
        return text

    def to_rows(self, *, every_setting: bool = False) -> list[dict[str, Any]]:
        """`best`, or the whole ranking, as JSON values with each row's settings and verdict."""
        verdicts, read = self.verdicts, self.reading.as_json()
        return [
            row
            | {"settings": self.forecast.setting(row).plain_settings}
            | {"verdict": verdicts[row["workload"]], "static_verdict": self.static_verdict}
            | {"overall_verdict": [*verdicts.values()][-1], "reading": read}
            for row in (self._marked if every_setting else self.best).iter_rows(named=True)
        ]

    def show(self, workload: str, drafter: DrafterSource = "adaptive") -> Any:
        """Replays the workload's last answer with any drafter, and colours its tokens."""
        workloads = by_workload(self.forecast.transcripts)
        if workload not in workloads:
            raise InputError(
                f"There is no workload {workload!r}; choose from {', '.join(workloads)}."
            )
        transcript, target = workloads[workload][-1], self.forecast.target
        if target.tokenizer is None:
            raise InputError("These transcripts hold only ids; give advise() their model.")
        (setting,) = cold_settings([drafter])
        chosen, clipped = ConfiguredDrafter(setting), ""
        # A stock draft may be longer than the curve can price.
        room = self.curve.largest_batch - 1
        if setting.longest_draft > room and not setting.needs_curve:
            chosen.longest_draft = room
            clipped = f" Its drafts are cut to {room} tokens, where the curve ends."
        run = Run(transcript, chosen, target, reasons=True).finish()
        plain = simulate.plain_ms(transcript, self.curve).sum()
        speedup, totals = plain / simulate.predicted_ms(run.steps, self.curve), run.totals()
        caption = (
            f"{setting.label} is predicted at {speedup:.2f}× on this answer: "
            f"{totals['accepted']} of {totals['drafted']} drafted tokens accepted, "
            f"{totals['drafting_steps']} of {totals['steps']} steps drafted.{clipped}"
        )
        return Shown.view(CaptionedRun(run, target.tokenizer, caption))

    def breakdown(self, by: str = "workload", drafters: Drafters = None) -> pl.DataFrame:
        """Where speculation pays: by request, conversation, workload, turn, kind or position.

        The default `drafters` are those of `overall`.
        """
        forecast = self.forecast
        if drafters is None:
            rows = self.overall.filter(pl.col("drafter") != "none").iter_rows(named=True)
            chosen = [forecast.setting(row) for row in rows]
        else:
            chosen = cold_settings(as_list(drafters))
        return breakdown(in_turn(forecast.transcripts), chosen, forecast.target, by)

    def paragraphs(self) -> list[tuple[str, str]]:
        """Each under a heading, but for the verdict and what was read, which come first."""
        first = f"{self.headline} {self._holds_for}", str(self.reading), self._whole.remarks
        found = [("", text) for text in first]
        found += [(f"{name} alone", own.brief) for name, own in self._verdicts.items()][:-1]
        found.append(("Static cache", self.static_verdict or ""))
        if self.decision.outcome == decision.ON and self._setup.in_server:
            found.append(("Other programs", _OTHER_PROGRAMS))
        return [(heading, text) for heading, text in found if text]

    def __repr__(self) -> str:
        paragraphs = (": ".join(filter(None, pair)) for pair in self.paragraphs())
        # A command stands on a line of its own, to be copied.
        return re.sub(r"Run `([^`]*)`\. ", r"Run:\n\n    \1\n\n", "\n\n".join(paragraphs), count=1)
