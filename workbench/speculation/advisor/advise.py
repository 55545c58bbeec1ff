"""Will speculation make this model faster here, and with what settings?"""

from contextlib import nullcontext
from typing import Unpack

from workbench.chats.transcript import MAX_TOKENS, Transcript
from workbench.chats.workloads import Workloads, read_log
from workbench.core.checks import whole_number
from workbench.core.host.conditions import measuring
from workbench.core.settings import sized
from workbench.drafting.caches.cache import Cache
from workbench.models.curve import CurveSource, VerifyCurve
from workbench.models.model import ModelSource
from workbench.models.options import RunOptions, check_options
from workbench.models.server.session import ServerSession
from workbench.speculation.advisor import static_value, verification
from workbench.speculation.advisor.advice import Advice
from workbench.speculation.advisor.candidates import Entrants
from workbench.speculation.advisor.ranking import Forecast
from workbench.speculation.advisor.setup import Setup
from workbench.speculation.drafters.configured import Drafters
from workbench.speculation.drafters.running import Target
from workbench.speculation.runs import caches
from workbench.text.tokenizers import TokenizerSource


def advise(
    workloads: Workloads = None,
    *,
    model: ModelSource = None,
    drafters: Drafters = None,
    static: static_value.StaticSource = static_value.DEFAULT_CORPUS,
    verify: bool = False,
    state: str = "isolated",
    curve: CurveSource | None = None,
    max_tokens: int | None = None,
    max_prompts: int | None = None,
    repeats: int | None = None,
    tokenizer: TokenizerSource = None,
    **options: Unpack[RunOptions],
) -> Advice:
    """Says which setting to run, from every drafter's predicted speed on each workload.

    It takes the logged answers or records one for each prompt, measures the cost of verifying at
    every batch size, and replays the drafters against those without the model. `verify` then runs
    the leaders for real. `curve` replaces the measurement, and with logs a `tokenizer` then
    replaces the model. Without a `temperature` the advice is for 0, and also says what happens at
    llama-server's own. `state="shared"` adds rows for drafters that learn from earlier requests.
    `static` is the cache to judge, or a corpus to build it from, or None.
    """
    check_options(options, RunOptions)
    max_tokens = sized(192, 24) if max_tokens is None else max_tokens
    max_tokens = whole_number("max_tokens", max_tokens, 2, MAX_TOKENS)
    repeats = whole_number("repeats", sized(3, 1) if repeats is None else repeats, 1, 1000)
    entrants = Entrants.of(drafters, state)
    curve = None if curve is None else VerifyCurve.of(curve)

    log = read_log(workloads)
    if max_prompts is None:
        log = log.first_of_each(sized(4, 1), logs_too=False)
    else:
        log = log.first_of_each(max_prompts)
    setup = Setup.of(log, model, tokenizer, options, timed_here=curve is None or verify)
    caches.require_tokenizer(entrants.given, setup.tokenizer)
    cache = static_value.cache_to_judge(static, entrants, setup.tokenizer)
    transcripts, reading = setup.transcribe(max_tokens, setup.sampling)
    with measuring() if setup.timed_here else nullcontext():
        curve = setup.curve(curve, transcripts, entrants.largest_pass)
        forecast = _rank(entrants, transcripts, curve, cache, setup)
        if sampling := setup.server_sampling:
            forecast.add_server_temperature(setup.transcribe(max_tokens, sampling)[0])
        runs = verification.run_leaders(forecast, setup, repeats) if verify else None
    return Advice(forecast, setup, reading, runs, cache)


def _rank(
    entrants: Entrants,
    transcripts: list[Transcript],
    curve: VerifyCurve,
    static: Cache | None,
    setup: Setup,
) -> Forecast:
    longest = max(one.max_tokens for one in transcripts) - 2
    tried, older = entrants.candidates(curve, static, longest, server=setup.in_server), False
    if setup.in_server and (setup.timed_here or setup.options.get("engine") == ServerSession.name):
        tried, older = verification.for_server_on_path(tried)
    caches.warn_of_leaks(tried, transcripts)
    # With several slots, what a drafter remembers depends on which one a request lands in.
    target = Target(curve, setup.tokenizer, slots=1, older=older)
    temperature = setup.sampling.temperature if setup.log.needs_answers else None
    return Forecast(transcripts, tried, target, temperature)
