"""The chats that opencode and llm keep in stores of their own, as the rows that they export."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from workbench.chats.messages import Fields
from workbench.core.errors import InputError
from workbench.text import files
from workbench.text.rows import Row


def is_database(path: Path) -> bool:
    return files.first_block(path).startswith(b"SQLite format 3\0")


def database_rows(path: Path) -> Iterator[Row]:
    """The program may be running, so the file is only read."""
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as opened:
            database = _Database(opened)
            if database.tables & {"part", "session_message"}:
                chats = _opencode(database)
            elif {"responses", "conversations"} <= database.tables:
                chats = _llm(database)
            else:
                raise InputError(f"{path} is a database, but neither opencode's nor llm's.")
            for name, chat in chats:
                yield Row(f"{path.name}, {name}", chat)
    except InputError:
        raise
    except (sqlite3.Error, ValueError, LookupError, TypeError) as error:
        raise InputError(
            f"{path} is damaged, or of a version that we do not know. Give an export of its chats."
        ) from error


def opencode_stored_session(path: Path) -> Iterator[Row]:
    """Before its database, opencode kept a file for each session, message and part."""

    def values(folder: Path) -> list[Any]:
        return [json.loads(files.read_text(file)) for file in sorted(folder.glob("*.json"))]

    storage = path.resolve().parents[2]
    try:
        messages = [
            {"info": info, "parts": values(storage / "part" / Path(info["id"]).name)}
            for info in values(storage / "message" / path.stem)
        ]
    except (ValueError, LookupError, TypeError) as error:
        raise InputError(f"{path} has a message that is damaged.") from error
    if messages:
        yield Row(path.name, {"info": {}, "messages": messages})


class _Database:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection, connection.row_factory = connection, sqlite3.Row
        self.tables = {name for (name,) in connection.execute("select name from sqlite_master")}

    def rows(self, table: str, clause: str = "", *values: str, only: str = "*") -> list[Fields]:
        """A table that this version lacks has none."""
        if table not in self.tables:
            return []
        found = self._connection.execute(f"select {only} from {table} {clause}", values)
        return list(map(dict, found))


def _grouped(rows: Iterable[Fields], key: str) -> defaultdict[Any, list[Fields]]:
    groups = defaultdict(list)
    for row in rows:
        groups[row[key]].append(row)
    return groups


def _opencode(database: _Database) -> Iterator[tuple[str, Fields]]:
    """The newest session first. One that is in the tables of both versions is read once."""

    def sessions(table: str) -> list[str]:
        order = "group by session_id order by max(time_created) desc"
        return [row["session_id"] for row in database.rows(table, order, only="session_id")]

    def data(table: str, session: str, order: str) -> list[Fields]:
        rows = database.rows(table, f"where session_id = ? order by {order}", session)
        return [row | json.loads(row.pop("data")) for row in rows]

    read = set()
    for session in sessions("session_message"):
        messages = data("session_message", session, "time_created, id")
        if any(message["type"] == "assistant" for message in messages):
            read.add(session)
            yield session, {"info": {}, "messages": sorted(messages, key=lambda m: m.get("seq", 0))}
    for session in sessions("message"):
        if session not in read:
            parts = _grouped(data("part", session, "id"), "message_id")
            infos = data("message", session, "time_created, id")
            messages = [{"info": info, "parts": parts[info["id"]]} for info in infos]
            yield session, {"info": {}, "messages": messages}


def _llm(database: _Database) -> Iterator[tuple[str, Fields]]:
    """Since version 0.32 its messages are a tree, and `responses` holds only what came before."""
    fragments = {row["id"]: row["content"] for row in database.rows("fragments")}
    turns = {turn["id"]: turn for turn in database.rows("turns", "order by id")}
    beside = {
        table: _grouped(database.rows(table), "response_id")
        for table in ("tool_calls", "tool_results", "prompt_fragments", "system_fragments")
    }
    for row in database.rows("responses", "order by id"):
        if row["id"] not in turns:
            row |= {table: groups[row["id"]] for table, groups in beside.items()}
            for one in (*row["prompt_fragments"], *row["system_fragments"]):
                one["content"] = fragments[one["fragment_id"]]
            yield row["id"], row
    nodes = {row["hash"]: row for row in database.rows("messages")}
    parts = _grouped(database.rows("parts", "order by position"), "message_hash")
    for name, turn in turns.items():
        messages, at = list[Fields](), turn["tip_message_hash"]
        while at and len(messages) < len(nodes):
            content = [_llm_part(part, fragments) for part in parts[at]]
            messages.append({"role": nodes[at]["role"], "content": content})
            at = nodes[at]["parent_hash"]
        yield name, {"messages": messages[:0:-1], "response": {"output": messages[:1]}}


def _llm_part(row: Fields, fragments: dict[int, str]) -> Fields:
    part = json.loads(row["payload"] or "{}")
    pieces = part.pop("text_ref", ())
    text = "".join(
        fragments[one["fragment"]] if "fragment" in one else one["literal"] for one in pieces
    )
    return {**part, "type": row["type"], "text": row["text"] or text}
