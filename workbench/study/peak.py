"""A replay with nothing round it, for a process whose memory or instructions are counted."""

import numpy as np

from workbench.core.binding import Handle, call, lib, new
from workbench.core.host.fresh import peak_bytes
from workbench.drafting.limits import native_limits


def bare_replay(stage: str, tokens: str, ctx: int, draft: int, path: str, format: str) -> int:
    """Gives the peak bytes. Drafter is left out, as its check of the file would add to them."""
    ids = np.load(tokens)
    opening = (stage, native_limits(None), path, format)
    drafter = Handle.opened_by(lib.wb_stage_open, *opening, free=lib.wb_drafter_free, what="stage")
    call(lib.wb_replay, drafter, ids, len(ids), ctx, draft, new("wb_replay_totals *"))
    return peak_bytes()
