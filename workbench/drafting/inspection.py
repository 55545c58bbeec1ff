"""What the instrumented build sees: the work that each stage does, and its real structures."""

import json
import subprocess
import tempfile
import threading
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from workbench.core import store
from workbench.core.checks import TokenArray
from workbench.core.errors import UnavailableError
from workbench.core.host.child import Child
from workbench.core.progress import progress
from workbench.drafting import probe_programs
from workbench.drafting.caches.cache import Cache

Facts = dict[str, Any]

_SAME_STRUCTURES = {"baseline": "nocopy", "constmap": "precheck"}
# A notebook never lets go of a widget, so each rerun of a cell would leave a process behind.
_MOST_VIEWERS = 2
_closers: list[Callable[[], object]] = []


def count_work(stage: str, plan: probe_programs.ReplayPlan) -> dict[str, int]:
    """A replay's totals, with its `allocations`, `bytes_copied`, `probes` and `candidates`.

    They are the same on every run, so they are kept in the cache folder.
    """
    static = plan.static_path(stage)
    text = store.key_of(plan.ids.tobytes(), plan.ctx, plan.draft)
    key = store.key_of(probe_programs.build_key(), stage, text, static and store.file_hash(static))

    def count(path: Path) -> None:
        path.write_text(json.dumps(plan.play(probe_programs.counter(), stage, static)[0]))

    return json.loads(store.stored("probe", key, ".json", count).read_text())


class Viewer:
    """A child process that holds every stage with each static cache, having read `history`."""

    def __init__(self, history: TokenArray, statics: Mapping[float, Cache | None]) -> None:
        self._loaded = [(stage, size) for size in statics for stage in probe_programs.VIEWED]
        self._lock = threading.Lock()
        plans = {size: probe_programs.ReplayPlan(history, cache) for size, cache in statics.items()}
        files = [word for s, size in self._loaded for word in (s, plans[size].static_path(s))]
        with tempfile.NamedTemporaryFile() as tokens:
            history.tofile(tokens.name)
            program = probe_programs.viewer()
            self._child = Child(program, tokens.name, *files, stderr=subprocess.STDOUT)
            self.close = self._child.stop
            _closers.append(self.close)
            while len(_closers) > _MOST_VIEWERS:
                _closers.pop(0)()
            try:
                with progress("Loading the stages", len(self._loaded)) as bar:
                    for _ in self._loaded:
                        self._answer()
                        bar.advance()
            except BaseException:
                self.close()
                raise

    def look_up(self, stage: str, size: float, gram: tuple[int, int], follower: int) -> Facts:
        """How `stage` finds a 2-gram and then one follower, in its `context` and `static` cache."""
        index = self._loaded.index((_SAME_STRUCTURES.get(stage, stage), size))
        with self._lock:
            self._child.send(f"{index} {gram[0]} {gram[1]} {follower}\n".encode())
            return self._answer()

    def _answer(self) -> Facts:
        line = self._child.read_line()
        try:
            return json.loads(line)
        except ValueError:
            raise UnavailableError(
                f"The program that shows the structures has ended. {line.strip():.200} "
                "Run this cell again."
            ) from None
