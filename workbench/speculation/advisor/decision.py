"""Which setting to run, and whether the evidence is enough to say."""

import math
from typing import Any, NamedTuple

import polars as pl

from workbench.core.statistics import Estimate
from workbench.speculation.advisor.ranking import Forecast
from workbench.speculation.drafters.setting import SERVE
from workbench.speculation.runs.speedups import with_labels

ON, OFF, UNSURE = "Turn it on", "Leave it off", "Cannot tell yet"
# A smaller gain is inside the error of a prediction.
WORTHWHILE = 1.05
# "Leave it off" has to rule out this much.
_CLEAR_GAIN = 1.10
# One server runs one setting for all its workloads. One that slows none below this is preferred,
# if it keeps as much of the best setting's gain.
HARMLESS = 0.98
# What `workbench serve` must add, to be worth running another program.
_WORTH_A_CHANGE = 1.03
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


def runnable(rows: pl.DataFrame, forecast: Forecast, *, in_server: bool) -> pl.DataFrame:
    """What the user can change to: flags for a server that stays up, or else any cold drafter.

    Their forecasts are for conversations that took no part in choosing among them.
    """
    others = with_labels(as_served(rows)).filter(pl.col("label") != forecast.baseline.label)
    served = others.filter(pl.col("state") != "shared").drop_nulls("server_flags")
    return forecast.held_out(served if in_server and len(served) else drafters_in(rows, "isolated"))


def choose(rows: pl.DataFrame, forecast: Forecast, *, in_server: bool, built: bool) -> Decision:
    """`workbench serve` can win only once it is `built`."""
    stock = decide(runnable(rows, forecast, in_server=in_server))
    ours = decide(drafters_in(rows, "server").filter(drafter=SERVE))
    if not (built and ours.row and ours.outcome == ON):
        return stock
    beaten = stock.row is None or expected(ours.row) >= _WORTH_A_CHANGE * expected(stock.row)
    return ours if beaten or stock.outcome != ON else stock


def decide(rows: pl.DataFrame) -> Decision:
    """`rows` are settings for one workload or for all together, the best predicted first."""
    if rows.is_empty():
        return Decision(UNSURE, None)
    if "worst_speedup" in rows.columns:
        close = pl.col("predicted_speedup") >= HARMLESS * pl.col("predicted_speedup").max()
        harmless = close & (pl.col("worst_speedup") >= HARMLESS)
        rows = rows.sort(~harmless, maintain_order=True)
    leaders = [*rows.head(1).to_dicts(), *rows.drop_nulls("measured_speedup").to_dicts()]
    paying = [row for row in leaders if outcome(row) == ON]
    if leaders[0]["measured_speedup"] is not None:
        paying.sort(key=expected, reverse=True)
    chosen = [*paying, *leaders][0]
    return Decision(outcome(chosen), chosen)


def expected(row: Row) -> float:
    """A few real runs are about as far off as a forecast, so they move it half of the way."""
    real = borne_out(row)
    return math.sqrt(row["predicted_speedup"] * (real.value if real else row["predicted_speedup"]))


def measured(row: Row) -> Estimate | None:
    if row["measured_speedup"] is None:
        return None
    return Estimate(
        row["measured_speedup"], row["measured_speedup_low"], row["measured_speedup_high"]
    )


def borne_out(row: Row) -> Estimate | None:
    """The forecast for all the text, if it errs as it did on the text that really ran."""
    if (real := measured(row)) is None:
        return None
    scale = row["predicted_speedup"] / row["checked_forecast"]
    return Estimate(
        scale * real.value, real.low and scale * real.low, real.high and scale * real.high
    )


def outcome(row: Row) -> str:
    predicted, real = _by_text(row, row["predicted_speedup"]), borne_out(row)
    if real is None:
        return predicted
    # Timing the same prompts again says nothing of other prompts, so their doubt carries over.
    found = _by_text(row, real.value)
    if found == ON:
        return ON if predicted == ON or real.side_of() == "above" else predicted
    if real.low is None and real.value >= 1 and predicted == ON:
        return _by_text(row, expected(row))  # One run has no interval, so it only has its half.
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
