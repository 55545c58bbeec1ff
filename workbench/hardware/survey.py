"""Runs the measurements of the machine part by part, and keeps what has finished."""

import shlex
import threading
import warnings
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

import polars as pl

from workbench.core.display import Shown
from workbench.core.errors import InputError, UnavailableError, WorkbenchWarning
from workbench.core.host import conditions, memory
from workbench.core.host.describe import machine
from workbench.core.host.processor import fast_cores
from workbench.core.progress import progress
from workbench.core.provenance import ran_on
from workbench.corpora.corpus import CorpusSource
from workbench.corpora.corpus import corpus as open_corpus
from workbench.hardware import (
    build,
    cache_costs,
    fits,
    flags,
    loading,
    projection,
    roofline,
    sweeps,
)
from workbench.hardware.bandwidth import best_bandwidth
from workbench.hardware.surveyor import PartResult, Surveyor, SurveySizes
from workbench.models import locate
from workbench.models.model import Model, ModelSource

# In the order in which they are measured. One that cannot be raises UnavailableError.
PARTS: dict[str, Callable[[Surveyor], PartResult]] = {
    "bandwidth": projection.bandwidth,
    "roofline": roofline.roofline,
    "threads": sweeps.threads,
    "depth": sweeps.depth,
    "batch": sweeps.batch,
    "quantisation": sweeps.quantisation,
    "gpu_layers": sweeps.gpu_layers,
    "concurrency": sweeps.concurrency,
    "start": loading.start,
    "shared_pages": loading.shared_pages,
    "features": build.features,
    "build": build.build,
    "startup": cache_costs.startup,
    "fits": fits.fits,
}
_NEED_BANDWIDTH = ("roofline", "startup")
_NEED_NO_MODEL = {"bandwidth", "features"}
NOT_RUN = PartResult("Not measured: it has not been run.")
# Two measurements at once would spoil each other.
_measuring = threading.Lock()


class Survey:
    """Made by `wb.survey_machine`. `machine` is `wb.machine()`; `cautions` are its warnings."""

    def __init__(self, surveyor: Surveyor) -> None:
        self._surveyor = surveyor
        self.machine = machine()
        self.cautions: list[str] = []
        self.interrupted = False
        # Called after each measurement, so that what is on the screen can follow.
        self.watchers: list[Callable[[], object]] = []

    @property
    def model(self) -> Model | None:
        """The one that was measured, if any was."""
        return self._surveyor.chosen_model

    def measure(self, *parts: str) -> None:
        """Measures these parts, again if need be. An interrupt loses only the one under way."""
        wanted = checked_parts(parts)
        if set(wanted) & set(_NEED_BANDWIDTH) and self.table("bandwidth").is_empty():
            wanted = checked_parts(["bandwidth", *wanted])
        if "bandwidth" in wanted:  # What was worked out from the old figure must not outlive it.
            stale = [part for part in _NEED_BANDWIDTH if self.finding(part).tables]
            wanted = checked_parts([*wanted, *stale])
        if not _measuring.acquire(blocking=False):
            raise UnavailableError("Another measurement is running; wait for it, or stop it.")
        try:
            if set(wanted) - _NEED_NO_MODEL:
                with suppress(UnavailableError):  # Each part that needs it says so.
                    self._surveyor.model  # noqa: B018
            with (
                conditions.measuring() as cautions,
                progress("Surveying the machine", len(wanted), "part") as bar,
            ):
                self.cautions += [caution for caution in cautions if caution not in self.cautions]
                for part in wanted:
                    self._surveyor.findings[part] = _measured(part, self._surveyor)
                    bar.advance()
        finally:
            _measuring.release()
            for redraw in self.watchers:
                redraw()

    def finding(self, part: str) -> PartResult:
        """The part's verdict and tables."""
        return self._surveyor.findings.get(checked_parts([part])[0], NOT_RUN)

    def verdict(self, part: str) -> str:
        """What the part shows, or why it was not measured."""
        return self.finding(part).verdict

    def table(self, name: str) -> pl.DataFrame:
        """One of `tables()`; empty if nothing has been measured for it."""
        if name == "verdicts":
            found = {part: self.finding(part) for part in PARTS}
            rows = [(part, bool(each.tables), each.verdict) for part, each in found.items()]
            return pl.DataFrame(rows, schema=["part", "measured", "verdict"], orient="row")
        if name == "sweeps" and self._surveyor.table(name).is_empty():
            return pl.DataFrame(schema=sweeps.SCHEMA)
        return self._surveyor.table(name)

    def tables(self) -> dict[str, pl.DataFrame]:
        """Every table that has rows, as `wb.save_results` takes them."""
        names = [name for found in self._surveyor.findings.values() for name in found.tables]
        return {name: self.table(name) for name in [*names, "verdicts"]}

    @property
    def server_flags(self) -> str | None:
        """For llama-server with this model, one request at a time. None until a sweep has run."""
        measured = self.table("sweeps")
        if self.model is None or measured.is_empty():
            return None
        return flags.server_flags(measured, self.model, fast_cores(), memory.total_bytes())

    @property
    def server_command(self) -> str | None:
        """`server_flags` as a whole command for a shell."""
        if self.model is None or not self.server_flags:
            return None
        return f"llama-server -m {shlex.quote(str(self.model.path))} {self.server_flags}"

    def to_dict(self) -> dict[str, Any]:
        """What `workbench machine --json` prints."""
        tables = self.tables()
        bandwidth = best_bandwidth(tables["bandwidth"])[0] if "bandwidth" in tables else None
        return {
            "machine": self.machine,
            "model": self.model and self.model.name,
            "bandwidth_gb_s": bandwidth,
            "server_flags": self.server_flags,
            "cautions": self.cautions,
            "interrupted": self.interrupted,
        } | {name: frame.to_dicts() for name, frame in tables.items()}

    def _ipython_display_(self) -> None:
        from IPython.display import display

        display(Shown.view(self))

    def __repr__(self) -> str:
        done = self.table("verdicts")["measured"].sum()
        return f"<Survey of {self.machine['label']}: {done} of {len(PARTS)} parts measured>"


def _measured(part: str, surveyor: Surveyor) -> PartResult:
    try:
        found = PARTS[part](surveyor)
    except UnavailableError as error:
        return PartResult(f"Not measured: {error}")
    words = next(filter(None, map(ran_on, found.tables.values())), None)
    sentences = [found.verdict]
    if found.tables and surveyor.chosen_model and part not in _NEED_NO_MODEL:
        sentences.append(f"The model is {surveyor.chosen_model.name}.")
    if words:
        sentences.append(f"Measured {words}.")
    return PartResult(" ".join(sentences), found.tables)


def checked_parts(parts: Iterable[str]) -> list[str]:
    """In the order in which they are measured."""
    given = [parts] if isinstance(parts, str) else list(parts)
    if unknown := [part for part in given if not isinstance(part, str) or part not in PARTS]:
        raise InputError(f"There is no part {unknown[0]!r}; choose from {', '.join(PARTS)}.")
    return [part for part in PARTS if part in given]


def survey_machine(
    model: ModelSource = None,
    *,
    quick: bool = False,
    parts: Iterable[str] | None = None,
    corpus: CorpusSource = "stdlib",
    cpu_only: bool = False,
) -> Survey:
    """Measures what limits generation here, and what fits. `corpus` is for the cache figures.

    A part that cannot be measured says why. If interrupted, it returns the parts that finished.
    `quick` takes 3 repeats in place of 5, of smaller samples. `cpu_only` leaves a GPU unused.
    """
    wanted = checked_parts(PARTS if parts is None else parts)
    if {"startup", "fits"} & set(wanted):
        corpus = open_corpus(corpus)  # A mistake in it should show now, not minutes from now.
    if locate.is_only_for_mlx(model):
        message = "The survey times llama.cpp, which reads no MLX model, so the default stands in."
        warnings.warn(message, WorkbenchWarning, stacklevel=2)
        model = None
    chosen = None if model is None else locate.gguf_model(model)
    survey = Survey(Surveyor(SurveySizes.chosen(short=quick), corpus, chosen, cpu_only=cpu_only))
    try:
        if wanted:
            survey.measure(*wanted)
    except KeyboardInterrupt:
        survey.interrupted = True
        message = "Interrupted. The parts that had finished are kept."
        warnings.warn(message, WorkbenchWarning, stacklevel=2)
    return survey
