"""A deterministic stand-in for a model's session, and drafters that know the answer."""

import numpy as np

import workbench as wb
from tests.support import ROOT
from workbench.chats.transcript import Transcript
from workbench.models.curve import VerifyCurve
from workbench.models.model import Model
from workbench.models.sampling import GREEDY
from workbench.models.stepwise import StepwiseSession
from workbench.speculation.drafters.running import Target
from workbench.speculation.runs.loop import Run

VOCABULARY = 512
RELEASED_CURVE = ROOT / "tests/released/verify_curve/version_1.json"
GENTLE = VerifyCurve.of([10 + drafted for drafted in range(65)])
EAGER = {
    "adaptive": {},
    "ngram-cache": {},
    "ngram-simple": {"n": 2, "m": 6},
    "ngram-map-k": {"n": 2, "m": 6},
    "ngram-map-k4v": {"n": 2, "m": 6},
    "ngram-mod": {"n_match": 3, "n_min": 0, "n_max": 6},
    "prompt-lookup": {},
    "suffix": {},
    "sam": {},
}


class FakeSession(StepwiseSession):
    """`choose(history, batch_size)` is the model. `calls` records what was asked of it."""

    batch, vocab_size = 512, 13
    name, device = "fake engine", "Metal"

    def __init__(self, choose, *, rolls_back=True, admits_it=True, ctx=10_000):
        super().__init__(Model("fake", {}, 0))
        self.choose, self._rolls_back = choose, rolls_back
        self.can_roll_back = rolls_back or not admits_it
        self.tokens, self.calls = [], []
        self.load(ctx)

    @staticmethod
    def version():
        return "1"

    def _open(self, ctx, owned):
        pass

    @property
    def position(self):
        return len(self.tokens)

    def decode(self, tokens, *, logits="last"):
        assert 0 < len(tokens) <= self.ctx - self.position
        self.calls.append(("decode", len(tokens)))
        self.tokens += tokens
        rows = {"last": 1, "all": len(tokens), "none": 0}[logits]
        scores = np.zeros((rows, VOCABULARY), np.float32)
        for row in range(rows):
            history = self.tokens[: self.position - rows + row + 1]
            scores[row, self.choose(history, len(tokens))] = 1
        return scores

    def truncate(self, length):
        if self._rolls_back:
            del self.tokens[length:]
        return self.position == length

    def checkpoint(self):
        self.calls.append(("checkpoint",))
        return self.tokens.copy()

    def restore(self, checkpoint):
        self.calls.append(("restore",))
        self.tokens = checkpoint.copy()

    def reset(self):
        self.tokens = []


def wandering(history, _batch):
    """Mostly repeats itself. It reads the whole history, so one stale token derails it."""
    if sum(history) % 11 == 0:
        return (sum(history) + len(history)) % 13
    return (3 * history[-1] + 1) % 13


def reciting(text):
    return lambda history, _batch: text[len(history)] if history == text[: len(history)] else 0


def knowing(text, right=None):
    """A drafter that reads `text`, and is wrong after its first `right` guesses."""

    def oracle(history, most):
        truth = text[len(history) : len(history) + most]
        return truth if right is None else truth[:right] + [VOCABULARY - 1] * (most - right)

    return oracle


def transcript(prompt, answer, workload="prompt"):
    return Transcript(tuple(prompt), len(answer), answer=tuple(answer), workload=workload)


def run(session, prompt, drafter, max_tokens, ends=(), sampling=GREEDY):
    request = Transcript(tuple(prompt), max_tokens, frozenset(ends))
    made = Run(request, wb.drafter(drafter), Target(GENTLE), session, sampling, reasons=True)
    return made.read_prompt().finish()


def drafts(name, history, **settings):
    drafter = wb.drafter(name, **settings)
    drafter.append(history)
    return drafter.draft()
