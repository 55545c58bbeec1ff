"""Will speculation make this model faster here, and with what settings?"""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from typing import Unpack

from workbench.chats.transcript import MAX_TOKENS, Transcript
from workbench.chats.workloads import Workloads, read_log
from workbench.core.checks import whole_number
from workbench.core.errors import InputError
from workbench.core.host.conditions import measuring
from workbench.core.settings import sized
from workbench.core.store import PathLike
from workbench.drafting.caches.cache import Cache
from workbench.models.curve import CurveSource, VerifyCurve
from workbench.models.model import ModelSource
from workbench.models.options import RunOptions, check_options
from workbench.models.server.command import ServerCommand
from workbench.speculation.advisor import heads, static_value, verification
from workbench.speculation.advisor.advice import Advice
from workbench.speculation.advisor.candidates import Entrants, taken_by
from workbench.speculation.advisor.ranking import Forecast
from workbench.speculation.advisor.setup import Setup
from workbench.speculation.drafters.configured import Drafters
from workbench.speculation.drafters.running import Target
from workbench.speculation.runs import caches
from workbench.text.tokenizers import TokenizerSource


def advise(
    workloads: Workloads = None,
    *,
    server: str | Sequence[str] | None = None,
    model: ModelSource = None,
    drafters: Drafters = None,
    draft_models: PathLike | Sequence[PathLike] = (),
    static: static_value.StaticSource = static_value.DEFAULT_CORPUS,
    verify: bool | None = None,
    state: str = "isolated",
    curve: CurveSource | None = None,
    max_tokens: int | None = None,
    max_prompts: int | None = None,
    repeats: int | None = None,
    tokenizer: TokenizerSource = None,
    **options: Unpack[RunOptions],
) -> Advice:
    """Says which line to run, from every drafter's predicted speed on each workload.

    `server` is the llama-server command that you run today. It is the baseline, and comes back
    with only its speculation changed. `draft_models` adds heads or draft models to those found.
    The leaders run briefly if there is a `server` or a head; `verify` makes that check thorough,
    or turns it off. `curve` replaces the timing of the model, and with logs a `tokenizer` then
    replaces the model. `state="shared"` adds rows for drafters that learn from earlier requests.
    `static` is the cache to judge, or a corpus to build it from, or None.
    """
    check_options(options, RunOptions)
    if server is not None and model is not None:
        raise InputError("The server's command names its model, so leave out model=.")
    max_tokens = sized(192, 24) if max_tokens is None else max_tokens
    max_tokens = whole_number("max_tokens", max_tokens, 2, MAX_TOKENS)
    repeats = (sized(3, 1) if verify else 1) if repeats is None else repeats
    repeats = whole_number("repeats", repeats, 1, 1000)
    source = model if server is None else ServerCommand.of(server)
    entrants = Entrants.of(drafters, state, draft_models)
    given = None if curve is None else VerifyCurve.of(curve)
    timed_here = given is None or bool(verify or server or entrants.draft_models)

    log = read_log(workloads, max_prompts)
    log = log if max_prompts else log.first_of_each(sized(4, 1), logs_too=False)
    setup = Setup.of(log, source, tokenizer, options, timed_here=timed_here)
    setup = replace(setup, timed_curve=given is None)
    entrants = entrants.joined_by(setup.server if timed_here else None)
    caches.require_tokenizer(entrants.given, setup.tokenizer)
    cache = static_value.cache_to_judge(static, entrants, setup.tokenizer)
    transcripts, reading = setup.transcribe(max_tokens, one_thought=max_prompts is None)
    with measuring() if timed_here else nullcontext():
        target = setup.target(given, transcripts, entrants.largest_pass)
        forecast = _rank(entrants, transcripts, target, cache, setup)
        check = None
        if verify or (verify is None and (server or entrants.drafts)):
            check = verification.run_leaders(forecast, setup, repeats, thorough=bool(verify))
    return Advice(forecast, setup, reading, check, cache)


def _rank(
    entrants: Entrants,
    transcripts: list[Transcript],
    target: Target,
    static: Cache | None,
    setup: Setup,
) -> Forecast:
    """N-grams are replayed as they are. Heads are measured first."""
    curve, baseline = target.curve, entrants.baseline
    assert curve is not None
    longest = max(one.max_tokens for one in transcripts) - 2
    tried = entrants.candidates(curve, static, longest, server=setup.in_server)
    if entrants.drafts and setup.server:
        bench = verification.bench_for(setup, baseline)
        measured = heads.measure_all(entrants, transcripts, bench, target)
        tried += heads.candidates(measured, curve, combined="ngram-simple" in entrants.families)
        baseline = heads.with_habits(baseline, measured)
        target = heads.with_guesses(target, measured, transcripts, bench)
    if setup.program:
        tried = taken_by(setup.program, tried)
    caches.warn_of_leaks(tried, transcripts)
    return Forecast(transcripts, tried, target, baseline)
