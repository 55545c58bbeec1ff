"""Texts and vocabularies for the tests of this folder."""

import json
import random
import subprocess

import gguf

from tests.support import program

PROSE = "Café “society” — a naïve price of 12 €.\nThe second line,\n\n\tindented \\n here.\n"

_FRAGMENTS = [
    *(" ", "  ", " " * 30, "\n", "\n\n", "\r\n", "\t", "\u00a0", "\u3000", "\0", "\x04", "\ufeff"),
    *(
        "1",
        "234",
        "56789",
        "²",
        "a",
        "The",
        "HELLO",
        "camelCase",
        "'s",
        "'T",
        "'ll",
        "!",
        "...",
        "/",
    ),
    *("é", "e\u0301", "中文", "，", "한글", "Привет", "😀", "▁", "_", "$", "\\n", " the", "second"),
    *("<|endoftext|>", "<|im_start|>", "<s>", "</s>", "<|end|>"),
]


def awkward_text(fragments=3000, seed=0):
    return "".join(random.Random(seed).choices(_FRAGMENTS, k=fragments))


def write_gguf(path, model, tokens, name="test", **fields):
    """A GGUF with a vocabulary and no weights. `fields` are the keys under tokenizer.ggml."""
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_name(name)
    adders = {list: writer.add_array, str: writer.add_string, bool: writer.add_bool}
    for key, value in {"model": model, "tokens": tokens, **fields}.items():
        adders.get(type(value), writer.add_uint32)(f"tokenizer.ggml.{key}", value)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()
    return path


def gguf_from_json(path, description, pre, padding=0, **fields):
    added = {entry["content"]: entry["id"] for entry in description["added_tokens"]}
    ids = description["model"]["vocab"] | added
    tokens = sorted(ids, key=ids.get)
    types = [3 if token in added else 1 for token in tokens] + [5] * padding
    tokens += [f"[PAD{len(ids) + n}]" for n in range(padding)]
    merges = [m if isinstance(m, str) else " ".join(m) for m in description["model"]["merges"]]
    return write_gguf(path, "gpt2", tokens, pre=pre, token_type=types, merges=merges, **fields)


def sentencepiece_gguf(path, tied=(), **fields):
    """Runs of spaces share the lowest score, as they do in Llama 2, so ties matter."""
    words = [
        "▁t",
        "he",
        "▁the",
        "se",
        "co",
        "nd",
        "cond",
        "second",
        "ll",
        "..",
        "...",
        "!▁",
        "中文",
    ]
    letters = sorted(set("".join(words)) | set("aT'1234é"))
    spaces = ["▁" * length for length in range(2, 9)]
    normal = [*words, *letters, *spaces]
    tokens = ["<unk>", "<s>", "</s>", "<|end|>", "<|endoftext|>"]
    tokens += [f"<0x{byte:02X}>" for byte in range(256)] + normal
    scores = [0.0] * 261 + [
        -1e9 if t in [*spaces, *tied] else -float(n) for n, t in enumerate(normal)
    ]
    types = [2, 3, 3, 3, 3] + [6] * 256 + [1] * len(normal)
    return write_gguf(path, "llama", tokens, scores=scores, token_type=types, **fields)


def llama_cpp_ids(vocabulary, text_file, *, escapes=False):
    command = [program("llama-tokenize"), "-m", vocabulary, "-f", text_file, "--ids"]
    command += ["--log-disable", *([] if escapes else ["--no-escape"])]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
