"""Compiles a stage with one part of your own, then checks and races it in other processes."""

import re
import tempfile
from collections.abc import Iterable
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import Any

import polars as pl

from workbench.core.checks import whole_number
from workbench.core.errors import InputError
from workbench.core.host.conditions import measuring
from workbench.core.provenance import MEASURED_DRAFTING
from workbench.core.settings import sized
from workbench.core.statistics import take_turns
from workbench.corpora.corpus import Corpus, CorpusSource
from workbench.corpora.corpus import corpus as open_corpus
from workbench.drafting import probe_programs, stage_parts
from workbench.drafting.caches.operations import build_cache
from workbench.drafting.probe_programs import CompileError, ReplayPlan, RunError
from workbench.drafting.stages import STAGES, stage_names
from workbench.drafting.timed_replay import MOST_REPEATS, fitted_ctx, with_rates
from workbench.drafting.trial import YOURS, Difference, Trial

_FILE = "your_part.h"
# Warnings are shown but do not stop a first attempt, except those that always mean a bug.
_WARNINGS = [
    "-Wall",
    "-Wextra",
    "-Wno-unused-parameter",
    "-Werror=implicit-function-declaration",
    "-Werror=return-type",
    "-Werror=int-conversion",
]
# Checks memory, which is slow, and so gets a replay of its own.
_SANITIZER = ["-fsanitize=address", "-g", "-O0"]
_SANITIZER_SLOWDOWN = 4
_MOST_MEGABYTES = 2000


def own_stage(
    source: str,
    *,
    part: str,
    stage: str = "precheck",
    against: str | Iterable[str] | None = None,
    corpus: CorpusSource = "stdlib",
    repeats: int | None = None,
    seconds: float = 5,
) -> Trial:
    """Builds `stage` with the C in `source` in place of its `part`, then checks and races it.

    The race is with `stage` and those `against` it, `tuned` by default. A run is stopped after
    `seconds` of processor time. Faults in the C are reported in the result, and never raised.
    """
    if not isinstance(source, str) or not source.strip():
        raise InputError('Give the C as a string, such as r"""static inline ...""".')
    stage_parts.part_file(part, stage)
    rivals = stage_names([stage, *stage_names(against or "tuned")])
    if strangers := set(rivals) - set(STAGES):
        raise InputError(f"{strangers.pop()} cannot be raced; choose from {', '.join(STAGES)}.")
    repeats = sized(7, 2) if repeats is None else repeats
    repeats = whole_number("repeats", repeats, 1, MOST_REPEATS)
    if not isinstance(seconds, Real) or not 0 < float(seconds) <= 3600:
        raise InputError(f"seconds must be above 0 and at most 3600, not {seconds!r}.")
    opened = open_corpus(corpus)
    plan = replay_plan(opened, seconds)
    trial = Trial(stage, part, source)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / _FILE).write_text(source + "\n", "utf-8", "replace")
        (folder / "yours.c").write_text(_stage_source(stage, part), "utf-8")
        objects = probe_programs.race_objects()
        try:
            trial.warnings = _build(folder, "runner", objects)
            _check(trial, folder, plan, opened)
            if trial.identical and (fault := _memory_fault(trial, folder, plan)):
                trial.fail("Its drafts agree, but it touches memory that is not its own.", fault)
            if trial.identical:
                with measuring() as cautions:
                    runs = _race(folder / "runner", plan, stage, rivals, repeats)
                trial.cautions += cautions
                trial.runs = MEASURED_DRAFTING.stamp(runs)
        except CompileError as error:
            trial.fail("It does not compile.", _without_folder(str(error), folder))
        except RunError as error:
            trial.printed = error.printed
            trial.fail(str(error), _memory_fault(trial, folder, plan) if error.crashed else "")
    return trial


def replay_plan(corpus: Corpus, seconds: float = 5) -> ReplayPlan:
    """Short enough for `baseline` to play within the default time."""
    static_mb, text_mb = sized((25, 0.12), (1, 0.04))
    text = corpus.replay_part.prefix(text_mb)
    ctx = fitted_ctx(text)
    static = build_cache(corpus.static_part.prefix(static_mb))
    return ReplayPlan(text.tokens(), static, ctx, seconds=seconds, megabytes=_MOST_MEGABYTES)


def _stage_source(stage: str, part: str) -> str:
    text = stage_parts.source_of(probe_programs.stage_file(stage))
    text = text.replace(f"#define STAGE {stage}", f'#define STAGE {YOURS}\n#include "base/heap.h"')
    if part in stage_parts.NESTED_PARTS:
        return f'#define {stage_parts.NESTED_PARTS[part]} "{_FILE}"\n{text}'
    # What the part that it replaces includes, so that nobody has to know that.
    replaced = stage_parts.part_file(part, stage)
    needed = re.findall(
        r'^#include "(?!parts/).+"\n', stage_parts.source_of(replaced), re.MULTILINE
    )
    return text.replace(f'#include "{replaced}"', f'{"".join(needed)}#include "{_FILE}"')


def _build(folder: Path, program: str, objects: list[Path], *flags: str) -> str:
    files: list[str | Path] = [folder / "yours.c", *objects, "-lm", "-o", folder / program]
    return _without_folder(
        probe_programs.compile_c(*_WARNINGS, *flags, f"-I{folder}", *files), folder
    )


def _without_folder(said: str, folder: Path) -> str:
    lines = said.replace(f"{folder}/", "").splitlines()
    return "\n".join(line for line in lines if not re.match(r"(In file included| +) from ", line))


def _check(trial: Trial, folder: Path, plan: ReplayPlan, corpus: Corpus) -> None:
    path = plan.static_path(trial.stage)
    # Two stages play here, so it has the time of two.
    doubled = replace(plan, seconds=2 * plan.seconds) if trial.stage == "baseline" else plan
    answer, trial.printed = doubled.play(folder / "runner", YOURS, path, trial.stage, path)
    if "got" not in answer:
        trial.steps = answer["steps"]
        return
    position = answer["position"]
    history = plan.ids[position - position % plan.ctx : position].tolist()
    trial.difference = Difference(
        answer["step"], history, answer["expected"], answer["got"], corpus.tokenizer
    )
    trial.fail(f"Its drafts differ from those of {trial.stage}, first at step {answer['step']:,}.")


def _race(
    runner: Path, plan: ReplayPlan, stage: str, rivals: list[str], repeats: int
) -> pl.DataFrame:
    """Every stage runs in the same program, compiled with the same flags, and they take turns."""
    paths = {name: plan.static_path(name) for name in rivals} | {YOURS: plan.static_path(stage)}

    def sample(name: str) -> list[dict[str, Any]]:
        allowed = plan if name == YOURS else ReplayPlan(plan.ids, plan.static, plan.ctx)
        totals, _ = allowed.play(runner, name, paths[name])
        if not totals["drafted"]:
            raise InputError(
                "Nothing is drafted in this text, so it tests no stage. Use more text."
            )
        return [{"stage": name, "repeat": None} | with_rates(totals)]

    return pl.DataFrame(take_turns("Racing", list(paths), repeats, sample))


def _memory_fault(trial: Trial, folder: Path, plan: ReplayPlan) -> str:
    """Where AddressSanitizer puts the blame, if it works here and finds any."""
    if not probe_programs.runs_with(*_SANITIZER):
        trial.cautions.append("AddressSanitizer does not run here, so memory was not checked.")
        return ""
    patient = replace(plan, seconds=_SANITIZER_SLOWDOWN * plan.seconds)
    try:
        _build(folder, "sanitized", probe_programs.race_objects(), *_SANITIZER)
        patient.play(folder / "sanitized", YOURS, plan.static_path(trial.stage))
    except CompileError:
        return ""
    except RunError as error:
        kind = re.search(r"AddressSanitizer: (?:attempting )?([\w-]+)", error.printed)
        place = re.search(rf"{re.escape(_FILE)}:(\d+)", error.printed)
        if kind and place:
            line = "".join(trial.source.split("\n")[int(place[1]) - 1 :][:1]).strip()
            return f"AddressSanitizer reports {kind[1]} at line {place[1]}:\n    {line}"
        if kind:
            return f"AddressSanitizer reports {kind[1]}."
    return ""
