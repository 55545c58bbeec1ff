"""Why each token was drafted, or none was, as told by the C drafting loop."""

import numpy as np
import polars as pl

from workbench.core.binding import lib, long_call, new
from workbench.core.checks import Tokens, as_token_ids, whole_number
from workbench.drafting.drafter import CacheSource, checked_caches, open_stage
from workbench.drafting.limits import Limits, native_limits
from workbench.drafting.native_drafter import MAX_DRAFT

CACHES = ("context", "dynamic", "static")

# wb_trace_row
_ROW = np.dtype(
    [(name, "i4") for name in ("position", "cache", "n", "token")]
    + [("count", "u4"), ("static_count", "u4"), ("weight", "i8"), ("total", "i8")]
    + [(name, "i4") for name in ("is_best", "enough_total", "enough_share", "padding")]
)


class Tracer:
    """Loads the caches once, and then explains the draft after any history under any limits."""

    def __init__(self, *, static: CacheSource = None, dynamic: CacheSource = None) -> None:
        self._handle, _ = open_stage("traced", *checked_caches(static, dynamic, None), None)

    def explain(
        self, history: Tokens, *, limits: Limits | None = None, length: int = 8
    ) -> pl.DataFrame:
        """A row for each follower scored, in the order that `cache` and `n` were tried.

        An n-gram with no followers has one row, whose `token` is null. The rows with `drafted`
        are the draft, by `position`. A history of fewer than two tokens gives no rows.
        """
        ids = as_token_ids(history)
        most = whole_number("length", length, 0, MAX_DRAFT)
        given = (self._handle, native_limits(limits), ids, len(ids), most)
        rows, count = np.empty(0, _ROW), new("size_t *", 1 << 14)
        while count[0] > len(rows):
            rows = np.empty(count[0], _ROW)
            long_call("Tracing", lib.wb_trace, *given, rows, len(rows), count)
        return _as_frame(rows[: count[0]])

    def close(self) -> None:
        self._handle.close()


def _as_frame(rows: np.ndarray) -> pl.DataFrame:
    frame = pl.DataFrame({name: np.ascontiguousarray(rows[name]) for name in _ROW.names or ()})
    flags = ["is_best", "enough_total", "enough_share"]
    return (
        frame.drop("padding")
        .with_columns(
            pl.col(flags).cast(pl.Boolean),
            pl.col("cache").replace_strict(dict(enumerate(CACHES)), return_dtype=pl.String),
            pl.when(pl.col("token") >= 0).then("token"),
            score=pl.col("count").cast(pl.Float64) * pl.col("weight"),
        )
        .with_columns(drafted=pl.all_horizontal(flags))
    )
