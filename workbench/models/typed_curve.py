"""Reads a verify curve that someone typed, and refuses one that could mean two things."""

import math
import re
from collections.abc import Iterable, Mapping
from itertools import pairwise
from typing import Any

import numpy as np

from workbench.core.errors import InputError

Passes = dict[int, float]  # milliseconds, by the tokens in the pass

FORMS = (
    "A verify curve lists the milliseconds of passes of 1, 2, 3 ... tokens, as in 10,12,13,15, or "
    "names each size, as in 1:12.8,2:15.1,4:18.3. It needs at least two numbers, all above 0"
)
_UNIT = re.compile(r"(?i)\s*(ms|tps|(?:t|tok|tokens?)(?:/| per )s(?:ec(?:ond)?)?)\b")
_THOUSANDS = re.compile(r"[1-9]\d{0,2}(,\d{3})+(\.\d+)?")
# Another kernel can make a larger pass cheaper, or dearer than its tokens, but only by so much.
_LARGEST_FALL, _LARGEST_JUMP = 0.5, 10
_FIRST_SIZES, _LEVELS_OFF = 8, 0.55


def is_numbers(text: str) -> bool:
    return bool(re.match(r"[\[{(\s\"']*[-+.\d]+[\"']?\s*(?:[,;:\s\]})]|ms|t|$)", text, re.I))


def from_values(given: Any) -> Passes:
    """A sequence or a mapping, which Python's callers give in milliseconds."""
    if isinstance(given, Mapping):
        values = _numbers(given.items())
    else:
        values = _numbers(enumerate(given, 1)) if isinstance(given, Iterable) else None
    if not values:
        raise _malformed(given)
    if _levels_off(values):
        raise _no_unit(values)
    return values


def from_text(text: str) -> Passes:
    units = {"ms" if unit.lower() == "ms" else "t/s" for unit in _UNIT.findall(text)}
    if len(units) > 1:
        raise InputError("This curve mixes ms and t/s; give all of it in one unit.")
    bare = re.sub(r"\s*:\s*", ":", re.sub("[\"']", "", _UNIT.sub("", text))).strip("[]{}(),; \n")
    readings = [values for items in _splittings(bare) if (values := _numbers(_pairs(items)))]
    if not readings:
        raise _malformed(text)
    as_passes = from_speeds if units == {"t/s"} else dict
    possible = [values for values in readings if _could_be_timed(as_passes(values))]
    if len(possible) != 1:
        ways = " or ".join(f"`{_spelled(values):.60}`" for values in possible or readings)
        verdict = "either could be meant" if possible else "no model's passes differ so"
        raise InputError(
            f"This curve reads as {ways}, and {verdict}. Put commas only between the numbers, and "
            "points in decimals."
        )
    if not units and (_levels_off(possible[0]) or _is_steep(possible[0])):
        raise _no_unit(possible[0])
    return as_passes(possible[0])


def from_speeds(tokens_per_s: Mapping[int, float]) -> Passes:
    return {size: 1000 * size / speed for size, speed in tokens_per_s.items()}


def _splittings(text: str) -> list[list[str]]:
    """Each way to cut it into items, for a comma may also mark thousands or decimals."""
    spaced = re.split(r"\s*;\s*|\s+,\s*|,\s+|\s+|,(?=\d+:)", text)
    ways = [] if ";" in text and "," in text else [re.split(r"\s*[,;]\s*|\s+", text)]
    holders = [item.split(":")[-1] for item in spaced if "," in item]
    if holders and len(spaced) > 1:
        if all(map(_THOUSANDS.fullmatch, holders)):
            ways.append([item.replace(",", "") for item in spaced])
        if "." not in text:
            ways.append([item.replace(",", ".") for item in spaced])
    return ways or [spaced]


def _pairs(items: list[str]) -> Iterable[Any]:
    named = any(":" in item for item in items)
    return (item.split(":") for item in items) if named else enumerate(items, 1)


def _numbers(pairs: Iterable[Any]) -> dict[int, float] | None:
    try:
        listed = [(int(str(size)), float(value)) for size, value in pairs]
    except (TypeError, ValueError, OverflowError):
        return None
    values = dict(sorted(listed))
    sound = all(size > 0 and 0 < value < math.inf for size, value in listed)
    return values if sound and len(values) == len(listed) > 1 else None


def _could_be_timed(passes: Passes) -> bool:
    return all(
        _LARGEST_FALL <= later / earlier <= _LARGEST_JUMP * larger / smaller
        for (smaller, earlier), (larger, later) in pairwise(passes.items())
    )


def _first_sizes(values: dict[int, float]) -> list[float]:
    """Empty unless the second is clearly above the first, as a speed always is."""
    sizes = range(1, min(max(values), _FIRST_SIZES) + 1)
    first = np.interp(sizes, list(values), list(values.values())).tolist()
    return first if first[1] >= 1.1 * first[0] else []


def _levels_off(values: dict[int, float]) -> bool:
    """As speeds do. A pass's cost usually keeps rising."""
    first = _first_sizes(values)
    if (middle := (len(first) - 1) // 2) < 1:
        return False
    early = (first[middle] - first[0]) / middle
    return (first[-1] - first[middle]) / (len(first) - 1 - middle) < _LEVELS_OFF * early


def _is_steep(values: dict[int, float]) -> bool:
    """Past the square root of the size, it would be a gentler curve if these were speeds."""
    first = _first_sizes(values)
    return bool(first) and math.sqrt(len(first)) < first[-1] / first[0] <= 1.1 * len(first)


def _spelled(values: dict[int, float]) -> str:
    return ",".join(f"{size}:{value:g}" for size, value in values.items())


def _malformed(given: object) -> InputError:
    return InputError(f"{FORMS}, and each size once; not {given!r:.60}.")


def _no_unit(values: dict[int, float]) -> InputError:
    spelled = _spelled(values) if len(values) <= _FIRST_SIZES else "..."
    return InputError(
        "This curve could be milliseconds a pass or tokens a second, and the advice depends on "
        f'which. End it with its unit: "{spelled} ms" or "{spelled} t/s".'
    )
