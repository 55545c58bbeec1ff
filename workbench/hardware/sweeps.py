"""Varies one setting of the engine at a time, and times generation and prompt processing.

Most sweeps are only a session for each setting, given to `compare`.
"""

import ctypes
import os
import shutil
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import polars as pl

from workbench.core import store
from workbench.core.errors import UnavailableError
from workbench.core.formats import counted, number
from workbench.core.host import memory
from workbench.core.host.fresh import in_fresh_process
from workbench.core.host.processor import fast_cores, processor, usable_cpus
from workbench.core.provenance import Provenance
from workbench.core.statistics import Arm, Estimate, estimates, ratio_in, take_turns
from workbench.hardware.bandwidth import thread_counts
from workbench.hardware.roofline import pass_cost
from workbench.hardware.surveyor import PartResult, Row, Surveyor
from workbench.models import footprint, llama
from workbench.models.llama import device
from workbench.models.llama.session import LlamaSession
from workbench.models.model import Model
from workbench.models.session import MAX_THREADS

SCHEMA = pl.Schema(
    dict.fromkeys(["model", "sweep", "setting"], pl.String)
    | {"value": pl.Float64, "phase": pl.String, "repeat": pl.Int64}
    | dict.fromkeys(["ms", "tokens_per_s", "megabytes"], pl.Float64)
    | dict.fromkeys(["source", "source_detail", "device", "engine"], pl.String)
)
# With more threads than cores, a token can take a hundred times as long.
_SAMPLE_LIMIT_S = 2.0
# A default with this share of the best speed is as good as the best.
_AS_GOOD = 0.9
# Upper bounds, for deciding what there is room for.
_BYTES_PER_WEIGHT = {"F16": 2.1, "Q8_0": 1.15, "Q4_K_M": 0.85}


def sweep(
    surveyor: Surveyor,
    name: str,
    settings: Sequence[Arm],
    sample: Callable[[Arm], list[Row]],
    repeats: int | None = None,
) -> pl.DataFrame:
    """Samples the settings in turns, as rows of the `sweeps` table."""

    def labelled(setting: Arm) -> list[Row]:
        value = setting if isinstance(setting, int) else None
        common = {"model": surveyor.model.name, "sweep": name, "setting": str(setting)}
        return [common | {"value": value} | row for row in sample(setting)]

    label = f"Sweeping {name.replace('_', ' ')}"
    rows = take_turns(label, settings, repeats or surveyor.sizes.repeats, labelled)
    return pl.DataFrame(rows, schema=SCHEMA)


def compare(
    surveyor: Surveyor, name: str, sessions: Mapping[Arm, LlamaSession], prompt: int | None = None
) -> pl.DataFrame:
    """A sweep that loads each setting's session in its turn, and times both phases in it."""

    def sample(setting: Arm) -> list[Row]:
        with sessions[setting].load(surveyor.room_for(length)) as session:
            return both_phases(session, surveyor.sizes.tokens, length)

    length = prompt or surveyor.sizes.prompt
    return sweep(surveyor, name, list(sessions), sample)


def both_phases(session: LlamaSession, tokens: int, prompt: int) -> list[Row]:
    session.generation_ms(1)  # The first pass allocates, and faults pages in.
    if session.on_gpu:  # Metal compiles a kernel for each range of batch sizes, at first use.
        session.prompt_ms(prompt)
    generation_ms = session.generation_ms(tokens, limit_s=_SAMPLE_LIMIT_S)
    times = {"generation": generation_ms, "prompt": session.prompt_ms(prompt)}
    return [speed(phase, ms, session.provenance) for phase, ms in times.items()]


def speed(phase: str, ms: float, provenance: Provenance) -> Row:
    return {"phase": phase, "ms": ms, "tokens_per_s": 1000 / ms} | provenance.cells()


def by_setting(
    sweep: pl.DataFrame, phase: str = "generation", column: str = "tokens_per_s"
) -> dict[str, float]:
    """Each setting's value, in the order of the sweep."""
    return dict(estimates(sweep.filter(phase=phase), column, "setting")["setting", "value"].rows())


def speed_up(sweep: pl.DataFrame, top: str, bottom: str, phase: str = "generation") -> Estimate:
    return ratio_in(sweep.filter(phase=phase), "tokens_per_s", "setting", top, bottom)


def best_setting(sweep: pl.DataFrame, phase: str, default: str | None = None) -> str | None:
    """The fastest if it clearly beats the default (unless named, the last), or else that.

    None where neither can be advised: the default looks much slower, but the runs vary too much.
    """
    speeds = by_setting(sweep, phase)
    default = default or next(reversed(speeds), "")
    if default not in speeds:
        return None
    fastest = max(speeds, key=speeds.__getitem__)
    if speed_up(sweep, fastest, default, phase).side_of() == "above":
        return fastest
    return default if speeds[default] >= _AS_GOOD * speeds[fastest] else None


def times(sweep: pl.DataFrame, top: str, bottom: str, phase: str = "generation") -> str:
    found = speed_up(sweep, top, bottom, phase)
    unclear = found.side_of() == "cannot tell"
    return f"{number(found.value)}× (no clear difference)" if unclear else str(found)


def threads(surveyor: Surveyor) -> PartResult:
    cpus = usable_cpus()
    counts = sorted({*thread_counts(), cpus + 1, cpus + max(2, cpus // 4)})
    sessions = {n: surveyor.session(threads=n, gpu_layers=0) for n in counts if n <= MAX_THREADS}
    with surveyor.session(gpu_layers=0).load(1):  # keeps the weights loaded
        frame = compare(surveyor, "threads", sessions)
    kind = "performance" if processor().performance_cores else "physical"
    return PartResult(threads_verdict(frame, fast_cores(), kind), {"sweeps": frame})


def threads_verdict(frame: pl.DataFrame, cores: int, kind: str) -> str:
    def outcome(phase: str) -> str:
        speeds, best = by_setting(frame, phase), best_setting(frame, phase, str(cores))
        if best is None:
            return "varied too much to choose a number of threads"
        others = [count for count in speeds if count != best]
        ties = [n for n in others if speed_up(frame, best, n, phase).side_of() != "above"]
        pace = f"{counted(int(best), 'thread')}, at {number(speeds[best])} tokens a second"
        if ties:
            return f"shows no clear difference between {pace}, and {' or '.join(ties)}"
        return f"is fastest with {pace}"

    *_, most = by_setting(frame)
    return (
        f"Generation {outcome('generation')}. The prompt {outcome('prompt')}. Going past the "
        f"{kind} cores, from {cores} to {most}, gives {times(frame, most, str(cores))}."
    )


def batch(surveyor: Surveyor) -> PartResult:
    sizes = surveyor.within_context(surveyor.sizes.batches)
    sessions = {size: surveyor.session(batch=size) for size in sizes}
    with surveyor.session().load(1):  # keeps the weights loaded
        frame = compare(surveyor, "batch", sessions, prompt=max(sizes))
    return PartResult(batch_verdict(frame), {"sweeps": frame})


def batch_verdict(frame: pl.DataFrame) -> str:
    smallest, *_, largest = by_setting(frame)
    prompt, generation = (times(frame, largest, smallest, of) for of in ("prompt", "generation"))
    return (
        f"From batches of {smallest} to {largest}, prompt speed changes by {prompt} "
        f"and generation speed by {generation}."
    )


def gpu_layers(surveyor: Surveyor) -> PartResult:
    if surveyor.cpu_only:
        raise UnavailableError("The survey was of the CPU alone.")
    if not device.gpu():
        raise UnavailableError("There is no GPU here that this build of llama.cpp can use.")
    layers = surveyor.model.shape("block_count") + 1  # and the output layer
    counts = sorted({layers * quarter // 4 for quarter in range(5)})
    frame = compare(surveyor, "gpu_layers", {n: surveyor.session(gpu_layers=n) for n in counts})
    return PartResult(gpu_layers_verdict(frame), {"sweeps": frame})


def gpu_layers_verdict(frame: pl.DataFrame) -> str:
    none, *partial, every = by_setting(frame)
    slower = [count for count in partial if speed_up(frame, count, none).side_of() == "below"]
    return (
        f"With all {every} layers on the GPU, generation runs at {times(frame, every, none)} the "
        f"CPU's speed and the prompt at {times(frame, every, none, 'prompt')}. "
        + (f"Offloading {' or '.join(slower)} is" if slower else "No partial offload is clearly")
        + " slower than none."
    )


def quantisation(surveyor: Surveyor) -> PartResult:
    """The same model at three precisions, made here and thrown away afterwards."""
    with store.scratch_folder(store.cache_dir()) as folder:
        variants = _variants(surveyor.model, folder)
        read_mb = {kind: pass_cost(model).read_bytes / 1e6 for kind, model in variants.items()}
        sessions = {kind: surveyor.session(model) for kind, model in variants.items()}
        frame = compare(surveyor, "quantisation", sessions)
    frame = frame.with_columns(megabytes=pl.col("setting").replace_strict(read_mb))
    left_out = [kind for kind in _BYTES_PER_WEIGHT if kind not in variants]
    return PartResult(quantisation_verdict(frame, left_out), {"sweeps": frame})


def quantisation_verdict(frame: pl.DataFrame, left_out: list[str]) -> str:
    sizes = by_setting(frame, column="megabytes")
    base = "Q8_0" if "Q8_0" in sizes else next(iter(sizes))
    clauses = [
        f"{kind} reads {number(size / sizes[base])}× the bytes and generates at "
        f"{times(frame, kind, base)}"
        for kind, size in sizes.items()
        if kind != base
    ]
    sentence = f"Against {base}, {'; '.join(clauses)}."
    if base == "Q8_0" and sizes.get("Q4_K_M", 0) > 0.66 * sizes[base]:
        sentence += " Rows that are no multiple of 256 wide keep more than 4 bits in Q4_K_M."
    if left_out:
        sentence += f" {' and '.join(left_out)}: not measured, for lack of memory or disk."
    return sentence


def _variants(model: Model, folder: Path) -> dict[str, Model]:
    parameters, total, variants = pass_cost(model).parameters, memory.total_bytes(), {}
    for kind, size in _BYTES_PER_WEIGHT.items():
        room = min(shutil.disk_usage(folder).free / 2, device.usable_bytes(total or 2**60))
        if kind == model.quantisation:
            variants[kind] = model
        elif parameters * size < room:
            path = folder / f"{kind}.gguf"
            in_fresh_process(f"Quantising to {kind}", quantise, model.path, path, kind)
            variants[kind] = Model.from_gguf(path, f"{model.name} as {kind}")
    if len(variants) < 2:
        raise UnavailableError(f"There is no room for {model.name} at another precision.")
    return variants


def quantise(source: str, target: str, kind: str) -> None:
    """From weights that are already quantised: that harms quality, but not the speed we time."""
    lib = llama.library()
    settings = lib.llama_model_quantize_default_params()
    settings.ftype = getattr(lib, f"LLAMA_FTYPE_MOSTLY_{kind}")
    settings.allow_requantize = True
    settings.nthread = llama.default_threads()
    if lib.llama_model_quantize(os.fsencode(source), os.fsencode(target), ctypes.byref(settings)):
        raise UnavailableError(f"llama.cpp cannot quantise to {kind}: {llama.logged_error()}.")


def depth(surveyor: Surveyor) -> PartResult:
    def sample(depth: int) -> list[Row]:
        session = sessions[depth]
        session.fill_to(depth)
        session.generation_ms(1)
        row = speed("generation", session.generation_ms(tokens), session.provenance)
        return [row | {"megabytes": depth * footprint.kv_bytes_per_token(model.metadata) / 1e6}]

    model, tokens = surveyor.model, surveyor.sizes.tokens
    depths = surveyor.within_context(surveyor.sizes.depths)
    # A context for each depth, so that they can take turns without being filled again.
    contexts = sum(model.memory_bytes(depth + tokens) - model.size_bytes for depth in depths)
    needed, total = model.size_bytes + contexts, memory.total_bytes()
    if total and needed > device.usable_bytes(total):
        need = f"A context at each depth needs {needed / 2**30:.1f} GB"
        raise UnavailableError(f"{need}, too much for this machine.")
    with ExitStack() as stack:
        sessions = {d: stack.enter_context(surveyor.session().load(d + tokens)) for d in depths}
        frame = sweep(surveyor, "depth", depths, sample)
    return PartResult(depth_verdict(frame), {"sweeps": frame})


def depth_verdict(frame: pl.DataFrame) -> str:
    start, *_, deepest = sizes = by_setting(frame, column="megabytes")
    return (
        f"{int(deepest):,} tokens deep, generation runs at {times(frame, deepest, start)} "
        f"its speed at the start, and the KV cache holds {number(sizes[deepest])} MB."
    )


def concurrency(surveyor: Surveyor) -> PartResult:
    """Each request's speed alone, batched with another as in a server, and beside another."""

    def request(session: LlamaSession, count: int) -> float:
        together.wait()
        return session.generation_ms(count)

    def run(setting: str, count: int) -> float:
        if setting == "separate":
            return sum(pool.map(request, (one, other), (count, count))) / 2
        return server.batched_ms(count, 1 if setting == "alone" else 2)

    def sample(setting: str) -> list[Row]:
        run(setting, 1)
        return [speed("generation", run(setting, tokens), server.provenance)]

    tokens, half = surveyor.sizes.tokens, max(1, llama.default_threads() // 2)
    together = threading.Barrier(2)
    with (
        surveyor.session(sequences=2).load(tokens) as server,
        surveyor.session(threads=half).load(tokens) as one,
        surveyor.session(threads=half).load(tokens) as other,
        ThreadPoolExecutor(2) as pool,
    ):
        frame = sweep(surveyor, "concurrency", ["alone", "batched", "separate"], sample)
    return PartResult(concurrency_verdict(frame), {"sweeps": frame})


def concurrency_verdict(frame: pl.DataFrame) -> str:
    batched, separate = (times(frame, way, "alone") for way in ("batched", "separate"))
    return (
        f"Against one request alone, each of two runs at {batched} when they share a batch, "
        f"and at {separate} when each has a context and half of the threads."
    )
