"""Every setting's predicted speed on every workload, and the same beside real runs."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from workbench.chats.transcript import Transcript, by_workload, in_turn
from workbench.core import statistics
from workbench.core.provenance import ORIGIN, joined_origin
from workbench.models.curve import NOISY, VerifyCurve
from workbench.speculation.drafters.running import Target
from workbench.speculation.drafters.setting import Setting
from workbench.speculation.runs import simulate, speedups
from workbench.speculation.runs.speedups import ARM

PREDICTED = ("predicted_speedup", "predicted_low", "predicted_high")
_MEASURED = ("speedup", "speedup_low", "speedup_high", "tokens_per_s")
# Settings to score together. A large log gives thousands of rows for each.
_AT_ONCE = 250
_TIMES = ("plain_ms", "predicted_ms")


class Forecast:
    """The ranking of some settings, with all that is needed to replay them again."""

    def __init__(
        self,
        transcripts: list[Transcript],
        tried: list[Setting],
        target: Target,
        temperature: float | None,
    ) -> None:
        self.transcripts, self.target = transcripts, target
        self._settings = {tuple(one.arm.values()): one for one in tried}
        self.ranking = rank(transcripts, tried, target).with_columns(
            temperature=pl.lit(temperature, pl.Float64),
            at_server_temperature=pl.lit(None, pl.Float64),
        )

    def add_server_temperature(self, sampled: list[Transcript]) -> None:
        """From answers to the same prompts, written at llama-server's own temperature."""
        there = rank(sampled, list(self._settings.values()), self.target)
        there = there.select("workload", *ARM, at_server_temperature="predicted_speedup")
        self.ranking = self.ranking.update(there, on=["workload", *ARM])

    def setting(self, row: Mapping[str, Any]) -> Setting:
        return self._settings[tuple(row[key] for key in ARM)]


def rank(
    transcripts: Sequence[Transcript], tried: Sequence[Setting], target: Target
) -> pl.DataFrame:
    """Predictions for each workload, the fastest first. A noisy curve widens their intervals."""
    workloads = by_workload([*transcripts])
    # A shared drafter learns within one workload. A server meets all of them.
    shared = [one for one in tried if one.state == "shared"]
    plays = [(in_turn(transcripts), [one for one in tried if one.state != "shared"])]
    plays += [(requests, shared) for requests in workloads.values()]
    rows = pl.concat(
        _predictions(requests, listed[at : at + _AT_ONCE], target)
        for requests, listed in plays
        for at in range(0, len(listed), _AT_ONCE)
    )
    column = pl.col
    doubt = 1 + target.curve.spread if target.curve and target.curve.spread > NOISY else 1
    order = column("workload").replace_strict({name: at for at, name in enumerate(workloads)})
    return rows.sort(order, "predicted_ms", maintain_order=True).select(
        "workload",
        *ARM,
        "predicted_speedup",
        (1000 * column("tokens") / column("predicted_ms")).alias("predicted_tokens_per_s"),
        (column("accepted") / column("drafted")).fill_nan(None).alias("acceptance"),
        (column("drafting_steps") / column("steps")).alias("drafting_step_share"),
        (column("tokens") / column("steps")).alias("tokens_per_step"),
        *("requests", *simulate.COUNTS, "uses_static", "server_flags"),
        *("conversations", column("predicted_low") / doubt, column("predicted_high") * doubt),
    )


def _predictions(requests: list[Transcript], tried: list[Setting], target: Target) -> pl.DataFrame:
    # The turns of one conversation are alike, so together they count as one prompt.
    firsts: dict[object, int] = {}
    chats = pl.Series(
        [firsts.setdefault(one.conversation or at, at) for at, one in enumerate(requests)]
    )
    scores = simulate.score(requests, tried, target)
    totals = (
        scores.with_columns(chat=chats.gather(scores["request"]))
        .group_by("candidate", "workload", "chat", maintain_order=True)
        .agg(pl.col(*simulate.COUNTS, *_TIMES).sum(), requests=pl.len())
        .group_by("candidate", pl.col("workload").cast(pl.String), maintain_order=True)
        .agg(pl.col(*simulate.COUNTS, "requests").cast(pl.Int64).sum(), *_TIMES)
    )
    rows = []
    for row in totals.iter_rows(named=True):
        one, times = tried[row.pop("candidate")], [row.pop(name) for name in _TIMES]
        gain = statistics.over_prompts(times[0], times[1], row["tokens"])
        rows.append(
            one.arm
            | row
            | dict(zip(PREDICTED, (gain.value, gain.low, gain.high), strict=True))
            | {"conversations": gain.repeats, "predicted_ms": sum(times[1])}
            | {"server_flags": one.server_flags}
            | {"uses_static": one.settings.get("static") is not None}
        )
    return pl.DataFrame(
        rows, schema_overrides={"server_flags": pl.String}, infer_schema_length=None
    )


def with_measurements(
    ranking: pl.DataFrame, runs: pl.DataFrame | None, curve: VerifyCurve | None = None
) -> pl.DataFrame:
    """A row's `device` and `engine` are those of its real runs, or else of the curve."""
    if runs is None:
        joined = ranking.with_columns(
            *(pl.lit(None, pl.Float64).alias(f"measured_{name}") for name in _MEASURED),
            *(pl.lit(None, pl.String).alias(name) for name in ORIGIN),
        )
    else:
        measured = _measured(runs).select("workload", *ARM, "^measured_.*$", *ORIGIN)
        joined = ranking.join(measured, on=["workload", *ARM], how="left", maintain_order="left")
    timed = curve.provenance.cells() if curve else {}
    return joined.with_columns(
        pl.col(name).fill_null(pl.lit(timed.get(name), pl.String)) for name in ORIGIN
    )


def _measured(runs: pl.DataFrame) -> pl.DataFrame:
    renamed = pl.col(_MEASURED).cast(pl.Float64).name.prefix("measured_")
    return speedups.summarise(runs).with_columns(renamed)


def geometric_means(ranking: pl.DataFrame, runs: pl.DataFrame | None = None) -> pl.DataFrame:
    """Each setting over all the workloads, as one server has to run it; the best first.

    It counts as measured only if it ran on every workload.
    """
    grouped = ranking.group_by(ARM, maintain_order=True).agg(
        *PREDICTED,
        pl.col("server_flags").first(),
        pl.col("predicted_speedup").min().alias("worst_speedup"),
        pl.col("workload").sort_by("predicted_speedup").first().alias("worst_workload"),
        pl.col("conversations", "tokens", "drafted", "accepted").sum(),
        pl.col("^at_server_temperature$").log().mean().exp(),
        *joined_origin(ranking),
    )
    means = [statistics.geometric_mean(*row) for row in grouped[PREDICTED].iter_rows()]
    values = pl.DataFrame(
        [(one.value, one.low, one.high) for one in means], PREDICTED, orient="row"
    )
    names = [f"measured_{name}" for name in _MEASURED[:-1]]
    if runs is None:
        grouped = grouped.with_columns(pl.lit(None, pl.Float64).alias(name) for name in names)
    else:
        real = _measured(runs)
        several = ranking["workload"].n_unique() > 1
        whole = real.filter(workload=speedups.ALL_WORKLOADS) if several else real
        grouped = grouped.join(whole.select(*ARM, *names), ARM, "left", maintain_order="left")
    return grouped.with_columns(values).sort(PREDICTED[0], descending=True, maintain_order=True)


def prediction_errors(ranking: pl.DataFrame) -> pl.DataFrame:
    """The drafters that were measured, with each prediction's relative error."""
    return ranking.filter(
        pl.col("measured_speedup").is_not_null(), pl.col("drafter") != "none"
    ).with_columns(
        (pl.col(f"predicted_{name}") / pl.col(f"measured_{name}") - 1).alias(f"{name}_error")
        for name in ("speedup", "tokens_per_s")
    )
