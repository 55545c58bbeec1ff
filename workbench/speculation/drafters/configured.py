"""A setting together with what it has learnt so far, which is what `wb.drafter()` returns."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Protocol

from workbench.chats.transcript import Transcript
from workbench.core.checks import Tokens, as_token_ids, whole_number
from workbench.core.errors import InputError
from workbench.drafting.native_drafter import MAX_DRAFT, NativeDrafter
from workbench.speculation.drafters.running import NO_FEEDBACK, DraftFunction, Running, Target
from workbench.speculation.drafters.setting import BORROWED, Setting

# Tokens appended in one call, so that a long text can be interrupted.
_APPEND_SLICE = 1 << 15


class ConfiguredDrafter:
    """What `drafter()` returns. It takes memory only from its first use."""

    def __init__(self, setting: Setting) -> None:
        self.setting, self.longest_draft = setting, setting.longest_draft
        self.warm = setting.family == BORROWED  # whether it may have learnt from earlier requests
        self._running: Running | None = None
        self._target = Target()
        self._in_request = False

    def __repr__(self) -> str:
        return f"<drafter {self.setting.label}, {self.setting.state}>"

    @property
    def server_flags(self) -> str | None:
        """The llama-server flags that give these drafts, or None if no flags do."""
        return self.setting.server_flags

    def begin(self, request: Transcript, target: Target) -> Running:
        """Readies it for a request, which `merge` ends."""
        if self._in_request:
            self.merge()
        self._target = replace(target, end_tokens=request.end_tokens)
        running = self._started()
        running.begin(request)
        return running

    def _started(self) -> Running:
        self._running = self._running or self.setting.start(self._target)
        self._in_request = True
        return self._running

    def append(self, tokens: Tokens | int) -> None:
        """Adds a prompt, or tokens that the model has produced, to the history."""
        ids = as_token_ids(tokens)
        for at in range(0, len(ids), _APPEND_SLICE):
            self._started().step(NO_FEEDBACK, ids[at : at + _APPEND_SLICE].tolist(), 0)

    def draft(self, length: int | None = None) -> list[int]:
        """Guesses at most `length` next tokens, and no more than its settings allow."""
        most = MAX_DRAFT if length is None else whole_number("length", length, 0, MAX_DRAFT)
        return self._started().step(NO_FEEDBACK, [], min(most, self.longest_draft))[0]

    def accepted(self, count: int) -> None:
        """Says how many tokens of the last draft were kept, before they are appended."""
        self._started().step(whole_number("count", count, 0, MAX_DRAFT), [], 0)

    @property
    def reason(self) -> str | None:
        """Why the last draft ended where it did."""
        return self._running.reason() if self._running else None

    def merge(self) -> None:
        """Ends a request. An isolated drafter forgets it, and the others learn from it."""
        self._in_request = False
        if self.setting.state == "isolated":
            self._running = None
        elif self._running and self.setting.family != "none":
            self._running.merge()
            self.warm = True


class DraftObject(Protocol):
    def append(self, tokens: list[int], /) -> object: ...
    def draft(self, most: int, /) -> Tokens | None: ...


OwnDrafter = NativeDrafter | DraftFunction | DraftObject | type[DraftObject]
DrafterSource = str | Setting | ConfiguredDrafter | OwnDrafter | None
Drafters = DrafterSource | Sequence[DrafterSource]


def drafter(
    source: DrafterSource = "adaptive", /, *, state: str | None = None, **settings: Any
) -> ConfiguredDrafter:
    """A drafter for `generate`, `compare_drafters` and `advise`, or to step by hand.

    `source` is a name, a stage of ngram-cache, a `function(history, most)` that returns token
    ids, or an object with `append(tokens)` and `draft(most)`. With `state="isolated"`, the
    default, every request starts cold; with "shared", what it learns serves later requests;
    with "server", it keeps what a running llama-server keeps. That server's types combine, as in
    "ngram-simple,ngram-mod", whose settings are `simple_n`, `mod_n_max` and so on.
    The other keywords are its settings, as in `drafter("ngram-simple", n=4, m=7)`.
    """
    if isinstance(source, ConfiguredDrafter) and state is None and not settings:
        return source
    return ConfiguredDrafter(Setting.of(source, state=state, **settings))


def as_list(given: Drafters) -> list[DrafterSource]:
    listed = [*given] if isinstance(given, Sequence) and not isinstance(given, str) else [given]
    if not listed:
        raise InputError("There are no drafters to try; name at least one.")
    return listed
