"""FastChat's layout, which MT-Bench and Spec-Bench use: questions and answers in separate files."""

import dataclasses
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from workbench.chats.conversation import Conversation
from workbench.chats.reading import LeftOut
from workbench.core.errors import InputError
from workbench.text import files
from workbench.text.rows import Damaged, Row, read_rows

# Spec-Bench counts MT-Bench's eight categories as one task, beside these five.
_SPEC_BENCH = {"translation", "summarization", "qa", "math_reasoning", "rag"}
_MT_BENCH = {
    *("writing", "roleplay", "reasoning", "math", "coding", "extraction", "stem", "humanities")
}
_KEY = re.compile(r'(?<!\\)"(question_id|choices|turns)"\s*:')


def kind_of(path: Path) -> str | None:
    """Whether the file holds FastChat's "questions", its "answers", or neither."""
    keys = set()
    with suppress(InputError):  # Whatever is wrong with the file shows when it is read.
        keys = set(_KEY.findall(next(filter(None, files.text_blocks(path)), "")))
    if not {"question_id", "turns"} <= keys:
        return None
    return "answers" if "choices" in keys else "questions"


def pair_up(given: Iterable[Path]) -> dict[Path, list[Path]]:
    """For each file of answers among those `given`, the likeliest files of its questions."""
    kinds = {file: kind_of(file) for file in given}
    return {file: _questions_of(file, kinds) for file in kinds if kinds[file] == "answers"}


def _questions_of(answers: Path, given: Mapping[Path, str | None]) -> list[Path]:
    """Ranked by the words that begin both names, then by being given, then by being near."""
    folder = answers.parent
    near = [*sorted(folder.glob("*question*")), *folder.parent.glob("question.jsonl")]
    found = [
        *(file for file, kind in given.items() if kind == "questions"),
        *(one for one in near if one not in given and kind_of(one) == "questions"),
    ]

    def rank(file: Path) -> tuple[bool, int, bool, bool]:
        names = (files.plain_name(one).stem.casefold() for one in (file, answers))
        shared = len(os.path.commonprefix([re.split(r"[-_. ]", name) for name in names]))  # noqa: RUF071
        at_home = file.parent in (folder, folder.parent)
        return at_home and bool(shared), shared, file in given, at_home

    best = max(map(rank, found), default=None)
    return [file for file in found if rank(file) == best]


def joined(path: Path, rows: Iterable[Row], question_files: list[Path]) -> Iterator[Row]:
    """The answers, each after its question."""
    if len(question_files) != 1:
        names = ", ".join(file.name for file in question_files)
        choice = f"It could be any of {names}. " if names else ""
        raise InputError(
            f"{path} holds FastChat answers without their questions. {choice}"
            "Give the file of questions too."
        )
    questions = {key: row.value for key, row in _by_id(question_files[0]).items()}
    for place, row in rows:
        if (answers := _answer_turns(row)) is None:
            yield Row(place, row)
            continue
        question = questions.get(str(row.get("question_id")), {})
        if not isinstance(asked := question.get("turns"), list) or len(asked) < len(answers):
            yield Row(place, Damaged(place, f"Its question is not in {question_files[0].name}."))
            continue
        messages = [
            {"role": role, "content": text}
            for pair in zip(asked, answers, strict=False)
            for role, text in zip(("user", "assistant"), pair, strict=True)
        ]
        yield Row(place, {"messages": messages, "category": question.get("category")})


def unanswered(questions: Path, answer_files: list[Path]) -> list[LeftOut]:
    answered = {question for file in answer_files for question in _by_id(file)}
    return [
        LeftOut(row.place, "This question has no answer in the files given.")
        for question, row in _by_id(questions).items()
        if question not in answered
    ]


def answers_alone(row: Row) -> Row:
    """For a corpus, which needs no questions."""
    return Row(row.place, {"turns": turns}) if (turns := _answer_turns(row.value)) else row


def as_tasks(found: list[Any], name: str | None) -> list[Any]:
    """Spec-Bench's tasks are workloads. Any other categories join under `name`, if it is given."""
    categories = {one.workload for one in found if isinstance(one, Conversation)}
    if categories & _SPEC_BENCH and categories <= _SPEC_BENCH | _MT_BENCH:
        renamed = dict.fromkeys(_MT_BENCH, "mt_bench")
    else:
        renamed = dict.fromkeys(categories, name) if name else {}
    return [
        dataclasses.replace(one, workload=renamed[one.workload])
        if isinstance(one, Conversation) and one.workload in renamed
        else one
        for one in found
    ]


def _by_id(path: Path) -> dict[str, Row]:
    rows = read_rows(path, "json", most=files.MOST_CHARACTERS)
    return {str(row.value.get("question_id")): row for row in rows if isinstance(row.value, dict)}


def _answer_turns(row: Any) -> list[Any] | None:
    try:
        return list(row["choices"][0]["turns"])
    except (LookupError, TypeError):
        return None
