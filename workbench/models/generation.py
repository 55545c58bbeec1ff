"""What one generated token costs on this machine, without speculation."""

import polars as pl

from workbench.core.checks import whole_number
from workbench.core.host.conditions import measuring
from workbench.core.progress import progress
from workbench.core.provenance import MEASURED
from workbench.core.settings import defaults
from workbench.models.engine import ModelSource
from workbench.models.engines import engine_for

GENERATION_SCHEMA = pl.Schema(
    {
        "model": pl.String,
        "repeat": pl.Int64,
        "depth": pl.Int64,
        "tokens": pl.Int64,
        "ms_per_token": pl.Float64,
        "tokens_per_s": pl.Float64,
        "source": pl.String,
        "device": pl.String,
        "engine": pl.String,
    }
)
_WARM_UP_TOKENS = 4


def time_generation(
    model: ModelSource = None,
    *,
    repeats: int | None = None,
    tokens: int | None = None,
    depth: int | None = None,
    threads: int | None = None,
    gpu_layers: int | None = None,
    engine: str | None = None,
) -> pl.DataFrame:
    """Times greedy generation of `tokens` (64) after `depth` (512) others, a row per repeat (5).

    Loading, the prompt and a warm-up are not timed; picking each token is. `engine` is
    "llama-cpp", "mlx" or "llama-server", which is timed by its own clock.
    """
    runs, length, usual_depth = defaults().generation
    repeats = whole_number("repeats", runs if repeats is None else repeats, 1, 1000)
    tokens = whole_number("tokens", length if tokens is None else tokens, 1, 2**20)
    runner = engine_for(model, threads, gpu_layers, engine)
    chosen = runner.model
    if depth is None:
        depth = min(usual_depth, (chosen.context_length or 2**20) // 2)
    depth = whole_number("depth", depth, 0, 2**23)
    rows = []
    with (
        measuring(),
        progress(f"Timing {chosen.name}", repeats + 1) as bar,
        runner.load(depth + tokens) as loaded,
    ):
        loaded.fill_to(depth)
        loaded.generation_ms(min(tokens, _WARM_UP_TOKENS))
        for repeat in range(repeats):
            bar.advance()
            ms = loaded.generation_ms(tokens)
            origin = MEASURED.source, loaded.device, loaded.engine
            rows.append((chosen.name, repeat, depth, tokens, ms, 1000 / ms, *origin))
    return pl.DataFrame(rows, schema=GENERATION_SCHEMA, orient="row")
