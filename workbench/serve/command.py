"""The command line of `workbench serve`, and what the server is given in the end."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, NoReturn

from workbench.serve import build

if TYPE_CHECKING:
    from workbench.models.curve import VerifyCurve

TYPE = "adaptive"
_CURVE_VARIABLE = "WORKBENCH_CURVE"  # read by native/serve/open.c
_LARGEST_PASS = 65  # a draft of WB_SERVING_LONGEST, and the token before it


def line(arguments: Sequence[str]) -> list[str]:
    """The command for a user to run. `arguments` are the server's own."""
    return ["workbench", "serve", "--", *arguments]


def with_adaptive(arguments: Sequence[str]) -> list[str]:
    """Adds our type, unless the arguments choose the types themselves."""
    # The server reads an underscore in a flag as a hyphen.
    chosen = {"--spec-type", "--spec-default"} & {word.replace("_", "-") for word in arguments}
    return [*arguments] if chosen else ["--spec-type", TYPE, *arguments]


def environment(curve: "VerifyCurve | None") -> dict[str, str]:
    """The variables that hold the server to a curve, in place of the costs that it would learn."""
    if curve is None:
        return {}
    rows = [row[:_LARGEST_PASS] for row in curve.pass_ms]
    rollback = int(curve.replays), curve.resize_ms, curve.checkpoint_ms, curve.restore_ms
    numbers = len(rows[0]), len(rows), *rollback, *curve.depths, *(ms for row in rows for ms in row)
    return {_CURVE_VARIABLE: " ".join(map(str, numbers))}


def become_server(arguments: Sequence[str], curve: "VerifyCurve | None" = None) -> NoReturn:
    """Replaces this process, so signals and the exit status are the server's own."""
    program = str(build.prepare())
    os.execve(program, [program, *with_adaptive(arguments)], os.environ | environment(curve))
