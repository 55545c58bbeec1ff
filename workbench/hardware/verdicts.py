"""A sentence or two for each measurement, computed from its frame and nothing else."""

import polars as pl

from workbench.core.formats import counted, megabytes, number, percent
from workbench.core.statistics import Estimate, estimate, estimates, medians, ratio_in
from workbench.hardware.bandwidth import best_bandwidth, device_bandwidth
from workbench.hardware.typical_models import SEVEN_B
from workbench.models.engine import CPU

# A pass may seem to beat its ceiling by this much through noise alone.
_CEILING_SLACK = 0.05
# A pass is bound by memory if it gets at least this share of the bandwidth.
MEMORY_BOUND = 0.5
_GENERATION_BOUND = {
    "above": "it is bound by memory",
    "below": "it is bound more by compute and by overhead than by memory",
    "cannot tell": "these runs cannot tell whether memory or compute binds it more",
}


def by_setting(
    sweep: pl.DataFrame, phase: str = "generation", column: str = "tokens_per_s"
) -> dict[str, float]:
    """Each setting's value, in the order of the sweep."""
    return dict(estimates(sweep.filter(phase=phase), column, "setting")["setting", "value"].rows())


def speed_up(sweep: pl.DataFrame, top: str, bottom: str, phase: str = "generation") -> Estimate:
    return ratio_in(sweep.filter(phase=phase), "tokens_per_s", "setting", top, bottom)


def best_setting(sweep: pl.DataFrame, phase: str, default: str | None = None) -> str | None:
    """The fastest that clearly beats the default (unless named, the last), or else that."""
    speeds = by_setting(sweep, phase)
    default = default or next(reversed(speeds), "")
    if default not in speeds:
        return None
    better = [each for each in speeds if speed_up(sweep, each, default, phase).side_of() == "above"]
    return max(better, key=speeds.__getitem__, default=default)


def _times(sweep: pl.DataFrame, top: str, bottom: str, phase: str = "generation") -> str:
    found = speed_up(sweep, top, bottom, phase)
    unclear = found.side_of() == "cannot tell"
    return f"{number(found.value)}× (no clear difference)" if unclear else str(found)


def bandwidth(frame: pl.DataFrame, projections: pl.DataFrame) -> str:
    gb_s, count = best_bandwidth(frame)
    speed = projections.filter(model=SEVEN_B.name)["tokens_per_s"].item()
    device_gb_s, device = device_bandwidth(frame)
    gpu = "" if device == CPU else f"{device} reads it at up to {number(device_gb_s)} GB/s. "
    return (
        f"The CPU reads memory at up to {number(gb_s)} GB/s, with {counted(count, 'thread')}. "
        f"{gpu}That allows a {SEVEN_B.name} model at most {number(speed, 2)} tokens a second "
        f"on {device} (estimated)."
    )


def roofline(frame: pl.DataFrame, cache_bytes: int | None) -> str:
    columns = "batch", "tokens_per_s", "ceiling_tokens_per_s", "read_mb"
    passes = medians(frame, ["batch"]).sort("batch").select(columns).rows()
    single, speed, ceiling, read_mb = passes[0]
    batch, prompt_speed, prompt_ceiling, _ = passes[-1]
    if cache_bytes and read_mb * 1e6 <= cache_bytes:
        bound = (
            f"its weights fit the {number(cache_bytes / 1e6)} MB CPU cache, so memory is no limit"
        )
    elif speed > ceiling * (1 + _CEILING_SLACK):
        bound = "it beats the ceiling, so part of it stays in the CPU cache or the probe ran slow"
    else:
        speeds = estimate(frame.filter(batch=single)["tokens_per_s"])
        bound = _GENERATION_BOUND[speeds.side_of(ceiling * MEMORY_BOUND)]
    share = prompt_speed / prompt_ceiling
    return (
        f"Generation reads {number(read_mb)} MB a token and reaches {number(speed)} of the "
        f"{number(ceiling)} tokens a second that bandwidth allows: {bound}. A prompt in batches of "
        f"{batch} uses {percent(share)} of the bandwidth, and is bound by "
        f"{'memory' if share >= MEMORY_BOUND else 'compute'}."
    )


def threads(frame: pl.DataFrame, cores: int, kind: str) -> str:
    def outcome(phase: str) -> str:
        speeds, best = by_setting(frame, phase), str(best_setting(frame, phase, str(cores)))
        others = [count for count in speeds if count != best]
        ties = [n for n in others if speed_up(frame, best, n, phase).side_of() != "above"]
        pace = f"{counted(int(best), 'thread')}, at {number(speeds[best])} tokens a second"
        if ties:
            return f"shows no clear difference between {pace}, and {' or '.join(ties)}"
        return f"is fastest with {pace}"

    *_, most = by_setting(frame)
    return (
        f"Generation {outcome('generation')}. The prompt {outcome('prompt')}. Going past the "
        f"{kind} cores, from {cores} to {most}, gives {_times(frame, most, str(cores))}."
    )


def depth(frame: pl.DataFrame) -> str:
    start, *_, deepest = sizes = by_setting(frame, column="megabytes")
    return (
        f"{int(deepest):,} tokens deep, generation runs at {_times(frame, deepest, start)} "
        f"its speed at the start, and the KV cache holds {number(sizes[deepest])} MB."
    )


def batch(frame: pl.DataFrame) -> str:
    smallest, *_, largest = by_setting(frame)
    prompt, generation = (_times(frame, largest, smallest, of) for of in ("prompt", "generation"))
    return (
        f"From batches of {smallest} to {largest}, prompt speed changes by {prompt} "
        f"and generation speed by {generation}."
    )


def quantisation(frame: pl.DataFrame, left_out: list[str]) -> str:
    sizes = by_setting(frame, column="megabytes")
    base = "Q8_0" if "Q8_0" in sizes else next(iter(sizes))
    clauses = [
        f"{kind} reads {number(size / sizes[base])}× the bytes and generates at "
        f"{_times(frame, kind, base)}"
        for kind, size in sizes.items()
        if kind != base
    ]
    sentence = f"Against {base}, {'; '.join(clauses)}."
    if base == "Q8_0" and sizes.get("Q4_K_M", 0) > 0.66 * sizes[base]:
        sentence += " Rows that are no multiple of 256 wide keep more than 4 bits in Q4_K_M."
    if left_out:
        sentence += f" {' and '.join(left_out)}: not measured, for lack of memory or disk."
    return sentence


def gpu_layers(frame: pl.DataFrame) -> str:
    none, *partial, every = by_setting(frame)
    slower = [count for count in partial if speed_up(frame, count, none).side_of() == "below"]
    return (
        f"With all {every} layers on the GPU, generation runs at {_times(frame, every, none)} the "
        f"CPU's speed and the prompt at {_times(frame, every, none, 'prompt')}. "
        + (f"Offloading {' or '.join(slower)} is" if slower else "No partial offload is clearly")
        + " slower than none."
    )


def concurrency(frame: pl.DataFrame) -> str:
    batched, separate = (_times(frame, way, "alone") for way in ("batched", "separate"))
    return (
        f"Against one request alone, each of two runs at {batched} when they share a batch, "
        f"and at {separate} when each has a context and half of the threads."
    )


def start(frame: pl.DataFrame) -> str:
    load, first, later = (
        by_setting(frame, of, "ms") for of in ("load", "first_token", "next_token")
    )
    ready = frame.filter(pl.col("phase") != "next_token").group_by("setting", "repeat")
    if ratio_in(ready.agg(pl.sum("ms")), "ms", "setting", "cold", "warm").side_of() != "above":
        paid = "Reading from disk adds nothing clear."
    elif load["cold"] - load["warm"] >= first["cold"] - first["warm"]:
        paid = "The disk is paid for while opening, not at first use."
    else:
        paid = "The disk is paid for at first use, in page faults."
    return (
        f"Cold, the model opens in {number(load['cold'])} ms and its first token takes "
        f"{number(first['cold'])} ms; warm, {number(load['warm'])} and {number(first['warm'])} ms. "
        f"A later token takes {number(later['warm'])} ms. {paid}"
    )


def shared_pages(weights_mb: float, repacked_mb: float, frame: pl.DataFrame) -> str:
    first, second = by_setting(frame, "private_memory", "megabytes").values()
    if repacked_mb:
        outcome = (
            f"the engine repacks {number(repacked_mb)} MB of the {number(weights_mb)} MB of "
            "weights for this CPU, and each process holds its own copy of that"
        )
    elif first - second > weights_mb / 2:
        outcome = "they share the weights"
    elif first < weights_mb / 2:
        outcome = "the weights count against neither, as when a third program has them mapped"
    else:
        outcome = "most of it is not shared"
    return (
        f"The first process to run the model takes {number(first)} MB of its own and a second "
        f"takes {number(second)} MB: {outcome}."
    )


def features(frame: pl.DataFrame) -> str:
    if frame.is_empty() or frame["cpu_has"].null_count():
        used = ", ".join(frame.filter("engine_uses")["feature"]) or "no special instructions"
        return f"The engine uses {used}. What the CPU has is unknown."
    has = frame.filter("cpu_has")
    unused = has.filter(~pl.col("engine_uses"))["feature"].to_list()
    if not unused:
        return f"The engine uses all {len(has)} of this CPU's features that it has kernels for."
    return (
        f"The engine uses {len(has) - len(unused)} of this CPU's {len(has)} useful features, and "
        f"was built without {', '.join(unused)}."
    )


def build(frame: pl.DataFrame) -> str:
    ours, other = by_setting(frame)
    return (
        f"The {other} on PATH generates at {_times(frame, other, ours)} the speed of "
        f"the workbench's engine, and reads a prompt at {_times(frame, other, ours, 'prompt')}."
    )


def startup(frame: pl.DataFrame, pace: str) -> str:
    largest = frame.filter(pl.col("corpus_mb") == pl.col("corpus_mb").max())
    state = "cold" if "cold" in largest["state"] else "warm"
    runs = largest.filter(state=state).with_columns(ms=pl.col("load_ms") + pl.col("first_use_ms"))
    rows = medians(runs, ["format"])["format", "ms", "tokens_to_amortise"].rows()
    loads = ", ".join(f"{number(ms)} ms as {name}" for name, ms, _ in rows)
    tokens = ", ".join(f"{count:,.0f} tokens as {name}" for name, _, count in rows)
    return (
        f"The cache of {number(largest['corpus_mb'][0])} MB of text starts {state} in {loads}. "
        f"Start-up falls below 1% of generation after {tokens}, {pace}."
    )


def largest_fitting(tier: pl.DataFrame) -> dict[str, str]:
    """The model for each cache format."""
    fitting = dict(tier.filter("fits").sort("weights_gb")["format", "model"].rows())
    return {format: fitting.get(format, "no model") for format in tier["format"]}


def fits(frame: pl.DataFrame, tier: str) -> str:
    rows = frame.filter(tier=tier)
    largest = largest_fitting(rows)
    if len(set(largest.values())) == 1:
        outcome = f"{largest['llama']}, with a cache in any format"
    else:
        outcome = ", ".join(f"{model} with a {name} cache" for name, model in largest.items())
    return (
        f"With a context of {rows['ctx'].to_numpy().max():,} and a cache of "
        f"{megabytes(rows['corpus_mb'][0])} of text, the largest that fits {tier} is {outcome} "
        "(estimated)."
    )
