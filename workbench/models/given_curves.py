"""Verify curves as people have them: typed in, published, or from llama-bench."""

import math
import os
import re
import tomllib
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from workbench.core import paths, statistics, store
from workbench.core.errors import InputError, WorkbenchWarning
from workbench.core.provenance import ESTIMATED
from workbench.text import decoding, tables

GivenCurve = store.PathLike | Iterable[float] | Mapping[int, float]

_PUBLISHED = paths.DATA / "published" / "curves.toml"
_LARGEST_PASS = 1025
_MOST_FILE_BYTES = 50_000_000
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
class Points:
    """The milliseconds of a pass by the tokens in it, where they are known."""

    ms: Mapping[int, float]
    source: str = ESTIMATED.source
    depth: int = 0

    def filled(self) -> tuple[float, ...]:
        sizes, costs = zip(*sorted(self.ms.items()), strict=True)
        return tuple(np.interp(range(1, sizes[-1] + 1), sizes, costs).tolist())

    def caveat(self) -> str:
        known = ", ".join(map(str, sorted(self.ms)))
        return f"; sizes other than {known} are interpolated" * (max(self.ms) > len(self.ms))


def read_points(given: GivenCurve) -> Points:
    if not isinstance(given, str | os.PathLike):
        return _typed(given, given.items() if isinstance(given, Mapping) else _numbered(given))
    text = os.fspath(given).strip()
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
    units = {unit.lower() == "ms" for unit in _UNIT.findall(text)}
    bare = re.sub(r"\s*:\s*", ":", _UNIT.sub("", text)).strip("[]{}(), ")
    items = re.split(r"\s*[,;]\s*|\s+", bare)
    pairs = [item.split(":") for item in items] if ":" in text else _numbered(items)
    if len(units) > 1:
        raise InputError("This curve mixes ms and t/s; give all of it in one unit.")
    return _typed(given, pairs, "t/s" if False in units else "ms" if units else None)


def _numbered(values: Any) -> list[tuple[int, Any]]:
    return list(enumerate(values, 1)) if isinstance(values, Iterable) else []


def _typed(given: object, pairs: Iterable[Any], unit: str | None = None) -> Points:
    try:
        listed = [(int(str(size)), float(value)) for size, value in pairs]
    except (TypeError, ValueError):
        listed = []
    values = dict(listed)
    if len(values) < max(2, len(listed)) or not all(0 < one < math.inf for one in values.values()):
        raise InputError(f"{_FORMS}, and each size once; not {given!r:.60}.")
    points = _checked(Points(_as_passes(values) if unit == "t/s" else values))
    if unit is None and _levels_off(points.filled()[:_FIRST_SIZES]):
        warnings.warn(
            "This curve levels off as tokens per second do, but it is read as milliseconds a pass. "
            'If these are speeds, the advice is wrong: end the curve with "t/s". To confirm '
            'milliseconds, end it with "ms".',
            WorkbenchWarning,
            stacklevel=2,
        )
    return points


def _as_passes(speeds: Mapping[int, float]) -> dict[int, float]:
    return {size: 1000 * size / speed for size, speed in speeds.items()}


def _checked(points: Points) -> Points:
    if min(points.ms) != 1 or max(points.ms) > _LARGEST_PASS:
        raise InputError(
            f"A verify curve starts with a pass of 1 token, which is plain generation, and goes up "
            f"to {_LARGEST_PASS:,} at most. This runs from {min(points.ms)} to {max(points.ms)}."
        )
    costs = points.filled()
    if statistics.centre(costs[1:]) < _LEAST_RISE * costs[0]:
        raise InputError(
            "These costs fall as the pass grows, so they look like costs per token. A verify "
            "curve lists whole passes: multiply the first by 1, the second by 2, and so on."
        )
    return points


def _levels_off(costs: tuple[float, ...]) -> bool:
    middle = (len(costs) - 1) // 2
    if middle == 0 or costs[1] < 1.1 * costs[0]:
        return False
    early = (costs[middle] - costs[0]) / middle
    return (costs[-1] - costs[middle]) / (len(costs) - 1 - middle) < _LEVELS_OFF * early


def _published(entry: dict[str, Any]) -> Points:
    values = dict(zip(entry["tokens"], entry.get("pass_ms") or entry["tokens_per_s"], strict=True))
    source = "published ({origin}, {date}): {model} on {machine}; {caveat}".format_map(entry)
    return Points(values if "pass_ms" in entry else _as_passes(values), source, entry["depth"])


def _from_llama_bench(path: Path) -> Points:
    if path.stat().st_size > _MOST_FILE_BYTES:
        raise InputError(f"{path} is too large to be llama-bench's JSON. {_RUN_LLAMA_BENCH}")
    try:
        rows = tables.json_rows(str(path), [decoding.read_text(path)], among_logs=True)
        tests = [test for _, test in rows if test["n_prompt"] and not test["n_gen"]]
        speeds = {int(test["n_prompt"]): float(test["avg_ts"]) for test in tests}
        # Its default prompt of 512 tokens is no draft, and would bend the line between sizes.
        ms = _as_passes({size: speed for size, speed in speeds.items() if size <= 128})
        depth = int(tests[0].get("n_depth", 0)) if tests else 0
    except (KeyError, TypeError, ValueError, ArithmeticError) as error:
        cause = f"a test has no {error}" if isinstance(error, KeyError) else error
        raise InputError(f"{path} is not llama-bench's JSON: {cause}. {_RUN_LLAMA_BENCH}") from None
    if len(speeds) < len(tests):
        raise InputError(f"{path} times a size twice, so it mixes models or settings. Keep one.")
    if len(ms) < 2 or not all(0 < one < math.inf for one in ms.values()):
        raise InputError(f"{path} has fewer than two short prompt tests. {_RUN_LLAMA_BENCH}")
    ran = (tests[0].get("model_type"), tests[0].get("gpu_info") or tests[0].get("cpu_info"))
    source = (
        f"estimated from llama-bench ({' on '.join(map(str, filter(None, ran))) or path.name}), "
        "which computes logits for one token of a pass, so checking a draft costs more than this"
    )
    return _checked(Points(ms, source, depth))
