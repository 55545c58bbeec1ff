"""What the advisor found."""

import re
from functools import cached_property
from typing import Any

import polars as pl

from workbench.chats.reading import Reading
from workbench.chats.transcript import by_workload
from workbench.core.display import Shown
from workbench.core.errors import InputError
from workbench.drafting.caches.cache import Cache
from workbench.speculation.advisor import decision, scope
from workbench.speculation.advisor.breakdown import breakdown
from workbench.speculation.advisor.ranking import (
    Check,
    Forecast,
    geometric_means,
    prediction_errors,
    with_measurements,
)
from workbench.speculation.advisor.setup import Setup
from workbench.speculation.advisor.static_value import static_verdict
from workbench.speculation.advisor.steps import steps_of
from workbench.speculation.advisor.verdict import Verdict
from workbench.speculation.drafters.configured import (
    ConfiguredDrafter,
    Drafters,
    DrafterSource,
    as_list,
)
from workbench.speculation.drafters.setting import Setting, cold_settings
from workbench.speculation.runs import prices, simulate
from workbench.speculation.runs.loop import Run
from workbench.speculation.runs.outcome import CaptionedRun
from workbench.speculation.runs.speedups import ALL_WORKLOADS, ARM

_WORKLOADS_NAMED = 6


class Advice(Shown):
    """What `advise()` returns. It prints as its verdict, and what that rests on.

    `ranking` has a row for each workload and setting, the fastest first, and `runs` the real runs
    of the leaders. `decision`, `headline` and `command` are for all the workloads together.
    Wherever a setting was chosen, its forecast is for conversations that did not choose it.
    """

    def __init__(
        self,
        forecast: Forecast,
        setup: Setup,
        reading: Reading,
        check: Check | None,
        static: Cache | None,
    ) -> None:
        self.forecast, self.setup = forecast, setup
        self.curve, self.reading, self.runs = forecast.curve, reading, check.runs if check else None
        self.model_name = setup.model.name if setup.model and setup.timed_curve else None
        written_at = setup.sampling.temperature if reading.prompts_to_generate else None
        self.ranking = with_measurements(forecast, check).with_columns(
            temperature=pl.lit(written_at, pl.Float64)
        )
        self.static_verdict = static_verdict(self.ranking, static) if static else None
        self._means = geometric_means(self.ranking, check)
        self._parts = {part["workload"][0]: part for part in _parts(self.ranking, "workload")}
        self._verdicts = {
            name: Verdict(part, forecast, setup) for name, part in self._parts.items()
        }
        if len(self._parts) > 1:
            self._verdicts[ALL_WORKLOADS] = Verdict(self._means, forecast, setup)
        self._whole = whole = [*self._verdicts.values()][-1]
        self.decision = decision.Decision(whole.outcome, whole.row)
        self.headline, self.command = whole.headline, whole.command
        self.prompt_first = whole.prompt_first

    @cached_property
    def best(self) -> pl.DataFrame:
        """Each drafter at its best setting for each workload, and whatever else was measured.

        Where a verdict names one of a drafter's settings, that is the one.
        """
        measured = pl.col("measured_speedup").is_not_null()
        return pl.concat(
            self._leading(part, self._verdicts[name], measured)
            for name, part in self._parts.items()
        )

    @cached_property
    def overall(self) -> pl.DataFrame:
        """Each drafter at its best single setting, by the geometric mean over the workloads."""
        return self._leading(self._means, self._whole, pl.lit(False))

    def _leading(self, rows: pl.DataFrame, verdict: Verdict, also: pl.Expr) -> pl.DataFrame:
        """States tell drafters apart only if they were asked for."""
        rows, keys = _marked(rows, verdict), ["drafter", "state"]
        if "shared" not in rows["state"]:
            rows, keys = decision.as_served(rows), ["drafter"]
        rows = pl.concat(
            map(self.forecast.held_out, _parts(rows.filter(~self._own), *keys))
        ).vstack(rows.filter(self._own))
        rows = _as_decided(rows, verdict)
        named = pl.col("recommended") | _is(verdict.row)
        first = pl.struct(keys).is_first_distinct() & ~named.any().over(keys)
        kept = rows.filter(first | named | self._own | also)
        return kept.sort("predicted_speedup", descending=True, maintain_order=True)

    @property
    def _own(self) -> pl.Expr:
        return self.forecast.is_baseline()

    @property
    def errors(self) -> pl.DataFrame:
        """The verified rows, with `speedup_error` and `tokens_per_s_error` as fractions."""
        return prediction_errors(self.ranking)

    def drafter(self, name: str, workload: str | None = None) -> ConfiguredDrafter:
        """That drafter at its best setting for one workload, or else for all of them together."""
        rows = self._means if workload is None else self.ranking.filter(workload=workload)
        rows = rows.filter(drafter=name).sort(pl.col("state") != "isolated", maintain_order=True)
        if rows.is_empty():
            raise InputError(f"{name!r} was not tried{f' on {workload!r}' if workload else ''}.")
        return ConfiguredDrafter(self.forecast.setting(rows.row(0, named=True)))

    def _setting(self, source: DrafterSource) -> Setting | DrafterSource:
        """A name that only this advice knows stands for that drafter at its best."""
        if isinstance(source, str) and source in self._means["drafter"]:
            found = self.drafter(source).setting
            return source if found.is_built_in and found.state == "isolated" else found
        return source

    @cached_property
    def verdicts(self) -> dict[str, str]:
        """In plain words for each workload, and for all of them together if there are several."""
        return {
            name: " ".join(filter(None, [one.headline, one.prompt_first, self._holds, one.remarks]))
            for name, one in self._verdicts.items()
        }

    @cached_property
    def _holds(self) -> str:
        return scope.holds_for(self.forecast, self.setup, self.reading, self.runs)

    def to_rows(self, *, every_setting: bool = False) -> list[dict[str, Any]]:
        """`best`, or the whole ranking, as JSON values with each row's settings and verdict."""
        rows = self.best
        if every_setting:
            pairs = zip(self._parts.values(), self._verdicts.values(), strict=False)
            rows = pl.concat(_as_decided(_marked(part, one), one) for part, one in pairs)
        whole = {
            "overall_verdict": [*self.verdicts.values()][-1],
            "overall_command": self.command,
            "static_verdict": self.static_verdict,
            "reading": self.reading.as_json(),
        }
        return [
            row
            | {"settings": self.forecast.setting(row).plain_settings}
            | {"command": self._verdicts[row["workload"]].command if row["recommended"] else None}
            | {"verdict": self.verdicts[row["workload"]], **whole}
            for row in rows.iter_rows(named=True)
        ]

    def _replayable(self, source: DrafterSource) -> ConfiguredDrafter:
        """A stock draft may be longer than the curve can price, and is then cut."""
        (setting,) = cold_settings([source])
        chosen = ConfiguredDrafter(setting)
        if not setting.needs_curve:
            chosen.longest_draft = min(setting.longest_draft, self.curve.largest_batch - 1)
        return chosen

    def show(self, workload: str, drafter: DrafterSource = "adaptive") -> Any:
        """Replays the workload's last answer with any drafter, and colours its tokens."""
        workloads = by_workload(self.forecast.requests)
        if workload not in workloads:
            raise InputError(
                f"There is no workload {workload!r}; choose from {', '.join(workloads)}."
            )
        transcript, target = workloads[workload][-1], self.forecast.target
        if target.tokenizer is None:
            raise InputError("These transcripts hold only ids; give advise() their model.")
        chosen = self._replayable(self._setting(drafter))
        run = Run(transcript, chosen, target, reasons=True).finish()
        plain = prices.plain_ms(transcript, self.curve).sum()
        speedup, totals = plain / simulate.predicted_ms(run.steps, self.curve), run.totals()
        caption = (
            f"{chosen.setting.label} is predicted at {speedup:.2f}× on this answer: "
            f"{totals['accepted']} of {totals['drafted']} drafted tokens accepted, "
            f"{totals['drafting_steps']} of {totals['steps']} steps drafted."
        )
        if chosen.longest_draft < chosen.setting.longest_draft:
            caption += (
                f" Its drafts are cut to {chosen.longest_draft} tokens, where the curve ends."
            )
        return Shown.view(CaptionedRun(run, target.tokenizer, caption))

    def steps(self, drafter: DrafterSource = "adaptive") -> pl.DataFrame:
        """A row for each pass: what was guessed, what came, and where.

        The name of a drafter that was tried stands for its setting in `overall`.
        """
        if isinstance(drafter, str) and len(tried := self.overall.filter(drafter=drafter)):
            drafter = self.forecast.setting(tried.row(0, named=True))
        return steps_of(self.forecast.requests, self._replayable(drafter), self.forecast.target)

    def breakdown(self, by: str = "workload", drafters: Drafters = None) -> pl.DataFrame:
        """Where speculation pays: by request, conversation, workload, turn, kind or position.

        The default `drafters` are those of `overall`. Speed-ups are against no speculation.
        """
        forecast = self.forecast
        if drafters is None:
            rows = self.overall.filter(pl.col("drafter") != "none").iter_rows(named=True)
            chosen = [forecast.setting(row) for row in rows]
        else:
            chosen = cold_settings(map(self._setting, as_list(drafters)))
        return breakdown(forecast.requests, chosen, forecast.target, by)

    def paragraphs(self) -> list[tuple[str, str]]:
        """The verdict, which fits a screen, as pairs of a heading, if there is one, and a text."""
        earns = self.static_verdict if (self.decision.row or {}).get("uses_static") else None
        found = [
            ("", self.prompt_first),
            ("", self.headline),
            ("", " ".join(scope.on_the_line(self.setup)) if self.command else ""),
            ("By workload", self._by_workload()),
            ("", self._whole.remarks),
            ("Heads", " ".join(scope.on_heads(self.forecast, self.setup, self._means))),
            ("Static cache", earns),
            ("", f"{self._holds} {self.reading}"),
        ]
        return [(heading, text) for heading, text in found if text]

    def _by_workload(self) -> str:
        """What the verdict's setting gives on each, or on those that gain most and least."""
        rows = self.ranking.filter(_is(self.decision.row)).sort(
            "predicted_speedup", descending=True
        )
        if len(rows) < 2:
            return ""
        gains = [
            f"{name:.40} {gain:.2f}×" for name, gain in rows["workload", "predicted_speedup"].rows()
        ]
        if (more := len(gains) - _WORKLOADS_NAMED) > 1:
            gains[_WORKLOADS_NAMED // 2 : -_WORKLOADS_NAMED // 2] = [f"{more} more"]
        return f"{', '.join(gains)}."

    def __repr__(self) -> str:
        paragraphs = (": ".join(filter(None, pair)) for pair in self.paragraphs())
        # A command stands on a line of its own, to be copied.
        return re.sub(r"Run `(.*?)`\. ", r"Run:\n\n    \1\n\n", "\n\n".join(paragraphs), count=1)


def _parts(rows: pl.DataFrame, *keys: str) -> list[pl.DataFrame]:
    return rows.partition_by(*keys, maintain_order=True) or [rows]


def _is(arm: decision.Row | None) -> pl.Expr:
    return pl.all_horizontal(pl.col(key) == arm[key] for key in ARM) if arm else pl.lit(False)


def _marked(rows: pl.DataFrame, verdict: Verdict) -> pl.DataFrame:
    return rows.with_columns(recommended=_is(verdict.advised.arm if verdict.advised else None))


def _as_decided(rows: pl.DataFrame, verdict: Verdict) -> pl.DataFrame:
    """With the verdict's own figures in the row that it is about."""
    row, names = verdict.row or {}, rows.select("^predicted_.*$", "wait_speedup").columns
    return rows.with_columns(
        pl.when(_is(row)).then(pl.lit(row[name], pl.Float64)).otherwise(name).alias(name)
        for name in names
        if name in row
    )
