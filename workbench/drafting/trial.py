"""What became of a stage of your own."""

from dataclasses import dataclass, field

import polars as pl

from workbench.core import statistics
from workbench.core.display import Shown
from workbench.text.tokenizers import Tokenizer

YOURS = "yours"


@dataclass(frozen=True)
class Difference:
    step: int
    history: list[int] = field(repr=False)
    expected: list[int]
    got: list[int]
    tokenizer: Tokenizer | None = field(repr=False)


@dataclass(repr=False)
class Trial:
    """`identical` says if it drafted as `stage` does, `problem` why not, and `runs` how fast."""

    stage: str
    part: str
    source: str
    steps: int = 0
    problem: str = ""
    detail: str = ""
    warnings: str = ""
    printed: str = ""
    cautions: list[str] = field(default_factory=list)
    difference: Difference | None = None
    runs: pl.DataFrame | None = None

    @property
    def identical(self) -> bool:
        return self.steps > 0 and not self.problem

    @property
    def speed_up(self) -> float | None:
        """Over `stage`, if it was raced."""
        return None if self.runs is None else self._gain(self.runs).value

    def _gain(self, runs: pl.DataFrame) -> statistics.Estimate:
        return statistics.ratio_in(runs, "us_per_drafted", "stage", self.stage, YOURS)

    def fail(self, problem: str, detail: str = "") -> None:
        self.problem, self.detail = problem, detail

    def __repr__(self) -> str:
        if self.runs is None:
            return self.problem
        return (
            f"Identical drafts in all {self.steps:,} steps. "
            f"Against {self.stage}: {self._gain(self.runs).speed_words()}."
        )

    def html(self) -> str:
        return Shown.view(self)[0]

    def _ipython_display_(self) -> None:
        from IPython.display import display

        display(*Shown.view(self))
