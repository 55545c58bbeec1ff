"""Real runs in llama-server: a server for each setting, timed by its own clock.

Every server is held to the recorded answer, so that all do the same work, and the work that was
forecast. A server stays up for all the requests in their order, as a user's would. It never gets
one twice, since it could then copy its own answer.
"""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import takewhile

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
_LATEST_START = 32
# For each request, what each setting made of it.
Round = list[tuple[Transcript, dict[Setting, Completion]]]


def held(transcript: Transcript, tokenizer: Tokenizer) -> Transcript:
    """As a server can be held to it: in the tokens that its text splits into, with no end token.

    The first few may have to join the prompt. The answer is empty if there is no way.
    """

    def until_end(ids: Sequence[int]) -> tuple[int, ...]:
        return tuple(takewhile(lambda token: token not in transcript.end_tokens, ids))

    ids = until_end(tokenizer.encode(tokenizer.decode(until_end(transcript.answer))).tolist())
    starts = (at for at in range(min(len(ids), _LATEST_START)) if holding_to(ids[at:], tokenizer))
    return transcript_part(replace(transcript, answer=ids), next(starts, len(ids)), len(ids))


def transcript_part(transcript: Transcript, start: int, end: int) -> Transcript:
    """With only that part of its answer. What comes before it joins the prompt."""
    prompt = (*transcript.prompt, *transcript.answer[:start]) if start else transcript.prompt
    answer = transcript.answer[start:end]
    return replace(transcript, prompt=prompt, answer=answer, max_tokens=len(answer), spans=())


def holding_to(answer: tuple[int, ...], tokenizer: Tokenizer) -> dict[str, object]:
    """The fields that force this answer, or none if it cannot be written as they need.

    Its first token poses as the tag that opens a thought, and the rest as the tag that the server
    forces once the thought's budget is spent. A grammar of all its ids would be simpler. But that
    filters the whole vocabulary wherever the model disagrees, which slowed SmolLM2 360M by a tenth.
    """
    opening, ending = (_text_for(ids, tokenizer) for ids in (answer[:1], answer[1:]))
    if not (opening and ending):
        return {}
    return {
        "grammar": f"root ::= <[{answer[0]}]> (. | <[{answer[0]}]>)*",
        "reasoning_budget_tokens": 0,
        "reasoning_budget_start_tag": opening,
        "reasoning_budget_end_tag": ending,
        "reasoning_budget_message": "",
        "stop": [],
    }


def _text_for(ids: tuple[int, ...], tokenizer: Tokenizer) -> str:
    """Text that splits into just these tokens. Some tokenizers put a space before any text."""
    text = tokenizer.decode(ids)
    tried = (text, text.removeprefix(" ")) if "\0" not in text else ()
    return next((one for one in tried if tuple(tokenizer.encode(one).tolist()) == ids), "")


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
        return _as_held([(request, done) for request, done in results if done])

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
        fields = vars(self.sampling) | {"id_slot": -1}
        if request.answer:
            fields |= holding_to(request.answer, self.session.model.tokenizer)
        return (server.trace if traced else server.complete)(
            request.prompt, request.max_tokens, **fields
        )


def _as_held(results: Round) -> Round:
    """Without the requests on which a server strayed, as its own limit on answers can make it."""

    def kept_to(answer: tuple[int, ...], done: Completion) -> bool:
        left = iter(answer)  # A trace lacks the tokens that are parts of characters.
        return done.generated == len(answer) and all(token in left for token in done.tokens)

    kept = [
        (request, done)
        for request, done in results
        if all(kept_to(request.answer, one) for one in done.values())
    ]
    if not kept:
        raise UnavailableError(
            "llama-server could not be held to any answer, so its runs cannot be compared. Take "
            "any limit on answers, such as -n, out of its command, or upgrade llama.cpp."
        )
    if strayed := len(results) - len(kept):
        message = f"Left out {strayed} of the answers that ran, since llama-server strayed."
        warnings.warn(message, WorkbenchWarning, stacklevel=2)
    return kept
