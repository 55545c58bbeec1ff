"""The llama-server flags that the sweeps support. A setting that was not measured gets none."""

import polars as pl

from workbench.hardware.sweeps import best_setting, by_setting
from workbench.models.footprint import saved_by_windows
from workbench.models.llama import device
from workbench.models.model import Model

_SERVER_BATCH = "512"
_CONTEXTS = (32768, 16384, 8192, 4096, 2048, 1024, 512, 256)


def largest_context(model: Model, total_bytes: int) -> int | None:
    """With no GPU, llama-server takes the whole trained context, which may not fit."""
    trained = model.context_length or _CONTEXTS[0]
    sizes = (min(size, trained) for size in _CONTEXTS)
    usable = device.usable_bytes(total_bytes)
    needs = {one: model.memory_bytes(one) - saved_by_windows(model.metadata, one) for one in sizes}
    return next((size for size, needed in needs.items() if needed <= usable), None)


def server_flags(sweeps: pl.DataFrame, model: Model, cores: int, total_bytes: int | None) -> str:
    threads = best_setting(sweeps.filter(sweep="threads"), "generation", str(cores))
    prompt_threads = best_setting(sweeps.filter(sweep="threads"), "prompt", str(cores))
    batch = best_setting(sweeps.filter(sweep="batch"), "prompt", _SERVER_BATCH)
    offload = sweeps.filter(sweep="gpu_layers")
    layers = best_setting(offload, "generation")
    # On a GPU the server fits the layers and the context by itself, unless either is given.
    fits_itself = len(offload) > 0 and layers in (None, list(by_setting(offload))[-1])
    flags = {
        "-t": threads,
        "-tb": prompt_threads if prompt_threads != threads else None,
        "-ub": batch if batch != _SERVER_BATCH else None,
        "-ngl": None if fits_itself else layers,
        "-c": largest_context(model, total_bytes) if total_bytes and not fits_itself else None,
        "-np": 1,  # what was measured, and the whole context for one request
    }
    return " ".join(f"{flag} {value}" for flag, value in flags.items() if value is not None)
