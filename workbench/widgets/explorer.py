"""The follower explorer: look up two words, click the histogram, add your own text."""

from pathlib import Path
from typing import Any

import ipywidgets as ipw
import polars as pl

from workbench.core import formats
from workbench.core.errors import InputError
from workbench.core.formats import counted
from workbench.corpora.corpus import BUILT_IN, CorpusSource
from workbench.drafting.caches.cache import Cache
from workbench.drafting.limits import Limits
from workbench.plot import colours, follower_figures
from workbench.plot.view import FigureView
from workbench.study.followers_index import FollowerIndex, Lookup
from workbench.text.tokenizers import DEFAULT_TOKENIZER, TokenizerSource
from workbench.widgets import base
from workbench.widgets.markup import Html, bar, div, faint, join, note, span, table
from workbench.widgets.tokens import token_chip, token_run

_SHOWN_FOLLOWERS = 8
_TOKENIZERS = (DEFAULT_TOKENIZER, "Qwen/Qwen2.5-0.5B-Instruct", "openai-community/gpt2")


def follower_explorer(
    source: CorpusSource | Cache = "stdlib",
    *,
    tokenizer: TokenizerSource = None,
    words: str = "of the",
) -> ipw.Widget:
    """Browses the 2-grams of a corpus or cache, and compares it with others on one plot."""
    return Explorer(FollowerIndex(source, tokenizer), words).page


class Explorer:
    def __init__(self, index: FollowerIndex, words: str) -> None:
        self.indexes = [index]
        self.words = ipw.Text(words, description="What follows", placeholder="two words")
        self.chosen = ipw.Dropdown(options=self._options(), description="in")
        self.found, self.message = base.TextView(), base.Message()
        self.view, self.examples = FigureView(), base.TextView()
        self.shape = ipw.Dropdown(options=["histogram", "long tail"], description="Draw the")
        self.path = ipw.Combobox(
            description="Corpus or cache", placeholder="a file or folder", options=BUILT_IN
        )
        self.tokenizer = ipw.Combobox(
            description="Tokenizer", placeholder="the same", options=_TOKENIZERS
        )
        self.add = base.RunButton("Add to the plot", self._load, self._include)
        self._plot_message = base.Message()
        self.found.layout.min_height = "290px"  # so that the plot stays still as one types
        self.page = base.column(
            base.row(self.words, self.chosen),
            base.column(self.message, self.found, name="lookup"),
            base.row(self.shape),
            self.view,
            self._plot_message,
            base.column(self.examples, name="examples"),
            base.TextView(div("heading", "Compare your own text, or another tokenizer")),
            base.row(self.path, self.tokenizer),
            self.add,
            name="explorer",
        )
        base.react([self.words, self.chosen], self._look_up, self.message)
        base.react([self.shape], self._draw, self._plot_message)
        self.view.on_click(self._clicked)
        for box in (self.path, self.tokenizer):
            box.on_msg(self._start_on_enter)

    def _start_on_enter(self, _box: object, sent: dict[str, Any], _buffers: object) -> None:
        if sent.get("event") == "submit":  # `on_submit` hears this too, but is deprecated.
            self.add.start()

    def _options(self) -> list[tuple[str, int]]:
        def made_by(index: FollowerIndex) -> str:
            return index.tokenizer.name.rpartition("/")[2] if index.tokenizer else "ids"

        return [(f"{index.name} ({made_by(index)})", at) for at, index in enumerate(self.indexes)]

    def _look_up(self) -> None:
        index = self.indexes[self.chosen.value]
        try:
            self.found.show(_followers_of(index, index.look_up(self.words.value)))
        except InputError:
            self.found.show()
            raise

    def _draw(self) -> None:
        counts = pl.concat(index.counts for index in self.indexes)
        histogram = self.shape.value == "histogram"
        draw = follower_figures.followers if histogram else follower_figures.follower_tail
        # A bar may be a pixel high, so all of the column above it takes the click.
        self.view.show(draw(counts).update_layout(hovermode="x" if histogram else "closest"))
        self.examples.show(faint("Click a bar to see 2-grams from it.") if histogram else "")

    def _clicked(self, point: dict[str, Any]) -> None:
        if not point["customdata"]:
            return
        series, least, most = point["customdata"]
        with self._plot_message.catching():
            if series < 0:
                self.examples.show(note("Only counts were published. Click a solid bar."))
            else:
                self.examples.show(_examples(self.indexes[series], least, most))

    def _load(self) -> FollowerIndex:
        source, tokenizer = base.typed_path(self.path), base.typed_path(self.tokenizer)
        current = self.indexes[self.chosen.value]
        if not source and not tokenizer:
            raise InputError("Name a file, a folder or a built-in corpus, or another tokenizer.")
        if not source and isinstance(current.source, Cache):
            raise InputError(f"{current.name} is a cache, so it cannot be tokenised again.")
        usual = None if source.endswith(".npy") else current.tokenizer
        return FollowerIndex(source or current.source, tokenizer or usual)

    def _include(self, index: FollowerIndex) -> None:
        """Loading a file again replaces it, since it may have changed. A namesake is added."""
        places = {other.name: other.place for other in self.indexes}
        folders = list(Path(index.place).parent.parts)
        while places.get(index.name, index.place) != index.place:
            index.rename(f"{folders.pop()}/{index.name}" if folders else f"{index.name} (2)")
        names = [other.counts["corpus", "tokenizer"].row(0) for other in (*self.indexes, index)]
        at = names.index(names[-1])
        self.indexes[at : at + 1] = [index]
        self.chosen.options = self._options()
        self.chosen.value = at
        self._draw()
        with self.message.catching():
            self._look_up()


def _followers_of(index: FollowerIndex, lookup: Lookup) -> Html:
    pieces = [index.token_bytes(token) for token in lookup.tokens[-10:]]
    key = token_run(pieces, ["faded"] * (len(pieces) - 2) + ["context"] * 2)
    if not lookup.total:
        missing = Html("{} is never followed by anything in {}, so the static cache has no guess.")
        return missing.format(key, index.name)
    top = lookup.followers["share"][0]
    bars = (
        div("", token_run([index.token_bytes(token)], "plain", before=b"".join(pieces)))
        + div("", bar(70 * share, colours.ACCENT), formats.percent(share), faint(f" ({count:,})"))
        for token, count, share in lookup.followers.head(_SHOWN_FOLLOWERS).rows()
    )
    limits = Limits()
    rule = (
        f"The commonest has {formats.percent(top)}. To draft it unaided, the static cache wants "
        f"{limits.static_percent}% of at least {limits.static_min_total} sightings."
    )
    if index.tokenizer_is_assumed:
        rule += " This cache does not name its tokenizer: if the words look wrong, try another."
    seen = f" is seen {counted(lookup.total, 'time')}, followed by "
    followers = span("bold", counted(len(lookup.followers), "different token"))
    return div("", key, seen, followers, ".") + div("pairs", *bars) + faint(rule)


def _examples(index: FollowerIndex, least: int, most: int) -> Html:
    rows = []
    for lookup in index.examples(least, most):
        gram = [index.token_bytes(token) for token in lookup.tokens]
        commonest = lookup.followers["token"].head(5)
        shown = join(token_chip(index.token_bytes(token)) for token in commonest)
        rest = len(lookup.followers) - 5
        rows.append(
            {
                "2-gram": token_run(gram, "context"),
                "times seen": lookup.total,
                "followed by": shown + faint(f" and {rest:,} more" if rest > 0 else ""),
            }
        )
    count = "1 follower" if most == 1 else f"{follower_figures.bin_label(least, most)} followers"
    heading = div("heading", f"With {count} in {index.name}: the commonest, then some at random")
    return heading + table(rows)
