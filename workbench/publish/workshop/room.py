"""A room's hand-ins side by side. Every ratio is within one person's own run."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from workbench.core import statistics, store
from workbench.core.errors import InputError, WorkbenchError
from workbench.core.formats import number
from workbench.drafting.stages import STAGES
from workbench.plot import frames
from workbench.publish.pages import render
from workbench.publish.workshop import guesses
from workbench.publish.workshop.guesses import Answer, Question
from workbench.publish.workshop.hand_ins import NAME_LENGTH, Pile
from workbench.widgets.answers import gains_by_change

QUESTIONS = {
    "1": Question("Which five words are drafted next?"),
    "2": Question("What share of lookups find a single follower?", "%", 100),
    "3": Question("Which change gives the largest speed-up?"),
    "4": Question("What would a drafter that takes no time gain? (estimated)", "%"),
    "5": Question("What speed-up can the limits alone give? (estimated)", "×"),
    "6": Question("How fast is the mended search, against precheck?", "×"),
}
_PEOPLE = 200
_TITLE = b"<title>The room: predictions and results</title>"
_DAMAGED = (LookupError, TypeError, ValueError, AttributeError, ArithmeticError)


@dataclass(frozen=True)
class Timing:
    inputs: str
    us_per_drafted: dict[str, float]
    speed_up: statistics.Estimate | None


@dataclass(frozen=True)
class Attendee:
    name: str
    machine: str
    in_browser: bool
    saved: str
    predicted: dict[str, Answer]
    found: dict[str, Answer]
    timing: Timing
    files: int = 1


def write_room(
    hand_ins: Sequence[store.PathLike], output: store.PathLike, on_skip: Callable[[str], None]
) -> tuple[int, int]:
    """Writes the page, and returns how many people it shows and how many files it skipped.

    `on_skip` is told of each skipped file and why, in words that are safe to print.
    """
    pile = Pile([store.user_path(path) for path in hand_ins])
    pile.files = {name: content for name, content in pile.files.items() if not _is_page(content)}
    people = attendees(pile)
    skipped = [f"{file}: {why}".encode(errors="replace").decode() for file, why in pile.skipped]
    for line in skipped:
        on_skip("".join(filter(str.isprintable, line)))
    if not people:
        raise InputError(
            "Found no hand-in. Name the folder that holds the hand-in-NAME.json files."
        )
    charts = {key: chart for key in QUESTIONS if (chart := _chart(people, key))}
    page = render("room.html", people=people, charts=charts, skipped=skipped)
    output = store.user_path(output)
    store.make_way(output, lambda path: _is_page(path.read_bytes()))
    store.write_file(output, page.encode())
    return len(people), len(skipped)


def _is_page(content: bytes) -> bool:
    return _TITLE in content[:400]


def _chart(people: list[Attendee], key: str) -> dict[str, Any] | None:
    question = QUESTIONS[key]
    if not (asked := [person for person in people if key in person.predicted]):
        return None
    given = [person.predicted[key] for person in asked]
    guessed: list[Any] = list(filter(question.is_possible, given))
    finders = [p for p in people if key in p.found and question.is_possible(p.found[key])]
    # A browser counts other tokens with another compiler, so its findings are never pooled in.
    finders = [person for person in finders if not person.in_browser] or finders
    found: list[Any] = [person.found[key] for person in finders]
    return {
        "question": question,
        "asked": asked,
        "left_out": Counter(one for one in given if not question.is_possible(one)),
        "finders": finders,
        "line": guesses.NumberLine(question, guessed, found) if question.unit else None,
        "bars": None if question.unit else guesses.bars(guessed, found),
    }


def attendees(pile: Pile) -> list[Attendee]:
    """Each person once, in order of name. What cannot be used is added to `pile.skipped`."""
    handed = []
    for file, record in pile.records():
        try:
            handed.append(_attendee(record))
        except (*_DAMAGED, WorkbenchError, pl.exceptions.PolarsError) as error:
            pile.skipped.append((file, f"It is incomplete or damaged ({error!s:.80})."))
        if len(handed) > _PEOPLE:
            raise InputError(f"A page holds {_PEOPLE} hand-ins; split the folder.")
    people = sorted(_each_once(handed), key=lambda person: person.name.casefold())
    totals, seen = Counter(person.name for person in people), Counter[str]()
    for at, person in enumerate(people):
        seen[name := person.name] += 1
        count = f" ({seen[name]} of {totals[name]})" if totals[name] > 1 else ""
        people[at] = replace(person, name=(name or "No name") + count)
    return people


def _each_once(handed: list[Attendee]) -> list[Attendee]:
    """One name on one machine is one person, and so is one name in a browser and in a notebook."""
    machines: dict[object, dict[str, Attendee]] = {}
    for at, one in enumerate(sorted(handed, key=lambda one: one.saved)):
        known = machines.setdefault(one.name.casefold() or at, {})
        known[one.machine] = _updated(known[one.machine], one) if one.machine in known else one
    people = []
    for known in machines.values():
        match sorted(known.values(), key=lambda one: one.in_browser):
            case [native, browser] if browser.in_browser and not native.in_browser:
                people.append(_updated(browser, native))
            case namesakes:
                people += namesakes
    return people


def _updated(old: Attendee, new: Attendee) -> Attendee:
    merged = replace(new, predicted=old.predicted | new.predicted, files=old.files + new.files)
    if old.in_browser != new.in_browser:
        has_measured = new.found or new.timing.us_per_drafted
        return (
            merged if has_measured else replace(old, predicted=merged.predicted, files=merged.files)
        )
    timing = new.timing if new.timing.us_per_drafted else old.timing
    return replace(merged, found=old.found | new.found, timing=timing)


def _text(value: object, length: int = NAME_LENGTH) -> str:
    text = " ".join(str(value).split()).encode(errors="replace").decode()
    return text if len(text) <= length else f"{text[:length]}…"


def _read(answers: dict[str, Any]) -> dict[str, Answer]:
    return {
        key: question.read(answers[key])
        for key, question in QUESTIONS.items()
        if answers.get(key) is not None
    }


def _attendee(record: dict[str, Any]) -> Attendee:
    found: dict[str, Any] = {}
    inputs, times, speed_up = record["inputs"], {}, None
    about = [
        f"{role} {_text(item['name'])} {str(item.get('hash', ''))[:6]}".strip()
        for role in ("corpus", "text", "tokenizer")
        if (item := inputs.get(role))
    ]
    if record.get("stages"):
        runs, size = frames.at_size(pl.DataFrame(record["stages"], infer_schema_length=None), None)
        runs = runs.cast({"us_per_drafted": pl.Float64}).filter(pl.col("stage").is_in(STAGES))
        if not all(0 < time < math.inf for time in runs["us_per_drafted"]):
            raise InputError("a time is not above 0")
        for (stage,), rows in runs.group_by("stage"):
            times[str(stage)] = statistics.centre(rows["us_per_drafted"])
        about += [] if size is None else [f"static cache of {number(size)} MB"]
        if set(STAGES[:-1]) <= set(times):
            found["3"] = next(iter(gains_by_change(runs)))
            speed_up = statistics.ratio_in(runs, "us_per_drafted", "stage", "baseline", "precheck")
    # The site adds rows for a file that the reader dropped in, which exercise 2 is not about.
    in_browser = record["measured_in"] != "python"
    counts = [
        (row["followers"], row.get("lookups") or 0)
        for row in record.get("followers", [])
        if row.get("n", 2) == 2 and (not in_browser or row["corpus"] == inputs["corpus"]["name"])
    ]
    if lookups := sum(count for followers, count in counts if followers):
        found["2"] = 100 * sum(count for followers, count in counts if followers == 1) / lookups
    return Attendee(
        _text(record["name"] or ""),
        _text(record["machine"]["label"], 120),
        in_browser,
        str(record.get("saved", "")),
        _read(record.get("predictions", {})),
        _read(record.get("found", {}) | found),
        Timing(", ".join(about) or "not recorded", times, speed_up),
    )
