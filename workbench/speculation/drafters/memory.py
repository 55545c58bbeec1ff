"""The file in which `adaptive` keeps a model's latest answers from one run to the next."""

import warnings
import zipfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from workbench.core import store
from workbench.core.checks import TokenArray, as_token_ids
from workbench.core.errors import InputError, WorkbenchError, WorkbenchWarning
from workbench.text.tokenizers import Tokenizer

VERSION = 1
MOST_TOKENS = 1 << 18
_MOST_BYTES = 4 * MOST_TOKENS + 4096


def read_answers(path: Path, tokenizer: Tokenizer | None) -> TokenArray:
    """The oldest first. A file that is not there yet holds none."""
    with store.reading(path):
        if not path.exists():
            if not path.parent.is_dir():
                raise InputError(f"There is no folder {path.parent} to keep answers in.")
            return as_token_ids([])
        try:
            with zipfile.ZipFile(path) as archive:
                if sum(member.file_size for member in archive.infolist()) > _MOST_BYTES:
                    raise ValueError("it is too large")
            with np.load(path) as stored:
                if (version := int(stored["adaptive_memory"])) == VERSION:
                    fingerprint, tokens = str(stored["fingerprint"]), as_token_ids(stored["tokens"])
        except (
            zipfile.BadZipFile,
            ValueError,
            KeyError,
            TypeError,
            EOFError,
            RuntimeError,
        ) as error:
            raise InputError(
                f"{path} is damaged, or is not adaptive's memory ({error}). It was left as it is; "
                "delete it or name another file."
            ) from error
    if version != VERSION:
        raise InputError(f"{path} is a memory of version {version}; upgrade the workbench.")
    if tokenizer and fingerprint != tokenizer.fingerprint:
        raise InputError(
            f"{path} holds answers in another tokenizer's ids than those of {tokenizer.name}. "
            "Give each tokenizer a memory file of its own."
        )
    return tokens


def keep_answer(
    file: store.PathLike | None, tokenizer: Tokenizer | None, answer: Sequence[int]
) -> None:
    """Adds to the file as it is now, which another process may have changed."""
    if file is None or tokenizer is None:
        return
    path = store.user_path(file).resolve()
    try:
        with store.locked(store.cache_dir() / "locks" / store.key_of(path)):
            tokens = np.append(read_answers(path, tokenizer), as_token_ids(answer))[-MOST_TOKENS:]
            with store.atomic_write(path, private=True) as temporary, temporary.open("wb") as out:
                np.savez(
                    out, adaptive_memory=VERSION, fingerprint=tokenizer.fingerprint, tokens=tokens
                )
    except (WorkbenchError, OSError) as error:
        # The answer itself matters more than remembering it.
        warnings.warn(f"This answer was not remembered. {error}", WorkbenchWarning, stacklevel=2)
