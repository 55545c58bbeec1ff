"""Every timing names its device and engine, and a curve is warm and kept apart by them."""

import json
import types
from dataclasses import replace

import polars as pl
import pytest

import workbench as wb
from tests.speculation.fakes import GENTLE, RELEASED_CURVE, FakeSession, transcript, wandering
from tests.support import ROOT
from workbench.core.progress import reporting_to
from workbench.core.provenance import MEASURED_DRAFTING, ORIGIN, ran_on
from workbench.core.statistics import medians
from workbench.models import measure_curve, stepwise
from workbench.models.curve import VerifyCurve
from workbench.models.llama import device
from workbench.plot import catalogue, speculation_figures

pytestmark = pytest.mark.filterwarnings("ignore::workbench.core.errors.WorkbenchWarning")
ANSWER = transcript([5, 6] * 4, [5, 6] * 6)


class Metal(FakeSession):
    """On its own clock, a pass takes 10 ms, and a second more if its kernel is not yet compiled."""

    vocab_size, now = 13, 0.0

    def __init__(self):
        super().__init__(wandering)
        self.kernels = set()

    def decode(self, tokens, **options):
        kernel = sum(len(tokens) > edge for edge in (1, 8, 16))
        Metal.now += 0.01 + (kernel not in self.kernels)
        self.kernels.add(kernel)
        return super().decode(list(tokens), **options)


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setattr(stepwise, "time", types.SimpleNamespace(perf_counter=lambda: Metal.now))


def test_no_timed_pass_pays_for_compiling_a_kernel(clock):
    labels = []
    with reporting_to(lambda label, *_: labels.append(label)):
        curve = measure_curve.measure_curve(Metal(), [0], 20, 1)
    assert curve.pass_ms[0] == pytest.approx([10] * 20)
    assert curve.spread == pytest.approx(0, abs=1e-6)
    assert labels.count("Warming up each batch size") >= 20
    assert curve.frame().select(ORIGIN).unique().rows() == [("Metal", "fake engine 1")]
    assert "on Metal with fake engine 1" in str(
        speculation_figures.verify_curve(curve.frame()).layout.title
    )
    assert VerifyCurve.from_json(curve.to_json()) == curve


def test_a_released_curve_opens_and_claims_no_device():
    curve = VerifyCurve.from_json(RELEASED_CURVE.read_text())
    advice = wb.advise(ANSWER, curve=curve, drafters=["suffix"])
    assert advice.ranking.select(ORIGIN).unique().rows() == [(None, None)]
    assert "The curve is the one that was given." in repr(advice)


def test_advice_from_a_published_curve_names_its_machine():
    assert "M2 Ultra" in repr(wb.advise(ANSWER, curve="m2-ultra-7b", drafters=["suffix"]))


def test_an_engine_is_named_once_for_all_its_devices():
    rows = pl.DataFrame({"device": ["CPU", "Metal", None, "CPU"], "engine": ["a", "a", None, "b"]})
    assert ran_on(rows) == "on CPU, Metal with a and on CPU with b"


def test_real_timings_name_the_device_and_engine(engine, tiny):
    options = {"model": tiny(), "gpu_layers": 0, "engine": "llama-cpp"}
    real = options | {"drafters": ["suffix"], "workloads": ANSWER, "repeats": 1}
    advice, comparison = wb.advise(verify=True, **real), wb.compare_drafters(**real)
    made = wb.generate("a b", chat=False, drafter="suffix", max_tokens=4, **options)
    frames = [
        wb.time_generation(repeats=1, tokens=2, depth=2, **options),
        *(advice.ranking, advice.overall, advice.runs, advice.curve.frame()),
        *(comparison.runs, comparison.summary()),
    ]
    rows = json.loads(json.dumps([made.to_dict(), *advice.to_rows()]))
    rows += [row for frame in frames for row in frame.to_dicts()]
    assert {(row["device"], row["engine"]) for row in rows} == {("CPU", device.engine())}
    figures = [
        speculation_figures.comparison(comparison.runs),
        speculation_figures.predictions(advice.ranking),
    ]
    figures.append(speculation_figures.ranking(advice.ranking))
    for shown in (advice, comparison, made, *(f.layout.title.subtitle.text for f in figures)):
        assert f"on CPU with {device.engine()}" in repr(shown).replace("<br>", " ")
    mixed = wb.advise(verify=True, curve=GENTLE, **real)
    assert "the one that was given. The real runs were on CPU" in repr(mixed)


def test_drafting_says_where_it_ran_and_pools_with_released_results(tmp_path):
    ids = wb.corpus([token % 50 for token in range(900)])
    runs = wb.benchmark(ids, text=ids, sizes_mb=[0], ctx=256, repeats=2)
    assert ran_on(runs) == ran_on(medians(runs)) == "on CPU with the workbench's C library"
    new = wb.save_results(tmp_path / "new", {"stages": runs}, corpus=ids)
    pooled = wb.load_results(ROOT / "tests/released/results/smallest_v1", new)
    assert set(pooled["stages"]["device"]) == {None, "CPU"}
    assert pooled.differences().filter(pl.col("input").is_in(ORIGIN)).is_empty()
    old, ours = (catalogue.credit(run, ["stages"]) for run in pooled.runs)
    assert ran_on(runs) in ours and ran_on(runs) not in old
    assert ran_on(runs) in catalogue.exhibits(pooled, names=["machines"])[0].caption

    other = replace(MEASURED_DRAFTING, engine="another").stamp(runs)
    wb.save_results(tmp_path / "other", {"stages": other}, corpus=ids)
    assert set(wb.load_results(tmp_path).differences()["input"]) == {"engine"}
