"""What one pass of the model costs, by the tokens in it and the depth of the context."""

import json
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from workbench.core.errors import InputError
from workbench.core.provenance import ESTIMATED, origin_of, with_origin
from workbench.models.given_curves import GivenCurve, read_points

CURVE_VERSION = 2  # Version 1 had no device or engine.
NOISY = 0.2  # of `spread`


@dataclass(frozen=True)
class VerifyCurve:
    """`pass_ms[d][b - 1]` is a pass of b tokens at `depths[d]`, with sampling and rollback.

    llama.cpp reuses its compute graph while the batch size stays the same, and `resize_ms` is the
    price of a change. Passes of one token are listed without it and all others with it.
    """

    depths: tuple[int, ...]
    pass_ms: tuple[tuple[float, ...], ...]
    resize_ms: float = 0.0
    replays: bool = False  # the model cannot roll back
    checkpoint_ms: float = 0.0
    restore_ms: float = 0.0
    source: str = ESTIMATED.source
    spread: float = 0.0  # how far the timings lay from the curve, on average, as a share of it
    device: str | None = None
    engine: str | None = None

    @classmethod
    def of(cls, given: "CurveSource") -> "VerifyCurve":
        """A curve, a published one's name, llama-bench's JSON, or milliseconds by pass size."""
        if isinstance(given, VerifyCurve):
            return given
        points = read_points(given)
        return cls((points.depth,), (points.filled(),), source=points.source + points.caveat())

    @property
    def largest_batch(self) -> int:
        return len(self.pass_ms[0])

    def cost_ms(self, batches: ArrayLike, depths: ArrayLike) -> NDArray[np.float64]:
        """Interpolates between depths, and never between batch sizes."""
        columns, table = np.asarray(batches) - 1, np.array(self.pass_ms)
        place = np.interp(np.asarray(depths), self.depths, range(len(self.depths)))
        low, share = np.floor(place).astype(int), place % 1
        high = np.ceil(place).astype(int)
        return (1 - share) * table[low, columns] + share * table[high, columns]

    def frame(self) -> pl.DataFrame:
        rows = [
            (depth, batch, ms, self.source)
            for depth, costs in zip(self.depths, self.pass_ms, strict=True)
            for batch, ms in enumerate(costs, 1)
        ]
        frame = pl.DataFrame(rows, ["depth", "batch", "pass_ms", "source"], orient="row")
        return with_origin(frame, origin_of(self))

    def to_json(self) -> str:
        return json.dumps({"curve": CURVE_VERSION, **asdict(self)})

    @classmethod
    def from_json(cls, text: str) -> Self:
        fields: dict[str, Any] = json.loads(text)
        if (version := fields.pop("curve")) not in (1, CURVE_VERSION):
            raise InputError(f"This verify curve is of version {version}; upgrade the workbench.")
        rows = tuple(map(tuple, fields.pop("pass_ms")))
        return cls(tuple(fields.pop("depths")), rows, **fields)


CurveSource = VerifyCurve | GivenCurve

# For an adaptive drafter that is tried without a model: each drafted token adds a quarter.
TYPICAL_CPU = VerifyCurve.of([1 + drafted / 4 for drafted in range(65)])
