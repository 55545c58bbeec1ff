"""The measurements that the essay tells of: the user's where they have them, else the project's."""

import itertools
import warnings
from collections.abc import Callable
from typing import Any

import polars as pl

from workbench.core import statistics
from workbench.core.errors import InputError, WorkbenchError, WorkbenchWarning
from workbench.core.provenance import Provenance
from workbench.drafting.stages import STAGES
from workbench.plot import frames
from workbench.publish.site.answers import LONGEST_DRAFT
from workbench.results import folders
from workbench.results.folders import SavedRun
from workbench.study.amdahl import amdahl, summarise_amdahl
from workbench.study.followers import summarise_followers

Facts = dict[str, Any]

SERVE = folders.RECORDED / "serve.csv"
# The least number of followers in each class.
FOLLOWER_CLASSES = {"1": 1, "2 to 9": 2, "10 to 99": 10, "100 or more": 100}
# Spec-Bench's names that a newcomer would not know.
_PLAIN_KINDS = {"qa": "short questions", "math_reasoning": "maths", "rag": "given sources"}
_TIMED_STAGES = ("baseline", "precheck", "tuned")


class _AbsentError(Exception):
    """The run has no such table, which needs no warning."""


class Evidence:
    """Each finding has a `mark` for its caption, and `machines` says whose marks those are."""

    def __init__(self, run: SavedRun) -> None:
        [recorded] = folders.load_results().runs
        self.is_users = run.manifest != recorded.manifest
        self.machines: dict[str, list[str]] = {}
        self._run, self._recorded = run, recorded
        self.stages = self._found("stages", _stages)
        self.keys = self._found("follower counts", _followers)
        self.lookups = self._found("lookups", _lookups)
        self.token = self._found("time of a token", _token_time)
        self.speeds = self._found("speeds of generation", _speeds)
        self.curve = self._found("verify curve", _curve)
        self.drafters = self._found("comparison of drafters", _drafters)
        self.served = self._served()

    def _found(self, what: str, read: Callable[[SavedRun], Facts]) -> Facts:
        if self.is_users:
            try:
                return read(self._run) | self._marked(self._run.machine, "measured")
            except _AbsentError:
                pass
            except (WorkbenchError, pl.exceptions.PolarsError) as error:
                cause = str(error).splitlines()[0]
                message = f"The essay shows the project's {what}, and not yours. {cause}"
                warnings.warn(message, WorkbenchWarning, stacklevel=2)
        return read(self._recorded) | self._projects(self._recorded.machine)

    def _marked(self, machine: str, mark: str) -> Facts:
        if mark not in (marks := self.machines.setdefault(machine, [])):
            marks.append(mark)
        return {"mark": mark}

    def _projects(self, machine: str) -> Facts:
        if machine != self._recorded.machine:
            return self._marked(machine, "server run")
        return self._marked(machine, "project's run" if self.is_users else "measured")

    def _served(self) -> list[Facts]:
        """What `workbench serve` gained for each model, as all tokens over all time."""
        runs = pl.read_csv(SERVE, infer_schema_length=None).filter(
            pl.col("study") == "single", ~pl.col("drafter").str.contains("control|draft-simple")
        )
        runs = runs.with_columns(pl.col("workload").replace(_PLAIN_KINDS))
        speed, found = (pl.sum("tokens") / pl.sum("ms")).alias("tokens_per_s"), []
        for rows in runs.partition_by("machine", "model"):
            kinds = rows.group_by("model", "workload", "drafter", maintain_order=True).agg(speed)
            together = rows.group_by("model", "drafter").agg(speed, workload=pl.lit("all"))
            facts = _gains(together) | {"workloads": _gains(kinds)["workloads"]}
            facts["requests"] = rows["repeat"].n_unique()
            found.append(facts | self._projects(rows["machine"][0]))
        return found


def _table(run: SavedRun, *names: str) -> pl.DataFrame:
    """The first of these tables that the run itself measured."""
    for name in names:
        table = run.tables.get(name, pl.DataFrame())
        if table.height and Provenance.of(table).kind == "measured":
            frames.require_one_of_each(table, "machine")
            return table
    raise _AbsentError


def _replays(run: SavedRun) -> tuple[pl.DataFrame, float | None]:
    runs, size = frames.at_size(_table(run, "stages"), None)
    frames.require_one_of_each(runs, "corpus")
    if missing := [stage for stage in STAGES if stage not in runs["stage"]]:
        raise InputError(f"It needs all seven stages, and these lack {', '.join(missing)}.")
    return runs, size


def _stages(run: SavedRun) -> Facts:
    runs, size = _replays(run)
    medians = statistics.medians(runs)["stage", "us_per_drafted", "static_bytes", "load_ms"]
    rows = medians.rows_by_key("stage", named=True, unique=True)

    def gain(old: str, new: str) -> statistics.Estimate:
        return statistics.ratio_in(runs, "us_per_drafted", "stage", old, new)

    return {
        "static_mb": size,
        "repeats": runs["repeat"].n_unique(),
        "rows": {
            stage: rows[stage] | {"step": gain(before, stage), "total": gain("baseline", stage)}
            for before, stage in zip(("baseline", *STAGES), STAGES, strict=False)
        },
    }


def _bigrams(run: SavedRun) -> pl.DataFrame:
    counts = _table(run, "followers").filter(n=2)
    if counts.is_empty():
        raise InputError("These count no 2-grams.")
    return next(iter(frames.by_input(frames.largest_corpus(counts)).values()))


def _followers(run: SavedRun) -> Facts:
    return summarise_followers(_bigrams(run)).row(0, named=True)


def _lookups(run: SavedRun) -> Facts:
    counts = _bigrams(run)
    if not counts["lookups"].sum():
        raise InputError("Give wb.followers a text= to look up.")

    def hundred(column: str) -> list[int]:
        """How many of a hundred fall in each class. Rounding the running sum keeps the total."""
        below = [
            counts.filter(pl.col("followers") < least).select(pl.sum(column)).item()
            for least in FOLLOWER_CLASSES.values()
        ]
        ends = [*(round(100 * count / counts[column].sum()) for count in below), 100]
        return [end - start for start, end in itertools.pairwise(ends)]

    return _followers(run) | {"of_ngrams": hundred("ngrams"), "of_lookups": hundred("lookups")}


def _real_runs(run: SavedRun) -> pl.DataFrame:
    runs, _ = frames.at_size(_table(run, "real_generation", "follow_up"), None)
    frames.require_one_of_each(runs, "model", "workload")
    if missing := [stage for stage in _TIMED_STAGES if stage not in runs["drafter"]]:
        raise InputError(f"These runs lack {', '.join(missing)}.")
    return runs


def _token_time(run: SavedRun) -> Facts:
    """From real generation, or else estimated from a replay and the model's speed."""
    try:
        runs, is_estimate = _real_runs(run), False
        times = runs.group_by("stage").agg(
            pl.first("model"),
            share=pl.median("draft_share"),
            draft_us_per_token=(1000 * pl.col("draft_ms") / pl.col("tokens")).median(),
            ms_per_token=((pl.col("total_ms") - pl.col("draft_ms")) / pl.col("tokens")).median(),
        )
    except _AbsentError:
        if "generation" not in run.tables:
            raise
        shares = summarise_amdahl(amdahl(_replays(run)[0], run.tables["generation"]))
        times, is_estimate = shares.unique("stage", keep="first"), True
    rows = times.rows_by_key("stage", named=True, unique=True)
    return {
        "model": rows["baseline"]["model"],
        "is_estimate": is_estimate,
        "model_us": 1000 * rows["baseline"]["ms_per_token"],
        "draft_us": {stage: rows[stage]["draft_us_per_token"] for stage in _TIMED_STAGES},
        "share": rows["baseline"]["share"],
    }


def _speeds(run: SavedRun) -> Facts:
    runs = _real_runs(run)
    arms = [arm for arm in ("none", *_TIMED_STAGES) if arm in runs["drafter"]]
    return {
        "model": runs["model"][0],
        "rows": {a: statistics.estimate(runs.filter(drafter=a)["tokens_per_s"]) for a in arms},
        "gain": statistics.ratio_in(runs, "tokens_per_s", "drafter", "tuned", "baseline"),
    }


def _curve(run: SavedRun) -> Facts:
    curve = _table(run, "verify_curve")
    deepest = curve.filter(pl.col("depth") == pl.col("depth").max()).sort("batch")
    if deepest["batch"].to_list()[: LONGEST_DRAFT + 1] != [*range(1, LONGEST_DRAFT + 2)]:
        raise InputError(f"It needs passes of 1 to {LONGEST_DRAFT + 1} tokens.")
    return {
        "pass_ms": deepest["pass_ms"].to_list()[: LONGEST_DRAFT + 1],
        "depth": deepest["depth"][0],
        "device": Provenance.of(curve).device or "processor",
        "model": run.record("verify_curve")["inputs"].get("model", {}).get("name", "a model"),
    }


def _drafters(run: SavedRun) -> Facts:
    runs = _table(run, "comparison").filter(
        pl.col("state") != "shared", pl.col("drafter") != "ceiling"
    )
    frames.require_one_of_each(runs, "model")
    return _gains(runs)


def _gains(runs: pl.DataFrame) -> Facts:
    """Speed-ups over no speculation, by workload and overall. A drafter gets its best setting."""
    if not {"none", "adaptive"} < set(runs["drafter"]):
        raise InputError("It needs adaptive, another drafter, and no speculation.")
    arm = [name for name in ("workload", "drafter", "settings") if name in runs.columns]
    speeds = runs.group_by(arm, maintain_order=True).agg(speed=pl.median("tokens_per_s"))
    plain = speeds.filter(drafter="none").select("workload", plain="speed")
    gains = (
        speeds.filter(pl.col("drafter") != "none")
        .join(plain, on="workload", maintain_order="left")
        .group_by("workload", "drafter", maintain_order=True)
        .agg(gain=(pl.col("speed") / pl.col("plain")).max())
        .filter(pl.len().over("drafter") == plain.height)
    )
    overall = dict(gains.group_by("drafter").agg(pl.col("gain").log().mean().exp()).rows())
    if "adaptive" not in overall or len(overall) < 2:
        raise InputError("It needs adaptive and another drafter on every workload.")
    by_workload = gains.partition_by("workload", as_dict=True, include_key=False)
    return {
        "model": runs["model"][0],
        "workloads": {name: dict(rows.rows()) for (name,), rows in by_workload.items()},
        "overall": overall,
        "rival": max(overall.keys() - {"adaptive"}, key=overall.__getitem__),
    }
