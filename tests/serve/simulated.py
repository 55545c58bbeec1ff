"""A server's loop around native/api/serving.h, with known answers and a clock of its own."""

import random
from dataclasses import dataclass, field

import numpy as np

from workbench.core.binding import Handle, call, lib, new, pointer_to
from workbench.speculation.drafters.adaptive import LEARNING_RATE, fitted


@dataclass
class Rival:
    """A draft model that is right as often as it says. `usual` is how often, on average."""

    usual: float
    token_ms: float
    longest: int = 16

    def tokens(self, truth, chance):
        for token in truth:
            confidence = chance.betavariate(self.usual, 1 - self.usual)
            yield (token if chance.random() < confidence else token + 1), confidence


@dataclass
class Request:
    slot: int
    text: np.ndarray
    known: int
    draft: list = field(default_factory=list)

    def so_far(self):
        return new("wb_slot_text *", (self.slot, pointer_to(self.text), self.known))


class SimulatedServer:
    """`pass_ms(tokens, depth)` is the machine. `noise` is that of each timing, in log time."""

    def __init__(self, pass_ms, *, slots=4, rival=None, noise=0.05, **setup):
        self.pass_ms, self.rival, self.noise = pass_ms, rival, noise
        self.now, self.plain_ms, self.passes, self.theirs = 0.0, 0.0, [], []
        self._chance, self._turn, self._slots = random.Random(0), 0, slots
        settings = {"weights": fitted().weights.tolist(), "learning_rate": LEARNING_RATE}
        settings = new(
            "wb_adaptive_settings *", settings | {"batches": 1, "depth_count": 1} | setup
        )
        first = new("wb_drafter **")
        call(lib.wb_adaptive_new, settings, [0.0], [1.0], first)
        setup |= {"slots": slots, "largest_pass": 512, "rival": rival.longest if rival else 0}
        arguments = new("wb_serving_setup *", setup), first[0], None, False
        self._handle = Handle.opened_by(
            lib.wb_serving_new, *arguments, free=lib.wb_serving_free, what="server"
        )
        with self._handle.held() as self._serving:
            pass

    @property
    def bytes(self):
        return lib.wb_serving_bytes(self._serving)

    def speedup(self, transcripts, together=1):
        """Serves them `together` at a time, each in the next slot."""
        self.passes, self.theirs, began, self.plain_ms = [], [], self.now, 0.0
        for at in range(0, len(transcripts), together):
            self._serve(transcripts[at : at + together])
        return self.plain_ms / (self.now - began)

    def _serve(self, transcripts):
        requests = []
        for one in transcripts:
            self._turn += 1
            text = np.array([*one.prompt, *one.answer], np.int32)
            requests.append(Request(self._turn % self._slots, text, len(one.prompt) + 1))
        for at in range(1, max(len(one.answer) for one in transcripts)):
            depths = [len(one.prompt) + at for one in transcripts if at < len(one.answer)]
            self.plain_ms += self.pass_ms(len(depths), sum(depths))
        while requests:
            self._step(requests)
            for one in [one for one in requests if one.known >= len(one.text)]:
                lib.wb_serving_end(self._serving, one.so_far(), False)
                requests = [other for other in requests if other is not one]

    def _step(self, requests):
        serving, plan = self._serving, new("wb_plan *")
        depth = sum(one.known for one in requests)
        lib.wb_serving_begin_step(serving, len(requests), depth, self.now)
        for one in requests:
            call(lib.wb_serving_draft, serving, one.so_far(), len(one.text) - one.known - 1, plan)
            one.draft = list(plan.draft[0 : plan.length])
            if self.rival and not one.draft:
                self._ask_rival(one, plan.theirs)
        for one in requests:
            kept = lib.wb_serving_drafted(serving, one.slot, one.draft, len(one.draft), self.now)
            one.draft = one.draft[:kept]
        self.passes.append(sum(1 + len(one.draft) for one in requests))
        lib.wb_serving_passed(serving, self.passes[-1])
        jitter = self._chance.lognormvariate(-(self.noise**2) / 2, self.noise)
        self.now += self.pass_ms(self.passes[-1], depth) * jitter
        for one in requests:
            wrong = np.flatnonzero(one.text[one.known :][: len(one.draft)] != one.draft)
            one.known += 1 + int(wrong[0] if len(wrong) else len(one.draft))

    def _ask_rival(self, one, most):
        truth = one.text[one.known :][:most].tolist()
        for token, confidence in self.rival.tokens(truth, self._chance):
            one.draft.append(token)
            self.now += self.rival.token_ms
            if not lib.wb_serving_go_on(self._serving, one.slot, confidence):
                break
        self.theirs.append(len(one.draft))
