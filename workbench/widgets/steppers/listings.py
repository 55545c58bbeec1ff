"""The C sources as they are shown: highlighted, whole or as the difference between two stages."""

import difflib
import functools
from collections.abc import Iterable

from pygments.lexers.c_cpp import CLexer
from pygments.token import Comment, Keyword, Name, Number, String

from workbench.drafting.stage_parts import part_file, parts_of, source_of
from workbench.drafting.stages import STAGES
from workbench.widgets.markup import Html, div, join, span, tag

# JupyterLab's own editor colours, so that a listing looks like a cell in either theme.
_STYLES = [
    (Comment.Preproc, "meta"),
    (Comment.PreprocFile, "string"),
    (Comment, "comment"),
    (Keyword, "keyword"),
    (Name.Function, "def"),
    (Name.Builtin, "builtin"),
    (Number, "number"),
    (String, "string"),
]
_WASHES = {"+": "added", "-": "removed", "▸": "marked", " ": ""}

Line = tuple[str, Html]  # a mark from _WASHES, and the code


def part_source(part: str, *, stage: str = "precheck") -> Html:
    """One part of a stage, to read or to copy.

    The parts are followers, outer, access, static, precheck, search and storage.
    """
    return _whole(part_file(part, stage), scrolls=False)


def _whole(file: str, *, scrolls: bool) -> Html:
    return listing(f"native/{file}", ((" ", line) for line in highlighted(file)), scrolls=scrolls)


@functools.cache
def highlighted(file: str) -> list[Html]:
    lines = [Html()]
    for kind, text in CLexer(stripnl=False).get_tokens(source_of(file)):
        style = next((name for family, name in _STYLES if kind in family), None)
        # The dark theme's own colour for comments is too dim on a wash.
        look = "faint" if style == "comment" else ""
        colour = "" if look else f"color:var(--jp-mirror-editor-{style}-color, inherit)"
        for at, piece in enumerate(text.split("\n")):
            if at:
                lines.append(Html())
            lines[-1] += span(look, piece, style=colour) if style and piece else piece
    return lines[:-1]


def difference(old: str, new: str) -> Html:
    before, after = highlighted(old), highlighted(new)
    matcher = difflib.SequenceMatcher(
        # Matching lone braces would shred two unrelated functions into each other.
        lambda line: len(line.strip()) < 3,
        source_of(old).splitlines(),
        source_of(new).splitlines(),
    )
    lines: list[Line] = []
    for change, old_start, old_end, start, end in matcher.get_opcodes():
        if change != "equal":
            lines += [("-", line) for line in before[old_start:old_end]]
        lines += [(" " if change == "equal" else "+", line) for line in after[start:end]]
    return listing(f"native/{old}  →  {new}", lines)


def opening(file: str) -> list[Line]:
    """The comment with which a file begins."""
    length = source_of(file).partition("*/")[0].count("\n") + 1
    return [(" ", line) for line in highlighted(file)[:length]]


def excerpts(file: str, needle: str) -> list[Line]:
    """The paragraphs of a file that mention `needle`, with those lines marked."""
    plain, coloured = source_of(file).splitlines(), highlighted(file)
    lines: list[Line] = []
    start = 0
    for end, line in enumerate([*plain, ""]):
        if line:
            continue
        if any(needle in line for line in plain[start:end]):
            lines += [
                ("▸" if needle in plain[at] else " ", coloured[at]) for at in range(start, end)
            ]
            lines.append((" ", Html()))
        start = end + 1
    return lines[:-1]


@functools.cache
def what_changed(stage: str) -> Html:
    """The part that a stage swaps. The first and the last stage show their drafting loop."""
    if stage == STAGES[0]:
        caller = listing("native/draft.h: where it is called", excerpts("draft.h", "view_open("))
        return _whole(parts_of(stage)["access"], scrolls=True) + caller
    if stage == STAGES[-1]:
        loop = excerpts("tuned/tuned.h", "int drafter_draft(")
        return listing("native/tuned/tuned.h: a loop of its own", (("+", c) for _, c in loop))
    old, new = parts_of(STAGES[STAGES.index(stage) - 1]), parts_of(stage)
    return join(difference(file, new[part]) for part, file in old.items() if file != new[part])


def listing(title: str, lines: Iterable[Line], *, scrolls: bool = True) -> Html:
    rows = (
        div(f"line {_WASHES[mark]}", span("mark faint", mark, " "), code, data_mark=mark)
        for mark, code in lines
    )
    # An export keeps the indents only inside a <pre>.
    window = div("window" if scrolls else "scrolling", tag("pre", "lines", *rows), tabindex="0")
    return div("listing mono", div("file faint", title), window)
