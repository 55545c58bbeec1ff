"""Drafting's share of the time to generate text, and the most that a faster drafter could gain."""

import math
import numbers

import polars as pl

from workbench.core.checks import whole_number
from workbench.core.errors import InputError
from workbench.core.provenance import ORIGIN, TYPED, Provenance

_KEYS = ["corpus", "tokenizer", "static_mb", "stage", "repeat"]
# Where the model's speed came from. `Provenance.of(shares, "generation")` reads them.
_GENERATION = ["generation_source", "generation_detail", "generation_machine", *ORIGIN]
_COUNTS = ["tokens", "drafted", "accepted", "draft_ms"]
REQUEST = ["prompt_tokens", "answer_tokens", "prompt_tokens_per_s"]
_MOST_TOKENS = 10**9


def amdahl(
    runs: pl.DataFrame,
    generation: pl.DataFrame | float | None = None,
    *,
    tokens_per_s: float | None = None,
    acceptance: float | None = None,
    prompt_tokens: int | None = None,
    answer_tokens: int | None = None,
    prompt_tokens_per_s: float | None = None,
) -> pl.DataFrame:
    """Sets each replay against a model's time per token: a row per model and row of `runs`.

    `generation` is a frame like `time_generation`'s, or tokens per second. `acceptance` asks what
    would happen if that share of the same drafts were accepted; each step then emits more or
    fewer tokens for the same drafting work.

    - `share`: drafting time over drafting plus model time, for the same output.
    - `ceiling`: the speed-up if drafting took no time, 1 / (1 - share).
    - `follow_up_share`: drafting time per *accepted* token over the model's time per token.

    With `prompt_tokens`, `answer_tokens` and `prompt_tokens_per_s`, `share` and `ceiling` are those
    of a whole request. It takes `prompt_s` + `model_s` + `draft_s`, and `prompt_share` of that goes
    on reading the prompt.
    """
    request = _request(prompt_tokens, answer_tokens, prompt_tokens_per_s)
    usable = isinstance(runs, pl.DataFrame) and {"stage", *_COUNTS} <= {*runs.columns}
    if not usable or runs.is_empty():
        raise InputError("runs must be the frame that wb.benchmark or wb.replay returned.")
    if (generation is None) == (tokens_per_s is None):
        raise InputError("Give the model's speed once: wb.time_generation(), or tokens_per_s=40.")
    speed = tokens_per_s if generation is None else generation
    speeds = _speeds(speed if isinstance(speed, pl.DataFrame) else typed_speed(speed))
    if "machine" in runs.columns:
        _require_one_machine(runs, speeds)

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
    shares = speeds.join(counts, how="cross", maintain_order="left_right").select(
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
        **{name: name for name in _GENERATION},
    )
    return _of_request(shares.with_columns(**request)) if request else shares


def _request(prompt: int | None, answer: int | None, speed: float | None) -> dict[str, float]:
    given = {"prompt_tokens": prompt, "answer_tokens": answer, "prompt_tokens_per_s": speed}
    missing = [name for name, value in given.items() if value is None]
    if len(missing) == len(given):
        return {}
    if missing:
        raise InputError(f"A whole request also needs {' and '.join(missing)}.")
    return {
        "prompt_tokens": whole_number("prompt_tokens", prompt, 0, _MOST_TOKENS),
        "answer_tokens": whole_number("answer_tokens", answer, 1, _MOST_TOKENS),
        "prompt_tokens_per_s": _speed("prompt_tokens_per_s", speed),
    }


def _of_request(shares: pl.DataFrame) -> pl.DataFrame:
    whole = pl.sum_horizontal("prompt_s", "model_s", "draft_s")
    return shares.with_columns(
        prompt_s=pl.col("prompt_tokens") / pl.col("prompt_tokens_per_s"),
        model_s=pl.col("answer_tokens") * pl.col("ms_per_token") / 1e3,
        draft_s=pl.col("answer_tokens") * pl.col("draft_us_per_token") / 1e6,
    ).with_columns(
        share=pl.col("draft_s") / whole,
        ceiling=whole / (whole - pl.col("draft_s")),
        prompt_share=pl.col("prompt_s") / whole,
    )


def prompt_us_per_token(shares: pl.DataFrame) -> pl.Expr:
    """The time to read a request's prompt, spread over the tokens of its answer."""
    if "prompt_s" not in shares.columns:
        return pl.lit(0.0)
    return 1e6 * pl.col("prompt_s") / pl.col("answer_tokens")


def summarise_amdahl(shares: pl.DataFrame, *, matters_at: float = 0.05) -> pl.DataFrame:
    """Medians over repeats, and the model speed at which the share would reach `matters_at`.

    That speed is null if reading the prompt alone keeps the share below it.
    """
    if not isinstance(matters_at, numbers.Real) or not 0 < matters_at < 1:
        raise InputError(f"matters_at must be a share between 0 and 1, not {matters_at!r}.")
    groups = ["machine", *_KEYS, "model", *REQUEST, *_GENERATION]
    keys = [name for name in groups if name in shares.columns and name != "repeat"]
    medians = shares.group_by(keys, maintain_order=True).agg(pl.exclude("repeat").median())
    rest_us = pl.col("draft_us_per_token") * (1 - matters_at) / matters_at
    model_us = rest_us - prompt_us_per_token(shares)
    return medians.with_columns(
        matters_from_tokens_per_s=pl.when(model_us >= 0).then(1e6 / model_us)
    )


def real_shares(runs: pl.DataFrame) -> dict[str, float]:
    """Each stage's median share of the time in the runs of `compare_drafters`."""
    by_stage = runs.drop_nulls("stage").group_by("stage", maintain_order=True)
    return dict(by_stage.agg(pl.col("draft_share").median()).rows())


def typed_speed(tokens_per_s: float | None) -> pl.DataFrame:
    """A speed that someone typed in, as a frame like `time_generation`'s."""
    row = {"model": "your model", "ms_per_token": 1000 / _speed("Tokens per second", tokens_per_s)}
    return TYPED.stamp(pl.DataFrame([row]))


def _speed(name: str, value: object) -> float:
    if not isinstance(value, numbers.Real) or not 0 < float(value) < math.inf:
        raise InputError(f"{name} must be a number above 0, not {value!r}.")
    return float(value)


def _speeds(generation: pl.DataFrame) -> pl.DataFrame:
    """A row per model, with its median time and where that comes from."""
    if generation.is_empty() or {"model", "ms_per_token", "source"} - {*generation.columns}:
        raise InputError("generation must be a frame like wb.time_generation's, or a number.")
    if not (generation["ms_per_token"] > 0).fill_null(False).all():
        raise InputError("Every ms_per_token of generation must be above 0.")
    keys = ["model", "source", "source_detail", "machine", *ORIGIN]
    rows = []
    for timed in generation.partition_by([key for key in keys if key in generation.columns]):
        of = Provenance.of(timed)
        about = (of.kind, of.detail or None, of.machine, of.device, of.engine)
        rows.append((timed["model"][0], timed["ms_per_token"].median(), *about))
    schema = {"model": str, "ms_per_token": float} | dict.fromkeys(_GENERATION, str)
    return pl.DataFrame(rows, schema=schema, orient="row")


def _require_one_machine(runs: pl.DataFrame, speeds: pl.DataFrame) -> None:
    """A timing that was imported is there to stand for another machine, and its rows say which."""
    imported = (pl.col("generation_source") == "measured") & pl.col(
        "generation_detail"
    ).is_not_null()
    machines = {*runs["machine"], *speeds.filter(~imported)["generation_machine"]} - {None}
    if len(machines) > 1:
        raise InputError(f"A share needs both times from one machine, not {sorted(machines)}.")
