"""The four rules that turn a measurement into a verdict. docs/reference.md states them in words."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

from workbench.core import statistics

REPRODUCED = "reproduced"
SAME_DIRECTION = "same direction"
NOT_REPRODUCED = "not reproduced"
UNDECIDED = "undecided"
NOT_TESTABLE = "not testable here"
VERDICTS = (REPRODUCED, SAME_DIRECTION, NOT_REPRODUCED, UNDECIDED, NOT_TESTABLE)

CLOSE = 0.25
EQUAL = 0.10


@dataclass(frozen=True)
class Finding(statistics.Estimate):
    """Our value for a claim. A count or a size has no interval: it is the same in every run."""

    note: str = ""
    basis: str = "measured"
    doubt: str = ""  # Why no rule can decide from it.


# Writes a value in the unit of its claim.
Show = Callable[[float], str]


def _on_side(ours: Finding, line: float, above: bool) -> bool:
    low, high = ours.ends
    return low > line if above else high < line


def _not_on_side(ours: Finding, line: float) -> tuple[str, str]:
    if ours.side_of(line) == "cannot tell" and ours.low != ours.high:
        return UNDECIDED, "Our runs vary too much to show which way it goes."
    return NOT_REPRODUCED, "We see no effect." if ours.value == line else ""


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

    @property
    def edges(self) -> tuple[float, ...]:
        return self.line, *self.close

    def words(self, show: Show) -> str:
        side = "above" if self.value > self.line else "below"
        return (
            f"A result clearly {side} {show(self.line)} counts as the same direction, "
            f"and as reproduced if it is from {' to '.join(map(show, self.close))}."
        )

    def judge(self, ours: Finding) -> tuple[str, str]:
        least, most = self.close
        if _on_side(ours, self.line, self.value > self.line):
            return (REPRODUCED if least <= ours.value <= most else SAME_DIRECTION), ""
        verdict, reason = _not_on_side(ours, self.line)
        if verdict == UNDECIDED and (ours.ends[1] < least or most < ours.ends[0]):
            reason += " They do rule out an effect of the published size."
        return verdict, reason


@dataclass(frozen=True)
class Direction:
    """An effect with no stated size: the value lies `above` the line, or below it."""

    name: ClassVar[str] = "direction"
    above: bool
    line: float = 1
    published: None = None

    @property
    def edges(self) -> tuple[float, ...]:
        return (self.line,)

    def words(self, show: Show) -> str:
        side = "above" if self.above else "below"
        return f"A result clearly {side} {show(self.line)} counts as reproduced."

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
    def edges(self) -> tuple[float, ...]:
        return (1 - EQUAL) * self.value, (1 + EQUAL) * self.value

    def words(self, show: Show) -> str:
        return f"A result clearly from {' to '.join(map(show, self.edges))} counts as reproduced."

    def judge(self, ours: Finding) -> tuple[str, str]:
        (low, high), (least, most) = ours.ends, self.edges
        if least <= low and high <= most:
            return REPRODUCED, ""
        if low <= most and least <= high:
            return UNDECIDED, f"Our runs allow the claim, but also a gap of over {EQUAL:.0%}."
        return NOT_REPRODUCED, ""


@dataclass(frozen=True)
class Exact:
    """A count, which the same inputs must give again."""

    name: ClassVar[str] = "exact"
    value: float

    @property
    def published(self) -> tuple[float, float]:
        return self.value, self.value

    @property
    def edges(self) -> tuple[float, ...]:
        return (self.value,)

    def words(self, show: Show) -> str:
        return f"Only exactly {show(self.value)} counts as reproduced."

    def judge(self, ours: Finding) -> tuple[str, str]:
        return (REPRODUCED if ours.value == self.value else NOT_REPRODUCED), ""


# Each has a `name`, a `published` range or None, the `edges` at which its verdict changes, its
# `words`, and `judge` for a verdict and why.
Rule = Size | Direction | Equal | Exact
