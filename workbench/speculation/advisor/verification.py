"""Runs the settings that the advice would name, for real."""

import re
import warnings
from collections.abc import Mapping
from dataclasses import replace

import polars as pl

from workbench.chats.reading import Recording
from workbench.chats.requests import Request, in_turn
from workbench.core.errors import UnavailableError, WorkbenchWarning
from workbench.models.engine import Engine
from workbench.models.sampling import Sampling
from workbench.models.server import program
from workbench.models.server.engine import ServerEngine
from workbench.speculation.advisor import decision
from workbench.speculation.advisor.ranking import geometric_means, with_measurements
from workbench.speculation.drafters.built_in import TargetModel
from workbench.speculation.drafters.configured import ConfiguredDrafter
from workbench.speculation.drafters.drafter_type import ServerRules
from workbench.speculation.runs import recording
from workbench.speculation.runs.pinned import run_pinned
from workbench.speculation.runs.served import run_served
from workbench.speculation.runs.speedups import ARM

Arms = dict[str, list[ConfiguredDrafter]]
# A whole log would take as long to run as it took to write.
_MOST_TOKENS = 6000
# With several slots, what a drafter remembers depends on which one a request lands in.
ONE_SLOT = ServerRules(slots=1)


def for_server_on_path(
    tried: list[ConfiguredDrafter],
) -> tuple[list[ConfiguredDrafter], ServerRules]:
    """The settings that the user's llama-server takes, and how that build drafts."""
    try:
        build = program.build()
    except UnavailableError:
        return tried, ONE_SLOT
    # Builds differ in the names of flags, so one trial serves all their values.
    shapes = {_flag_names(one): one.server_flags for one in tried}
    refused = {
        shape for shape, flags in shapes.items() if flags and not ServerEngine.accepts(flags)
    }
    offered = [one for one in tried if one.name == "none" or _flag_names(one) not in refused]
    if lost := dict.fromkeys(one.name for one in tried if one not in offered):
        message = f"llama-server {build} lacks the flags for {', '.join(lost)}; upgrade llama.cpp."
        warnings.warn(message, WorkbenchWarning, stacklevel=3)
    return offered, replace(ONE_SLOT, older=build.up_to_b9222)


def _flag_names(setting: ConfiguredDrafter) -> str:
    return re.sub(r" \d+\b", "", setting.server_flags or "")


def leaders(
    ranking: pl.DataFrame,
    settings: Mapping[tuple[str, ...], ConfiguredDrafter],
    engine: Engine,
    *,
    in_server: bool,
) -> Arms:
    """For each workload: no speculation, its own choice, and the choice for all of them.

    An engine that runs in this process adds the best drafter that no server has.
    """

    def choice(rows: pl.DataFrame, in_server: bool) -> list[decision.Row]:
        row = decision.decide(decision.runnable(rows, in_server=in_server)).row
        return [row] if row else []

    ranking = with_measurements(ranking, None)
    overall, served = choice(geometric_means(ranking), in_server), isinstance(engine, ServerEngine)
    arms = {}
    for (workload,), rows in ranking.partition_by("workload", as_dict=True).items():
        found = [*rows.filter(drafter="none").to_dicts(), *choice(rows, in_server), *overall]
        found += [] if served else choice(rows, False)
        keys = (
            tuple(row[key] for key in ARM) for row in found if row["server_flags"] or not served
        )
        arms[str(workload)] = [settings[key] for key in dict.fromkeys(keys)]
    return arms


def run(
    engine: Engine,
    transcripts: Recording,
    arms: Arms,
    target: TargetModel,
    sampling: Sampling,
    repeats: int,
) -> pl.DataFrame:
    requests: list[Request] = []
    tokens = 0
    for request in in_turn(recording.fitting(transcripts, engine.model)):
        if tokens < _MOST_TOKENS or all(one.workload != request.workload for one in requests):
            requests.append(request)
            tokens += len(request.answer)
    if len(requests) < len(transcripts):
        message = f"The real runs cover {len(requests)} of the {len(transcripts):,} answers."
        warnings.warn(message, WorkbenchWarning, stacklevel=3)
    if isinstance(engine, ServerEngine):
        return run_served(engine, requests, arms, sampling, repeats)
    with engine.session(max(one.context for one in requests)) as session:
        return run_pinned(session, requests, arms, target, repeats, sampling)
