"""The distribution of followers, ours and the published one, and what it costs to store."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from workbench import published as publications
from workbench.core import formats
from workbench.core.errors import InputError
from workbench.plot import colours, frames, marks, theme
from workbench.plot.colours import GREY, HATCHED
from workbench.plot.figure import Figure, new_figure
from workbench.plot.text import escape, measured_on, sentences, wrapped

# The published counts end at 64, so the last bin takes whatever they leave.
BINS = [(1, 1), (2, 2), (3, 3), (4, 4), (5, 8), (9, 16), (17, 32), (33, 64), (65, 2**31)]
_PATTERNS = ["", ".", "-", "x", "|", "+"]
_DASHES = ["solid", "dot", "dashdot"]
_AGAINST = {"size_mb": "Corpus (MB, log scale)", "n": "n (tokens in the key)"}
_SINGLE = "With a single follower (%)"
_PERCENT_AXIS = {"range": [0, 105], "ticksuffix": "%"}
_COLUMNS = ["corpus", "tokenizer", "size_mb", "n", "followers", "ngrams", "lookups"]


@dataclass(frozen=True)
class _Counts:
    name: str
    colour: str
    counts: pl.DataFrame
    look: int = 0  # Its pattern and symbol, which set apart the tokenizers of one corpus.


def bin_label(least: int, most: int) -> str:
    return f"{least}+" if most == BINS[-1][1] else f"{least}–{most}" if least < most else f"{least}"


def followers(
    counts: pl.DataFrame | None = None,
    *,
    published: bool = True,
    lookups: bool = False,
    cumulative: bool = False,
) -> Figure:
    """The share of n-grams with each number of followers, for each corpus and tokenizer.

    `lookups` sets beside it the share of the held-out text's hits, in place of the published one.
    `cumulative` draws the original post's plot: running shares of n-grams, and of their pairs.
    """
    series, n = _distributions(counts, published)
    published = published and n == 2 and not lookups
    if lookups and not (series and all(one.counts["lookups"].sum() for one in series)):
        raise InputError("No lookup hit; count with wb.followers(corpus, text=held_out_text).")
    if cumulative:
        figure = _cumulative(series, f"{n or 'n'}-gram", published, lookups)
        detail = series[0].name if len(series) == 1 else ""
        remark = "they stop at 64 followers, and give no pairs" if published else ""
        subtitle = escape(_subtitle(counts, published, detail, remark))
        return figure.update_layout(title_subtitle_text=subtitle)
    bars: list[tuple[str, dict[str, Any], list[float], int]] = []
    for index, one in enumerate(series):
        if not lookups:
            bars.append((one.name, _filling(one), _binned(one.counts, "ngrams"), index))
            continue
        prefix = f"{one.name}: " if len(series) > 1 else ""
        for at, (weight, name) in enumerate([("ngrams", "keys"), ("lookups", "lookups that hit")]):
            colour = colours.SERIES[(2 * index + at) % len(colours.SERIES)]
            bars.append((prefix + name, {"color": colour}, _binned(one.counts, weight), index))
    if published:
        shares = _binned(publications.followers(), "ngrams", _original("ngrams"))
        bars.append((_published_name(), HATCHED, [*shares[:-1], 100 - sum(shares)], -1))

    grams = f"{n or 'n'}-gram"
    title = "What the table holds, and what lookups meet"
    detail = series[0].name if lookups and len(series) == 1 else ""
    figure = new_figure(
        title if lookups else f"How many tokens follow a {grams}?",
        subtitle=_subtitle(counts, published, detail),
        x=f"Different followers of the {grams} (count)",
        y="Share (%)" if lookups else f"Share of {grams}s (%)",
        height=360 + 12 * len(bars),
        alt=f"Histogram of followers per {grams}. With a single follower: "
        + "; ".join(f"{name} {shares[0]:.1f}%" for name, _, shares, _ in bars),
    )
    for name, marker, shares, index in bars:
        figure.add_bar(
            name=wrapped(name, 50),
            x=[bin_label(*limits) for limits in BINS],
            y=shares,
            marker=marker,
            customdata=[[index, *limits] for limits in BINS],
            text=[f"{share:.0f}" if share >= 0.95 else "" for share in shares],
            textposition="outside",
            textangle=0,
            textfont={"color": colours.MUTED},
            cliponaxis=False,
            hovertemplate="%{y:.3r}% have %{x}<extra></extra>",
        )
    return figure.update_layout(
        showlegend=True,
        bargap=0.18,
        uniformtext={"mode": "hide", "minsize": 9},  # Labels shrink to their bars, or go.
        xaxis={"type": "category", "fixedrange": True},
        yaxis={"ticksuffix": "%", "fixedrange": True},
    )


def _cumulative(series: list[_Counts], gram: str, published: bool, lookups: bool) -> Figure:
    weights = {
        f"{gram}s": pl.col("ngrams"),
        f"({gram}, follower) pairs": pl.col("ngrams") * pl.col("followers"),
    } | ({"lookups that hit": pl.col("lookups")} if lookups else {})
    lines: list[tuple[str, pl.DataFrame, dict[str, Any]]] = []
    for one in series:
        for at, (name, weight) in enumerate(weights.items()):
            points = one.counts.select("followers", share=weight.cum_sum() / weight.sum())
            if len(series) == 1:
                lines.append((name, points, {"color": colours.SERIES[at]}))
            else:
                line = {"color": one.colour, "dash": _DASHES[at], "width": 3 / (1 + one.look)}
                lines.append((f"{one.name}: {name}", points, line))
    if published:
        points = publications.followers().select("followers", pl.col("share").cum_sum())
        line = {"color": GREY, "dash": theme.DASHES["published"], "width": 1.5}
        lines.append((f"{_published_name()}: {gram}s", points, line))
    single = {name: points.filter(followers=1)["share"].sum() for name, points, _ in lines}
    title = f"How many tokens follow a {gram}?"
    if len(series) == 1:
        keys, pairs, *_ = single.values()
        title = f"{keys:.0%} of {gram}s have one follower, and they hold {pairs:.0%} of the pairs"
    listed = "; ".join(f"{name} {share:.1%}" for name, share in single.items())
    figure = new_figure(
        title,
        x=f"Different followers of the {gram}, at most (log scale)",
        y="Cumulative share (%)",
        height=370 + 18 * len(lines),
        alt=f"Cumulative shares by number of followers. With a single follower: {listed}.",
    )
    for name, points, line in lines:
        figure.add_scatter(
            name=wrapped(name, 50),
            x=points["followers"].to_list(),
            y=(100 * points["share"]).to_list(),
            mode="lines" if len(points) > 1 else "markers",
            line=line | {"shape": "hv"},
            hovertemplate="%{y:.1f}% with at most %{x:,}<extra></extra>",
        )
    most = max(trace.x[-1] for trace in figure.data)
    return figure.update_layout(showlegend=True, xaxis=theme.log_axis(1, most), yaxis=_PERCENT_AXIS)


def follower_tail(counts: pl.DataFrame | None = None, *, published: bool = True) -> Figure:
    """The share of n-grams with at least so many followers, on logarithmic axes."""
    series, n = _distributions(counts, published)
    published = published and n == 2
    figure = new_figure(
        "The long tail of followers",
        subtitle=_subtitle(counts, published, remark="they stop at 64" if published else ""),
        x="Different followers (count, log scale)",
        y="Share with at least that many (%)",
        height=450 + 12 * max(len(series) - 2, 0),
    )

    def add(name: str, x: Iterable[float], at_least: Iterable[float], **style: Any) -> None:
        points = {"x": list(x), "y": [100 * share for share in at_least]}
        hover = "%{y:.2r}% have %{x:,} or more<extra></extra>"
        figure.add_scatter(name=wrapped(name, 50), hovertemplate=hover, **points, **style)

    for one in series:
        at_least = one.counts["ngrams"].cum_sum(reverse=True) / one.counts["ngrams"].sum()
        marker = {"size": 6, "symbol": marks.SYMBOLS[one.look]} if one.look else {"size": 3}
        style = {"mode": "lines+markers", "line_color": one.colour, "marker": marker}
        add(one.name, one.counts["followers"], at_least, **style)
    if published:
        theirs = publications.followers()
        at_least = 1 - theirs["share"].cum_sum().shift(fill_value=0)
        line = {"color": GREY, "dash": theme.DASHES["published"]}
        add(_published_name(), theirs["followers"], at_least, mode="lines", line=line)
        widest = [_original("max_followers")], [1 / _original("ngrams")]
        add("its widest 2-gram", *widest, mode="markers", marker=marks.published_marker(GREY))

    most = max(trace.x[-1] for trace in figure.data)
    alt = f"Log-log plot of the share of n-grams with at least so many followers, to {most:,}."
    return figure.update_layout(
        meta={"alt": alt},
        showlegend=True,
        xaxis=theme.log_axis(1, most),
        yaxis=theme.log_axis(min(trace.y[-1] for trace in figure.data), 100, suffix="%"),
    )


def single_followers(
    counts: pl.DataFrame, *, against: str = "size_mb", published: bool = True
) -> Figure:
    """The share with a single follower, by key and by lookup, against `size_mb` or `n`.

    Several corpora or tokenizers get a line each, or a bar each if there is one size or one n.
    """
    frames.require_columns(counts, _COLUMNS, "wb.followers")
    if against not in _AGAINST:
        raise InputError(f"against must be 'size_mb' or 'n', not {against!r}.")
    frames.require_one_of_each(counts, "machine")
    n, by_size = _usual_n(counts), against == "size_mb"
    chosen = counts.filter(pl.col("n").eq_missing(n)) if by_size else frames.largest_corpus(counts)
    series = _series(chosen)
    if len(series) == 1 and counts["size_mb"].has_nulls():
        raise InputError("A cache has one size and one n; count the corpus that it came from.")
    shares = {one.name: _single_shares(one.counts, against) for one in series}
    as_bars = len(series) > 1 and all(len(points) == 1 for points in shares.values())
    published = published and n == 2
    grams = f"{n or 'n'}-grams" if by_size or as_bars else "n-grams"
    listed = "; ".join(f"{name} {points['ngrams'][-1]:.1f}%" for name, points in shares.items())
    figure = new_figure(
        f"How many {grams} have a single follower?",
        subtitle=_subtitle(counts, published, remark="the share depends on a corpus's size"),
        x=_SINGLE if as_bars else _AGAINST[against],
        y="" if as_bars else _SINGLE,
        height=130 + 40 * len(series) if as_bars else 400 + 12 * len(series),
        alt=f"The share of {grams} with a single follower: {listed}",
    )
    (_single_bars if as_bars else _single_lines)(figure, series, against, published)
    return figure.update_layout(showlegend=True)


def _single_shares(counts: pl.DataFrame, against: str) -> pl.DataFrame:
    """The percentages of `ngrams` and of `lookups` that have one follower."""
    weights = pl.col("ngrams", "lookups")
    single = weights.filter(pl.col("followers") == 1).sum() / weights.sum() * 100
    return counts.group_by(against).agg(single).sort(against).fill_nan(None)


def _published_single() -> tuple[str, float]:
    share = 100 * _original("single_follower_share")
    return f"{_published_name()}, {share:.0f}%", share


def _single_bars(figure: Figure, series: list[_Counts], against: str, published: bool) -> None:
    names = [one.name for one in series]
    for row, one in enumerate(series):
        share = _single_shares(one.counts, against)["ngrams"].item()
        style = {"marker": _filling(one), "textposition": "none", "showlegend": False}
        figure.add_trace(marks.row_bars(wrapped(one.name, 50), names, {one.name: share}, **style))
        figure.add_annotation(text=f"{share:.1f}%", xref="paper", x=1, y=row, xanchor="left")
    if published:
        name, share = _published_single()
        line = {"color": colours.INK, "dash": theme.DASHES["published"], "width": 1.5}
        figure.add_shape(marks.vertical_line(share, **line), layer="above")
        figure.add_trace(marks.legend_key(name, mode="lines", line=line))
    rows = marks.rows_axis(names) | {"ticktext": [wrapped(name, 20) for name in names]}
    figure.update_layout(barmode="overlay", margin_r=62, xaxis=_PERCENT_AXIS, yaxis=rows)


def _single_lines(figure: Figure, series: list[_Counts], against: str, published: bool) -> None:
    lines = [(one, "ngrams") for one in series]
    if alone := len(series) == 1:
        keys = replace(series[0], name=f"of keys in {series[0].name}")
        by_lookup = _Counts("of lookups that hit", colours.SERIES[1], keys.counts, 1)
        lines = [(keys, "ngrams"), (by_lookup, "lookups")]
    name, share = _published_single()
    for one, weight in lines:
        if len(points := _single_shares(one.counts, against).drop_nulls(weight)):
            # A label points away from the published marker, which may be close.
            under = [published and share - 15 < ours < share for ours in points[weight]]
            figure.add_scatter(
                name=wrapped(one.name, 50),
                x=list(points[against]),
                y=list(points[weight]),
                mode="lines+markers+text" if alone else "lines+markers",
                line_color=one.colour,
                marker_symbol=marks.SYMBOLS[one.look],
                texttemplate="%{y:.0f}%",
                textposition=["bottom center" if low else "top center" for low in under],
                cliponaxis=False,
            )
    if published:
        at = _original("followers_static_mb") if against == "size_mb" else 2
        figure.add_scatter(
            name=name, x=[at], y=[share], mode="markers", marker=marks.published_marker(GREY, 11)
        )
    places = [x for trace in figure.data for x in trace.x if x]
    xaxis = theme.log_axis(min(places), max(places)) if against == "size_mb" else {"dtick": 1}
    figure.update_layout(xaxis=xaxis, yaxis=_PERCENT_AXIS)


def _distributions(
    counts: pl.DataFrame | None, published: bool
) -> tuple[list[_Counts], int | None]:
    """A series for each corpus and tokenizer, at its largest size and at one n; and that n."""
    if counts is None:
        if not published:
            raise InputError("There is nothing to draw; pass the frame from wb.followers.")
        return [], 2
    frames.require_columns(counts, _COLUMNS, "wb.followers")
    frames.require_one_of_each(counts, "machine")
    n = _usual_n(counts)
    return _series(frames.largest_corpus(counts.filter(pl.col("n").eq_missing(n)))), n


def _series(counts: pl.DataFrame) -> list[_Counts]:
    """With several corpora, a colour stands for the corpus and a look for the tokenizer."""
    groups = counts.partition_by("corpus", "tokenizer")
    corpora, tokenizers = (
        counts[key].unique(maintain_order=True).to_list() for key in _COLUMNS[:2]
    )
    crossed = 1 < len(corpora) < len(groups)
    series = []
    for index, group in enumerate(groups):
        name, tokenizer, size = group.select("corpus", "tokenizer", pl.max("size_mb")).row(0)
        colour = colours.SERIES[(corpora.index(name) if crossed else index) % len(colours.SERIES)]
        look = tokenizers.index(tokenizer) if crossed else index // len(colours.SERIES)
        details = [size and formats.megabytes(size), tokenizer and tokenizer.rpartition("/")[2]]
        known = ", ".join(filter(None, details))
        label = f"{name} ({known})" if known else name
        series.append(_Counts(label, colour, group.sort("followers"), look % len(_PATTERNS)))
    return series


def _filling(one: _Counts) -> dict[str, Any]:
    shape = _PATTERNS[one.look]
    pattern = {"shape": shape, "fillmode": "overlay", "size": 5, "fgcolor": colours.PAPER}
    return {"color": one.colour, "pattern": pattern if one.look else None}


def _usual_n(counts: pl.DataFrame) -> int | None:
    return 2 if 2 in counts["n"] else counts["n"][0]


def _binned(counts: pl.DataFrame, weight: str, total: float | None = None) -> list[float]:
    each, weights = counts["followers"].to_numpy(), counts[weight].to_numpy()
    whole = total or weights.sum()
    return [float(100 * weights[(each >= lo) & (each <= hi)].sum() / whole) for lo, hi in BINS]


def _original(figure: str) -> float:
    return publications.source("original").figures[figure]


def _published_name() -> str:
    return f"published: WikiText-103 ({_original('followers_static_mb')} MB, Qwen2.5)"


def _subtitle(
    counts: pl.DataFrame | None, published: bool, detail: str = "", remark: str = ""
) -> str:
    ours = "" if counts is None else measured_on(counts) + (f": {detail}" if detail else "")
    author = publications.source("original").short
    return sentences(ours, f"published figures from {author}" if published else "", remark)
