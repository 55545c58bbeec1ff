"""What the advisor found."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from workbench.chats.reading import Reading, Recording
from workbench.chats.requests import by_workload, in_turn
from workbench.core.display import Shown
from workbench.core.errors import InputError
from workbench.models.curve import VerifyCurve
from workbench.speculation.advisor import decision, recommendation
from workbench.speculation.advisor.breakdown import breakdown
from workbench.speculation.advisor.ranking import geometric_means, prediction_errors
from workbench.speculation.drafters import configured
from workbench.speculation.drafters.built_in import TargetModel
from workbench.speculation.runs import simulate
from workbench.speculation.runs.loop import Run
from workbench.speculation.runs.outcome import CaptionedRun
from workbench.speculation.runs.preparation import Drafters, as_drafters
from workbench.speculation.runs.speedups import ALL_WORKLOADS, ARM


@dataclass(frozen=True, repr=False)
class Advice(Shown):
    """What `advise()` returns. It prints as its verdict, and what that rests on."""

    ranking: pl.DataFrame  # a row for each workload and setting, the fastest first
    curve: VerifyCurve
    static_verdict: str | None
    runs: pl.DataFrame | None  # the real runs of the leaders, if they were verified
    _transcripts: Recording
    _drafters: dict[tuple[str, ...], configured.ConfiguredDrafter]
    _target: TargetModel
    _scope: recommendation.Scope

    @property
    def reading(self) -> Reading:
        """What was read and what was left out. It prints as sentences."""
        return self._transcripts.reading

    @cached_property
    def _means(self) -> pl.DataFrame:
        return geometric_means(self.ranking, self.runs)

    @cached_property
    def _cases(self) -> dict[str, tuple[pl.DataFrame, decision.Decision]]:
        """The rows and the decision for each workload. The last is for all of them."""
        parts = self.ranking.partition_by("workload", maintain_order=True)
        cases = {part["workload"][0]: part for part in parts}
        cases |= {ALL_WORKLOADS: self._means} if len(parts) > 1 else {}
        return {
            name: (rows, decision.decide(decision.runnable(rows, in_server=self._scope.in_server)))
            for name, rows in cases.items()
        }

    def _advised(self, workload: str) -> pl.Expr:
        """Whether a row is the setting that this workload's verdict says to run."""
        chosen = self._cases[workload][1]
        if chosen.outcome == decision.ON and chosen.row:
            return pl.all_horizontal(pl.col(key) == chosen.row[key] for key in ARM)
        return (pl.col("drafter") == "none") & (chosen.outcome == decision.OFF)

    @cached_property
    def _marked(self) -> pl.DataFrame:
        own = ((pl.col("workload") == name) & self._advised(name) for name in self._cases)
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

    def drafter(self, name: str, workload: str | None = None) -> configured.ConfiguredDrafter:
        """That drafter at its best setting for one workload, or else for all of them together."""
        rows = self._means if workload is None else self.ranking.filter(workload=workload)
        rows = rows.filter(drafter=name, state="isolated")
        if rows.is_empty():
            raise InputError(f"{name!r} was not tried{f' on {workload!r}' if workload else ''}.")
        return self._drafters[rows.select(ARM).row(0)].fresh()

    @property
    def verdicts(self) -> dict[str, str]:
        """In plain words for each workload, and for all of them together if there are several."""
        return {
            name: " ".join(recommendation.verdict(*case, self._scope))
            for name, case in self._cases.items()
        }

    def to_rows(self, *, every_setting: bool = False) -> list[dict[str, Any]]:
        """`best`, or the whole ranking, as JSON values with each row's settings and verdict."""
        verdicts, read = self.verdicts, self.reading.as_json()
        return [
            row
            | {"settings": self._drafters[tuple(row[key] for key in ARM)].plain_settings}
            | {"verdict": verdicts[row["workload"]], "static_verdict": self.static_verdict}
            | {"overall_verdict": [*verdicts.values()][-1], "reading": read}
            for row in (self._marked if every_setting else self.best).iter_rows(named=True)
        ]

    def show(self, workload: str, drafter: configured.DrafterSource = "adaptive") -> Any:
        """Replays the workload's last answer with any drafter, and colours its tokens."""
        workloads = by_workload([*self._transcripts])
        if workload not in workloads:
            raise InputError(
                f"There is no workload {workload!r}; choose from {', '.join(workloads)}."
            )
        if (tokenizer := self._target.tokenizer) is None:
            raise InputError("These transcripts hold only ids; give advise() their model.")
        transcript, target = workloads[workload][-1], self._target
        chosen = configured.drafter(drafter).fresh()
        # A stock draft may be longer than the curve can price.
        room = self.curve.largest_batch - 1
        clipped = f" Its drafts are cut to {room} tokens, where the curve ends."
        clipped *= chosen.longest_draft > room and not chosen.needs_curve
        chosen.longest_draft = min(chosen.longest_draft, room)
        run = Run(transcript, chosen, target, reasons=True).finish()
        plain = simulate.score([transcript], [configured.drafter("none")], target)["plain_ms"][0]
        speedup, totals = plain / simulate.predicted_ms(run.steps, self.curve), run.totals()
        caption = (
            f"{run.drafter.label} is predicted at {speedup:.2f}× on this answer: "
            f"{totals['accepted']} of {totals['drafted']} drafted tokens accepted, "
            f"{totals['drafting_steps']} of {totals['steps']} steps drafted.{clipped}"
        )
        return Shown.view(CaptionedRun(run, tokenizer, caption))

    def breakdown(self, by: str = "workload", drafters: Drafters = None) -> pl.DataFrame:
        """Where speculation pays: by request, conversation, workload, turn, kind or position.

        The default `drafters` are those of `overall`.
        """
        keys = self.overall.filter(pl.col("drafter") != "none").select(ARM).rows()
        chosen = [self._drafters[key] for key in keys]
        if drafters is not None:
            chosen = [configured.drafter(one) for one in as_drafters(drafters)]
        return breakdown(in_turn(self._transcripts), chosen, self._target, by)

    def _verdict(self) -> tuple[decision.Decision, list[str]]:
        """For all the workloads together."""
        rows, chosen = [*self._cases.values()][-1]
        return chosen, recommendation.verdict(rows, chosen, self._scope)

    def _paragraphs(self) -> list[tuple[str, str]]:
        """Each under a heading, but for the verdict and what was read, which come first."""
        chosen, (lead, scope, *remarks) = self._verdict()
        found = [("", text) for text in (f"{lead} {scope}", str(self.reading), " ".join(remarks))]
        for name, (_, own) in [*self._cases.items()][:-1]:
            found.append((f"{name} alone", recommendation.briefly(own)))
        found.append(("Static cache", self.static_verdict or ""))
        if chosen.outcome == decision.ON and self._scope.in_server:
            found.append(("Other programs", recommendation.OTHER_PROGRAMS))
        return [(heading, text) for heading, text in found if text]

    def __repr__(self) -> str:
        paragraphs = (": ".join(filter(None, pair)) for pair in self._paragraphs())
        # A command stands on a line of its own, to be copied.
        return re.sub(r"Run `([^`]*)`\. ", r"Run:\n\n    \1\n\n", "\n\n".join(paragraphs), count=1)
