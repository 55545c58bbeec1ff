"""Every setting's predicted speed on every workload, and the same beside real runs."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from workbench.chats.transcript import Transcript, by_workload, in_turn
from workbench.core import statistics
from workbench.core.provenance import ORIGIN, joined_origin
from workbench.models.curve import NOISY
from workbench.speculation.drafters.heads import HeadSetting
from workbench.speculation.drafters.running import Target
from workbench.speculation.drafters.setting import Setting
from workbench.speculation.runs import prices, simulate, speedups
from workbench.speculation.runs.speedups import ARM

PREDICTED = ("predicted_speedup", "predicted_low", "predicted_high")
_MEASURED = ("speedup", "speedup_low", "speedup_high", "tokens_per_s")
_CHECKED = ("checked_forecast", "checked_tokens_per_s")
# Settings to score together. A large log gives thousands of rows for each.
_AT_ONCE = 250
_FOLDS = 10


class Forecast:
    """Some settings replayed on some transcripts. Speed-ups are against the `baseline`."""

    def __init__(
        self,
        transcripts: Sequence[Transcript],
        tried: Sequence[Setting],
        target: Target,
        baseline: Setting | None = None,
    ) -> None:
        assert target.curve is not None
        self.requests, self.target, self.curve = in_turn(transcripts), target, target.curve
        self.baseline = baseline or Setting.of("none")
        arms = {_key(one.arm): one for one in (self.baseline, *tried, self.baseline)}
        self.settings = list(arms.values())
        self._places = {key: at for at, key in enumerate(arms)}
        names = np.array([one.workload for one in self.requests])
        self._workloads = {name: names == name for name in by_workload(transcripts)}
        # The turns of one conversation are alike, so together they count as one prompt.
        chats: dict[object, int] = {}
        self._chats = np.array(
            [
                chats.setdefault(one.conversation or at, len(chats))
                for at, one in enumerate(self.requests)
            ]
        )
        self._scores = self._replay()
        self._reading_ms = prices.prompts_ms(self.requests, self.curve)
        self.ranking = self._ranked()

    def setting(self, row: Mapping[str, Any]) -> Setting:
        return self.settings[self._places[_key(row)]]

    def _replay(self) -> dict[str, NDArray[Any]]:
        """Each of the scores, by setting and request."""
        shape = len(self.settings), len(self.requests)
        scores: dict[str, NDArray[Any]]
        scores = {name: np.zeros(shape, np.int32) for name in simulate.COUNTS}
        scores |= {name: np.zeros(shape) for name in ("predicted_ms", "drafting_ms")}
        # A shared drafter learns within one workload. A server meets all of them.
        shared = np.array([one.state == "shared" for one in self.settings])
        plays = [(~shared, np.ones(shape[1], bool))]
        for playing, played in [*plays, *((shared, own) for own in self._workloads.values())]:
            requests = [self.requests[at] for at in np.flatnonzero(played)]
            for first in range(0, playing.sum(), _AT_ONCE):
                places = np.flatnonzero(playing)[first : first + _AT_ONCE]
                rows = simulate.score(requests, [self.settings[at] for at in places], self.target)
                for name, table in scores.items():
                    table[np.ix_(places, played)] = rows[name].to_numpy().reshape(len(places), -1)
        return scores

    def _ranked(self) -> pl.DataFrame:
        """A row for each workload and setting, the fastest first."""
        rows = []
        for workload, own in self._workloads.items():
            sums = {name: table[:, own].sum(axis=1) for name, table in self._scores.items()}
            chats = np.unique(self._chats[own], return_inverse=True)[1]
            times = [np.bincount(chats, ms[own]) for ms in self._scores["predicted_ms"]]
            about = {"workload": workload, "requests": int(own.sum()), "prompt_share": None}
            if self._reading_ms is not None:
                reading = self._reading_ms[own].sum() * (1 + _prompt_cost(self.baseline))
                about["prompt_share"] = reading / (reading + times[0].sum())
            for at in np.argsort(sums["predicted_ms"], kind="stable"):
                totals = {name: values[at].item() for name, values in sums.items()}
                gain = statistics.over_prompts(times[0], times[at], totals["tokens"])
                figures = dict(zip(PREDICTED, (gain.value, gain.low, gain.high), strict=True))
                rows.append(
                    about | self._about(at) | totals | figures | {"conversations": gain.repeats}
                )
        types = {"server_flags": pl.String, "prompt_share": pl.Float64}
        frame = pl.DataFrame(rows, schema_overrides=types, infer_schema_length=None)
        column = pl.col
        doubt = 1 + self.curve.spread if self.curve.spread > NOISY else 1
        return frame.select(
            *("workload", *ARM, "predicted_speedup"),
            _wait_speedup(),
            (1000 * column("tokens") / column("predicted_ms")).alias("predicted_tokens_per_s"),
            (column("accepted") / column("drafted")).fill_nan(None).alias("acceptance"),
            (column("drafting_steps") / column("steps")).alias("drafting_step_share"),
            (column("tokens") / column("steps")).alias("tokens_per_step"),
            *("requests", *simulate.COUNTS, "uses_static", "server_flags"),
            *("conversations", column("predicted_low") / doubt, column("predicted_high") * doubt),
            (column("drafting_ms") / column("predicted_ms")).alias("draft_share"),
            *("prompt_share", "prompt_speedup"),
        )

    def _about(self, at: int) -> dict[str, Any]:
        one = self.settings[at]
        return one.arm | {
            "server_flags": one.server_flags,
            "uses_static": one.settings.get("static") is not None,
            "prompt_speedup": (1 + _prompt_cost(self.baseline)) / (1 + _prompt_cost(one)),
        }

    def is_baseline(self) -> pl.Expr:
        return pl.all_horizontal(pl.col(key) == value for key, value in self.baseline.arm.items())

    def held_out(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Takes from the forecasts of `rows` the luck that comes of choosing the best of them.

        The conversations are cut into parts, and each part is scored under the setting that does
        best on all the others. `rows` are of one workload, or else of all together.
        """
        workloads = [*self._workloads.values()]
        if len(rows) and "workload" in rows.columns:
            workloads = [self._workloads[rows["workload"][0]]]
        folds = self._folds(np.any(workloads, axis=0))
        if len(rows) < 2 or len(folds) < 2:
            return rows
        times = self._scores["predicted_ms"]
        rivals = times[[self._places[_key(row)] for row in rows[ARM].iter_rows(named=True)]]

        def gains(ms: NDArray[np.float64], among: NDArray[np.bool_] | bool = True) -> Any:
            parts = [own & among for own in workloads if (own & among).any()]
            return np.mean([np.log(times[0, own].sum() / ms[..., own].sum(-1)) for own in parts], 0)

        unseen = np.zeros(times.shape[1])
        for fold in folds:
            unseen[fold] = rivals[gains(rivals, ~fold).argmax(), fold]
        kept = min(1.0, np.exp(gains(unseen) - gains(rivals).max()))
        scaled = pl.col(*PREDICTED, "^predicted_tokens_per_s$") * kept
        return rows.with_columns(scaled).with_columns(_wait_speedup())

    def _folds(self, among: NDArray[np.bool_]) -> list[NDArray[np.bool_]]:
        """Runs of whole conversations, or of turns if there is only one."""
        units = np.unique(self._chats[among], return_inverse=True)[1]
        units = units if units.max() else np.arange(len(units))
        parts = np.full(len(among), -1)
        parts[among] = units * min(_FOLDS, units.max() + 1) // (units.max() + 1)
        return [parts == part for part in range(parts.max() + 1)]


class Check(NamedTuple):
    """Real runs, and the forecast for just the work that they did."""

    runs: pl.DataFrame
    forecast: Forecast


def _key(row: Mapping[str, Any]) -> tuple[str, ...]:
    return tuple(row[key] for key in ARM)


def _prompt_cost(setting: Setting) -> float:
    return setting.habits.prompt_cost if isinstance(setting, HeadSetting) and setting.habits else 0


def _wait_speedup() -> pl.Expr:
    share = pl.col("prompt_share")
    wait = share / pl.col("prompt_speedup") + (1 - share) / pl.col("predicted_speedup")
    return (1 / wait).alias("wait_speedup")


def with_measurements(forecast: Forecast, check: Check | None = None) -> pl.DataFrame:
    """A row's `device` and `engine` are those of its real runs, or else of the curve."""
    ranking = _joined(forecast.ranking, check and _measured(check), ["workload", *ARM])
    timed = forecast.curve.provenance.cells()
    return ranking.with_columns(
        pl.col(name).fill_null(pl.lit(timed.get(name), pl.String)) for name in ORIGIN
    )


def _joined(rows: pl.DataFrame, real: pl.DataFrame | None, keys: list[str]) -> pl.DataFrame:
    types: dict[str, Any] = {f"measured_{name}": pl.Float64 for name in _MEASURED}
    types |= dict.fromkeys(_CHECKED, pl.Float64)
    types |= {name: pl.String for name in ORIGIN if name not in rows.columns}
    if real is None:
        return rows.with_columns(pl.lit(None, kind).alias(name) for name, kind in types.items())
    return rows.join(real.select(*keys, *types), keys, "left", maintain_order="left")


def _measured(check: Check) -> pl.DataFrame:
    """For each workload that ran, and for all of them if there are several."""
    same = check.forecast
    real = speedups.summarise(check.runs, against=same.baseline.label).with_columns(
        pl.col(_MEASURED).cast(pl.Float64).name.prefix("measured_")
    )
    # Our loop's plain passes may be slower than the engine's own, which is what users have.
    overlap = pl.when(same.is_baseline()).then(1).otherwise(same.curve.overlap)
    each = same.ranking.select(
        "workload",
        *ARM,
        checked_forecast="predicted_speedup",
        checked_tokens_per_s="predicted_tokens_per_s",
    )
    whole = each.group_by(ARM).agg(pl.col(_CHECKED).log().mean().exp())
    whole = whole.with_columns(workload=pl.lit(speedups.ALL_WORKLOADS))
    real = real.with_columns(pl.col("^measured_speedup.*$") * overlap)
    return real.join(pl.concat([each, whole], how="diagonal"), ["workload", *ARM])


def geometric_means(ranking: pl.DataFrame, check: Check | None = None) -> pl.DataFrame:
    """Each setting over all the workloads, as one server has to run it; the best first.

    It counts as measured only if it ran on every workload that any setting ran on.
    """
    grouped = ranking.group_by(ARM, maintain_order=True).agg(
        *PREDICTED,
        pl.col("server_flags", "uses_static", "prompt_speedup").first(),
        pl.col("predicted_speedup").min().alias("worst_speedup"),
        pl.col("workload").sort_by("predicted_speedup").first().alias("worst_workload"),
        pl.col("conversations", "requests", "tokens", "drafted", "accepted").sum(),
        pl.col("prompt_share", "draft_share").mean(),
        *joined_origin(ranking),
    )
    means = [statistics.geometric_mean(*row) for row in grouped[PREDICTED].iter_rows()]
    values = pl.DataFrame(
        [(one.value, one.low, one.high) for one in means], PREDICTED, orient="row"
    )
    real = check and _measured(check)
    if real is not None and real["workload"].n_unique() > 1:
        real = real.filter(workload=speedups.ALL_WORKLOADS)
    rows = _joined(grouped.with_columns(values).with_columns(_wait_speedup()), real, ARM)
    return rows.sort(PREDICTED[0], descending=True, maintain_order=True)


def prediction_errors(ranking: pl.DataFrame) -> pl.DataFrame:
    """The drafters that were measured, with the forecast for the same work and its error."""
    rows = ranking.filter(pl.col("measured_speedup") != 1, pl.col("drafter") != "none")
    if "checked_forecast" in rows.columns:  # Saved rankings of earlier releases lack it.
        rows = rows.with_columns(
            predicted_speedup="checked_forecast", predicted_tokens_per_s="checked_tokens_per_s"
        )
    return rows.with_columns(
        (pl.col(f"predicted_{name}") / pl.col(f"measured_{name}") - 1).alias(f"{name}_error")
        for name in ("speedup", "tokens_per_s")
    )
