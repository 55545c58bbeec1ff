"""The table of built-in drafters: each one's default settings, and how it starts."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

from workbench.core.binding import lib, new
from workbench.models.curve import TYPICAL_CPU, VerifyCurve
from workbench.speculation.drafters import server_types
from workbench.speculation.drafters.adaptive import LEARNING_RATE, Adaptive, Ceiling
from workbench.speculation.drafters.running import InC, Running, Silent, Target

Settings = Mapping[str, Any]


class Family(NamedTuple):
    defaults: Settings  # each value's type is the type that its setting must have
    start: Callable[[Settings, Target], Running]


def _adaptive(settings: Settings, target: Target) -> Running:
    given = settings["curve"]
    drafter = Adaptive(
        (target.curve or TYPICAL_CPU) if given is None else VerifyCurve.of(given),
        settings["learning_rate"],
        tokenizer=target.tokenizer,
        static=settings["static"],
        memory=settings["memory"],
    )
    return InC(drafter, gives_reasons=True)


def _prompt_lookup(settings: Settings, target: Target) -> Running:
    ends = sorted(target.end_tokens) if settings["stop_at_end"] else []
    sizes = settings["min_n"], settings["max_n"]
    return InC.made_by(lib.wb_prompt_lookup_new, *sizes, ends, len(ends))


def _suffix(settings: Settings, _: Target) -> Running:
    fields = {key: value for key, value in settings.items() if key != "draft"}
    return InC.made_by(lib.wb_suffix_new, new("wb_suffix_settings *", fields))


def _sam(settings: Settings, _: Target) -> Running:
    return InC.made_by(lib.wb_sam_new, settings["min_match"], settings["factor"])


def _ceiling(_: Settings, target: Target) -> Running:
    return Ceiling(target.curve or TYPICAL_CPU, target.tokenizer)


def of_server(types: str) -> Family:
    """One of llama-server's types, or several with commas between."""
    return Family(server_types.defaults(types), partial(server_types.start, types))


BUILT_IN = {
    "none": Family({}, lambda *_: Silent()),
    "adaptive": Family(
        {
            "draft": 64,
            "learning_rate": LEARNING_RATE,
            "curve": None,
            "static": None,
            "memory": None,
        },
        _adaptive,
    ),
    "ngram-cache": of_server("ngram-cache"),
    "ngram-simple": of_server("ngram-simple"),
    "ngram-map-k": of_server("ngram-map-k"),
    "ngram-map-k4v": of_server("ngram-map-k4v"),
    "ngram-mod": of_server("ngram-mod"),
    "prompt-lookup": Family(
        {"min_n": 1, "max_n": 2, "draft": 10, "stop_at_end": False}, _prompt_lookup
    ),
    "suffix": Family(  # with vLLM's defaults
        {
            "depth": 24,
            "factor": 1.0,
            "offset": 0.0,
            "min_chance": 0.1,
            "draft": 24,
            "remembered": 10_000,
        },
        _suffix,
    ),
    "sam": Family({"min_match": 1, "factor": 4.0, "draft": 59}, _sam),
    "ceiling": Family({"draft": 64}, _ceiling),
}
