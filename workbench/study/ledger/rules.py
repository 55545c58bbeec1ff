"""The four rules that turn a measurement into a verdict. docs/reference.md states them in words."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

from workbench.core import statistics

REPRODUCED = "reproduced"
SAME_DIRECTION = "same direction"
NOT_REPRODUCED = "not reproduced"
NOT_TESTABLE = "not testable here"
VERDICTS = (REPRODUCED, SAME_DIRECTION, NOT_REPRODUCED, NOT_TESTABLE)

CLOSE = 0.25
EQUAL = 0.10


@dataclass(frozen=True)
class Finding(statistics.Estimate):
    """Our value for a claim. A count or a size has no interval: it is the same in every run."""

    note: str = ""
    basis: str = "measured"


# Writes a value in the unit of its claim.
Show = Callable[[float], str]


def _on_side(ours: Finding, line: float, above: bool) -> bool:
    low, high = ours.ends
    return low > line if above else high < line


def _not_on_side(ours: Finding, line: float) -> tuple[str, str]:
    if ours.side_of(line) == "cannot tell" and ours.low != ours.high:
        return NOT_TESTABLE, "Undecided: our interval lies on both sides of the line."
    reason = "We see no effect." if ours.value == line else "Ours is on the other side of the line."
    return NOT_REPRODUCED, reason


@dataclass(frozen=True)
class Size:
    """An effect of a stated size, or within a stated range. `line` is where there would be none."""

    name: ClassVar[str] = "size"
    value: float
    line: float = 1
    up_to: float | None = None

    @property
    def published(self) -> tuple[float, float]:
        return self.value, self.up_to or self.value

    @property
    def close(self) -> tuple[float, float]:
        """The values that count as the published size."""
        low, high = self.published
        below, above = (CLOSE * min(abs(end - self.line), abs(end)) for end in (low, high))
        return low - below, high + above

    def words(self, show: Show) -> str:
        side = "above" if self.value > self.line else "below"
        return (
            f"Same direction if wholly {side} the line at {show(self.line)}; "
            f"reproduced if also from {' to '.join(map(show, self.close))}."
        )

    def judge(self, ours: Finding) -> tuple[str, str]:
        least, most = self.close
        if _on_side(ours, self.line, self.value > self.line):
            return (REPRODUCED if least <= ours.value <= most else SAME_DIRECTION), ""
        verdict, reason = _not_on_side(ours, self.line)
        if verdict == NOT_TESTABLE and (ours.ends[1] < least or most < ours.ends[0]):
            reason += " It does rule out an effect of the published size."
        return verdict, reason


@dataclass(frozen=True)
class Direction:
    """An effect with no stated size: the value lies `above` the line, or below it."""

    name: ClassVar[str] = "direction"
    above: bool
    line: float = 1
    published: None = None

    def words(self, show: Show) -> str:
        side = "above" if self.above else "below"
        return f"Reproduced if wholly {side} the line at {show(self.line)}."

    def judge(self, ours: Finding) -> tuple[str, str]:
        if _on_side(ours, self.line, self.above):
            return REPRODUCED, ""
        return _not_on_side(ours, self.line)


@dataclass(frozen=True)
class Equal:
    """A ratio said to be about `value`, such as 1 for no change."""

    name: ClassVar[str] = "equal"
    value: float = 1

    @property
    def published(self) -> tuple[float, float]:
        return self.value, self.value

    @property
    def close(self) -> tuple[float, float]:
        return (1 - EQUAL) * self.value, (1 + EQUAL) * self.value

    def words(self, show: Show) -> str:
        return (
            f"Reproduced if wholly from {' to '.join(map(show, self.close))}; "
            "same direction if our value is, but not its interval."
        )

    def judge(self, ours: Finding) -> tuple[str, str]:
        (low, high), (least, most) = ours.ends, self.close
        if least <= low and high <= most:
            return REPRODUCED, ""
        wide = f"the interval allows a gap of over {EQUAL:.0%}."
        if least <= ours.value <= most:
            return SAME_DIRECTION, f"Our value agrees, but {wide}"
        if low <= most and least <= high:
            return NOT_TESTABLE, f"Undecided: as well as the claim, {wide}"
        return NOT_REPRODUCED, ""


@dataclass(frozen=True)
class Exact:
    """A count, which the same inputs must give again."""

    name: ClassVar[str] = "exact"
    value: float

    @property
    def published(self) -> tuple[float, float]:
        return self.value, self.value

    def words(self, show: Show) -> str:
        return f"Reproduced if exactly {show(self.value)}."

    def judge(self, ours: Finding) -> tuple[str, str]:
        return (REPRODUCED if ours.value == self.value else NOT_REPRODUCED), ""


# Each has a `name`, a `published` range or None, its `words`, and `judge` for a verdict and why.
Rule = Size | Direction | Equal | Exact
