"""What passes of the model cost, by the verify curve."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from workbench.chats.transcript import Transcript
from workbench.core.errors import InputError
from workbench.models.curve import VerifyCurve

_AFTER_CHECKPOINT = 4  # tokens of a prompt


def steps_ms(
    curve: VerifyCurve, depths: ArrayLike, drafted: ArrayLike, replayed: ArrayLike
) -> NDArray[np.float64]:
    """The model's time in each of a request's steps. `replayed` is the size of a second pass."""
    sizes = np.column_stack([np.add(drafted, 1), replayed]).astype(int)
    if sizes.max(initial=0) > curve.largest_batch:
        raise InputError(
            f"A draft needs a pass of {sizes.max()} tokens, and the verify curve ends at "
            f"{curve.largest_batch}. Extend the curve, or shorten the drafts."
        )
    owners, batches = np.nonzero(sizes)[0], sizes[sizes > 0]
    resized = batches != np.append(1, batches[:-1])
    costs = curve.cost_ms(batches, np.asarray(depths)[owners])
    costs += curve.resize_ms * (resized.astype(int) - (batches > 1))
    saving = curve.checkpoint_ms * (sizes[:, 0] > 1) + curve.restore_ms * (sizes[:, 1] > 0)
    return np.add(np.bincount(owners, costs, len(sizes)), saving, dtype=np.float64)


def plain_ms(transcript: Transcript, curve: VerifyCurve) -> NDArray[np.float64]:
    """What each token after the first takes in the engine's own loop, with no speculation."""
    depths = len(transcript.prompt) + np.arange(len(transcript.answer) - 1)
    return curve.overlap * curve.cost_ms(1, depths)


def prompts_ms(requests: list[Transcript], curve: VerifyCurve) -> NDArray[np.float64] | None:
    """What reading each prompt takes in a server that keeps the earlier ones, if that is known."""
    if curve.prompt_tokens_per_s is None:
        return None
    latest: dict[tuple[str, str], Transcript] = {}
    unread = []
    for one in requests:
        keys = (one.workload, one.conversation), (one.workload, "")
        cached = [_cached(one, latest[key], curve) for key in keys if key in latest]
        unread.append(max(1, len(one.prompt) - max(cached, default=0)))
        latest |= dict.fromkeys(keys, one)
    return 1000 * np.array(unread) / curve.prompt_tokens_per_s


def plain_seconds(requests: list[Transcript], curve: VerifyCurve) -> NDArray[np.float64]:
    """What each request takes with no speculation, with its prompt where that is known."""
    reading = prompts_ms(requests, curve)
    writing = np.array([plain_ms(one, curve).sum() for one in requests])
    return (writing + (0 if reading is None else reading)) / 1000


def _cached(request: Transcript, before: Transcript, curve: VerifyCurve) -> int:
    new, old = np.asarray(request.prompt), np.append(before.prompt, before.answer)
    shared = int(np.append(new[: len(old)] != old[: len(new)], True).argmax())
    if not curve.replays or shared >= len(before.prompt) + len(before.answer) - 1:
        return shared
    # A hybrid can only go back to a checkpoint, and the server makes one as a prompt ends.
    checkpoint = len(before.prompt) - _AFTER_CHECKPOINT
    return max(0, checkpoint) if shared >= checkpoint else 0
