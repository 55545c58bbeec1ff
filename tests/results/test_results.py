import getpass
import json
import platform
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import workbench as wb
from workbench.core import paths
from workbench.core.errors import InputError, WorkbenchError, WorkbenchWarning
from workbench.core.provenance import MEASURED, Provenance
from workbench.results import dependencies

SAMPLE = Path(__file__).parents[1] / "released" / "results" / "smallest_v1"
TIMES = pl.DataFrame({"stage": ["baseline", "tuned"], "ctx": 4096, "us_per_drafted": [8.5, 0.1]})


def corpus_of(*ids):
    return wb.corpus(np.array(ids))


def edit_manifest(folder, change):
    manifest = json.loads((folder / "results.json").read_text())
    change(manifest)
    (folder / "results.json").write_text(json.dumps(manifest))


def test_every_kind_of_value_comes_back(tmp_path):
    texts = ["=1+1", "'quoted", "", None, "007", 'a,"b"\nc', "-x", "日本語"]
    frame = pl.DataFrame(
        {
            "=note": texts,
            "count": [None, 2**40, -3, 0, 1, 2, 3, 4],
            "ms": [0.1 + 0.2, None, float("inf"), float("nan"), 1e-300, -1.0, 2.0, 3.0],
            "ok": [True, False, None, True, True, True, True, True],
            "ids": [[1, 2], [], None, [3], [4], [5], [6], [7]],
        }
    )
    wb.save_results(tmp_path, {"odd": frame})
    assert_frame_equal(wb.load_results(tmp_path)["odd"].drop("run", "machine"), frame)
    written = (tmp_path / "tables/odd.csv").read_text()
    assert written.startswith("'=note,") and "\n'=1+1," in written


def test_manifest_records_what_the_run_depended_on(tmp_path):
    corpus = corpus_of(1, 2, 3)
    wb.save_results(tmp_path, {"stages": TIMES}, corpus=corpus, settings={"threads": np.int64(2)})
    manifest = json.loads((tmp_path / "results.json").read_text())
    record = manifest["tables"]["stages"]
    assert manifest["version"] == 2
    assert manifest["machine"]["chip"] == wb.machine()["chip"]
    assert record["inputs"]["corpus"]["hash"] == corpus.content_hash
    assert record["settings"] == {"threads": 2}
    assert "-O3" in record["flags"]
    assert record["libraries"]["polars"] == pl.__version__
    assert [len(digest) for digest in record["code"].values()] == [64, 64]


def test_no_user_host_or_home_is_saved(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", "/Users/jdoe")
    monkeypatch.setattr(getpass, "getuser", lambda: "jdoe")
    monkeypatch.setattr(platform, "node", lambda: "Lab-Mini.local")
    frame = pl.DataFrame(
        {
            "cache": ["jdoe_notes.bin", "/mnt/private/lab-mini.bin"],
            "flags": ["-lcs /Users/jdoe/private files/a.bin", "in /Users/jdoe"],
            "source_detail": ["from jdoe.json", None],
            "files": [["/Users/jdoe/private/b.txt"], []],
        }
    )
    wb.save_results(tmp_path, {"t": frame}, settings={"file": Path("/Users/jdoe/private/c.txt")})
    saved = "".join(path.read_text() for path in tmp_path.rglob("*.*")).lower()
    assert [word for word in ("jdoe", "lab-mini", "/users", "private") if word in saved] == []
    assert all(name in saved for name in ("-lcs a.bin", "b.txt", "c.txt"))


def test_saving_again_adds_tables_and_replaces_namesakes(tmp_path):
    wb.save_results(tmp_path, {"first": TIMES, "second": TIMES}, label="desk")
    wb.save_results(tmp_path, {"second": TIMES.head(1), "third": TIMES})
    results = wb.load_results(tmp_path / "results.json")
    assert {name: len(t) for name, t in results.items()} == {"first": 2, "second": 1, "third": 2}
    assert list(results.manifests) == ["desk"]


@pytest.mark.filterwarnings("error")
def test_like_runs_pool_in_silence(tmp_path):
    for name in "abc":
        wb.save_results(tmp_path / name, {"stages": TIMES}, corpus=corpus_of(1, 2, 3))
    edit_manifest(tmp_path / "c", lambda manifest: manifest["machine"].update(label="Another"))
    pooled = wb.load_results(tmp_path, tmp_path / "a")["stages"]
    assert (pooled.height, pooled["run"].n_unique(), pooled["machine"].n_unique()) == (6, 3, 2)


def test_unlike_runs_are_flagged(tmp_path):
    wb.save_results(tmp_path / "a", {"stages": TIMES}, corpus=corpus_of(1, 2, 3))
    shorter = TIMES.with_columns(ctx=512)
    wb.save_results(tmp_path / "b", {"stages": shorter}, corpus=corpus_of(1, 2, 4))
    with pytest.warns(WorkbenchWarning, match="differ in ctx, corpus"):
        results = wb.load_results([tmp_path / "a", tmp_path / "b"])
    assert results.differences().filter(input="ctx")["value"].to_list() == ["4096", "512"]


@pytest.mark.filterwarnings("ignore:These runs differ")
@pytest.mark.parametrize(
    ("file", "differing"), [("drafters/suffix.c", set()), ("stages/1_nocopy.c", {"stages"})]
)
def test_only_a_change_to_timed_code_is_reported(tmp_path, file, differing):
    native = shutil.copytree(paths.NATIVE, tmp_path / "native")
    with (native / file).open("a") as source:
        source.write("int changed;")

    def as_if_rebuilt(manifest):
        for record in manifest["tables"].values():
            record["code"]["native"] = "another"
            record["timed_code"] = dependencies.fingerprints(native)

    for name in ("before", "after"):
        wb.save_results(tmp_path / name, {"stages": TIMES, "generation": TIMES})
    edit_manifest(tmp_path / "after", as_if_rebuilt)
    differences = wb.load_results(tmp_path / "before", tmp_path / "after").differences()
    assert set(differences.filter(input="C sources")["table"]) == differing


def test_a_loaded_row_names_the_machine_that_its_number_came_from(tmp_path):
    theirs = Provenance("published", "an article", "Their Mac")
    rows = pl.concat([MEASURED.stamp(TIMES[:1]), theirs.stamp(TIMES[1:])], how="diagonal")
    results = wb.load_results(wb.save_results(tmp_path, {"stages": rows}))
    ours = Provenance("measured", machine=results.runs[0].machine)
    assert list(map(Provenance.of, results["stages"].to_dicts())) == [ours, theirs]


def test_an_unhashed_corpus_is_pointed_out(tmp_path):
    with pytest.warns(WorkbenchWarning, match="Pass corpus="):
        wb.save_results(tmp_path, {"stages": TIMES.with_columns(corpus=pl.lit("mine"))})


def test_version_1_still_opens():
    stages = wb.load_results(SAMPLE)["stages"]
    assert stages["us_per_drafted"].to_list() == [8.5, 0.1]
    assert stages["run"][0] == "format sample, not a measurement"


def test_another_machines_folder_is_left_alone(tmp_path):
    folder = shutil.copytree(SAMPLE, tmp_path / "theirs")
    with pytest.raises(InputError, match="another machine"):
        wb.save_results(folder, {"stages": TIMES.head(1)})
    assert wb.load_results(folder)["stages"].height == 2


@pytest.mark.parametrize("theirs", ["[1]", "[" * 100_000], ids=["plain", "deeply nested"])
def test_a_users_files_of_the_same_name_are_moved_aside(tmp_path, theirs):
    (tmp_path / "tables").mkdir()
    (tmp_path / "results.json").write_text(theirs)
    (tmp_path / "tables/stages.csv").write_text("mine")
    with pytest.raises(InputError, match="not a workbench's"):
        wb.load_results(tmp_path)
    with pytest.warns(WorkbenchWarning, match="It is now"):
        wb.save_results(tmp_path, {"stages": TIMES})
    wb.save_results(tmp_path, {"stages": TIMES.head(1)})
    kept = {path.name: path.read_text() for path in tmp_path.rglob("*.kept-*")}
    assert kept == {"results.kept-1.json": theirs, "stages.kept-1.csv": "mine"}
    assert wb.load_results(tmp_path)["stages"].height == 1


@pytest.mark.filterwarnings("error")
def test_a_save_that_stops_at_any_step_leaves_the_old_results_or_the_new(tmp_path, monkeypatch):
    """A copy of the folder before each rename is what a kill at that moment would leave."""
    folder, moments = tmp_path / "run", []
    wb.save_results(folder, dict.fromkeys("ab", pl.DataFrame({"old": [1]})))

    def after_a_copy(rename):
        def renamed(*paths):
            moments.append(shutil.copytree(folder, tmp_path / str(len(moments))))
            return rename(*paths)

        return renamed

    with monkeypatch.context() as patch:
        for name in ("rename", "replace"):
            patch.setattr(Path, name, after_a_copy(getattr(Path, name)))
        wb.save_results(folder, dict.fromkeys("ab", pl.DataFrame({"new": [2]})))
    seen = set()
    for moment in moments:
        before = tuple(table.columns[0] for table in wb.load_results(moment).values())
        wb.save_results(moment, {"c": TIMES})
        assert tuple(wb.load_results(moment)[name].columns[0] for name in "ab") == before
        assert sorted(path.name for path in moment.iterdir()) == ["results.json", "tables"]
        seen.add(before)
    assert seen == {("old", "old"), ("new", "new")}


def test_saving_needs_no_cache_folder_and_names_a_path_under_a_file(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("WORKBENCH_CACHE", str(tmp_path / "file" / "cache"))
    assert wb.load_results(wb.save_results(tmp_path / "run", {"t": TIMES}))["t"].height == 2
    with pytest.raises(WorkbenchError, match="Not a directory"):
        wb.save_results(tmp_path / "file" / "run", {"t": TIMES})


@pytest.mark.filterwarnings("ignore:.*has changed")
@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('\ufeffname,ms,ok\r\n"a,b",1.5,TRUE\r\n,,\r\nc,,FALSE\r\n', None),
        ('"name","ms","ok"\n\n"a,b","1.5","TRUE"\n"c","","FALSE"\n', None),
        ('ok,name,ms\ntrue,"a,b",1.5\nfalse,c,\n', None),
        ("name;ms;ok\na;1,5;WAHR\n", "with commas between"),
        ("name,ms,ok,ms\na,1,true,2\n", "name ms once"),
        ("", "name name once"),
        ("name,ms,ok\na,1.5,WAHR\n", "row 1: ok is 'WAHR', not true or false"),
        ('name,ms,ok\na,1,true\nb,"1,5",true\n', "row 2: ms is '1,5'"),
        ("name,ms,ok\na,1,5,true\n", "line 2 has 4 cells"),
        ("name,ms,ok\na,1.5\n", "line 2 has 2 cells"),
        ("name,ms,ok\n\udce9,1.5,true\n", "not in UTF-8"),
    ],
)
def test_a_table_from_a_spreadsheet_is_the_same_or_names_the_cause(tmp_path, text, cause):
    frame = pl.DataFrame({"name": ["a,b", "c"], "ms": [1.5, None], "ok": [True, False]})
    wb.save_results(tmp_path, {"t": frame})
    (tmp_path / "tables/t.csv").write_bytes(text.encode(errors="surrogateescape"))
    if cause:
        with pytest.raises(InputError, match=cause):
            wb.load_results(tmp_path)
    else:
        assert_frame_equal(wb.load_results(tmp_path).runs[0].tables["t"], frame)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda f: edit_manifest(f, lambda m: m.update(version=3)), "upgrade"),
        (lambda f: edit_manifest(f, lambda m: m["tables"]["stages"].pop("code")), "incomplete"),
        (lambda f: (f / "results.json").write_text('{"format": "work'), "damaged"),
        (lambda f: (f / "results.json").unlink(), "no results.json"),
        (lambda f: (f / "tables/stages.csv").unlink(), "whole results folder"),
        (lambda f: (f / "tables/stages.csv").write_text("stage\nx\n"), "stages.csv is damaged"),
    ],
)
def test_damage_is_named(tmp_path, damage, message):
    folder = shutil.copytree(SAMPLE, tmp_path / "copy")
    damage(folder)
    with pytest.raises(InputError, match=message):
        wb.load_results(folder)


def test_an_edited_table_is_noticed_but_new_line_ends_are_not(tmp_path, recwarn):
    table = shutil.copytree(SAMPLE, tmp_path / "copy") / "tables/stages.csv"
    table.write_bytes(table.read_bytes().replace(b"\n", b"\r\n"))
    assert wb.load_results(tmp_path)["stages"].height == 2
    assert not recwarn
    table.write_bytes(table.read_bytes().replace(b"8.5", b"85"))
    with pytest.warns(WorkbenchWarning, match="has changed"):
        wb.load_results(tmp_path)


@pytest.mark.parametrize(
    ("tables", "options", "message"),
    [
        (TIMES, {}, "by name"),
        ({"../up": TIMES}, {}, "small letters"),
        ({"t": [1]}, {}, "polars frame"),
        ({"t": TIMES}, {"corpus": "stdlib"}, r"wb\.corpus"),
        ({"t": TIMES}, {"settings": {"x": object()}}, "settings must be"),
    ],
)
def test_bad_arguments_write_nothing(tmp_path, tables, options, message):
    with pytest.raises(InputError, match=message):
        wb.save_results(tmp_path / "out", tables, **options)
    assert not (tmp_path / "out").exists()
