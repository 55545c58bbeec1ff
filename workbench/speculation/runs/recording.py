"""Turns conversations into transcripts: each turn's logged answer, or one generated once."""

import dataclasses
import functools
import itertools
import re
import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

from workbench.chats import formats
from workbench.chats.chats import with_reasoning_apart
from workbench.chats.logged import Scribe
from workbench.chats.reading import BEYOND_MAX_PROMPTS, LeftOut, Reading, Recording, summary
from workbench.chats.requests import (
    TRANSCRIPTS_VERSION,
    Request,
    read_transcripts,
    write_transcripts,
)
from workbench.chats.workloads import Conversation, Item
from workbench.core import store
from workbench.core.checks import whole_number
from workbench.core.errors import InputError, WorkbenchWarning
from workbench.core.progress import progress
from workbench.models.engine import Description, LoadedModel
from workbench.models.sampling import GREEDY, Sampling

if TYPE_CHECKING:
    from workbench.text.tokenizers import Tokenizer

# An answer can take more tokens when its text is encoded again as part of the next prompt.
_SLACK_A_TURN = 64
_FIRST_ENGINE = "llama-cpp"
_HARMONY = re.compile(r"(?s)(?:<\|channel\|>analysis<\|message\|>(.*?)(?:<\|end\|>|$))?(.*)")


def answered(loaded: LoadedModel, request: Request, sampling: Sampling = GREEDY) -> Request:
    """With its plain answer, which is the reference for every speculative run."""
    # An engine written for greedy answers alone takes no sampling.
    given = () if sampling.greedy else (sampling,)
    answer = loaded.answer(request.prompt, request.max_tokens, request.end_tokens, *given)
    return dataclasses.replace(request, answer=answer)


def prompt_text(model: Description, messages: Any, begun: str = "") -> str:
    """The prompt, and then `begun` where the answer starts, which is after any thought."""
    if begun:
        return _format_of(model).template.begun(messages, begun)
    return model.chat_prompt(messages)


def request_for(model: Description, text: str, max_tokens: int, ctx: int | None = None) -> Request:
    """Refuses a prompt that leaves no room in the context, and clips the answer to what is left."""
    prompt = tuple(model.prompt_tokens(text).tolist())
    if not prompt:
        raise InputError("The prompt is empty; give some text.")
    room = model.context_for(len(prompt), max_tokens, ctx) - len(prompt)
    return Request(prompt, min(max_tokens, room), model.end_tokens)


def first_of_each(items: Sequence[Item], limit: int, *, logs_too: bool = True) -> list[Item]:
    """Leaves out all but the first `limit` conversations of each workload."""
    limit = whole_number("max_prompts", limit, 1, 10**6)
    asked: defaultdict[str, Iterator[int]] = defaultdict(itertools.count)
    return [
        LeftOut(place, BEYOND_MAX_PROMPTS)
        if isinstance(one, Conversation)
        and (logs_too or not one.logged)
        and next(asked[one.workload]) >= limit
        else one
        for one, place in zip(items, _places(items), strict=True)
    ]


def record(
    items: Sequence[Item],
    model: "Description | Tokenizer | None",
    max_tokens: int,
    load: Callable[[int], LoadedModel],
    sampling: Sampling = GREEDY,
    *,
    engine: str = _FIRST_ENGINE,
) -> Recording:
    """Logs need only a tokenizer. A model is loaded for answers that no earlier run stored."""
    items, places, reading = list(items), _places(items), Reading()
    if any(isinstance(item, Conversation) for item in items):
        assert model is not None
        tokenizer = model.tokenizer if isinstance(model, Description) else model
        scribe = Scribe(tokenizer, _format_of(model))
        reading = Reading(tokenizer=tokenizer.name, template=scribe.template.name)
    ctx = 0
    for at, item in enumerate(items):
        if isinstance(item, Conversation) and not item.logged:
            try:
                ctx = max(ctx, _context_needed(model, item, max_tokens))
            except InputError as error:
                items[at] = LeftOut(places[at], str(error))
    transcripts: list[Request] = []
    left_out: list[LeftOut] = []
    with ExitStack() as stack, progress("Recording answers", len(items)) as bar:
        loaded = functools.cache(lambda: stack.enter_context(load(ctx)))
        for item, place in zip(items, places, strict=True):
            if isinstance(item, LeftOut):
                left_out.append(item)
            elif isinstance(item, Request):
                transcripts.append(item)
            elif item.logged:
                try:
                    transcripts += _labelled(scribe.transcripts(item), item, place)
                except InputError as error:
                    left_out.append(LeftOut(place, str(error)))
            else:
                assert isinstance(model, Description)
                answer = functools.partial(_generated, model, loaded, sampling, engine)
                turns = _generated_turns(model, scribe, item, max_tokens, answer, left_out)
                transcripts += _labelled(turns, item, place)
            bar.advance()
    # The first token comes with the prompt, so a shorter answer has nothing to speed up.
    usable = [one for one in transcripts if len(one.answer) > 1]
    if transcripts and not usable:
        raise InputError("Every answer ended at its first token; use prompts with longer answers.")
    if lost := {one.workload for one in transcripts} - {one.workload for one in usable}:
        message = f"Left out {', '.join(sorted(lost))}: every answer ended at its first token."
        warnings.warn(message, WorkbenchWarning, stacklevel=2)
    _announce([one for one in left_out if one.reason != BEYOND_MAX_PROMPTS], usable)
    short = (one for one in transcripts if len(one.answer) < 2)
    left_out += [LeftOut(_place(one), "It ended at its first token.") for one in short]
    return Recording(usable, dataclasses.replace(reading, left_out=tuple(left_out)))


def fitting(recording: Recording, model: Description) -> Recording:
    """Without the transcripts that are too long for the model to run."""
    if not (limit := model.context_length):
        return recording
    kept, long = [], []
    for one in recording:
        if (room := limit - len(one.prompt)) >= len(one.answer):
            kept.append(dataclasses.replace(one, max_tokens=min(one.max_tokens, room)))
        else:
            reason = f"It does not fit in the context of {model.name}, {limit:,} tokens."
            long.append(LeftOut(_place(one), reason))
    _announce(long, kept)
    left_out = (*recording.reading.left_out, *long)
    return Recording(kept, dataclasses.replace(recording.reading, left_out=left_out))


def _announce(left_out: list[LeftOut], kept: list[Request]) -> None:
    if not kept:
        raise InputError(f"Nothing is left to score. {summary(left_out)}")
    if left_out:
        warnings.warn(summary(left_out), WorkbenchWarning, stacklevel=3)


def _format_of(model: "Description | Tokenizer") -> formats.ChatFormat:
    if not isinstance(model, Description):
        return formats.of_tokenizer(model)
    known: formats.ChatFormat | None = getattr(model, "chat_format", None)
    return known or formats.of_tokenizer(model.tokenizer)._replace(end_tokens=model.end_tokens)


def _places(items: Sequence[Item]) -> list[str]:
    """A name for each conversation, which no other has even if they share a line."""
    seen: Counter[str] = Counter()
    places = []
    for item in items:
        place = (item.place or item.workload) if isinstance(item, Conversation) else ""
        seen[place] += 1
        places.append(place if seen[place] == 1 else f"{place}, number {seen[place]}")
    return places


def _place(request: Request) -> str:
    return f"{request.conversation or request.workload}, answer {request.turn}"


def _labelled(requests: Iterator[Request], conversation: Conversation, place: str) -> list[Request]:
    return [
        dataclasses.replace(one, workload=conversation.workload, conversation=place, turn=turn)
        for turn, one in enumerate(requests, 1)
    ]


def _asking(model: Description, conversation: Conversation, messages: Any, begun: str) -> str:
    if conversation.tools:
        return _format_of(model).template.prompt(messages, conversation.tools)
    return prompt_text(model, messages, begun)


def _context_needed(model: object, conversation: Conversation, max_tokens: int) -> int:
    if not isinstance(model, Description):
        raise InputError("It has no logged answer, and generating one needs a model.")
    messages: list[dict[str, Any]] = []
    for turn in conversation.turns:
        messages += [*turn.messages, {"role": "assistant", "content": turn.begun}]
    text = _asking(model, conversation, messages[:-1], conversation.turns[-1].begun)
    answers = len(conversation.turns) * (max_tokens + _SLACK_A_TURN)
    return request_for(model, text, answers).context


def _generated_turns(
    model: Description,
    scribe: Scribe,
    conversation: Conversation,
    max_tokens: int,
    answer: Callable[[Request], Request],
    left_out: list[LeftOut],
) -> Iterator[Request]:
    messages: list[dict[str, Any]] = []
    for turn in conversation.turns:
        messages += turn.messages
        try:  # The earlier answers may have filled the context.
            text = _asking(model, conversation, messages, turn.begun)
            request = request_for(model, text, max_tokens)
        except InputError as error:
            place = conversation.place or conversation.workload
            left_out.append(LeftOut(f"{place}, its later turns", str(error)))
            return
        transcript = answer(request)
        spoken = [token for token in transcript.answer if token not in model.end_tokens]
        said = turn.begun + model.tokenizer.decode(spoken)
        messages.append(_as_message(text, said))
        written = turn.begun + model.tokenizer.decode(transcript.answer)
        spans = scribe.spans(transcript.answer, written, messages[-1])
        yield dataclasses.replace(transcript, recorded=False, spans=spans)


def _as_message(prompt: str, said: str) -> dict[str, Any]:
    """A generated answer as a client would send it back, with its reasoning apart."""
    if said.startswith("<|channel|>") and (parts := _HARMONY.match(said)):
        content = parts[2].rpartition("<|message|>")[2]
        return {"role": "assistant", "content": content, "reasoning_content": parts[1] or ""}
    opened = "<think>" if prompt.rstrip().endswith("<think>") else ""
    return with_reasoning_apart({"role": "assistant", "content": opened + said})


def _generated(
    model: Description,
    loaded: Callable[[], LoadedModel],
    sampling: Sampling,
    engine: str,
    request: Request,
) -> Request:
    def make(path: Path) -> None:
        write_transcripts(path, [answered(loaded(), request, sampling)], model.name)

    # The first engine's greedy answers keep the key that they were stored under in version 1.
    how = [] if sampling.greedy else [vars(sampling)]
    how += [] if engine == _FIRST_ENGINE else [{"engine": engine}]
    asked = (model.content_hash, request.prompt, request.max_tokens)
    key = store.key_of(TRANSCRIPTS_VERSION, *asked, *how)
    return read_transcripts(store.stored("transcripts", key, ".jsonl", make))[0]
