"""What one pass of the model costs, by the tokens in it and the depth of the context.

A curve is typed in, published, read from llama-bench's output, or timed by `measure_curve`.
"""

import json
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from workbench import published
from workbench.core import statistics, store
from workbench.core.errors import InputError
from workbench.core.provenance import ESTIMATED, TYPED, Provenance
from workbench.models import llama_bench, typed_curve
from workbench.models.typed_curve import Passes

CURVE_VERSION = 3
NOISY = 0.2  # of `spread`

_LARGEST_PASS = 1025
# More tokens never make a pass cheaper, but for noise.
_LEAST_RISE = 0.9
# Between depths that are closer than this, the slope is mostly noise.
_LEAST_SPAN = 512
_RUN_LLAMA_BENCH = "Make it with `llama-bench -m MODEL -p 1,2,3,4,6,8,16,512 -n 0 -d 512`."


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
    provenance: Provenance = ESTIMATED
    spread: float = 0.0  # how far the timings lay from the curve, on average, as a share of it
    prompt_tokens_per_s: float | None = None
    # Under 1 if plain generation overlaps its passes, which speculation cannot. It scales any gain.
    overlap: float = 1.0

    @staticmethod
    def of(given: "CurveSource") -> "VerifyCurve":
        """A curve, a published one's name, llama-bench's output, or milliseconds by pass size."""
        if isinstance(given, VerifyCurve):
            return given
        if isinstance(given, str | os.PathLike):
            return _from_text(os.fspath(given).strip())
        return _through({0: typed_curve.from_values(given)}, TYPED)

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

    def reaching(self, depth: int) -> Self:
        """With a row at a depth past its own, if it has two depths to draw a line through.

        Attention costs each pass something for the context, and each of its tokens something more.
        Those two are fitted over all sizes, since the difference at any one size is noisy.
        """
        span = self.depths[-1] - self.depths[0]
        if depth <= self.depths[-1] or span < _LEAST_SPAN:
            return self
        shallow, deep = np.array(self.pass_ms[0]), np.array(self.pass_ms[-1])
        sizes = np.arange(1, len(deep) + 1)
        rise = np.polyval(np.polyfit(sizes, deep - shallow, 1, w=1 / deep), sizes)
        row = deep + np.maximum.accumulate(rise.clip(0)) * (depth - self.depths[-1]) / span
        return replace(
            self,
            depths=(*self.depths, depth),
            pass_ms=(*self.pass_ms, tuple(row.round(4).tolist())),
            provenance=noting(self.provenance, f"estimated past a depth of {self.depths[-1]:,}"),
        )

    def frame(self) -> pl.DataFrame:
        rows = [
            (depth, batch, ms)
            for depth, costs in zip(self.depths, self.pass_ms, strict=True)
            for batch, ms in enumerate(costs, 1)
        ]
        frame = pl.DataFrame(rows, ["depth", "batch", "pass_ms"], orient="row")
        return self.provenance.stamp(frame)

    def to_json(self) -> str:
        return json.dumps({"curve": CURVE_VERSION, **asdict(self)})

    @classmethod
    def from_json(cls, text: str) -> Self:
        fields: dict[str, Any] = json.loads(text)
        version = fields.pop("curve")
        if version == CURVE_VERSION:
            provenance = Provenance(**fields.pop("provenance"))
        elif version in (1, 2):  # These hold a sentence, and version 2 the device and the engine.
            provenance = replace(
                Provenance.parse(fields.pop("source")),
                device=fields.pop("device", None),
                engine=fields.pop("engine", None),
            )
        else:
            raise InputError(f"This verify curve is of version {version}; upgrade the workbench.")
        rows = tuple(map(tuple, fields.pop("pass_ms")))
        return cls(tuple(fields.pop("depths")), rows, provenance=provenance, **fields)


CurveSource = VerifyCurve | store.PathLike | Iterable[float] | Mapping[int, float]

# For an adaptive drafter that is tried without a model: each drafted token adds a quarter.
TYPICAL_CPU = VerifyCurve((0,), (tuple(1 + drafted / 4 for drafted in range(65)),))


def noting(provenance: Provenance, note: str) -> Provenance:
    return replace(provenance, detail="; ".join(filter(None, [provenance.detail, note])))


def _from_text(text: str) -> VerifyCurve:
    if text.lower() in published.curves():
        return _published(published.curves()[text.lower()])
    origin, path = "This curve", None
    if text and "\0" not in text and os.path.isfile(store.user_path(text)):  # noqa: PTH113
        path = store.user_path(text)
        origin, text = str(path), llama_bench.read_text(path).strip()
    if re.match(r'\{[^{]*"curve"\s*:', text):
        return _stored(text, origin, is_ours=bool(path and store.cache_dir() in path.parents))
    if typed_curve.is_numbers(text) and not re.search(r"[|=]|avg_ts", text):
        return _through({0: typed_curve.from_text(text)}, TYPED)
    if path or "\n" in text or "avg_ts" in text:
        return _from_llama_bench(text, origin)
    raise InputError(
        f"There is no verify curve or file {text!r:.80}. Choose from "
        f"{', '.join(published.curves())}, or give llama-bench's output. {typed_curve.FORMS}."
    )


def _stored(text: str, origin: str, *, is_ours: bool) -> VerifyCurve:
    try:
        curve = VerifyCurve.from_json(text)
        table, depths = np.array(curve.pass_ms, float), np.array(curve.depths, int)
        costs = np.array([curve.resize_ms, curve.checkpoint_ms, curve.restore_ms, curve.spread])
        speeds = np.array([curve.overlap, curve.prompt_tokens_per_s or 1], float)
        sound = (
            table.ndim == 2 and len(table) == len(depths) and 1 < table.shape[1] <= _LARGEST_PASS
        )
        sound = sound and np.isfinite([*table.flat, *costs, *speeds]).all()
        sound = sound and min(*table.flat, *speeds) > 0 <= costs.min() and all(np.diff(depths) > 0)
    except InputError:
        raise
    except (ValueError, TypeError, KeyError, OverflowError):
        sound = False
    if not sound:
        raise InputError(f"{origin} is a verify curve of ours, but damaged. Measure it again.")
    if is_ours or curve.provenance.kind != "measured" or curve.provenance.machine:
        return curve
    return replace(curve, provenance=replace(curve.provenance, machine="the machine that saved it"))


def _published(entry: published.PublishedCurve) -> VerifyCurve:
    rows = [dict(zip(entry.tokens, row, strict=True)) for row in entry.pass_ms]
    curve = _through(dict(zip(entry.depths, rows, strict=True)), entry.provenance)
    return replace(curve, prompt_tokens_per_s=entry.prompt_tokens_per_s, overlap=entry.overlap)


def _from_llama_bench(text: str, origin: str) -> VerifyCurve:
    tests = llama_bench.parse(text, origin, _RUN_LLAMA_BENCH)
    if not (passes := llama_bench.passes_by_depth(tests, origin)):
        raise InputError(f"{origin} times fewer than two sizes of short pass. {_RUN_LLAMA_BENCH}")
    first = tests[0]
    ran = " on ".join(filter(None, [str(first.record.get("model_type") or ""), first.hardware]))
    method = (
        f"from llama-bench's run of {ran or 'a model'}, which computes logits for one token of a "
        "pass, so checking a draft costs more than this"
    )
    if any(test.sequences > 1 for test in tests):
        method = "from llama-batched-bench, whose parallel sequences approximate checking a draft"
    curve = _through(passes, Provenance("estimated", method))
    return replace(curve, prompt_tokens_per_s=llama_bench.prompt_speed(tests))


def _through(by_depth: Mapping[int, Passes], provenance: Provenance) -> VerifyCurve:
    """The curve with straight lines between the sizes whose cost is known."""
    depths, largest = sorted(by_depth), min(map(max, by_depth.values()))
    rows = []
    for depth in depths:
        sizes, known = zip(*sorted(by_depth[depth].items()), strict=True)
        if sizes[0] != 1 or sizes[-1] > _LARGEST_PASS:
            raise InputError(
                f"A verify curve starts with a pass of 1 token, which is plain generation, and "
                f"goes up to {_LARGEST_PASS:,} at most. This runs from {sizes[0]} to {sizes[-1]}."
            )
        rows.append(tuple(np.interp(range(1, largest + 1), sizes, known).tolist()))
        if statistics.centre(rows[-1][1:]) < _LEAST_RISE * known[0]:
            raise InputError(
                "These costs fall as the pass grows, so they look like costs per token. A verify "
                "curve lists whole passes: multiply the first by 1, the second by 2, and so on."
            )
    timed = sorted(set.intersection(*map(set, by_depth.values())))
    if len(timed) < largest:
        gaps = f"sizes other than {', '.join(map(str, timed))} are interpolated"
        provenance = noting(provenance, gaps)
    return VerifyCurve(tuple(depths), tuple(rows), provenance=provenance)
