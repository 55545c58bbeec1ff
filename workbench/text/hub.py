"""Files from the Hugging Face hub, which its client fetches and keeps."""

import errno
import functools
import os
import re
import threading
from collections.abc import Callable
from concurrent import futures
from contextlib import suppress
from pathlib import Path
from typing import Any

from workbench.core.errors import InputError, UnavailableError
from workbench.core.progress import has_listener, progress

_REPOSITORY = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?", re.ASCII)
_CANNOT_WRITE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EACCES, errno.EROFS)


def is_repository_name(name: str) -> bool:
    return bool(_REPOSITORY.fullmatch(name))


def download(
    repo: str, filename: str, *, revision: str | None = None, repo_type: str | None = None
) -> Path:
    """The file in the hub client's cache: a link that has the file's name, so do not resolve it.

    A file that is already here costs no network call. Raises InputError if the repository lacks
    the file, and UnavailableError for other failures.
    """
    if not is_repository_name(repo):
        raise InputError(f"{repo!r} is not a hub name; those look like owner/repository.")
    import huggingface_hub as hub

    where: dict[str, Any] = {"revision": revision, "repo_type": repo_type}
    try:
        if isinstance(known := hub.try_to_load_from_cache(repo, filename, **where), str):
            return Path(known)
        # One question without retries, so that being offline shows at once.
        size = hub.get_hf_file_metadata(hub.hf_hub_url(repo, filename, **where)).size
        fetch = functools.partial(hub.hf_hub_download, repo, filename, **where)
        return Path(_in_widget(fetch, filename, size) if has_listener() else fetch())
    except Exception as error:  # The client's errors come from several libraries, and change.
        kind = InputError if _status(error) == 404 else UnavailableError
        raise kind(f"Cannot download {filename} of {repo}: {_cause(error)}") from error


def _in_widget(fetch: Callable[..., Any], filename: str, size: int | None) -> str:
    """Feeds a widget's bar in place of the client's, and obeys its stop button.

    Xet reports from threads of its own, where an exception stops nothing, so this thread watches.
    """
    from tqdm import tqdm

    counters: list[tqdm] = []
    stopped = threading.Event()

    class Counter(tqdm):
        def __init__(self, **options: Any) -> None:
            super().__init__(**options | {"disable": True})
            counters.append(self)

        def update(self, n: float | None = 1) -> None:
            self.n += n or 0
            if stopped.is_set() and threading.current_thread().name.startswith(__name__):
                raise KeyboardInterrupt

    pool = futures.ThreadPoolExecutor(1, thread_name_prefix=__name__)
    transfer = pool.submit(fetch, tqdm_class=Counter)
    pool.shutdown(wait=False)
    try:
        with progress(f"Downloading {filename}", size, "B") as bar:
            while futures.wait([transfer], timeout=0.1).not_done:
                bar.move_to(max((counter.n for counter in counters), default=0))
    except KeyboardInterrupt:
        stopped.set()
        with suppress(ImportError):  # What the client does on Ctrl-C. It has no public name.
            from huggingface_hub.utils._xet import abort_xet_session

            abort_xet_session()
        raise
    return transfer.result()


def _status(error: Exception) -> int | None:
    return getattr(getattr(error, "response", None), "status_code", None)


def _cause(error: Exception) -> str:
    from huggingface_hub import constants, errors

    status = _status(error)
    if isinstance(error, OSError) and error.errno in _CANNOT_WRITE:
        return (
            f"{constants.HF_HUB_CACHE} cannot be written ({error.strerror}). "
            "Make room there, or set HF_HUB_CACHE to another folder."
        )
    if isinstance(error, errors.OfflineModeIsEnabled) and os.environ.get("HF_HUB_OFFLINE"):
        return "HF_HUB_OFFLINE is set. Unset it, or give a local file."
    if isinstance(error, errors.GatedRepoError):
        return "it is gated. Accept its terms on huggingface.co and run `hf auth login`."
    if status in (401, 403, 404):
        return (
            f"the hub has no such file, or keeps it private (HTTP {status}). "
            "Check the name, or give a local file."
        )
    detail = f"HTTP {status}" if status else (str(error) or type(error).__name__).splitlines()[0]
    return f"the transfer failed ({detail:.120}). Check the network, or give a local file."
