"""Varies one setting of the engine at a time, and times generation and prompt processing."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial

import polars as pl

from workbench.core.errors import UnavailableError
from workbench.core.host import memory
from workbench.core.host.processor import fast_cores, processor, usable_cpus
from workbench.core.provenance import origin_of
from workbench.core.statistics import Arm
from workbench.hardware import verdicts
from workbench.hardware.bandwidth import thread_counts
from workbench.hardware.surveyor import PartResult, Row, Surveyor
from workbench.models import footprint, llama
from workbench.models.llama import device
from workbench.models.llama.session import MAX_THREADS, LlamaSession

SCHEMA = pl.Schema(
    {
        "model": pl.String,
        "sweep": pl.String,
        "setting": pl.String,
        "value": pl.Float64,
        "phase": pl.String,
        "repeat": pl.Int64,
        "ms": pl.Float64,
        "tokens_per_s": pl.Float64,
        "megabytes": pl.Float64,
        "source": pl.String,
        "device": pl.String,
        "engine": pl.String,
    }
)
# With more threads than cores, a token can take a hundred times as long.
_SAMPLE_LIMIT_S = 2.0


def sweep(
    surveyor: Surveyor,
    name: str,
    settings: Sequence[Arm],
    sample: Callable[[Arm], list[Row]],
    verdict: Callable[[pl.DataFrame], str],
    repeats: int = 0,
) -> PartResult:
    def labelled(setting: Arm) -> list[Row]:
        value = setting if isinstance(setting, int) else None
        common = {"model": surveyor.model.name, "sweep": name, "setting": str(setting)}
        return [common | {"value": value} | row for row in sample(setting)]

    rows = surveyor.measure(f"Sweeping {name.replace('_', ' ')}", settings, labelled, repeats)
    frame = pl.DataFrame(rows, schema=SCHEMA)
    return PartResult(verdict(frame), {"sweeps": frame})


def speed(phase: str, ms: float, megabytes: float | None = None) -> Row:
    return {"phase": phase, "ms": ms, "tokens_per_s": 1000 / ms, "megabytes": megabytes}


def both_phases(session: LlamaSession, tokens: int, prompt: int) -> list[Row]:
    session.generation_ms(1)  # The first pass allocates, and faults pages in.
    if session.on_gpu:  # Metal compiles a kernel for each range of batch sizes, at first use.
        session.prompt_ms(prompt)
    rows = [
        speed("generation", session.generation_ms(tokens, limit_s=_SAMPLE_LIMIT_S)),
        speed("prompt", session.prompt_ms(prompt)),
    ]
    return [row | origin_of(session) for row in rows]


def threads_part(surveyor: Surveyor) -> PartResult:
    def sample(threads: int) -> list[Row]:
        session.threads = threads
        return both_phases(session, surveyor.sizes.tokens, surveyor.sizes.prompt)

    cpus = usable_cpus()
    counts = sorted({*thread_counts(), cpus + 1, cpus + max(2, cpus // 4)})
    kind = "performance" if processor().performance_cores else "physical"
    verdict = partial(verdicts.threads, cores=fast_cores(), kind=kind)
    with surveyor.session(gpu_layers=0) as session:
        return sweep(surveyor, "threads", [n for n in counts if n <= MAX_THREADS], sample, verdict)


def depth_part(surveyor: Surveyor) -> PartResult:
    def sample(depth: int) -> list[Row]:
        session = sessions[depth]
        session.fill_to(depth)
        session.generation_ms(1)
        kv_mb = depth * footprint.kv_bytes_per_token(model.metadata) / 1e6
        return [speed("generation", session.generation_ms(tokens), kv_mb) | origin_of(session)]

    model, tokens = surveyor.model, surveyor.sizes.tokens
    depths = surveyor.within_context(surveyor.sizes.depths)
    # A context for each depth, so that they can take turns without being filled again.
    contexts = sum(model.memory_bytes(depth + tokens) - model.size_bytes for depth in depths)
    needed, total = model.size_bytes + contexts, memory.total_bytes()
    if total and needed > device.usable_bytes(total):
        need = f"A context at each depth needs {needed / 2**30:.1f} GB"
        raise UnavailableError(f"{need}, too much for this machine.")
    with ExitStack() as stack:
        sessions = {d: stack.enter_context(surveyor.session(ctx=d + tokens)) for d in depths}
        return sweep(surveyor, "depth", depths, sample, verdicts.depth)


def batch_part(surveyor: Surveyor) -> PartResult:
    def sample(size: int) -> list[Row]:
        with surveyor.session(ctx=max(*sizes, tokens), batch=size) as session:
            return both_phases(session, tokens, max(sizes))

    sizes, tokens = surveyor.within_context(surveyor.sizes.batches), surveyor.sizes.tokens
    with surveyor.session(ctx=1):  # keeps the weights loaded
        return sweep(surveyor, "batch", sizes, sample, verdicts.batch)


def gpu_layers_part(surveyor: Surveyor) -> PartResult:
    def sample(count: int) -> list[Row]:
        with surveyor.session(gpu_layers=count) as session:
            return both_phases(session, surveyor.sizes.tokens, surveyor.sizes.prompt)

    if surveyor.cpu_only:
        raise UnavailableError("The survey was of the CPU alone.")
    if not device.gpu():
        raise UnavailableError("There is no GPU here that this build of llama.cpp can use.")
    layers = footprint.Shape(surveyor.model.metadata)["block_count"] + 1  # and the output layer
    counts = sorted({layers * quarter // 4 for quarter in range(5)})
    return sweep(surveyor, "gpu_layers", counts, sample, verdicts.gpu_layers)


def concurrency_part(surveyor: Surveyor) -> PartResult:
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
        return [speed("generation", run(setting, tokens)) | origin_of(server)]

    tokens, half = surveyor.sizes.tokens, max(1, llama.default_threads() // 2)
    settings, together = ["alone", "batched", "separate"], threading.Barrier(2)
    with (
        surveyor.session(ctx=tokens, sequences=2) as server,
        surveyor.session(ctx=tokens, threads=half) as one,
        surveyor.session(ctx=tokens, threads=half) as other,
        ThreadPoolExecutor(2) as pool,
    ):
        return sweep(surveyor, "concurrency", settings, sample, verdicts.concurrency)
