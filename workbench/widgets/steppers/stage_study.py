"""Everything that the stage stepper shows, gathered once so that its controls answer at once."""

import itertools
import unicodedata
from collections import Counter

import polars as pl

from workbench.core.errors import InputError
from workbench.core.progress import progress
from workbench.corpora.corpus import CorpusSource
from workbench.corpora.corpus import corpus as open_corpus
from workbench.drafting import inspection, probe_programs
from workbench.drafting.caches.cache import Cache
from workbench.drafting.caches.operations import build_cache
from workbench.drafting.stages import STAGES
from workbench.plot import frames
from workbench.plot.text import token_text
from workbench.study.benchmark import size_label
from workbench.widgets.steppers.diagram import Strip
from workbench.widgets.steppers.layouts import DrawnLookup

# The viewer holds every stage at every size at once, at some 40 MB for each MB of corpus.
LARGEST_DRAWN_MB = 8


class StageStudy:
    def __init__(self, runs: pl.DataFrame, corpus: CorpusSource, text: CorpusSource | None) -> None:
        frames.require_columns(
            runs, ["stage", "static_mb", "ctx", "draft", "drafted"], "wb.benchmark"
        )
        frames.require_one_of_each(runs, "machine", "corpus", "ctx", "draft")
        if missing := [stage for stage in STAGES if stage not in runs["stage"]]:
            raise InputError(f'These runs lack {", ".join(missing)}; benchmark with stages="all".')
        self.runs = pl.concat(runs.filter(stage=stage) for stage in STAGES)
        self.sizes: list[float] = runs["static_mb"].unique().sort().to_list()
        source = open_corpus(corpus)
        if source.tokenizer is None:
            raise InputError(f"{source.name} has no tokenizer to spell its tokens; name one.")
        self.tokenizer = source.tokenizer
        self._whole = source.static_part if text is None else source
        played = source.replay_part if text is None else open_corpus(text, tokenizer=self.tokenizer)
        self._ids = played.tokens()[: runs["tokens"][0] + 1]
        self.history = self._ids[: runs["ctx"][0]]
        self.work = self._count_work()
        drawn = sorted(set(map(self.drawn_mb, self.sizes)))
        self._viewer = inspection.Viewer(self.history, {mb: self._cache(mb) for mb in drawn})

    def drawn_mb(self, size: float) -> float:
        return min(size, LARGEST_DRAWN_MB)

    def _cache(self, size: float) -> Cache | None:
        whole = size == size_label(self._whole)
        return build_cache(self._whole if whole else self._whole.prefix(size)) if size else None

    def _count_work(self) -> pl.DataFrame:
        rows = []
        with progress("Counting the work", len(self.sizes) * len(STAGES), "run") as bar:
            for size in self.sizes:
                run = self.runs.filter(static_mb=size).row(0, named=True)
                cache = self._cache(size)
                plan = probe_programs.ReplayPlan(self._ids, cache, run["ctx"], run["draft"])
                for stage in reversed(STAGES):
                    work = inspection.count_work(stage, plan)
                    if any(work[name] != run[name] for name in ("steps", "drafted", "accepted")):
                        raise InputError(
                            "These runs drafted other tokens than this corpus and text give. "
                            "Pass the same ones that wb.benchmark was given."
                        )
                    rows.append({"stage": stage, "static_mb": size} | work)
                    bar.advance()
        return pl.DataFrame(rows)

    def spell(self, token: int) -> str:
        known = token < self.tokenizer.vocab_size
        return token_text(self.tokenizer.token_bytes(token)) if known else f"#{token}"

    def followers(self, gram: tuple[int, int], size: float) -> list[list[int]]:
        """Its (token, count) pairs in the cache that is drawn, the most frequent first."""
        facts = self._viewer.look_up("innervector", self.drawn_mb(size), gram, 0)
        pairs = facts["static" if size else "context"].get("followers", {}).get("pairs", [])
        return sorted(pairs, key=lambda pair: -pair[1])

    def _typed(self, words: str) -> list[int]:
        """As in running text, where a word takes the space before it and leaves the one after."""
        words = words.strip(" ")
        spaced = words[:1].isalpha() and unicodedata.east_asian_width(words[0]) != "W"
        return self.tokenizer.encode(f" {words}" if spaced else words).tolist()

    def gram_of(self, words: str) -> tuple[int, int]:
        ids = self._typed(words)
        if len(ids) < 2:
            raise InputError("A 2-gram is two tokens, so type a little more, such as two words.")
        return ids[-2], ids[-1]

    def layout(
        self, stage: str, size: float, words: str, follower: str = ""
    ) -> tuple[DrawnLookup, list[Strip]]:
        """The last two tokens of `words` are looked up, and then the first of `follower`.

        By default that is the runner-up, since the best follower is a special case for `tuned`.
        """
        gram = self.gram_of(words)
        likeliest = [token for token, _ in self.followers(gram, size)[:2]] or [gram[0]]
        wanted = [*self._typed(follower), likeliest[-1]][0]
        lookup = DrawnLookup(gram, wanted, self.spell)
        facts = self._viewer.look_up(stage, self.drawn_mb(size), gram, wanted)
        return lookup, lookup.strips(stage, facts)

    def examples(self) -> dict[str, str]:
        """Words from the text whose 2-gram has many followers, or one, and one never seen."""
        ids = self.history.tolist()
        found: dict[str, int] = {}
        for gram, _ in Counter(itertools.pairwise(ids)).most_common(600):
            words = self.tokenizer.decode(list(gram))
            typeable = words.isprintable() and len(words.split()) == 2
            if typeable and self._typed(words) == list(gram):
                found[words.strip()] = len(self.followers(gram, self.sizes[-1]))
        examples = {"many followers": max(found, key=found.__getitem__, default="of the")}
        for name, counts in (("a few", range(3, 7)), ("one follower", [1])):
            if fitting := [words for words, followers in found.items() if followers in counts]:
                examples[name] = fitting[0]
        return examples | {"never seen": "purple banana"}
