"""Real runs in llama-server: a server for each setting, timed by its own clock.

A grammar holds every server to the recorded answer, so that all do the same work, and the work that
was forecast. A server stays up for all the requests in their order, as a user's would. It never
gets one twice, since it could then copy its own answer.
"""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import pairwise

import polars as pl

from workbench.chats.transcript import Transcript
from workbench.core.errors import InputError, UnavailableError, WorkbenchWarning
from workbench.core.progress import progress
from workbench.models.sampling import Sampling
from workbench.models.server.process import Completion, Server
from workbench.models.server.program import Program
from workbench.models.server.session import ServerSession
from workbench.speculation.drafters.setting import SERVE, Setting
from workbench.speculation.runs.speedups import runs_frame
from workbench.text.tokenizers import Tokenizer

_LEARNING_PASSES = 100
# For each request, what each setting made of it.
Round = list[tuple[Transcript, dict[Setting, Completion]]]


def held(transcript: Transcript, tokenizer: Tokenizer) -> Transcript:
    """The longest stretch of its answer that a grammar can hold a server to.

    That leaves out end tokens, and parts of characters, on which build 9222 aborts.
    """

    def is_whole(token: int) -> bool:
        piece = tokenizer.token_bytes(token)
        is_text = piece.decode(errors="ignore").encode() == piece and piece[:1] > b"\0"
        return is_text and token not in transcript.end_tokens

    breaks = [at for at, token in enumerate(transcript.answer) if not is_whole(token)]
    stretches = pairwise([-1, *breaks, len(transcript.answer)])
    before, end = max(stretches, key=lambda ends: ends[1] - ends[0])
    return part_of(transcript, before + 1, end)


def part_of(transcript: Transcript, start: int, end: int) -> Transcript:
    """With only that part of its answer. What comes before it joins the prompt."""
    prompt = (*transcript.prompt, *transcript.answer[:start]) if start else transcript.prompt
    answer = transcript.answer[start:end]
    return replace(transcript, prompt=prompt, answer=answer, max_tokens=len(answer), spans=())


@dataclass(frozen=True)
class Bench:
    """Where settings run. `baseline` stands for the user's line as it is."""

    session: ServerSession
    sampling: Sampling
    baseline: Setting
    patched: Program | None = None  # what `workbench serve` runs, once that is built

    def runs(
        self, requests: list[Transcript], arms: Mapping[str, Sequence[Setting]], repeats: int
    ) -> pl.DataFrame:
        """A row for each workload, arm and repeat. Each repeat has new servers."""
        rows = [
            {"workload": request.workload, "repeat": repeat, **arm.arm}
            | {"tokens": done.generated - 1, "total_ms": done.ms}
            | {"drafted": done.drafted, "accepted": done.accepted}
            for repeat in range(repeats)
            for request, results in self.round(requests, arms)
            for arm, done in results.items()
        ]
        return runs_frame(rows, self.session)

    def round(
        self,
        requests: list[Transcript],
        arms: Mapping[str, Sequence[Setting]],
        *,
        traced: bool = False,
    ) -> Round:
        """`requests` are `held`, and `arms` lists the settings for each of their workloads."""
        plays: dict[Setting, set[int]] = {}
        for at, request in enumerate(requests):
            for arm in arms.get(request.workload, ()):
                before = range(at) if arm.learns else []  # It hears these, untimed.
                plays.setdefault(arm, set()).update([*before, at])
        results: Round = [(request, {}) for request in requests]
        label = "Measuring heads and draft models" if traced else "Running the leaders"
        with progress(label, sum(map(len, plays.values())), "request") as bar:
            for at, arm, server in self._turns(requests, plays):
                done = self.ask(server, requests[at], traced=traced)
                if arm in arms.get(requests[at].workload, ()):
                    results[at][1][arm] = done
                bar.advance()
        return _whole([(request, done) for request, done in results if done])

    def _turns(
        self, requests: list[Transcript], plays: dict[Setting, set[int]]
    ) -> Iterator[tuple[int, Setting, Server]]:
        """As many servers as memory holds take turns at each request, and then the next lot."""
        ctx, arms = max(one.context for one in requests) + 1, list(plays)
        token = requests[0].answer[0]
        for lot in self.session.groups(ctx, [self._flags(arm) for arm in arms]):
            group, arms = arms[: len(lot)], arms[len(lot) :]
            with ExitStack() as stack:
                servers = {arm: stack.enter_context(self.serve(arm, ctx, token)) for arm in group}
                for at in range(len(requests)):
                    group = group[1:] + group[:1]
                    yield from ((at, arm, servers[arm]) for arm in group if at in plays[arm])

    def _flags(self, arm: Setting) -> str | None:
        if arm is self.baseline:
            return None
        if arm.family == "none" or arm.name == SERVE:
            return ""
        if arm.server_flags is None:
            raise InputError(f"llama-server has no flags for {arm.label}, so it cannot run there.")
        return arm.server_flags

    def serve(self, arm: Setting, ctx: int, token: int) -> Server:
        """Warmed up on text that starts with `token`. The caller closes it."""
        ours = arm.name == SERVE
        flags = f"--spec-type {arm.family}" if ours else self._flags(arm)
        with ExitStack() as stack:
            program = self.patched if ours else None
            server = stack.enter_context(self.session.serve(ctx, flags, program=program))
            server.warm_up(token)
            if ours:  # It learns what its passes cost from the first that it makes.
                server.complete([token], min(_LEARNING_PASSES, ctx - 2), id_slot=1, ignore_eos=True)
            stack.pop_all()
        return server

    def ask(self, server: Server, request: Transcript, *, traced: bool = False) -> Completion:
        """A request that has an answer is held to it."""
        # With the sampling that wrote the answer, the grammar seldom has to overrule the model.
        fields = vars(self.sampling) | {"id_slot": -1}
        if request.answer:
            fields["grammar"] = "root ::= " + " ".join(f"<[{token}]>" for token in request.answer)
        return (server.trace if traced else server.complete)(
            request.prompt, request.max_tokens, **fields
        )


def _whole(results: Round) -> Round:
    """Without the requests that a server cut short, as its own limit on answers can make it."""
    kept = [
        (request, done)
        for request, done in results
        if all(one.generated == len(request.answer) for one in done.values())
    ]
    if not kept:
        raise UnavailableError(
            "llama-server cut every answer short, so there is nothing to compare. "
            "Take any limit on answers, such as -n, out of its command."
        )
    if len(kept) < len(results):
        message = f"llama-server cut {len(results) - len(kept)} answers short; they are left out."
        warnings.warn(message, WorkbenchWarning, stacklevel=2)
    return kept
