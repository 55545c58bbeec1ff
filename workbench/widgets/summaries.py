"""The notebooks' tables and closing answers, worded from the numbers of the run in hand."""

import inspect
import itertools
from collections.abc import Callable, Mapping
from dataclasses import replace

import plotly.graph_objects as go
import polars as pl

from workbench import published
from workbench.core import statistics
from workbench.core.errors import InputError, WorkbenchError
from workbench.core.formats import megabytes, number, percent, rounded, size_words
from workbench.core.host.describe import machine
from workbench.core.provenance import Provenance, with_ran_on
from workbench.corpora.corpora import Corpus
from workbench.drafting.stages import STAGES
from workbench.drafting.trial import Trial
from workbench.models import locate
from workbench.models.engine import Description
from workbench.models.model import Model
from workbench.plot import pieces
from workbench.plot.catalogue import from_results
from workbench.results.folders import Results
from workbench.speculation.advisor.advice import Advice
from workbench.speculation.runs.comparison import Comparison
from workbench.study.amdahl import real_shares, summarise_amdahl
from workbench.study.followers import summarise_followers
from workbench.study.ledger import rules
from workbench.widgets import log_summaries
from workbench.widgets.generated_text import with_code
from workbench.widgets.markup import Html, answer, note, table
from workbench.widgets.survey_view import machine_answer


def summary(topic: str, *results: object) -> Html | go.Figure:
    """Results put into words or a table, as a notebook shows them.

    The topics, with what each takes: "guesses" (replays by name), "replay" (run, corpus),
    "followers" (counts, layouts, corpus), "stages" (runs), "token times" and "formulas" (shares),
    "real generation" (comparison), "amdahl" (shares, comparison, model), "curves" (advice by name),
    "advice" (advice, model), "machine" (survey), "own stages" (trials by name), "claims" (claims),
    "papers" (breakdown by workload), "log" (breakdowns by conversation and by kind),
    and "figure" (results, name), which is a note if the results lack that figure.
    """
    if topic not in _TOPICS:
        raise InputError(f"There is no summary of {topic!r}; choose from {', '.join(_TOPICS)}.")
    wanted = inspect.signature(_TOPICS[topic]).parameters
    if len(results) != len(wanted):
        raise InputError(f"The summary of {topic} takes {', '.join(wanted)}.")
    return _TOPICS[topic](*results)


def gains_by_change(runs: pl.DataFrame) -> dict[str, float]:
    """Each of the five published changes against the stage before it, the largest first."""
    gains = {new: _gain(runs, old, new) for old, new in itertools.pairwise(STAGES[:-1])}
    return dict(sorted(gains.items(), key=lambda gain: -gain[1]))


def _gain(runs: pl.DataFrame, slow: str, fast: str) -> float:
    return statistics.ratio_in(runs, "us_per_drafted", "stage", slow, fast).value


def _machine(runs: pl.DataFrame) -> str:
    """Saved results name theirs."""
    return runs["machine"][0] if "machine" in runs.columns else machine()["label"]


def _guesses(replays: Mapping[str, pl.DataFrame]) -> Html:
    counts = {"passes": "steps", "guesses": "drafted", "accepted": "accepted"}
    return table(
        {"caches (measured here)": name, **run.select("tokens", **counts).row(0, named=True)}
        for name, run in replays.items()
    )


def _replay(runs: pl.DataFrame, corpus: Corpus) -> Html:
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


def _followers(counts: pl.DataFrame, layouts: pl.DataFrame, corpus: Corpus) -> Html:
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


def _stages(runs: pl.DataFrame) -> Html:
    largest, size = pieces.at_size(runs, None)
    drafting = runs.drop_nulls("us_per_drafted")  # With no cache, a short text may draft nothing.
    bare = drafting.filter(pl.col("static_mb") == pl.min("static_mb"))
    (first, most), (second, next_most), *_ = gains_by_change(largest).items()
    fewest = f"a {size_words(least)}" if (least := bare["static_mb"][0]) else size_words(0)
    before = STAGES[STAGES.index(first) - 1]
    clear = statistics.ratio_in(largest, "us_per_drafted", "stage", before, first).side_of()
    doubt = "" if clear == "above" else ", which these runs cannot tell from noise"
    five = _gain(largest, "baseline", "precheck")
    same = runs.n_unique(["static_mb", "drafted", "accepted"]) == runs.n_unique("static_mb")
    slowest = statistics.centre(largest.filter(stage="baseline")["us_per_drafted"])
    return answer(
        f"Of the five published changes, {first} is worth the most here: {number(most)}×{doubt}.",
        f"Next comes {second}, at {number(next_most)}×. The other three together give "
        f"{number(five / most / next_most)}×. With {fewest}, all five "
        f"give {number(_gain(bare, 'baseline', 'precheck'))}×.",
        "The counts of drafted and of accepted tokens are the same in every stage."
        if same
        else "The stages did not all draft the same number of tokens, which is a bug.",
        numbers={
            "µs per drafted token, baseline": number(slowest),
            "as fast with the five changes": f"{number(five)}×",
            "as fast with tuned": f"{number(_gain(largest, 'baseline', 'tuned'))}×",
        },
        sources={"measured": f"{_machine(runs)}, with a static cache from {size:g} MB"},
    )


def _by_stage(shares: pl.DataFrame) -> dict[str, dict]:
    typical = summarise_amdahl(pieces.at_size(shares, None)[0])
    return {row["stage"]: row for row in typical.iter_rows(named=True)}


def _token_times(shares: pl.DataFrame) -> Html:
    origin = Provenance.parse(shares["generation_source"][0]).kind
    return table(
        {
            "stage": stage,
            "drafter, µs per token (measured here)": row["draft_us_per_token"],
            f"model, ms per token ({origin})": row["ms_per_token"],
        }
        for stage, row in _by_stage(shares).items()
    )


def _formulas(shares: pl.DataFrame) -> Html:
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


def _real_generation(real: Comparison | None) -> Html:
    if real is None:
        return note("This step needs a model, so it is left out.")
    by_stage = replace(real, runs=real.runs.with_columns(settings=pl.lit("")))
    most = percent(max(real_shares(real.runs).values()))
    return note(
        f"{by_stage.verdict(against='baseline')} Drafting time explains at most {most} of any "
        "difference. One interval in twenty leaves out 1 by chance, so run this again before you "
        "believe a larger one."
    )


def _amdahl(shares: pl.DataFrame, real: Comparison | None, model: Model | None) -> Html:
    stages = _by_stage(shares)
    before, after = stages["baseline"], stages["tuned"]
    timed, speed = with_ran_on(before["model"], before), before["generation_source"]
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
        locate.caveat(model.name) if model else "",
        replayed,
        f"In the replay, tuned drafts {number(faster)}× as fast as baseline. Drafting would take "
        f"5% of the time at {number(slow)} tokens per second with baseline, and at "
        f"{number(fast)} with tuned.",
        numbers={
            "more tokens per second with tuned (estimated)": percent(gain) if gain > 0 else "none",
            "if drafting took no time (estimated)": f"{1 / (1 - share['baseline']):.4f}×",
            f"tokens/s ({Provenance.parse(speed).kind})": number(before["tokens_per_s"]),
        },
        sources={
            "measured": f"{measured} on {_machine(shares)}",
            "estimated": f"the replay's shares, from the speed of {timed}, {speed}; "
            "the gains, by Amdahl's law",
        },
    )


def _curves(contests: Mapping[str, Advice]) -> Html:
    rows = pl.concat(one.overall.with_columns(curve=pl.lit(name)) for name, one in contests.items())
    return table(rows.pivot("curve", index="drafter", values="predicted_speedup")) + table(
        {"speed-ups estimated on": name, "which is": one.curve.source}
        for name, one in contests.items()
    )


def _advice(advice: Advice, model: Description | None) -> Html:
    chosen, (lead, *details) = advice._verdict()
    numbers = {}
    if chosen.row:
        numbers["predicted, for the best that you can switch on"] = chosen.row["predicted_speedup"]
        numbers["measured for it"] = chosen.row["measured_speedup"]
    for speedup in advice.overall.filter(drafter="adaptive", state="isolated")["predicted_speedup"]:
        numbers["predicted for adaptive"] = speedup
    sources = {"estimated": f"the speed-ups, from the verify curve ({advice.curve.source})"}
    if model and advice.runs is not None:
        sources["measured"] = f"the curve and the leaders: {model.name} on {machine()['label']}"
    return answer(
        f"{chosen.outcome}"
        + (f", for {model.name}." if model else ", on another machine's curve."),
        *map(with_code, [lead.removeprefix(f"{chosen.outcome}. "), *details]),
        numbers={label: f"{value:.2f}×" for label, value in numbers.items() if value},
        sources=sources,
    )


def _own_stages(trials: Mapping[str, Trial]) -> Html:
    raced = {name: one._gain(one.runs) for name, one in trials.items() if one.runs is not None}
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


def _claims(claims: pl.DataFrame) -> Html:
    first = claims.filter(run=claims["run"][0])
    same, near, failed = (
        first.filter(verdict=verdict)["claim"]
        for verdict in (rules.REPRODUCED, rules.SAME_DIRECTION, rules.NOT_REPRODUCED)
    )
    tested = len(same) + len(near) + len(failed)
    ours = {id: text.partition(" ") for id, text in first["id", "measured_text"].rows()}
    tiles = {
        "five-stages": "faster drafting, baseline to precheck",
        "real-share-stock": "of real generation was drafting, before",
        "same-speed": "as many tokens a second, after",
    }
    return answer(
        f"Of the {tested} claims that could be tested, {len(same)} were reproduced, "
        f"and {len(near)} hold in direction but not in size.",
        f"Not reproduced: {'; '.join(f'“{claim}”' for claim in failed) or 'none'}.",
        f"Another {len(first) - tested} are undecided or could not be tested.",
        f"Measured on {_machine(first)}.",
        # Without its interval, a ratio near 1 would read as a gain or a loss.
        numbers={f"{label} {ours[id][2]}".strip(): ours[id][0] for id, label in tiles.items()},
    )


def _figure(results: Results, name: str) -> Html | go.Figure:
    try:
        return from_results(results, name)
    except WorkbenchError as missing:
        return note(str(missing))


_TOPICS: dict[str, Callable[..., Html | go.Figure]] = {
    "guesses": _guesses,
    "replay": _replay,
    "followers": _followers,
    "stages": _stages,
    "token times": _token_times,
    "formulas": _formulas,
    "real generation": _real_generation,
    "amdahl": _amdahl,
    "curves": _curves,
    "advice": _advice,
    "machine": machine_answer,
    "own stages": _own_stages,
    "claims": _claims,
    "figure": _figure,
    "papers": log_summaries.papers,
    "log": log_summaries.log,
}
