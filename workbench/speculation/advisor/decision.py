"""Which setting to run, and whether the evidence is enough to say."""

from typing import Any, NamedTuple

import polars as pl

from workbench.core.statistics import Estimate
from workbench.speculation.runs.speedups import with_labels

ON, OFF, UNSURE = "Turn it on", "Leave it off", "Cannot tell yet"
# A smaller gain is inside the error of a prediction.
WORTHWHILE = 1.05
# "Leave it off" has to rule out this much.
_CLEAR_GAIN = 1.10
# One server runs one setting for all its workloads, and it must slow none below this.
HARMLESS = 0.98
_FEWEST_TOKENS = 32

Row = dict[str, Any]


class Decision(NamedTuple):
    outcome: str
    row: Row | None  # the setting that it is about; None if no drafter was tried


def drafters_in(rows: pl.DataFrame, *states: str) -> pl.DataFrame:
    real = ~pl.col("drafter").is_in(["none", "ceiling"])
    return with_labels(rows).filter(real, pl.col("state").is_in(states))


def as_served(rows: pl.DataFrame) -> pl.DataFrame:
    """Without the cold rows of flags that were also played as a running server plays them."""
    cold = (pl.col("state") == "isolated") & pl.col("server_flags").is_not_null()
    played_warm = (pl.col("state") == "server").any().over("drafter", "settings")
    return rows.filter(~(cold & played_warm))


def runnable(rows: pl.DataFrame, *, in_server: bool) -> pl.DataFrame:
    """What the user can switch on: flags for a server that stays up, or else any cold drafter."""
    served = drafters_in(as_served(rows), "isolated", "server").drop_nulls("server_flags")
    return served if in_server and len(served) else drafters_in(rows, "isolated")


def decide(rows: pl.DataFrame) -> Decision:
    """`rows` are settings for one workload or for all together, the best predicted first.

    The forecast picks the setting, since real runs are too noisy to rank close ones. A run can
    still overrule it, and then another that was run and does pay takes its place.
    """
    if "worst_speedup" in rows.columns:
        harmless = rows.filter(pl.col("worst_speedup") >= HARMLESS)
        rows = harmless if len(harmless) and outcome(harmless.row(0, named=True)) == ON else rows
    leaders = [*rows.head(1).to_dicts(), *rows.drop_nulls("measured_speedup").to_dicts()]
    if not leaders:
        return Decision(UNSURE, None)
    chosen = next((row for row in leaders if outcome(row) == ON), leaders[0])
    return Decision(outcome(chosen), chosen)


def measured(row: Row) -> Estimate | None:
    if row["measured_speedup"] is None:
        return None
    return Estimate(
        row["measured_speedup"], row["measured_speedup_low"], row["measured_speedup_high"]
    )


def outcome(row: Row) -> str:
    predicted, real = _by_text(row, row["predicted_speedup"]), measured(row)
    if real is None:
        return predicted
    # Timing the same prompts again says nothing of other prompts, so their doubt carries over.
    found = _by_text(row, real.value)
    if found == ON:
        return ON if predicted == ON or real.side_of() == "above" else predicted
    if found == OFF and predicted != OFF and (real.high is None or real.high >= _CLEAR_GAIN):
        return UNSURE
    return found


def _by_text(row: Row, speedup: float) -> str:
    scale = speedup / row["predicted_speedup"]
    gain = Estimate(speedup, scale * row["predicted_low"], scale * row["predicted_high"])
    return forecast_outcome(gain, row["tokens"])


def forecast_outcome(gain: Estimate, tokens: int) -> str:
    """For a speed-up with its interval over prompts, which hold so many tokens."""
    if tokens < _FEWEST_TOKENS:
        return UNSURE
    if gain.value >= WORTHWHILE:
        return ON if gain.side_of() == "above" else UNSURE
    return OFF if gain.side_of(_CLEAR_GAIN) == "below" else UNSURE
