"""Two answers of a real model, as data/make/essay_answers.py recorded them, and their replays."""

import json
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from workbench.core import paths
from workbench.drafting.drafter import Drafter
from workbench.drafting.native_drafter import NativeDrafter

FILE = paths.DATA / "recorded" / "essay_answers.json"
# Every curve that the essay draws reaches a pass of one token more.
LONGEST_DRAFT = 7


class Pass(NamedTuple):
    drafted: int
    kept: int


@dataclass(frozen=True)
class Answer:
    prompt: list[int]
    tokens: list[int]
    adaptive: list[Pass] = field(default_factory=list)

    def played_by(self, drafter: NativeDrafter, longest: int) -> list[Pass]:
        drafter.append(self.prompt)
        passes, rest = [], self.tokens
        while rest:
            draft = drafter.draft(longest) if longest else []
            kept = 0
            while kept < min(len(draft), len(rest)) and draft[kept] == rest[kept]:
                kept += 1
            passes.append(Pass(len(draft), kept))
            drafter.append(rest[: kept + 1])
            rest = rest[kept + 1 :]
        return passes

    def passes(self, longest: int) -> list[Pass]:
        """By llama.cpp's rule."""
        with Drafter() as drafter:
            return self.played_by(drafter, longest)

    def speed_up(self, passes: list[Pass], pass_ms: list[float]) -> float:
        """An estimate, from what a pass of 1, 2, 3 ... tokens costs."""
        return len(self.tokens) * pass_ms[0] / sum(pass_ms[one.drafted] for one in passes)


@dataclass(frozen=True)
class Recording:
    model: str
    curve: str  # the published one that `adaptive` was given
    answers: dict[str, Answer]
    spelling: dict[int, str]

    def spelt(self, tokens: list[int]) -> list[str]:
        return [self.spelling[token] for token in tokens]

    @classmethod
    def load(cls) -> Self:
        stored = json.loads(FILE.read_text("utf-8"))
        answers = {
            name: Answer(one["prompt"], one["tokens"], [Pass(*step) for step in one["adaptive"]])
            for name, one in stored["answers"].items()
        }
        spelling = {int(token): text for token, text in stored["spelling"].items()}
        return cls(stored["model"], stored["curve"], answers, spelling)
