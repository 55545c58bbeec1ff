"""Real speculative generation."""

import dataclasses
import random
import time
from contextlib import ExitStack

import numpy as np

from workbench.chats.chat import Messages
from workbench.chats.requests import MAX_TOKENS, Request
from workbench.core.checks import whole_number
from workbench.core.errors import InputError
from workbench.core.host.conditions import measuring
from workbench.core.progress import progress
from workbench.core.provenance import origin_of
from workbench.models.engine import ModelSource
from workbench.models.engines import engine_for
from workbench.models.measure_curve import stored_curve
from workbench.models.sampling import GREEDY, MAX_SEED, Sampling, server_defaults
from workbench.models.stepwise import Session
from workbench.speculation.drafters import configured
from workbench.speculation.drafters.built_in import TargetModel
from workbench.speculation.runs import preparation, recording
from workbench.speculation.runs.loop import Run
from workbench.speculation.runs.outcome import Divergence, Generation


def generate(
    prompt: Messages,
    *,
    drafter: configured.DrafterSource = "adaptive",
    model: ModelSource = None,
    max_tokens: int = 256,
    begun: str = "",
    chat: bool = True,
    pinned: bool = False,
    check: bool = False,
    ctx: int | None = None,
    threads: int | None = None,
    gpu_layers: int | None = None,
    engine: str | None = None,
    temperature: float = 0,
    top_k: int | None = None,
    top_p: float | None = None,
    min_p: float | None = None,
    seed: int | None = None,
) -> Generation:
    """Answers `prompt`, which is text or chat messages, with speculation.

    `begun` starts the answer for the model, and `chat=False` leaves out the chat template.
    `check` also decodes plainly, to find where the two first differ. `pinned` decodes plainly
    first and accepts against those ids, so that the output is the same with every drafter.
    `drafter` is whatever `drafter()` takes, and `model` whatever `model()` takes. `engine` is
    "llama-cpp" or "mlx"; without it the model's format and what is installed decide.

    It is greedy unless `temperature` is above 0. Then `top_k`, `top_p` and `min_p` default to
    llama-server's, and `seed` to a random one, which the result names.
    """
    chosen = configured.drafter(drafter)
    max_tokens = whole_number("max_tokens", max_tokens, 1, MAX_TOKENS)
    ctx = None if ctx is None else whole_number("ctx", ctx, 2, MAX_TOKENS)
    if not isinstance(begun, str) or not (chat or isinstance(prompt, str)):
        raise InputError("begun must be text, and so must the prompt when chat is off.")
    if chosen.name == "ceiling" and not pinned:
        raise InputError("The ceiling reads the answer, so it needs a pinned run.")
    if isinstance(prompt, str) and not prompt + begun:
        raise InputError("The prompt is empty; give some text.")
    seed = random.randint(0, MAX_SEED) if seed is None else seed
    asked = {
        "temperature": temperature or 0,
        "top_k": top_k,
        "top_p": top_p,
        "min_p": min_p,
        "seed": seed,
    }
    GREEDY.changed(**asked)  # A mistake is refused before a model is downloaded.
    runner = engine_for(model, threads, gpu_layers, engine)
    preparation.require_logits(runner)
    sampling = server_defaults(runner.model).changed(**asked)
    preparation.check_caches([chosen], runner.model.tokenizer)
    text = recording.prompt_text(runner.model, prompt, begun) if chat else f"{prompt}{begun}"
    request = recording.request_for(runner.model, text, max_tokens, ctx)
    runner.model.require_room(request.context)
    with measuring(), ExitStack() as stack:
        curve = stored_curve(runner) if chosen.needs_curve else None
        target = TargetModel(curve, runner.model.tokenizer)
        session = stack.enter_context(runner.session(request.context))
        if pinned:
            plain = session.answer(request.prompt, request.max_tokens, request.end_tokens, sampling)
            request = dataclasses.replace(request, answer=plain)
        run, prompt_ms = speculate(session, request, chosen, target, sampling)
        divergence = first_divergence(session, request, run.output, sampling) if check else None
    preparation.warn_of_leaks([chosen], [dataclasses.replace(request, answer=tuple(run.output))])
    return Generation(run, runner.model.tokenizer, prompt_ms, divergence, **origin_of(session))


def speculate(
    session: Session,
    request: Request,
    drafter: configured.ConfiguredDrafter,
    target: TargetModel,
    sampling: Sampling = GREEDY,
) -> tuple[Run, float]:
    """Runs one request to its end. Returns the run and the milliseconds that the prompt took."""
    start = time.perf_counter()
    sampled = sampling.pick(session.read_prompt(request.prompt), len(request.prompt))
    prompt_ms = 1000 * (time.perf_counter() - start)
    first = request.answer[0] if request.answer else sampled
    run = Run(request, drafter, target, session, first_token=first, reasons=True, sampling=sampling)
    with progress("Generating", request.max_tokens, "token") as bar:
        return run.finish(bar), prompt_ms


def first_divergence(
    session: Session, request: Request, output: list[int], sampling: Sampling = GREEDY
) -> Divergence | None:
    logits = session.read_prompt(request.prompt)
    with progress("Checking against plain decoding", len(output), "token") as bar:
        for position, token in enumerate(output):
            if position:
                logits = session.decode([output[position - 1]])[0]
            if (plain := sampling.pick(logits, len(request.prompt) + position)) != token:
                second, best = np.partition(logits, -2)[-2:]
                return Divergence(position, plain, token, float(best - second))
            bar.advance()
    return None
