"""How many servers memory holds."""

import os
from pathlib import Path

import psutil

from workbench.core.errors import UnavailableError
from workbench.core.host import memory
from workbench.models import footprint
from workbench.models.model import Model
from workbench.models.server.command import ServerCommand
from workbench.models.session import LLAMA_SERVER

# Of a value in the KV cache. The types that are not here have 4.5 to 6.
_BITS, _OTHER_BITS = {"f32": 32, "f16": 16, "bf16": 16, "q8_0": 8.5}, 6
_USUAL_DRAFT = 3
# The program itself, and the old prompts that it keeps.
_PROGRAM_BYTES = 384 << 20
_SHARE_TO_TAKE = 0.8


def needed_bytes(model: Model, command: ServerCommand) -> int:
    """An estimate for a command that sets its context. Weights are not taken to be shared."""
    needed = _PROGRAM_BYTES + _loaded_bytes(model, command)
    if (draft := command.value("--spec-draft-model")) and os.path.isfile(draft):  # noqa: PTH113
        needed += _loaded_bytes(Model.header_of(Path(draft), arrays=False), command)
    states = command.slots
    if any(kind.startswith("draft-") for kind in command.types):  # It may keep one for each guess.
        states *= 1 + int(command.number("--spec-draft-n-max") or _USUAL_DRAFT)
    return needed + states * footprint.state_bytes(model.metadata)


def _loaded_bytes(model: Model, command: ServerCommand) -> int:
    metadata, ctx = model.metadata, int(command.number("--ctx-size") or 0)
    kv = ctx * footprint.kv_bytes_per_token(metadata)
    if not command.is_on("--swa-full"):
        kv = max(0, kv - footprint.saved_by_windows(metadata, ctx))
    kinds = [command.value(f"--cache-type-{part}") or "f16" for part in "kv"]
    share = sum(_BITS.get(kind, _OTHER_BITS) for kind in kinds) / 32
    return model.size_bytes + int(share * kv) + footprint.working_bytes(metadata, ctx)


def free_bytes(gpu_bytes: int) -> int:
    """What servers may take together. `gpu_bytes` is 0 if they run on the CPU."""
    free = int(_SHARE_TO_TAKE * (memory.available_bytes() or 0))
    return min(free, gpu_bytes or free)


def require(name: str, needed: int, held: int, gpu_bytes: int) -> None:
    """Refuses a server that does not fit beside others. Ours that are running take `held`.

    One that would be alone need only fit the machine, which makes room by dropping what it caches.
    """
    total = max((memory.total_bytes() or 2**62) - memory.SYSTEM_BYTES, gpu_bytes)
    if needed > total:
        remedy = "more than this machine has. Pick a smaller model, quantisation or context"
    elif held and needed + held > min(total, gpu_bytes or total):
        remedy = "which does not fit beside those that are being measured. Close one first"
    elif not held and needed > (memory.available_bytes() or total) and _one_is_running():
        remedy = f"which does not fit beside the {LLAMA_SERVER} that is running. Stop that first"
    else:
        return
    raise UnavailableError(f"A server of {name} needs about {needed / 2**30:.1f} GB, {remedy}.")


def _one_is_running() -> bool:
    """Other than our own, such as one that only tokenises."""
    return any(
        one.info["name"] == LLAMA_SERVER and one.info["ppid"] != os.getpid()
        for one in psutil.process_iter(["name", "ppid"])
    )
