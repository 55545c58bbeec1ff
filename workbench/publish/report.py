"""The main job without a browser: followers, stages and the Amdahl share, on one page."""

import math
import tempfile
import warnings
from pathlib import Path
from typing import Any

import polars as pl
from plotly.offline import get_plotlyjs

from workbench import published
from workbench.core import store
from workbench.core.errors import InputError, UnavailableError, WorkbenchWarning
from workbench.core.formats import rounded
from workbench.core.host.conditions import measuring
from workbench.core.provenance import Provenance, ran_on
from workbench.core.settings import is_quick, sized
from workbench.core.statistics import medians
from workbench.corpora.corpus import Corpus
from workbench.drafting.caches.operations import build_cache
from workbench.models import engines, locate
from workbench.models.generation import timed_generation
from workbench.models.model import ModelSource
from workbench.models.session import Session
from workbench.plot import catalogue, frames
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
    with_model = {} if tokens_per_s is None else {"generation": typed_speed(tokens_per_s)}
    _require_own_folder(folder)
    static = corpus.static_part.prefix(sized(math.inf, 1))
    text = corpus.replay_part.prefix(sized(math.inf, 0.15))

    session, missing = None, None
    with measuring() as cautions:
        tables = _drafting(static, text, corpus.name)
        if not with_model:
            try:
                session = engines.session_for(model, {"engine": engine})
                with_model["generation"] = timed_generation(session)
            except UnavailableError as error:
                session, missing = None, anonymous(f"{error} {_TYPE_A_SPEED}")
        if session and session.gives_logits:  # Our stages cannot run inside llama-server.
            with_model[_REAL] = _inside_generation(session, static)

    label = label or folders.manifest_to_extend(folder)["label"]
    with tempfile.TemporaryDirectory() as scratch:
        draft = folders.save_results(scratch, tables, corpus=static, text=text, label=label)
        timed = session.model if session else None
        for name, table in with_model.items():
            cached = static if name == _REAL else None
            with warnings.catch_warnings(action="ignore", category=WorkbenchWarning):
                # A typed speed has no model to hash.
                folders.save_results(draft, {name: table}, corpus=cached, model=timed)
        run = folders.read_run(draft / folders.MANIFEST)
        summary = _summary(run, missing) | {"cautions": cautions}
        folders.write_manifest(draft, run.manifest | summary)
        page = _page(run, summary, corpus).encode()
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


def _drafting(static: Corpus, text: Corpus, name: str) -> dict[str, pl.DataFrame]:
    quarter_mb = rounded(static.size_bytes / 4e6, 2)
    sizes = sized([0, quarter_mb, math.inf], [0, math.inf])
    tables = {
        "stages": benchmark(static, text=text, sizes_mb=sizes),
        "followers": followers(static, text=text),
    }
    return {table: rows.with_columns(corpus=pl.lit(name)) for table, rows in tables.items()}


def _inside_generation(session: Session, static: Corpus) -> pl.DataFrame:
    """Bare token ids may be another model's, so they make no static cache for this one."""
    model = session.model
    cache = build_cache(static.using(model.tokenizer)) if static.tokenizer else None
    runs = compare_drafters(
        _REAL_STAGES, model=model, static=cache, repeats=sized(3, 2), engine=session.name
    ).runs
    return runs.with_columns(static_mb=pl.lit(size_label(static) if cache else 0, pl.Float64))


def _summary(run: folders.SavedRun, missing: str | None) -> dict[str, Any]:
    """What results.json and the page say of a run. `missing` is why it has no model's speed."""
    stages = run.tables["stages"]
    return {
        "followers": summarise_followers(run.tables["followers"]).row(0, named=True),
        "stages": medians(stages, ["static_mb", "stage"]).to_dicts(),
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
        unknown = dict.fromkeys(["model", "tokens_per_s", "source", "ran_on", "caveat"])
        return {**unknown, "stages": []}
    largest, _ = frames.at_size(stages, None)
    shares = summarise_amdahl(amdahl(largest, generation))
    first = shares.row(0, named=True)
    columns = ["stage", "static_mb", "draft_us_per_token", "share", "ceiling", "follow_up_share"]
    return {
        "model": first["model"],
        "tokens_per_s": first["tokens_per_s"],
        "source": Provenance.of(first, prefix="generation").label,
        "ran_on": ran_on(generation) or None,
        "caveat": locate.caveat(first["model"]) or None,
        "stages": shares[columns].to_dicts(),
    }


def _page(run: folders.SavedRun, summary: dict[str, Any], corpus: Corpus) -> str:
    names = [*_FIGURES, "real-share"] if _REAL in run.tables else _FIGURES
    exhibits = catalogue.exhibits(folders.Results([run]), names=names)
    largest = max(row["static_mb"] for row in summary["stages"])
    return render(
        "report.html",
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
        quick=is_quick(),
        stand_in=corpus.tokenizer is not None and corpus.tokenizer.is_stand_in,
    )
