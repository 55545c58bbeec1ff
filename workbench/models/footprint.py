"""The memory that a model takes, worked out from its GGUF metadata."""

import itertools
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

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


class _Layer(NamedTuple):
    bytes_per_token: int  # of keys and values
    slides: bool
    is_recurrent: bool


def _by_layer(metadata: Metadata, key: str) -> list[int] | None:
    value = metadata.get(f"{metadata.get('general.architecture')}.{key}")
    is_numbers = isinstance(value, list) and all(isinstance(item, int) for item in value)
    return value if is_numbers else None


def _layers(metadata: Metadata) -> Iterator[_Layer]:
    size, listed = partial(shape, metadata), partial(_by_layer, metadata)
    count = min(size("block_count") - size("nextn_predict_layers"), 9999)
    heads_key = "attention.head_count_kv"
    heads_key = heads_key if size(heads_key) else "attention.head_count"
    interval = size("full_attention_interval") or 1
    usual = _FULL_LAYER_EVERY.get(str(metadata.get("general.architecture")), 1)
    period = size("attention.sliding_window_pattern") or usual
    columns = zip(
        range(count),
        listed(heads_key) or itertools.repeat(size(heads_key)),
        listed("attention.recurrent_layers") or _all_but_every(interval),
        listed("attention.sliding_window_pattern") or _all_but_every(period),
        strict=False,
    )
    head = size("embedding_length") // (size("attention.head_count") or 1)
    for layer, heads, is_recurrent, slides in columns:
        key, value = (
            (slides and size(f"attention.{part}_length_swa"))
            or size(f"attention.{part}_length")
            or head
            for part in ("key", "value")
        )
        # Latent attention keeps one vector that serves as both.
        width = key if size("attention.key_length_mla") else key + value
        # The last layers of some models read the cache of an earlier one.
        keeps = not is_recurrent and layer < count - size("attention.shared_kv_layers")
        kept = heads * width * _F16_BYTES if keeps else 0
        yield _Layer(kept, bool(slides), bool(is_recurrent) or not heads)


def _all_but_every(period: int) -> Iterator[bool]:
    return (layer % period != 0 for layer in itertools.count(1))


def kv_bytes_per_token(metadata: Metadata) -> int:
    """At llama.cpp's default of 16 bits, with sliding-window layers at full length."""
    return sum(layer.bytes_per_token for layer in _layers(metadata))


def saved_by_windows(metadata: Metadata, ctx: int, batch: int = 512) -> int:
    """Of `kv_bytes`: llama-server keeps only a window and a batch in sliding-window layers.

    Our own sessions keep them whole, so that they can go back any distance.
    """
    if not (window := shape(metadata, "attention.sliding_window")):
        return 0
    spared = max(0, _padded(ctx) - _padded(window + batch))
    return spared * sum(layer.bytes_per_token for layer in _layers(metadata) if layer.slides)


def _padded(tokens: int) -> int:
    return -(-tokens // _CONTEXT_STEP) * _CONTEXT_STEP


def state_bytes(metadata: Metadata) -> int:
    """The fixed state of any state-space layers, for one sequence."""
    size = partial(shape, metadata)
    inner, state = size("ssm.inner_size"), size("ssm.state_size")
    window = max(size("ssm.conv_kernel") - 1, 0) * (inner + 2 * size("ssm.group_count") * state)
    layers = sum(layer.is_recurrent for layer in _layers(metadata))
    return layers * (inner * state + window) * _F32_BYTES


def kv_bytes(metadata: Metadata, ctx: int) -> int:
    """The KV cache for `ctx` tokens, with that state."""
    return _padded(ctx) * kv_bytes_per_token(metadata) + state_bytes(metadata)


def working_bytes(metadata: Metadata, ctx: int, batch: int = 512) -> int:
    """The activations and attention mask of one batch, and the tokenizer's tables."""
    size = partial(shape, metadata)
    per_token = 3 * size("feed_forward_length") + 4 * size("embedding_length") + ctx
    tables = vocabulary_size(metadata) * _BYTES_PER_VOCABULARY_ENTRY
    return min(batch, ctx) * per_token * _F32_BYTES + tables
