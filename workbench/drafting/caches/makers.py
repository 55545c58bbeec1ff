"""The names behind fingerprints, so that a refusal can say which tokenizer made a cache."""

from contextlib import suppress

from workbench.core import store
from workbench.core.errors import WorkbenchError
from workbench.text.tokenizers import Tokenizer

_KIND = "tokenizer-names"


def noted_fingerprint(tokenizer: Tokenizer) -> str:
    """Its fingerprint. The name is only a courtesy, so failing to note it stops nothing."""
    name = tokenizer.name.encode(errors="replace")
    with suppress(WorkbenchError, OSError):
        store.stored(_KIND, tokenizer.fingerprint, ".txt", lambda path: path.write_bytes(name))
    return tokenizer.fingerprint


def describe_maker(fingerprint: str) -> str:
    """By name too, if this cache folder has seen a cache made with it."""
    with suppress(WorkbenchError, OSError):
        if note := store.find_stored(_KIND, fingerprint, ".txt"):
            return f"{note.read_text('utf-8')} (fingerprint {fingerprint:.12})"
    return f"fingerprint {fingerprint:.12}"
