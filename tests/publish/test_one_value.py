"""A quantity has one value wherever it is shown, and a run is alike whatever its comments say."""

import shutil
import warnings

import pytest

import workbench as wb
from tests.support import RELEASED_RUN
from workbench.core import paths
from workbench.core.formats import number
from workbench.publish import report
from workbench.results import dependencies


def test_a_speed_up_is_the_same_in_figure_ledger_report_and_readme():
    results = wb.load_results()
    ledger = dict(wb.claims(results)["id", "measured"].rows())
    figure = wb.plot.waterfall(results["stages"])
    run = results.runs[0]
    page = report._page(run, report._summary(run, None) | {"cautions": []}, quick=0, stand_in=0)
    readme = (paths.DATA.parent / "README.md").read_text("utf-8")

    steps = {trace.name: trace.x for trace in figure.data if trace.name}
    for stage in ("nocopy", "outermap", "innervector", "constmap", "precheck"):
        assert steps[stage][1] / steps[stage][0] == pytest.approx(ledger[stage])
    for stage, claim in [("constmap", "four-stages"), ("precheck", "five-stages")]:
        shown = f"{number(ledger[claim])}×"
        assert f"{stage} {shown}" in figure.layout.meta["alt"]
        for text, start in [(page.decode(), f"<tr><td>{stage}<"), (readme, f"| `{stage}`")]:
            assert any(line.startswith(start) and shown in line for line in text.splitlines())

    held = wb.plot.stages(results["stages"], metric="memory_mb").data[0].x[-1]
    assert f"<td>{number(held)}</td></tr>" in page.decode()


def saved_with_this_code(folder):
    recorded = wb.load_results().runs[0].tables
    with warnings.catch_warnings(action="ignore"):  # The inputs are not passed.
        wb.save_results(folder, {name: recorded[name] for name in ("stages", "generation")})
    return folder


def tables_of_other_code(*folders):
    with warnings.catch_warnings(action="ignore"):
        differences = wb.load_results(*folders).differences()
    return set(differences.filter(input="C sources")["table"])


def test_the_released_run_differs_only_where_it_timed_the_first_release_of_tuned(tmp_path):
    today = saved_with_this_code(tmp_path / "run")
    assert tables_of_other_code(RELEASED_RUN, today) == {"stages"}


@pytest.mark.parametrize(
    ("file", "old", "new", "differing"),
    [
        ("stages/1_nocopy.c", "/* Followers", "// Reworded.\n/*  The followers", set()),
        ("drafters/suffix.c", "return", "return 1 +", set()),
        ("stages/1_nocopy.c", "access_borrow", "access_copy", {"stages"}),
    ],
)
def test_only_a_change_to_timed_code_is_reported(tmp_path, monkeypatch, file, old, new, differing):
    native = shutil.copytree(paths.NATIVE, tmp_path / "native")
    source = (native / file).read_text("utf-8")
    assert old in source
    (native / file).write_text(source.replace(old, new), "utf-8")
    edited, before = dependencies.fingerprints(native), saved_with_this_code(tmp_path / "before")
    monkeypatch.setattr(dependencies, "fingerprints", lambda _: edited)
    assert tables_of_other_code(before, saved_with_this_code(tmp_path / "after")) == differing


def test_the_benchmark_reverses_its_stages_in_alternate_rounds(ids_file, monkeypatch):
    from workbench.study import replay

    order, once = [], replay.replay_once
    monkeypatch.setattr(replay, "replay_once", lambda s, *rest: order.append(s) or once(s, *rest))
    runs = wb.benchmark(ids_file, sizes_mb=[0], stages=["precheck", "tuned"], repeats=2)
    assert order == ["precheck", "tuned", "tuned", "precheck"]
    assert runs["stage"].to_list() == ["precheck", "tuned"] * 2
