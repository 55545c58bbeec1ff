"""Tiny random-weight models for MLX, one for each kind of cache."""

import json

import pytest
import tokenizers

SHAPE = {"hidden_size": 64, "intermediate_size": 64, "num_hidden_layers": 2, "vocab_size": 257}
SHAPE |= {"num_attention_heads": 2, "num_key_value_heads": 1, "rms_norm_eps": 1e-5}
SHAPE |= {"max_position_embeddings": 2048, "eos_token_id": 256, "tie_word_embeddings": False}
KINDS = {
    "llama": {},
    "gemma3_text": {"head_dim": 32, "sliding_window": 8, "sliding_window_pattern": 2},
    "mamba": {"state_size": 4, "conv_kernel": 4, "time_step_rank": 4}
    | {"use_bias": False, "use_conv_bias": True},
    "mixtral": {"num_local_experts": 4, "num_experts_per_tok": 2},
}


def write_model(folder, kind="llama", quantised=False):
    import mlx.core as mx
    from mlx import nn

    config = SHAPE | KINDS[kind] | {"model_type": kind}
    module = pytest.importorskip(f"mlx_lm.models.{kind}")
    mx.random.seed(0)
    network = module.Model(module.ModelArgs.from_dict(config))
    if quantised:
        config["quantization"] = {"group_size": 32, "bits": 4}
        nn.quantize(network, **config["quantization"])
    folder.mkdir(parents=True)
    network.save_weights(str(folder / "model.safetensors"))
    (folder / "config.json").write_text(json.dumps(config))
    as_bytes = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    ids = {letter: at for at, letter in enumerate(sorted(as_bytes.alphabet()))}
    words = tokenizers.Tokenizer(tokenizers.models.BPE(ids, []))
    words.pre_tokenizer, words.decoder = as_bytes, tokenizers.decoders.ByteLevel()
    words.add_special_tokens(["<end>"])
    words.save(str(folder / "tokenizer.json"))
    template = "{% for m in messages %}{{ m.content }}{% endfor %}"
    text = {"eos_token": "<end>", "chat_template": template, "tokenizer_class": "TokenizersBackend"}
    (folder / "tokenizer_config.json").write_text(json.dumps(text))
    return folder
