"""Real runs of several drafters on the same transcripts, interleaved.

Greedy output can change with the batch size, after which two free runs do different work. Here
every arm makes its real passes and rollbacks, but accepts against the recorded ids.
"""

import random
from typing import Any

import polars as pl

from workbench.chats.transcript import Transcript, in_turn
from workbench.core.host.conditions import measuring
from workbench.core.progress import Progress, progress
from workbench.models.sampling import GREEDY, Sampling
from workbench.models.stepwise import StepwiseSession
from workbench.speculation.drafters.configured import ConfiguredDrafter
from workbench.speculation.drafters.running import Target
from workbench.speculation.drafters.setting import Setting
from workbench.speculation.runs.loop import Run
from workbench.speculation.runs.speedups import runs_frame

# All arms hold the same tokens, so they can take turns in one context. Turns this short make
# whatever else the machine is doing fall on every arm alike.
_TOKENS_A_TURN = 16


def run_pinned(
    session: StepwiseSession,
    transcripts: list[Transcript],
    arms: dict[str, list[Setting]],
    target: Target,
    repeats: int,
    sampling: Sampling = GREEDY,
) -> pl.DataFrame:
    """A row for each workload, arm and repeat. `arms` lists the drafters for each workload."""
    rows, order = [], random.Random(0)
    tokens = repeats * sum(len(one.answer) * len(arms[one.workload]) for one in transcripts)
    met = in_turn(transcripts)
    ends = {request.workload: at for at, request in enumerate(met, 1)}
    with measuring(), progress("Generating in turns", tokens, "token") as bar:
        for workload, end in ends.items():
            drafters = [[ConfiguredDrafter(arm) for arm in arms[workload]] for _ in range(repeats)]
            servers = [one for cold in drafters for one in cold if one.setting.state == "server"]
            for request in met[:end]:
                if request.workload != workload:
                    # What a server drafts depends on these too. Replaying them needs no model.
                    for one in servers:
                        Run(request, one, target).finish()
                    continue
                session.read_prompt(request.prompt)
                start = session.checkpoint()
                session.decode(request.answer[:1])  # the first pass after a prompt is slow
                for repeat, cold in enumerate(drafters):
                    runs = [Run(request, one, target, session, sampling) for one in cold]
                    _take_turns(session, start, order.sample(runs, len(runs)), bar)
                    for arm, run in zip(arms[workload], runs, strict=True):
                        about = {"workload": workload, "repeat": repeat, **arm.arm}
                        rows.append(about | {"stage": arm.settings.get("stage")} | run.totals())
    return runs_frame(rows, session)


def _take_turns(session: StepwiseSession, start: Any, runs: list[Run], bar: Progress) -> None:
    request = runs[0].request
    text = (*request.prompt, *request.answer)
    # A model that cannot roll back can only start again, so each arm runs to the end.
    turn = _TOKENS_A_TURN if session.can_roll_back else len(request.answer)
    session.restore(start)
    for goal in range(turn, len(request.answer) + turn, turn):
        # The deepest goes first, so that the next one needs only a truncation.
        for run in sorted(runs, key=lambda run: -run.depth):
            if run.finished or len(run.output) >= goal:
                continue
            if session.position > run.depth and not session.truncate(run.depth):
                session.restore(start)
            if session.position < run.depth:
                session.decode(text[session.position : run.depth], logits="none")
            before = len(run.output)
            while not run.finished and len(run.output) < goal:
                run.step()
            bar.advance(len(run.output) - before)
        runs = runs[1:] + runs[:1]
    for run in runs:
        run.end()
