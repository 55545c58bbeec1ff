"""Where a model's recorded answers are kept, so that every call that wants one shares it."""

from collections.abc import Sequence

from workbench.core import store
from workbench.models.sampling import Sampling
from workbench.models.session import LLAMA_CPP, Session


def answer_key(session: Session, prompt: Sequence[int], most: int, sampling: Sampling) -> str:
    """The key of the answer among the cache folder's "transcripts". It loads nothing."""
    # The first number is that of the key's form. It stays when the file's version changes.
    asked: list[object] = [1, session.model.content_hash, tuple(prompt), most]
    if not sampling.greedy:
        asked.append(vars(sampling))
    if session.answer_settings:
        asked.append(session.answer_settings)
    if session.name != LLAMA_CPP:
        return store.key_of(*asked, {"engine": session.name})
    # llama-cpp was once the only engine, so its key names none. A released compare_drafters
    # filed the same answers under the package's name.
    usual, released = store.key_of(*asked), store.key_of(*asked, {"engine": "llama-cpp-python"})
    stored = (key for key in (usual, released) if store.find_stored("transcripts", key, ".jsonl"))
    return next(stored, usual)
