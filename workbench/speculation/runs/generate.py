"""Real speculative generation."""

from dataclasses import replace
from typing import Unpack

import numpy as np

from workbench.chats.conversation import Messages
from workbench.chats.transcript import MAX_TOKENS
from workbench.core.checks import whole_number
from workbench.core.errors import InputError
from workbench.core.host.conditions import measuring
from workbench.core.progress import progress
from workbench.models.engines import stepwise_session_for
from workbench.models.measure_curve import stored_curve
from workbench.models.model import ModelSource
from workbench.models.options import RunOptions, check_options, sampling_for
from workbench.models.session import Session
from workbench.models.stepwise import StepwiseSession
from workbench.speculation.drafters import configured
from workbench.speculation.drafters.running import Target
from workbench.speculation.drafters.setting import Setting
from workbench.speculation.runs import caches
from workbench.speculation.runs.loop import Run
from workbench.speculation.runs.outcome import Divergence, Generation
from workbench.speculation.runs.recording import answered, request_for

# Most drafts are shorter, and each token of one needs a copy of a hybrid model's state.
_UNDONE_BY_SNAPSHOTS = 8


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
    **options: Unpack[RunOptions],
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
    check_options(options, RunOptions)
    chosen = configured.drafter(drafter)
    max_tokens = whole_number("max_tokens", max_tokens, 1, MAX_TOKENS)
    ctx = None if ctx is None else whole_number("ctx", ctx, 2, MAX_TOKENS)
    if not isinstance(begun, str) or not (chat or isinstance(prompt, str)):
        raise InputError("begun must be text, and so must the prompt when chat is off.")
    if isinstance(prompt, str) and not prompt + begun:
        raise InputError("The prompt is empty; give some text.")
    session = stepwise_session_for(model, options)
    sampling = sampling_for(session.model, options, random_seed=True)
    text = session.model.template.prompt(prompt, begun=begun) if chat else f"{prompt}{begun}"
    request = request_for(session.model, text, max_tokens, ctx)
    session.model.require_room(request.context)

    with measuring():
        target = target_for(chosen.setting, session, pinned=pinned)
        session.undoes = min(_UNDONE_BY_SNAPSHOTS, chosen.longest_draft)
        with session.load(request.context):
            if pinned:
                request = answered(session, request, sampling)
            run = Run(request, chosen, target, session, sampling, reasons=True).read_prompt()
            with progress("Generating", request.max_tokens, "token") as bar:
                run.finish(bar)
            divergence = first_divergence(session, run) if check else None
    caches.warn_of_leaks([chosen.setting], [replace(request, answer=tuple(run.output))])
    return Generation(run, session.model.tokenizer, session.provenance, divergence)


def target_for(setting: Setting, session: Session, *, pinned: bool = False) -> Target:
    """What this drafter needs to know of a model that is not loaded yet, if it suits it."""
    if setting.family == "ceiling" and not pinned:
        raise InputError("The ceiling reads the answer, so it needs a pinned run.")
    caches.require_tokenizer([setting], session.model.tokenizer)
    curve = stored_curve(session) if setting.needs_curve else None
    return Target(curve, session.model.tokenizer, session.model.end_tokens)


def first_divergence(session: StepwiseSession, run: Run) -> Divergence | None:
    prompt, output = run.request.prompt, run.output
    logits = session.read_prompt(prompt)
    with progress("Checking against plain decoding", len(output), "token") as bar:
        for position, token in enumerate(output):
            if position:
                logits = session.decode([output[position - 1]])[0]
            if (plain := run.sampling.pick(logits, len(prompt) + position)) != token:
                second, best = np.partition(logits, -2)[-2:]
                return Divergence(position, plain, token, float(best - second))
            bar.advance()
    return None
