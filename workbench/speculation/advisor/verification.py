"""Holds the advice to the real thing: the user's llama-server, and runs of the leaders."""

import re
import warnings

import polars as pl

from workbench.chats.transcribe import fitting
from workbench.chats.transcript import Transcript, in_turn
from workbench.core.errors import UnavailableError, WorkbenchWarning
from workbench.models.model import Model
from workbench.models.server import program
from workbench.models.server.session import ServerSession
from workbench.models.stepwise import StepwiseSession
from workbench.speculation.advisor import decision
from workbench.speculation.advisor.ranking import Forecast, geometric_means, with_measurements
from workbench.speculation.advisor.setup import Setup
from workbench.speculation.drafters.setting import Setting
from workbench.speculation.runs.pinned import run_pinned
from workbench.speculation.runs.served import run_served

# A whole log would take as long to run as it took to write.
_MOST_TOKENS = 6000


def for_server_on_path(tried: list[Setting]) -> tuple[list[Setting], bool]:
    """The settings that the user's llama-server takes, and whether it drafts as build 9222 did."""
    try:
        build = program.build()
    except UnavailableError:
        return tried, False
    # Builds differ in the names of flags, so one trial serves all their values.
    shapes = {_flag_names(one): one.server_flags for one in tried if one.family != "none"}
    refused = {
        shape for shape, flags in shapes.items() if flags and not ServerSession.accepts(flags)
    }
    if lost := dict.fromkeys(one.name for one in tried if _flag_names(one) in refused):
        message = f"llama-server {build} lacks the flags for {', '.join(lost)}; upgrade llama.cpp."
        warnings.warn(message, WorkbenchWarning, stacklevel=4)
    return [one for one in tried if _flag_names(one) not in refused], build.up_to_b9222


def _flag_names(setting: Setting) -> str:
    return re.sub(r" \d+\b", "", setting.server_flags or "")


def run_leaders(forecast: Forecast, setup: Setup, repeats: int) -> pl.DataFrame:
    session, arms = setup.session, _leaders(forecast, setup)
    assert session is not None
    requests = _sample(forecast.transcripts, session.model)
    if isinstance(session, ServerSession):
        return run_served(session, requests, arms, repeats, setup.sampling)
    if not isinstance(session, StepwiseSession):
        raise UnavailableError(f"{session.name} gives no logits, so our drafters cannot run in it.")
    with session.load(max(one.context for one in requests)):
        return run_pinned(session, requests, arms, forecast.target, repeats, setup.sampling)


def _leaders(forecast: Forecast, setup: Setup) -> dict[str, list[Setting]]:
    """For each workload: no speculation, its own choice, and the choice for all of them.

    An engine that runs in this process adds the best drafter that no server has.
    """

    def choice(rows: pl.DataFrame, in_server: bool = setup.in_server) -> decision.Row | None:
        return decision.decide(decision.runnable(rows, in_server=in_server)).row

    ranking, arms = with_measurements(forecast.ranking, None), {}
    overall = choice(geometric_means(ranking))
    for (workload,), rows in ranking.partition_by("workload", as_dict=True).items():
        found = [*rows.filter(drafter="none").to_dicts(), choice(rows), overall]
        if isinstance(setup.session, ServerSession):
            found = [row for row in found if row and row["server_flags"]]
        else:
            found.append(choice(rows, in_server=False))
        arms[str(workload)] = list(dict.fromkeys(forecast.setting(row) for row in found if row))
    return arms


def _sample(transcripts: list[Transcript], model: Model) -> list[Transcript]:
    """The first answers that a server would meet, with at least one of each workload."""
    requests: list[Transcript] = []
    tokens = 0
    for request in in_turn(fitting(transcripts, model.context_length, model.name)):
        if tokens < _MOST_TOKENS or all(one.workload != request.workload for one in requests):
            requests.append(request)
            tokens += len(request.answer)
    if len(requests) < len(transcripts):
        message = f"The real runs cover {len(requests)} of the {len(transcripts):,} answers."
        warnings.warn(message, WorkbenchWarning, stacklevel=4)
    return requests
