import json
import re

import pytest

import workbench as wb
from workbench import published
from workbench.core.errors import InputError
from workbench.core.provenance import MEASURED
from workbench.models.curve import VerifyCurve

CURVES = published.curves()


@pytest.mark.parametrize("name", CURVES)
def test_each_rises_and_says_whose_it_is(name):
    curve = VerifyCurve.of(name)
    assert curve.provenance.kind == "published"
    assert re.match(r".+20\d\d.*: .+ on .*(Apple|unknown)", curve.provenance.detail)
    assert CURVES[name].url.startswith("https://")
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
    with pytest.raises(InputError, match=r"Choose from .*m2-ultra-7b"):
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
        "1:100, 4:250 tokens per second",
        "10,0; 12,0; 14,0; 16,0",
        "1:10,0 4:16,0",
        '{"1": 10, "4": 16}',
        "10\n12\n14\n16\n",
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
def test_no_published_curve_is_misread_without_its_unit(name):
    passes = dict(zip(CURVES[name].tokens, CURVES[name].pass_ms[0], strict=True))
    speeds = ",".join(f"{size}:{1000 * size / ms}" for size, ms in passes.items())
    assert VerifyCurve.of(f"{speeds} t/s").pass_ms[0] == pytest.approx(
        VerifyCurve.of(name).pass_ms[0]
    )
    with pytest.raises(InputError, match="End it with its unit"):
        VerifyCurve.of(speeds)


@pytest.mark.parametrize("given", ["1:78,2:150,4:290,8:540", "78,150", [140, 206, 243, 269]])
def test_what_could_be_speeds_needs_its_unit(given):
    with pytest.raises(InputError, match=r'"1:\d+,2:.* ms" or "1:.* t/s"'):
        VerifyCurve.of(given)


def test_commas_inside_numbers():
    speeds = [412, 790, 1120, 1420]
    expected = [1000 * size / speed for size, speed in enumerate(speeds, 1)]
    assert VerifyCurve.of("412, 790, 1,120, 1,420 t/s").pass_ms[0] == pytest.approx(expected)
    assert VerifyCurve.of("8,9; 9,5; 10,4").pass_ms == ((8.9, 9.5, 10.4),)
    assert VerifyCurve.of("1:78,2:150 ms").pass_ms == ((78, 150),)
    for unclear in ("412,790,1,120,1,420 t/s", "8,9,9,5,10,4", "8,9 9,8", "1,120; 1,420 t/s"):
        with pytest.raises(InputError, match="Put commas only between"):
            VerifyCurve.of(unclear)


MS = {1: 20, 2: 22, 4: 26, 8: 32}


def bench_row(size, ms, **more):
    test = {"n_prompt": size, "n_gen": 0, "n_depth": 512}
    return {"model_type": "a, b", **test, "avg_ts": 1000 * size / ms} | more


def table(headings, rows):
    lines = [headings, ["---:"] * len(headings), *rows]
    return "\n".join(f"| {' | '.join(map(str, cells))} |" for cells in lines)


ROWS = [bench_row(*pair) for pair in MS.items()]
SPEEDS = {size: 1000 * size / ms for size, ms in MS.items()}
MARKDOWN = table(
    ["model", "test", "t/s"], [["a", f"pp{n} @ d512", f"{ts} ± 0.1"] for n, ts in SPEEDS.items()]
)
CSV = "\n".join([",".join(ROWS[0]), *(",".join(f'"{v}"' for v in row.values()) for row in ROWS)])
OUTPUTS = {
    "json": json.dumps([*ROWS, bench_row(512, 999)], indent=1),
    "tg for 1": json.dumps([*ROWS[1:], bench_row(0, 1, n_gen=128, avg_ts=50)]),
    "markdown": f"$ llama-bench -p 1,2,4,8\nggml_metal_init: 1 device\n{MARKDOWN}\n\nbuild: a (1)",
    "quoted": MARKDOWN.replace("\n", "\r\n> "),
    "from a page": MARKDOWN.replace("| a", "a").replace("| m", "m").replace(" |", "\t"),
    "csv": CSV,
    "from a spreadsheet": CSV.upper().replace('","', '";"').replace(",", ";").replace(".", ","),
    "-ub": table(["n_ubatch", "test", "t/s"], [[n, "pp256", ts] for n, ts in SPEEDS.items()]),
    "batched": table(
        ["PP", "TG", "B", "S_PP t/s", "S_TG t/s", "S t/s"],
        [[512, 32, n, 900, ts, 1] for n, ts in SPEEDS.items()],
    ),
    "batched jsonl": "\n".join(
        json.dumps({"pp": 512, "tg": 32, "pl": n, "speed_pp": 900, "speed_tg": ts})
        for n, ts in SPEEDS.items()
    ),
}


@pytest.mark.parametrize("form", OUTPUTS)
def test_a_benchmark_reads_the_same_saved_or_pasted(form, tmp_path):
    (tmp_path / "out.txt").write_text(OUTPUTS[form], "utf-16")
    for given in (tmp_path / "out.txt", OUTPUTS[form]):
        curve = VerifyCurve.of(given)
        assert curve.pass_ms[0] == pytest.approx([20, 22, 24, 26, 27.5, 29, 30.5, 32])
        assert curve.provenance.kind == "estimated" and "bench" in str(curve.provenance)
    expected = {"json": 512 / 0.999, "batched": 900, "batched jsonl": 900}.get(form)
    assert curve.prompt_tokens_per_s == pytest.approx(expected)


def test_two_depths_are_kept_and_lead_further():
    deep = [bench_row(size, 1.5 * ms, n_depth=16384) for size, ms in MS.items()]
    curve = VerifyCurve.of(json.dumps(deep + ROWS))
    assert curve.depths == (512, 16384) and curve.pass_ms[1][3] == pytest.approx(39)
    further = curve.reaching(2 * 16384 - 512)
    assert further.pass_ms[2][3] == pytest.approx(52, rel=0.01)
    assert "estimated past a depth of 16,384" in str(further.provenance)
    assert curve.reaching(9000) == curve


@pytest.mark.parametrize(
    ("output", "cause"),
    [
        (json.dumps([bench_row(512, 500), bench_row(0, 1, n_gen=128, avg_ts=9)]), "-p 1,2,3"),
        (json.dumps([*ROWS, bench_row(1, 40)]), "mixes models"),
        (json.dumps([ROWS[0], bench_row(2, 40, model_type="c")]), "mixes models"),
        (json.dumps(ROWS[1:]), "starts with a pass of 1"),
        (json.dumps(ROWS)[:-20], "whole output"),
        (CSV.replace("a, b", "a\nb", 1), "does not match its headings"),
        (MARKDOWN[:-17], "does not match its headings"),
        (MARKDOWN.split("\n", 2)[2], "under their headings"),
        ('{"curve": 3, "depths": [0]}', "damaged"),
    ],
    ids=range(9),
)
def test_a_benchmark_that_gives_no_curve_says_why(output, cause):
    with pytest.raises(InputError, match=cause):
        VerifyCurve.of(output)


def test_our_own_curve_is_read_and_not_taken_for_this_machines(tmp_path):
    ours = VerifyCurve((5,), ((1.0, 2.0),), replays=True, provenance=MEASURED)
    (tmp_path / "curve.json").write_text(ours.to_json())
    curve = VerifyCurve.of(tmp_path / "curve.json")
    assert (curve.pass_ms, curve.replays) == (ours.pass_ms, True)
    assert str(curve.provenance) == "measured on the machine that saved it"
