"""The table of the layouts in which people keep chats, and how a file's rows are read by it."""

import dataclasses
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from typing import Any, NamedTuple

from workbench.chats import agents, generic, programs
from workbench.chats.conversation import Conversation, characters_in
from workbench.chats.events import conversations
from workbench.chats.messages import ITEMS, Fields, UnreadableError, whole_characters
from workbench.chats.reading import NO_ANSWER, LeftOut
from workbench.text.rows import Damaged, Row

# Of one prompt. Tokenising takes some 25 bytes a character, and no model's context holds more.
MOST_CHARACTERS = 4_000_000
NO_LAYOUT = (
    'Expected a list of messages as "messages", a "prompt" with or without its "response", '
    "or a program's own log."
)
_CLAUDE_NOTES = re.compile(r"summary|file-history-snapshot|queue-operation")


class Layout(NamedTuple):
    """`read` gives a Conversation, or a program's events. It may raise anything on a damaged row.

    A layout with `opens` spreads a chat over rows, and `read` gets them all, from one that opens.
    """

    name: str
    fits: Callable[[Fields], object]
    read: Callable[[Any], Any]
    opens: Callable[[Fields], object] | None = None


def _has(*keys: str) -> Callable[[Fields], bool]:
    return lambda row: all(key in row for key in keys)


def _of_type(kind: str) -> Callable[[Fields], bool]:
    return lambda row: row.get("type") == kind


def _lists(key: str, *inner: str) -> Callable[[Fields], bool]:
    """Whether the first or second item of the list under `key` has any of the keys `inner`."""

    def fits(row: Fields) -> bool:
        items = row[key][:2] if isinstance(row.get(key), list) else []
        return any(isinstance(one, dict) and not one.keys().isdisjoint(inner) for one in items)

    return fits


def _is_claude_code(row: Fields) -> bool:
    is_note = "sessionId" in row or _CLAUDE_NOTES.fullmatch(str(row.get("type")))
    return "type" in row and bool("parentUuid" in row or is_note)


def _is_pi(row: Fields) -> bool:
    return "cwd" in row if row.get("type") == "session" else _has("type", "id", "parentId")(row)


def _opens_sillytavern(row: Fields) -> bool:
    return "mes" not in row and ("chat_metadata" in row or "character_name" in row)


def _is_sillytavern(row: Fields) -> bool:
    return _has("mes", "is_user")(row) or (_opens_sillytavern(row) and "user_name" in row)


def _is_llm(row: Fields) -> bool:
    return _has("conversation_id", "prompt", "response", "datetime_utc")(row)


def _is_cline(row: Fields) -> bool:
    return "ui_messages" in row or _lists("messages", "modelInfo", "metrics")(row)


def _is_open_webui(row: Fields) -> bool:
    if isinstance(chat := row.get("chat"), dict):
        return isinstance(chat.get("history"), dict) or "messages" in chat
    return isinstance(row.get("history"), dict)


def _is_opencode_2(row: Fields) -> bool:
    return "info" in row and _lists("messages", "type")(row)


# The first that fits reads a row, so a program comes before the general layouts that it resembles.
PROGRAMS = (
    Layout("Claude Code", _is_claude_code, agents.claude_code, opens=lambda _: False),
    Layout("Codex", _has("type", "payload"), agents.codex, opens=_of_type("session_meta")),
    Layout("pi", _is_pi, agents.pi, opens=_of_type("session")),
    Layout("opencode", _lists("messages", "info"), agents.opencode),
    Layout("opencode 2", _is_opencode_2, agents.opencode_2),
    Layout("Continue", _lists("history", "contextItems", "message"), agents.continue_dev),
    Layout("Cline", _is_cline, agents.cline),
    Layout("SWE-agent", _has("history", "trajectory"), programs.swe_agent),
    Layout("llama-server", _of_type("session"), programs.llama_server_lines, _of_type("session")),
    Layout("llama-server", _has("conv", "messages"), programs.llama_server),
    Layout("SillyTavern", _is_sillytavern, programs.sillytavern, opens=_opens_sillytavern),
    Layout("llm", _is_llm, programs.llm, opens=lambda _: False),
    Layout("Claude.ai", _has("chat_messages"), programs.claude_ai),
    Layout("ChatGPT", lambda row: isinstance(row.get("mapping"), dict), programs.chatgpt),
    Layout("Open WebUI", _is_open_webui, programs.open_webui),
    Layout("LM Studio", _lists("messages", "versions"), programs.lm_studio),
)
LAYOUTS = (
    *PROGRAMS,
    Layout("questions in turns", generic.is_turns, generic.turns),
    Layout("messages, or an API's call", generic.is_messages, generic.messages),
    Layout("prompt and response", generic.is_pair, generic.pair),
)


class Session(NamedTuple):
    """The value of a row that stands for all the rows of one session."""

    layout: Layout
    rows: list[Fields]


def session_layout(value: object) -> Layout | None:
    if not isinstance(value, dict):
        return None
    return next((one for one in PROGRAMS if one.opens and one.fits(value)), None)


def is_programs(value: object) -> bool:
    if not isinstance(value, dict):
        return isinstance(value, Session)
    return any(one.fits(generic.unwrapped(value)) for one in PROGRAMS)


def read_row(row: Row) -> list[Conversation | LeftOut]:
    """A conversation's workload is the row's category, if it has one."""
    if isinstance(row.value, Damaged):
        return [LeftOut(*row.value)]
    name, category = "a chat", ""
    try:
        value: Any = row.value
        if isinstance(value, Session):
            layout, value = value
        else:
            value = generic.unwrapped(value)
            layout, category = _layout_of(value), whole_characters(str(value.get("category") or ""))
        name, read = f"the layout of {layout.name}", layout.read(value)
        if isinstance(read, Conversation):
            found = [read]
        else:  # A program's log is scored as it stands, and nothing in it is a prompt to answer.
            found = [one for one in conversations(read) if one.logged]
    except UnreadableError as error:
        return [LeftOut(row.place, str(error))]
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError):
        return [LeftOut(row.place, f"It is damaged, or differs from {name} as we know it.")]
    return [_placed(one, category, row.place) for one in found] or [LeftOut(row.place, NO_ANSWER)]


def _layout_of(row: Fields) -> Layout:
    for layout in LAYOUTS:
        if not layout.opens and layout.fits(row):
            return layout
    raise UnreadableError(NO_LAYOUT)


def _placed(chat: Conversation, workload: str, place: str) -> Conversation | LeftOut:
    if chat.characters > MOST_CHARACTERS:
        contexts = {id(call.context): call.context for call in chat.calls()} or {0: chat.messages}
        if any(sum(map(characters_in, one)) > MOST_CHARACTERS for one in contexts.values()):
            return LeftOut(place, f"A prompt may have up to {MOST_CHARACTERS:,} characters.")
    return dataclasses.replace(chat, workload=workload, place=place)


def gathered(rows: Iterable[Row]) -> Iterator[Row]:
    """One row for each chat, where a layout spreads a chat over several."""
    return _bare_messages(_sessions(rows))


def _sessions(rows: Iterable[Row]) -> Iterator[Row]:
    session = None
    for row in rows:
        if session and isinstance(row.value, dict) and _goes_on(session.value.layout, row.value):
            session.value.rows.append(row.value)
            continue
        if session and not isinstance(row.value, Damaged):
            yield session
            session = None
        if layout := session_layout(row.value):
            session = Row(row.place, Session(layout, [row.value]))
        else:
            yield row
    if session:
        yield session


def _goes_on(layout: Layout, row: Fields) -> bool:
    """Programs keep adding types of row, and those belong to the session too."""
    assert layout.opens
    if other := session_layout(row):
        return other is layout and not layout.opens(row)
    return "type" in row


def _bare_messages(rows: Iterable[Row]) -> Iterator[Row]:
    """Messages that follow each other are a chat, but a line that holds several is a whole one."""

    def is_message(row: Row) -> bool:
        value = row.value if isinstance(row.value, dict) else {}
        return {"role", "content"} <= value.keys() or value.get("type") in ITEMS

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
