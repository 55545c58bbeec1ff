"""The few answers that there is time to run for real."""

from typing import NamedTuple

from workbench.chats.transcript import Transcript
from workbench.core.settings import sized
from workbench.models.curve import VerifyCurve
from workbench.models.server.session import ServerSession
from workbench.models.session import Session
from workbench.speculation.runs import prices
from workbench.speculation.runs.served import held, transcript_part

NOTHING = "No answer both fits the model's context and is long enough to time."
_SHORTEST = 2  # The first token comes with the prompt.
# Fewer tokens than this say little, so a slow model gets more time to reach them.
_ENOUGH, _PATIENCE = 280, 10


class Budget(NamedTuple):
    seconds: float  # for one server with no speculation, prompts included
    tokens: int  # of each answer


def sample(
    requests: list[Transcript], session: Session, curve: VerifyCurve, budget: Budget
) -> list[Transcript]:
    """Parts of the first requests that can run, in their order. One is taken whatever it costs.

    Each workload has its first turn before any has a second.
    """
    firsts = {one.workload: at for at, one in reversed([*enumerate(requests)])}.values()
    kept: dict[int, Transcript] = {}
    for at in sorted(range(len(requests)), key=lambda at: at not in firsts):
        part = _part(requests[at], budget.tokens, len(kept))
        if isinstance(session, ServerSession):
            part = held(part, session.model.tokenizer)
        if len(part.answer) < _SHORTEST or part.context >= (session.context_limit or 2**31):
            continue
        enough = sum(len(one.answer) for one in kept.values()) >= sized(_ENOUGH, 0)
        allowed = budget.seconds * (1 if enough else _PATIENCE)
        if kept and prices.plain_seconds([*kept.values(), part], curve).sum() > allowed:
            break
        kept[at] = part
    return [kept[at] for at in sorted(kept)]


def _part(request: Transcript, tokens: int, place: int) -> Transcript:
    """The start of an answer, unless that would only ever be the start of a long thought."""
    start = 0
    if any(span.kind == "reasoning" for span in request.spans):
        spread = (0.5 + place * 0.618) % 1  # Steps of the golden ratio cover 0 to 1 evenly.
        start = max(0, min(int(spread * len(request.answer)), len(request.answer) - tokens))
    return transcript_part(request, start, start + tokens)
