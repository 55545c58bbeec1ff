import json
import re
import tomllib

import pytest

import workbench as wb
from tests.support import ROOT
from workbench.core.errors import InputError, WorkbenchWarning
from workbench.models.curve import VerifyCurve

CURVES = tomllib.loads((ROOT / "data/published/curves.toml").read_text())


@pytest.mark.parametrize("name", CURVES)
def test_each_rises_and_says_whose_it_is(name):
    curve = VerifyCurve.of(name)
    assert curve.provenance.kind == "published"
    assert re.match(r".+20\d\d.*: .+ on .*(Apple|unknown)", curve.provenance.detail)
    assert CURVES[name]["url"].startswith("https://")
    assert min(curve.pass_ms[0]) == curve.pass_ms[0][0] < curve.pass_ms[0][-1]


def test_gaps_are_interpolated_and_speeds_become_passes():
    sparse, speeds = VerifyCurve.of(" M2-Ultra-7B"), VerifyCurve.of("m1-pro-13b")
    assert sparse.pass_ms[0][:4] == pytest.approx([12.8, 15.1, 16.7, 18.3])
    assert "interpolated" in sparse.provenance.detail
    assert "interpolated" not in speeds.provenance.detail
    assert speeds.pass_ms[0][3] == pytest.approx(4000 / 25.55)
    assert "published" in wb.plot.verify_curve(sparse.frame()).layout.title.subtitle.text


def test_the_advisor_takes_a_name():
    gentle, steep = (
        wb.advise("recorded", curve=name, drafters=["ngram-simple"]).ranking["predicted_speedup"]
        for name in ("m2-ultra-7b", "m1-pro-13b")
    )
    assert gentle.max() > 1.5 > steep.max()


def test_mistakes_are_named():
    with pytest.raises(InputError, match="Choose from m2-ultra-7b"):
        VerifyCurve.of("m2-ultra")
    with pytest.raises(InputError, match="costs per token"):
        VerifyCurve.of([1, 0.6, 0.47, 0.4])
    assert VerifyCurve.of("10, 9.8,12").pass_ms == ((10, 9.8, 12),)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "given",
    [
        "1:10,2:12,4:16",
        " 4: 16, 1:10 ,2:12",
        "[10, 12, 14, 16]",
        "10 12 14 16",
        "10ms; 12ms; 14ms; 16ms",
        "1:100,4:250 t/s",
        {1: 10, 4: 16},
        (10, 12, 14, 16),
    ],
    ids=str,
)
def test_a_curve_reads_the_same_however_it_is_typed(given):
    curve = VerifyCurve.of(given)
    assert curve.pass_ms[0] == pytest.approx([10, 12, 14, 16])
    assert curve.provenance.kind == "typed in"
    assert VerifyCurve.from_json(curve.to_json()) == curve


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ("2:10,4:12", "starts with a pass of 1"),
        ("1:10,999999999:12", "at most"),
        ("1:10,1:11,2:12", "each size once"),
        ("1:10,12", "names each size"),
        ("10,nan", "above 0"),
        ("10", "at least two"),
        ("10ms,100 t/s", "one unit"),
        ("bench.json", "no verify curve or file"),
        (7, "at least two"),
    ],
)
def test_a_mistyped_curve_is_refused_with_its_cause(given, cause):
    with pytest.raises(InputError, match=cause):
        VerifyCurve.of(given)


@pytest.mark.parametrize("name", CURVES)
def test_published_speeds_are_questioned_and_their_costs_are_not(name, recwarn):
    costs = VerifyCurve.of(name).pass_ms[0]
    VerifyCurve.of(costs)
    assert not recwarn.list
    if speeds := CURVES[name].get("tokens_per_s"):
        with pytest.warns(WorkbenchWarning, match="tokens per second"):
            VerifyCurve.of(speeds)


def test_llama_bench_gives_a_curve_with_its_caveat(tmp_path):
    def save(*tests):
        rows = [dict(zip(("n_prompt", "n_gen", "avg_ts"), test, strict=True)) for test in tests]
        (tmp_path / "bench.json").write_text(json.dumps(rows, indent=1), "utf-8-sig")
        return tmp_path / "bench.json"

    curve = VerifyCurve.of(save((1, 0, 100), (4, 0, 250), (512, 0, 900), (0, 128, 99)))
    assert curve.pass_ms[0] == pytest.approx([10, 12, 14, 16])
    assert curve.provenance.kind == "estimated" and "logits for one token" in str(curve.provenance)
    with pytest.raises(InputError, match="-p 1,2,3"):
        VerifyCurve.of(save((512, 0, 900), (0, 128, 99)))
    with pytest.raises(InputError, match="mixes models"):
        VerifyCurve.of(save((1, 0, 100), (2, 0, 150), (1, 0, 50)))
