"""One replay of token ids through one stage, timed in C."""

import warnings
from typing import Any

from workbench.core.binding import as_python, lib, long_call, new
from workbench.core.checks import TokenArray
from workbench.core.errors import InputError, WorkbenchWarning
from workbench.corpora.corpus import Corpus
from workbench.drafting.caches.cache import Cache
from workbench.drafting.drafter import Drafter
from workbench.drafting.limits import Limits

MOST_REPEATS = 1000
USUAL_CTX = 4096
_FEWEST_TOKENS = 32


def replay_once(
    stage: str,
    ids: TokenArray,
    ctx: int,
    draft: int,
    static: Cache | None = None,
    dynamic: Cache | None = None,
    limits: Limits | None = None,
) -> dict[str, Any]:
    """Starts from a new drafter, so that nothing is left from an earlier run."""
    measured = new("wb_replay_totals *")
    with Drafter(stage, static=static, dynamic=dynamic, limits=limits) as drafter:
        arguments = (drafter.handle, ids, len(ids), ctx, draft, measured)
        long_call(f"Replaying with {stage}", lib.wb_replay, *arguments, unit="token")
        sizes = {"static_bytes": drafter.static_bytes, "cache_bytes": drafter.cache_bytes}
    return with_rates(as_python(measured)) | {"load_ms": drafter.load_ms, **sizes}


def with_rates(totals: dict[str, Any]) -> dict[str, Any]:
    """The C's totals, with its nanoseconds turned into the times that tables show."""
    draft_us, merge_us = totals.pop("draft_ns") / 1e3, totals.pop("merge_ns") / 1e3
    return totals | {
        "draft_ms": draft_us / 1e3,
        "us_per_drafted": draft_us / totals["drafted"] if totals["drafted"] else None,
        "us_per_token": draft_us / totals["tokens"],
        "merge_ms": merge_us / 1e3,
    }


def fitted_ctx(source: Corpus) -> int:
    """The usual ctx, or with a warning a smaller one that fits a short text."""
    if (tokens := len(source.tokens())) > USUAL_CTX:
        return USUAL_CTX
    if tokens < _FEWEST_TOKENS:
        raise InputError(
            f"{source.name} has {tokens} tokens, and a replay needs {_FEWEST_TOKENS} or more. "
            "Use a longer text."
        )
    message = (
        f"{source.name} has only {tokens:,} tokens, so it is replayed as one chunk, with "
        f"ctx = {tokens - 1:,} in place of {USUAL_CTX:,}. Timings of so little text are rough."
    )
    warnings.warn(message, WorkbenchWarning, stacklevel=3)
    return tokens - 1


def playable_ids(source: Corpus, ctx: int) -> TokenArray:
    ids = source.tokens()
    if len(ids) <= ctx:
        raise InputError(
            f"{source.name} has {len(ids):,} tokens, which is too short for one chunk: a replay "
            f"needs more than ctx = {ctx:,}. Use a longer text or a smaller ctx."
        )
    return ids
