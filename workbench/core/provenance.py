"""Where a number came from: measured, published, estimated or typed in, and on what."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, Self, cast, get_args

import polars as pl

ORIGIN = ("device", "engine")

Kind = Literal["measured", "published", "estimated", "typed in"]
KINDS = get_args(Kind)
_SENTENCE = re.compile(
    r"(?:measured (?:here|on (?P<machine>.+))|measured|published|estimated|typed in)"
    r"(?P<detail>(?: \(|[,;:] ).*)?",
    re.DOTALL,
)


@dataclass(frozen=True)
class Provenance:
    """Kept as columns in a table, and made into a sentence by `str` only when it is shown."""

    kind: Kind
    detail: str = ""  # The citation, or the method of an estimate.
    machine: str | None = None  # None is the machine that runs this.
    device: str | None = None
    engine: str | None = None

    @classmethod
    def of(cls, rows: pl.DataFrame | Mapping[str, Any], prefix: str = "") -> Self:
        """Of a row, or of a frame's first. A row with no `source` was measured.

        With a prefix such as "generation", reads `generation_source`, `_detail` and `_machine`.
        """
        if isinstance(rows, pl.DataFrame):
            rows = rows.row(0, named=True) if rows.height else {}
        kind = rows.get(f"{prefix}_source" if prefix else "source") or "measured"
        detail = rows.get(f"{prefix or 'source'}_detail") or ""
        if kind not in KINDS:  # A user's own frame, with a source in their words.
            kind, detail = "typed in", kind
        machine = rows.get(f"{prefix}_machine") or rows.get("machine")
        return cls(cast(Kind, kind), detail, machine, rows.get("device"), rows.get("engine"))

    def cells(self) -> dict[str, str | None]:
        """Its part of a row. `machine` is left out for this one."""
        cells = {"source": self.kind, "source_detail": self.detail or None}
        if self.machine:
            cells["machine"] = self.machine
        return cells | {"device": self.device, "engine": self.engine}

    def stamp(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Adds its columns. What it does not know, such as each row's device, is left as it is."""
        return frame.with_columns(
            pl.lit(cell, pl.String).alias(name)
            for name, cell in self.cells().items()
            if cell is not None or name not in frame.columns
        )

    @property
    def label(self) -> str:
        """The sentence without the device and the engine, for a legend."""
        words: str = self.kind
        if self.kind == "measured":
            words += f" on {self.machine}" if self.machine else " here"
        return f"{words} ({self.detail})" if self.detail else words

    def __str__(self) -> str:
        return f"{self.label} {ran_on(self.cells())}".rstrip()

    @classmethod
    def parse(cls, source: str) -> Self:
        """Reads the sentence that older files hold. Only their loaders call this."""
        if not (found := _SENTENCE.fullmatch(source)):
            return cls("typed in", source)
        kind = next(kind for kind in KINDS if source.startswith(kind))
        detail = (found["detail"] or "").lstrip(" ,;:")
        # "(origin): more" loses its brackets, since `label` puts the whole detail in a pair.
        detail = re.sub(r"^\((.*)\)$|^\((.*?)\)(?=[:;] )", r"\1\2", detail)
        return cls(kind, detail, found["machine"])


MEASURED = Provenance("measured")
ESTIMATED = Provenance("estimated")
TYPED = Provenance("typed in")
# Drafting never uses a GPU, wherever the model runs.
MEASURED_DRAFTING = Provenance("measured", device="CPU", engine="the workbench's C library")


def joined_origin(frame: pl.DataFrame) -> list[pl.Expr]:
    """For `agg`: each group's devices and engines, if the frame has those columns."""
    return [
        pl.col(name).drop_nulls().unique(maintain_order=True).str.join(" and ").replace("", None)
        for name in ORIGIN
        if name in frame.columns
    ]


def ran_on(timings: pl.DataFrame | Mapping[str, Any]) -> str:
    """Words such as "on CPU with llama-cpp-python 0.3.38", or none if that was not recorded."""
    if isinstance(timings, pl.DataFrame):
        pairs = timings.select(ORIGIN).rows() if set(ORIGIN) <= set(timings.columns) else []
    else:
        pairs = [(timings.get("device"), timings.get("engine"))]
    devices: dict[str, list[str]] = {}
    for device, engine in dict.fromkeys(pairs):
        if device and engine:
            devices.setdefault(engine, []).append(device)
    return " and ".join(f"on {', '.join(names)} with {engine}" for engine, names in devices.items())
