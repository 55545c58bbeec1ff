"""The main job without a browser: followers, stages and the Amdahl share, on one page."""

import tempfile
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl
from plotly.offline import get_plotlyjs

from workbench import plot, published
from workbench.core import store
from workbench.core.errors import InputError, UnavailableError, WorkbenchWarning
from workbench.core.host.conditions import measuring
from workbench.core.provenance import ran_on
from workbench.core.settings import defaults
from workbench.core.statistics import medians
from workbench.corpora.corpora import Corpus
from workbench.drafting.caches.operations import build_cache
from workbench.models import engines, locate
from workbench.models.engine import Description, Engine, ModelSource
from workbench.models.generation import time_generation
from workbench.models.server.engine import ServerEngine
from workbench.plot import catalogue
from workbench.plot.exhibit import Exhibit, as_exhibit
from workbench.publish.pages import render
from workbench.results import folders
from workbench.results.privacy import anonymous
from workbench.speculation.runs.comparison import compare_drafters
from workbench.study.amdahl import amdahl, real_shares, summarise_amdahl, typed_speed
from workbench.study.benchmark import benchmark, size_label
from workbench.study.followers import followers, summarise_followers

PAGE = "report.html"
_TITLE = b"<title>Prompt lookup drafting on"
_MOST_PAGE_MB = 200
_FIGURES = ["followers", "follower-tail", "stages", "drafting", "load", "memory", "amdahl"]
_REAL = "real_generation"
_REAL_STAGES = ["baseline", "precheck", "tuned"]
_TYPE_A_SPEED = "Or give your model's speed: workbench report --tokens-per-s 40."


@dataclass(frozen=True)
class _Speed:
    """The model's side of the Amdahl share, or what is `missing` for it."""

    times: pl.DataFrame | None = None
    engine: Engine | None = None
    missing: str | None = None

    @property
    def model(self) -> Description | None:
        return self.engine.model if self.engine else None


def write_report(
    folder: Path,
    corpus: Corpus,
    *,
    model: ModelSource = None,
    tokens_per_s: float | None = None,
    engine: str | None = None,
    label: str | None = None,
) -> dict[str, Any]:
    """Measures, then writes the page and the results. Returns the summary in results.json.

    `label` names the run where several are pooled.
    """
    if label is not None and not (label := label.strip()):
        raise InputError("The label is empty; give a name, or leave --label out.")
    if engine is not None and tokens_per_s is not None:
        raise InputError("--tokens-per-s replaces timing an engine; give it or --engine, not both.")
    if engine is not None:
        engines.require(engine)  # before minutes of measuring
    _require_own_folder(folder)
    if tokens_per_s is not None and not 0 < tokens_per_s < float("inf"):
        raise InputError(f"--tokens-per-s must be a number above 0, not {tokens_per_s}.")
    quick = defaults().quick
    static = corpus.static_part.prefix(defaults().static_mb)
    text = corpus.replay_part.prefix(defaults().replay_mb)

    whole_mb = static.size_bytes / 1e6
    sizes = [0, float("inf")] if quick else [0, float(f"{whole_mb / 4:.2g}"), float("inf")]
    with measuring() as doubts:
        tables = {
            "stages": benchmark(static, text=text, sizes_mb=sizes),
            "followers": followers(static, text=text),
        }
        speed = _speed(model, tokens_per_s, engine)
        real = _inside_generation(speed.engine, static) if speed.engine else None
    tables = {name: t.with_columns(corpus=pl.lit(corpus.name)) for name, t in tables.items()}

    label = label or folders.manifest_to_extend(folder)["label"]
    with tempfile.TemporaryDirectory() as scratch:
        draft = folders.save_results(scratch, tables, corpus=static, text=text, label=label)
        if speed.times is not None:
            with warnings.catch_warnings(action="ignore", category=WorkbenchWarning):
                # A typed speed has no model to hash.
                folders.save_results(draft, {"generation": speed.times}, model=speed.model)
        if real is not None:
            folders.save_results(draft, {_REAL: real}, corpus=static, model=speed.model)
        run = folders.read_run(draft / folders.MANIFEST)
        summary = _summary(run, speed.missing) | {"cautions": doubts}
        folders.write_manifest(draft, run.manifest | summary)
        stand_in = corpus.tokenizer is not None and corpus.tokenizer.is_stand_in
        page = _page(run, summary, quick=quick, stand_in=stand_in)
        store.make_way(folder / PAGE, lambda old: _TITLE in store.read_at_most(old, _MOST_PAGE_MB))
        # An earlier report's model speed would be set against this run's drafting.
        folders.adopt(folder, draft, {PAGE: page}, dropping=["generation", _REAL])
    return summary | {"machine": run.manifest["machine"], "label": run.manifest["label"]}


def _require_own_folder(folder: Path) -> None:
    manifest = folders.manifest_to_extend(folder)
    if manifest["tables"] and "amdahl" not in manifest:
        raise InputError(f"{folder} holds results that a report would replace; name a new folder.")
    with store.writing(folder):
        folder.mkdir(parents=True, exist_ok=True)


def _speed(source: ModelSource, tokens_per_s: float | None, name: str | None) -> _Speed:
    if tokens_per_s is not None:
        return _Speed(typed_speed(tokens_per_s))
    try:
        engine = engines.engine_for(source, engine=name)
        return _Speed(time_generation(engine.model, engine=engine.name), engine)
    except UnavailableError as error:
        return _Speed(missing=anonymous(f"{error} {_TYPE_A_SPEED}"))


def _inside_generation(engine: Engine, static: Corpus) -> pl.DataFrame | None:
    """Bare token ids may be another model's, so they make no static cache for this one."""
    if isinstance(engine, ServerEngine):
        return None  # our stages cannot run inside it
    model = engine.model
    cache = build_cache(static.using(model.tokenizer)) if static.tokenizer else None
    repeats = min(3, defaults().comparison[1])
    runs = compare_drafters(
        _REAL_STAGES, model=model, static=cache, repeats=repeats, engine=engine.name
    ).runs
    return runs.with_columns(static_mb=pl.lit(size_label(static) if cache else 0, pl.Float64))


def _summary(run: folders.SavedRun, missing: str | None) -> dict[str, Any]:
    stages = run.tables["stages"]
    typical = medians(stages, ["static_mb", "stage"])
    return {
        "followers": summarise_followers(run.tables["followers"]).row(0, named=True),
        "stages": typical.to_dicts(),
        "amdahl": _shares(stages, run.tables.get("generation"))
        | {"real": _real(run.tables.get(_REAL)), "missing": missing},
    }


def _real(runs: pl.DataFrame | None) -> list[dict[str, Any]]:
    if runs is None:
        return []
    return [
        {"stage": stage, "static_mb": runs["static_mb"][0], "share": share}
        for stage, share in real_shares(runs).items()
    ]


def _shares(stages: pl.DataFrame, generation: pl.DataFrame | None) -> dict[str, Any]:
    if generation is None:
        return dict.fromkeys(["model", "tokens_per_s", "source", "ran_on", "caveat"]) | {
            "stages": []
        }
    largest = stages.filter(pl.col("static_mb") == pl.col("static_mb").max())
    shares = summarise_amdahl(amdahl(largest, generation))
    first = shares.row(0, named=True)
    columns = ["stage", "static_mb", "draft_us_per_token", "share", "ceiling", "follow_up_share"]
    return {
        "model": first["model"],
        "tokens_per_s": first["tokens_per_s"],
        "source": first["generation_source"],
        "ran_on": ran_on(generation) or None,
        "caveat": locate.caveat(first["model"]) or None,
        "stages": shares[columns].to_dicts(),
    }


def _real_exhibit(run: folders.SavedRun) -> Exhibit:
    real = run.located(_REAL)
    figure = plot.amdahl(amdahl(run.located("stages"), run.located("generation")), real=real)
    caption = f"The share inside real generation. {catalogue.provenance(run, [_REAL])}"
    return as_exhibit("real-share", figure, caption=caption, data=real)


def _page(run: folders.SavedRun, summary: dict[str, Any], **notes: bool) -> bytes:
    exhibits = catalogue.exhibits(folders.Results([run]), names=_FIGURES)
    if _REAL in run.tables:
        exhibits.append(_real_exhibit(run))
    largest = max(row["static_mb"] for row in summary["stages"])
    return render(
        "report.html",
        modes=["light", "dark"],
        library=get_plotlyjs(),
        exhibits={exhibit.name: exhibit for exhibit in exhibits},
        summary=summary,
        at_largest={row["stage"]: row for row in summary["stages"] if row["static_mb"] == largest},
        machine=f"{label} ({run.machine})" if (label := run.manifest["label"]) else run.machine,
        record=run.record("stages"),
        model=run.manifest["tables"].get("generation", {}).get("inputs", {}).get("model"),
        original=published.source("original"),
        follow_up=published.source("follow_up"),
        follow_up_value=published.follow_up_value,
        **notes,
    )
