"""How fast this machine's cores read memory."""

import math
from contextlib import closing

import polars as pl

from workbench.engine.binding import Handle, lib, long_call, new
from workbench.hardware.bench import Effort, Row, interleave
from workbench.host import memory
from workbench.host.processor import fast_cores, processor, usable_cpus

_LEAST_BYTES = 500_000_000
_CACHE_MULTIPLE = 8
_COLUMNS = ["buffer", "buffer_mb", "threads", "repeat", "gb_s", "source"]


def thread_counts() -> list[int]:
    """Powers of two, and each count at which another kind of core comes into play."""
    cpus = usable_cpus()
    powers = {2**power for power in range(fast_cores().bit_length())}
    return sorted({*powers, fast_cores(), min(processor().physical_cores or cpus, cpus), cpus})


def measure_bandwidth(effort: Effort, model_bytes: int | None = None) -> pl.DataFrame:
    """GB/s by thread count, from a `memory` buffer and from a `model` one of that many bytes."""
    size = max(_LEAST_BYTES, _CACHE_MULTIPLE * (processor().cache_bytes or 0))
    size = min(size, (memory.available_bytes() or 2 * size) // 2)
    buffers = {"memory": size}
    if model_bytes and model_bytes < size / 2:
        buffers["model"] = model_bytes
    handle = Handle.opened_by(
        lib.wb_buffer_new, size, free=lib.wb_buffer_free, what="buffer", label="Filling memory"
    )

    def read(size: int, threads: int, passes: int) -> float:
        reading = new("wb_reading *")
        long_call("Reading memory", lib.wb_buffer_read, handle, size, threads, passes, reading)
        return reading.bytes / max(reading.ns, 1)

    def sample(setting: tuple[str, int]) -> list[Row]:
        buffer, threads = setting
        passes = math.ceil(effort.read_seconds * pilot_gb_s * 1e9 / buffers[buffer])
        gb_s = read(buffers[buffer], threads, passes)
        megabytes = buffers[buffer] / 1e6
        return [{"buffer": buffer, "buffer_mb": megabytes, "threads": threads, "gb_s": gb_s}]

    with closing(handle):
        pilot_gb_s = read(size, fast_cores(), 1)
        settings = [(buffer, threads) for buffer in buffers for threads in thread_counts()]
        rows = interleave("Memory bandwidth", settings, 2 * effort.repeats, sample)
    return pl.DataFrame(rows).select(_COLUMNS)


def best_bandwidth(frame: pl.DataFrame) -> tuple[float, int]:
    """The best sample in GB/s and its threads: it is a ceiling, and other work only lowers it."""
    return frame.filter(buffer="memory").sort("gb_s").select("gb_s", "threads").row(-1)
