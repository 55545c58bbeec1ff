"""What a verdict holds for, and what it could not try."""

import re
from collections.abc import Iterator

import numpy as np
import polars as pl

from workbench.chats.reading import Reading
from workbench.core.provenance import ran_on
from workbench.models import heads as found_heads
from workbench.models import locate
from workbench.speculation.advisor import heads
from workbench.speculation.advisor.ranking import Forecast
from workbench.speculation.advisor.setup import Setup
from workbench.speculation.drafters.heads import HeadSetting

# A curve that was timed this many times less deep than the text is worth a word.
_SHALLOW = 4


def holds_for(forecast: Forecast, setup: Setup, reading: Reading, runs: pl.DataFrame | None) -> str:
    """Whose answers, and whose curve."""
    answers = []
    if reading.prompts_to_generate and setup.model:
        answers.append(f"answers that {setup.model.name} wrote at {setup.sampling}")
    if reading.logged_answers or reading.recorded_answers:
        kind = "logged" if reading.logged_answers else "recorded"
        answers.append(f"the {kind} answers, whichever model wrote them")
    curve, timed = forecast.curve.provenance, ran_on(forecast.curve.provenance.cells())
    if setup.timed_curve and setup.model:
        source = f"The curve is that of {setup.model.name}, {curve}."
    else:
        source = (
            f"The curve is the one that was given{f', {curve}' if curve.detail or timed else ''}."
        )
    sentences = [f"This holds for {' and '.join(answers)}, one request at a time.", source]
    timed_at, depth = forecast.curve.depths[-1], _usual_depth(forecast)
    if depth > _SHALLOW * max(timed_at, 512):
        known = f"is for {timed_at:,} tokens" if timed_at else "says nothing"
        sentences.append(
            f"It {known} of context, and these answers come after about {depth:,.0f} tokens, "
            "where long passes cost more. So expect less."
        )
    if runs is not None and ran_on(runs) != timed:
        sentences.append(f"The real runs were {ran_on(runs)}.")
    if setup.model and (caveat := locate.caveat(setup.model.name)):
        sentences.append(caveat)
    return " ".join(sentences)


def _usual_depth(forecast: Forecast) -> float:
    depths, tokens = zip(
        *((len(one.prompt), len(one.answer)) for one in forecast.requests), strict=True
    )
    return float(np.average(depths, weights=tokens))


def on_heads(forecast: Forecast, setup: Setup, overall: pl.DataFrame) -> Iterator[str]:
    """If no head was measured: which to get, and how good it would have to be."""
    tried = [one.draft for one in forecast.settings if isinstance(one, HeadSetting)]
    if not setup.in_server or any(draft.is_head for draft in tried):
        return
    if setup.model and setup.model.has_mtp_head:
        yield (
            "This model has an MTP head, which was not tried. To measure it, give the advisor the "
            "command of a llama-server that has `--spec-type draft-mtp` among its types."
        )
    elif setup.model and (missing := found_heads.missing_head(setup.model)):
        yield missing
    elif setup.timed_curve:
        return
    stock = overall.drop_nulls("server_flags")
    plain = stock.filter(drafter="none")["predicted_speedup"][0]
    best = max(stock["predicted_speedup"]) / plain
    if needed := heads.acceptance_to_beat(best, forecast.curve, _usual_depth(forecast)):
        yield (
            f"To beat llama-server's best here, a head would need about {needed[0]:.0%} of its "
            f"guesses accepted at each position, with drafts of {needed[1]}."
        )
    else:
        yield "Under this curve, no head is likely to beat llama-server's best here."


def on_the_line(setup: Setup) -> Iterator[str]:
    """What to know before pasting it."""
    if obstacle := setup.line.obstacle:
        yield obstacle
    if re.search(r"(--api-key|-hft|--hf-token) |(API_KEY|HF_TOKEN)=", str(setup.line)):
        yield "Your key is in that line, so take it out before you share this."
