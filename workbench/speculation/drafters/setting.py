"""A drafter's setting: which drafter, its values and its state, with nothing running yet."""

import copy
import dataclasses
import inspect
import math
import numbers
import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from types import MappingProxyType
from typing import Any

from workbench.core.checks import whole_number
from workbench.core.errors import InputError
from workbench.drafting.drafter import checked_caches
from workbench.drafting.native_drafter import MAX_DRAFT, NativeDrafter
from workbench.drafting.stages import STAGES
from workbench.speculation.drafters import families, server_types
from workbench.speculation.drafters.families import BUILT_IN, Family, Settings
from workbench.speculation.drafters.running import InC, InPython, Running, Target, WithHistory

# The families of a user's own drafters: one in Python, and a `Drafter` that is running already.
OWN, BORROWED = "own", "borrowed"
# The name of adaptive as it runs inside llama-server.
SERVE = "workbench serve"
_OWN_DEFAULTS = {"draft": 8}
# These learn nothing from one request for the next.
_STATELESS = ("none", "ngram-simple", "prompt-lookup", "sam")


@dataclass(frozen=True, eq=False)
class Setting:
    """Make one with `Setting.of`, which checks it."""

    name: str  # as tables show it
    family: str  # a key of BUILT_IN, llama-server's types with commas between, OWN or BORROWED
    rules: Family
    settings: Settings
    state: str = "isolated"
    chosen: frozenset[str] = frozenset()  # the settings that were given, and not left to default
    traits: Settings = field(default_factory=dict)  # what tells a user's drafter from its variants

    @staticmethod
    def of(source: Any = "adaptive", /, *, state: str | None = None, **given: Any) -> "Setting":
        """Takes what `wb.drafter` takes."""
        known = getattr(source, "setting", source)  # as what `wb.drafter` returned has one
        if not isinstance(known, Setting):
            known = _stock(source, state)
        elif state is None and not given:
            return known
        values, chosen = _checked_values(known, given), known.chosen.union(given)
        return replace(known, settings=values, state=state or known.state, chosen=chosen)._checked()

    def _checked(self) -> "Setting":
        checked_state(self.state)
        if self.family == BORROWED and self.state != "shared":
            raise InputError("A Drafter object keeps its state; name its stage to start cold.")
        if self.state == "server" and not (self._server_types or self.family == "none"):
            raise InputError(
                f'llama-server has no {self.name}. The state "server" is for '
                f'{", ".join(server_types.TYPES)}; use "shared" to keep another drafter warm.'
            )
        if self.is_built_in:
            # The C library knows the ranges, so start a drafter, without loading any cache.
            caches = self.settings.keys() & set(server_types.CACHE_FILES)
            self.rules.start({**self.settings, **dict.fromkeys(caches)}, Target())
        return self

    def start(self, target: Target) -> Running:
        """Cold tables for these settings and this state."""
        if self.state == "server" and self._server_types:
            return server_types.start_server(self._server_types, target)
        return self.rules.start(self.settings, target)

    @cached_property
    def _server_types(self) -> server_types.Members:
        return server_types.members(self.family, self.settings)

    @property
    def is_built_in(self) -> bool:
        return self.family not in (OWN, BORROWED)

    @property
    def learns(self) -> bool:
        """Whether one request can change its drafts for the next, unless it is isolated."""
        return self.family not in _STATELESS

    @property
    def needs_curve(self) -> bool:
        """Whether it sizes its drafts by the model's verify curve, and has none of its own."""
        return self.family in ("adaptive", "ceiling") and self.settings.get("curve") is None

    @cached_property
    def longest_draft(self) -> int:
        parts = self._server_types.values() or [self.settings]
        return max(part.get(key, 0) for part in parts for key in ("draft", "m", "n_max"))

    @cached_property
    def server_flags(self) -> str | None:
        """The llama-server flags that give these drafts, or None if no flags do."""
        if self.family == "none":
            return "--spec-type none"
        if self.family == "ngram-cache" and self.state == "shared":
            return None  # the server keeps its context counts, and never merges them while it runs
        return server_types.flags(self._server_types) if self._server_types else None

    @property
    def plain_settings(self) -> dict[str, Any]:
        """The settings as JSON values, without those that are not set."""
        implied = "stage", self.name if self.name in STAGES else "tuned"
        given = (pair for pair in self.settings.items() if pair[1] is not None and pair != implied)
        return {key: _plain(value) for key, value in given}

    @cached_property
    def changes(self) -> dict[str, Any]:
        """Those of `plain_settings` that differ from the defaults."""
        defaults = self.rules.defaults
        return {key: value for key, value in self.plain_settings.items() if value != defaults[key]}

    @property
    def settings_text(self) -> str:
        return _text(self.changes)

    @property
    def label(self) -> str:
        return f"{self.name} {self.settings_text}".strip()

    @property
    def arm(self) -> dict[str, str]:
        """The columns that tell it from the other drafters of a table."""
        return {"drafter": self.name, "settings": self.settings_text, "state": self.state}


def cold_settings(sources: Iterable[Any]) -> list[Setting]:
    """Settings for runs that each start cold, with names that tell them apart.

    Variants of a drafter are named by what differs. Failing that they are numbered: two lambdas
    share a name, and one drafter may be run against itself to see the noise.
    """
    given = [*map(Setting.of, sources)]
    found, seen = [], Counter[tuple[str, str]]()
    for one in given:
        if one.family == BORROWED:
            raise InputError("Every run here starts cold: name the stage instead of a Drafter.")
        variants = [other.traits for other in given if other.name == one.name]
        own = {
            key: value
            for key, value in one.traits.items()
            if any(traits.get(key) != value for traits in variants)
        }
        named = replace(one, name=f"{one.name}({_text(own)})") if own else one
        seen[named.label, named.state] += 1
        count = seen[named.label, named.state]
        found.append(named if count == 1 else replace(named, name=f"{named.name} #{count}"))
    return found


def checked_state(state: str) -> str:
    if state not in ("isolated", "shared", "server"):
        raise InputError(f'state must be "isolated", "shared" or "server", not {state!r}.')
    return state


def _stock(source: Any, state: str | None) -> Setting:
    """The drafter that `source` stands for, with its default settings."""
    if isinstance(source, NativeDrafter):
        rules = Family(_OWN_DEFAULTS, lambda *_: InC(source))
        return Setting(getattr(source, "stage", "native"), BORROWED, rules, _OWN_DEFAULTS, "shared")
    if source is not None and not isinstance(source, str):
        inner = source.func if isinstance(source, partial) else source
        name = getattr(inner, "__name__", type(inner).__name__)
        return Setting(name, OWN, _in_python(source, state), _OWN_DEFAULTS, traits=_traits(source))
    name = "none" if source is None else source
    if name in BUILT_IN:
        return Setting(name, name, BUILT_IN[name], BUILT_IN[name].defaults)
    if name in STAGES:
        rules = BUILT_IN["ngram-cache"]
        return Setting(name, "ngram-cache", rules, {**rules.defaults, "stage": name})
    if "," in name:
        rules = families.of_server(name := server_types.in_servers_order(name))
        return Setting(name, name, rules, rules.defaults)
    raise InputError(
        f"There is no drafter {name!r}. Choose from {', '.join([*BUILT_IN, *STAGES])}."
    )


def _traits(source: Any) -> Settings:
    """The plain values that a partial, a closure or an object was made with."""
    values = source.keywords if isinstance(source, partial) else getattr(source, "__dict__", {})
    if inspect.isfunction(source):
        parameters = inspect.signature(source).parameters.values()
        values = {
            **inspect.getclosurevars(source).nonlocals,
            **{p.name: p.default for p in parameters},
        }
    return {key: value for key, value in values.items() if isinstance(value, int | float)}


def _in_python(source: Any, state: str | None) -> Family:
    is_object = all(callable(getattr(source, name, None)) for name in ("append", "draft"))
    if not is_object and (isinstance(source, type) or not callable(source)):
        raise InputError(
            "A drafter is a name, a function(history, most), or an object with append(tokens) "
            f"and draft(most), not {source!r:.60}."
        )
    if is_object and state == "shared" and not hasattr(source, "merge"):
        raise InputError("A shared drafter needs a merge() method, to hear that a request ended.")

    def start(*_: object) -> Running:
        if not is_object:
            return InPython(WithHistory(source))
        if isinstance(source, type):
            return InPython(source())
        try:
            return InPython(copy.deepcopy(source))
        except TypeError as error:
            raise InputError(
                f"This drafter cannot be copied for a cold start ({error}); give its class."
            ) from error

    return Family(_OWN_DEFAULTS, start)


def _checked_values(known: Setting, given: Settings) -> Settings:
    defaults, values = known.rules.defaults, {**known.settings, **given}
    for key, value in given.items():
        if key not in defaults:
            listed = ", ".join(defaults) or "none"
            raise InputError(f"{known.name} has no setting {key!r}. Its settings: {listed}.")
        kind = type(defaults[key])
        if kind is int:
            least, most = (1, MAX_DRAFT) if key == "draft" else (0, 2**31 - 1)
            values[key] = whole_number(key, value, least, most)
        elif kind is bool and not isinstance(value, bool):
            raise InputError(f"{key} must be true or false, not {value!r}.")
        elif kind is float:
            if not isinstance(value, numbers.Real) or not math.isfinite(value):
                raise InputError(f"{key} must be a number, not {value!r}.")
            values[key] = float(value)
    checked_caches(given.get("static"), given.get("dynamic"), None)
    return MappingProxyType(values)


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


def _text(values: Settings) -> str:
    def shown(value: Any) -> str:
        if isinstance(value, dict):
            return f"({_text(value)})"
        if isinstance(value, tuple):
            return ",".join(map(shown, value))
        return f"{value:g}" if isinstance(value, float) else str(value)

    return " ".join(f"{key}={shown(value)}" for key, value in values.items())
