"""What generation, comparison and advice all do before they run the model."""

import warnings
from collections.abc import Iterable, Sequence

from workbench.chats.requests import Request
from workbench.core.errors import InputError, UnavailableError, WorkbenchWarning
from workbench.drafting.caches.cache import Cache
from workbench.drafting.caches.operations import open_cache
from workbench.drafting.drafter import CacheSource
from workbench.models.engine import Engine
from workbench.speculation.drafters.configured import ConfiguredDrafter, DrafterSource, drafter
from workbench.text.tokenizers import Tokenizer

# An answer counts as part of a cache's corpus if the cache holds this many of its rarest 3-grams.
_LEAK_PROBES = 20
Drafters = DrafterSource | Sequence[DrafterSource]


def as_drafters(given: Drafters) -> list[DrafterSource]:
    listed = [*given] if isinstance(given, Sequence) and not isinstance(given, str) else [given]
    if not listed:
        raise InputError("There are no drafters to try; name at least one.")
    return listed


def with_static(source: DrafterSource, static: CacheSource) -> ConfiguredDrafter:
    """The drafter, with `static` as its cache if it is an ngram-cache that has none."""
    made = drafter(source)
    takes_it = static is not None and made.settings.get("static", static) is None
    return drafter(made, static=static) if takes_it else made


def caches_of(drafters: Iterable[ConfiguredDrafter], roles: Iterable[str]) -> list[Cache]:
    given = {one.settings.get(role) for role in roles for one in drafters}
    return [open_cache(cache) for cache in given if cache is not None]


def require_logits(engine: Engine) -> None:
    """Refuses now, and not after answers or a curve have been made in vain."""
    if not engine.gives_logits:
        raise UnavailableError(
            f"{engine.name} gives no logits, so our drafters cannot run in it. They run in "
            "llama-cpp-python (`make llama`) or MLX."
        )


def check_caches(drafters: list[ConfiguredDrafter], tokenizer: Tokenizer | None) -> None:
    for cache in caches_of(drafters, ("static", "dynamic")) if tokenizer else []:
        cache.require_tokenizer(tokenizer)


def warn_of_leaks(drafters: list[ConfiguredDrafter], transcripts: list[Request]) -> None:
    """A cache built from the text that it is scored on flatters the drafter."""
    for cache in caches_of(drafters, ("static",)):
        leaked = sorted({one.workload for one in transcripts[:64] if _holds(cache, one.answer)})
        if leaked:
            warnings.warn(
                f"The static cache seems to be built from the answers of {', '.join(leaked)}, "
                "which flatters it. Build it from other text.",
                WorkbenchWarning,
                stacklevel=3,
            )


def _holds(cache: Cache, answer: tuple[int, ...]) -> bool:
    inner = answer[1:-2]  # a text's ends are often cut into other tokens inside a corpus
    triples = set(zip(inner, inner[1:], inner[2:], strict=False))
    # Vocabularies list common tokens first, so high ids make the telling probes.
    rarest = sorted(triples, key=sum)[-_LEAK_PROBES:]
    return len(rarest) == _LEAK_PROBES and all(
        third in cache.followers(first, second)["token"] for first, second, third in rarest
    )


def number_repeated_labels(arms: list[ConfiguredDrafter]) -> None:
    """Two lambdas share a name, and one drafter may be run against itself to see the noise."""
    seen: dict[tuple[str, str], int] = {}
    for arm in arms:
        count = seen[arm.label, arm.state] = seen.get((arm.label, arm.state), 0) + 1
        if count > 1:
            arm.name = f"{arm.name} #{count}"
