"""A quantity has one value wherever it is shown."""

import pytest

import workbench as wb
from workbench.core import paths
from workbench.core.formats import number


def test_a_speed_up_is_the_same_in_figure_ledger_and_readme():
    results = wb.load_results()
    ledger = dict(wb.claims(results)["id", "measured"].rows())
    figure = wb.plot.waterfall(results["stages"])
    readme = (paths.DATA.parent / "README.md").read_text("utf-8")

    steps = {trace.name: trace.x for trace in figure.data if trace.name}
    for stage in ("nocopy", "outermap", "innervector", "constmap", "precheck"):
        assert steps[stage][1] / steps[stage][0] == pytest.approx(ledger[stage])
    for stage, claim in [("constmap", "four-stages"), ("precheck", "five-stages")]:
        shown = f"{number(ledger[claim])}×"
        assert f"{stage} {shown}" in figure.layout.meta["alt"]
        assert any(
            line.startswith(f"| `{stage}`") and shown in line for line in readme.splitlines()
        )
