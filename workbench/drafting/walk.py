"""A text played through the drafter pass by pass, with the C trace of any one of its guesses.

Questions and answers are JSON, as widgets/steppers/draft_stepper.js asks them.
"""

import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from workbench.core.checks import TokenArray
from workbench.core.errors import InputError
from workbench.drafting.caches.cache import Cache
from workbench.drafting.drafter import Drafter
from workbench.drafting.limits import Limits, limit_of
from workbench.drafting.trace import Tracer
from workbench.text.tokenizers import Tokenizer

# Every change of a control plays the whole text again, which must take a fraction of a second.
MOST_TOKENS = 1000
MOST_CHARACTERS = 20 * MOST_TOKENS

Json = dict[str, Any]


def first_settings(text: str, static: bool) -> Json:
    """llama.cpp's limits, as a least total and a percent for each cache and n."""
    orders = {"context": (1, 2, 3, 4), "dynamic": (1, 2, 3, 4), "static": (2,)}
    limits = {cache: [limit_of(Limits(), cache, n) for n in ns] for cache, ns in orders.items()}
    return {"text": text, "earlier": "", "static": static, "limits": limits, "length": 8}


def _limits(settings: Json) -> Limits:
    given: Json = {}
    for cache, pairs in settings["limits"].items():
        for name, values in zip(("min_total", "percent"), zip(*pairs, strict=True), strict=True):
            given[f"{cache}_{name}"] = values[0] if cache == "static" else values
    return Limits(**given)


class Walker:
    """The `earlier` text of the settings was generated before, and fills the dynamic cache."""

    def __init__(self, tokenizer: Tokenizer, static: Cache | None) -> None:
        self._tokenizer, self._static = tokenizer, static
        self._folder = tempfile.TemporaryDirectory()
        self._loaded: tuple[bool, str] = (False, "")
        self._dynamic: Cache | None = None
        self._tracer = Tracer()

    def _load(self, settings: Json) -> None:
        if (wanted := (settings["static"], settings["earlier"])) == self._loaded:
            return
        if len(settings["earlier"]) > MOST_CHARACTERS:
            raise InputError(f"The earlier text may have up to {MOST_CHARACTERS:,} characters.")
        self._dynamic = None
        if len(ids := self._tokenizer.encode(settings["earlier"])) > 1:
            with Drafter() as drafter:
                drafter.append(ids)
                drafter.merge()
                (path := Path(self._folder.name, "earlier")).unlink(missing_ok=True)
                self._dynamic = drafter.save_dynamic(path)
        static = self._static if settings["static"] else None
        stale, self._tracer = self._tracer, Tracer(static=static, dynamic=self._dynamic)
        stale.close()
        self._loaded = wanted

    def _tokens(self, settings: Json) -> TokenArray:
        return self._tokenizer.encode(settings["text"][:MOST_CHARACTERS])

    def _spelt(self, tokens: Iterable[int]) -> dict[int, str]:
        """With a character for each byte."""
        return {t: self._tokenizer.token_bytes(t).decode("latin-1") for t in set(tokens)}

    def walk(self, settings: Json) -> Json:
        """The text stands in for the model, as in a replay.

        In each of the `passes`, with `start` tokens known, it checks `draft` and keeps `accepted`.
        """
        self._load(settings)
        whole = self._tokens(settings)
        tokens = whole[:MOST_TOKENS]
        ids, passes, known = tokens.tolist(), [], 1
        static = self._static.as_format("native") if self._static and settings["static"] else None
        seen = set(ids)
        with Drafter(static=static, dynamic=self._dynamic, limits=_limits(settings)) as drafter:
            drafter.append(tokens[:1])
            while known < len(ids):
                draft = drafter.draft(settings["length"])
                agreed = [a == b for a, b in zip(draft, ids[known:], strict=False)]
                accepted = [*agreed, False].index(False)
                passes.append({"start": known, "draft": draft, "accepted": accepted})
                seen.update(draft)
                drafter.append(tokens[known : known + accepted + 1])
                known += accepted + 1
        return {
            "ids": ids,
            "passes": passes,
            "spelt": self._spelt(seen),
            "dynamic": self._dynamic is not None,
            "cut": len(whole) > len(ids) or len(settings["text"]) > MOST_CHARACTERS,
        }

    def trace(self, settings: Json, start: int, guess: int) -> Json:
        """A row for each follower that was scored for one guess of the pass that has `start`."""
        self._load(settings)
        history, length = self._tokens(settings)[:start], min(guess + 1, settings["length"])
        trace = self._tracer.explain(history, limits=_limits(settings), length=length)
        rows = trace.filter(position=guess).drop("position", "static_count", "score", "drafted")
        return {"rows": rows.to_dicts(), "spelt": self._spelt(rows["token"].drop_nulls())}
