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
    def gain(self) -> statistics.Estimate | None:
        """The speed-up over `stage` with its interval, if it was raced."""
        if self.runs is None:
            return None
        return statistics.ratio_in(self.runs, "us_per_drafted", "stage", self.stage, YOURS)

    @property
    def speed_up(self) -> float | None:
        return None if (gain := self.gain) is None else gain.value

    def fail(self, problem: str, detail: str = "") -> None:
        self.problem, self.detail = problem, detail

    def __repr__(self) -> str:
        if (gain := self.gain) is None:
            return self.problem
        return (
            f"Identical drafts in all {self.steps:,} steps. "
            f"Against {self.stage}: {gain.speed_words()}."
        )

    def _ipython_display_(self) -> None:
        from IPython.display import display

        display(*Shown.view(self))
