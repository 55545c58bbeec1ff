"""llama.cpp's n-gram drafter, as any of the stages."""

import time
from pathlib import Path

from workbench.core import checksums, store
from workbench.core.binding import Handle, lib, long_call, new, on_thread, query, text
from workbench.core.errors import InputError
from workbench.drafting.caches.cache import Cache
from workbench.drafting.caches.operations import open_cache
from workbench.drafting.caches.records import warn_of_saturation
from workbench.drafting.limits import Limits, native_limits
from workbench.drafting.native_drafter import NativeDrafter
from workbench.drafting.stages import DEFAULT_STAGE, TUNED_LADDER, checked_stage
from workbench.text import tokenizers
from workbench.text.tokenizers import TokenizerSource

CacheSource = Cache | store.PathLike | None


class Drafter(NativeDrafter):
    """Guesses next tokens from the counts in a context, a dynamic and a static cache.

    Every stage gives the same drafts. `static` and `dynamic` are cache files of any format. Name
    the model's `tokenizer` to have a cache that was made with another one refused.
    """

    def __init__(
        self,
        stage: str = DEFAULT_STAGE,
        *,
        static: CacheSource = None,
        dynamic: CacheSource = None,
        limits: Limits | None = None,
        tokenizer: TokenizerSource = None,
    ) -> None:
        self.stage = checked_stage(stage)
        self._static, earlier = checked_caches(static, dynamic, tokenizer)
        # The files whose counts it holds, which it can therefore replace without loss.
        self._holds = {store.file_hash(earlier)} if earlier else set()
        handle, self.load_ms = open_stage(stage, self._static, earlier, limits)
        super().__init__(handle)

    # Sizing or freeing the early stages visits millions of nodes, so these four use a thread.
    @property
    def cache_bytes(self) -> int:
        return on_thread(query, lib.wb_drafter_bytes, self._handle).result()

    @property
    def static_bytes(self) -> int:
        return on_thread(query, lib.wb_stage_static_bytes, self._handle).result()

    def close(self) -> None:
        on_thread(self._handle.close).result()

    def __exit__(self, *failure: object) -> None:
        if failure[0] is KeyboardInterrupt:
            on_thread(self._handle.close)
        else:
            self.close()

    def save_dynamic(self, path: store.PathLike) -> Cache:
        """Writes all that has been merged so far in llama.cpp's format, for a later `dynamic=`.

        Only you can read the file. One there with counts that this drafter lacks is moved aside.
        """
        target = store.user_path(path)
        if self._static and target.exists() and target.samefile(self._static.path):
            raise InputError(f"{target} is this drafter's static cache; choose another name.")
        saturated = new("uint64_t *")
        with store.atomic_write(path, self._has_counts_of, private=True) as temporary:
            long_call("Saving", lib.wb_stage_save_dynamic, self._handle, temporary, saturated)
            self._holds.add(checksums.sha256(temporary))
        warn_of_saturation(saturated[0])
        return open_cache(target)

    def _has_counts_of(self, path: Path) -> bool:
        return not path.stat().st_size or store.file_hash(path) in self._holds

    def __repr__(self) -> str:
        static = f"static cache {self._static.path.name:.40}" if self._static else "no static cache"
        return f"<Drafter {self.stage}, {static}>"


def checked_caches(
    static: CacheSource, dynamic: CacheSource, tokenizer: TokenizerSource
) -> tuple[Cache | None, Cache | None]:
    caches = [None if source is None else open_cache(source) for source in (static, dynamic)]
    if tokenizer is not None:
        for cache in filter(None, caches):
            cache.require_tokenizer(tokenizers.tokenizer(tokenizer))
    return caches[0], caches[1]


def readable_by(stage: str, static: Cache) -> Cache:
    """The static cache in a format that the stage reads, converted once if need be."""
    wanted = text(query(lib.wb_stage_format, stage))
    if static.format != "constmap" or wanted == "constmap":
        return static.as_format(wanted)
    if stage in TUNED_LADDER:
        return static
    raise InputError(
        f"The stage {stage} cannot draft from {static.path}: a constmap cache holds no keys to "
        "build its map from. Use constmap, precheck or tuned, or a llama or native cache."
    )


def open_stage(
    stage: str, static: Cache | None, dynamic: Cache | None, limits: Limits | None
) -> tuple[Handle, float]:
    """The C drafter, and the milliseconds that loading took. Converting a file is not counted."""
    file = static and readable_by(stage, static)
    earlier = dynamic and dynamic.as_format("llama")
    arguments = (stage, native_limits(limits), file and file.path, file and file.format)
    # Mapping a file is over sooner than a thread could start.
    label = "Loading the static cache" if file and file.format != "native" else None
    began = time.perf_counter()
    handle = Handle.opened_by(
        lib.wb_stage_open, *arguments, free=lib.wb_drafter_free, what="drafter", label=label
    )
    if earlier:
        long_call("Loading the dynamic cache", lib.wb_stage_load_dynamic, handle, earlier.path)
    return handle, (time.perf_counter() - began) * 1e3
