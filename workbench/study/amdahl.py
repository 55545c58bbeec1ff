"""Drafting's share of the time to generate text, and the most that a faster drafter could gain."""

import math
import numbers

import polars as pl

from workbench.core.errors import InputError
from workbench.core.provenance import ORIGIN, TYPED

_KEYS = ["corpus", "static_mb", "stage", "repeat"]
_COUNTS = ["tokens", "drafted", "accepted", "draft_ms"]


def amdahl(
    runs: pl.DataFrame,
    generation: pl.DataFrame | float | None = None,
    *,
    tokens_per_s: float | None = None,
    acceptance: float | None = None,
) -> pl.DataFrame:
    """Sets each replay against a model's time per token: a row per model and row of `runs`.

    `generation` is a frame like `time_generation`'s, or tokens per second. `acceptance` asks what
    would happen if that share of the same drafts were accepted; each step then emits more or
    fewer tokens for the same drafting work.

    - `share`: drafting time over drafting plus model time, for the same output.
    - `ceiling`: the speed-up if drafting took no time, 1 / (1 - share).
    - `follow_up_share`: drafting time per *accepted* token over the model's time per token.
    """
    usable = isinstance(runs, pl.DataFrame) and {"stage", *_COUNTS} <= {*runs.columns}
    if not usable or runs.is_empty():
        raise InputError("runs must be the frame that wb.benchmark or wb.replay returned.")
    if (generation is None) == (tokens_per_s is None):
        raise InputError("Give the model's speed once: wb.time_generation(), or tokens_per_s=40.")
    speeds = _speeds(tokens_per_s if generation is None else generation)
    if "machine" in runs.columns and isinstance(generation, pl.DataFrame):
        _require_one_machine(runs, generation)

    keys = [name for name in ["machine", *_KEYS] if name in runs.columns]
    counts = runs.select(*keys, pl.col(_COUNTS).cast(pl.Float64))
    tokens, drafted, accepted, draft_ms = map(pl.col, _COUNTS)
    if acceptance is not None:
        if not isinstance(acceptance, numbers.Real) or not 0 <= acceptance <= 1:
            raise InputError(f"acceptance must be from 0 to 1, not {acceptance!r}.")
        supposed = drafted * acceptance
        counts = counts.with_columns(tokens=tokens - accepted + supposed, accepted=supposed)

    model_ms = pl.col("ms_per_token")
    draft_ms_per_token = draft_ms / tokens
    return speeds.join(counts, how="cross", maintain_order="left_right").select(
        *keys,
        "model",
        "ms_per_token",
        tokens_per_s=1000 / model_ms,
        draft_us_per_token=1000 * draft_ms_per_token,
        share=draft_ms_per_token / (draft_ms_per_token + model_ms),
        ceiling=1 + draft_ms_per_token / model_ms,
        follow_up_share=pl.when(accepted > 0).then(draft_ms / accepted / model_ms),
        acceptance=pl.when(drafted > 0).then(accepted / drafted),
        output_from_drafts=accepted / tokens,
        generation_source="generation_source",
        **{name: name for name in ORIGIN if name in speeds.columns},
    )


def summarise_amdahl(shares: pl.DataFrame, *, matters_at: float = 0.05) -> pl.DataFrame:
    """Medians over repeats, and the model speed at which the share would reach `matters_at`."""
    if not isinstance(matters_at, numbers.Real) or not 0 < matters_at < 1:
        raise InputError(f"matters_at must be a share between 0 and 1, not {matters_at!r}.")
    groups = ["machine", "corpus", "static_mb", "stage", "model", "generation_source", *ORIGIN]
    keys = [name for name in groups if name in shares.columns]
    medians = shares.group_by(keys, maintain_order=True).agg(pl.exclude("repeat").median())
    model_us = pl.col("draft_us_per_token") * (1 - matters_at) / matters_at
    return medians.with_columns(matters_from_tokens_per_s=1e6 / model_us)


def real_shares(runs: pl.DataFrame) -> dict[str, float]:
    """Each stage's median share of the time in the runs of `compare_drafters`."""
    by_stage = runs.drop_nulls("stage").group_by("stage", maintain_order=True)
    return dict(by_stage.agg(pl.col("draft_share").median()).rows())


def typed_speed(tokens_per_s: float | None) -> pl.DataFrame:
    """A speed that someone typed in, as a frame like `time_generation`'s."""
    if not isinstance(tokens_per_s, numbers.Real) or not 0 < float(tokens_per_s) < math.inf:
        raise InputError(f"Tokens per second must be a number above 0, not {tokens_per_s!r}.")
    row = {"model": "your model", "ms_per_token": 1000 / tokens_per_s, "source": TYPED.source}
    return pl.DataFrame([row])


def _speeds(generation: pl.DataFrame | float | None) -> pl.DataFrame:
    """A row per model, with its median time and where that comes from."""
    if not isinstance(generation, pl.DataFrame):
        generation = typed_speed(generation)
    if generation.is_empty() or {"model", "ms_per_token", "source"} - {*generation.columns}:
        raise InputError("generation must be a frame like wb.time_generation's, or a number.")
    if not (generation["ms_per_token"] > 0).fill_null(False).all():
        raise InputError("Every ms_per_token of generation must be above 0.")
    keys = [name for name in ["model", *ORIGIN] if name in generation.columns]
    return generation.group_by(keys, generation_source="source", maintain_order=True).agg(
        pl.col("ms_per_token").median()
    )


def _require_one_machine(*frames: pl.DataFrame) -> None:
    machines = {name for frame in frames if "machine" in frame.columns for name in frame["machine"]}
    if len(machines) > 1:
        raise InputError(f"A share needs both times from one machine, not {sorted(machines)}.")
