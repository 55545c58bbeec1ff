"""What was read and what was left out, which every result states before its figures."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from workbench.core.formats import counted

BEYOND_MAX_PROMPTS = "Beyond max_prompts."
NO_ANSWER = "The log holds no answer to it."
NOT_A_SESSION = "The program keeps no chats there."
COPIED = "Its answers are all in another session."
# These are stated with the result, and need no warning too.
EXPECTED = (BEYOND_MAX_PROMPTS, NO_ANSWER, NOT_A_SESSION, COPIED)
_NAMED = 3


class LeftOut(NamedTuple):
    place: str  # the file and line
    reason: str  # People share results, so it never quotes their text.


@dataclass(frozen=True)
class Reading:
    """`str` gives it in sentences, and `as_json` in full."""

    conversations: int = 0
    logged_answers: int = 0
    prompts_to_generate: int = 0
    recorded_answers: int = 0  # from a file of transcripts, as token ids
    tokenizer: str | None = None
    template: str | None = None
    left_out: tuple[LeftOut, ...] = ()

    def as_json(self) -> dict[str, Any]:
        return vars(self) | {"left_out": [one._asdict() for one in self.left_out]}

    def __str__(self) -> str:
        counts = [
            counted(self.logged_answers, "logged answer"),
            counted(self.prompts_to_generate, "prompt") + " to generate",
        ]
        if self.recorded_answers:
            counts.append(counted(self.recorded_answers, "recorded answer"))
        sentences = [f"Read {counted(self.conversations, 'conversation')}: {', '.join(counts)}."]
        if self.tokenizer:
            sentences.append(f"The tokenizer is {self.tokenizer}, with {self.template}.")
        return " ".join([*sentences, summary(self.left_out)]).strip()


def summary(left_out: Iterable[LeftOut]) -> str:
    """The first few reasons, each with its first few places."""
    places: defaultdict[str, list[str]] = defaultdict(list)
    for place, reason in left_out:
        places[reason].append(place)
    sentences = []
    for reason, found in list(places.items())[:_NAMED]:
        more = f" and {len(found) - _NAMED:,} more" if len(found) > _NAMED else ""
        sentences.append(f"Left out {'; '.join(found[:_NAMED])}{more}: {reason}")
    if others := sum(map(len, list(places.values())[_NAMED:])):
        sentences.append(f"Left out {others:,} more for other reasons.")
    return " ".join(sentences)
