"""How far `tuned` is from the machine's limit: memory latency, and the work done in one step."""

import os
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

from workbench.core import paths
from workbench.core.binding import lib, long_call, new
from workbench.core.errors import UnavailableError
from workbench.core.host.fresh import failure_of, run_program
from workbench.core.statistics import medians
from workbench.corpora.corpus import Corpus
from workbench.drafting.caches.cache import Cache
from workbench.drafting.caches.operations import build_cache
from workbench.study.replay import Replay

_WORKING_SETS_KB = (32, 512, 4096, 65536, 262144)
# A fixed model, so that counts compare between machines: 64-byte lines in 32 KB and in 4 MB.
_SIMULATED_CACHES = ["--I1=32768,8,64", "--D1=32768,8,64", "--LL=4194304,16,64"]
_EVENTS = {
    "instructions": ["Ir"],
    "mispredicted_branches": ["Bcm", "Bim"],
    "misses_in_32_kb": ["D1mr", "D1mw"],
    "misses_in_4_mb": ["DLmr", "DLmw"],
}


def headroom(corpus: Corpus, replay: Replay) -> dict[str, list[dict[str, Any]]]:
    """Two small tables, by name."""
    return {"latency": _memory_latency(), "simulated_per_step": _work_per_step(corpus, replay)}


def _memory_latency() -> list[dict[str, float]]:
    """Nanoseconds for a load that depends on the one before, by the size of the working set."""
    rows, nanoseconds = [], new("double *")
    for kilobytes in _WORKING_SETS_KB:
        long_call("Measuring latency", lib.wb_memory_latency, kilobytes * 1024, nanoseconds)
        rows.append({"working_set_kb": kilobytes, "latency_ns": nanoseconds[0]})
    return rows


def _work_per_step(corpus: Corpus, replay: Replay) -> list[dict[str, Any]]:
    """What valgrind counts in drafting and appending, beside the real time; empty without it.

    Its caches ignore prefetches, and its branch predictor is simpler than a real one.
    """
    if not shutil.which("valgrind"):
        return []
    rows = []
    for file in (None, build_cache(corpus).as_format("native")):
        real = medians(replay.time(["tuned"], 9, file)).row(0, named=True)
        per_step = {"measured_ns": real["draft_ms"] * 1e6} | _simulated(replay, file)
        rows.append({"static": bool(file)} | {k: v / real["steps"] for k, v in per_step.items()})
    return rows


def _simulated(replay: Replay, file: Cache | None) -> dict[str, int]:
    with tempfile.TemporaryDirectory() as folder, replay.bare_arguments("tuned", file) as arguments:
        profile = Path(folder, "profile")
        script = f"from workbench.study.peak import bare_replay; bare_replay{arguments!r}"
        command = ["valgrind", "--tool=callgrind", f"--callgrind-out-file={profile}"]
        command += ["--cache-sim=yes", "--branch-sim=yes", *_SIMULATED_CACHES]
        command += ["--toggle-collect=drafter_draft", "--toggle-collect=drafter_append"]
        environment = os.environ | {"PYTHONPATH": str(paths.PACKAGE.parent)}
        run = run_program("Simulating", [*command, sys.executable, "-c", script], environment)
        if run.returncode:
            raise UnavailableError(f"valgrind failed: {failure_of(run)}.")
        lines = [line.split() for line in profile.read_text(errors="replace").splitlines()]
    listed = {words[0]: words[1:] for words in lines if words[:1] in (["events:"], ["totals:"])}
    counts = dict(zip(listed["events:"], map(int, listed["totals:"]), strict=False))
    return {name: sum(counts.get(event, 0) for event in events) for name, events in _EVENTS.items()}
