"""What mapping a model into memory costs at the start, and what it saves a second process."""

import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import partial

import psutil

from workbench.core import store
from workbench.core.errors import UnavailableError
from workbench.core.host.fresh import in_fresh_process
from workbench.core.provenance import origin_of
from workbench.hardware import page_cache, repacking, sweeps, verdicts
from workbench.hardware.surveyor import PartResult, Row, Surveyor
from workbench.models import engines
from workbench.models.engines import engine_for
from workbench.models.model import Model

_WORTH_COPYING_BYTES = 10**9


@contextmanager
def _undisturbed(model: Model, gpu_layers: int | None) -> Iterator[Model]:
    """A copy that no other program has open, unless the model is too large to copy."""
    with store.scratch_folder(store.cache_dir()) as folder:
        if model.size_bytes < min(_WORTH_COPYING_BYTES, shutil.disk_usage(folder).free / 2):
            for file in model.files:
                shutil.copyfile(file, folder / file.name)
            model = Model(folder / model.path.name, model.name)
        # What is done once, for a new file or a GPU's kernels, is no part of a start.
        with engine_for(model, gpu_layers=gpu_layers).session(2) as session:
            session.decode([0])
        yield model


def start_part(surveyor: Surveyor) -> PartResult:
    def sample(state: str) -> list[Row]:
        for file in model.files:
            (page_cache.evict if state == "cold" else page_cache.warm)(file)
        start = time.perf_counter()
        with surveyor.session(model, ctx=2) as session:
            times = {"load": 1000 * (time.perf_counter() - start)}
            times["first_token"] = session.generation_ms(1)
            times["next_token"] = session.generation_ms(1)
        return [{"phase": phase, "ms": ms} | origin_of(session) for phase, ms in times.items()]

    with _undisturbed(surveyor.model, surveyor.gpu_layers) as model:
        return sweeps.sweep(surveyor, "start", ["cold", "warm"], sample, verdicts.start)


def private_megabytes(path: str) -> float:
    """The memory that running the model adds to this process and to no other."""
    engines.require("llama-cpp")  # Loading the library is no part of it.
    engine, process = engine_for(path, gpu_layers=0), psutil.Process()
    try:
        before = process.memory_full_info().uss
        with engine.session(1) as session:
            session.decode([0])
            return (process.memory_full_info().uss - before) / 1e6
    except (psutil.Error, AttributeError):
        raise UnavailableError("The system does not say which pages are shared.") from None


def shared_pages_part(surveyor: Surveyor) -> PartResult:
    def sample(setting: str) -> list[Row]:
        with nullcontext() if setting == "first process" else engine.session(1) as holder:
            if holder:
                holder.decode([0])
            megabytes = in_fresh_process("Loading the model", private_megabytes, model.path)
        origin = {"device": engine.device(), "engine": engine.label()}
        return [{"phase": "private_memory", "megabytes": megabytes} | origin]

    settings = ["first process", "second process"]
    repeats = surveyor.sizes.repeats - 1  # Each takes new processes, and they barely vary.
    with _undisturbed(surveyor.model, 0) as model:
        engine, repacked_mb = engine_for(model, gpu_layers=0), repacking.repacked_megabytes(model)
        verdict = partial(verdicts.shared_pages, model.size_bytes / 1e6, repacked_mb)
        return sweeps.sweep(surveyor, "shared_pages", settings, sample, verdict, repeats)
