"""What one generated token costs without speculation: timed here, or by llama-bench."""

from collections import Counter
from pathlib import Path, PureWindowsPath
from typing import Any, Unpack

import polars as pl

from workbench.core import store
from workbench.core.checks import whole_number
from workbench.core.errors import InputError
from workbench.core.host.conditions import measuring
from workbench.core.progress import progress
from workbench.core.provenance import Provenance
from workbench.core.settings import sized
from workbench.models import discovery, llama_bench
from workbench.models.engines import session_for
from workbench.models.llama_bench import LlamaBenchTest
from workbench.models.model import ModelSource
from workbench.models.options import EngineOptions, check_options
from workbench.models.session import Session

GENERATION_SCHEMA = pl.Schema(
    {"model": pl.String}
    | dict.fromkeys(("repeat", "depth", "tokens"), pl.Int64)
    | dict.fromkeys(("ms_per_token", "tokens_per_s", "prompt_tokens_per_s"), pl.Float64)
    | dict.fromkeys(("source", "source_detail", "machine", "device", "engine"), pl.String)
)
_WARM_UP_TOKENS = 4
# How the keys begin that are not a test's settings.
_OUTCOMES = ("avg_", "stddev_", "samples_", "test_time", "model_filename", "speed", "t_")


def time_generation(
    model: ModelSource = None,
    *,
    repeats: int | None = None,
    tokens: int | None = None,
    depth: int | None = None,
    **options: Unpack[EngineOptions],
) -> pl.DataFrame:
    """Times greedy generation of `tokens` (64) after `depth` (512) others, a row per repeat (5).

    Picking each token is timed, and loading and a warm-up are not. `prompt_tokens_per_s` is from
    the one reading of the `depth`, and is null under 32. llama-server is timed by its own clock.
    """
    check_options(options, EngineOptions)
    repeats = None if repeats is None else whole_number("repeats", repeats, 1, 1000)
    tokens = None if tokens is None else whole_number("tokens", tokens, 1, 2**20)
    depth = None if depth is None else whole_number("depth", depth, 0, 2**23)
    return timed_generation(session_for(model, options), repeats, tokens, depth)


def timed_generation(
    session: Session,
    repeats: int | None = None,
    tokens: int | None = None,
    depth: int | None = None,
) -> pl.DataFrame:
    """`time_generation` in a session that is not yet loaded."""
    name, repeats, tokens = session.model.name, repeats or sized(5, 3), tokens or sized(64, 8)
    if depth is None:
        depth = min(sized(512, 32), (session.model.context_length or 2**20) // 2)
    rows = []
    with measuring(), progress(f"Timing {name}", repeats + 1) as bar, session.load(depth + tokens):
        for warmed_at in dict.fromkeys([0, depth]):  # The first pass of all reads the weights in.
            session.fill_to(warmed_at)
            session.generation_ms(min(tokens, _WARM_UP_TOKENS))
        shared = session.provenance.cells() | {"prompt_tokens_per_s": session.prompt_tokens_per_s}
        for repeat in range(repeats):
            bar.advance()
            ms = session.generation_ms(tokens)
            rows.append(_row(name, repeat, depth, tokens, 1000 / ms) | shared)
    return pl.DataFrame(rows, schema=GENERATION_SCHEMA)


def import_llama_bench(path: store.PathLike) -> pl.DataFrame:
    """The generation tests in a file of llama-bench's output, shaped like `time_generation`'s.

    Tests of one model that differ in a setting carry it in `model`. `machine` names the hardware,
    which need not be this machine's.
    """
    file = store.user_path(path)
    tests = llama_bench.parse(llama_bench.read_text(file), str(file))
    tests = [test for test in tests if test.generated and test.pass_size == 1]
    if not tests:
        raise InputError(f"{file} holds no test of generation alone; run llama-bench with -n 128.")
    rows = []
    repeats: Counter[str] = Counter()
    for test in tests:
        name = _name(test, [other for other in tests if _model(other) == _model(test)])
        machine = test.hardware or "an unnamed machine"
        provenance = Provenance(
            "measured", "imported from llama-bench", machine, test.device, test.build
        )
        for speed in test.tokens_per_s:
            row = _row(name, repeats[name], test.depth, test.generated, speed)
            rows.append(row | provenance.cells())
            repeats[name] += 1
    return pl.DataFrame(rows, schema=GENERATION_SCHEMA)


def _row(model: str, repeat: int, depth: int, tokens: int, speed: float) -> dict[str, Any]:
    about = {"model": model, "repeat": repeat, "depth": depth, "tokens": tokens}
    return about | {"ms_per_token": 1000 / speed, "tokens_per_s": speed}


def _model(test: LlamaBenchTest) -> str:
    # This kind of path splits at either slash.
    file = PureWindowsPath(str(test.record.get("model_filename", ""))).name
    if file.lower().endswith(".gguf"):
        return discovery.name_of(Path(file))
    return str(test.record.get("model_type", "unknown"))


def _name(test: LlamaBenchTest, same_model: list[LlamaBenchTest]) -> str:
    differences = [
        f"{key.removeprefix('n_')} {value}"
        for key, value in test.record.items()
        if not key.startswith(_OUTCOMES) and any(t.record.get(key) != value for t in same_model)
    ]
    return _model(test) + (f" ({', '.join(differences)})" if differences else "")
