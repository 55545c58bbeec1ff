"""Real runs in llama-server: a server for each arm's flags, timed by its own clock.

A server stays up for all the requests in their order, as a user's would. It never gets one twice,
since it could then copy its own answer, so each repeat has new servers. The model answers freely,
and arms may part ways, so they are compared by tokens a second.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack

import polars as pl
import psutil

from workbench.chats.transcript import Transcript
from workbench.core.errors import InputError, UnavailableError
from workbench.core.host.conditions import measuring
from workbench.core.progress import progress
from workbench.core.statistics import in_turns
from workbench.models.sampling import GREEDY, MAX_SEED, Sampling
from workbench.models.server.process import Completion, Server
from workbench.models.server.session import ServerSession
from workbench.models.session import CPU
from workbench.speculation.drafters.setting import Setting
from workbench.speculation.runs.speedups import runs_frame

# A GPU compiles a kernel for each range of batch sizes at its first use.
_GPU_WARM_UP = (2, 3, 4, 5, 8, 12, 40)


def run_served(
    session: ServerSession,
    transcripts: list[Transcript],
    arms: Mapping[str, Sequence[Setting]],
    repeats: int = 1,
    sampling: Sampling = GREEDY,
) -> pl.DataFrame:
    """A row for each workload, arm and repeat. `arms` lists the settings for each workload.

    Only a transcript's prompt and limit are sent. Each repeat adds 1 to the seed.
    """
    flags = {arm: _flags(arm) for listed in arms.values() for arm in listed}
    plays: dict[str, set[int]] = {}
    for at, request in enumerate(transcripts):
        for arm in arms.get(request.workload, ()):
            before = range(at) if arm.learns else []  # it hears these, untimed
            plays.setdefault(flags[arm], set()).update([*before, at])
    rows = []
    total = repeats * sum(map(len, plays.values()))
    with measuring(), progress(f"Generating in {session.name}", total, "request") as bar:
        for repeat in range(repeats):
            done = {}
            for at, played, completion in _round(session, transcripts, plays, sampling, repeat):
                done[at, played] = completion
                bar.advance()
            for at, request in enumerate(transcripts):
                for arm in arms.get(request.workload, ()):
                    about = {"workload": request.workload, "repeat": repeat}
                    rows.append(about | arm.arm | _totals(arm, done[at, flags[arm]]))
    return runs_frame(rows, session)


def _flags(arm: Setting) -> str:
    if (flags := arm.server_flags) is None:
        raise InputError(f"llama-server has no flags for {arm.label}, so it cannot run there.")
    return flags


def _round(
    session: ServerSession,
    transcripts: list[Transcript],
    plays: dict[str, set[int]],
    sampling: Sampling,
    repeat: int,
) -> Iterator[tuple[int, str, Completion]]:
    """The arms take turns at each request if memory holds all their servers, or else by round."""
    ctx = max(one.context for one in transcripts) + max(_GPU_WARM_UP)
    fields = vars(sampling) | {"seed": (sampling.seed + repeat) % (MAX_SEED + 1)}
    order = list(in_turns(list(plays), repeat))
    needed = len(order) * session.model.memory_bytes(ctx)
    together = needed < psutil.virtual_memory().available / 2
    for group in [order] if together else [[flags] for flags in order]:
        with ExitStack() as stack:
            servers = {flags: stack.enter_context(session.serve(ctx, flags)) for flags in group}
            for server in servers.values():
                _warm_up(server, transcripts[0].prompt[0], session.device)
            for at, request in enumerate(transcripts):
                for flags in in_turns([flags for flags in group if at in plays[flags]], at):
                    done = servers[flags].complete(request.prompt, request.max_tokens, **fields)
                    yield at, flags, done


def _warm_up(server: Server, token: int, device: str) -> None:
    """In another slot, so that the drafter of the first has seen nothing."""
    for size in (1,) if device == CPU else _GPU_WARM_UP:
        server.complete([token] * size, 2, id_slot=1, cache_prompt=False, temperature=0)


def _totals(arm: Setting, done: Completion) -> dict[str, float]:
    if arm.family == "none" and done.drafted:
        raise UnavailableError(
            "llama-server speculates without being asked, so there is nothing to compare with. "
            "Take spec-type out of /etc/llama.cpp/config.ini, or out of the script that starts it."
        )
    tokens = max(0, len(done.tokens) - 1)
    return {
        "tokens": tokens,
        "drafted": done.drafted,
        "accepted": done.accepted,
        "total_ms": done.ms if tokens else 0.0,
    }
