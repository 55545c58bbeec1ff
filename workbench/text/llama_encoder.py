"""Tokenises with llama-cpp-python, for the kinds of GGUF vocabulary that have no encoder here.

It runs in other processes, because llama.cpp aborts on some vocabularies and overflows its stack on
very long words.
"""

import importlib.util
import sys
from pathlib import Path

import numpy as np

from workbench.core.checks import TokenArray
from workbench.core.errors import InputError, UnavailableError
from workbench.core.host import engine_build
from workbench.core.host.child import Child
from workbench.text import llama_worker
from workbench.text.llama_worker import REPLY, REQUEST
from workbench.text.vocabulary import Encoder, without_surrogates


def llama_encoder(path: Path, kind: str) -> Encoder:
    """An encoder that keeps a worker for each thread that uses it at once."""
    engine_build.wait()
    if importlib.util.find_spec("llama_cpp") is None:
        raise UnavailableError(
            f"The tokenizer in {path} ({kind}) needs llama-cpp-python. Install it with "
            '`pip install ".[llama]"` in the checkout, or give the model\'s tokenizer.json.'
        )
    idle: list[Child] = []

    def encode(text: str, add_special: bool = False) -> TokenArray:
        try:
            worker = idle.pop()
        except IndexError:
            # -P keeps this folder, with its own tokenizers.py, off the worker's import path.
            worker = Child(sys.executable, "-P", llama_worker.__file__, path)
        data = without_surrogates(text).encode()
        try:
            worker.send(REQUEST.pack(add_special, len(data)) + data)
            (size,) = REPLY.unpack(worker.read(REPLY.size))
            ids = np.frombuffer(worker.read(size), np.int32).copy()
        except BaseException as error:
            worker.stop()
            if not isinstance(error, EOFError):
                raise
            raise InputError(
                f"llama.cpp crashed tokenising with {path} ({kind}). "
                "Give the model's tokenizer.json, or upgrade llama-cpp-python."
            ) from None
        idle.append(worker)
        return ids

    return Encoder.observing(encode, encode("a", add_special=True).tolist())
