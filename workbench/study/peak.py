"""The peak memory of a replay, in a process that has done nothing else."""

import tempfile
from pathlib import Path

import numpy as np

from workbench.core.binding import Handle, call, lib, new
from workbench.core.checks import TokenArray
from workbench.core.host.fresh import in_fresh_process, peak_bytes
from workbench.drafting.caches.cache import Cache
from workbench.drafting.limits import native_limits


def replay_peak_mb(stage: str, ids: TokenArray, ctx: int, draft: int, file: Cache | None) -> float:
    """Includes Python and numpy, about as much for every stage. `file` is in the stage's format."""
    with tempfile.TemporaryDirectory() as folder:
        tokens = Path(folder, "ids.npy")
        np.save(tokens, ids)
        arguments = (stage, tokens, ctx, draft, file and file.path, file and file.format)
        return in_fresh_process(f"Measuring the memory of {stage}", bare_replay, *arguments) / 1e6


def bare_replay(stage: str, tokens: str, ctx: int, draft: int, path: str, format: str) -> int:
    """Gives the peak bytes. Drafter is left out, as its check of the file would add to them."""
    ids = np.load(tokens)
    opening = (stage, native_limits(None), path, format)
    drafter = Handle.opened_by(lib.wb_stage_open, *opening, free=lib.wb_drafter_free, what="stage")
    call(lib.wb_replay, drafter, ids, len(ids), ctx, draft, new("wb_replay_totals *"))
    return peak_bytes()
