"""Will speculation make this model faster here, and with what settings?"""

import functools
import warnings
from contextlib import nullcontext
from dataclasses import replace

import polars as pl

from workbench.chats import workloads as workload_sources
from workbench.chats.reading import Recording
from workbench.chats.requests import MAX_TOKENS, Workloads
from workbench.chats.workloads import Conversation
from workbench.core import settings
from workbench.core.checks import whole_number
from workbench.core.errors import InputError, WorkbenchWarning
from workbench.core.host.conditions import measuring
from workbench.core.provenance import ran_on
from workbench.models import engines
from workbench.models.curve import CurveSource, VerifyCurve
from workbench.models.engine import Description, Engine, ModelSource
from workbench.models.measure_curve import curve_for
from workbench.models.model import Model
from workbench.models.sampling import GREEDY, Sampling, server_defaults
from workbench.models.server.engine import ServerEngine
from workbench.speculation.advisor import static_value, verification
from workbench.speculation.advisor.advice import Advice
from workbench.speculation.advisor.candidates import FAMILIES, candidates
from workbench.speculation.advisor.ranking import rank, with_measurements
from workbench.speculation.advisor.recommendation import Scope
from workbench.speculation.drafters.built_in import TargetModel
from workbench.speculation.drafters.configured import (
    ConfiguredDrafter,
    DrafterSource,
    checked_state,
    drafter,
)
from workbench.speculation.runs import preparation, recording
from workbench.speculation.runs.speedups import ARM
from workbench.text import tokenizers

# A logged chat may be far deeper than is worth filling a context for.
_DEEPEST_TIMING = 8192


def advise(
    workloads: Workloads = None,
    *,
    model: ModelSource = None,
    drafters: preparation.Drafters = None,
    static: static_value.StaticSource = static_value.DEFAULT_CORPUS,
    verify: bool = False,
    state: str = "isolated",
    curve: CurveSource | None = None,
    max_tokens: int | None = None,
    max_prompts: int | None = None,
    repeats: int | None = None,
    threads: int | None = None,
    gpu_layers: int | None = None,
    engine: str | None = None,
    tokenizer: tokenizers.TokenizerSource = None,
    temperature: float | None = None,
    top_k: int | None = None,
    top_p: float | None = None,
    min_p: float | None = None,
    seed: int | None = None,
) -> Advice:
    """Says which setting to run, from every drafter's predicted speed on each workload.

    It takes the logged answers or records one for each prompt, measures the cost of verifying at
    every batch size, and replays the drafters against those without the model. `verify` then runs
    the leaders for real. `curve` replaces the measurement, and with logs a `tokenizer` then
    replaces the model. Without a `temperature` the advice is for 0, and also says what happens at
    llama-server's own. `state="shared"` adds rows for drafters that learn from earlier requests.
    `static` is the cache to judge, or a corpus to build it from, or None.
    """
    tokens, prompts, runs = settings.defaults().advice
    tokens = whole_number("max_tokens", tokens if max_tokens is None else max_tokens, 2, MAX_TOKENS)
    repeats = whole_number("repeats", runs if repeats is None else repeats, 1, 1000)
    shared = checked_state(state) == "shared"
    cuts = {"top_k": top_k, "top_p": top_p, "min_p": min_p, "seed": seed}
    GREEDY.changed(temperature=temperature, **cuts)  # a mistake is better heard before any work
    names = FAMILIES if drafters is None else preparation.as_drafters(drafters)
    families = [name for name in names if name in FAMILIES]
    given = [drafter(one).fresh() for one in names if one not in FAMILIES]
    preparation.number_repeated_labels(given)
    curve = None if curve is None else VerifyCurve.of(curve)
    items = recording.first_of_each(
        workload_sources.load(workloads),
        prompts if max_prompts is None else max_prompts,
        logs_too=max_prompts is not None,
    )
    chats = [item for item in items if isinstance(item, Conversation)]
    generates = not all(chat.logged for chat in chats)

    # Logs need no generation and a given curve no timing, so an engine may never be wanted.
    described: Description | None = None
    chosen = functools.cache(
        lambda: engines.engine_for(described or model, threads, gpu_layers, engine)
    )
    is_here = curve is None or verify  # whether anything is timed that the answer depends on
    if is_here:
        described = chosen().model
    elif model is not None or generates:
        described = engines.describe(model, engine)
    vocabulary = _tokenizer(tokenizer, described)
    if vocabulary is None and chats:
        vocabulary = tokenizers.tokenizer()
    preparation.check_caches(given, vocabulary)
    cache = static_value.cache_to_judge(static, vocabulary) if "ngram-cache" in families else None
    own = server_defaults(described).changed(**cuts)
    sampling = own.changed(temperature=temperature or 0)

    def record(sampling: Sampling) -> Recording:
        writer, load = described or vocabulary, lambda ctx: chosen().load(ctx)
        by = {"engine": _stored_as(chosen())} if generates else {}
        return recording.record(items, writer, tokens, load, sampling, **by)

    transcripts = record(sampling)
    with measuring() if is_here else nullcontext():
        curve = _with_rollback(curve, described) if curve else _timed(chosen(), transcripts, given)
        longest = max(one.max_tokens for one in transcripts) - 2
        in_server = described is None or isinstance(described, Model)
        sources: list[DrafterSource] = [*families, *given]
        tried = candidates(sources, curve, cache, shared=shared, longest=longest, server=in_server)
        rules = verification.ONE_SLOT
        if in_server and (is_here or engine == ServerEngine.name):
            tried, rules = verification.for_server_on_path(tried)
        preparation.warn_of_leaks(tried, transcripts)
        target = TargetModel(curve, vocabulary, server=rules)
        by_key = {tuple(one.arm.values()): one for one in tried}
        scope = Scope(
            curve,
            described if model is not None or generates or is_here else None,
            sampling if generates else None,
            own if generates and temperature is None and not own.greedy else None,
            in_server=in_server,
            options=_server_options(threads, gpu_layers),
        )
        ranking = rank(transcripts, tried, target).with_columns(
            temperature=pl.lit(sampling.temperature if generates else None, pl.Float64)
        )
        sampled = rank(record(own), tried, target) if scope.server_sampling else ranking.clear()
        there = sampled.select("workload", *ARM, at_server_temperature="predicted_speedup")
        ranking = ranking.join(there, ["workload", *ARM], "left", maintain_order="left")
        real = None
        if verify:
            arms = verification.leaders(ranking, by_key, chosen(), in_server=scope.in_server)
            real = verification.run(chosen(), transcripts, arms, target, sampling, repeats)
            scope = replace(scope, runs_on=ran_on(real))
    if temperature is not None and not generates:
        message = "Logged answers keep the temperature that they were written with."
        warnings.warn(message, WorkbenchWarning, stacklevel=2)
    ranking = with_measurements(ranking, real, curve)
    static_verdict = static_value.static_verdict(ranking, cache) if cache else None
    return Advice(ranking, curve, static_verdict, real, transcripts, by_key, target, scope)


def _tokenizer(
    source: tokenizers.TokenizerSource, model: Description | None
) -> tokenizers.Tokenizer | None:
    if source is None:
        return model.tokenizer if model else None
    named = tokenizers.tokenizer(source)
    if model and named.fingerprint != model.tokenizer.fingerprint:
        raise InputError(
            f"{model.name} would run here, and {named.name} is not its tokenizer. A tokenizer "
            "alone serves for logged answers with a curve; otherwise name its model instead."
        )
    return named


def _stored_as(engine: Engine) -> str:
    return engine.name.removesuffix("-python")


def _timed(engine: Engine, transcripts: Recording, given: list[ConfiguredDrafter]) -> VerifyCurve:
    needed = max(one.context for one in transcripts)
    ctx = min(needed, engine.model.context_length or needed, _DEEPEST_TIMING)
    with engine.load(ctx) as loaded:
        return curve_for(loaded, transcripts, given)


def _with_rollback(curve: VerifyCurve, model: Description | None) -> VerifyCurve:
    """A list of pass times cannot say that a rejected draft costs this model a second pass."""
    return replace(curve, replays=True) if model and not model.rolls_back else curve


def _server_options(threads: int | None, gpu_layers: int | None) -> tuple[str, ...]:
    options = {"-t": threads, "-ngl": gpu_layers}
    return tuple(str(word) for pair in options.items() if pair[1] is not None for word in pair)
