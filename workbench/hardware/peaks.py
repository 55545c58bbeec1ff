"""Work to run in a fresh process. Each returns the megabytes that it added at its peak."""

from collections.abc import Callable
from importlib import import_module
from pathlib import Path

import numpy as np
import psutil

from workbench.core.host.fresh import peak_bytes
from workbench.drafting.caches.operations import build_cache, open_cache
from workbench.drafting.drafter import Drafter

_LOOKUPS = 2000


def _meter() -> Callable[[], float]:
    start = psutil.Process().memory_info().rss
    return lambda: max(peak_bytes() - start, 0) / 1e6


def _scattered_pairs(ids: str) -> np.ndarray:
    """Read one by one: touching the whole file would set a peak of its own."""
    tokens = np.load(ids, mmap_mode="r")
    starts = np.linspace(0, len(tokens) - 2, _LOOKUPS, dtype=np.int64)
    offsets = tokens.offset + starts * tokens.itemsize
    return np.stack([np.fromfile(ids, tokens.dtype, 2, offset=offset) for offset in offsets])


def _peak_drafting(drafter: Drafter, pairs: np.ndarray, added_mb: Callable[[], float]) -> float:
    """A mapped cache takes memory only as it is read."""
    with drafter:
        for pair in pairs:
            drafter.append(pair)
            drafter.draft()
        return added_mb()


def building(ids: str, cache: str, format: str) -> float:
    import_module("workbench.corpora.corpus")
    added_mb = _meter()
    build_cache(ids, cache, format=format)
    return added_mb()


def loading(ids: str, cache: str, stage: str) -> float:
    pairs, static = _scattered_pairs(ids), open_cache(cache)
    _peak_drafting(Drafter(stage), pairs, _meter())  # What any drafter takes is not the cache's.
    added_mb = _meter()
    return _peak_drafting(Drafter(stage, static=static), pairs, added_mb)


def running(model_path: str, ctx: int, ids: str, cache: str, stage: str) -> list[float]:
    """A model with its context full; and then with a static cache as well."""
    from workbench.models.llama.session import LlamaSession
    from workbench.models.model import Model

    model = Model.from_gguf(Path(model_path), Path(model_path).name)
    session = LlamaSession(model, gpu_layers=0, mapped=False)
    session.version()  # Loading the library is no part of it.
    pairs, static = _scattered_pairs(ids), open_cache(cache)
    added_mb = _meter()
    # What a GPU holds may not count as resident, and mapped weights that the engine has repacked
    # count twice, though the system is free to drop the mapped copy.
    with session.load(ctx):
        session.fill_to(ctx - 1)
        session.decode([0])
        return [added_mb(), _peak_drafting(Drafter(stage, static=static), pairs, added_mb)]
