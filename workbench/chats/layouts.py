"""The layouts in which people keep chats, and how a file's rows become conversations."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from typing import Any, NamedTuple

from workbench.chats import programs
from workbench.chats.conversation import Conversation, Message
from workbench.chats.messages import REASONING_KEYS, fields_of, first_of, parsed, read_messages
from workbench.chats.programs import Fields
from workbench.chats.reading import LeftOut
from workbench.text.rows import Damaged, Row
from workbench.text.vocabulary import has_surrogates, without_surrogates

# Tokenising takes some 25 bytes a character, and no model's context holds more than this.
MOST_CHARACTERS = 4_000_000

_MESSAGES = ("messages", "conversations", "conversation", "chat")
_PROMPTS = ("prompt", "instruction", "question", "query", "problem", "input", "user", "human")
_ANSWERS = (
    *("completion", "response", "output", "answer", "assistant", "reply", "chosen", "solution"),
    *("generation", "generated_text", "target", "choices"),
)
HEADINGS = (*_MESSAGES, *_PROMPTS, *_ANSWERS, "turns")
NO_LAYOUT = (
    'Expected a list of messages as "messages", a "prompt" with or without its "response", '
    "or a chat program's export."
)


def _is_turns(row: Fields) -> bool:
    turns = parsed(row.get("turns"))
    if not isinstance(turns, list) or not turns:
        return False
    return all(isinstance(turn, str) and turn for turn in turns)


def _turns(row: Fields) -> Conversation:
    questions = [{"role": "user", "content": text} for text in parsed(row["turns"])]
    if len(questions) == 1 and _answer(row):
        return Conversation(_asked(row, questions) + read_messages(_answer(row)))
    return Conversation(questions, scripted=True)


def _listed(row: Fields) -> Any:
    return parsed(first_of(row, _MESSAGES)) or parsed(row.get("turns"))


def _is_messages(row: Fields) -> bool:
    return isinstance(_listed(row), list)


def _messages(row: Fields) -> Conversation:
    """With an answer beside the messages, the row is one call of an API."""
    asked, answer = _asked(row, _listed(row)), _answer(row)
    if answer and asked[-1]["role"] != "assistant":
        return Conversation(asked + read_messages(answer), is_call=True)
    return Conversation(asked)


def _is_pair(row: Fields) -> bool:
    prompt = first_of(row, _PROMPTS)
    if isinstance(prompt, list):
        return all(isinstance(message, dict) for message in prompt)
    return isinstance(prompt, str) and bool(prompt.strip())


def _pair(row: Fields) -> Conversation:
    prompt = first_of(row, _PROMPTS)
    if isinstance(prompt, str):
        extra = [row.get(key) for key in ("input", "context") if row.get(key) != prompt]
        text = "\n\n".join([prompt, *(one for one in extra if one and isinstance(one, str))])
        prompt = [{"role": "user", "content": text}]
    asked = _asked(row, prompt)
    answered = asked[-1]["role"] == "assistant"
    return Conversation(asked if answered else asked + read_messages(_answer(row)))


def _export(messages_in: Callable[[Fields], Iterable[Any]]) -> Callable[[Fields], Conversation]:
    return lambda row: Conversation(_with_text(messages_in(row)))


class Layout(NamedTuple):
    fits: Callable[[Fields], bool]
    read: Callable[[Fields], Conversation]


# The first that fits reads a row. A program's export comes before the layouts that it resembles.
EXPORTS = {
    "ChatGPT": Layout(programs.is_chatgpt, _export(programs.chatgpt)),
    "llama-server": Layout(programs.is_llama_server, _export(programs.llama_server)),
    "Open WebUI": Layout(programs.is_open_webui, _export(programs.open_webui)),
    "LM Studio": Layout(programs.is_lm_studio, _export(programs.lm_studio)),
    "SWE-agent": Layout(programs.is_swe_agent, _export(programs.swe_agent)),
}
LAYOUTS = EXPORTS | {
    "questions in turns": Layout(_is_turns, _turns),
    "messages": Layout(_is_messages, _messages),
    "prompt and response": Layout(_is_pair, _pair),
}


def read_conversation(row: Row) -> Conversation | LeftOut:
    """Its workload is the row's category, if it has one."""
    if isinstance(row.value, Damaged):
        return LeftOut(*row.value)
    try:
        fields = _unwrapped(_whole_characters(row.value))
        layout = next((one for one in LAYOUTS.values() if one.fits(fields)), None)
        if layout is None:
            raise ValueError(f"{NO_LAYOUT} Found: {', '.join(fields) or 'nothing':.200}.")
        conversation, tools = layout.read(fields), _tools(fields)
    except ValueError as error:
        return LeftOut(row.place, str(error))
    except (LookupError, TypeError, AttributeError, RecursionError) as error:
        return LeftOut(row.place, f"This chat is damaged ({type(error).__name__}: {error!s:.60}).")
    if conversation.characters > MOST_CHARACTERS:
        return LeftOut(row.place, f"A conversation may have up to {MOST_CHARACTERS:,} characters.")
    category = str(fields.get("category") or "")
    return dataclasses.replace(conversation, workload=category, place=row.place, tools=tools)


def gathered(rows: Iterable[Row]) -> Iterator[Row]:
    """One row for each chat, where a layout spreads a chat over several."""
    return _bare_messages(_llama_sessions(rows))


def _llama_sessions(rows: Iterable[Row]) -> Iterator[Row]:
    """llama-server writes a row for the session, and then one for each message."""
    session = None
    for row in rows:
        kind = row.value.get("type") if isinstance(row.value, dict) else None
        if session and kind == "message":
            session.value["messages"].append(row.value.get("message"))
            continue
        if session and not isinstance(row.value, Damaged):
            yield session
            session = None
        if kind == "session":
            session = Row(row.place, {"conv": row.value, "messages": []})
        else:
            yield row
    if session:
        yield session


def _bare_messages(rows: Iterable[Row]) -> Iterator[Row]:
    """Messages that follow each other are a chat, but a line that holds several is a whole one."""

    def is_message(row: Row) -> bool:
        return isinstance(row.value, dict) and {"role", "content"} <= row.value.keys()

    for bare, run in groupby(rows, is_message):
        if not bare:
            yield from run
            continue
        chat = None
        for place, line in groupby(run, lambda row: row.place):
            messages = [row.value for row in line]
            chat = chat or Row(place, {"messages": []})
            chat.value["messages"] += messages
            if len(messages) > 1:
                yield chat
                chat = None
        if chat:
            yield chat


def _whole_characters(value: Any) -> Any:
    """A program that cuts a text short can leave half of an emoji."""
    if isinstance(value, dict):
        return {_whole_characters(key): _whole_characters(to) for key, to in value.items()}
    if isinstance(value, list):
        return [_whole_characters(item) for item in value]
    return without_surrogates(value) if isinstance(value, str) and has_surrogates(value) else value


def _unwrapped(row: object) -> Fields:
    if isinstance(row, str):
        return {"prompt": row}
    if not isinstance(row, dict):
        raise ValueError(f"Expected a chat or a prompt, not {row!r:.60}.")
    fields = fields_of(row)
    for key in ("request", "body"):  # A proxy's log wraps what was asked.
        if isinstance(fields.get(key), dict):
            fields |= fields_of(fields.pop(key))
    return fields


def _tools(row: Fields) -> tuple[Any, ...]:
    if not isinstance(tools := parsed(row.get("tools")), list):
        return ()
    return tuple(
        one if "function" in one else {"type": "function", "function": one} for one in tools
    )


def _with_text(logged: Iterable[Any]) -> list[Message]:
    if not (messages := read_messages(logged)):
        raise ValueError("Expected a list of messages with some text, and this one has none.")
    return messages


def _asked(row: Fields, logged: list[Any]) -> list[Message]:
    system = {"role": "system", "content": first_of(row, ("system", "system_prompt"))}
    return _with_text([system, *logged])


def _answer(row: Fields) -> list[Any]:
    """The answer that stands beside a prompt: a text, a message, or an API's whole reply."""
    answer = first_of(row, _ANSWERS)
    if isinstance(answer, dict):
        answer = answer.get("body", answer)
        answer = answer.get("choices", answer)
    if isinstance(answer, list) and answer:
        first = answer[0]
        if not first or "role" in first:  # a whole chat, which ends in the answer
            answer = answer[-1]
        elif isinstance(first, str) or "type" not in first:  # choices, and not one answer's parts
            answer = first
    if answer is None:
        return []
    if isinstance(answer, dict):
        return [{"role": "assistant"} | answer.get("message", answer)]
    content = str(answer) if isinstance(answer, int | float) else answer
    reasoning = first_of(row, REASONING_KEYS)
    return [{"role": "assistant", "content": content, "reasoning_content": reasoning}]
