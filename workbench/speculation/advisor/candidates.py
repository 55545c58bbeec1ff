"""The drafters and settings that the advisor tries."""

import os
import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any, Self

import numpy as np

from workbench.core.errors import InputError, WorkbenchWarning
from workbench.core.store import PathLike
from workbench.drafting.caches.cache import Cache
from workbench.drafting.limits import Limits
from workbench.models.curve import VerifyCurve
from workbench.models.heads import Draft
from workbench.models.server.program import Program
from workbench.models.server.session import ServerSession
from workbench.speculation.advisor.baseline import own_setting
from workbench.speculation.drafters.configured import Drafters, as_list
from workbench.speculation.drafters.families import BUILT_IN
from workbench.speculation.drafters.heads import HeadSetting
from workbench.speculation.drafters.server_types import SERVER_CACHE_DRAFT
from workbench.speculation.drafters.setting import SERVE, Setting, checked_state, cold_settings

FAMILIES = [name for name in BUILT_IN if name not in ("none", "ceiling")]
STRICT_LIMITS = Limits(context_min_total=(6, 3, 2, 1), context_percent=(90, 90, 75, 66))
_KEY_LENGTHS = (1, 2, 3, 4, 6, 8, 12)
# Tokens drafted for each one matched, and the length of match up to which it stays silent.
_SUFFIX_SHAPES = ((0.5, 0), (1, 0), (1, 2), (2, 0), (2, 2), (2, 4), (8, 3), (8, 5))
_HEADS = ("draft-mtp", "draft-eagle3", "draft-dflash", "draft-simple")
# Each takes real runs, so beyond those that the user names only the likeliest are tried.
_MOST_FOUND = 3


def draft_lengths(curve: VerifyCurve) -> list[int]:
    """1 to 3, llama-server's 8, and in each doubling the batch that is cheapest a token."""
    batches = np.arange(1, curve.largest_batch + 1)
    per_token = np.array(curve.pass_ms).mean(axis=0) / batches
    lengths = {1, 2, 3, SERVER_CACHE_DRAFT}
    for low, high in ((4, 8), (8, 12), (12, 16), (16, 24), (24, 32), (32, 65)):
        if low < curve.largest_batch:
            lengths.add(low + int(per_token[low:high].argmin()))
    return sorted(length for length in lengths if length < curve.largest_batch)


def near(lengths: list[int], *wanted: int) -> list[int]:
    return sorted({min(lengths, key=lambda length: abs(length - goal)) for goal in wanted})


def _grid(name: str, lengths: list[int], static: Cache | None) -> Iterator[dict[str, Any]]:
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
        yield from ({"n": n, "m": m} for n, m in product((2, 4), near(lengths, 3, 8)))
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
        for least, factor, length in product((1, 3), (0.5, 1, 2, 4), near(lengths, 8, 32)):
            yield {"min_match": least, "factor": factor, "draft": length}
    elif name == "suffix":
        few = near(lengths, 8, 12, 24, 64)
        for length, chance, (factor, silent) in product(few, (0.1, 0.4), _SUFFIX_SHAPES):
            shape = {"factor": factor, "offset": -factor * silent, "min_chance": chance}
            yield shape | {"draft": length, "depth": 24 if length <= 12 else 64}


def _combinations(lengths: list[int]) -> Iterator[Setting]:
    """A long draft after a long match, and failing that a short one from ngram-mod's table.

    On the tuning prompts this pair beat ngram-simple with ngram-map-k or ngram-cache behind it.
    """
    for n, m, (key, short) in product((4, 8), near(lengths, 8, 16), ((2, 1), (2, 3), (3, 3))):
        if m >= max(n, short):
            mod = {"mod_n_match": key, "mod_n_min": 0, "mod_n_max": short}
            yield Setting.of(
                "ngram-simple,ngram-mod", state="server", simple_n=n, simple_m=m, **mod
            )


def _at_each_length(given: Setting, lengths: list[int]) -> list[Setting]:
    """As the user set it up, and with shorter drafts. One of their own gets all that ours get."""
    if "draft" not in given.settings or given.needs_curve:
        return [given]
    unlimited = not given.is_built_in and "draft" not in given.chosen
    others = [length for length in lengths if unlimited or length < given.longest_draft]
    return [given, *(Setting.of(given, draft=length) for length in others)]


def _priced(options: list[Setting], curve: VerifyCurve, longest: int) -> list[Setting]:
    """Those of one drafter's settings whose every draft the curve has a price for."""
    room = curve.largest_batch - 1
    priced = [one for one in options if one.needs_curve or min(one.longest_draft, longest) <= room]
    if not priced:
        raise InputError(
            f"{options[0].label} drafts up to {options[0].longest_draft} tokens, and the "
            f"verify curve ends at {curve.largest_batch}. Extend it, or shorten the drafts."
        )
    return priced


@dataclass(frozen=True)
class Entrants:
    """The drafters that the user asked to have tried."""

    families: list[str]  # each stands for its whole grid of settings
    given: list[Setting]
    shared: bool = False  # whether to try the families warm as well
    kinds: Sequence[str] = ()  # of the heads and draft models to look for
    draft_models: Sequence[PathLike] = ()
    # The rest are known once there is a server.
    asked_for: Sequence[Draft] = ()  # by name, or in the server's command
    drafts: Sequence[Draft] = ()
    baseline: Setting = field(default_factory=lambda: Setting.of("none"))

    @classmethod
    def of(
        cls,
        drafters: Drafters = None,
        state: str = "isolated",
        draft_models: PathLike | Sequence[PathLike] = (),
    ) -> Self:
        listed = [*FAMILIES, *_HEADS] if drafters is None else as_list(drafters)
        families, kinds = (
            [one for one in listed if isinstance(one, str) and one in names]
            for names in (FAMILIES, _HEADS)
        )
        given = cold_settings(one for one in listed if one not in (*families, *kinds))
        files = [draft_models] if isinstance(draft_models, str | os.PathLike) else [*draft_models]
        return cls(families, given, checked_state(state) == "shared", kinds, files)

    def joined_by(self, server: ServerSession | None) -> Self:
        """With the heads and draft models that the server can run, and its own speculation."""
        if server is None:
            if self.draft_models or not (self.families or self.given):
                raise InputError(
                    "Heads and draft models are measured in llama-server. Put one on PATH, or "
                    "give the server's command."
                )
            return self
        found = server.drafts(self.draft_models)
        baseline = own_setting(server, found)
        own = [baseline.draft] if isinstance(baseline, HeadSetting) else []
        asked_for = [*own, *found[: len(self.draft_models)]]
        likeliest = [one for one in found if one.kind in self.kinds and one not in asked_for]
        drafts = list(dict.fromkeys([*asked_for, *likeliest[:_MOST_FOUND]]))
        if not (drafts or self.families or self.given):
            raise InputError(f"No {' or '.join(self.kinds)} was found; give it as draft_models=.")
        return replace(self, asked_for=asked_for, drafts=drafts, baseline=baseline)

    @property
    def largest_pass(self) -> int:
        """How far a curve must reach. The grids keep within any curve."""
        fixed = (one for one in (self.baseline, *self.given) if not one.needs_curve)
        return 1 + max(one.longest_draft for one in fixed)

    def candidates(
        self, curve: VerifyCurve, static: Cache | None, longest: int, *, server: bool = False
    ) -> list[Setting]:
        """Every setting to replay. No draft can pass `longest`, whatever its settings.

        `server` adds that state for every setting that has flags and keeps something between
        requests, a few combined types, and `workbench serve`.
        """
        lengths, found = draft_lengths(curve), [Setting.of("none")]
        for name in self.families:
            grid = [Setting.of(name, **values) for values in _grid(name, lengths, static)]
            found += _priced(grid, curve, longest)
        for given in self.given:
            found += _priced(_at_each_length(given, lengths), curve, longest)
        if server:
            keepers = [one for one in found if one.learns and one.server_flags]
            found += [replace(one, state="server") for one in keepers]
            if {"ngram-simple", "ngram-mod"} <= set(self.families):
                found += _combinations(lengths)
            if "adaptive" in self.families:
                found.append(replace(Setting.of("adaptive"), name=SERVE, state="server"))
        if self.shared:
            learners = [one for one in found if one.name in FAMILIES and one.learns]
            found += [replace(one, state="shared") for one in learners]
        return list({(one.label, one.state): one for one in found}.values())


def taken_by(program: Program, tried: list[Setting]) -> list[Setting]:
    """Without the settings whose flags this llama-server lacks."""

    def shape(setting: Setting) -> str:
        """Builds differ in the names of flags, so one trial serves all their values."""
        return re.sub(r" [\d.]+\b", "", setting.server_flags or "")

    shapes = {shape(one): one.server_flags for one in tried if one.family != "none"}
    refused = {key for key, flags in shapes.items() if flags and not program.accepts(flags)}
    if lost := ", ".join(dict.fromkeys(one.name for one in tried if shape(one) in refused)):
        message = f"llama-server {program.build} lacks the flags for {lost}; upgrade llama.cpp."
        warnings.warn(message, WorkbenchWarning, stacklevel=4)
    return [one for one in tried if shape(one) not in refused]
