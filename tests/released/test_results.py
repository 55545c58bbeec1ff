"""Results version 1, as each release wrote them.

recorded_run/ is 3782ac8's own run. results/9e11d40/ is that release's, to which it saved its two
largest tables again, cut short, with a few rows of wb.amdahl, wb.claims and wb.published.
"""

import json
import shutil
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import workbench as wb
from workbench.core.host import describe
from workbench.core.provenance import Provenance

FIRST = Path(__file__).parent / "recorded_run"
SECOND = Path(__file__).parent / "results" / "9e11d40"
each_release = pytest.mark.parametrize("folder", [FIRST, SECOND], ids=["3782ac8", "9e11d40"])

pytestmark = pytest.mark.filterwarnings("error")


@each_release
def test_every_cell_of_every_table_is_there(folder):
    [run] = wb.load_results(folder).runs
    files = list(folder.glob("tables/*.csv"))
    assert {file.stem for file in files} == set(run.tables)
    for file in files:
        kinds = run.record(file.stem)["columns"]
        plain = [name for name in kinds if kinds[name] != "json" and not name.endswith("source")]
        table = run.tables[file.stem]
        written = pl.read_csv(file, schema_overrides=table.select(plain).schema).select(plain)
        written = written.with_columns(pl.col(pl.String).str.strip_prefix("'"))
        assert_frame_equal(table.select(plain), written)
        assert set(kinds) <= set(table.columns)


@each_release
def test_sentences_have_become_data(folder):
    results = wb.load_results(folder)
    machine = results.runs[0].machine
    for name in ("stages", "generation", "bandwidth", "verify_curve", "comparison"):
        assert set(results[name]["source"]) == {"measured"}
        assert Provenance.of(results[name]).label == f"measured on {machine}"
        assert {"device", "engine", "source_detail"} <= set(results[name].columns)
    assert {"device", "engine"} <= set(results["ranking"].columns)
    assert set(results["fits"]["source"]) == {"estimated"}
    projected = Provenance.of(results["projections"])
    assert projected.kind == "estimated"
    assert projected.detail.startswith("the ceiling at 2")
    assert f"GB/s, measured on {machine}" in projected.detail


def test_a_speed_and_a_citation_become_data_and_a_title_stays():
    results = wb.load_results(SECOND)
    machine, engine = results.runs[0].machine, "llama-cpp-python 0.3.38"
    speed = Provenance.of(results["amdahl"], "generation")
    assert speed == Provenance("measured", "", machine, "CPU", engine)
    typed = results["amdahl_typed"].select("generation_source", "generation_detail", "device")
    assert typed.unique().rows() == [("typed in", None, None)]
    assert Provenance.of(results["published"]) == wb.published.source("original").provenance
    assert results["claims"]["source"][0] == "42x faster prompt lookup drafting in llama.cpp"
    assert "source_detail" not in results["claims"].columns


@each_release
def test_adding_a_table_leaves_the_old_ones_as_they_were(folder, tmp_path, monkeypatch):
    before = wb.load_results(folder).runs[0]
    monkeypatch.setattr(describe, "machine", lambda: before.manifest["machine"])
    copy = shutil.copytree(folder, tmp_path / "copy")
    mine = pl.DataFrame({"source": ["measured here"]})
    wb.save_results(copy, {"mine": mine})
    assert json.loads((copy / "results.json").read_text())["version"] == 2
    after = wb.load_results(copy).runs[0]
    for name, table in (before.tables | {"mine": mine}).items():
        assert_frame_equal(after.tables[name], table)


def test_the_releases_pool_and_differ_in_their_c_only_where_it_was_timed():
    with pytest.warns(match="C sources"):
        results = wb.load_results(FIRST, SECOND)
    differences = results.differences()
    assert not {"device", "engine"} & set(differences["input"])
    other_code = set(differences.filter(input="C sources")["table"])
    assert "stages" in other_code and "generation" not in other_code
    assert results["generation"]["device"].to_list() == [None] * 5 + ["CPU"] * 5
