"""The answers of the notebooks whose results are plain frames, worded from their numbers."""

import itertools
from collections.abc import Mapping

import plotly.graph_objects as go
import polars as pl

from workbench import published
from workbench.core import statistics
from workbench.core.errors import WorkbenchError
from workbench.core.formats import megabytes, number, percent, rounded, size_words
from workbench.core.host.describe import machine
from workbench.core.provenance import Provenance
from workbench.corpora.corpus import Corpus
from workbench.drafting.stages import STAGES
from workbench.drafting.trial import Trial
from workbench.models import locate
from workbench.plot import frames
from workbench.plot.catalogue import from_results
from workbench.plot.gain_figures import speed_up
from workbench.results.folders import Results
from workbench.speculation.runs.comparison import Comparison
from workbench.study.amdahl import real_shares, summarise_amdahl
from workbench.study.followers import summarise_followers
from workbench.study.ledger import rules
from workbench.widgets.markup import Html, answer, note, table


def gains_by_change(runs: pl.DataFrame) -> dict[str, float]:
    """Each of the five published changes against the stage before it, the largest first."""
    gains = {new: speed_up(runs, old, new).value for old, new in itertools.pairwise(STAGES[:-1])}
    return dict(sorted(gains.items(), key=lambda gain: -gain[1]))


def _machine(runs: pl.DataFrame) -> str:
    """Saved results name theirs."""
    return Provenance.of(runs).machine or machine()["label"]


def replay_answer(runs: pl.DataFrame, corpus: Corpus) -> Html:
    """How much of a text was guessed. `runs` is what `wb.replay` gave for this `corpus`."""
    run = statistics.medians(runs).row(0, named=True)
    made_by = corpus.tokenizer.name if corpus.tokenizer else "its own ids"
    return answer(
        f"Counting alone guessed {run['accepted'] / run['tokens']:.0%} of this text.",
        "That saves passes, which is not yet the same as saving time: a pass that checks a draft "
        "is somewhat slower than one that does not, and the wrong guesses must be checked too.",
        numbers={
            "tokens from each pass": number(run["tokens"] / run["steps"]),
            "of the guesses were accepted": percent(run["accepted"] / max(run["drafted"], 1)),
            "µs to make a guess": number(run["us_per_drafted"], 2),
        },
        sources={"measured": f"{corpus.name}, with {made_by}, on {_machine(runs)}"},
    )


def followers_answer(counts: pl.DataFrame, layouts: pl.DataFrame, corpus: Corpus) -> Html:
    """What a cache holds, from `wb.followers` and `wb.layout_bytes` of this `corpus`."""
    here = summarise_followers(counts).filter(n=2).row(0, named=True)
    cost = dict(layouts["stage", "bytes_per_ngram"].rows())
    post = published.source("original")
    size, theirs = megabytes(corpus.size_bytes / 1e6), post.figures["single_follower_share"]
    hits = here["single_share_of_lookups"]
    lookups = "no lookup hit" if hits is None else f"{hits:.0%} of the lookups that hit find one"
    link = "but only" if hits is not None and hits < here["single_share"] else "and"
    return answer(
        f"{here['single_share']:.0%} of 2-grams have a single follower, {link} {lookups}.",
        f"Short lists decide the memory: a 2-gram takes {cost['baseline']:.0f} bytes in baseline, "
        f"{cost['constmap']:.0f} in constmap and {cost['tuned']:.0f} in tuned. Long lists decide "
        "the time, since baseline copies each one that it meets.",
        numbers={
            "2-grams in the cache": f"{here['ngrams']:,}",
            "followers per key": f"{here['mean_followers']:.1f}",
            "followers per hit": f"{here['mean_followers_per_lookup'] or 0:,.0f}",
            "followers at the most": f"{here['max_followers']:,}",
        },
        sources={
            "measured": f"{size} of {corpus.name}, tokenised by {here['tokenizer']}",
            "published": f"{theirs:.1%} on WikiText-103 ({post.short})",
        },
    )


def _best_change(runs: pl.DataFrame) -> str:
    """A change wins only if it is clearly a gain, and clearly a larger one than any other."""
    gains = {new: speed_up(runs, old, new) for old, new in itertools.pairwise(STAGES[:-1])}
    first, *others = gains_by_change(runs)
    if gains[first].side_of() != "above":
        return "These runs cannot tell which of the five published changes is worth the most."

    def rounds(stage: str) -> pl.Series:
        before, after = (
            runs.filter(stage=name).sort("repeat")["us_per_drafted"]
            for name in (STAGES[STAGES.index(stage) - 1], stage)
        )
        return before / after

    rivals = [
        f"{other}, at {gains[other]}"
        for other in others
        if statistics.ratio(rounds(first), rounds(other)).side_of() != "above"
    ]
    if rivals:
        leaders = ", or ".join([f"{first}, at {gains[first]}", *rivals])
        return f"No change clearly leads: it may be {leaders}."
    return f"Of the five published changes, {first} is worth the most here: {gains[first]}."


def stages_answer(runs: pl.DataFrame) -> Html:
    """Which change is worth the most, from `wb.benchmark` of all the stages."""
    frames.require_columns(runs, ["stage", "static_mb", "us_per_drafted"], "wb.benchmark")
    largest, size = frames.at_size(runs, None)
    drafting = runs.drop_nulls("us_per_drafted")  # With no cache, a short text may draft nothing.
    bare = drafting.filter(pl.col("static_mb") == pl.min("static_mb"))
    fewest = f"a {size_words(least)}" if (least := bare["static_mb"][0]) else size_words(0)
    each = "; ".join(
        f"{new}, {speed_up(largest, old, new).speed_words()}"
        for old, new in itertools.pairwise(STAGES[:-1])
    )
    five = speed_up(largest, "baseline", "precheck").value
    same = runs.n_unique(["static_mb", "drafted", "accepted"]) == runs.n_unique("static_mb")
    slowest = statistics.centre(largest.filter(stage="baseline")["us_per_drafted"])
    return answer(
        _best_change(largest),
        f"Against the stage before it: {each}.",
        f"With {fewest}, all five give {speed_up(bare, 'baseline', 'precheck')}.",
        "The counts of drafted and of accepted tokens are the same in every stage."
        if same
        else "The stages did not all draft the same number of tokens, which is a bug.",
        numbers={
            "µs per drafted token, baseline": number(slowest),
            "as fast with the five changes": f"{number(five)}×",
            "as fast with tuned": f"{number(speed_up(largest, 'baseline', 'tuned').value)}×",
        },
        sources={"measured": f"{_machine(runs)}, with a static cache from {size:g} MB"},
    )


def _by_stage(shares: pl.DataFrame) -> dict[str, dict]:
    typical = summarise_amdahl(frames.at_size(shares, None)[0])
    return {row["stage"]: row for row in typical.iter_rows(named=True)}


def formulas_table(shares: pl.DataFrame) -> Html:
    """The follow-up's share beside the direct one, as published and from `wb.amdahl`."""
    quoted, article = published.follow_up_value, published.source("follow_up")
    slow, fast = map(_by_stage(shares).__getitem__, ("baseline", "precheck"))
    if not slow["output_from_drafts"]:
        return note("No draft was accepted in this text, so the follow-up's formula has no value.")
    rows = {
        ("its formula", "published"): [quoted("replay_share", b) for b in ("stock", "fork")],
        ("in real generation", "published"): [
            quoted("generation_share", b) for b in ("stock", "fork")
        ],
        ("its formula", "this replay"): [slow["follow_up_share"], fast["follow_up_share"]],
        ("direct share", "this replay"): [slow["share"], fast["share"]],
    }
    return table(
        {"share by": how, "from": whose, "baseline": percent(before), "precheck": percent(after)}
        for (how, whose), (before, after) in rows.items()
    ) + note(
        f"In this replay {slow['output_from_drafts']:.0%} of the output is accepted drafts, so the "
        f"formula gives {slow['follow_up_share'] / slow['share']:.1f} times the direct share. "
        f"The published rows come from another machine ({article.machine}) and another model."
    )


def amdahl_answer(shares: pl.DataFrame, real: Comparison | None = None) -> Html:
    """What faster drafting buys, by `wb.amdahl` or else by `wb.compare_drafters` of the stages."""
    stages = _by_stage(shares)
    before, after = stages["baseline"], stages["tuned"]
    timed, speed = before["model"], Provenance.of(before, "generation")
    share = {stage: row["share"] for stage, row in stages.items()}
    how, measured, replayed = "estimated from the replay", "drafting,", ""
    if real:
        replayed = (
            f"The replay's estimate is {percent(share['baseline'])} for baseline and "
            f"{percent(share['tuned'])} for tuned."
        )
        share, how = real_shares(real.runs), "measured inside real generation"
        measured = f"the shares, while {timed} copied code,"
    gain = (1 - share["tuned"]) / (1 - share["baseline"]) - 1
    faster = before["draft_us_per_token"] / after["draft_us_per_token"]
    # To three figures, as in the table under the sliders.
    slow, fast = (rounded(row["matters_from_tokens_per_s"]) for row in (before, after))
    return answer(
        f"{'Hardly' if gain < 0.02 else 'A little' if gain < 0.1 else 'Yes'}: drafting takes "
        f"{percent(share['baseline'])} of the time with baseline and "
        f"{percent(share['tuned'])} with tuned, {how}.",
        locate.caveat(timed),
        replayed,
        f"In the replay, tuned drafts {number(faster)}× as fast as baseline. Drafting would take "
        f"5% of the time at {number(slow)} tokens per second with baseline, and at "
        f"{number(fast)} with tuned.",
        numbers={
            "more tokens per second with tuned (estimated)": percent(gain) if gain > 0 else "none",
            "if drafting took no time (estimated)": f"{1 / (1 - share['baseline']):.4f}×",
            f"tokens/s ({speed.kind})": number(before["tokens_per_s"]),
        },
        sources={
            "measured": f"{measured} on {_machine(shares)}",
            "estimated": f"the replay's shares, from the speed of {timed}, {speed}; "
            "the gains, by Amdahl's law",
        },
    )


def own_stages_answer(trials: Mapping[str, Trial]) -> Html:
    """Whether any result of `wb.own_stage`, each under its name, is clearly faster."""
    raced = {name: gain for name, trial in trials.items() if (gain := trial.gain)}
    faster = {name: gain.value for name, gain in raced.items() if gain.side_of() == "above"}
    if best := max(faster, key=faster.__getitem__, default=None):
        headline = f"Yes: {best} makes the stage {number(faster[best])}× as fast."
    elif raced:
        headline = "Not yet: no part is clearly faster than the one that it replaces."
    else:
        headline = "Not yet: no part gives the same drafts."
    return answer(
        headline,
        *(f"With {name}: {trial}" for name, trial in trials.items()),
        numbers={f"as fast with {name}": f"{number(gain)}×" for name, gain in faster.items()},
        sources={"measured": machine()["label"]},
    )


def claims_answer(claims: pl.DataFrame) -> Html:
    """How many of `wb.claims` hold, in the first run that they judge."""
    first = claims.filter(run=claims["run"][0])
    same, near, failed = (
        first.filter(verdict=verdict)["claim"]
        for verdict in (rules.REPRODUCED, rules.SAME_DIRECTION, rules.NOT_REPRODUCED)
    )
    tested = len(same) + len(near) + len(failed)
    undecided = len(first.filter(verdict=rules.UNDECIDED))
    ours = {id: text.partition(" ") for id, text in first["id", "measured_text"].rows()}
    tiles = {
        "five-stages": "as fast at drafting, once optimised",
        "real-share-stock": "of real generation was drafting, before",
        "same-speed": "as many tokens a second, after",
    }
    return answer(
        f"Of the {tested} claims that these runs decide, {len(same)} were reproduced, "
        f"and {len(near)} hold in direction but not in size.",
        *(f"Not reproduced: “{claim}”" for claim in failed),
        f"Another {undecided} are undecided, since our runs vary too much, and "
        f"{len(first) - tested - undecided} could not be tested here.",
        f"Measured on {_machine(first)}.",
        # Without its interval, a ratio near 1 would read as a gain or a loss.
        numbers={f"{label} {ours[id][2]}".strip(): ours[id][0] for id, label in tiles.items()},
    )


def saved_figure(results: Results, name: str) -> Html | go.Figure:
    """`wb.plot.from_results`, or a note that says why these results do not give that figure."""
    try:
        return from_results(results, name)
    except WorkbenchError as missing:
        return note(str(missing))
