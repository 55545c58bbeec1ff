"""One exercise's guesses against what was found, laid out for the room's chart."""

import math
import re
from collections import Counter
from dataclasses import dataclass
from statistics import median
from typing import NamedTuple

from workbench.core.formats import number, rounded

Answer = float | str

_COLUMNS = 40  # Guesses that are this close together are stacked.
_MOST_BARS = 6
# A comma before three digits may be a thousands mark, so that is not read as a decimal point.
_NUMBER = re.compile(r"(-?(?:\d*\.?\d+|\d+,\d\d?|0,\d+)) *[%x×]?")


@dataclass(frozen=True)
class Question:
    """With no `unit`, the answer is in words."""

    text: str
    unit: str = ""
    most: float = math.inf

    def read(self, given: object) -> Answer:
        """A number if that is wanted and was given, and otherwise the words."""
        words = " ".join(map(str, given) if isinstance(given, list) else str(given).split())
        if self.unit and isinstance(given, int | float):
            return float(given)
        if self.unit and (found := _NUMBER.fullmatch(words)):
            return float(found[1].replace(",", "."))
        return words.encode(errors="replace").decode()[:80]

    def is_possible(self, answer: Answer) -> bool:
        return not self.unit or (isinstance(answer, float) and 0 <= answer <= min(self.most, 1e9))

    def shown(self, answer: Answer) -> str:
        if isinstance(answer, str):
            return answer
        text = number(answer)
        return (text.rstrip("0").rstrip(".") if "." in text else text) + self.unit


class Bar(NamedTuple):
    answer: str
    guessed: int
    found: int


def bars(guesses: list[Answer], findings: list[Answer]) -> list[Bar]:
    """The commonest guesses, and whatever was found."""
    guessed, found = (Counter(str(one).casefold() for one in each) for each in (guesses, findings))
    listed = dict.fromkeys([*dict(guessed.most_common(_MOST_BARS)), *found])
    rows = [Bar(answer, guessed[answer], found[answer]) for answer in listed]
    others = len(guesses) - sum(row.guessed for row in rows)
    return [*rows, Bar("anything else", others, 0)] if others else rows


class NumberLine:
    """Guesses as stacks of dots. It is logarithmic where they span powers of ten."""

    def __init__(self, question: Question, guesses: list[float], findings: list[float]) -> None:
        positive = [value for value in (*guesses, *findings) if value > 0] or [1]
        least, most = min(positive), max(positive)
        self.is_log = question.most == math.inf and most > 30 * least
        if self.is_log:
            low, high = math.floor(math.log10(least)), math.ceil(math.log10(most))
            step = math.ceil((high - low) / 5)
            self.ticks = [10.0**power for power in range(low, high + step, step)]
        else:
            top = most if question.most == math.inf else question.most
            power = 10.0 ** math.floor(math.log10(top / 5))
            gap = next(power * size for size in (1, 2, 5, 10) if 5 * power * size >= top)
            self.ticks = [rounded(gap * at) for at in range(math.ceil(top / gap) + 1)]
        self.guessed = median(guesses) if guesses else None
        self.found = median(findings) if findings else None
        self.found_from = (min(findings), max(findings)) if findings else None
        columns = Counter(round(self.place(guess) * _COLUMNS / 100) for guess in guesses)
        self.stacks = {100 * column / _COLUMNS: count for column, count in columns.items()}

    def place(self, value: float) -> float:
        """From 0 to 100. A logarithmic line has no 0, which stands at its start."""
        scale = math.log if self.is_log else float
        first, last = scale(self.ticks[0]), scale(self.ticks[-1])
        return round(100 * (scale(max(value, self.ticks[0])) - first) / (last - first), 1)
