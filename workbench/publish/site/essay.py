"""What the essay's templates are filled with. No result is typed into them."""

import itertools
from bisect import bisect_left
from typing import Any

from workbench import published
from workbench.drafting.walk import first_settings
from workbench.models.curve import VerifyCurve
from workbench.publish.site import views
from workbench.publish.site.answers import LONGEST_DRAFT, Recording
from workbench.publish.site.evidence import FOLLOWER_CLASSES, Evidence, Facts
from workbench.results.folders import SavedRun

# Published curves, each with the few words on its button. The first shows why checking is cheap.
_CURVES = {
    "m3-pro-27b-mlx": "M3 Pro, MLX",
    "m3-pro-27b": "M3 Pro, llama.cpp",
    "m4-air-4b": "M4 Air, llama.cpp",
}
_SKYLINE = 50


def values(run: SavedRun) -> dict[str, Any]:
    evidence, recording = Evidence(run), Recording.load()
    lengths = range(LONGEST_DRAFT + 1)
    passes = {name: [*map(one.passes, lengths)] for name, one in recording.answers.items()}
    curves = {name: _published_curve(name) for name in _CURVES} | {"own": _own(evidence.curve)}
    for curve in curves.values():
        curve["gains"] = {
            name: [answer.speed_up(played, curve["pass_ms"]) for played in passes[name]]
            for name, answer in recording.answers.items()
        }
    largest = published.stages().sort("static_mb").unique("stage", keep="last")
    return {
        "evidence": evidence,
        "recording": recording,
        "passes": passes,
        "longest": LONGEST_DRAFT,
        "limits": first_settings("", static=False)["limits"],
        "curves": curves,
        "classes": list(FOLLOWER_CLASSES),
        "skyline": _skyline(),
        "corpus_mb": views.CORPUS_MB,
        "original": published.source("original"),
        "follow_up": published.source("follow_up"),
        "follow_up_share": published.follow_up_value("generation_share"),
        "published_us": dict(largest["stage", "us_per_drafted"].rows()),
    }


def _published_curve(name: str) -> Facts:
    about = published.curves()[name]
    return {
        "label": _CURVES[name],
        "pass_ms": list(VerifyCurve.of(name).pass_ms[0][: LONGEST_DRAFT + 1]),
        "timed": [size for size in about.tokens if size <= LONGEST_DRAFT + 1],
        "model": about.model,
        "machine": about.machine,
        "origin": about.origin,
        "url": about.url,
        "caveat": about.caveat,
    }


def _own(curve: Facts) -> Facts:
    label = f"{curve['device']} ({curve['mark']})"
    return curve | {"label": label, "timed": list(range(1, LONGEST_DRAFT + 2))}


def _skyline() -> list[int]:
    """The followers of 2-grams picked at even steps from the original post's, fewest first."""
    counts = published.followers()
    reached = list(itertools.accumulate(counts["share"]))
    return [
        counts["followers"][bisect_left(reached, (at + 0.5) / _SKYLINE)] for at in range(_SKYLINE)
    ]
