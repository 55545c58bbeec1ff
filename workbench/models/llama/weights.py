"""A model's weights in llama.cpp, loaded once for all the sessions that use them."""

import os
import weakref
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from workbench.core import store
from workbench.core.errors import InputError
from workbench.core.host.fresh import CrashError, in_fresh_process
from workbench.models import llama
from workbench.models.llama import device
from workbench.models.model import ONLY_FOR_OLLAMA, Model, is_ollamas
from workbench.models.session import CPU

ALL_LAYERS = -1


@dataclass
class Handle:
    """llama.cpp's pointer to a model, which is freed when the last reference to this goes."""

    pointer: Any
    mapped_sizes: dict[int, int] = field(default_factory=dict)  # by file descriptor

    def watch(self, file: Path) -> None:
        """By descriptor, since deleting a mapped file or renaming one over it does no harm."""
        with store.reading(file):
            descriptor = os.open(file, os.O_RDONLY)
        weakref.finalize(self, os.close, descriptor)
        self.mapped_sizes[descriptor] = os.fstat(descriptor).st_size

    def is_cut_short(self) -> bool:
        """Reading a mapped file past its new end would kill the process."""
        return any(os.fstat(file).st_size < size for file, size in self.mapped_sizes.items())


_loaded: weakref.WeakValueDictionary[str, Handle] = weakref.WeakValueDictionary()


def load(model: Model, gpu_layers: int, mapped: bool) -> Handle:
    """Shares what another session has loaded, and tries a new file in another process first."""
    gpu_layers = gpu_layers if llama.has_gpu() else 0
    try:
        identity = store.key_of(model.files, [store.file_state(file) for file in model.files])
    except OSError as error:
        raise InputError(f"Cannot read {model.path}: {error.strerror}. Check the path.") from error
    key = f"{identity} {gpu_layers} {mapped}"
    if not (handle := _loaded.get(key)):
        _try_elsewhere_first(model, gpu_layers)
        handle = read(model.path, model.name, gpu_layers, mapped)
        for file in model.files if mapped else ():
            handle.watch(file)
        _loaded[key] = handle
    return handle


def read(path: Path, name: str, gpu_layers: int, mapped: bool = True) -> Handle:
    """With none of the care of `load`, so it is for a process that may die."""
    lib = llama.library()
    settings = lib.llama_model_default_params()
    settings.n_gpu_layers = gpu_layers
    if not mapped:
        settings.load_mode = lib.LLAMA_LOAD_MODE_NONE
    llama.logged_error()
    if not (pointer := lib.llama_model_load_from_file(os.fsencode(path), settings)):
        remedy = "Fetch the file again, or upgrade llama-cpp-python if the architecture is new."
        if is_ollamas(path):
            remedy = ONLY_FOR_OLLAMA
        raise InputError(f"llama.cpp cannot load {name}: {llama.logged_error()}. {remedy}")
    handle = Handle(pointer)
    weakref.finalize(handle, lib.llama_model_free, pointer)
    if lib.llama_model_has_encoder(pointer) or lib.llama_model_is_diffusion(pointer):
        raise InputError(f"{name} does not generate token by token; pick another model.")
    return handle


def _try_elsewhere_first(model: Model, gpu_layers: int) -> None:
    """llama.cpp aborts on some malformed files, which would take a notebook's kernel with it."""
    label = f"A trial run of {model.name}"
    try:
        store.remembered(
            ["runs in", llama.library().__version__, "GPU" if gpu_layers else CPU],
            list(model.files),
            lambda: in_fresh_process(label, run_one_token, model.path, model.name, gpu_layers),
        )
    except CrashError as error:
        raise InputError(f"{error} Fetch the file again, or pick another model.") from None


def run_one_token(path: str, name: str, gpu_layers: int) -> bool:
    lib = llama.library()
    handle = read(Path(path), name, gpu_layers)
    settings = lib.llama_context_default_params()
    settings.n_ctx = settings.n_batch = settings.n_ubatch = 32
    settings.n_threads = settings.n_threads_batch = llama.default_threads()
    # A plain refusal is left for the real session to report.
    if context := lib.llama_init_from_model(handle.pointer, settings):
        token = (lib.llama_token * 1)(0)
        llama.logged_error()
        lib.llama_decode(context, lib.llama_batch_get_one(token, 1))
        lib.llama_synchronize(context)
        lib.llama_free(context)
        device.raise_if_gpu_failed(llama.logged_error())
    return True
