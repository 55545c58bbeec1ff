"""Where in some transcripts speculation pays, in the numbers that papers report."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from workbench.chats.transcript import Transcript
from workbench.core.errors import InputError
from workbench.core.spreadsheet import inert
from workbench.core.statistics import over_prompts
from workbench.speculation.drafters.running import Target
from workbench.speculation.drafters.setting import Setting
from workbench.speculation.runs import simulate
from workbench.speculation.runs.speedups import ARM

OVERALL, UNMARKED = "overall", "unmarked"
# The columns that tell the rows of each breakdown apart.
GROUPS = {
    "request": ("workload", "conversation", "turn"),
    "conversation": ("workload", "conversation"),
    "workload": ("workload",),
    "turn": ("turn",),
    "kind": ("kind",),
    "position": ("position",),
}
_SUMS = (*simulate.COUNTS, "plain_ms", "predicted_ms")


def breakdown(
    transcripts: Sequence[Transcript],
    drafters: Sequence[Setting],
    target: Target,
    by: str = "workload",
) -> pl.DataFrame:
    """A row for each drafter and group. By workload, the last group is "overall"."""
    if not isinstance(by, str) or by not in GROUPS:
        raise InputError(f"There is no breakdown by {by!r:.60}; choose from {', '.join(GROUPS)}.")
    if not drafters:
        raise InputError("A breakdown needs at least one drafter.")
    assert target.curve is not None
    if by in ("kind", "position"):
        parts = simulate.score_steps(transcripts, drafters, target)
    else:
        parts = iter(simulate.score(transcripts, drafters, target).partition_by("candidate"))
    places, frames = places_of(transcripts), []
    for one, part in zip(drafters, parts, strict=True):
        rows = part.drop("workload").hstack(places[part["request"]])
        if by == "position":
            found = by_position(rows)
        elif by == "kind":
            found = summarised(rows.with_columns(kind=kinds_at(transcripts, rows)), GROUPS[by])
        else:
            found = summarised(rows, GROUPS[by])
        if by == "workload" and len(found) > 1:
            everything = rows.with_columns(workload=pl.lit(OVERALL))
            found = pl.concat([found, summarised(everything, GROUPS[by])])
        arm = {name: pl.lit(one.arm[name]) for name in ARM}
        frames.append(
            found.with_columns(**arm).select(*GROUPS[by], *ARM, pl.exclude(*GROUPS[by], *ARM))
        )
    timed = target.curve.provenance
    about = {"curve_source": timed.kind, "curve_detail": timed.detail or None}
    about |= {"device": timed.device, "engine": timed.engine}
    cells = (pl.lit(cell, pl.String).alias(name) for name, cell in about.items())
    return inert(pl.concat(frames).with_columns(cells))


def places_of(transcripts: Sequence[Transcript]) -> pl.DataFrame:
    rows = [
        (one.workload, one.conversation or f"{one.workload}, request {at}", one.turn)
        for at, one in enumerate(transcripts, 1)
    ]
    return pl.DataFrame(rows, GROUPS["request"], orient="row")


def kinds_at(transcripts: Sequence[Transcript], steps: pl.DataFrame) -> pl.Series:
    """A step counts with the kind of text that its first token is in."""
    offsets = np.cumsum([0, *(len(one.answer) for one in transcripts)])
    starts, kinds = [], []
    for offset, one in zip(offsets, transcripts, strict=False):
        starts += [offset + span.start for span in one.spans] or [offset]
        kinds += [span.kind for span in one.spans] or [UNMARKED]
    positions = offsets[steps["request"].to_numpy()] + steps["position"].to_numpy()
    return pl.Series(kinds).gather(np.searchsorted(starts, positions, "right") - 1)


def summarised(scores: pl.DataFrame, keys: Sequence[str]) -> pl.DataFrame:
    """One drafter's scores by group. The turns of a conversation together count as one prompt."""
    prompts = (
        scores.filter(pl.col("steps") > 0)
        .group_by(*dict.fromkeys([*keys, "conversation"]), maintain_order=True)
        .agg(pl.col(_SUMS).sum(), requests=pl.col("request").n_unique())
        .group_by(keys, maintain_order=True)
        .agg(*_SUMS, "requests")
    )
    rows = [
        {key: group[key] for key in keys} | _numbers(group)
        for group in prompts.iter_rows(named=True)
    ]
    floats = pl.selectors.ends_with("_low", "_high") | pl.selectors.by_name("acceptance")
    return pl.DataFrame(rows, infer_schema_length=None).cast({floats: pl.Float64})


def _numbers(prompts: dict[str, Any]) -> dict[str, Any]:
    """`prompts` has a list for each of the sums, with a value for each prompt."""
    totals = {name: sum(prompts[name]) for name in ("requests", *_SUMS)}
    tokens, count = np.array(prompts["tokens"]), len(prompts["tokens"])
    found: dict[str, Any] = {}
    for name, prefix, top, bottom in (
        ("mean_accepted_tokens", "mean_accepted", "tokens", "steps"),
        ("predicted_speedup", "predicted", "plain_ms", "predicted_ms"),
    ):
        found[name], low, high = totals[top] / totals[bottom], None, None
        if count > 1:
            low, high = over_prompts(prompts[top], prompts[bottom], totals["tokens"]).ends
            low = max(low, 1.0) if top == "tokens" else low  # every pass yields a token
        found |= {f"{prefix}_low": low, f"{prefix}_high": high}
    # Spec-Bench divides the means of the prompts' speeds, so that short answers weigh as long ones.
    speeds = (tokens / prompts["predicted_ms"]).mean(), (tokens / prompts["plain_ms"]).mean()
    found["predicted_mean_speedup"] = float(speeds[0] / speeds[1])
    found["acceptance"] = totals["accepted"] / totals["drafted"] if totals["drafted"] else None
    return found | {"conversations": count} | totals


def by_position(steps: pl.DataFrame) -> pl.DataFrame:
    """How the first, second ... token of a draft fares.

    `acceptance` is a share of all drafts. `acceptance_if_reached` is a share of those that had a
    token there and were right until then.
    """
    drafted, accepted = steps["drafted"].to_numpy(), steps["accepted"].to_numpy()

    def at_least(lengths: np.ndarray) -> np.ndarray:
        return np.bincount(lengths, minlength=drafted.max() + 1)[::-1].cumsum()[::-1][1:]

    counts = {
        "position": 1 + np.arange(drafted.max()),
        "drafted": at_least(drafted),
        "reached": at_least(np.minimum(drafted, accepted + 1)),
        "accepted": at_least(accepted),
    }
    return pl.DataFrame(counts).with_columns(
        acceptance=pl.col("accepted") / int(np.count_nonzero(drafted)),
        acceptance_if_reached=(pl.col("accepted") / pl.col("reached")).fill_nan(None),
    )
