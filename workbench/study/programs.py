"""Times whole programs: llama.cpp's lookup tools, and our own command beside them."""

import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

from workbench.core.errors import UnavailableError
from workbench.core.host.fresh import failure_of, in_fresh_process, peak_bytes, run_program
from workbench.corpora.corpus import Corpus
from workbench.models.server.program import Build, environment

STATS, CREATE = "llama-lookup-stats", "llama-lookup-create"


def llama_build() -> str | None:
    """Such as "b9222", or None unless both tools are on PATH."""
    return str(_build()) if shutil.which(STATS) and shutil.which(CREATE) else None


def drafts_like_baseline() -> bool:
    """Whether the tools are known to copy their maps, as `baseline` does. Recent ones do not."""
    return _build().up_to_b9222


def _build() -> Build:
    run = run_program(STATS, [STATS, "--version"], environment())
    return Build.parse(run.stdout + run.stderr)


def lookup_stats(
    model: Path, text: Path, ctx: int, draft: int, static: Path | None
) -> dict[str, float]:
    """`us_per_drafted` and `load_ms`, by the tool's own clock."""
    command = [*_reading(STATS, model, text), "-c", str(ctx), "--spec-draft-n-max", str(draft)]
    command += ["-lcs", str(static)] if static else []
    run = run_program(STATS, command, environment())
    drafting = re.search(r"t_draft +=.*?([\d.]+) us per token", run.stderr)
    loading = re.search(r"t_draft_flat *= *([\d.]+) ms", run.stderr)
    if run.returncode or not drafting or not loading:
        raise UnavailableError(f"{STATS} gave no timings: {failure_of(run)}. Try build b9222.")
    return {"us_per_drafted": float(drafting[1]), "load_ms": float(loading[1])}


def lookup_create(model: Path, text: Path, output: Path) -> dict[str, float]:
    """`build_s` and `build_peak_mb`."""
    command = [*_reading(CREATE, model, text), "-lcs", str(output)]
    return in_fresh_process(CREATE, _cost_of, command, {})


def workbench_create(tokenizer: str, text: Path, output: Path, store: Path) -> dict[str, float]:
    """The same for `workbench cache build`, start-up included, with `store` as its cache folder."""
    command = [sys.executable, "-m", "workbench", "cache", "build", str(text), "-o", str(output)]
    command += ["--tokenizer", tokenizer, "--reading", "exact"]
    settings = {"WORKBENCH_CACHE": str(store)}
    return in_fresh_process("workbench cache build", _cost_of, command, settings)


def write_text(corpus: Corpus, path: Path) -> None:
    """The plain file that llama.cpp needs, whatever form the corpus came in."""
    with path.open("wb") as file:
        file.writelines(corpus.text_blocks())


def _reading(tool: str, model: Path, text: Path) -> list[str]:
    return [tool, "-m", str(model), "-bf", str(text), "--no-escape"]


def _cost_of(command: list[str], settings: dict[str, str]) -> dict[str, float]:
    """Runs in a small fresh process, because a child's peak memory starts from its parent's."""
    began = time.perf_counter()
    run = subprocess.run(
        command, capture_output=True, text=True, errors="replace", env=environment() | settings
    )
    seconds = time.perf_counter() - began
    if run.returncode:
        raise UnavailableError(f"{Path(command[0]).name} failed: {failure_of(run)}.")
    return {"build_s": seconds, "build_peak_mb": peak_bytes(of_children=True) / 1e6}
