"""Why ngram-cache drafted no further. It keeps no note of that, so the step is traced again."""

import polars as pl

from workbench.drafting.limits import Limits, limit_of
from workbench.drafting.trace import Tracer
from workbench.speculation.runs.loop import Run, Step


def cache_reason(run: Run, step: Step) -> str:
    settings = run.drafter.setting.settings
    room = run.request.context - step.depth - 2
    if len(step.draft) == min(room, run.drafter.longest_draft):
        return "the draft reached the longest allowed"
    tracer = Tracer(static=settings.get("static"), dynamic=settings.get("dynamic"))
    limits = settings.get("limits") or Limits()
    history = [*run.request.prompt, *run.output][: step.depth + 1]
    try:
        rows = tracer.explain(history, limits=limits, length=len(step.draft) + 1)
    finally:
        tracer.close()
    if run.warm and rows.filter("drafted")["token"].to_list() != step.draft:
        return "no n-gram passed its limits, counting what it kept from earlier requests"
    closest = rows.filter("is_best", pl.col("position") == len(step.draft))
    if closest.is_empty():
        return "no cache holds a follower of the last 1 to 4 tokens"
    row = closest.row(0, named=True)
    least, percent = limit_of(limits, row["cache"], row["n"])
    where = f"the longest match, {row['n']}-gram in the {row['cache']} cache,"
    if not row["enough_total"]:
        return f"{where} has a count of {row['total']}, and the minimum is {least}"
    return f"{where} gives its best follower {row['count']} of {row['total']}, under {percent}%"
