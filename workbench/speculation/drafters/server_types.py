"""llama-server's n-gram types, alone and combined: their settings, flags and running state."""

import dataclasses
import functools
import shlex
from collections.abc import Callable
from typing import Any

from workbench.core import store
from workbench.core.binding import call, lib, long_call, new
from workbench.core.errors import InputError
from workbench.drafting.caches.operations import open_cache
from workbench.drafting.drafter import Drafter, checked_caches, readable_by
from workbench.drafting.limits import Limits, native_limits
from workbench.drafting.stages import checked_stage
from workbench.speculation.drafters.drafter_type import (
    DrafterType,
    ServerRules,
    Settings,
    TargetModel,
    native,
)
from workbench.speculation.drafters.live import LiveDrafter, LiveNativeDrafter

SERVER_CACHE_DRAFT = 8
_MAP_K, _MAP_K4V, _CACHE = "ngram-map-k", "ngram-map-k4v", "ngram-cache"
# In the order in which the server asks them. But for ngram-cache, each setting is a flag there.
_DEFAULTS: dict[str, Settings] = {
    "ngram-simple": {"n": 12, "m": 48},
    _MAP_K: {"n": 12, "m": 48},
    _MAP_K4V: {"n": 12, "m": 48, "min_hits": 1},
    "ngram-mod": {"n_match": 24, "n_min": 48, "n_max": 64},
    _CACHE: {"draft": 8, "stage": "tuned", "static": None, "dynamic": None, "limits": None},
}
_CACHE_FILES = ("static", "dynamic")
Members = dict[str, Settings]  # the settings of each type that the server is given


def _short(name: str) -> str:
    return name.removeprefix("ngram-").replace("-", "_")


def _longest(members: Members) -> int:
    keys = ("m", "n_max", "draft")
    return max(one[key] for one in members.values() for key in keys if key in one)


def _flags(members: Members) -> str | None:
    flags = [f"--spec-type {','.join(members)}"]
    if _MAP_K4V in members and _MAP_K not in members:
        # Build 9222 reads k4v's settings from map-k's flags. Later builds ignore these.
        members = members | {_MAP_K: members[_MAP_K4V]}
    for name, settings in members.items():
        if name != _CACHE:
            for key, value in settings.items():
                word = f"size-{key}" if key in ("n", "m") else key.replace("_", "-")
                flags.append(f"--spec-{name}-{word} {value}")
        elif (files := _cache_flags(settings)) is None:
            return None
        else:
            flags += map(shlex.quote, files)
    return " ".join(flags)


def _cache_flags(settings: Settings) -> list[str] | None:
    if settings["draft"] != SERVER_CACHE_DRAFT or settings["limits"] not in (None, Limits()):
        return None
    flags = []
    for role in _CACHE_FILES:
        if settings[role] is None:
            continue
        cache = open_cache(settings[role])
        if cache.format == "constmap":
            return None  # the server cannot read it, and it cannot be converted
        stored = cache.path.resolve().is_relative_to(store.cache_dir().resolve())
        if role == "dynamic" and (stored or cache.format != "llama"):
            return None  # the server rewrites this file, so it must be the user's own
        flags += [f"--lookup-cache-{role}", str(cache.as_format("llama").path)]
    return flags


def _alone(name: str, settings: Settings, target: TargetModel) -> LiveDrafter:
    if name != _CACHE:
        return native(getattr(lib, f"wb_ngram_{_short(name)}_new"), *settings.values())
    options = {key: settings[key] for key in (*_CACHE_FILES, "limits")}
    return LiveNativeDrafter(Drafter(settings["stage"], tokenizer=target.tokenizer, **options))


def _server(members: Members, target: TargetModel, rules: ServerRules) -> LiveDrafter:
    fields: dict[str, Any] = dataclasses.asdict(rules)
    if rules.older and {_MAP_K, _MAP_K4V} <= members.keys():
        members = members | {_MAP_K4V: members[_MAP_K] | {"min_hits": 1}}
    for name in members.keys() - {_CACHE}:
        if not any(list(members[name].values())[:2]):
            _alone(name, members[name], target)  # says why; C would take zeros for "left out"
        fields[_short(name)] = list(members[name].values())
    live = native(lib.wb_server_new, new("wb_server_settings *", fields))
    if cache := members.get(_CACHE):
        stage = checked_stage(cache["stage"])
        static, dynamic = checked_caches(cache["static"], cache["dynamic"], target.tokenizer)
        static, dynamic = (
            static and readable_by(stage, static),
            dynamic and dynamic.as_format("llama"),
        )
        files = static and static.path, static and static.format, dynamic and dynamic.path
        arguments = live.drafter.handle, cache["draft"], stage, native_limits(cache["limits"])
        run = functools.partial(long_call, "Loading the caches") if static or dynamic else call
        run(lib.wb_server_add_cache, *arguments, *files)
    return live


def _type(defaults: Settings, members: Callable[[Settings], Members]) -> DrafterType:
    def make(settings: Settings, target: TargetModel) -> LiveDrafter:
        if len(given := members(settings)) == 1:
            return _alone(*given.popitem(), target)
        return _server(given, target, ServerRules(slots=1))

    return DrafterType(
        defaults,
        make,
        lambda settings: _longest(members(settings)),
        lambda settings: _flags(members(settings)),
        make_served=lambda settings, target: _server(members(settings), target, target.server),
    )


def _single(name: str) -> DrafterType:
    return _type(_DEFAULTS[name], lambda settings: {name: settings})


SERVER_TYPES = {name: _single(name) for name in _DEFAULTS}


def combined(listed: str) -> tuple[str, DrafterType]:
    """The name in the server's order, and the type, for a list such as `--spec-type` takes."""
    names = {name.strip() for name in listed.split(",")} - {""}
    if not names or names - SERVER_TYPES.keys():
        raise InputError(
            f"Cannot combine {listed!r:.80}: llama-server combines only {', '.join(SERVER_TYPES)}."
        )
    ordered = tuple(name for name in SERVER_TYPES if name in names)
    return ",".join(ordered), _combination(ordered) if len(names) > 1 else SERVER_TYPES[ordered[0]]


@functools.cache
def _combination(names: tuple[str, ...]) -> DrafterType:
    """Its settings bear their type's name, as `simple_n` does, but for the two cache files."""
    origins = {
        key if name == _CACHE else f"{_short(name)}_{key}": (name, key)
        for name in names
        for key in (_CACHE_FILES if name == _CACHE else _DEFAULTS[name])
    }

    def members(settings: Settings) -> Members:
        split = {name: _DEFAULTS[name].copy() for name in names}
        for setting, (name, key) in origins.items():
            split[name][key] = settings[setting]
        return split

    return _type({own: _DEFAULTS[name][key] for own, (name, key) in origins.items()}, members)
