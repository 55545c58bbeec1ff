"""The drafters and settings that the advisor tries."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from workbench.core.errors import InputError
from workbench.drafting.caches.cache import Cache
from workbench.drafting.limits import Limits
from workbench.models.curve import VerifyCurve
from workbench.speculation.drafters.built_in import DRAFTER_TYPES
from workbench.speculation.drafters.configured import ConfiguredDrafter, DrafterSource, drafter
from workbench.speculation.drafters.drafter_type import Settings
from workbench.speculation.drafters.server_types import SERVER_CACHE_DRAFT

FAMILIES = [name for name in DRAFTER_TYPES if name not in ("none", "ceiling")]
STRICT_LIMITS = Limits(context_min_total=(6, 3, 2, 1), context_percent=(90, 90, 75, 66))
# These learn nothing from one request for the next.
_STATELESS = ("none", "ngram-simple", "prompt-lookup", "sam")
_KEY_LENGTHS = (1, 2, 3, 4, 6, 8, 12)
# Tokens drafted for each one matched, and the length of match up to which it stays silent.
_SUFFIX_SHAPES = ((0.5, 0), (1, 0), (1, 2), (2, 0), (2, 2), (2, 4), (8, 3), (8, 5))


def draft_lengths(curve: VerifyCurve) -> list[int]:
    """1 to 3, llama-server's 8, and in each doubling the batch that is cheapest a token."""
    batches = np.arange(1, curve.largest_batch + 1)
    per_token = np.array(curve.pass_ms).mean(axis=0) / batches
    lengths = {1, 2, 3, SERVER_CACHE_DRAFT}
    for low, high in ((4, 8), (8, 12), (12, 16), (16, 24), (24, 32), (32, 65)):
        if low < curve.largest_batch:
            lengths.add(low + int(per_token[low:high].argmin()))
    return sorted(length for length in lengths if length < curve.largest_batch)


def _near(lengths: list[int], *wanted: int) -> list[int]:
    return sorted({min(lengths, key=lambda length: abs(length - near)) for near in wanted})


def _grid(name: str, lengths: list[int], static: Cache | None) -> Iterator[Settings]:
    yield {}
    if name == "ngram-cache":
        for length, limits in product(lengths, (None, STRICT_LIMITS)):
            yield {"draft": length, "limits": limits}
        if static is not None:
            yield from ({"draft": length, "static": static} for length in lengths)
    elif name in ("ngram-simple", "ngram-map-k"):
        pairs = product(_KEY_LENGTHS, lengths)
        yield from ({"n": n, "m": m} for n, m in pairs if m >= n or name == "ngram-map-k")
    elif name == "ngram-map-k4v":
        # It drafts much as map-k does, so a few shapes are enough to show where it differs.
        yield from ({"n": n, "m": m} for n, m in product((2, 4), _near(lengths, 3, 8)))
    elif name == "ngram-mod":
        for n, length in product((*_KEY_LENGTHS[1:], 24), lengths):
            yield {"n_match": n, "n_min": 0, "n_max": length}
            if length > 3 and n > 2:
                yield {"n_match": n, "n_min": length, "n_max": length}
    elif name == "prompt-lookup":
        yield from ({"draft": length} for length in lengths)
        for n, length in product(_KEY_LENGTHS[:-1], lengths):
            yield {"min_n": n, "max_n": 12, "draft": length}
    elif name == "sam":
        for least, factor, length in product((1, 3), (0.5, 1, 2, 4), _near(lengths, 8, 32)):
            yield {"min_match": least, "factor": factor, "draft": length}
    elif name == "suffix":
        few = _near(lengths, 8, 12, 24, 64)
        for length, chance, (factor, silent) in product(few, (0.1, 0.4), _SUFFIX_SHAPES):
            shape = {"factor": factor, "offset": -factor * silent, "min_chance": chance}
            yield shape | {"draft": length, "depth": 24 if length <= 12 else 64}


def _combinations(lengths: list[int]) -> Iterator[ConfiguredDrafter]:
    """A long draft after a long match, and failing that a short one from ngram-mod's table.

    On the tuning prompts this pair beat ngram-simple with ngram-map-k or ngram-cache behind it.
    """
    for n, m, (key, short) in product((4, 8), _near(lengths, 8, 16), ((2, 1), (2, 3), (3, 3))):
        if m >= max(n, short):
            mod = {"mod_n_match": key, "mod_n_min": 0, "mod_n_max": short}
            yield drafter("ngram-simple,ngram-mod", state="server", simple_n=n, simple_m=m, **mod)


def _shortened(given: ConfiguredDrafter, lengths: list[int]) -> list[ConfiguredDrafter]:
    """A drafter that the user has set up: as it is, and with shorter drafts if it has a limit."""
    if "draft" not in given.settings or given.needs_curve:
        return [given]
    shorter = [length for length in lengths if length < given.longest_draft]
    return [given, *(drafter(given, draft=length) for length in shorter)]


def candidates(
    sources: list[DrafterSource],
    curve: VerifyCurve,
    static: Cache | None,
    *,
    shared: bool,
    longest: int,
    server: bool = False,
) -> list[ConfiguredDrafter]:
    """A name stands for its whole grid. No draft can pass `longest`, whatever its settings.

    `server` adds that state for every setting that has flags and keeps something between
    requests, and a few combined types.
    """
    lengths, found = draft_lengths(curve), [drafter("none")]
    for source in sources:
        if isinstance(source, str) and source in FAMILIES:
            options = [drafter(source, **settings) for settings in _grid(source, lengths, static)]
        else:
            options = _shortened(drafter(source), lengths)
        priced = [
            one
            for one in options
            if one.needs_curve or min(one.longest_draft, longest) < curve.largest_batch
        ]
        if not priced:
            raise InputError(
                f"{options[0].label} drafts up to {options[0].longest_draft} tokens, and the "
                f"verify curve ends at {curve.largest_batch}. Extend it, or shorten the drafts."
            )
        found += priced
    if server:
        named = {source for source in sources if isinstance(source, str)}
        keepers = [one for one in found if one.name not in _STATELESS and one.server_flags]
        found += [one.fresh("server") for one in keepers]
        found += [one for one in _combinations(lengths) if named.issuperset(one.name.split(","))]
    if shared:
        learners = [one for one in found if one.name in FAMILIES and one.name not in _STATELESS]
        found += [one.fresh("shared") for one in learners]
    return list({(one.label, one.state): one for one in found}.values())
