"""Real runs in llama-server: a server for each arm's flags, timed by its own clock.

A server stays up for all the requests in their order, as a user's would. It never gets one twice,
since it could then copy its own answer, so each repeat has new servers. The model answers freely,
and arms may part ways, so they are compared by tokens a second.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack

import polars as pl
import psutil

from workbench.chats.requests import Request
from workbench.core.errors import InputError, UnavailableError
from workbench.core.host.conditions import measuring
from workbench.core.progress import progress
from workbench.core.provenance import MEASURED, with_origin
from workbench.core.statistics import in_turns
from workbench.models import locate
from workbench.models.engine import CPU
from workbench.models.sampling import GREEDY, MAX_SEED, Sampling
from workbench.models.server.engine import ServerEngine
from workbench.models.server.process import Completion, Server
from workbench.speculation.drafters.configured import ConfiguredDrafter

Arms = Mapping[str, Sequence[ConfiguredDrafter]] | Sequence[ConfiguredDrafter]
# These keep nothing between requests, so they can skip those that they are not timed on.
_STATELESS = ("none", "ngram-simple")
# A GPU compiles a kernel for each range of batch sizes at its first use.
_GPU_WARM_UP = (2, 3, 4, 5, 8, 12, 40)


def run_served(
    engine: ServerEngine,
    transcripts: list[Request],
    arms: Arms,
    sampling: Sampling = GREEDY,
    repeats: int = 1,
) -> pl.DataFrame:
    """A row for each workload, arm and repeat. `arms` is one list, or one for each workload.

    Only a transcript's prompt and limit are sent. Each repeat adds 1 to the seed.
    """
    if not isinstance(arms, Mapping):
        arms = dict.fromkeys((one.workload for one in transcripts), arms)
    flags = {arm: _flags(arm) for listed in arms.values() for arm in listed}
    plays: dict[str, set[int]] = {}
    for at, request in enumerate(transcripts):
        for arm in arms.get(request.workload, ()):
            before = [] if arm.name in _STATELESS else range(at)
            plays.setdefault(flags[arm], set()).update([*before, at])
    rows = []
    total = repeats * sum(map(len, plays.values()))
    with measuring(), progress(f"Generating in {engine.name}", total, "request") as bar:
        for repeat in range(repeats):
            done = {}
            for at, played, completion in _round(engine, transcripts, plays, sampling, repeat):
                done[at, played] = completion
                bar.advance()
            for at, request in enumerate(transcripts):
                for arm in arms.get(request.workload, ()):
                    about = {"workload": request.workload, "repeat": repeat}
                    stage = {"stage": None}  # the server runs its own code, not a stage of ours
                    rows.append(about | arm.arm | stage | _totals(arm, done[at, flags[arm]]))
    return _frame(rows, engine)


def _flags(arm: ConfiguredDrafter) -> str:
    if (flags := arm.server_flags) is None:
        raise InputError(f"llama-server has no flags for {arm.label}, so it cannot run there.")
    return flags


def _round(
    engine: ServerEngine,
    transcripts: list[Request],
    plays: dict[str, set[int]],
    sampling: Sampling,
    repeat: int,
) -> Iterator[tuple[int, str, Completion]]:
    """The arms take turns at each request if memory holds all their servers, or else by round."""
    ctx = max(one.context for one in transcripts) + max(_GPU_WARM_UP)
    fields = vars(sampling) | {"seed": (sampling.seed + repeat) % (MAX_SEED + 1)}
    order = list(in_turns(list(plays), repeat))
    needed = len(order) * locate.model(engine.model).memory_bytes(ctx)
    together = needed < psutil.virtual_memory().available / 2
    for group in [order] if together else [[flags] for flags in order]:
        with ExitStack() as stack:
            servers = {flags: stack.enter_context(engine.serve(ctx, flags)) for flags in group}
            for server in servers.values():
                _warm_up(server, transcripts[0].prompt[0], engine.device())
            for at, request in enumerate(transcripts):
                for flags in in_turns([flags for flags in group if at in plays[flags]], at):
                    done = servers[flags].complete(request.prompt, request.max_tokens, **fields)
                    yield at, flags, done


def _warm_up(server: Server, token: int, device: str) -> None:
    """In another slot, so that the drafter of the first has seen nothing."""
    for size in (1,) if device == CPU else _GPU_WARM_UP:
        server.complete([token] * size, 2, id_slot=1, cache_prompt=False, temperature=0)


def _totals(arm: ConfiguredDrafter, done: Completion) -> dict[str, float]:
    if arm.name == "none" and done.drafted:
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


def _frame(rows: list[dict[str, object]], engine: ServerEngine) -> pl.DataFrame:
    """With run_pinned's columns. Those that the server does not report are null."""
    unknown = ("draft_ms", "verify_ms", "sample_ms", "rollback_ms", "draft_share")
    return (
        pl.DataFrame(rows, schema_overrides={"stage": pl.String}, infer_schema_length=None)
        .group_by(
            "workload", "drafter", "stage", "settings", "state", "repeat", maintain_order=True
        )
        .sum()
        .filter(pl.col("tokens") > 0)
        .with_columns(
            *(pl.lit(None, pl.Float64).alias(name) for name in unknown),
            *(pl.lit(None, pl.Int64).alias(name) for name in ("steps", "drafting_steps")),
            tokens_per_s=1000 * pl.col("tokens") / pl.col("total_ms"),
            source=pl.lit(MEASURED.source),
        )
        .insert_column(0, pl.lit(engine.model.name).alias("model"))
        .pipe(with_origin, {"device": engine.device(), "engine": engine.label()})
    )
