import pytest

from workbench.models import footprint


@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        ({"attention.head_count_kv": 8}, 128 * 1024),  # Llama 3 8B
        ({}, 512 * 1024),  # Llama 2 7B, where every head has keys of its own
        ({"attention.head_count_kv": [8, 0] * 16}, 64 * 1024),
        ({"attention.head_count_kv": 8, "full_attention_interval": 4}, 32 * 1024),
        ({"attention.head_count_kv": 8, "attention.key_length": 256}, 192 * 1024),
    ],
)
def test_kv_bytes_follow_the_metadata(shape, expected):
    shape = {"block_count": 32, "embedding_length": 4096, "attention.head_count": 32} | shape
    metadata = {"general.architecture": "x"} | {f"x.{key}": value for key, value in shape.items()}
    assert footprint.kv_bytes_per_token(metadata) == expected
