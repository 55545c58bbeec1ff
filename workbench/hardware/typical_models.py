"""Shapes of the dense models that people commonly run, for estimates without a download."""

from dataclasses import dataclass
from typing import Any

# Q4_K_M mixes blocks of 4.5 and 6.56 bits a weight.
_BYTES_PER_WEIGHT = 4.85 / 8


@dataclass(frozen=True)
class TypicalModel:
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
