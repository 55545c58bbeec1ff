"""The same model at three precisions, made here and thrown away afterwards."""

import ctypes
import os
import shutil
from functools import partial
from pathlib import Path

from workbench.core import store
from workbench.core.errors import UnavailableError
from workbench.core.host import memory
from workbench.core.host.fresh import in_fresh_process
from workbench.hardware import sweeps, verdicts
from workbench.hardware.roofline import pass_cost
from workbench.hardware.surveyor import PartResult, Row, Surveyor
from workbench.models import llama
from workbench.models.discovery import quantisation_of
from workbench.models.llama import device
from workbench.models.model import Model

# Upper bounds, for deciding what there is room for.
_BYTES_PER_WEIGHT = {"F16": 2.1, "Q8_0": 1.15, "Q4_K_M": 0.85}


def quantise(source: str, target: str, kind: str) -> None:
    """From weights that are already quantised: that harms quality, but not the speed we time."""
    lib = llama.library()
    settings = lib.llama_model_quantize_default_params()
    settings.ftype = getattr(lib, f"LLAMA_FTYPE_MOSTLY_{kind}")
    settings.allow_requantize = True
    settings.nthread = llama.default_threads()
    if lib.llama_model_quantize(os.fsencode(source), os.fsencode(target), ctypes.byref(settings)):
        raise UnavailableError(f"llama.cpp cannot quantise to {kind}: {llama.logged_error()}.")


def _variants(model: Model, folder: Path) -> dict[str, Model]:
    parameters, total, variants = pass_cost(model).parameters, memory.total_bytes(), {}
    for kind, size in _BYTES_PER_WEIGHT.items():
        room = min(shutil.disk_usage(folder).free / 2, device.usable_bytes(total or 2**60))
        if kind == quantisation_of(model.metadata):
            variants[kind] = model
        elif parameters * size < room:
            path = folder / f"{kind}.gguf"
            in_fresh_process(f"Quantising to {kind}", quantise, model.path, path, kind)
            variants[kind] = Model(path, f"{model.name} as {kind}")
    return variants


def quantisation_part(surveyor: Surveyor) -> PartResult:
    model, sizes = surveyor.model, surveyor.sizes
    with store.scratch_folder(store.cache_dir()) as folder:
        variants = _variants(model, folder)
        if len(variants) < 2:
            raise UnavailableError(f"There is no room for {model.name} at another precision.")
        read_mb = {kind: pass_cost(each).read_bytes / 1e6 for kind, each in variants.items()}

        def sample(kind: str) -> list[Row]:
            with surveyor.session(variants[kind]) as session:
                rows = sweeps.both_phases(session, sizes.tokens, sizes.prompt)
            return [row | {"megabytes": read_mb[kind]} for row in rows]

        left_out = [kind for kind in _BYTES_PER_WEIGHT if kind not in variants]
        verdict = partial(verdicts.quantisation, left_out=left_out)
        return sweeps.sweep(surveyor, "quantisation", list(variants), sample, verdict)
