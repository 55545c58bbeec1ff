"""Has a draft model read recorded answers, and notes what it would have guessed at each token.

Unlike a head it runs by itself, and it is cheap. So its guesses can be replayed as n-grams are.
"""

from dataclasses import replace
from difflib import SequenceMatcher

import numpy as np

from workbench.chats.transcript import Transcript
from workbench.core.progress import progress
from workbench.models.heads import Draft
from workbench.models.model import Model
from workbench.models.server.command import ServerCommand
from workbench.models.server.process import Server
from workbench.models.server.session import ServerSession
from workbench.speculation.drafters.running import Guesses
from workbench.speculation.runs.served import held, holding_to
from workbench.text.tokenizers import Tokenizer


def read(
    draft: Draft, requests: list[Transcript], beside: ServerSession
) -> dict[Transcript, Guesses]:
    """For those of the requests that fit its context. It runs in the same program as its model."""
    assert draft.path is not None
    line = ServerCommand.plain(draft.path, beside.threads, beside.gpu_layers)
    model = Model.from_gguf(draft.path, draft.name)
    session = ServerSession(model, command=replace(line, program=beside.program))
    fitting = [one for one in requests if _length(one) < (session.context_limit or 2**31)]
    found: dict[Transcript, Guesses] = {}
    if not fitting:
        return found
    with (
        session.serve(max(map(_length, fitting)) + 1) as server,
        progress(f"Reading the answers with {draft.name}", len(fitting), "answer") as bar,
    ):
        for request in fitting:
            found[request] = _guesses(server, request, beside.model.tokenizer)
            bar.advance()
    return found


def _length(request: Transcript) -> int:
    return len(request.prompt) + len(request.answer)


def _guesses(server: Server, request: Transcript, tokenizer: Tokenizer) -> Guesses:
    right, confidence = np.zeros(len(request.answer), bool), np.full(len(request.answer), np.nan)
    run = held(request, tokenizer)
    if not run.answer:
        return Guesses(right, confidence)
    said = server.likeliest(run.prompt, run.max_tokens, **holding_to(run.answer, tokenizer))
    # Some tokens are left out, and text can split otherwise than it was written.
    same = SequenceMatcher(None, request.answer, [one.written for one in said], autojunk=False)
    for start, source, size in same.get_matching_blocks():
        for at, one in enumerate(said[source : source + size], start):
            right[at], confidence[at] = one.choice == one.written, one.confidence
    return Guesses(right, confidence)
