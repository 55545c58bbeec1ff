"""What one pass of the model costs, by the tokens in it and the depth of the context.

A curve is typed in, published, read from llama-bench's output, or timed by `measure_curve`.
"""

import json
import math
import os
import re
import tomllib
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from workbench.core import paths, statistics, store
from workbench.core.errors import InputError, WorkbenchWarning
from workbench.core.provenance import ESTIMATED, TYPED, Provenance
from workbench.models import llama_bench

CURVE_VERSION = 3
NOISY = 0.2  # of `spread`

_PUBLISHED = paths.DATA / "published" / "curves.toml"
_LARGEST_PASS = 1025
# llama-bench's default prompt of 512 tokens is no draft, and would bend the line between sizes.
_LONGEST_BENCH_PASS = 128
# More tokens never make a pass cheaper, but for noise.
_LEAST_RISE = 0.9
# Speeds level off as a pass grows. Over its first few sizes, a pass's cost does not.
_FIRST_SIZES, _LEVELS_OFF = 8, 0.55
_UNIT = re.compile(r"(?i)\s*(ms|(?:t|tok|tokens)/s)\b")
_FORMS = (
    "A verify curve lists the milliseconds of passes of 1, 2, 3 ... tokens, as in 10,12,13,15, or "
    "names each size, as in 1:12.8,2:15.1,4:18.3. It needs at least two numbers, all above 0"
)
_RUN_LLAMA_BENCH = "Make it with `llama-bench -m MODEL -p 1,2,3,4,6,8,16 -n 0 -d 512 -o json`."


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

    @staticmethod
    def of(given: "CurveSource") -> "VerifyCurve":
        """A curve, a published one's name, llama-bench's JSON, or milliseconds by pass size."""
        if isinstance(given, VerifyCurve):
            return given
        if isinstance(given, str | os.PathLike):
            return _from_text(os.fspath(given).strip())
        return _typed(given, given.items() if isinstance(given, Mapping) else _numbered(given))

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


def _from_text(text: str) -> VerifyCurve:
    published = tomllib.loads(_PUBLISHED.read_text("utf-8"))
    if text.lower() in published:
        return _published(published[text.lower()])
    if text and os.path.isfile(path := store.user_path(text)):  # noqa: PTH113 - long names raise
        return _from_llama_bench(path)
    if not re.match(r"[\[{(\s]*[-+.\d]+\s*(?:[,;:\s\]})]|ms|t|$)", text):
        raise InputError(
            f"There is no verify curve or file {text!r:.80}. Choose from {', '.join(published)}, "
            f"or give llama-bench's JSON. {_FORMS}."
        )
    units = {"ms" if unit.lower() == "ms" else "t/s" for unit in _UNIT.findall(text)}
    if len(units) > 1:
        raise InputError("This curve mixes ms and t/s; give all of it in one unit.")
    bare = re.sub(r"\s*:\s*", ":", _UNIT.sub("", text)).strip("[]{}(), ")
    items = re.split(r"\s*[,;]\s*|\s+", bare)
    pairs = [item.split(":") for item in items] if ":" in text else _numbered(items)
    return _typed(text, pairs, units.pop() if units else None)


def _numbered(values: Any) -> list[tuple[int, Any]]:
    return list(enumerate(values, 1)) if isinstance(values, Iterable) else []


def _typed(given: object, pairs: Iterable[Any], unit: str | None = None) -> VerifyCurve:
    try:
        listed = [(int(str(size)), float(value)) for size, value in pairs]
    except (TypeError, ValueError):
        listed = []
    values = dict(listed)
    if len(values) < max(2, len(listed)) or not all(0 < one < math.inf for one in values.values()):
        raise InputError(f"{_FORMS}, and each size once; not {given!r:.60}.")
    curve = _through(_as_passes(values) if unit == "t/s" else values, TYPED)
    if unit is None and _levels_off(curve.pass_ms[0][:_FIRST_SIZES]):
        warnings.warn(
            "This curve levels off as tokens per second do, but it is read as milliseconds a pass. "
            'If these are speeds, the advice is wrong: end the curve with "t/s". To confirm '
            'milliseconds, end it with "ms".',
            WorkbenchWarning,
            stacklevel=2,
        )
    return curve


def _as_passes(speeds: Mapping[int, float]) -> dict[int, float]:
    return {size: 1000 * size / speed for size, speed in speeds.items()}


def _levels_off(costs: tuple[float, ...]) -> bool:
    middle = (len(costs) - 1) // 2
    if middle == 0 or costs[1] < 1.1 * costs[0]:
        return False
    early = (costs[middle] - costs[0]) / middle
    return (costs[-1] - costs[middle]) / (len(costs) - 1 - middle) < _LEVELS_OFF * early


def _published(entry: dict[str, Any]) -> VerifyCurve:
    values = dict(zip(entry["tokens"], entry.get("pass_ms") or entry["tokens_per_s"], strict=True))
    citation = "{origin}, {date}: {model} on {machine}; {caveat}".format_map(entry)
    pass_ms = values if "pass_ms" in entry else _as_passes(values)
    return _through(pass_ms, Provenance("published", citation), entry["depth"])


def _from_llama_bench(path: Path) -> VerifyCurve:
    tests = llama_bench.read(path, _RUN_LLAMA_BENCH)
    tests = [test for test in tests if test.prompt and not test.generated]
    speeds = {test.prompt: float(np.mean(test.tokens_per_s)) for test in tests}
    if len(speeds) < len(tests):
        raise InputError(f"{path} times a size twice, so it mixes models or settings. Keep one.")
    short = {size: speed for size, speed in speeds.items() if size <= _LONGEST_BENCH_PASS}
    if len(short) < 2:
        raise InputError(f"{path} has fewer than two short prompt tests. {_RUN_LLAMA_BENCH}")
    first = tests[0]
    ran = " on ".join(filter(None, [str(first.record.get("model_type") or ""), first.hardware]))
    method = (
        f"from llama-bench's run of {ran or path.name}, which computes logits for one token of a "
        "pass, so checking a draft costs more than this"
    )
    return _through(_as_passes(short), Provenance("estimated", method), first.depth)


def _through(pass_ms: Mapping[int, float], provenance: Provenance, depth: int = 0) -> VerifyCurve:
    """The curve with straight lines between the sizes whose cost is known."""
    sizes, known = zip(*sorted(pass_ms.items()), strict=True)
    if sizes[0] != 1 or sizes[-1] > _LARGEST_PASS:
        raise InputError(
            f"A verify curve starts with a pass of 1 token, which is plain generation, and goes up "
            f"to {_LARGEST_PASS:,} at most. This runs from {sizes[0]} to {sizes[-1]}."
        )
    costs = tuple(np.interp(range(1, sizes[-1] + 1), sizes, known).tolist())
    if statistics.centre(costs[1:]) < _LEAST_RISE * costs[0]:
        raise InputError(
            "These costs fall as the pass grows, so they look like costs per token. A verify "
            "curve lists whole passes: multiply the first by 1, the second by 2, and so on."
        )
    if len(costs) > len(sizes):
        gaps = f"sizes other than {', '.join(map(str, sizes))} are interpolated"
        provenance = replace(provenance, detail="; ".join(filter(None, [provenance.detail, gaps])))
    return VerifyCurve((depth,), (costs,), provenance=provenance)
