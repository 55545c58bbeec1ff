"""Recognises the inputs of the original study in results, since only they give its counts."""

from workbench import published
from workbench.results.folders import SavedRun

CORPUS = "wikitext-103"
TOKENIZER = "Qwen/Qwen2.5-0.5B-Instruct"

# The raw test split as its authors distribute it, and the Qwen2 vocabulary, which Qwen2.5 shares.
_TEXT_HASH = "173c87a53759e0201f33e0ccf978e510c2042d7f2cb78229d9a50d79b9e7dd08"
_TOKENIZER_FINGERPRINT = "59bb58a03fdbc43cafc12c6b79e198a6d88623522a895b291faa2a25c93c31d3"


def is_corpus(run: SavedRun, table: str = "stages") -> bool:
    names = (CORPUS, f"{CORPUS}, static part")
    return run.record(table)["inputs"].get("corpus", {}).get("name") in names


def is_tokenizer(run: SavedRun, table: str = "stages") -> bool:
    item = run.record(table)["inputs"].get("tokenizer", {})
    return item.get("hash") == _TOKENIZER_FINGERPRINT or item.get("name") == TOKENIZER


def _is_text(run: SavedRun) -> bool:
    item = run.record("stages")["inputs"].get("text")
    if item is None:
        return is_corpus(run)  # Its own held-out part.
    return item["hash"] == _TEXT_HASH or item["name"] in (
        f"{CORPUS}-test",
        f"{CORPUS}, replay part",
    )


def why_counts_differ(run: SavedRun, static_mb: float) -> str | None:
    """What keeps the run's counts at this size from being comparable with the published ones."""
    figures, runs = published.source("original").figures, run.tables["stages"]
    needs = {
        "WikiText-103 as the corpus": not static_mb or is_corpus(run),
        "the WikiText test split as the text": _is_text(run),
        "the Qwen2.5 tokenizer": is_tokenizer(run),
    } | {f"{name} {figures[name]}": set(runs[name]) == {figures[name]} for name in ("ctx", "draft")}
    lacking = [need for need, met in needs.items() if not met]
    return f"It takes {' and '.join(lacking)}." if lacking else None
