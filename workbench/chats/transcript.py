"""A call of a model in its token ids, and the file that keeps such calls."""

import itertools
import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from workbench.core.checks import TokenArray, as_token_ids, whole_number
from workbench.core.errors import InputError

TRANSCRIPTS_VERSION = 1
MAX_TOKENS = 2**24


class Span(NamedTuple):
    """`answer[start:end]` is "prose", "code", "reasoning" or "tool call"."""

    kind: str
    start: int
    end: int


class SharedPrompt(Sequence[int]):
    """Acts as a tuple of ids, but the prompts of one chat keep their history only once.

    `np.asarray` is the quick way to read it.
    """

    def __init__(self, *pieces: TokenArray) -> None:
        self._pieces, self._length = pieces, sum(map(len, pieces))

    def with_end(self, dropped: int, end: TokenArray) -> "SharedPrompt":
        """With `end` in place of the last `dropped` ids."""
        pieces = list(self._pieces)
        while pieces and len(pieces[-1]) <= dropped:
            dropped -= len(pieces.pop())
        if dropped:
            pieces[-1] = pieces[-1][:-dropped]
        return SharedPrompt(*pieces, end)

    def last(self, count: int) -> TokenArray:
        taken: list[TokenArray] = [np.empty(0, np.int32)]
        for piece in reversed(self._pieces):
            if (count := count - len(taken[-1])) <= 0:
                break
            taken.append(piece[-count:])
        return np.concatenate(taken[::-1])

    def surely_shared(self, other: "SharedPrompt") -> int:
        """How many ids the two are known to begin with alike, without reading any."""
        pairs = zip(self._pieces, other._pieces, strict=False)
        return sum(len(one) for one, _ in itertools.takewhile(lambda two: two[0] is two[1], pairs))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> TokenArray:
        return np.concatenate(self._pieces, dtype=dtype, casting="unsafe")

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[int]:
        return iter(np.asarray(self).tolist())

    def __getitem__(self, index: Any) -> Any:
        found = np.asarray(self)[index].tolist()
        return tuple(found) if isinstance(index, slice) else found

    def __add__(self, other: Sequence[int]) -> tuple[int, ...]:
        return (*self, *other)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, SharedPrompt | tuple) and tuple(self) == tuple(other)

    def __hash__(self) -> int:
        return hash(tuple(self))


@dataclass(frozen=True)
class Transcript:
    """With an `answer`, a run accepts against those ids. Without one, it is still to be asked."""

    prompt: Sequence[int]
    max_tokens: int
    end_tokens: frozenset[int] = frozenset()
    answer: tuple[int, ...] = ()
    workload: str = "prompt"
    # Where it came from. A file of transcripts need not hold these.
    conversation: str = field(default="", compare=False)  # such as "chats.jsonl, line 7"
    turn: int = field(default=1, compare=False)  # which of that conversation's answers, from 1
    spans: tuple[Span, ...] = field(default=(), compare=False)  # in order, covering the answer

    def __hash__(self) -> int:
        return hash((len(self.prompt), *self.answer))  # An agent's prompts are too long to read.

    @property
    def context(self) -> int:
        return len(self.prompt) + self.max_tokens

    @property
    def place(self) -> str:
        return f"{self.conversation or self.workload}, answer {self.turn}"


def by_workload(transcripts: Iterable[Transcript]) -> dict[str, list[Transcript]]:
    grouped: dict[str, list[Transcript]] = {}
    for transcript in transcripts:
        grouped.setdefault(transcript.workload, []).append(transcript)
    return grouped


def by_conversation(transcripts: Iterable[Transcript]) -> list[list[Transcript]]:
    """One that names no conversation is a conversation of its own."""
    groups = itertools.groupby(transcripts, lambda one: one.conversation or object())
    return [list(turns) for _, turns in groups]


def in_turn(transcripts: Iterable[Transcript]) -> list[Transcript]:
    """The order in which a server meets them: a conversation from each workload in turn."""
    workloads = map(by_conversation, by_workload(transcripts).values())
    rounds = itertools.zip_longest(*workloads, fillvalue=[])
    return [one for conversations in rounds for turns in conversations for one in turns]


def write_transcripts(path: Path, transcripts: Iterable[Transcript], model_name: str) -> None:
    header = {"transcripts": TRANSCRIPTS_VERSION, "model": model_name}
    rows = [
        {
            "prompt": list(one.prompt),
            "max_tokens": one.max_tokens,
            "end_tokens": sorted(one.end_tokens),
            "answer": one.answer,
            "workload": one.workload,
        }
        for one in transcripts
    ]
    lines = [json.dumps(row, separators=(",", ":")) for row in (header, *rows)]
    path.write_text("\n".join(lines) + "\n", "utf-8")


def read_transcripts(path: Path) -> list[Transcript]:
    try:
        header, *rows = map(json.loads, path.read_text("utf-8").splitlines())
        version = header["transcripts"]
        if version == TRANSCRIPTS_VERSION:
            return [_transcript(row) for row in rows]
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is not a whole file of transcripts: {error}") from error
    raise InputError(f"{path} holds transcripts of version {version}; upgrade the workbench.")


def _transcript(row: dict[str, Any]) -> Transcript:
    prompt, answer, ends = (
        tuple(as_token_ids(row[key]).tolist()) for key in ("prompt", "answer", "end_tokens")
    )
    if not prompt or not answer:
        raise InputError("a prompt or an answer is empty.")
    max_tokens = whole_number("max_tokens", row["max_tokens"], len(answer), MAX_TOKENS)
    return Transcript(
        prompt,
        max_tokens,
        frozenset(ends),
        answer,
        workload=str(row["workload"]),
        conversation=str(row.get("conversation", "")),
        turn=int(row.get("turn", 1)),
        spans=tuple(Span(*span) for span in row.get("spans", ())),
    )
