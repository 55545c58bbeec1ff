"""Fits adaptive's starting weights, with its own online learning.

After changing the features or the primer's sample, run

    python -m data.make.adaptive_weights ANSWERS TOKENIZER...

ANSWERS is the folder that data/make/public_answers.py describes. The stored weights took the
vocabularies qwen2, llama-spm and gemma-4 from llama.cpp's `models` folder. After changing the
tuning prompts, `--record` in place of those has the default model answer them again.
"""

import json
import random
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from data.make import public_answers
from workbench.chats.log import Log
from workbench.chats.transcript import Transcript, read_transcripts, write_transcripts
from workbench.chats.workloads import TUNING, built_in
from workbench.drafting.caches.cache import Cache
from workbench.drafting.caches.operations import cache_from_counts
from workbench.models.curve import TYPICAL_CPU
from workbench.models.engines import session_for
from workbench.speculation.drafters.adaptive import WEIGHTS, WEIGHTS_FILE, Adaptive, Fitted
from workbench.speculation.drafters.primer import NAMED_PIECES
from workbench.speculation.runs import recording
from workbench.text import tokenizers
from workbench.text.tokenizers import Tokenizer

EPOCHS, FIRST_RATE, LAST_RATE = 8, 0.012, 0.001
DECAY = 1e-4  # of every weight, for each token and unit of the rate
_ANSWER_TOKENS = 192
_WITHOUT_TEXT, _WITH_CORPUS = 0.2, 0.15


class Lesson(NamedTuple):
    """One model's conversations, in one tokenizer's ids."""

    tokenizer: Tokenizer | None
    conversations: list[list[Transcript]]
    corpora: tuple[Cache, ...] = ()  # of the odd and of the even conversations


def small_model_answers() -> tuple[list[Transcript], list[Transcript]]:
    """The tuning transcripts to fit on, and the fifth that is kept back for the tests."""
    every = read_transcripts(TUNING)
    return [one for at, one in enumerate(every) if at % 5], every[::5]


def tuning_lessons(folder: Path, vocabularies: list[Tokenizer]) -> list[list[Lesson]]:
    """For each workload, its lesson in each tokenizer."""
    lessons = [[Lesson(tokenizers.tokenizer(), [[one] for one in small_model_answers()[0]])]]
    for name, asked in public_answers.conversations(folder).items():
        kept = [turns for number, turns in asked.items() if not public_answers.is_unseen(number)]
        first = name == "revision"  # its first turns are those of `chat`
        lessons.append(
            [
                Lesson(
                    one, [public_answers.transcripts(turns, one, name)[first:] for turns in kept]
                )
                for one in vocabularies
            ]
        )
    return lessons


def with_corpora(lesson: Lesson, folder: Path) -> Lesson:
    def corpus(conversations: list[list[Transcript]]) -> Cache:
        counts: dict[tuple[int, ...], Counter[int]] = defaultdict(Counter)
        for answer in (request.answer for turns in conversations for request in turns):
            for at in range(2, len(answer)):
                counts[answer[at - 2 : at]][answer[at]] += 1
        return cache_from_counts(counts, Path(tempfile.mkdtemp(dir=folder), "c"), format="native")

    halves = lesson.conversations[1::2], lesson.conversations[::2]
    return lesson._replace(corpora=tuple(map(corpus, halves)))


def common_pieces(lessons: list[list[Lesson]]) -> tuple[str, ...]:
    """Those in the most conversations, which favours no subject."""
    seen: Counter[str] = Counter()
    for lesson in (one for versions in lessons for one in versions):
        if lesson.tokenizer is None:
            continue
        answers = ({t for one in turns for t in one.answer} for turns in lesson.conversations)
        for token, count in sorted(Counter(t for answer in answers for t in answer).items()):
            seen[lesson.tokenizer.decode([token])] += count
    del seen["\ufffd"]
    return tuple(piece for piece, _ in seen.most_common(NAMED_PIECES))


def _sittings(
    versions: list[Lesson], warm: bool, rate: float, start: Fitted, order: random.Random
) -> Iterator[tuple[Adaptive, Transcript]]:
    """Every request once, with a drafter in one of the conditions that users will give it."""
    count, learner = len(versions[0].conversations), None
    for number in order.sample(range(count), count):
        if learner is None or not warm:
            lesson = order.choice(versions)
            tokenizer = None if order.random() < _WITHOUT_TEXT else lesson.tokenizer
            has_corpus = lesson.corpora and order.random() < _WITH_CORPUS
            static = lesson.corpora[number % 2] if has_corpus and not warm else None
        for request in lesson.conversations[number]:
            if learner is None or not warm:
                learner = Adaptive(TYPICAL_CPU, rate, start, tokenizer=tokenizer, static=static)
            else:
                learner.merge()
            yield learner, request


def fit(lessons: list[list[Lesson]], epochs: int = EPOCHS) -> Fitted:
    order = random.Random(0)
    weights = np.random.default_rng(0).uniform(-0.1, 0.1, WEIGHTS)
    start, recent = Fitted(weights, common_pieces(lessons)), weights
    for rate in np.geomspace(FIRST_RATE, LAST_RATE, epochs):
        turns = []
        for versions in lessons:
            for warm in (False, True):
                sittings = _sittings(versions, warm, rate, start, order)
                turns += [sittings] * sum(map(len, versions[0].conversations))
        for sittings in order.sample(turns, len(turns)):
            learner, request = next(sittings)
            learner.set_weights(weights)
            learner.append(request.prompt + request.answer[:1])
            learner.draft(1)  # from here on, what is appended is output
            learner.append(request.answer[1:])
            weights = learner.weights() * (1 - DECAY * rate * len(request.answer))
            # The last weights lean towards the last few answers, and their average does not.
            recent = recent + (weights - recent) / 200
    return start._replace(weights=recent)


def save(result: Fitted) -> None:
    thousandths = np.rint(1000 * result.weights).astype(int).tolist()
    stored = {"version": 2, "pieces": result.pieces, "thousandths": thousandths}
    WEIGHTS_FILE.write_text(json.dumps(stored, separators=(",", ":")) + "\n", "utf-8")


def record() -> None:
    session = session_for()
    prompts = [one for group in built_in("tuning").values() for one in group]
    transcripts = recording.record(Log([*prompts], []), session, _ANSWER_TOKENS)[0]
    write_transcripts(TUNING, transcripts, session.model.name)


def main(answers: str, *names: str) -> None:
    lessons = tuning_lessons(Path(answers), [tokenizers.tokenizer(name) for name in names])
    with tempfile.TemporaryDirectory() as folder:
        save(fit([[with_corpora(one, Path(folder)) for one in each] for each in lessons]))


if __name__ == "__main__":
    if sys.argv[1:] == ["--record"]:
        record()
    elif len(sys.argv) > 2:
        main(*sys.argv[1:])
    else:
        sys.exit(__doc__)
