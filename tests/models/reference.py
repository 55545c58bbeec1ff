"""Llama's forward pass in numpy, on weights as the hub lays them out, and a maker of such files."""

import json
import math

import numpy as np

from tests.models.tiny import CHAT_TEMPLATE, byte_tokens


def rotary_frequencies(config, size):
    frequencies = config["rope_theta"] ** -(np.arange(0, size, 2) / size)
    scaling = config.get("rope_scaling")
    if not scaling:
        return frequencies
    if scaling["rope_type"] == "linear":
        return frequencies / scaling["factor"]
    low, high = scaling["low_freq_factor"], scaling["high_freq_factor"]
    trained, stretched = scaling["original_max_position_embeddings"], []
    for frequency in frequencies:
        wavelength = 2 * math.pi / frequency
        share = min(max((trained / wavelength - low) / (high - low), 0), 1)
        stretched.append((1 - share) * frequency / scaling["factor"] + share * frequency)
    return np.array(stretched)


def logits(config, weight, ids):
    """`weight(name)` gives a tensor. Returns a row for each of `ids`."""
    heads, kv_heads = config["num_attention_heads"], config["num_key_value_heads"]
    size = config.get("head_dim") or config["hidden_size"] // heads
    angles = np.outer(np.arange(len(ids)), np.tile(rotary_frequencies(config, size), 2))
    future = np.triu(np.full((len(ids), len(ids)), -np.inf), 1)

    def normed(x, name):
        scale = np.sqrt((x * x).mean(-1, keepdims=True) + config["rms_norm_eps"])
        return x / scale * weight(f"{name}.weight")

    def project(x, name):
        return x.astype(np.float32) @ weight(f"{name}.weight").T

    def split(x):
        by_head = x.reshape(len(ids), -1, size).transpose(1, 0, 2)
        return np.repeat(by_head, heads // len(by_head), axis=0)

    def rotated(x):
        first, second = np.split(x, 2, axis=-1)
        return x * np.cos(angles) + np.concatenate([-second, first], -1) * np.sin(angles)

    assert heads % kv_heads == 0
    x = weight("model.embed_tokens.weight")[ids]
    for layer in (f"model.layers.{index}" for index in range(config["num_hidden_layers"])):
        h = normed(x, f"{layer}.input_layernorm")
        q, k, v = (split(project(h, f"{layer}.self_attn.{part}_proj")) for part in "qkv")
        scores = rotated(q) @ rotated(k).transpose(0, 2, 1) / math.sqrt(size) + future
        shares = np.exp(scores - scores.max(-1, keepdims=True))
        mixed = (shares / shares.sum(-1, keepdims=True) @ v).transpose(1, 0, 2)
        x = x + project(mixed.reshape(len(ids), -1), f"{layer}.self_attn.o_proj")
        h = normed(x, f"{layer}.post_attention_layernorm")
        gate, up = project(h, f"{layer}.mlp.gate_proj"), project(h, f"{layer}.mlp.up_proj")
        x = x + project(gate * (1 + np.tanh(gate / 2)) / 2 * up, f"{layer}.mlp.down_proj")
    head = "model.embed_tokens" if config["tie_word_embeddings"] else "lm_head"
    return project(normed(x, "model.norm"), head)


def write_safetensors(path, tensors):
    """As bfloat16, which the values must already be."""
    header, data = {"__metadata__": {"format": "pt"}}, b""
    for name, values in tensors.items():
        raw = values.astype("<f4").view("<u2").ravel()[1::2].tobytes()
        span = [len(data), len(data) + len(raw)]
        header[name] = {"dtype": "BF16", "shape": values.shape, "data_offsets": span}
        data += raw
    text = json.dumps(header).encode()
    path.write_bytes(len(text).to_bytes(8, "little") + text + data)


def byte_level_tokenizer():
    vocabulary = {text: index for index, text in enumerate([*byte_tokens(), "ĠĠ"])}
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    step = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": True}
    return {
        "version": "1.0",
        "added_tokens": [{"id": 257, "content": "<|im_end|>", "special": True, **flags}],
        "pre_tokenizer": step,
        "decoder": step,
        "model": {"type": "BPE", "vocab": vocabulary, "merges": [["Ġ", "Ġ"]]},
    }


def write_hub_model(folder, *, shards=1, tokenizer=None, **changes):
    """Returns the config and the weights."""
    config = {
        "model_type": "llama",
        "vocab_size": 288,
        "hidden_size": 64,
        "intermediate_size": 96,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "max_position_embeddings": 256,
        "rms_norm_eps": 1e-5,
        "rope_theta": 1000.0,
        "tie_word_embeddings": False,
    } | changes
    size, wide = config.get("head_dim", 16), config["intermediate_size"]
    shapes = {"model.embed_tokens": (config["vocab_size"], 64), "model.norm": (64,)}
    if not config["tie_word_embeddings"]:
        shapes["lm_head"] = (config["vocab_size"], 64)
    block = {
        "input_layernorm": (64,),
        "post_attention_layernorm": (64,),
        "self_attn.q_proj": (4 * size, 64),
        "self_attn.k_proj": (2 * size, 64),
        "self_attn.v_proj": (2 * size, 64),
        "self_attn.o_proj": (64, 4 * size),
        "mlp.gate_proj": (wide, 64),
        "mlp.up_proj": (wide, 64),
        "mlp.down_proj": (64, wide),
    }
    shapes |= {f"model.layers.{i}.{name}": shape for i in range(2) for name, shape in block.items()}
    random, weights = np.random.default_rng(1), {}
    for name, shape in shapes.items():
        values = random.normal(len(shape) == 1, shape[-1] ** -0.5, shape).astype(np.float32)
        weights[f"{name}.weight"] = (values.view(np.uint32) & 0xFFFF0000).view(np.float32)

    folder.mkdir(exist_ok=True)
    documents = {
        "config": config,
        "tokenizer": tokenizer or byte_level_tokenizer(),
        "tokenizer_config": {"eos_token": "<|im_end|>", "chat_template": CHAT_TEMPLATE},
    }
    files = {name: f"model-{index % shards}.safetensors" for index, name in enumerate(weights)}
    if shards == 1:
        files = dict.fromkeys(weights, "model.safetensors")
    else:
        documents["model.safetensors.index"] = {"weight_map": files}
    for file in set(files.values()):
        write_safetensors(folder / file, {n: w for n, w in weights.items() if files[n] == file})
    for name, document in documents.items():
        (folder / f"{name}.json").write_text(json.dumps(document))
    return config, weights
