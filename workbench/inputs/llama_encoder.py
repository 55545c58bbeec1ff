"""Tokenises with llama-cpp-python, for the kinds of GGUF vocabulary that have no encoder here."""

import ctypes
import importlib.util
import os
import subprocess
import sys
import weakref
from pathlib import Path

import numpy as np

from workbench.errors import InputError, UnavailableError
from workbench.inputs.vocabulary import Encoder, without_surrogates
from workbench.token_ids import TokenArray

_TRIAL = """
import sys, llama_cpp
model = llama_cpp.Llama(sys.argv[1], vocab_only=True, verbose=False)
model.tokenize(bytes(range(128)) + b"\\xc3\\xa9")
"""


def llama_encoder(path: Path, kind: str) -> Encoder:
    if importlib.util.find_spec("llama_cpp") is None:
        raise UnavailableError(
            f"The tokenizer in {path} ({kind}) needs llama-cpp-python. Install it with "
            '`pip install ".[llama]"` in the checkout, or give the model\'s tokenizer.json.'
        )
    # llama.cpp aborts the process on some vocabularies, so another process meets this one first.
    if subprocess.run([sys.executable, "-c", _TRIAL, path], capture_output=True).returncode:
        raise InputError(
            f"llama.cpp cannot load the tokenizer in {path} ({kind}). "
            "Upgrade llama-cpp-python, or give the model's tokenizer.json."
        )
    import llama_cpp
    from llama_cpp._utils import suppress_stdout_stderr

    parameters = llama_cpp.llama_model_default_params()
    parameters.vocab_only = True
    with suppress_stdout_stderr(disable=False):
        model = llama_cpp.llama_model_load_from_file(os.fsencode(path), parameters)
    if not model:
        raise InputError(f"llama.cpp cannot load the tokenizer in {path}. Check the file.")
    vocabulary = llama_cpp.llama_model_get_vocab(model)

    def encode(text: str, add_special: bool = False) -> TokenArray:
        data = without_surrogates(text).encode()
        room = len(data) + 8
        while True:
            ids = np.empty(room, np.int32)
            out = ids.ctypes.data_as(ctypes.POINTER(llama_cpp.llama_token))
            count = llama_cpp.llama_tokenize(
                vocabulary, data, len(data), out, room, add_special, True
            )
            if count >= 0:
                return ids[:count].copy()
            room = -count

    weakref.finalize(encode, llama_cpp.llama_model_free, model).atexit = False
    return Encoder.observing(encode, encode("a", add_special=True).tolist())
