"""A model's weights in llama.cpp, loaded once for all the sessions that use them."""

import os
import weakref
from pathlib import Path

from workbench.core import store
from workbench.core.errors import InputError
from workbench.core.host.fresh import CrashError, in_fresh_process
from workbench.models import discovery, llama
from workbench.models.llama import device
from workbench.models.model import Model

ALL_LAYERS = -1

_loaded: weakref.WeakValueDictionary[str, "Weights"] = weakref.WeakValueDictionary()
_known_to_run: set[str] = set()


class Weights:
    """Freed when the last reference goes."""

    def __init__(self, path: Path, name: str, gpu_layers: int, mapped: bool = True) -> None:
        self._name = name
        self._mapped_sizes: dict[int, int] = {}
        lib = llama.library()
        settings = lib.llama_model_default_params()
        settings.n_gpu_layers = gpu_layers
        if not mapped:
            settings.load_mode = lib.LLAMA_LOAD_MODE_NONE
        llama.logged_error()
        self.pointer = lib.llama_model_load_from_file(os.fsencode(path), settings)
        if not self.pointer:
            remedy = "Fetch the file again, or upgrade llama-cpp-python if the architecture is new."
            if discovery.is_ollamas(path):
                remedy = discovery.NOT_OLLAMAS
            raise InputError(f"llama.cpp cannot load {name}: {llama.logged_error()}. {remedy}")
        weakref.finalize(self, lib.llama_model_free, self.pointer)
        if lib.llama_model_has_encoder(self.pointer) or lib.llama_model_is_diffusion(self.pointer):
            raise InputError(f"{name} does not generate token by token; pick another model.")

    def watch(self, file: Path) -> None:
        """By descriptor, since deleting a mapped file or renaming one over it does no harm."""
        with store.reading(file):
            descriptor = os.open(file, os.O_RDONLY)
        weakref.finalize(self, os.close, descriptor)
        self._mapped_sizes[descriptor] = os.fstat(descriptor).st_size

    def require_whole(self) -> None:
        """Reading a mapped file past its new end would kill the process."""
        if any(os.fstat(file).st_size < size for file, size in self._mapped_sizes.items()):
            raise InputError(f"{self._name} was cut short while in use. Fetch and load it again.")


def load(model: Model, gpu_layers: int, mapped: bool) -> Weights:
    gpu_layers = gpu_layers if llama.has_gpu() else 0
    try:
        identity = store.key_of(model.files, [store.file_state(file) for file in model.files])
    except OSError as error:
        raise InputError(f"Cannot read {model.path}: {error.strerror}. Check the path.") from error
    if (trial := f"{identity} {gpu_layers != 0}") not in _known_to_run:
        _try_elsewhere_first(model, gpu_layers)
        _known_to_run.add(trial)
    key = f"{identity} {gpu_layers} {mapped}"
    if not (weights := _loaded.get(key)):
        weights = Weights(model.path, model.name, gpu_layers, mapped)
        for file in model.files if mapped else ():
            weights.watch(file)
        _loaded[key] = weights
    return weights


def _try_elsewhere_first(model: Model, gpu_layers: int) -> None:
    """llama.cpp aborts on some malformed files, which would take a notebook's kernel with it."""
    label = f"A trial run of {model.name}"
    try:
        store.remembered(
            ["runs in", llama.library().__version__, "GPU" if gpu_layers else device.CPU],
            model.files,
            lambda: in_fresh_process(label, run_one_token, model.path, model.name, gpu_layers),
        )
    except CrashError as error:
        raise InputError(f"{error} Fetch the file again, or pick another model.") from None


def run_one_token(path: str, name: str, gpu_layers: int) -> bool:
    lib = llama.library()
    weights = Weights(Path(path), name, gpu_layers)
    settings = lib.llama_context_default_params()
    settings.n_ctx = settings.n_batch = settings.n_ubatch = 32
    settings.n_threads = settings.n_threads_batch = llama.default_threads()
    # A plain refusal is left for the real session to report.
    if context := lib.llama_init_from_model(weights.pointer, settings):
        token = (lib.llama_token * 1)(0)
        llama.logged_error()
        lib.llama_decode(context, lib.llama_batch_get_one(token, 1))
        lib.llama_synchronize(context)
        lib.llama_free(context)
        device.raise_if_gpu_failed(llama.logged_error())
    return True
