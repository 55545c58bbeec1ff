"""Replays a text through the stages, as if a model had written it."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl

from workbench.core.checks import TokenArray, whole_number
from workbench.core.host.conditions import measuring
from workbench.core.host.fresh import in_fresh_process
from workbench.core.provenance import MEASURED_DRAFTING
from workbench.core.statistics import take_turns
from workbench.corpora.corpus import Corpus, CorpusSource, corpus
from workbench.drafting.caches.cache import Cache
from workbench.drafting.drafter import CacheSource, checked_caches, readable_by
from workbench.drafting.limits import Limits
from workbench.drafting.native_drafter import MAX_CONTEXT, MAX_DRAFT
from workbench.drafting.stages import DEFAULT_STAGE, stage_names
from workbench.drafting.timed_replay import MOST_REPEATS, fitted_ctx, playable_ids, replay_once
from workbench.study.peak import bare_replay

# The built-in corpora that come already split into a static part and a held-out one.
SPLIT_CORPORA = ("stdlib", "wikitext-103")


@dataclass(frozen=True, eq=False)
class Replay:
    """A text that is ready to be played in chunks of `ctx` tokens, with drafts of up to `draft`."""

    text: Corpus
    ids: TokenArray
    ctx: int
    draft: int

    @classmethod
    def of(cls, text: Corpus, ctx: int | None = None, draft: int = 8) -> Self:
        """With no `ctx` it is 4,096, or less if the text is short."""
        draft = whole_number("draft", draft, 1, MAX_DRAFT)
        ctx = fitted_ctx(text) if ctx is None else whole_number("ctx", ctx, 2, MAX_CONTEXT)
        return cls(text, playable_ids(text, ctx), ctx, draft)

    def time(
        self,
        stages: list[str],
        repeats: int,
        static: Cache | None = None,
        dynamic: Cache | None = None,
        limits: Limits | None = None,
    ) -> pl.DataFrame:
        """A row for each stage and repeat. Stages take turns, so a busy moment slows them alike."""
        files = {stage: static and readable_by(stage, static) for stage in stages}

        def sample(stage: str) -> list[dict[str, Any]]:
            run = replay_once(stage, self.ids, self.ctx, self.draft, files[stage], dynamic, limits)
            return [{"stage": stage, "repeat": None, "ctx": self.ctx, "draft": self.draft} | run]

        with measuring():
            rows = take_turns("Replaying", stages, repeats, sample)
        runs = pl.DataFrame(rows, schema_overrides={"us_per_drafted": pl.Float64})
        return MEASURED_DRAFTING.stamp(runs)

    def peak_mb(self, stage: str, static: Cache | None) -> float:
        """Of one run in a fresh process. Python and numpy add about as much to every stage."""
        label = f"Measuring the memory of {stage}"
        with self.bare_arguments(stage, static) as arguments:
            return in_fresh_process(label, bare_replay, *arguments) / 1e6

    @contextmanager
    def bare_arguments(self, stage: str, static: Cache | None) -> Iterator[tuple[Any, ...]]:
        """What another process gives to `bare_replay`. The ids are in a file for the block."""
        file = static and readable_by(stage, static)
        with tempfile.TemporaryDirectory() as folder:
            np.save(ids := str(Path(folder, "ids.npy")), self.ids)
            yield stage, ids, self.ctx, self.draft, file and str(file.path), file and file.format


def replay(
    text: CorpusSource,
    *,
    static: CacheSource = None,
    dynamic: CacheSource = None,
    stages: str | Iterable[str] = DEFAULT_STAGE,
    ctx: int | None = None,
    draft: int = 8,
    repeats: int = 3,
    limits: Limits | None = None,
) -> pl.DataFrame:
    """Times the stages on a text: a row for each stage and repeat.

    `text` is a corpus or token ids. The name of a corpus that comes split means its held-out part.
    Unless you give `ctx` it is 4,096, and shrinks to fit a short text.
    """
    names = stage_names(stages)
    repeats = whole_number("repeats", repeats, 1, MOST_REPEATS)
    played = corpus(text)
    if isinstance(text, str) and text in SPLIT_CORPORA:
        played = played.replay_part
    caches = checked_caches(static, dynamic, played.tokenizer)
    return Replay.of(played, ctx, draft).time(names, repeats, *caches, limits=limits)
