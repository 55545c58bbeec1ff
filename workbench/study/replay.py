"""Replays a text through the stages, as if a model had written it."""

from collections.abc import Iterable

import polars as pl

from workbench.core.checks import whole_number
from workbench.core.host.conditions import measuring
from workbench.core.provenance import DRAFTING, with_origin
from workbench.core.statistics import medians as medians
from workbench.core.statistics import take_turns
from workbench.corpora.corpora import CorpusSource, corpus
from workbench.drafting.drafter import CacheSource, checked_caches, readable_by
from workbench.drafting.limits import Limits
from workbench.drafting.native_drafter import MAX_CONTEXT, MAX_DRAFT
from workbench.drafting.stages import DEFAULT_STAGE, stage_names
from workbench.drafting.timed_replay import (
    MOST_REPEATS,
    USUAL_CTX,
    fitted_ctx,
    playable_ids,
    replay_once,
)

# The built-in corpora that come already split into a static part and a held-out one.
SPLIT_CORPORA = ("stdlib", "wikitext-103")


def replay(
    text: CorpusSource,
    *,
    static: CacheSource = None,
    dynamic: CacheSource = None,
    stages: str | Iterable[str] = DEFAULT_STAGE,
    ctx: int = USUAL_CTX,
    draft: int = 8,
    repeats: int = 3,
    limits: Limits | None = None,
) -> pl.DataFrame:
    """A row for each stage and repeat. Stages take turns, so a busy moment slows them alike.

    `text` is a corpus or token ids. The name of a corpus that comes split means its held-out part.
    Unless you give `ctx`, it shrinks to fit a short text.
    """
    names = stage_names(stages)
    whole_number("ctx", ctx, 2, MAX_CONTEXT)
    draft = whole_number("draft", draft, 1, MAX_DRAFT)
    repeats = whole_number("repeats", repeats, 1, MOST_REPEATS)
    source = corpus(text)
    if isinstance(text, str) and text in SPLIT_CORPORA:
        source = source.replay_part
    ctx = fitted_ctx(source, ctx)
    ids = playable_ids(source, ctx)
    static, dynamic = checked_caches(static, dynamic, source.tokenizer)
    files = {name: static and readable_by(name, static) for name in names}

    def sample(name: str) -> list[dict[str, object]]:
        measured = replay_once(name, ids, ctx, draft, files[name], dynamic, limits)
        return [{"stage": name, "repeat": None, "ctx": ctx, "draft": draft} | measured]

    with measuring():
        rows = take_turns("Replaying", names, repeats, sample)
    runs = pl.DataFrame(rows, schema_overrides={"us_per_drafted": pl.Float64})
    return with_origin(runs, DRAFTING)
