"""A room's hand-ins side by side. Every ratio is within one person's own run."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from statistics import median
from typing import Any

import polars as pl

from workbench.core import statistics, store
from workbench.core.errors import InputError, WorkbenchError
from workbench.core.formats import number
from workbench.drafting.stages import STAGES
from workbench.plot import frames
from workbench.publish.pages import render
from workbench.publish.workshop.hand_ins import NAME_LENGTH, Pile
from workbench.widgets.answers import gains_by_change

# By exercise: the question, and the unit of a numeric answer.
QUESTIONS = {
    "1": ("Which five words are drafted next?", ""),
    "2": ("What share of lookups find a single follower?", "%"),
    "3": ("Which change gives the largest speed-up?", ""),
    "4": ("What would a drafter that takes no time gain? (estimated)", "%"),
    "5": ("What speed-up can the limits alone give? (estimated)", "×"),
    "6": ("How fast is the mended search, against precheck?", "×"),
}
_PEOPLE = 200
_TITLE = b"<title>The room: predictions and results</title>"
_DAMAGED = (LookupError, TypeError, ValueError, AttributeError, ArithmeticError)


@dataclass
class Attendee:
    name: str
    machine: str
    in_browser: bool
    inputs: str
    predicted: dict[str, str]
    found: dict[str, str]
    us_per_drafted: dict[str, float]
    speed_up: statistics.Estimate | None


def write_room(
    hand_ins: Sequence[store.PathLike], output: store.PathLike, on_skip: Callable[[str], None]
) -> tuple[int, int]:
    """Writes the page, and returns how many hand-ins it shows and how many files it skipped.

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
    page = render(
        "room.html", people=people, questions=QUESTIONS, overview=overview, skipped=skipped
    )
    output = store.user_path(output)
    store.make_way(output, lambda path: _is_page(path.read_bytes()))
    store.write_file(output, page.encode())
    return len(people), len(skipped)


def _is_page(content: bytes) -> bool:
    return _TITLE in content[:400]


def attendees(pile: Pile) -> list[Attendee]:
    """In order of name. What cannot be used is added to `pile.skipped`."""
    people = []
    for file, record in pile.records():
        try:
            people.append(_attendee(record))
        except (*_DAMAGED, WorkbenchError, pl.exceptions.PolarsError) as error:
            pile.skipped.append((file, f"It is incomplete or damaged ({error!s:.80})."))
        if len(people) > _PEOPLE:
            raise InputError(f"A page holds {_PEOPLE} people; split the folder.")
    people.sort(key=lambda person: person.name.casefold())
    totals, seen = Counter(person.name for person in people), Counter[str]()
    for person in people:
        if totals[person.name] > 1:
            seen[person.name] += 1
            person.name += f" ({seen[person.name]} of {totals[person.name]})"
    return people


def overview(people: list[Attendee], exercise: str) -> dict[str, str]:
    """The room's answers in brief. What browsers found is kept apart."""
    groups = {
        "Predicted": [person.predicted for person in people],
        "Found natively": [person.found for person in people if not person.in_browser],
        "Found in a browser": [person.found for person in people if person.in_browser],
    }
    return {
        label: _in_brief(given, QUESTIONS[exercise][1])
        for label, group in groups.items()
        if (given := [answers[exercise] for answers in group if exercise in answers])
    }


def _in_brief(answers: list[str], unit: str) -> str:
    values = []
    for answer in answers if unit else []:
        with suppress(ValueError):
            if math.isfinite(value := float(answer.removesuffix(unit))):
                values.append(value)
    if values:
        ends = f"{min(values):g} to {max(values):g}"
        words = f"median {median(values):.3g}{unit}, from {ends} ({len(values)} of them)"
        return words if len(values) > 1 else f"{values[0]:g}{unit} (1 of them)"
    common = Counter(answers).most_common(6)
    if others := len(answers) - sum(count for _, count in common):
        common.append(("others", others))
    return ", ".join(f"{answer} ({count})" for answer, count in common)


def _text(value: object, length: int = NAME_LENGTH) -> str:
    text = " ".join(str(value).split()).encode(errors="replace").decode()
    return text if len(text) <= length else f"{text[:length]}…"


def _shown(answers: dict[str, Any]) -> dict[str, str]:
    return {
        key: f"{value:.3g}{unit}" if isinstance(value, int | float) else _text(value)
        for key, (_, unit) in QUESTIONS.items()
        if (value := answers.get(key)) is not None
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
        _text(record["name"] or "") or "No name",
        _text(record["machine"]["label"], 120),
        in_browser,
        ", ".join(about) or "not recorded",
        _shown(record.get("predictions", {})),
        _shown(found) | _shown(record.get("found", {})),
        times,
        speed_up,
    )
