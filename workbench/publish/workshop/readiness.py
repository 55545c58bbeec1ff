"""Fetches, builds and checks all that the notebooks need, so that they then run offline."""

import math
import shutil
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from workbench.core import store
from workbench.core.binding import build_record
from workbench.core.errors import UnavailableError, WorkbenchError, WorkbenchWarning
from workbench.core.host.conditions import cautions
from workbench.core.host.describe import machine
from workbench.core.host.memory import available_bytes
from workbench.core.settings import sized
from workbench.corpora.corpus import corpus
from workbench.drafting import probe_programs
from workbench.drafting.caches.operations import build_cache
from workbench.drafting.own_stage import own_stage
from workbench.drafting.stage_parts import part_file, source_of
from workbench.models import engines
from workbench.models.generation import time_generation
from workbench.publish.workshop.exercises import Workshop
from workbench.text.tokenizers import tokenizer

OK, LIMITED, FAILED = "ok", "limited", "failed"
_WANTED_BYTES = 2 * 10**9


@dataclass(frozen=True)
class Check:
    """`limited` means that the workshop runs, but with less to show."""

    step: str
    status: str
    detail: str


def prepare(*, corpora: list[str], model: str | None, with_model: bool) -> Iterator[Check]:
    """Yields each step as it ends. One that fails does not stop the rest."""
    steps: list[tuple[str, Callable[[], tuple[str, str]]]] = [
        ("machine", _machine),
        ("room", _room),
        ("tokenizer", _tokenizer),
        ("caches", lambda: _caches(["stdlib", *corpora])),
        ("compiler", _compiler),
        ("model", lambda: _model(model, with_model)),
    ]
    for name, step in steps:
        try:
            yield Check(name, *step())
        except (WorkbenchError, OSError) as error:
            yield Check(name, FAILED, str(error))


def _machine() -> tuple[str, str]:
    doubts = cautions()
    return LIMITED if doubts else OK, " ".join([f"{machine()['label']}.", *doubts])


def _room() -> tuple[str, str]:
    store.cache_dir().mkdir(parents=True, exist_ok=True)
    disk, memory = shutil.disk_usage(store.cache_dir()).free, available_bytes() or 0
    free = f"{disk / 1e9:,.1f} GB of disk and {memory / 1e9:,.1f} GB of memory are free."
    if min(disk, memory) < _WANTED_BYTES:
        return LIMITED, f"{free} Have {_WANTED_BYTES / 1e9:g} GB of each."
    return OK, free


def _tokenizer() -> tuple[str, str]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", WorkbenchWarning)
        found = tokenizer()
    if found.is_stand_in:
        return LIMITED, "The download failed, so a small one stands in. Prepare again when online."
    return OK, found.name


def _caches(names: list[str]) -> tuple[str, str]:
    caches = [Workshop().cache]
    for name in names:
        opened = corpus(name)
        opened.replay_part.tokens()
        caches.append(build_cache(opened.static_part.prefix(sized(math.inf, 1))))
    for cache in caches:
        for format in ("constmap", "native"):
            cache.as_format(format)
    return OK, f"Built for {', '.join(dict.fromkeys(names))}, in all three formats."


def _compiler() -> tuple[str, str]:
    probe_programs.counter()
    probe_programs.viewer()
    trial = own_stage(source_of(part_file("search", "precheck")), part="search", repeats=1)
    if not trial.identical:
        raise UnavailableError(f"A trial stage failed. {trial.problem} {trial.detail}")
    return OK, f"A trial stage was built and run. The library is by {build_record()['compiler']}."


def _model(source: str | None, wanted: bool) -> tuple[str, str]:
    instead = "An estimate will stand in for its speed."
    if not wanted:
        return LIMITED, f"Left out. {instead}"
    try:
        engines.require()
    except WorkbenchError as error:
        return LIMITED, f"{error} {instead}"
    names = []
    for each in dict.fromkeys([None, source]):
        names.append(time_generation(each, repeats=1, tokens=4, depth=8)["model"][0])
    return OK, f"Generated tokens with {' and '.join(names)}."
