"""Tables to paste into a post."""

import math
import re

import polars as pl

from workbench.core import statistics
from workbench.core.errors import InputError
from workbench.core.formats import counted, number, rounded
from workbench.core.host.describe import machine
from workbench.drafting.stages import STAGES

_SETTINGS = ["machine", "run", "corpus", "tokenizer", "ctx", "draft", "static_mb"]
# What Markdown, or a blog's maths, would act on. An underscore inside a word does nothing.
_MARKUP = re.compile(r"[\\|*`<>\[\]~&$]|(?<![^\W_])_|_(?![^\W_])")
# A cell would lose these, and a token often is one.
_LINE_BREAKS = str.maketrans({"\n": "↵", "\r": "↵", "\t": "⇥"})


class MarkdownFrame(pl.DataFrame):
    """A frame that prints as Markdown, with a line that says where its numbers came from."""

    caption = ""

    def __str__(self) -> str:
        return f"{markdown(self)}\n\n{_cell(self.caption)}".rstrip()

    def __repr__(self) -> str:
        return str(self)


def markdown(frame: pl.DataFrame) -> str:
    """Every row and column as a Markdown table, with numbers to three figures and text as text."""
    if not isinstance(frame, pl.DataFrame):
        raise InputError(f"frame must be a polars frame, not {type(frame).__name__}.")
    columns = []
    for column in frame:
        name, *cells = map(_cell, [column.name, *column.to_list()])
        width = max(3, *map(len, [name, *cells]))
        right = column.dtype.is_numeric()
        rule = "-" * (width - 1) + (":" if right else "-")
        pad = str.rjust if right else str.ljust
        columns.append([pad(cell, width) for cell in (name, rule, *cells)])
    return "\n".join(f"| {' | '.join(row)} |" for row in zip(*columns, strict=True))


def _cell(value: object) -> str:
    if value is None or (isinstance(value, int | float) and not isinstance(value, bool)):
        return number(value)
    text = re.sub("^ +| +$", lambda spaces: "␣" * len(spaces[0]), str(value))
    return _MARKUP.sub(r"\\\g<0>", text.translate(_LINE_BREAKS))


def summarise_stages(runs: pl.DataFrame, *, against: str | None = None) -> pl.DataFrame:
    """Each stage's medians and `speedup`, to three figures. Printed, the frame is Markdown.

    The speed-up is against the earliest stage unless another is named, at the same size of cache
    and on the same corpus. `speedup_low` to `speedup_high` is its 95% interval.
    """
    needed = {"stage", "repeat", "us_per_drafted"}
    if not isinstance(runs, pl.DataFrame) or needed - {*runs.columns} or runs.is_empty():
        raise InputError("runs must be the frame that wb.benchmark or wb.replay returned.")
    stages = runs["stage"].unique(maintain_order=True).to_list()
    against = against or next(stage for stage in [*STAGES, *stages] if stage in stages)
    if against not in stages:
        raise InputError(f"against must be one of {', '.join(stages)}, not {against!r}.")
    keys = [key for key in _SETTINGS if key in runs.columns]
    keys = [key for key in keys if key == "static_mb" or runs[key].n_unique() > 1]
    rows = [
        {key: setting[key][0] for key in keys} | _summary(setting, stage, against)
        for setting in (runs.partition_by(keys) if keys else [runs])
        for stage in setting["stage"].unique(maintain_order=True)
    ]
    table = MarkdownFrame(rows, infer_schema_length=None)
    machines = runs["machine"].unique().sort() if "machine" in runs else [machine()["label"]]
    repeats = counted(runs["repeat"].n_unique(), "run")
    table.caption = (
        f"Measured on {' and '.join(machines)}. Medians of {repeats}; "
        f"speed-ups are against {against}, with 95% intervals."
    )
    return table


def _summary(runs: pl.DataFrame, stage: str, against: str) -> dict[str, object]:
    own, timed = runs.filter(stage=stage), runs.drop_nulls("us_per_drafted")
    values = {"us_per_drafted": statistics.centre(own["us_per_drafted"].drop_nulls())}
    gain = dict.fromkeys(["speedup", "speedup_low", "speedup_high"])
    if {stage, against} <= {*timed["stage"]}:  # A short text may draft nothing.
        ratio = statistics.ratio_in(timed, "us_per_drafted", "stage", against, stage)
        gain = ratio.columns("speedup")
    costs = {
        name: statistics.centre(own[column].drop_nulls()) / unit
        for name, column, unit in [("load_ms", "load_ms", 1), ("memory_mb", "static_bytes", 1e6)]
        if column in own.columns
    }
    numbers = {**values, **gain, **costs}.items()
    return {"stage": stage} | {
        name: None if value is None or math.isnan(value) else rounded(value)
        for name, value in numbers
    }
