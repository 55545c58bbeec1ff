"""The table of real runs, and medians with 95% intervals over its repeats."""

from typing import Any

import polars as pl

from workbench.core import statistics
from workbench.core.errors import InputError
from workbench.core.provenance import ORIGIN, joined_origin
from workbench.models.session import Session
from workbench.speculation.runs.loop import COUNTS, TIMINGS

ALL_WORKLOADS = "all (geometric mean)"
ARM = ["drafter", "settings", "state"]


def runs_frame(rows: list[dict[str, Any]], session: Session) -> pl.DataFrame:
    """Adds up the requests of each workload, arm and repeat. What no row reports stays null."""
    keys = dict.fromkeys(("workload", "drafter", "stage", "settings", "state"), pl.String)
    sums = dict.fromkeys(COUNTS, pl.Int64()) | dict.fromkeys(TIMINGS, pl.Float64())
    runs = (
        pl.DataFrame(rows, {**keys, "repeat": pl.Int64, **sums})
        .group_by(*keys, "repeat", maintain_order=True)
        .agg(pl.when(pl.col(name).count() > 0).then(pl.col(name).sum()) for name in sums)
        .filter(pl.col("tokens") > 0)
        .with_columns(
            tokens_per_s=1000 * pl.col("tokens") / pl.col("total_ms"),
            draft_share=pl.col("draft_ms") / pl.col("total_ms"),
        )
        .insert_column(0, pl.lit(session.model.name).alias("model"))
    )
    return session.provenance.stamp(runs)


def with_labels(frame: pl.DataFrame) -> pl.DataFrame:
    shared = pl.when(pl.col("state") == "shared").then(pl.lit("(shared)"))
    words = pl.col("drafter"), pl.col("settings").replace("", None), shared
    return frame.with_columns(label=pl.concat_str(words, separator=" ", ignore_nulls=True))


def summarise(runs: pl.DataFrame, *, against: str = "none") -> pl.DataFrame:
    """A row for each workload and arm. `speedup` pairs each repeat with that of `against`."""
    runs = with_labels(runs).sort("repeat", maintain_order=True)
    labels = runs["label"].unique(maintain_order=True).to_list()
    named = runs.filter(pl.col("drafter") == against)["label"].unique().to_list()
    if against not in labels and len(named) != 1:
        raise InputError(f"There is no single arm {against!r}; choose from {', '.join(labels)}.")
    reference = runs.filter(pl.col("label") == (against if against in labels else named[0]))
    paired = runs.join(
        reference.select("workload", "repeat", reference="tokens_per_s"),
        on=["workload", "repeat"],
        maintain_order="left",
    )
    groups = paired.partition_by("workload", "label", maintain_order=True)
    if (count := paired["workload"].n_unique()) > 1:
        everywhere = paired.filter(pl.col("workload").n_unique().over("label") == count)
        groups += _over_workloads(everywhere).partition_by("label", maintain_order=True)
    summary = pl.DataFrame(map(_summary_row, groups), infer_schema_length=None)
    return summary.cast(dict.fromkeys(("source_detail", *ORIGIN), pl.String))


def _over_workloads(paired: pl.DataFrame) -> pl.DataFrame:
    grouped = paired.group_by("label", "repeat", maintain_order=True).agg(
        pl.col("model", *ARM, "stage", "source", "source_detail").first(),
        pl.col("tokens", "steps", "drafted", "accepted").sum(),
        pl.col("tokens_per_s", "reference").log().mean().exp(),
        *joined_origin(paired),
        draft_share=pl.col("draft_ms").sum() / pl.col("total_ms").sum(),
    )
    return grouped.with_columns(workload=pl.lit(ALL_WORKLOADS))


def _summary_row(group: pl.DataFrame) -> dict[str, Any]:
    names = ("model", "workload", "label", *ARM, "stage", "tokens", "steps", "drafted", "accepted")
    row = {name: group[name][0] for name in names} | {"repeats": len(group)}
    for name in ("tokens_per_s", "draft_share"):
        row |= statistics.estimate(group[name]).columns(name)
    speedup = statistics.ratio(group["tokens_per_s"], group["reference"])
    row |= speedup.columns("speedup")
    beyond = None if speedup.low is None else speedup.side_of() != "cannot tell"
    origin = group.select(pl.col("source", "source_detail").first(), *joined_origin(group))
    return row | {"beyond_noise": beyond} | origin.row(0, named=True)


def speedup_text(row: dict[str, Any], digits: int = 2) -> str:
    low, high = row["speedup_low"], row["speedup_high"]
    bounds = "" if low is None else f" ({low:.{digits}f} to {high:.{digits}f})"
    return f"{row['speedup']:.{digits}f}×{bounds}"
