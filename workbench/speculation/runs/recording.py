"""Answers for the prompts that a log has none for. Each is generated once, and stored."""

from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from workbench.chats.log import Log
from workbench.chats.reading import Reading
from workbench.chats.transcribe import transcribe
from workbench.chats.transcript import Transcript, read_transcripts, write_transcripts
from workbench.core import store
from workbench.core.errors import InputError
from workbench.models.answers import answer_key
from workbench.models.model import Model
from workbench.models.sampling import GREEDY, Sampling
from workbench.models.session import Session


def record(
    log: Log, session: Session, max_tokens: int, sampling: Sampling = GREEDY
) -> tuple[list[Transcript], Reading]:
    """The log in the model's ids. The model is loaded only for answers that no run has stored."""
    model = session.model
    with closing(session):
        return transcribe(
            log, model.tokenizer, model.template, _Writer(session, max_tokens, sampling)
        )


def request_for(model: Model, text: str, max_tokens: int, ctx: int | None = None) -> Transcript:
    """Refuses a prompt that leaves no room in the context, and clips the answer to what is left."""
    prompt = tuple(model.prompt_tokens(text).tolist())
    if not prompt:
        raise InputError("The prompt is empty; give some text.")
    room = model.context_for(len(prompt), max_tokens, ctx) - len(prompt)
    return Transcript(prompt, min(max_tokens, room), model.end_tokens)


def answered(session: Session, request: Transcript, sampling: Sampling = GREEDY) -> Transcript:
    """With its plain answer, which is the reference for every speculative run."""
    answer = session.answer(request.prompt, request.max_tokens, request.end_tokens, sampling)
    return replace(request, answer=answer)


@dataclass
class _Writer:
    session: Session
    max_tokens: int
    sampling: Sampling

    def request(self, text: str, max_tokens: int) -> Transcript:
        return request_for(self.session.model, text, max_tokens)

    def answer(self, request: Transcript, context: int) -> Transcript:
        session = self.session

        def make(path: Path) -> None:
            if not session.loaded:
                session.load(context)
            write_transcripts(path, [answered(session, request, self.sampling)], session.model.name)

        key = answer_key(session, request.prompt, request.max_tokens, self.sampling)
        return read_transcripts(store.stored("transcripts", key, ".jsonl", make))[0]
