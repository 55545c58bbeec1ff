"""Measured passes of each size, against the limits that memory and arithmetic set the CPU."""

import math
from dataclasses import dataclass

import polars as pl
from gguf import GGML_QUANT_SIZES, GGMLQuantizationType

from workbench.core.errors import UnavailableError
from workbench.core.formats import number, percent
from workbench.core.host.processor import processor
from workbench.core.statistics import estimate, medians, take_turns
from workbench.hardware.bandwidth import best_bandwidth
from workbench.hardware.surveyor import PartResult, Row, Surveyor
from workbench.models.model import Model
from workbench.text.gguf_metadata import read_tensors

# A pass may seem to beat its ceiling by this much through noise alone.
_CEILING_SLACK = 0.05
# A pass is bound by memory if it gets at least this share of the bandwidth.
MEMORY_BOUND = 0.5
_GENERATION_BOUND = {
    "above": "it is bound by memory",
    "below": "it is bound more by compute and by overhead than by memory",
    "cannot tell": "these runs cannot tell whether memory or compute binds it more",
}


@dataclass(frozen=True)
class PassCost:
    read_bytes: float
    flops: float
    parameters: int


def pass_cost(model: Model, batch: int = 1) -> PassCost:
    """For `batch` tokens near the start of a context, with logits for the last one alone."""
    tensors = [tensor for file in model.files for tensor in read_tensors(file)]
    tied = all(tensor.name != "output.weight" for tensor in tensors)
    output_layer = "token_embd.weight" if tied else "output.weight"
    experts = model.shape("expert_count")
    active = model.shape("expert_used_count") / experts if experts else 1
    read = flops = 0.0
    for tensor in tensors:
        if tensor.ggml_type not in GGML_QUANT_SIZES:
            raise UnavailableError(f"{model.name} has a new tensor type; upgrade the gguf package.")
        block, block_bytes = GGML_QUANT_SIZES[GGMLQuantizationType(tensor.ggml_type)]
        weights = math.prod(tensor.shape)
        if tensor.name == output_layer:
            touched, uses = 1.0, 1.0
        elif "token_embd" in tensor.name:  # a table, of which a token reads one row
            continue
        elif "_exps" in tensor.name:
            touched, uses = 1 - (1 - active) ** batch, batch * active
        else:
            touched, uses = 1.0, batch
        read += touched * weights / block * block_bytes
        flops += 2 * uses * weights
    return PassCost(read, flops, sum(math.prod(tensor.shape) for tensor in tensors))


def roofline(surveyor: Surveyor) -> PartResult:
    def sample(size: int) -> list[Row]:
        cost = costs[size]
        ms = session.generation_ms(tokens) if size == 1 else session.prompt_ms(size)
        row = {
            "model": surveyor.model.name,
            "phase": "generation" if size == 1 else "prompt",
            "batch": size,
            "flops_per_byte": cost.flops / cost.read_bytes,
            "gflops": cost.flops / (ms * size) / 1e6,
            "tokens_per_s": 1000 / ms,
            "read_mb": cost.read_bytes / 1e6,
            "ceiling_tokens_per_s": size * gb_s * 1e9 / cost.read_bytes,
        }
        return [row]

    sizes = surveyor.within_context([4**n for n in range(5) if 4**n <= max(surveyor.sizes.batches)])
    costs = {size: pass_cost(surveyor.model, size) for size in sizes}
    tokens, gb_s = surveyor.sizes.tokens, best_bandwidth(surveyor.table("bandwidth"))[0]
    # The bandwidth is the CPU's, so the passes must be too.
    with surveyor.session(gpu_layers=0).load(max(*sizes, tokens)) as session:
        session.generation_ms(2)
        frame = pl.DataFrame(take_turns("Roofline", sizes, surveyor.sizes.repeats, sample))
    # No datasheet covers a mix of 8-bit and float kernels, so the roof is the best rate seen.
    peak = max(medians(frame, ["batch"])["gflops"])
    frame = session.provenance.stamp(frame.with_columns(bandwidth_gb_s=gb_s, peak_gflops=peak))
    return PartResult(roofline_verdict(frame, processor().cache_bytes), {"roofline": frame})


def roofline_verdict(frame: pl.DataFrame, cache_bytes: int | None) -> str:
    columns = "batch", "tokens_per_s", "ceiling_tokens_per_s", "read_mb"
    passes = medians(frame, ["batch"]).sort("batch").select(columns).rows()
    single, speed, ceiling, read_mb = passes[0]
    batch, prompt_speed, prompt_ceiling, _ = passes[-1]
    if cache_bytes and read_mb * 1e6 <= cache_bytes:
        bound = (
            f"its weights fit the {number(cache_bytes / 1e6)} MB CPU cache, so memory is no limit"
        )
    elif speed > ceiling * (1 + _CEILING_SLACK):
        bound = "it beats the ceiling, so part of it stays in the CPU cache or the probe ran slow"
    else:
        speeds = estimate(frame.filter(batch=single)["tokens_per_s"])
        bound = _GENERATION_BOUND[speeds.side_of(ceiling * MEMORY_BOUND)]
    share = prompt_speed / prompt_ceiling
    return (
        f"Generation reads {number(read_mb)} MB a token and reaches {number(speed)} of the "
        f"{number(ceiling)} tokens a second that bandwidth allows: {bound}. A prompt in batches of "
        f"{batch} uses {percent(share)} of the bandwidth, and is bound by "
        f"{'memory' if share >= MEMORY_BOUND else 'compute'}."
    )
