"""The weights that the engine rewrites for the CPU's kernels, as it does with Q8_0 on arm64."""

import re
from pathlib import Path

from workbench.core.host.fresh import in_fresh_process
from workbench.models import llama
from workbench.models.llama.weights import Weights
from workbench.models.model import Model


def repacked_megabytes(model: Model) -> float:
    """What each process copies out of the mapped file, and so cannot share."""
    return unmapped_megabytes(in_fresh_process("Loading the model", loading_log, model.path, True))


def duplicated_megabytes(model: Model) -> float:
    """What is held twice without mapping: a table of tokens that is also the output layer."""
    log = in_fresh_process("Loading the model", loading_log, model.path, False)
    return max(unmapped_megabytes(log) - model.size_bytes / 1e6, 0)


def unmapped_megabytes(log: str) -> float:
    buffers = re.findall(r"(\S+) model buffer size = +([\d.]+) MiB", log)
    return sum(float(size) for name, size in buffers if not name.endswith("_Mapped")) * 2**20 / 1e6


def loading_log(path: str, mapped: bool) -> str:
    """Only its log says what the engine repacked. This takes the log over: use a fresh process."""
    lib, parts = llama.library(), []
    keep = lib.llama_log_callback(lambda _level, text, _data: parts.append(text))
    lib.llama_log_set(keep, None)
    try:
        Weights(Path(path), Path(path).name, 0, mapped)
    finally:
        lib.llama_log_set(lib.llama_log_callback(), None)
    return b"".join(parts).decode(errors="replace")
