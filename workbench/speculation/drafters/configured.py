"""Any drafter, by name or written in Python, with its settings and the lifetime of its state."""

import copy
import dataclasses
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

from workbench.chats.requests import Request
from workbench.core.checks import Tokens, as_token_ids, whole_number
from workbench.core.errors import InputError
from workbench.drafting.native_drafter import MAX_DRAFT, NativeDrafter
from workbench.drafting.stages import STAGES
from workbench.speculation.drafters.adaptive import Ceiling
from workbench.speculation.drafters.built_in import DRAFTER_TYPES
from workbench.speculation.drafters.drafter_type import DrafterType, Settings, TargetModel
from workbench.speculation.drafters.live import (
    NO_FEEDBACK,
    DraftFunction,
    DraftObject,
    FunctionDrafter,
    LiveDrafter,
    LiveNativeDrafter,
    LivePythonDrafter,
)
from workbench.speculation.drafters.server_types import SERVER_TYPES, combined

# Tokens appended in one call, so that a long text can be interrupted.
_APPEND_SLICE = 1 << 15


def drafter(
    source: "DrafterSource" = "adaptive", /, *, state: str | None = None, **settings: Any
) -> "ConfiguredDrafter":
    """A drafter for `generate`, `compare_drafters` and `advise`, or to step by hand.

    `source` is a name, a stage of ngram-cache, a `function(history, most)` that returns token
    ids, or an object with `append(tokens)` and `draft(most)`. With `state="isolated"`, the
    default, every request starts cold; with "shared", what it learns serves later requests;
    with "server", it keeps what a running llama-server keeps. That server's types combine, as in
    "ngram-simple,ngram-mod", whose settings are `simple_n`, `mod_n_max` and so on.
    The other keywords are its settings, as in `drafter("ngram-simple", n=4, m=7)`.
    """
    if isinstance(source, ConfiguredDrafter):
        if state is None and not settings:
            return source
        changed = source.settings | settings
        return ConfiguredDrafter(source.name, source.type, changed, state or source.state)
    if isinstance(source, NativeDrafter):
        if state in ("isolated", "server"):
            raise InputError("A Drafter object keeps its state; name its stage to start cold.")
        live = LiveNativeDrafter(source)
        borrowed = DrafterType({"draft": 8}, lambda *_: live, borrowed=True)
        return ConfiguredDrafter(getattr(source, "stage", "native"), borrowed, settings, "shared")
    source, state = "none" if source is None else source, state or "isolated"
    if not isinstance(source, str):
        name = getattr(source, "__name__", type(source).__name__)
        return ConfiguredDrafter(name, _python_type(source, state), settings, state)
    if source in DRAFTER_TYPES:
        return ConfiguredDrafter(source, DRAFTER_TYPES[source], settings, state)
    if "," in source:
        return ConfiguredDrafter(*combined(source), settings, state)
    if source in STAGES:
        settings["stage"] = source
        return ConfiguredDrafter(source, DRAFTER_TYPES["ngram-cache"], settings, state)
    raise InputError(
        f"There is no drafter {source!r}. Choose from {', '.join([*DRAFTER_TYPES, *STAGES])}."
    )


def checked_state(state: str) -> str:
    if state not in ("isolated", "shared", "server"):
        raise InputError(f'state must be "isolated", "shared" or "server", not {state!r}.')
    return state


def _python_type(source: Any, state: str) -> DrafterType:
    is_object = all(callable(getattr(source, name, None)) for name in ("append", "draft"))
    if not is_object and (isinstance(source, type) or not callable(source)):
        raise InputError(
            "A drafter is a name, a function(history, most), or an object with append(tokens) "
            f"and draft(most), not {source!r:.60}."
        )

    def instance() -> Any:
        if not is_object:
            return FunctionDrafter(source)
        if isinstance(source, type):
            return source()
        try:
            return copy.deepcopy(source)
        except TypeError as error:
            raise InputError(
                f"This drafter cannot be copied for a cold start ({error}); give its class."
            ) from error

    if is_object and state == "shared" and not hasattr(source, "merge"):
        raise InputError(
            "A shared drafter needs a merge() method, to be told that a request ended."
        )
    return DrafterType({"draft": 8}, lambda *_: LivePythonDrafter(instance()))


class ConfiguredDrafter:
    """What `drafter()` returns. It takes memory only from its first use."""

    def __init__(
        self, name: str, drafter_type: DrafterType, settings: Settings, state: str
    ) -> None:
        self.name, self.type, self.state = name, drafter_type, checked_state(state)
        self.settings = drafter_type.checked(name, settings)
        if state == "server" and not drafter_type.make_served:
            raise InputError(
                f'llama-server has no {name}. The state "server" is for {", ".join(SERVER_TYPES)}; '
                'use "shared" to keep another drafter warm.'
            )
        if drafter_type.make_served or drafter_type in DRAFTER_TYPES.values():
            # The C library knows the ranges, so make a drafter, without loading any cache.
            caches = self.settings.keys() & {"static", "dynamic"}
            drafter_type.make(self.settings | dict.fromkeys(caches), TargetModel())
        self.longest_draft = drafter_type.longest(self.settings)
        self.warm = drafter_type.borrowed  # whether it may have learnt from an earlier request
        self._live: LiveDrafter | None = None
        self._target = TargetModel()
        self._in_request = False

    def __repr__(self) -> str:
        return f"<drafter {self.label}, {self.state}>"

    @property
    def plain_settings(self) -> Settings:
        """The settings as JSON values, without those that are not set."""
        implied = "stage", "tuned" if self.name == "ngram-cache" else self.name
        given = (pair for pair in self.settings.items() if pair[1] is not None and pair != implied)
        return {key: _plain(value) for key, value in given}

    @property
    def settings_text(self) -> str:
        """The settings that differ from the defaults."""
        defaults = self.type.defaults
        shown = [pair for pair in self.plain_settings.items() if pair[1] != defaults[pair[0]]]
        return " ".join(f"{key}={_text(value)}" for key, value in shown)

    @property
    def arm(self) -> dict[str, str]:
        """The columns that tell it from the other drafters of a table."""
        return {"drafter": self.name, "settings": self.settings_text, "state": self.state}

    @property
    def label(self) -> str:
        return f"{self.name} {self.settings_text}".strip()

    @property
    def server_flags(self) -> str | None:
        """The llama-server flags that give these drafts, or None if no flags do."""
        if self.type is DRAFTER_TYPES["ngram-cache"] and self.state == "shared":
            return None  # the server keeps its context counts, and never merges them while it runs
        return self.type.flags(self.settings)

    @property
    def needs_curve(self) -> bool:
        return self.type.reads_curve and self.settings.get("curve") is None

    def fresh(self, state: str | None = None) -> Self:
        """The same drafter, cold."""
        if self.type.borrowed:
            raise InputError("Every run here starts cold: name the stage instead of a Drafter.")
        cold = copy.copy(self)
        cold._live, cold.warm, cold._in_request = None, False, False
        cold.state = state or self.state
        return cold

    def begin(self, request: Request, target: TargetModel) -> LiveDrafter:
        """Readies it for a request, which `merge` ends."""
        if self._in_request:
            self.merge()
        self._target = dataclasses.replace(target, end_tokens=request.end_tokens)
        live = self._started()
        if isinstance(live.drafter, Ceiling):
            live.drafter.read(request)
        return live

    def make(self, target: TargetModel) -> LiveDrafter:
        """Cold tables for its settings and state."""
        served = self.type.make_served if self.state == "server" else None
        return (served or self.type.make)(self.settings, target)

    def _started(self) -> LiveDrafter:
        self._live = self._live or self.make(self._target)
        self._in_request = True
        return self._live

    def append(self, tokens: Tokens | int) -> None:
        """Adds a prompt, or tokens that the model has produced, to the history."""
        ids = as_token_ids(tokens)
        for at in range(0, len(ids), _APPEND_SLICE):
            self._started().step(NO_FEEDBACK, ids[at : at + _APPEND_SLICE].tolist(), 0)

    def draft(self, length: int | None = None) -> list[int]:
        """Guesses at most `length` next tokens, and no more than its settings allow."""
        most = MAX_DRAFT if length is None else whole_number("length", length, 0, MAX_DRAFT)
        return self._started().step(NO_FEEDBACK, [], min(most, self.longest_draft))[0]

    def accepted(self, count: int) -> None:
        """Says how many tokens of the last draft were kept, before they are appended."""
        self._started().step(whole_number("count", count, 0, MAX_DRAFT), [], 0)

    @property
    def reason(self) -> str | None:
        """Why the last draft ended where it did."""
        return self._live.reason() if self._live else None

    def merge(self) -> None:
        """Ends a request. An isolated drafter forgets it, and the others learn from it."""
        self._in_request = False
        if self.state == "isolated":
            self._live = None
        elif self._live and self._live.drafter is not None:
            self._live.drafter.merge()
            self.warm = True


DrafterSource = (
    str | ConfiguredDrafter | NativeDrafter | DraftFunction | DraftObject | type[DraftObject] | None
)


def _plain(value: Any) -> Any:
    if isinstance(value, str | os.PathLike) or hasattr(value, "path"):
        path = Path(getattr(value, "path", value))
        # A stored cache is named by a hash, which tells a reader less than its size.
        stored = re.fullmatch("[0-9a-f]{64}", path.stem) and path.is_file()
        return f"{path.stat().st_size / 1e6:.3g}MB" if stored else path.name
    if hasattr(value, "pass_ms") or isinstance(value, Sequence) or hasattr(value, "tolist"):
        return "given"
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        usual = dataclasses.asdict(type(value)())
        return {key: item for key, item in dataclasses.asdict(value).items() if item != usual[key]}
    return value


def _text(value: Any) -> str:
    if isinstance(value, dict):
        return "(" + " ".join(f"{key}={_text(item)}" for key, item in value.items()) + ")"
    if isinstance(value, tuple):
        return ",".join(map(_text, value))
    return f"{value:g}" if isinstance(value, float) else str(value)
