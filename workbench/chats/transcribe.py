"""From a log to transcripts: each answer as it was logged, or as a model writes it."""

import dataclasses
import functools
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Protocol

from workbench.chats.conversation import Conversation, Message
from workbench.chats.log import Log
from workbench.chats.messages import with_reasoning_apart
from workbench.chats.reading import EXPECTED, LeftOut, Reading, summary
from workbench.chats.scribe import Scribe
from workbench.chats.template import Template
from workbench.chats.transcript import Transcript, by_conversation
from workbench.core.errors import InputError, WorkbenchWarning
from workbench.core.progress import progress
from workbench.text.tokenizers import Tokenizer

# An answer can take more tokens when its text is encoded again as part of the next prompt.
_SLACK_A_TURN = 64
_REFUSED = "The chat template fails on it, even as plain text."
_HARMONY = re.compile(r"(?s)(?:<\|channel\|>analysis<\|message\|>(.*?)(?:<\|end\|>|$))?(.*)")


class Writer(Protocol):
    """A model that answers the prompts that have no logged answer."""

    @property
    def max_tokens(self) -> int: ...

    def request(self, text: str, max_tokens: int) -> Transcript:
        """The prompt in ids, still to be answered. An InputError leaves that prompt out."""

    def answer(self, request: Transcript, context: int) -> Transcript:
        """`context` holds any prompt of the log with its answer, so one loading serves them all."""


def transcribe(
    log: Log,
    tokenizer: Tokenizer | None,
    template: Template | None = None,
    writer: Writer | None = None,
) -> tuple[list[Transcript], Reading]:
    """A log of token ids needs no tokenizer, and one with its answers needs no writer."""
    if not log.conversations:
        recorded = [entry for entry in log.entries if isinstance(entry, Transcript)]
        return _usable([(entry, [entry]) for entry in recorded], log.left_out)
    assert tokenizer is not None
    template = template or Template.of_tokenizer(tokenizer)
    transcriber = _Transcriber(Scribe(tokenizer, template), writer, list(log.left_out))
    entries = [entry for entry in log.entries if transcriber.admits(entry)]
    made = []
    with progress("Recording answers", len(entries)) as bar:
        for entry in entries:
            made.append((entry, transcriber.transcripts(entry)))
            bar.advance()
    transcripts, reading = _usable(made, transcriber.left_out)
    return transcripts, dataclasses.replace(
        reading, tokenizer=tokenizer.name, template=template.name
    )


def fitting(
    transcripts: list[Transcript], context_length: int | None, model_name: str
) -> list[Transcript]:
    """Without those that are too long for the model to run. A replay needs no context."""
    if not context_length:
        return transcripts
    reason = f"It does not fit in the context of {model_name}, {context_length:,} tokens."
    kept, too_long = [], []
    for one in transcripts:
        if (room := context_length - len(one.prompt)) >= len(one.answer):
            kept.append(dataclasses.replace(one, max_tokens=min(one.max_tokens, room)))
        else:
            too_long.append(LeftOut(one.place, reason))
    _announce(too_long, kept)
    return kept


@dataclasses.dataclass
class _Transcriber:
    scribe: Scribe
    writer: Writer | None
    left_out: list[LeftOut]
    context: int = 0  # enough for every prompt admitted so far

    def admits(self, entry: Conversation | Transcript) -> bool:
        """Whether it has its answers, or the writer has room to give them."""
        if isinstance(entry, Transcript) or entry.logged:
            return True
        try:
            if self.writer is None:
                raise InputError("It has no logged answer, and generating one needs a model.")
            unanswered = {"role": "assistant", "content": entry.begun}
            messages = [one for said in entry.questions for one in (*said, unanswered)]
            answers = len(entry.questions) * (self.writer.max_tokens + _SLACK_A_TURN)
            longest = self.writer.request(self._prompt(entry, messages[:-1]), answers)
        except InputError as error:
            self.left_out.append(LeftOut(entry.place, str(error)))
            return False
        self.context = max(self.context, longest.context)
        return True

    def transcripts(self, entry: Conversation | Transcript) -> list[Transcript]:
        if isinstance(entry, Transcript):
            return [entry]
        if not entry.logged:
            return _labelled(self._generated(entry), entry)
        for scribe in self._scribes:
            with suppress(InputError):  # A template's complaint may quote the user's text.
                return _labelled(scribe.transcripts(entry), entry)
        self.left_out.append(LeftOut(entry.place, _REFUSED))
        return []

    @functools.cached_property
    def _scribes(self) -> list[Scribe]:
        others = (Scribe(self.scribe.tokenizer, one) for one in self.scribe.template.fallbacks())
        return [self.scribe, *others]

    def _prompt(self, conversation: Conversation, messages: list[Message]) -> str:
        for scribe in self._scribes:
            with suppress(InputError):
                return scribe.template.prompt(
                    messages, conversation.tools, begun=conversation.begun
                )
        raise InputError(_REFUSED)

    def _generated(self, conversation: Conversation) -> Iterator[Transcript]:
        assert self.writer is not None
        decode, begun = self.scribe.tokenizer.decode, conversation.begun
        messages: list[Message] = []
        for question in conversation.questions:
            messages += question
            try:  # The earlier answers may have filled the context.
                text = self._prompt(conversation, messages)
                request = self.writer.request(text, self.writer.max_tokens)
            except InputError as error:
                self.left_out.append(LeftOut(f"{conversation.place}, its later turns", str(error)))
                return
            transcript = self.writer.answer(request, self.context)
            answer = transcript.answer
            spoken = [token for token in answer if token not in request.end_tokens]
            messages.append(_as_message(text, begun + decode(spoken)))
            spans = self.scribe.spans(answer, begun + decode(answer), messages[-1])
            yield dataclasses.replace(transcript, spans=spans)


def _labelled(transcripts: Iterable[Transcript], source: Conversation) -> list[Transcript]:
    return [
        dataclasses.replace(one, workload=source.workload, conversation=source.place, turn=turn)
        for turn, one in enumerate(transcripts, 1)
    ]


def _as_message(prompt: str, said: str) -> Message:
    """A generated answer as a client would send it back, with its reasoning apart."""
    if said.startswith("<|channel|>") and (parts := _HARMONY.match(said)):
        content = parts[2].rpartition("<|message|>")[2]
        return {"role": "assistant", "content": content, "reasoning_content": parts[1] or ""}
    opened = "<think>" if prompt.rstrip().endswith("<think>") else ""
    return with_reasoning_apart({"role": "assistant", "content": opened + said})


def _usable(
    made: list[tuple[Conversation | Transcript, list[Transcript]]], left_out: list[LeftOut]
) -> tuple[list[Transcript], Reading]:
    """The first token comes with the prompt, so an answer of one has nothing to speed up."""
    usable, short = [], []
    origins: Counter[str] = Counter()
    for entry, transcripts in made:
        origin = _origin(entry)
        for one in transcripts:
            if len(one.answer) > 1:
                usable.append(one)
                origins[origin] += 1
            else:
                short.append(one)
    if short and not usable:
        raise InputError("Every answer ended at its first token; use prompts with longer answers.")
    if lost := {one.workload for one in short} - {one.workload for one in usable}:
        message = f"Left out {', '.join(sorted(lost))}: every answer ended at its first token."
        warnings.warn(message, WorkbenchWarning, stacklevel=3)
    _announce([one for one in left_out if one.reason not in EXPECTED], usable)
    ended = [LeftOut(one.place, "It ended at its first token.") for one in short]
    return usable, Reading(
        conversations=len(by_conversation(usable)),
        logged_answers=origins["logged"],
        prompts_to_generate=origins["generated"],
        recorded_answers=origins["recorded"],
        left_out=(*left_out, *ended),
    )


def _origin(entry: Conversation | Transcript) -> str:
    if isinstance(entry, Transcript):
        return "recorded"
    return "logged" if entry.logged else "generated"


def _announce(left_out: list[LeftOut], kept: list[Transcript]) -> None:
    if not kept:
        raise InputError(f"Nothing is left to score. {summary(left_out)}")
    if left_out:
        warnings.warn(summary(left_out), WorkbenchWarning, stacklevel=3)
