"""Measured passes of each size, against the limits that memory and arithmetic set the CPU."""

import math
from dataclasses import dataclass

import polars as pl
from gguf import GGML_QUANT_SIZES, GGMLQuantizationType

from workbench.core.errors import UnavailableError
from workbench.core.host.processor import processor
from workbench.core.provenance import origin_of
from workbench.core.statistics import medians
from workbench.hardware import verdicts
from workbench.hardware.bandwidth import best_bandwidth
from workbench.hardware.surveyor import PartResult, Row, Surveyor
from workbench.models.footprint import Shape
from workbench.models.model import Model
from workbench.text.gguf_metadata import read_tensors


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
    shape = Shape(model.metadata)
    active = shape["expert_used_count"] / shape["expert_count"] if shape["expert_count"] else 1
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


def roofline_part(surveyor: Surveyor) -> PartResult:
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
        return [row | origin_of(session)]

    sizes = surveyor.within_context([4**n for n in range(5) if 4**n <= max(surveyor.sizes.batches)])
    costs = {size: pass_cost(surveyor.model, size) for size in sizes}
    tokens, gb_s = surveyor.sizes.tokens, best_bandwidth(surveyor.table("bandwidth"))[0]
    # The bandwidth is the CPU's, so the passes must be too.
    with surveyor.session(ctx=max(*sizes, tokens), gpu_layers=0) as session:
        session.generation_ms(2)
        frame = pl.DataFrame(surveyor.measure("Roofline", sizes, sample))
    # No datasheet covers a mix of 8-bit and float kernels, so the roof is the best rate seen.
    peak = max(medians(frame, ["batch"])["gflops"])
    frame = frame.with_columns(bandwidth_gb_s=gb_s, peak_gflops=peak)
    return PartResult(verdicts.roofline(frame, processor().cache_bytes), {"roofline": frame})
