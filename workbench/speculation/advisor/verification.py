"""Holds the advice to the real thing, by runs of the leaders."""

import warnings

import polars as pl

from workbench.chats.transcript import by_conversation, by_workload, in_turn
from workbench.core.errors import UnavailableError, WorkbenchWarning
from workbench.core.settings import is_quick
from workbench.models.server.program import Program
from workbench.models.stepwise import StepwiseSession
from workbench.speculation.advisor import decision, heads
from workbench.speculation.advisor.ranking import (
    Check,
    Forecast,
    geometric_means,
    with_measurements,
)
from workbench.speculation.advisor.sample import NOTHING, Budget, sample
from workbench.speculation.advisor.setup import Setup
from workbench.speculation.drafters.setting import SERVE, Setting
from workbench.speculation.runs.pinned import run_pinned
from workbench.speculation.runs.served import Bench

_BRIEF, _THOROUGH = Budget(20, 96), Budget(240, 1024)
# A rival that is forecast this close to the leader may turn out to be faster.
_CLOSE = 0.9


def bench_for(setup: Setup, baseline: Setting) -> Bench:
    assert setup.server is not None
    patched = Program(str(setup.patched)) if setup.patched else None
    return Bench(setup.server, setup.sampling, baseline, patched)


def run_leaders(forecast: Forecast, setup: Setup, repeats: int, *, thorough: bool) -> Check | None:
    """The choice for all the workloads and its rivals. A `thorough` check adds each one's own."""
    session = setup.session
    assert session is not None
    # From the last conversation backwards, since heads were measured on the first.
    requests = in_turn(one for chat in by_conversation(forecast.requests)[::-1] for one in chat)
    budget = _THOROUGH if thorough and not is_quick() else _BRIEF
    if not (requests := in_turn(sample(requests, session, forecast.curve, budget))):
        warnings.warn(f"Nothing ran for real. {NOTHING}", WorkbenchWarning, stacklevel=3)
        return None

    ranking = with_measurements(forecast)
    overall = _leaders(geometric_means(ranking), forecast, setup)
    arms = {}
    for workload in by_workload(requests):
        own = _leaders(ranking.filter(workload=workload), forecast, setup)[:1] if thorough else []
        arms[workload] = list(dict.fromkeys([forecast.baseline, *overall, *own]))
    ran, target = [arm for listed in arms.values() for arm in listed], forecast.target
    if setup.server:
        bench = bench_for(setup, forecast.baseline)
        runs = bench.runs(requests, arms, repeats)
        target = heads.with_guesses(target, ran, requests, bench)
    elif isinstance(session, StepwiseSession):
        with session.load(max(one.context for one in requests)):
            runs = run_pinned(session, requests, arms, target, repeats, setup.sampling)
    else:
        raise UnavailableError(f"{session.name} gives no logits, so our drafters cannot run in it.")
    return Check(runs, Forecast(requests, ran, target, forecast.baseline))


def _leaders(rows: pl.DataFrame, forecast: Forecast, setup: Setup) -> list[Setting]:
    """The choice, and the best of each other kind that this engine runs, if that is close."""
    stock = decision.runnable(rows, forecast, in_server=setup.in_server)
    if setup.server:
        stock = stock.drop_nulls("server_flags")
        with_head = pl.col("drafter").str.contains("draft-")
        rivals = [stock.filter(with_head), stock.filter(~with_head)]
        rivals += [rows.filter(drafter=SERVE)] if setup.patched else []
    else:
        rivals = [decision.drafters_in(rows, "isolated")]
    found = [row for part in (stock, *rivals) if (row := decision.decide(part).row)]
    close = (
        row for row in found if row["predicted_speedup"] >= _CLOSE * found[0]["predicted_speedup"]
    )
    return list(dict.fromkeys(map(forecast.setting, close)))
