"""The generation cost of larger models, estimated from memory bandwidth."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any

import polars as pl

from workbench.core.checks import whole_number
from workbench.core.errors import InputError
from workbench.core.formats import counted, number
from workbench.core.provenance import Provenance
from workbench.hardware.bandwidth import best_bandwidth, device_bandwidth, measure_bandwidth
from workbench.hardware.surveyor import PartResult, Row, Surveyor, SurveySizes
from workbench.models import footprint
from workbench.models.session import CPU

# Q4_K_M mixes blocks of 4.5 and 6.56 bits a weight.
_BYTES_PER_WEIGHT = 4.85 / 8


@dataclass(frozen=True)
class TypicalModel:
    """The shape of a dense model that people commonly run, for estimates without a download."""

    name: str
    layers: int
    width: int
    feed_forward: int
    heads: int
    vocabulary: int
    tied: bool = False  # the embedding table is also the output layer
    kv_heads: int = 8

    @property
    def parameters(self) -> int:
        attention = 2 * self.width * (self.width + self.width // self.heads * self.kv_heads)
        layer = attention + 3 * self.width * self.feed_forward
        return self.layers * layer + self.vocabulary * self.width * (1 if self.tied else 2)

    @property
    def size_bytes(self) -> int:
        return round(self.parameters * _BYTES_PER_WEIGHT)

    @property
    def read_bytes(self) -> int:
        """For one token, which needs a single row of an embedding table."""
        unread = 0 if self.tied else self.vocabulary * self.width
        return round((self.parameters - unread) * _BYTES_PER_WEIGHT)

    @property
    def metadata(self) -> dict[str, Any]:
        return {
            "general.architecture": "llama",
            "llama.block_count": self.layers,
            "llama.embedding_length": self.width,
            "llama.feed_forward_length": self.feed_forward,
            "llama.attention.head_count": self.heads,
            "llama.attention.head_count_kv": self.kv_heads,
            "llama.vocab_size": self.vocabulary,
        }


SEVEN_B = TypicalModel("7B Q4_K_M", 32, 4096, 14336, 32, 32768)  # Mistral
TYPICAL_MODELS = [
    TypicalModel("1B Q4_K_M", 16, 2048, 8192, 32, 128256, tied=True),  # Llama 3.2
    TypicalModel("3B Q4_K_M", 28, 3072, 8192, 24, 128256, tied=True),  # Llama 3.2
    SEVEN_B,
    TypicalModel("14B Q4_K_M", 48, 5120, 13824, 40, 152064),  # Qwen2.5
    TypicalModel("32B Q4_K_M", 64, 5120, 27648, 40, 152064),  # Qwen2.5
    TypicalModel("70B Q4_K_M", 80, 8192, 28672, 64, 128256),  # Llama 3
]


def project_generation(*, bandwidth_gb_s: float | None = None, depth: int = 512) -> pl.DataFrame:
    """The most tokens a second that bandwidth allows dense Q4_K_M models of 1B to 70B.

    A row per model, shaped like `time_generation`'s, so one of them can go to `amdahl`. It needs
    no model. Without `bandwidth_gb_s` it is measured: the GPU's if the engine has one, else the
    CPU's.
    """
    depth = whole_number("depth", depth, 0, 2**23)
    if bandwidth_gb_s is None:
        surveyor = Surveyor(SurveySizes.chosen(short=True))
        return _projected(*device_bandwidth(measure_bandwidth(surveyor)), depth)
    if not isinstance(bandwidth_gb_s, Real) or not 0 < bandwidth_gb_s < math.inf:
        raise InputError(f"bandwidth_gb_s must be a positive number, not {bandwidth_gb_s!r}.")
    return _projected(float(bandwidth_gb_s), None, depth)


def _projected(gb_s: float, device: str | None, depth: int = 512) -> pl.DataFrame:
    origin = f"measured on {device}" if device else "as given"
    provenance = Provenance("estimated", f"the ceiling at {gb_s:.1f} GB/s, {origin}", device=device)
    rows = []
    for model in TYPICAL_MODELS:
        read = model.read_bytes + depth * footprint.kv_bytes_per_token(model.metadata)
        rows.append(
            {
                "model": model.name,
                "repeat": 0,
                "depth": depth,
                "tokens": 1,
                "ms_per_token": read / gb_s / 1e6,
                "tokens_per_s": gb_s * 1e9 / read,
                "parameters_b": model.parameters / 1e9,
                "weights_gb": model.size_bytes / 1e9,
                "bandwidth_gb_s": gb_s,
            }
        )
    return provenance.stamp(pl.DataFrame(rows))


def seven_b(gb_s: float) -> Row:
    return _projected(gb_s, None).row(by_predicate=pl.col("model") == SEVEN_B.name, named=True)


def bandwidth(surveyor: Surveyor) -> PartResult:
    frame = measure_bandwidth(surveyor)
    projections = _projected(*device_bandwidth(frame))
    tables = {"bandwidth": frame, "projections": projections}
    return PartResult(bandwidth_verdict(frame, projections), tables)


def bandwidth_verdict(frame: pl.DataFrame, projections: pl.DataFrame) -> str:
    gb_s, count = best_bandwidth(frame)
    speed = projections.filter(model=SEVEN_B.name)["tokens_per_s"].item()
    device_gb_s, device = device_bandwidth(frame)
    gpu = "" if device == CPU else f"{device} reads it at up to {number(device_gb_s)} GB/s. "
    return (
        f"The CPU reads memory at up to {number(gb_s)} GB/s, with {counted(count, 'thread')}. "
        f"{gpu}That allows a {SEVEN_B.name} model at most {number(speed, 2)} tokens a second "
        f"on {device} (estimated)."
    )
