"""FastChat's layout, which MT-Bench and Spec-Bench use: questions and answers in separate files."""

import dataclasses
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from workbench.chats import old_log_files as log_files
from workbench.chats.chats import Chat, LeftOut
from workbench.core.errors import InputError
from workbench.text.tables import Row

# Spec-Bench counts MT-Bench's eight categories as one task, beside these five.
_SPEC_BENCH = {"translation", "summarization", "qa", "math_reasoning", "rag"}
_MT_BENCH = {
    *("writing", "roleplay", "reasoning", "math", "coding", "extraction", "stem", "humanities")
}


def kind_of(path: Path) -> str | None:
    keys = set(re.findall(r'(?<!\\)"(question_id|choices|turns)"\s*:', log_files.opening(path)))
    if not {"question_id", "turns"} <= keys:
        return None
    return "answers" if "choices" in keys else "questions"


def questions_of(answers: Path, given: Mapping[Path, str | None]) -> list[Path]:
    """The likeliest files: by the words that begin both names, then given, then nearest."""
    folder = answers.parent
    near = [*sorted(folder.glob("*question*")), *folder.parent.glob("question.jsonl")]
    files = [
        *(file for file, kind in given.items() if kind == "questions"),
        *(one for one in near if one not in given and kind_of(one) == "questions"),
    ]

    def rank(file: Path) -> tuple[bool, int, bool, bool]:
        words = [re.split(r"[-_. ]", log_files.stem(one).casefold()) for one in (file, answers)]
        shared = len(os.path.commonprefix(words))  # noqa: RUF071
        at_home = file.parent in (folder, folder.parent)
        return at_home and bool(shared), shared, file in given, at_home

    best = max(map(rank, files), default=None)
    return [file for file in files if rank(file) == best]


def joined(path: Path, rows: Iterable[Row], files: list[Path]) -> Iterator[Row]:
    """FastChat's answers, each after its question."""
    if len(files) != 1:
        found = f"It could be any of {', '.join(file.name for file in files)}. " * bool(files)
        raise InputError(
            f"{path} holds FastChat answers without their questions. {found}"
            "Give the file of questions too."
        )
    questions = {str(row.get("question_id")): row for _, row in log_files.objects_in(files[0])}
    for place, row in rows:
        if (answers := _answer_turns(row)) is None:
            yield place, row
            continue
        question = questions.get(str(row.get("question_id")), {})
        if not isinstance(asked := question.get("turns"), list) or len(asked) < len(answers):
            yield place, LeftOut(place, f"Its question is not in {files[0].name}.")
            continue
        messages = [
            {"role": role, "content": text}
            for pair in zip(asked, answers, strict=False)
            for role, text in zip(("user", "assistant"), pair, strict=True)
        ]
        yield place, {"messages": messages, "category": question.get("category")}


def answers_alone(row: Any) -> Any:
    return {"turns": turns} if (turns := _answer_turns(row)) else row


def as_tasks(found: list[Chat | LeftOut], name: str | None) -> list[Chat | LeftOut]:
    categories = {one.category for one in found if isinstance(one, Chat)}
    if categories & _SPEC_BENCH and categories <= _SPEC_BENCH | _MT_BENCH:
        renamed = dict.fromkeys(_MT_BENCH, "mt_bench")
    else:
        renamed = dict.fromkeys(categories, name) if name else {}
    return [
        dataclasses.replace(one, category=renamed[one.category])
        if isinstance(one, Chat) and one.category in renamed
        else one
        for one in found
    ]


def _answer_turns(row: Any) -> list[Any] | None:
    try:
        return list(row["choices"][0]["turns"])
    except (LookupError, TypeError):
        return None
