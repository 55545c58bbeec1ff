"""What a measurement depended on: the code, the compiler, the libraries and the inputs."""

import functools
import hashlib
import platform
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Any

import polars as pl

from workbench.core import paths
from workbench.core.errors import InputError
from workbench.core.store import key_of

_LIBRARIES = [
    "prompt-lookup-workbench",
    "cffi",
    "llama-cpp-python",
    "numpy",
    "plotly",
    "polars",
    "tokenizers",
]

UNPINNED = (
    "stdlib differs between Python versions, so shared work needs a pinned corpus, "
    "such as wikitext-103-test or a file published with it"
)

# The C in four areas. A file belongs to the one that its folder names, or else to the stages.
_AREAS = ("stages", "drafters", "builder", "hardware")
_NOT_IN_LIBRARY = {"tests", "fuzz", "probe"}
# The areas that each table times. A table that is not listed may have timed any.
_TIMED_BY = {
    **dict.fromkeys(["stages", "peak_memory", "cache_memory", "memory_check"], ("stages",)),
    **dict.fromkeys(["follow_up", "real_generation", "comparison"], ("stages", "drafters")),
    **dict.fromkeys(["ranking", "comparison_ranking"], ("stages", "drafters")),
    **dict.fromkeys(["bandwidth", "projections", "roofline", "startup"], ("hardware",)),
    **dict.fromkeys(["followers", "generation", "verify_curve", "features", "stock_build"], ()),
}


@functools.cache
def fingerprints(native: Path) -> dict[str, str]:
    """A hash of each area's C."""
    files: dict[str, list[str]] = {area: [] for area in _AREAS}
    for path in sorted(native.rglob("*.[ch]")):
        folder = path.relative_to(native).parts[0]
        if folder not in _NOT_IN_LIBRARY:
            area = path.stem if folder == "api" else folder
            files[area if area in files else "stages"].append(path.read_text("utf-8"))
    return {area: key_of(texts)[:16] for area, texts in files.items()}


def same_code(table: str, *records: dict[str, Any]) -> bool:
    """Whether the C that a table timed was the same in each of its records."""
    if len({record["code"]["native"] for record in records}) == 1:
        return True
    areas = _TIMED_BY.get(table, _AREAS)
    return all(len({_hash_of(area, record) for record in records}) == 1 for area in areas)


def _hash_of(area: str, record: dict[str, Any]) -> str:
    # Where a record has no hash of an area, any change to the C may have been there.
    return record.get("timed_code", {}).get(area, record["code"]["native"])


@functools.cache
def _python_hash() -> str:
    digest = hashlib.sha256()
    for path in sorted(paths.PACKAGE.rglob("*.py")):
        name = path.relative_to(paths.PACKAGE)
        if name.parts[0] != "_bundled":
            digest.update(name.as_posix().encode() + b"\0" + path.read_bytes())
    return digest.hexdigest()


def software() -> dict[str, Any]:
    from workbench.core.binding import build_record

    build = build_record()
    versions = {"python": platform.python_version()}
    for library in _LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            versions[library] = metadata.version(library)
    return {
        "compiler": build["compiler"],
        "flags": build["flags"],
        "code": {"native": build["source_hash"], "python": _python_hash()},
        "timed_code": fingerprints(paths.NATIVE),
        "libraries": versions,
    }


def inputs(**given: Any) -> dict[str, dict[str, str]]:
    """The `name` and `hash` of each corpus, text, tokenizer and model that is not None."""
    if given.get("tokenizer") is None:
        owners = (getattr(item, "tokenizer", None) for item in given.values())
        given["tokenizer"] = next((owner for owner in owners if owner is not None), None)
    return {role: _identity(role, item) for role, item in given.items() if item is not None}


def _identity(role: str, item: Any) -> dict[str, str]:
    digest = getattr(item, "fingerprint" if role == "tokenizer" else "content_hash", None)
    if digest is None:
        maker = "corpus" if role == "text" else role
        message = f"{role}= takes what wb.{maker}(...) returns, not {item!r:.60}."
        if isinstance(item, dict | list):
            message += " A table that compares several needs none."
        raise InputError(message)
    note = {"note": UNPINNED} if role != "tokenizer" and is_unpinned(item.name) else {}
    return {"name": item.name, "hash": digest} | note


def is_unpinned(corpus_name: str) -> bool:
    return corpus_name.partition(",")[0] == "stdlib"


def compared(table: pl.DataFrame) -> dict[str, dict[str, str]]:
    """The inputs that a table names in its own rows, as "corpus 1", "corpus 2" and so on."""
    found = {}
    for role, named_by in (("corpus", "corpus"), ("text", "corpus"), ("tokenizer", "tokenizer")):
        if {named_by, f"{role}_hash"} <= set(table.columns):
            pairs = table.select(pl.col(named_by, f"{role}_hash").cast(pl.String)).drop_nulls()
            for number, (name, digest) in enumerate(pairs.unique(maintain_order=True).rows(), 1):
                found[f"{role} {number}"] = {"name": name, "hash": digest}
    return found
