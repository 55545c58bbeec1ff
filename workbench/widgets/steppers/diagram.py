"""Draws memory as strips of cells, with the path of a lookup running down through them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from workbench.plot import colours
from workbench.widgets.markup import Html, div, join, span, tag

# Few enough for a token to be read whole on a phone.
COLUMNS = 4


@dataclass(frozen=True)
class Cell:
    label: str
    text: str
    state: str = "plain"  # or empty, read, found, wasted, gap


def gap(text: str = "⋯", label: str = "") -> Cell:
    return Cell(label, text, "gap")


@dataclass
class Strip:
    """One region of memory. A lookup enters at the cell `enter` and leaves from `leave`."""

    part: str  # the part of a stage that it belongs to
    title: str
    note: str
    cells: list[Cell]
    enter: int | None = None
    leave: int | None = None
    linked: bool = False  # separate blocks joined by pointers, and not one array
    more_before: bool = False
    more_after: bool = False
    halvings: list[tuple[float, float]] = field(default_factory=list)  # as shares of the array


def array(
    part: str, title: str, note: str, length: int, path: Sequence[int], cell: Callable[[int], Cell]
) -> Strip:
    """The stretch of an array around `path`, a run of neighbours that are read in that order."""
    low, high = min(path), max(path)
    shown: list[int | None]
    if high - low < COLUMNS:
        start = max(0, min(low - (COLUMNS - 1 - high + low) // 2, length - COLUMNS))
        shown = list(range(start, min(start + COLUMNS, length)))
    else:
        shown = [low, None, high - 1, high]
    cells = [gap(label=f"{high - low - 2} more") if at is None else cell(at) for at in shown]
    enter, leave = shown.index(path[0]), shown.index(path[-1])
    before, after = shown[0] != 0, shown[-1] != length - 1
    return Strip(part, title, note, cells, enter, leave, more_before=before, more_after=after)


def draw(strips: Sequence[Strip], changed: Sequence[str], colour: str) -> Html:
    """The strips of the parts in `changed` are marked with the stage's `colour`."""
    rows = []
    for number, strip in enumerate(strips, 1):
        following = strips[number].enter if number < len(strips) else None
        words = div(
            "strip-words", div("bold", f"{number}. {strip.title}"), div("small", strip.note)
        )
        drawing = div("strip-drawing", _cells(strip), div("below", _below(strip, following)))
        marked = f"border-color:{colour};background:{colours.translucent(colour, 0.07)}"
        rows.append(div("strip", words, drawing, style=marked if strip.part in changed else ""))
    return div("layout", *rows)


def legend() -> Html:
    return span("key read", "read") + span("key found", "found") + span("key wasted", "thrown away")


def _cells(strip: Strip) -> Html:
    columns = [Html()] * max(COLUMNS, len(strip.cells))
    for at, cell in enumerate(strip.cells):
        # A space of no width keeps an empty line's height.
        lines = div("tiny faint", cell.label, "\u200b"), _fitted(cell.text)
        look = f"cell mono {cell.state}" + (" linked" if strip.linked else "")
        columns[at] = div(look, *lines)
        if strip.linked:
            has_next = at + 1 < len(strip.cells) or strip.more_after
            columns[at] += div("pointer", "→" if has_next else "")
    places = ["⋯" if strip.more_before else "", *columns, "⋯" if strip.more_after else ""]
    grid = f"grid-template-columns:16px repeat({COLUMNS},minmax(0,1fr)) 16px"
    return div("cells", *(div("place", place) for place in places), style=grid)


def _fitted(text: str) -> Html:
    """Small enough for its longest line to stay whole. A letter is 0.6 of its size wide."""
    letters = max(1, *map(len, text.split("\n")))
    return div("", text, "\u200b", style=f"font-size:clamp(8px,{160 // letters}cqi,1em)")


def _below(strip: Strip, following: int | None) -> Html:
    """The search's halvings, or else the arrow to the next strip."""
    if strip.halvings:
        return join(
            div("halving" if at else "halving whole", style=f"margin-left:{x:.3%};width:{size:.3%}")
            for at, (x, size) in enumerate(strip.halvings)
        ) + div("tiny faint", "the whole array, and what is left of it after each probe")
    if strip.leave is None or following is None:
        return Html()
    start, end = (100 * (at + 0.5) / COLUMNS for at in (strip.leave, following))
    path = tag("path", "", d=f"M{start:.1f} 0V40H{end:.1f}V95", vector_effect="non-scaling-stroke")
    stretched = {"viewBox": "0 0 100 100", "preserveAspectRatio": "none", "aria_hidden": "true"}
    return tag("svg", "arrow", path, **stretched) + div("arrowhead", style=f"left:{end:.1f}%")
