"""Writes a Llama-architecture model from the hub as a GGUF file, one tensor at a time."""

import math
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from gguf.utility import LocalTensor, SafetensorsLocal
from numpy.typing import NDArray

from workbench.core.errors import InputError, UnavailableError
from workbench.core.progress import progress
from workbench.models.convert_vocabulary import USE_A_GGUF, write_vocabulary
from workbench.models.model import indexed_weights, read_json

_BYTES_A_WEIGHT = {"F32": 4, "F16": 2, "BF16": 2}


def convert(
    name: str, folder: Path, output: Path, fetch_weights: Callable[[], object] = lambda: None
) -> None:
    """Writes the model `name`, whose files are in `folder`, to `output` as Q8_0."""
    config = read_json(folder / "config.json")
    if config.get("model_type") not in ("llama", "mistral"):
        raise InputError(
            f"{name} is of the {config.get('model_type', 'unknown')} architecture, and only Llama "
            f"is converted here. {USE_A_GGUF}"
        )
    writer = gguf.GGUFWriter(output, "llama")
    try:
        writer.add_name(name.rsplit("/", 1)[-1])
        writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
        writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
        # All that can be refused from the small files is, before the weights are downloaded.
        _write_shape(writer, config)
        factors = _write_rope(name, writer, config)
        write_vocabulary(name, writer, folder, config)
        fetch_weights()
        _write_tensors(name, writer, config, _tensors(name, folder, config), factors, output)
    except (KeyError, TypeError, ZeroDivisionError) as error:
        raise InputError(
            f"The settings of {name} are not those of a Llama model ({error!r}). {USE_A_GGUF}"
        ) from error
    finally:
        writer.close()


def _heads(config: dict[str, Any]) -> tuple[int, int, int]:
    """Query heads, key and value heads, and the size of one."""
    heads = config["num_attention_heads"]
    size = config.get("head_dim") or config["hidden_size"] // heads
    return heads, config.get("num_key_value_heads") or heads, size


def _write_shape(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    heads, kv_heads, head_size = _heads(config)
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(kv_heads)
    writer.add_key_length(head_size)
    writer.add_value_length(head_size)
    writer.add_rope_dimension_count(head_size)
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])


def _write_rope(name: str, writer: gguf.GGUFWriter, config: dict[str, Any]) -> NDArray | None:
    """Returns the divisor of each rotary frequency, if the model stretches them unevenly."""
    rope = config.get("rope_parameters") or config.get("rope_scaling") or {}
    base = float(rope.get("rope_theta") or config.get("rope_theta") or 10000)
    kind = rope.get("rope_type") or rope.get("type") or "default"
    writer.add_rope_freq_base(base)
    if kind == "linear":
        writer.add_rope_scaling_type(gguf.RopeScalingType.LINEAR)
        writer.add_rope_scaling_factor(rope["factor"])
    elif kind == "llama3":
        # Slow frequencies are stretched by the factor, fast ones kept, and the rest blended.
        size = _heads(config)[2]
        frequencies = base ** -(np.arange(0, size, 2) / size)
        turns = rope["original_max_position_embeddings"] * frequencies / (2 * math.pi)
        kept = np.interp(turns, [rope["low_freq_factor"], rope["high_freq_factor"]], [0, 1])
        return (1 / (kept + (1 - kept) / rope["factor"])).astype(np.float32)
    elif kind != "default":
        raise InputError(f"{name} uses {kind} RoPE scaling, not converted here. {USE_A_GGUF}")
    return None


def _tensors(name: str, folder: Path, config: dict[str, Any]) -> dict[str, LocalTensor]:
    """The weights under their GGUF names."""
    single = "model.safetensors"
    shards = [single] if (folder / single).is_file() else indexed_weights(folder) or [single]
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    tensors = {}
    for shard in shards:
        if not (path := folder / shard).is_file():
            raise InputError(f"{name} has no {shard}. {USE_A_GGUF}")
        for original, tensor in list_tensors(path).items():
            if original.endswith("rotary_emb.inv_freq"):
                continue
            if (new := names.get_name(original, try_suffixes=(".weight", ".bias"))) is None:
                raise InputError(f"{name} has a tensor {original} that Llama lacks. {USE_A_GGUF}")
            tensors[new] = tensor
    if config.get("tie_word_embeddings"):
        tensors.pop("output.weight", None)
    return tensors


def list_tensors(path: Path) -> dict[str, LocalTensor]:
    """The tensors of a safetensors file, not yet read."""
    try:
        tensors = SafetensorsLocal(path).tensors
        for name, tensor in tensors.items():
            if tensor.dtype not in _BYTES_A_WEIGHT:
                raise InputError(
                    f"{name} is stored as {tensor.dtype}, so this model is already quantised. "
                    "Use its unquantised version or a GGUF file."
                )
            size = math.prod(tensor.shape) * _BYTES_A_WEIGHT[tensor.dtype]
            stored = tensor.data_range
            if size != stored.size or stored.offset + size > path.stat().st_size:
                raise EOFError
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError, EOFError):
        raise InputError(
            f"{path} is not a whole safetensors file; delete it and fetch it again."
        ) from None
    return tensors


def read_tensor(tensor: LocalTensor) -> NDArray[np.float32]:
    rows = np.asarray(tensor.mmap_bytes()).reshape(*tensor.shape[:-1], -1)
    return gguf.quants.dequantize(rows, gguf.GGMLQuantizationType[tensor.dtype])


def _stored_type(shape: tuple[int, ...]) -> gguf.GGMLQuantizationType:
    types = gguf.GGMLQuantizationType
    if len(shape) == 1:
        return types.F32
    whole_blocks = shape[-1] % gguf.GGML_QUANT_SIZES[types.Q8_0][0] == 0
    return types.Q8_0 if whole_blocks else types.F16


def _paired_for_rope(values: NDArray[np.float32], head_size: int) -> NDArray[np.float32]:
    """The hub rotates row i of a head with row i + size/2; llama.cpp rotates neighbours."""
    within_head = np.arange(head_size).reshape(2, -1).T.ravel()
    return values[(np.arange(0, len(values), head_size)[:, None] + within_head).ravel()]


def _write_tensors(
    name: str,
    writer: gguf.GGUFWriter,
    config: dict[str, Any],
    tensors: dict[str, LocalTensor],
    rope_factors: NDArray | None,
    output: Path,
) -> None:
    if rope_factors is not None:
        shape, size = rope_factors.shape, rope_factors.nbytes
        writer.add_tensor_info("rope_freqs.weight", shape, rope_factors.dtype, size)
    total = 0
    for key, tensor in tensors.items():
        kind = _stored_type(tensor.shape)
        size = math.prod(gguf.quant_shape_to_byte_shape(tensor.shape, kind))
        writer.add_tensor_info(key, tensor.shape, np.dtype(np.float32), size, raw_dtype=kind)
        total += size
    if total > (free := shutil.disk_usage(output.parent).free):
        raise UnavailableError(
            f"Converting {name} needs {total / 1e9:.1f} GB, and {output.parent} has "
            f"{free / 1e9:.1f} GB free. Make room, or point WORKBENCH_CACHE elsewhere."
        )
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    if rope_factors is not None:
        writer.write_tensor_data(rope_factors)
    with progress(f"Converting {name} to Q8_0", total, "B") as bar:
        for key, tensor in tensors.items():
            values = read_tensor(tensor)
            if ".attn_q." in key or ".attn_k." in key:
                values = _paired_for_rope(values, _heads(config)[2])
            data = gguf.quants.quantize(values, _stored_type(tensor.shape))
            writer.write_tensor_data(data)
            bar.advance(data.nbytes)
