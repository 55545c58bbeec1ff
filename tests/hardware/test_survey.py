import json
import re
import shlex
import shutil
import sys
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

import workbench as wb
from tests.models import tiny
from tests.support import run_cli
from workbench.core.display import Shown
from workbench.core.errors import InputError, WorkbenchWarning
from workbench.core.host import conditions
from workbench.core.host.fresh import in_fresh_process
from workbench.core.progress import reporting_to
from workbench.core.store import cache_dir
from workbench.hardware import bandwidth, loading
from workbench.hardware import survey as survey_module
from workbench.hardware.survey import PARTS
from workbench.hardware.sweeps import best_setting
from workbench.models import llama, stepwise
from workbench.models.llama import device
from workbench.models.llama.session import LlamaSession


@pytest.fixture(scope="module", autouse=True)
def small_and_calm():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WORKBENCH_QUICK", "1")
        patch.setenv("OMP_NUM_THREADS", "1")
        patch.setattr(conditions, "cautions", lambda **_: [])
        patch.setattr(bandwidth, "_LEAST_BYTES", 10**7)
        patch.setattr(bandwidth, "_CACHE_MULTIPLE", 0)
        yield


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    pytest.importorskip("llama_cpp")
    return wb.model(tiny.tiny_llama(tmp_path_factory.mktemp("survey") / "my model.gguf"))


@pytest.fixture(scope="module")
def ids():
    return np.random.default_rng(0).integers(500, size=50_000)


@pytest.fixture(scope="module")
def survey(model, ids):
    return wb.survey_machine(model, corpus=ids)


def test_every_part_is_measured_or_says_why(survey, in_memory):
    verdicts = survey.table("verdicts")
    assert verdicts["part"].to_list() == list(PARTS)
    missing = verdicts.filter(~pl.col("measured"))
    lacking = {
        "gpu_layers": not device.gpu(),
        "start": in_memory(cache_dir()),
        "build": not shutil.which("llama-bench"),
    }
    assert missing["part"].to_list() == [part for part, so in lacking.items() if so]
    assert all(verdict.startswith("Not measured: The") for verdict in missing["verdict"])


def test_sweeps_have_spread_and_go_past_the_cores(survey):
    sweeps = survey.table("sweeps")
    timed = sweeps.filter(pl.col("sweep") != "shared_pages")
    assert set(timed.group_by("sweep", "setting", "phase").len()["len"]) == {2}
    assert (timed["ms"] > 0).all() and set(sweeps["source"]) == {"measured"}
    assert sweeps.filter(sweep="shared_pages")["engine"].str.starts_with("llama-cpp-python").all()
    assert sweeps.filter(sweep="threads")["value"].max() > survey_module.fast_cores()
    read = dict(sweeps.filter(sweep="quantisation").select("setting", "megabytes").rows())
    assert read["F16"] > read["Q8_0"] > read["Q4_K_M"]


def test_it_leaves_no_file_behind(survey):
    assert not list(cache_dir().glob(".workbench-partial-*"))


def test_saved_tables_draw_every_figure(survey, tmp_path):
    wb.save_results(tmp_path / "results", survey.tables(), model=survey.model)
    saved = wb.load_results(tmp_path / "results")
    names = ["bandwidth", "roofline", "projections", "startup", "fits"]
    figures = [getattr(wb.plot, name)(saved[name]) for name in names]
    figures += [wb.plot.sweep(saved["sweeps"], name) for name in set(saved["sweeps"]["sweep"])]
    assert all(figure.data and all(len(trace.y) for trace in figure.data) for figure in figures)
    assert {*saved["fits"]["tier"]} == {
        *(f"{n} GB" for n in (8, 16, 24, 32, 48, 64)),
        "this machine",
    }


def test_projections_feed_amdahl(survey, ids):
    runs = wb.replay(ids[:600], ctx=256, repeats=1)
    shares = wb.amdahl(runs, survey.table("projections").filter(model="7B Q4_K_M"))
    assert set(shares["generation_source"]) == {"estimated"}


def test_the_command_names_the_model_for_a_shell(survey, model):
    words = shlex.split(survey.server_command)
    assert words[:3] == ["llama-server", "-m", str(model.path)]
    assert words[-4:] == ["-c", "4096", "-np", "1"]


def test_the_gpu_sweep_runs_where_there_is_one(model, monkeypatch):
    # Without a GPU, llama.cpp accepts the setting and keeps the layers on the CPU.
    monkeypatch.setattr(device, "gpu", lambda: device.Gpu("Metal", 2**34))
    survey = wb.survey_machine(model, parts=["gpu_layers"])
    assert sorted(set(survey.table("sweeps")["value"])) == [0, 1, 2, 3]
    # If every layer is best, or no number clearly is, the server is left to fit them by itself.
    best = best_setting(survey.table("sweeps"), "generation")
    assert survey.server_flags.startswith("-np 1" if best in ("3", None) else f"-ngl {best} ")
    devices = dict(survey.table("sweeps").select("value", "device").rows())
    assert devices == {0: "CPU", 1: "Metal + CPU", 2: "Metal + CPU", 3: "Metal"}


def test_every_timing_and_its_verdict_say_what_ran_it(survey):
    for name in ("bandwidth", "roofline", "sweeps", "startup"):
        assert survey.table(name).select("device", "engine").null_count().row(0) == (0, 0)
    assert survey.verdict("threads").endswith(f"Measured on CPU with {device.engine()}.")


@pytest.mark.parametrize(("cpu_only", "name"), [(False, "Metal"), (True, "CPU")])
def test_each_batch_size_is_warmed_on_a_gpu(model, monkeypatch, cpu_only, name):
    monkeypatch.setattr(device, "gpu", lambda: device.Gpu("Metal", 2**34))
    compiled, clock, forward = set(), [0.0], LlamaSession._forward

    def compiling(session, count, outputs):
        clock[0] += 10 if session.on_gpu and count not in compiled else 0.001
        compiled.add(count)
        return forward(session, count, outputs)

    monkeypatch.setattr(LlamaSession, "_forward", compiling)
    monkeypatch.setattr(stepwise, "time", SimpleNamespace(perf_counter=lambda: clock[0]))
    survey = wb.survey_machine(model, parts=["batch"], cpu_only=cpu_only)
    assert survey.table("sweeps")["ms"].max() < 2 and {1, 4, 16} <= compiled
    assert f"on {name} with llama-cpp-python" in survey.verdict("batch")
    assert f"on {name} with" in wb.plot.sweep(survey.table("sweeps"), "batch").to_json()


def test_the_projection_takes_the_gpus_bandwidth(model, monkeypatch):
    # The probe really runs, on ggml's CPU device (kind 0) under Metal's name.
    monkeypatch.setattr(device, "gpu", lambda: device.Gpu("Metal", 2**34, kind=0))
    survey = wb.survey_machine(parts=["bandwidth"])
    best = survey.table("bandwidth").filter(device="Metal")["gb_s"].max()
    assert set(survey.table("projections").select("bandwidth_gb_s", "device").rows()) == {
        (best, "Metal")
    }
    assert "tokens a second on Metal" in survey.verdict("bandwidth")
    assert "Metal" in wb.plot.bandwidth(survey.table("bandwidth")).data[-1].name


def test_a_gpu_that_cannot_be_probed_leaves_the_cpus_bandwidth(model, monkeypatch):
    monkeypatch.setattr(device, "gpu", lambda: device.Gpu("Metal", 2**34, kind=4))
    with pytest.warns(WorkbenchWarning, match="Only the CPU's bandwidth"):
        assert set(wb.project_generation()["device"]) == {"CPU"}


def test_the_engines_log_accounts_for_weights_that_are_read_in(model):
    log = in_fresh_process("Loading", loading.loading_log, model.path, False)
    assert 0.5 < loading.unmapped_megabytes(log) * 1e6 / model.size_bytes < 2


def test_a_recurrent_model_can_be_swept(tmp_path, model):
    parts = ["depth", "concurrency"]
    survey = wb.survey_machine(tiny.tiny_mamba(tmp_path / "mamba.gguf"), parts=parts)
    assert set(survey.table("sweeps")["sweep"]) == set(parts)
    assert "KV cache holds 0 MB" in survey.verdict("depth")


def test_an_interrupt_keeps_what_has_finished(model):
    def stop_in_depth(label, *_):
        if label == "Sweeping depth":
            raise KeyboardInterrupt

    with reporting_to(stop_in_depth), pytest.warns(WorkbenchWarning, match="Interrupted"):
        survey = wb.survey_machine(model, parts=["bandwidth", "depth", "batch"])
    assert survey.interrupted and set(survey.tables()) == {"bandwidth", "projections", "verdicts"}
    with pytest.raises(InputError, match=r"no rows.*verdicts say why"):
        wb.plot.sweep(survey.table("sweeps"), "depth")
    survey.measure("depth")
    assert "tokens deep" in survey.verdict("depth") and "not been run" in survey.verdict("batch")


def test_without_the_extra_the_rest_still_runs(ids, monkeypatch):
    monkeypatch.setitem(sys.modules, "llama_cpp", None)
    monkeypatch.setattr(llama, "library", llama.library.__wrapped__)
    monkeypatch.setattr(conditions, "cautions", lambda **_: ["It is on battery."])
    with pytest.warns(WorkbenchWarning, match="battery"):
        survey = wb.survey_machine(parts=["threads", "startup"], corpus=ids)
    assert "needs llama-cpp-python" in survey.verdict("threads") and survey.server_flags is None
    assert "estimated speed of a 7B" in survey.verdict("startup")
    assert survey.cautions == ["It is on battery."]


def test_a_llama_bench_that_fails_is_reported(model, tmp_path, monkeypatch):
    (tmp_path / "llama-bench").write_text("#!/bin/sh\necho 'unknown architecture' >&2\nexit 1\n")
    (tmp_path / "llama-bench").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    verdict = wb.survey_machine(model, parts=["build"]).verdict("build")
    assert verdict == "Not measured: llama-bench failed: unknown architecture (exit 1)."


def test_the_command_prints_one_json_value(model):
    run = run_cli("machine", "--json", "--model", model.path, "--parts", "bandwidth, depth")
    result = json.loads(run.stdout)
    assert result["machine"] == wb.machine() and result["bandwidth_gb_s"] > 0
    assert {row["sweep"] for row in result["sweeps"]} == {"depth"}


def test_a_bad_corpus_is_refused_before_any_measuring(tmp_path, monkeypatch):
    monkeypatch.setitem(PARTS, "bandwidth", lambda _: pytest.fail("measured"))
    with pytest.raises(InputError, match="absent"):
        wb.survey_machine(corpus=tmp_path / "absent.npy")


def test_a_mistake_exits_with_2():
    run = run_cli("machine", "--parts", "thread")
    assert (run.returncode, run.stdout) == (2, "") and "choose from bandwidth" in run.stderr


def test_the_figure_shows_the_bandwidth_that_the_verdict_gives(survey):
    stated = re.search(r"[\d.,]+ GB/s", survey.verdict("bandwidth"))[0]
    assert any(stated in trace.name for trace in wb.plot.bandwidth(survey.table("bandwidth")).data)


def test_a_small_text_is_not_extended_to_a_large_cache(survey):
    own_mb = survey.table("cache_memory")["corpus_mb"].max()
    assert own_mb < 1 and {*survey.table("fits")["corpus_mb"]} == {own_mb}
    assert "cannot tell" in survey.verdict("fits") and "541" not in survey.verdict("fits")
    controls, _, view, words = wb.widgets.what_fits(survey).children[-4:]
    assert controls.children[1].max == own_mb and "cannot tell" in words.value
    assert f"of {own_mb:.3g} MB of text" in view.figure.layout.title.subtitle.text


def test_what_is_shown_follows_a_new_measurement(model, ids, monkeypatch):
    survey = wb.survey_machine(model, corpus=ids, parts=["roofline"])
    updates = []
    handle = SimpleNamespace(update=updates.append)
    monkeypatch.setattr("workbench.widgets.survey_view.display", lambda *_, **__: handle)
    Shown.view(survey)._ipython_display_()
    fits, roofline = wb.widgets.what_fits(survey), survey.finding("roofline")
    assert "Not measured" in fits.children[-1].value
    survey.measure("bandwidth", "threads", "fits")
    assert survey.finding("roofline") is not roofline
    assert survey.server_flags in updates[-1]
    assert "Usable, GB" in fits.children[-1].value
    ctx, _, format = fits.children[0].children
    ctx.value, format.value = 16384, "native"
    subtitle = fits.children[2].figure.layout.title.subtitle.text
    assert "a native cache" in subtitle and "up to 16,384" in subtitle
    part = wb.widgets.machine_part(survey, "bandwidth")
    _, figures, button = part.children
    before = figures.children[0].spec
    button.start()
    button.wait(60)
    assert len(figures.children) == 2 and figures.children[0].spec != before
    assert all(model.name in survey.verdict(part) for part in ("roofline", "threads"))
