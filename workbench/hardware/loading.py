"""What mapping a model into memory costs at the start, and what it saves a second process."""

import re
import shutil
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import polars as pl
import psutil

from workbench.core import store
from workbench.core.errors import UnavailableError
from workbench.core.formats import number
from workbench.core.host.fresh import in_fresh_process
from workbench.core.statistics import ratio_in
from workbench.hardware import page_cache, sweeps
from workbench.hardware.surveyor import PartResult, Row, Surveyor
from workbench.hardware.sweeps import by_setting
from workbench.models import llama
from workbench.models.llama import weights
from workbench.models.llama.session import LlamaSession
from workbench.models.model import Model

_WORTH_COPYING_BYTES = 10**9


@contextmanager
def _undisturbed(model: Model, gpu_layers: int | None) -> Iterator[LlamaSession]:
    """A session of a copy that no other program has open, unless the model is too large to copy."""
    with store.scratch_folder(store.cache_dir()) as folder:
        if model.size_bytes < min(_WORTH_COPYING_BYTES, shutil.disk_usage(folder).free / 2):
            for file in model.files:
                shutil.copyfile(file, folder / file.name)
            model = Model.from_gguf(folder / model.path.name, model.name)
        # What is done once, for a new file or a GPU's kernels, is no part of a start.
        with LlamaSession(model, gpu_layers=gpu_layers).load(2) as session:
            session.decode([0])
        yield session


def start(surveyor: Surveyor) -> PartResult:
    def sample(state: str) -> list[Row]:
        for file in session.model.files:
            page_cache.STATES[state](file)
        began = time.perf_counter()
        with session.load(2):
            times = {"load": 1000 * (time.perf_counter() - began)}
            times["first_token"] = session.generation_ms(1)
            times["next_token"] = session.generation_ms(1)
        return [{"phase": of, "ms": ms} | session.provenance.cells() for of, ms in times.items()]

    with _undisturbed(surveyor.model, surveyor.gpu_layers) as session:
        frame = sweeps.sweep(surveyor, "start", list(page_cache.STATES), sample)
    return PartResult(start_verdict(frame), {"sweeps": frame})


def start_verdict(frame: pl.DataFrame) -> str:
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


def shared_pages(surveyor: Surveyor) -> PartResult:
    def sample(setting: str) -> list[Row]:
        with ExitStack() as held:
            if setting == "second process":
                held.enter_context(session.load(1)).decode([0])
            megabytes = in_fresh_process("Loading the model", private_megabytes, model.path)
        return [{"phase": "private_memory", "megabytes": megabytes} | session.provenance.cells()]

    settings = ["first process", "second process"]
    repeats = surveyor.sizes.repeats - 1  # Each takes new processes, and they barely vary.
    with _undisturbed(surveyor.model, 0) as session:
        model = session.model
        repacked_mb = _copied_megabytes(model, mapped=True)
        frame = sweeps.sweep(surveyor, "shared_pages", settings, sample, repeats)
    verdict = shared_pages_verdict(frame, model.size_bytes / 1e6, repacked_mb)
    return PartResult(verdict, {"sweeps": frame})


def shared_pages_verdict(frame: pl.DataFrame, weights_mb: float, repacked_mb: float) -> str:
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


def private_megabytes(path: str) -> float:
    """The memory that running the model adds to this process and to no other."""
    llama.library()  # Loading it is no part of that.
    session = LlamaSession(Model.from_gguf(Path(path), Path(path).name), gpu_layers=0)
    try:
        before = psutil.Process().memory_full_info().uss
        with session.load(1):
            session.decode([0])
            return (psutil.Process().memory_full_info().uss - before) / 1e6
    except (psutil.Error, AttributeError):
        raise UnavailableError("The system does not say which pages are shared.") from None


def duplicated_megabytes(model: Model) -> float:
    """What is held twice without mapping: a table of tokens that is also the output layer."""
    return max(_copied_megabytes(model, mapped=False) - model.size_bytes / 1e6, 0)


def _copied_megabytes(model: Model, *, mapped: bool) -> float:
    """Of a mapped file, the weights that are rewritten for the CPU, as Q8_0 is on arm64."""
    log = in_fresh_process("Loading the model", loading_log, model.path, mapped)
    return unmapped_megabytes(log)


def unmapped_megabytes(log: str) -> float:
    buffers = re.findall(r"(\S+) model buffer size = +([\d.]+) MiB", log)
    return sum(float(size) for name, size in buffers if not name.endswith("_Mapped")) * 2**20 / 1e6


def loading_log(path: str, mapped: bool) -> str:
    """Only its log says what the engine repacked. This takes the log over: use a fresh process."""
    lib, parts = llama.library(), []
    keep = lib.llama_log_callback(lambda _level, text, _data: parts.append(text))
    lib.llama_log_set(keep, None)
    try:
        weights.read(Path(path), Path(path).name, 0, mapped)
    finally:
        lib.llama_log_set(lib.llama_log_callback(), None)
    return b"".join(parts).decode(errors="replace")
