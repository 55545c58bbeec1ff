"""Where llama.cpp runs a model, as llama.cpp itself reports it."""

import ctypes
import functools
from contextlib import suppress
from ctypes import c_char_p, c_int, c_size_t, c_void_p
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from workbench.core.errors import UnavailableError
from workbench.core.host import memory
from workbench.models import llama
from workbench.models.session import METAL, device_name

# ggml_backend_dev_type: a GPU, then an integrated one. Metal's is of the first kind.
_GPU_TYPES = (1, 2)


@dataclass(frozen=True)
class Gpu:
    name: str
    # For Metal this is the share of memory that macOS lets it hold. 0 if the device does not say.
    total_bytes: int
    kind: int = _GPU_TYPES[0]


def engine() -> str:
    return f"llama-cpp-python {llama.library().__version__}"


def gpu() -> Gpu | None:
    """The GPU that the engine would use. Several count as one, since it spreads layers on them."""
    if not llama.has_gpu():
        return None
    lib = ggml()
    devices = [lib.ggml_backend_dev_get(index) for index in range(lib.ggml_backend_dev_count())]
    for kind in _GPU_TYPES:
        if found := [each for each in devices if lib.ggml_backend_dev_type(each) == kind]:
            backend = lib.ggml_backend_reg_name(lib.ggml_backend_dev_backend_reg(found[0]))
            return Gpu(device_name(backend.decode()), sum(map(_total_bytes, found)), kind)
    return None


def _total_bytes(device: int) -> int:
    free, total = c_size_t(), c_size_t()
    ggml().ggml_backend_dev_memory(device, ctypes.pointer(free), ctypes.pointer(total))
    return total.value


def usable_bytes(total: int) -> int:
    """What a model can count on, of this machine's `total`: Metal's own limit, if it is here."""
    with suppress(UnavailableError):
        if (found := gpu()) and found.name == METAL and found.total_bytes:
            return min(found.total_bytes, total)
    return memory.usable_bytes(total)


def raise_if_gpu_failed(error: str) -> None:
    """Metal only logs a failed pass, while synchronising. Its logits are then meaningless."""
    if "command buffer" in error:
        raise UnavailableError(
            f"The GPU failed ({error}), which usually means that it ran out of memory. "
            "Close other programs, or try a smaller context or fewer GPU layers."
        )


@functools.cache
def ggml() -> Any:
    """The binding loads ggml, but declares none of its functions."""
    lib = import_module("llama_cpp._ggml").libggml
    size = ctypes.POINTER(c_size_t)
    declare(
        lib,
        ggml_backend_dev_count=[c_size_t],
        ggml_backend_dev_get=[c_void_p, c_size_t],
        ggml_backend_dev_type=[c_int, c_void_p],
        ggml_backend_dev_backend_reg=[c_void_p, c_void_p],
        ggml_backend_reg_name=[c_char_p, c_void_p],
        ggml_backend_dev_memory=[None, c_void_p, size, size],
    )
    return lib


def declare(lib: Any, **signatures: list[Any]) -> None:
    """Each signature is the type of the result, then those of the arguments."""
    for name, (result, *arguments) in signatures.items():
        function = getattr(lib, name)
        function.restype, function.argtypes = result, arguments
