"""Files from the Hugging Face hub, kept in the cache folder."""

import errno
import hashlib
import os
import re
import shutil
from pathlib import Path

from workbench import store
from workbench.errors import InputError, UnavailableError

_REPOSITORY = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?", re.ASCII)


def is_repository_name(name: str) -> bool:
    return bool(_REPOSITORY.fullmatch(name))


def download(
    repo: str, filename: str, *, revision: str | None = None, repo_type: str | None = None
) -> Path:
    """The file, from our cache folder, else from the hub client's own cache, else from the hub.

    A file that is already here costs no network call. A failed download leaves nothing behind.
    Raises InputError if the repository lacks the file, and UnavailableError for other failures.
    """
    if not is_repository_name(repo):
        raise InputError(f"{repo!r} is not a hub name; those look like owner/repository.")
    key = store.key_of(repo, filename, revision, repo_type)[:16]
    return store.stored(
        "downloads",
        key,
        f"-{Path(filename).name}",
        lambda path: _fetch(repo, filename, revision, repo_type, path),
    )


def _fetch(repo: str, name: str, revision: str | None, repo_type: str | None, to: Path) -> None:
    import huggingface_hub as hub

    try:
        known = hub.try_to_load_from_cache(repo, name, revision=revision, repo_type=repo_type)
        if isinstance(known, str) and _matches_its_name(Path(known).resolve()):
            shutil.copyfile(known, to)
            return
        # One question without retries, so that being offline shows at once.
        hub.get_hf_file_metadata(hub.hf_hub_url(repo, name, revision=revision, repo_type=repo_type))
        fetched = hub.hf_hub_download(
            repo, name, revision=revision, repo_type=repo_type, cache_dir=to.parent / "hub"
        )
    except Exception as error:  # The client's errors come from several libraries, and change.
        if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        kind = InputError if _status(error) == 404 else UnavailableError
        raise kind(f"Cannot download {name} of {repo}: {_cause(error)}") from error
    blob = Path(fetched).resolve()
    if not _matches_its_name(blob):
        raise UnavailableError(f"The download of {name} of {repo} was damaged. Try again.")
    blob.replace(to)


def _matches_its_name(blob: Path) -> bool:
    """The hub names a large file by its SHA-256, and a small one by its git hash."""
    if not re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", blob.name):
        return True
    start = b"blob %d\0" % blob.stat().st_size
    digest = hashlib.sha1(start) if len(blob.name) == 40 else hashlib.sha256()
    with blob.open("rb") as file:
        return hashlib.file_digest(file, lambda: digest).hexdigest() == blob.name


def _status(error: Exception) -> int | None:
    return getattr(getattr(error, "response", None), "status_code", None)


def _cause(error: Exception) -> str:
    from huggingface_hub import errors

    status = _status(error)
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
