"""Whether the caches that drafters were given suit the model, and the text that they meet."""

import warnings
from collections.abc import Iterable

from workbench.chats.transcript import Transcript
from workbench.core.errors import WorkbenchWarning
from workbench.drafting.caches.cache import Cache
from workbench.drafting.caches.operations import open_cache
from workbench.drafting.drafter import CacheSource
from workbench.speculation.drafters.configured import DrafterSource
from workbench.speculation.drafters.setting import Setting
from workbench.text.tokenizers import Tokenizer

# An answer counts as part of a cache's corpus if the cache holds this many of its rarest 3-grams.
_LEAK_PROBES = 20


def with_static(source: DrafterSource, static: CacheSource) -> Setting:
    """With `static` as its cache, if it takes one and has none."""
    setting = Setting.of(source)
    takes_it = static is not None and setting.settings.get("static", static) is None
    return Setting.of(setting, static=static) if takes_it else setting


def _caches_of(settings: Iterable[Setting], *roles: str) -> list[Cache]:
    given = {one.settings.get(role) for one in settings for role in roles}
    return [open_cache(cache) for cache in given if cache is not None]


def require_tokenizer(settings: list[Setting], tokenizer: Tokenizer | None) -> None:
    """Refuses a cache of other ids now, and not after answers or a curve were made in vain."""
    for cache in _caches_of(settings, "static", "dynamic"):
        cache.require_tokenizer(tokenizer)


def warn_of_leaks(settings: list[Setting], transcripts: list[Transcript]) -> None:
    """A cache built from the text that it is scored on flatters the drafter."""
    for cache in _caches_of(settings, "static"):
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
