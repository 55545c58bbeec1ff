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


def test_gemma_4_has_narrower_sliding_layers_and_shares_the_last():
    slides = [layer % 6 != 5 for layer in range(60)]
    shape = {"block_count": 60, "attention.head_count_kv": [16 if one else 4 for one in slides]}
    shape |= {"attention.sliding_window_pattern": slides, "attention.sliding_window": 1024}
    for part in ("key", "value"):
        shape |= {f"attention.{part}_length": 512, f"attention.{part}_length_swa": 256}
    metadata = {"general.architecture": "x"} | {f"x.{key}": value for key, value in shape.items()}
    sliding, full = 16 * 2 * 256 * 2, 4 * 2 * 512 * 2
    assert footprint.kv_bytes_per_token(metadata) == 50 * sliding + 10 * full
    assert footprint.saved_by_windows(metadata, 8192) == (8192 - 1536) * 50 * sliding
    sharing = metadata | {"x.attention.shared_kv_layers": 30}
    assert footprint.kv_bytes_per_token(sharing) == 25 * sliding + 5 * full
