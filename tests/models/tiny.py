"""Tiny random-weight GGUF models with a byte vocabulary, which load and run in milliseconds."""

import gguf
import numpy as np

END = 256
VOCAB_SIZE = 259
WIDTH, LAYERS = 64, 2
CHAT_TEMPLATE = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)


def byte_tokens():
    """Byte-level BPE's printable stand-in for each byte, in the order of the bytes."""
    printable = {*range(33, 127), *range(161, 173), *range(174, 256)}
    spare = iter(range(256, 512))
    return [chr(byte if byte in printable else next(spare)) for byte in range(256)]


def tiny_llama(path, *, seed=0, **metadata):
    """A transformer, which can roll back. `metadata` overrides whole-number keys, by suffix."""
    return _write(path, "llama", seed, [_attention, _feed_forward], metadata)


def in_ascii(path):
    """A random model whose answers are text, which is what a server is held to."""
    tensors = gguf.GGUFReader(tiny_llama(path), "r+").tensors
    (output,) = [one.data for one in tensors if one.name == "output.weight"]
    output[:32] = output[127:] = 0
    return path


def tiny_mamba(path, *, seed=0, **metadata):
    """A recurrent model: `llama_memory_seq_rm` refuses to roll it back."""
    return _write(path, "mamba", seed, [_state_space], metadata)


def tiny_jamba(path, *, seed=0, **metadata):
    """A hybrid, as Qwen3.5 is: one recurrent layer, then one of attention."""
    metadata = {"attention.head_count_kv": [0, 2], **metadata}
    return _write(path, "jamba", seed, [_mixed, _feed_forward], metadata)


def tiny_qwen35(path, *, seed=0, head="inside", **metadata):
    """A hybrid with an MTP head: "inside" it, "cut" out of it, or "alone", as an mtp-*.gguf is."""
    numbers = {"block_count": LAYERS + 1, "nextn_predict_layers": 1, "full_attention_interval": 2}
    numbers |= {"ssm.group_count": 2, "ssm.time_step_rank": 8, "rope.dimension_count": 16}
    numbers |= {"rope.dimension_sections": [3, 3, 2, 0]}
    layers = {"inside": range(LAYERS + 1), "cut": range(LAYERS), "alone": [LAYERS]}[head]
    return _write(path, "qwen35", seed, [_qwen35], numbers | metadata, layers)


def _qwen35(layer):
    inner, mixed = 2 * WIDTH, 2 * WIDTH + 2 * 2 * 16
    shapes = _feed_forward(layer)
    shapes["post_attention_norm.weight"] = shapes.pop("ffn_norm.weight")
    if layer == 0:
        shapes |= {"ssm_dt.bias": (8,), "ssm_a": (8,)}
        weights = {"attn_qkv": (mixed, WIDTH), "attn_gate": (inner, WIDTH), "ssm_norm": (16,)}
        weights |= {"ssm_conv1d": (mixed, 4), "ssm_out": (WIDTH, inner)}
        weights |= {"ssm_alpha": (8, WIDTH), "ssm_beta": (8, WIDTH)}
    else:
        shapes |= _attention(layer)
        weights = {"attn_q": (2 * WIDTH, WIDTH), "attn_q_norm": (16,), "attn_k_norm": (16,)}
    if layer == LAYERS:
        weights |= {"nextn.eh_proj": (WIDTH, 2 * WIDTH)}
        weights |= {"nextn.enorm": (WIDTH,), "nextn.hnorm": (WIDTH,)}
    return shapes | {f"{name}.weight": shape for name, shape in weights.items()}


def _attention(layer):
    square, half = (WIDTH, WIDTH), (WIDTH // 2, WIDTH)
    shapes = {"attn_q": square, "attn_k": half, "attn_v": half, "attn_output": square}
    return {f"{name}.weight": shape for name, shape in shapes.items()}


def _feed_forward(layer):
    wide, narrow = (2 * WIDTH, WIDTH), (WIDTH, 2 * WIDTH)
    shapes = {"ffn_norm": (WIDTH,), "ffn_gate": wide, "ffn_up": wide, "ffn_down": narrow}
    return {f"{name}.weight": shape for name, shape in shapes.items()}


def _state_space(layer):
    inner = 2 * WIDTH
    return {
        "ssm_in.weight": (2 * inner, WIDTH),
        "ssm_conv1d.weight": (inner, 4),
        "ssm_conv1d.bias": (inner,),
        "ssm_x.weight": (4 + 2 * 16, inner),
        "ssm_dt.weight": (inner, 4),
        "ssm_dt.bias": (inner,),
        "ssm_a": (inner, 16),
        "ssm_d": (inner,),
        "ssm_out.weight": (WIDTH, inner),
    }


def _mixed(layer):
    norms = {"ssm_dt_norm.weight": (4,), "ssm_b_norm.weight": (16,), "ssm_c_norm.weight": (16,)}
    return _attention(layer) if layer else _state_space(layer) | norms


def _write(path, architecture, seed, blocks, overrides, layers=None):
    writer = gguf.GGUFWriter(path, architecture)
    heads = 0 if architecture == "mamba" else 4
    numbers = {
        "context_length": 4096,
        "embedding_length": WIDTH,
        "block_count": LAYERS,
        "feed_forward_length": 2 * WIDTH if heads else 0,
        "attention.head_count": heads,
        "attention.head_count_kv": heads // 2,
    }
    if architecture != "llama":
        sizes = {"conv_kernel": 4, "inner_size": 2 * WIDTH, "state_size": 16, "time_step_rank": 4}
        numbers |= {f"ssm.{name}": size for name, size in sizes.items()}
    for key, value in (numbers | overrides).items():
        add = writer.add_array if isinstance(value, list) else writer.add_uint32
        add(f"{architecture}.{key}", value)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_file_type(gguf.LlamaFileType.ALL_F32)
    _write_vocabulary(writer)

    table = (VOCAB_SIZE, WIDTH)
    shapes = {"token_embd.weight": table, "output.weight": table, "output_norm.weight": (WIDTH,)}
    for layer in layers or range(overrides.get("block_count", LAYERS)):
        shapes[f"blk.{layer}.attn_norm.weight"] = (WIDTH,)
        for block in blocks:
            shapes |= {f"blk.{layer}.{name}": shape for name, shape in block(layer).items()}
    random = np.random.default_rng(seed)
    for name, shape in shapes.items():
        values = random.normal(0, shape[-1] ** -0.5, shape)
        if "norm" in name:
            values = np.ones(shape)
        elif name.endswith("ssm_a"):
            values = -np.abs(values)  # the state must decay, but slowly enough to matter
        elif name == "output.weight":
            values *= 4  # clear winners, so that rounding seldom changes the greedy choice
            values[END:] = 0  # and never a special token
        writer.add_tensor(name, values.astype(np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def _write_vocabulary(writer):
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("gpt-2")
    writer.add_token_list([*byte_tokens(), "<|im_end|>", "<|im_start|>", "ĠĠ"])
    writer.add_token_types([1] * 256 + [3, 3, 1])
    writer.add_token_merges(["Ġ Ġ"])  # llama.cpp wants at least one
    writer.add_bos_token_id(END + 1)
    writer.add_eos_token_id(END)
    writer.add_add_bos_token(False)
    writer.add_chat_template(CHAT_TEMPLATE)
