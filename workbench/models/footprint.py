"""The memory that a model takes, worked out from its GGUF metadata."""

from collections.abc import Mapping
from functools import partial
from typing import Any

Metadata = Mapping[str, Any]

_F16_BYTES, _F32_BYTES = 2, 4
# llama.cpp rounds a context up to this many tokens.
_CONTEXT_STEP = 256
# Its hash maps of tokens and merges, from the resident size of a loaded BPE vocabulary.
_BYTES_PER_VOCABULARY_ENTRY = 350
# llama.cpp's own patterns, for files that name none.
_FULL_LAYER_EVERY = {"gemma2": 2, "gemma3": 6, "gemma3n": 5, "gpt-oss": 2, "cohere2": 4}


def shape(metadata: Metadata, key: str) -> int:
    """A setting under the architecture's own prefix: 0 if absent, the largest if by layer."""
    value = metadata.get(f"{metadata.get('general.architecture')}.{key}")
    values = value if isinstance(value, list) else [value]
    return max((item for item in values if isinstance(item, int)), default=0)


def vocabulary_size(metadata: Metadata) -> int:
    tokens = metadata.get("tokenizer.ggml.tokens")
    return len(tokens) if isinstance(tokens, list) else shape(metadata, "vocab_size")


def _kv_heads(metadata: Metadata) -> list[int]:
    """For each layer; 0 for a recurrent one."""
    key = "attention.head_count_kv"
    key = key if shape(metadata, key) else "attention.head_count"
    heads = metadata.get(f"{metadata.get('general.architecture')}.{key}")
    if not isinstance(heads, list):
        heads = [shape(metadata, key)] * min(shape(metadata, "block_count"), 9999)
    interval = shape(metadata, "full_attention_interval") or 1
    return [count if (layer + 1) % interval == 0 else 0 for layer, count in enumerate(heads)]


def kv_bytes_per_token(metadata: Metadata) -> int:
    """At llama.cpp's default of 16 bits, with sliding-window layers at full length."""
    size = partial(shape, metadata)
    head = size("embedding_length") // (size("attention.head_count") or 1)
    key = size("attention.key_length") or head
    # Latent attention keeps one vector that serves as both.
    value = 0 if size("attention.key_length_mla") else size("attention.value_length") or head
    return sum(_kv_heads(metadata)) * (key + value) * _F16_BYTES


def saved_by_windows(metadata: Metadata, ctx: int, batch: int = 512) -> int:
    """Of `kv_bytes`: llama-server keeps only a window and a batch in sliding-window layers.

    Our own sessions keep them whole, so that they can go back any distance.
    """
    architecture = metadata.get("general.architecture")
    heads, window = _kv_heads(metadata), shape(metadata, "attention.sliding_window")
    key = f"{architecture}.attention.sliding_window_pattern"
    sliding = metadata.get(key, _FULL_LAYER_EVERY.get(str(architecture), 1))
    if not isinstance(sliding, list):
        sliding = [not sliding or (layer + 1) % sliding for layer in range(len(heads))]
    if not window or not sum(heads):
        return 0
    windowed = sum(count for count, slides in zip(heads, sliding, strict=False) if slides)
    spared = max(0, _padded(ctx) - _padded(window + batch))
    return spared * kv_bytes_per_token(metadata) * windowed // sum(heads)


def _padded(tokens: int) -> int:
    return -(-tokens // _CONTEXT_STEP) * _CONTEXT_STEP


def kv_bytes(metadata: Metadata, ctx: int) -> int:
    """The KV cache for `ctx` tokens, plus the fixed state of any state-space layers."""
    size = partial(shape, metadata)
    inner, state = size("ssm.inner_size"), size("ssm.state_size")
    window = max(size("ssm.conv_kernel") - 1, 0) * (inner + 2 * size("ssm.group_count") * state)
    recurrent = _kv_heads(metadata).count(0) * (inner * state + window) * _F32_BYTES
    return _padded(ctx) * kv_bytes_per_token(metadata) + recurrent


def working_bytes(metadata: Metadata, ctx: int, batch: int = 512) -> int:
    """The activations and attention mask of one batch, and the tokenizer's tables."""
    size = partial(shape, metadata)
    per_token = 3 * size("feed_forward_length") + 4 * size("embedding_length") + ctx
    tables = vocabulary_size(metadata) * _BYTES_PER_VOCABULARY_ENTRY
    return min(batch, ctx) * per_token * _F32_BYTES + tables
