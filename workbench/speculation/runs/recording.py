"""Answers for the prompts that a log has none for. Each is generated once, and stored."""

import re
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from workbench.chats.conversation import Conversation
from workbench.chats.log import Log
from workbench.chats.reading import Reading
from workbench.chats.template import Template
from workbench.chats.transcribe import transcribe
from workbench.chats.transcript import Transcript, read_transcripts, write_transcripts
from workbench.core import store
from workbench.core.errors import InputError
from workbench.models.answers import answer_key
from workbench.models.model import Model
from workbench.models.sampling import GREEDY, Sampling
from workbench.models.session import Session

# A thinking model may write this many times `max_tokens`, the last of them after its thought.
_THOUGHT = 16
_OPEN_THOUGHT = re.compile(r"<(\w+:)?think\w*>\s*$")


def record(
    log: Log, session: Session, max_tokens: int, sampling: Sampling = GREEDY
) -> tuple[list[Transcript], Reading]:
    """The log in the model's ids. The model is loaded only for answers that no run has stored."""
    model = session.model
    with closing(session):
        return transcribe(
            log, model.tokenizer, model.template, _Writer(session, max_tokens, sampling)
        )


def thinks(template: Template) -> bool:
    """Whether its prompts lead a model to think before it answers."""
    asked, unasked = (template.prompt("?", thinking=on) for on in (True, False))
    return asked != unasked or bool(_OPEN_THOUGHT.search(asked)) or "<|channel|>" in template.source


def record_thoughts(
    log: Log, session: Session, max_tokens: int, sampling: Sampling
) -> tuple[list[Transcript], Reading]:
    """`record` for a thinking model: its thought and its answer are both written whole."""
    # An answer that is begun for the model would skip the thought.
    entries = [
        replace(one, begun="") if isinstance(one, Conversation) else one for one in log.entries
    ]
    model, writer = session.model, _Thinker(session, _THOUGHT * max_tokens, sampling)
    with closing(session):
        return transcribe(replace(log, entries=entries), model.tokenizer, model.template, writer)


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
        return request_for(self.session.model, text, max_tokens, self.session.context_limit)

    def answer(self, request: Transcript, context: int) -> Transcript:
        session = self.session

        def make(path: Path) -> None:
            if not session.loaded:
                session.load(context)
            write_transcripts(path, [answered(session, request, self.sampling)], session.model.name)

        key = answer_key(session, request.prompt, request.max_tokens, self.sampling)
        return read_transcripts(store.stored("transcripts", key, ".jsonl", make))[0]


class _Thinker(_Writer):
    def answer(self, request: Transcript, context: int) -> Transcript:
        """A thought that is about to use all the room is closed, so that an answer follows it."""
        model, last = self.session.model, max(1, request.max_tokens // _THOUGHT)
        if request.max_tokens <= last:
            return super().answer(request, context)
        said = (
            super().answer(replace(request, max_tokens=request.max_tokens - last), context).answer
        )
        if said[-1] not in request.end_tokens:
            closing = self._closing(model.tokenizer.decode(request.prompt[-8:]), said)
            said += tuple(model.tokenizer.encode(closing).tolist())[: last - 1]
            rest = Transcript(
                (*request.prompt, *said), request.max_tokens - len(said), request.end_tokens
            )
            said += super().answer(rest, context).answer
        return replace(request, answer=said)

    def _closing(self, prompt_end: str, said: tuple[int, ...]) -> str:
        """What ends the thought, if the model is in the middle of one."""
        model, message = self.session.model, {"reasoning_content": "⁂", "content": "⁂"}
        written = model.template.written({"role": "assistant", **message}, thinking=True).text
        opening, closing, *_ = *written.split("⁂"), ""
        text = model.tokenizer.decode(said)
        began = (
            text.lstrip().startswith(opening.strip())
            if opening.strip()
            else _OPEN_THOUGHT.search(prompt_end)
        )
        return closing if began and closing.strip() not in text else ""
