"""The speculative loop: draft, verify in one pass, keep what holds, roll back the rest.

Real generation, pinned runs and the advisor's replays all go through it, so their counts agree.
A guess is kept only if the sampler draws it, so the output is distributed as without speculation.
"""

from time import perf_counter_ns
from typing import Any, NamedTuple, Self

from workbench.chats.transcript import Transcript
from workbench.core.progress import Progress
from workbench.models.sampling import GREEDY, Sampling
from workbench.models.stepwise import Logits, StepwiseSession
from workbench.speculation.drafters.configured import ConfiguredDrafter
from workbench.speculation.drafters.memory import keep_answer
from workbench.speculation.drafters.running import NO_FEEDBACK, Silent, Target

COUNTS = ("tokens", "steps", "drafting_steps", "drafted", "accepted")
TIMINGS = ("draft_ms", "verify_ms", "sample_ms", "rollback_ms", "total_ms")
_MS = 1e-6


class Step(NamedTuple):
    depth: int  # tokens that the model held before the pass
    draft: list[int]
    accepted: int
    emitted: int
    replayed: int  # the size of the second pass, for a model that cannot roll back
    reason: str | None
    draft_ms: float  # inside the drafter; the first step also indexes the prompt
    verify_ms: float
    sample_ms: float
    rollback_ms: float  # checkpoint, truncation or restore, and the second pass
    total_ms: float  # by the wall clock, so with the Python between the parts


class Run:
    """One request. Without a `session`, its answer is replayed.

    Call `read_prompt` first, unless the request has its answer and the session holds its prompt.
    """

    def __init__(
        self,
        request: Transcript,
        drafter: ConfiguredDrafter,
        target: Target,
        session: StepwiseSession | None = None,
        sampling: Sampling = GREEDY,
        *,
        reasons: bool = False,
    ) -> None:
        self.request, self.drafter, self.sampling = request, drafter, sampling
        self._session, self._reasons = session, reasons
        self.output, self.prompt_ms = [*request.answer[:1]], 0.0
        self.steps: list[Step] = []
        self._running = drafter.begin(request, target)
        self.warm, self._tokenizer = drafter.warm, target.tokenizer
        self._length = len(request.answer) or request.max_tokens
        self._unseen, self._feedback = [*request.prompt, *self.output], NO_FEEDBACK
        if session is None:
            self._replays = target.curve is not None and target.curve.replays
        else:
            self._replays = not session.can_roll_back

    @property
    def depth(self) -> int:
        return len(self.request.prompt) + len(self.output) - 1

    @property
    def finished(self) -> bool:
        ended = not self.request.answer and self.output[-1] in self.request.end_tokens
        return ended or len(self.output) >= self._length

    def read_prompt(self) -> Self:
        """The model's pass over the prompt, which also gives the first token."""
        assert self._session is not None
        began, prompt = perf_counter_ns(), self.request.prompt
        first = self.sampling.pick(self._session.read_prompt(prompt), len(prompt))
        self.prompt_ms = _MS * (perf_counter_ns() - began)
        self.output = self.output or [first]
        self._unseen = [*prompt, *self.output]
        return self

    def step(self) -> None:
        """Commits at least one token, whatever the drafter and the model do."""
        began, depth, session = perf_counter_ns(), self.depth, self._session
        before = len(self.output)
        room = min(self.request.max_tokens - before - 1, self.drafter.longest_draft)
        draft, draft_ns = self._running.step(self._feedback, self._unseen, room)

        drafted = perf_counter_ns()
        replays = self._replays and len(draft) > (session.undoes if session else 0)
        checkpoint = session.checkpoint() if session and replays else None
        saved = perf_counter_ns()
        logits = session.decode([self.output[-1], *draft], logits="all") if session else None
        verified = perf_counter_ns()
        accepted = self._accept(draft, logits)
        sampled = perf_counter_ns()
        replayed = 0
        if accepted < len(draft) and not self.finished:
            replayed = self._roll_back(depth, accepted, checkpoint, replays=replays)
        ended = perf_counter_ns()

        # After a replay llama-server counts the corrected token as accepted too.
        self._feedback = accepted + bool(replayed) if draft else NO_FEEDBACK
        self._unseen = self.output[before:]
        reason = self._reason(room) if self._reasons else None
        counts = depth, draft, accepted, len(self._unseen), replayed, reason
        rolling_back = saved - drafted + ended - sampled
        times = draft_ns, verified - saved, sampled - verified, rolling_back, ended - began
        self.steps.append(Step(*counts, *(_MS * time for time in times)))

    def _emit(self, logits: Logits | None, row: int) -> int:
        # A pinned run samples too, so that it does all the work of a free one.
        token = None if logits is None else self.sampling.pick(logits[row], self.depth + 1)
        if self.request.answer or token is None:
            token = self.request.answer[len(self.output)]
        self.output.append(token)
        return token

    def _accept(self, draft: list[int], logits: Logits | None) -> int:
        for row, guess in enumerate(draft):
            if self._emit(logits, row) != guess:
                return row
            if self.finished:
                return row + 1
        self._emit(logits, len(draft))
        return len(draft)

    def _roll_back(self, depth: int, accepted: int, checkpoint: Any, *, replays: bool) -> int:
        """Takes the rejected tokens out of the model. Returns the size of any second pass."""
        session = self._session
        if not replays and (session is None or session.truncate(depth + 1 + accepted)):
            return 0
        kept, logits = self.output[-accepted - 2 :], None
        if session:
            if checkpoint is None:
                # The model claimed that it could roll back. From now on it gets checkpoints.
                self._replays = True
                session.reset()
                session.decode([*self.request.prompt, *self.output][:depth], logits="none")
            else:
                session.restore(checkpoint)
            # These tokens are settled. Judging them again could reject them for ever, because
            # a model's choice can change with the batch size.
            logits = session.decode(kept, logits="all")
        self._emit(logits, -1)
        return len(kept)

    def _reason(self, room: int) -> str | None:
        if room == 0 and self.drafter.longest_draft:
            return "only one more token fits the output or the context"
        return self._running.reason()

    def finish(self, bar: Progress | None = None) -> Self:
        while not self.finished:
            self.step()
            if bar:
                bar.move_to(len(self.output))
        self.end()
        return self

    def end(self) -> None:
        if self.drafter.setting.state != "isolated":
            self._running.step(self._feedback, self._unseen, 0)
        self.drafter.merge()
        self._running = Silent()  # a result should not keep the drafter's tables alive
        if self._session and not self.request.answer:  # neither a replay nor a pinned run
            keep_answer(self.drafter.setting.settings.get("memory"), self._tokenizer, self.output)

    def totals(self) -> dict[str, Any]:
        """Sums over the steps. The first token came with the prompt, and is not among them."""
        steps = self.steps
        return {
            "tokens": len(self.output) - 1,
            "steps": len(steps),
            "drafting_steps": sum(bool(step.draft) for step in steps),
            "drafted": sum(len(step.draft) for step in steps),
            "accepted": sum(step.accepted for step in steps),
        } | {part: float(sum(getattr(step, part) for step in steps)) for part in TIMINGS}
