"""A drafter's passes one by one, with what it guessed and what came."""

from collections.abc import Sequence

import polars as pl

from workbench.chats.transcript import Transcript
from workbench.core.progress import progress
from workbench.speculation.advisor.breakdown import kinds_at, places_of
from workbench.speculation.drafters.configured import ConfiguredDrafter
from workbench.speculation.drafters.running import Target
from workbench.speculation.runs import simulate
from workbench.speculation.runs.loop import Run

_COLUMNS = {
    **dict.fromkeys(("request", "position", "drafted", "accepted"), pl.Int64),
    **dict.fromkeys(("guessed", "came"), pl.String),
    "predicted_ms": pl.Float64,
}


def steps_of(
    requests: list[Transcript], drafter: ConfiguredDrafter, target: Target
) -> pl.DataFrame:
    """`position` is where a pass starts in its answer. Without a tokenizer, text is ids."""
    assert target.curve is not None

    def text(ids: Sequence[int]) -> str:
        return target.tokenizer.decode(ids) if target.tokenizer else " ".join(map(str, ids))

    rows = []
    with progress(f"Replaying {drafter.setting.name}", len(requests), "request") as bar:
        for at, request in enumerate(requests):
            steps = Run(request, drafter, target).finish().steps
            for step, ms in zip(steps, simulate.passes_ms(steps, target.curve), strict=True):
                start = step.depth + 1 - len(request.prompt)
                came = text(request.answer[start : start + step.emitted])
                rows.append((at, start, len(step.draft), step.accepted, text(step.draft), came, ms))
            bar.advance()
    frame = pl.DataFrame(rows, _COLUMNS, orient="row")
    where = places_of(requests)[frame["request"]].with_columns(kind=kinds_at(requests, frame))
    return where.hstack(frame.drop("request"))
