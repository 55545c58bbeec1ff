"""Reruns the original study in steps, each saved as it ends, so that a rerun carries on."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import polars as pl

from workbench import published
from workbench.core.errors import InputError, UnavailableError
from workbench.core.formats import size_words
from workbench.core.host import conditions, memory
from workbench.core.store import cache_dir, scratch_folder
from workbench.corpora.corpus import Corpus
from workbench.drafting.caches.cache import Cache
from workbench.drafting.caches.operations import build_cache
from workbench.drafting.stages import STAGES
from workbench.hardware.survey import survey_machine
from workbench.models import engines, locate
from workbench.models.generation import time_generation
from workbench.models.model import Model, ModelSource
from workbench.models.session import LLAMA_CPP
from workbench.results import dependencies, folders
from workbench.speculation.runs.comparison import compare_drafters
from workbench.study import programs
from workbench.study.benchmark import size_label, timed_against
from workbench.study.followers import followers_in_cache
from workbench.study.ledger import original_inputs, study_costs
from workbench.study.ledger.follow_up import STATIC_MB
from workbench.study.replay import Replay

CTX, DRAFT = (int(published.source("original").figures[name]) for name in ("ctx", "draft"))
_FOLLOW_UP_STAGES = ["baseline", "precheck", "tuned"]
# For each repeat of the replay, since the gap looked for is small and a model's speed is uneven.
_FOLLOW_UP_REPEATS = 3


@dataclass(frozen=True)
class StudyStep:
    table: str
    run: Callable[[], None]
    # Where a table is filled a size at a time.
    static_mb: float | None = None

    def __str__(self) -> str:
        return ", ".join(filter(None, [self.table, size_words(self.static_mb)]))


class Study:
    """Static caches come from prefixes of `corpus`, and `text` is replayed against them."""

    def __init__(
        self,
        folder: Path,
        corpus: Corpus,
        text: Corpus,
        *,
        sizes_mb: Iterable[float],
        repeats: int,
        model: ModelSource = None,
        with_model: bool = False,
        say: Callable[[str], None] = print,
    ) -> None:
        self.folder, self.corpus, self.text = folder, corpus, text
        self._repeats, self._say = repeats, say
        self._model_source, self._with_model = model, with_model
        self._replay = Replay.of(text, CTX, DRAFT)
        whole, wanted = size_label(corpus), sorted({0, *sizes_mb})
        if beyond := [f"{size:g}" for size in wanted if size > whole]:
            say(f"Skipping {', '.join(beyond)} MB: the corpus has {whole:g} MB, used whole.")
        self.sizes = sorted({min(float(size), whole) for size in wanted})
        self._require_same_study()

    def _require_same_study(self) -> None:
        records = folders.manifest_to_extend(self.folder)["tables"]
        if (record := records.get("stages")) is None:
            return
        now = dependencies.inputs(corpus=self.corpus, text=self.text)
        before = {role: item["hash"] for role, item in record["inputs"].items()}
        changed = [role for role, item in now.items() if before.get(role) != item["hash"]]
        if record["settings"].get("repeats") != self._repeats:
            changed.append("number of repeats")
        if not dependencies.same_code("stages", record, dependencies.software()):
            changed.append("C library")
        timed_model = records.get("generation", {}).get("inputs", {}).get("model")
        with suppress(UnavailableError):  # The steps that need the model will say so.
            if self._with_model and timed_model and timed_model["hash"] != self._model.content_hash:
                changed.append("model")
        if changed:
            raise InputError(
                f"{self.folder} holds a study with another {' and '.join(changed)}, so this one "
                "cannot carry on from it. Name a new folder with -o."
            )

    def steps(self) -> list[StudyStep]:
        def at(size: float, table: str, measure: Callable[[float], None]) -> StudyStep:
            return StudyStep(table, partial(measure, size), size)

        steps, sizes = [], self.sizes
        for size in sizes:
            steps += [at(size, "stages", self._time), at(size, "peak_memory", self._peaks)]
            if size:
                steps.append(at(size, "followers", self._count))
        if self._with_model:
            steps.append(StudyStep("generation", self._generate))
            for size in sorted({0, min(STATIC_MB, sizes[-1])}):
                steps.append(at(size, "follow_up", self._follow_up))
            if len(sizes) > 1:
                steps.append(at(sizes[1], "stock_build", self._stock_build))
            steps.append(StudyStep("verdicts", self._survey))
        return steps

    def run(self, steps: Iterable[StudyStep] | None = None) -> None:
        with conditions.measuring():
            for step in self.steps() if steps is None else steps:
                if self._is_done(step):
                    self._say(f"Already done: {step}.")
                    continue
                self._say(f"Measuring {step}.")
                try:
                    with conditions.measuring(recheck=True):
                        step.run()
                except UnavailableError as error:
                    self._say(f"Skipping {step}: {error}")

    def _saved(self, table: str) -> pl.DataFrame | None:
        manifest = self.folder / folders.MANIFEST
        return folders.read_run(manifest).tables.get(table) if manifest.exists() else None

    def _is_done(self, step: StudyStep) -> bool:
        saved = self._saved(step.table)
        if saved is None or step.static_mb is None:
            return saved is not None
        rows = saved.filter(static_mb=step.static_mb)
        if step.table in ("stages", "peak_memory") and len(rows):
            # If more fits than last time, the whole size is run again, to keep it interleaved.
            return set(self._fitting(step.static_mb)) <= set(rows["stage"])
        return len(rows) > 0

    def _save(self, table: str, size: float, rows: pl.DataFrame, **inputs: Any) -> None:
        rows = rows.with_columns(static_mb=pl.lit(size, pl.Float64))
        if (saved := self._saved(table)) is not None:
            rows = pl.concat(
                [saved.filter(pl.col("static_mb") != size), rows], how="diagonal_relaxed"
            )
        inputs = inputs or {"corpus": self.corpus, "text": self.text}
        settings = {"repeats": self._repeats} if table == "stages" else {}
        ordered = rows.sort("static_mb", maintain_order=True)
        folders.save_results(self.folder, {table: ordered}, settings=settings, **inputs)

    def _fitting(self, size: float) -> list[str]:
        free = memory.available_bytes()
        return [s for s in STAGES if not free or study_costs.memory_mb(s, size) * 1e6 < free]

    def _stages_at(self, size: float) -> list[str]:
        fitting = self._fitting(size)
        if left_out := [stage for stage in STAGES if stage not in fitting]:
            needed = max(study_costs.memory_mb(stage, size) for stage in left_out) / 1e3
            free = (memory.available_bytes() or 0) / 1e9
            reason = f"up to {needed:.1f} GB of memory is needed and {free:.1f} GB is free."
            if not fitting:
                raise UnavailableError(reason)
            self._say(f"Skipping {', '.join(left_out)} at {size:g} MB: {reason}")
        return fitting

    def _cache(self, size: float, corpus: Corpus | None = None) -> Cache | None:
        """Of the first `size` MB, by default of the study's own corpus."""
        study_costs.require_disk(size)
        return build_cache(_first(corpus or self.corpus, size)) if size else None

    def _time(self, size: float) -> None:
        stages, busy = self._stages_at(size), conditions.busy_cores()
        runs = timed_against(self._cache(size), self._replay, stages, self._repeats)
        about = {"corpus": pl.lit(self.corpus.name), "busy_cores_before": busy}
        self._save("stages", size, runs.with_columns(**about))

    def _peaks(self, size: float) -> None:
        stages, cache = self._stages_at(size), self._cache(size)
        peaks = [self._replay.peak_mb(stage, cache) for stage in stages]
        rows = pl.DataFrame({"corpus": self.corpus.name, "stage": stages, "peak_mb": peaks})
        self._save("peak_memory", size, rows)

    def _count(self, size: float) -> None:
        if cache := self._cache(size):
            counts = followers_in_cache(cache, self.text, made_from=self.corpus)
            self._save("followers", size, counts.with_columns(size_mb=size))

    @cached_property
    def _model(self) -> Model:
        engines.require(LLAMA_CPP)
        return locate.gguf_model(self._model_source)

    def _generate(self) -> None:
        times = time_generation(self._model)
        folders.save_results(self.folder, {"generation": times}, model=self._model)

    def _follow_up(self, size: float) -> None:
        corpus = self.corpus.using(self._model.tokenizer)
        if "baseline" not in self._fitting(size):
            raise UnavailableError("the baseline's cache does not fit in the free memory.")
        cache, repeats = self._cache(size, corpus), _FOLLOW_UP_REPEATS * self._repeats
        runs = compare_drafters(
            _FOLLOW_UP_STAGES, model=self._model, static=cache, repeats=repeats
        ).runs
        self._save("follow_up", size, runs, corpus=corpus, model=self._model)

    def _stock_build(self, size: float) -> None:
        if not programs.llama_build() or self.corpus.tokenizer is None:
            raise UnavailableError(f"it takes {programs.CREATE} on PATH, and a corpus of text.")
        study_costs.require_memory_to_build(size)
        corpus = self.corpus.using(self._model.tokenizer)
        with scratch_folder(cache_dir()) as folder:
            programs.write_text(_first(corpus, size), folder / "text")
            cost = programs.lookup_create(self._model.path, folder / "text", folder / "cache")
        rows = pl.DataFrame([{"peak_mb": cost["build_peak_mb"]}])
        self._save("stock_build", size, rows, corpus=corpus, model=self._model)

    def _survey(self) -> None:
        survey = survey_machine(self._model)
        tables = survey.tables()
        if survey.interrupted:
            del tables["verdicts"]  # which is what marks this step as done
        if tables:
            folders.save_results(self.folder, tables, model=self._model)
        if survey.interrupted:
            raise KeyboardInterrupt


def _first(corpus: Corpus, megabytes: float) -> Corpus:
    """Sizes have three figures, so the original's 541 MB is all of WikiText-103."""
    return corpus if megabytes >= size_label(corpus) else corpus.prefix(megabytes)


def compared_counts(run: folders.SavedRun) -> list[dict[str, Any]]:
    """For each size, our drafted and accepted tokens beside the published ones."""
    theirs = published.stages().filter(stage="precheck")
    compared = []
    for (size,), runs in run.tables["stages"].group_by("static_mb", maintain_order=True):
        counts = runs.select("drafted", "accepted").unique()
        known = theirs.filter(static_mb=size).select("drafted", "accepted")
        ours, expected = counts.row(0), known.row(0) if len(known) else (None, None)
        if len(counts) > 1:
            outcome = "our own stages disagree, which is a bug"
        elif known.is_empty():
            outcome = "none published at this size"
        elif reason := original_inputs.why_counts_differ(run, size):
            outcome = f"not comparable: {reason[0].lower()}{reason[1:-1]}"
        else:
            gap = max(abs(a / b - 1) for a, b in zip(ours, known.row(0), strict=True))
            outcome = f"differ by {gap:.3%}" if gap else "identical"
        compared.append(
            {"static_mb": size, "drafted": ours[0], "published_drafted": expected[0]}
            | {"accepted": ours[1], "published_accepted": expected[1], "counts": outcome}
        )
    return compared
