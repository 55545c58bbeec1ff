"""A workbench for n-gram speculative decoding. The names in `__all__` are its public API."""

from workbench.lazy import lazy_names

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
    **dict.fromkeys(["plot", "published", "widgets"]),
}

__all__ = [*_HOMES]
__getattr__, __dir__ = lazy_names(__name__, _HOMES)
