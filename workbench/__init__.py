"""A workbench for n-gram speculative decoding. The names in `__all__` are its public API."""

from importlib import import_module
from typing import Any

# Imported on first use, so that a command does not pay for plotly or llama.cpp to print a number.
_HOMES = {
    "WorkbenchError": "errors",
    "corpus": "inputs.corpora",
    "tokenizer": "inputs.tokenizers",
    "model": "models.sources",
    "find_models": "models.discovery",
    "machine": "host.describe",
    "build_cache": "caches.operations",
    "open_cache": "caches.operations",
    "convert_cache": "caches.operations",
    "merge_caches": "caches.operations",
    "STAGES": "engine.stages",
    "Drafter": "engine.drafter",
    "Limits": "engine.limits",
    "followers": "measure.followers",
    "summarise_followers": "measure.followers",
    "layout_bytes": "measure.followers_layouts",
    "replay": "measure.replay",
    "benchmark": "measure.benchmark",
    "time_generation": "measure.generation",
    "amdahl": "measure.amdahl",
    "summarise_amdahl": "measure.amdahl",
    "drafter": "speculation.drafters",
    "generate": "speculation.generate",
    "compare_drafters": "speculation.comparison",
    "advise": "speculation.advisor",
    "survey_machine": "hardware.survey",
    "project_generation": "hardware.projection",
    "import_llama_bench": "hardware.llama_bench",
    "own_stage": "explain.own_stage",
    "Workshop": "workshop.exercises",
    "save_results": "publish.results",
    "load_results": "publish.results",
    "save_figure": "publish.export",
    "claims": "publish.claims",
}
_SUBPACKAGES = ["plot", "published", "widgets"]

__all__ = [*_HOMES, *_SUBPACKAGES]


def __getattr__(name: str) -> Any:
    if name in _SUBPACKAGES:
        return import_module(f"workbench.{name}")
    if name in _HOMES:
        return getattr(import_module(f"workbench.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'workbench' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
