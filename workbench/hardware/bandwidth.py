"""How fast this machine's cores and its GPU read memory."""

import math
import warnings
from contextlib import closing

import polars as pl

from workbench.core.binding import Handle, lib, long_call, new
from workbench.core.errors import UnavailableError, WorkbenchWarning
from workbench.core.host import memory
from workbench.core.host.fresh import in_fresh_process
from workbench.core.host.processor import fast_cores, processor, usable_cpus
from workbench.core.provenance import MEASURED_DRAFTING, Provenance
from workbench.core.statistics import take_turns
from workbench.hardware import gpu_bandwidth
from workbench.hardware.surveyor import Row, Surveyor
from workbench.models.llama import device
from workbench.models.session import CPU

_LEAST_BYTES = 500_000_000
_CACHE_MULTIPLE = 8


def thread_counts() -> list[int]:
    """Powers of two, and each count at which another kind of core comes into play."""
    cpus = usable_cpus()
    powers = {2**power for power in range(fast_cores().bit_length())}
    return sorted({*powers, fast_cores(), min(processor().physical_cores or cpus, cpus), cpus})


def measure_bandwidth(surveyor: Surveyor) -> pl.DataFrame:
    """GB/s by threads from a `memory` buffer and one of the `model`'s size, and a `gpu`'s."""
    size = max(_LEAST_BYTES, _CACHE_MULTIPLE * (processor().cache_bytes or 0))
    size = min(size, (memory.available_bytes() or 2 * size) // 2)
    buffers = {"memory": size}
    if (model := surveyor.chosen_model) and model.size_bytes < size / 2:
        buffers["model"] = model.size_bytes
    handle = Handle.opened_by(
        lib.wb_buffer_new, size, free=lib.wb_buffer_free, what="buffer", label="Filling memory"
    )

    def read(size: int, threads: int, passes: int) -> float:
        reading = new("wb_reading *")
        long_call("Reading memory", lib.wb_buffer_read, handle, size, threads, passes, reading)
        return reading.bytes / max(reading.ns, 1)

    def sample(setting: tuple[str, int]) -> list[Row]:
        buffer, threads = setting
        passes = math.ceil(surveyor.sizes.read_seconds * pilot_gb_s * 1e9 / buffers[buffer])
        row = {"buffer": buffer, "buffer_mb": buffers[buffer] / 1e6, "threads": threads}
        return [row | {"gb_s": read(buffers[buffer], threads, passes)} | MEASURED_DRAFTING.cells()]

    repeats = 2 * surveyor.sizes.repeats
    with closing(handle):
        pilot_gb_s = read(size, fast_cores(), 1)
        settings = [(buffer, threads) for buffer in buffers for threads in thread_counts()]
        rows = take_turns("Memory bandwidth", settings, repeats, sample)
    if not surveyor.cpu_only:
        rows += _on_gpu(size, repeats)
    return pl.DataFrame(rows, infer_schema_length=None).cast({pl.Null: pl.String})


def _on_gpu(size: int, repeats: int) -> list[Row]:
    try:
        gpu = device.gpu()
    except UnavailableError:  # With no engine, no model runs on a GPU here.
        return []
    if gpu is None:
        return []
    try:
        reading = (gpu_bandwidth.read_speeds, gpu.kind, size, repeats)
        speeds = in_fresh_process(f"Memory bandwidth of {gpu.name}", *reading)
    except UnavailableError as error:
        message = f"Only the CPU's bandwidth was measured, and {gpu.name} may draw more. {error}"
        warnings.warn(message, WorkbenchWarning, stacklevel=2)
        return []
    common: Row = {"buffer": "gpu", "buffer_mb": size / 1e6, "threads": None}
    common |= Provenance("measured", device=gpu.name, engine=device.engine()).cells()
    return [common | {"repeat": repeat, "gb_s": gb_s} for repeat, gb_s in enumerate(speeds)]


def device_bandwidth(frame: pl.DataFrame) -> tuple[float, str]:
    """The best sample in GB/s of the device that a model would run on, and that device."""
    if (on_gpu := frame.filter(buffer="gpu")).is_empty():
        return best_bandwidth(frame)[0], CPU
    return on_gpu.sort("gb_s").select("gb_s", "device").row(-1)


def best_bandwidth(frame: pl.DataFrame) -> tuple[float, int]:
    """The CPU's best GB/s and its threads: it is a ceiling, and other work only lowers it."""
    return frame.filter(buffer="memory").sort("gb_s").select("gb_s", "threads").row(-1)
