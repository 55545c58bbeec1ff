"""llama-server's n-gram types, alone and combined: their settings, flags and running state.

A family is one type's name, or several with commas between, as `--spec-type` takes them.
"""

import functools
import shlex
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from workbench.core import store
from workbench.core.binding import call, lib, long_call, new
from workbench.core.errors import InputError
from workbench.drafting.caches.operations import open_cache
from workbench.drafting.drafter import Drafter, checked_caches, readable_by
from workbench.drafting.limits import Limits, native_limits
from workbench.drafting.stages import checked_stage
from workbench.speculation.drafters.running import InC, Target

Members = dict[str, dict[str, Any]]  # the settings of each type that the server is given

SERVER_CACHE_DRAFT = 8
CACHE_FILES = ("static", "dynamic")
_MAP_K, _MAP_K4V, _CACHE = "ngram-map-k", "ngram-map-k4v", "ngram-cache"
# In the order in which the server asks them. But for ngram-cache, each setting is a flag there.
TYPES: Members = {
    "ngram-simple": {"n": 12, "m": 48},
    _MAP_K: {"n": 12, "m": 48},
    _MAP_K4V: {"n": 12, "m": 48, "min_hits": 1},
    "ngram-mod": {"n_match": 24, "n_min": 48, "n_max": 64},
    _CACHE: {"draft": 8, "stage": "tuned", "static": None, "dynamic": None, "limits": None},
}


def in_servers_order(listed: str) -> str:
    """The family for a list of types as a user wrote it."""
    names = {name.strip() for name in listed.split(",")} - {""}
    if not names or names - TYPES.keys():
        raise InputError(
            f"Cannot combine {listed!r:.80}: llama-server combines only {', '.join(TYPES)}."
        )
    return ",".join(name for name in TYPES if name in names)


def _short(name: str) -> str:
    return name.removeprefix("ngram-").replace("-", "_")


def _origins(family: str) -> dict[str, tuple[str, str]]:
    """The type and the key behind each of a family's settings.

    In a combination they bear their type's name, as `simple_n` does, but for the two cache files.
    """
    if family in TYPES:
        return {key: (family, key) for key in TYPES[family]}
    return {
        key if name == _CACHE else f"{_short(name)}_{key}": (name, key)
        for name in family.split(",")
        for key in (CACHE_FILES if name == _CACHE else TYPES[name])
    }


def defaults(family: str) -> dict[str, Any]:
    return {setting: TYPES[name][key] for setting, (name, key) in _origins(family).items()}


def members(family: str, settings: Mapping[str, Any]) -> Members:
    """Empty for a family that llama-server does not have."""
    split = {name: TYPES[name].copy() for name in family.split(",") if name in TYPES}
    if split:
        for setting, (name, key) in _origins(family).items():
            split[name][key] = settings[setting]
    return split


def _flag(name: str, key: str) -> str:
    if name == _CACHE:
        return f"--lookup-cache-{key}"
    return f"--spec-{name}-{f'size-{key}' if key in ('n', 'm') else key.replace('_', '-')}"


def flag_names(family: str) -> dict[str, str]:
    """The server's flag for each of a family's settings that has one."""
    return {
        setting: _flag(name, key)
        for setting, (name, key) in _origins(family).items()
        if name != _CACHE or key in CACHE_FILES
    }


def flags(types: Members) -> str | None:
    words = [f"--spec-type {','.join(types)}"]
    if _MAP_K4V in types and _MAP_K not in types:
        # Build 9222 reads k4v's settings from map-k's flags. Later builds ignore these.
        types = types | {_MAP_K: types[_MAP_K4V]}
    for name, settings in types.items():
        if name != _CACHE:
            words += (f"{_flag(name, key)} {value}" for key, value in settings.items())
        elif (files := _cache_flags(settings)) is None:
            return None
        else:
            words += map(shlex.quote, files)
    return " ".join(words)


def _cache_flags(settings: dict[str, Any]) -> list[str] | None:
    if settings["draft"] != SERVER_CACHE_DRAFT or settings["limits"] not in (None, Limits()):
        return None
    words = []
    for role in CACHE_FILES:
        if settings[role] is None:
            continue
        cache = open_cache(settings[role])
        if cache.format == "constmap":
            return None  # the server cannot read it, and it cannot be converted
        stored = cache.path.resolve().is_relative_to(store.cache_dir().resolve())
        if role == "dynamic" and (stored or cache.format != "llama"):
            return None  # the server rewrites this file, so it must be the user's own
        words += [_flag(_CACHE, role), str(cache.as_format("llama").path)]
    return words


def start(family: str, settings: Mapping[str, Any], target: Target) -> InC:
    """One type by itself. A combination is a server with one slot."""
    types = members(family, settings)
    if len(types) == 1:
        return _alone(family, types[family], target)
    return start_server(types, replace(target, slots=1, older=False))


def _alone(name: str, settings: dict[str, Any], target: Target) -> InC:
    if name != _CACHE:
        return InC.made_by(getattr(lib, f"wb_ngram_{_short(name)}_new"), *settings.values())
    options = {key: settings[key] for key in (*CACHE_FILES, "limits")}
    return InC(Drafter(settings["stage"], tokenizer=target.tokenizer, **options))


def start_server(types: Members, target: Target) -> InC:
    """The types as a running llama-server keeps them, slot by slot."""
    fields: dict[str, Any] = {"slots": target.slots, "older": target.older}
    if target.older and {_MAP_K, _MAP_K4V} <= types.keys():
        types = types | {_MAP_K4V: types[_MAP_K] | {"min_hits": 1}}
    for name in types.keys() - {_CACHE}:
        values = fields[_short(name)] = list(types[name].values())
        if not any(values[:2]):
            _alone(name, types[name], target)  # says why; C would take zeros for "left out"
    server = InC.made_by(lib.wb_server_new, new("wb_server_settings *", fields))
    if cache := types.get(_CACHE):
        stage = checked_stage(cache["stage"])
        static, dynamic = checked_caches(cache["static"], cache["dynamic"], target.tokenizer)
        static = static and readable_by(stage, static)
        dynamic = dynamic and dynamic.as_format("llama")
        files = static and static.path, static and static.format, dynamic and dynamic.path
        arguments = server.drafter.handle, cache["draft"], stage, native_limits(cache["limits"])
        run = functools.partial(long_call, "Loading the caches") if static or dynamic else call
        run(lib.wb_server_add_cache, *arguments, *files)
    return server
