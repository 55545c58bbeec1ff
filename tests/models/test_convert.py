import json

import gguf
import numpy as np
import pytest

import workbench as wb
from tests.models import reference
from workbench.core.errors import InputError
from workbench.models import locate
from workbench.models.llama.session import LlamaSession

LLAMA3_ROPE = {
    "rope_type": "llama3",
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 32,
}


@pytest.mark.parametrize(
    "changes",
    [
        {"rope_scaling": LLAMA3_ROPE, "shards": 3},
        {"rope_scaling": {"rope_type": "linear", "factor": 4.0}, "head_dim": 32},
        {"tie_word_embeddings": True, "intermediate_size": 80},  # not whole Q8_0 blocks
    ],
    ids=["llama3 in shards", "linear with wide heads", "tied and ragged"],
)
def test_logits_match_a_plain_forward_pass(tmp_path, llama_cpp, changes):
    config, weights = reference.write_hub_model(tmp_path, **changes)
    ids = np.random.default_rng(0).integers(256, size=48)
    with LlamaSession(wb.model(tmp_path)).load(len(ids)) as session:
        converted = session.decode(ids, logits="all")

    def error(settings):
        expected = reference.logits(settings, weights.get, ids)
        return np.linalg.norm(converted - expected) / np.linalg.norm(expected)

    assert error(config) < 0.04
    # The test would notice rotary settings that were lost on the way.
    assert (
        error(config | {"rope_scaling": None, "rope_theta": 1e3 if "shards" in changes else 9})
        > 0.1
    )


def test_tensors_dequantise_to_the_originals(tmp_path):
    _, weights = reference.write_hub_model(tmp_path)
    tensors = {tensor.name: tensor for tensor in gguf.GGUFReader(wb.model(tmp_path).path).tensors}
    assert len(tensors) == len(weights)
    stored, original = (
        tensors["blk.1.ffn_down.weight"],
        weights["model.layers.1.mlp.down_proj.weight"],
    )
    assert stored.tensor_type == gguf.GGMLQuantizationType.Q8_0
    values = gguf.dequantize(stored.data, stored.tensor_type)
    assert np.abs(values - original).max() < np.abs(original).max() / 200
    assert np.array_equal(tensors["output_norm.weight"].data, weights["model.norm.weight"])


def test_the_vocabulary_is_the_tokenizers(tmp_path):
    reference.write_hub_model(tmp_path)
    model, text = wb.model(tmp_path), "naïve   text<|im_end|>"
    original = wb.tokenizer(tmp_path / "tokenizer.json")
    assert model.tokenizer.fingerprint == original.fingerprint
    assert model.prompt_tokens(text).tolist() == original.encode(text).tolist()
    assert (model.vocab_size, model.end_tokens) == (288, {257})


def test_a_sentencepiece_vocabulary_merges_in_rank_order(tmp_path, llama_cpp):
    pieces = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256))]
    pieces += ["▁", "a", "b", "c", "ab", "bc", "▁a"]
    tokenizer = {
        "added_tokens": [{"id": i, "content": pieces[i], "special": True} for i in range(3)],
        "pre_tokenizer": {"type": "Metaspace", "prepend_scheme": "first"},
        "post_processor": {"single": [{"SpecialToken": {"id": "<s>"}}, {"Sequence": {"id": "A"}}]},
        "model": {
            "byte_fallback": True,
            "unk_token": "<unk>",
            "vocab": {text: index for index, text in enumerate(pieces)},
            "merges": ["b c", "a b", "▁ a"],
        },
    }
    reference.write_hub_model(tmp_path, tokenizer=tokenizer, bos_token_id=1, eos_token_id=2)
    model = wb.model(tmp_path)
    expected = [pieces.index(piece) for piece in ["<s>", "▁a", "bc", "<0x21>"]]
    engine = llama_cpp.Llama(str(model.path), vocab_only=True, verbose=False)
    assert engine.tokenize(b"abc!") == expected
    assert model.prompt_tokens("abc!").tolist() == expected
    assert model.prompt_tokens("<s>").tolist() == [1]  # not twice


def test_a_changed_folder_is_converted_again(tmp_path):
    reference.write_hub_model(tmp_path)
    first = wb.model(tmp_path)
    assert wb.model(str(tmp_path)).path == first.path
    reference.write_hub_model(tmp_path, rope_theta=5.0)
    assert wb.model(tmp_path).metadata["llama.rope.freq_base"] == 5.0


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"model_type": "gpt2"}, "gpt2 architecture"),
        ({"rope_scaling": {"rope_type": "yarn"}}, "yarn RoPE"),
        ({"num_attention_heads": None}, "not those of a Llama model"),
        ({"tokenizer": reference.byte_level_tokenizer() | {"pre_tokenizer": None}}, "splits text"),
    ],
)
def test_what_would_convert_wrongly_is_refused(tmp_path, changes, complaint):
    reference.write_hub_model(tmp_path, **changes)
    with pytest.raises(InputError, match=complaint):
        locate.gguf_model(tmp_path)


@pytest.mark.parametrize("keep", [0, 5, 100, -1])
def test_cut_off_weights_are_refused(tmp_path, keep):
    reference.write_hub_model(tmp_path)
    file = tmp_path / "model.safetensors"
    file.write_bytes(file.read_bytes()[:keep])
    with pytest.raises(InputError, match="not a whole safetensors file"):
        locate.gguf_model(tmp_path)


def test_a_shard_outside_the_model_is_not_read(tmp_path):
    reference.write_hub_model(tmp_path / "other")
    reference.write_hub_model(tmp_path / "model", shards=2)
    index = {"weight_map": {"x": "../other/model.safetensors"}}
    (tmp_path / "model/model.safetensors.index.json").write_text(json.dumps(index))
    with pytest.raises(InputError, match="names a file outside its folder"):
        locate.gguf_model(tmp_path / "model")
