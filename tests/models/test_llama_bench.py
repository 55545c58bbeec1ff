import json
import subprocess

import pytest

import workbench as wb
from tests.models import tiny
from tests.support import program
from workbench.core.errors import InputError
from workbench.core.provenance import Provenance
from workbench.models import llama_bench
from workbench.models.generation import GENERATION_SCHEMA

GENERATION = {
    "build_commit": "abc1234",
    "build_number": 9222,
    "cpu_info": "Apple M4",
    "gpu_info": "",
    "model_filename": "/Users/someone/models/small.gguf",
    "model_type": "llama 1B Q4_K - Medium",
    "n_threads": 4,
    "n_prompt": 0,
    "n_gen": 128,
    "n_depth": 0,
    "avg_ts": 45.0,
    "samples_ts": [40.0, 50.0],
}
PROMPT = GENERATION | {"n_prompt": 512, "n_gen": 0, "samples_ts": [900.0]}
BOTH = GENERATION | {"n_prompt": 512, "samples_ts": [300.0]}
ARRAY = json.dumps([PROMPT, GENERATION, BOTH], indent=2)


def imported(tmp_path, text, encoding="utf-8"):
    (tmp_path / "bench.json").write_text(text, encoding)
    return wb.import_llama_bench(tmp_path / "bench.json")


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (ARRAY, "utf-8"),
        (ARRAY, "utf-16"),
        (f"{json.dumps(PROMPT)}\r\n{json.dumps(GENERATION)}\r\n", "utf-8-sig"),
        (f"ggml_metal_init: found device\n[info] loading\n{ARRAY}\nbuild: abc1234\n", "utf-8"),
    ],
    ids=["json", "utf-16", "json lines", "with logs"],
)
def test_only_generation_is_imported(tmp_path, text, encoding):
    frame = imported(tmp_path, text, encoding)
    origin = "measured", "imported from llama-bench", "Apple M4", "CPU", "llama-bench b9222"
    assert frame.schema == GENERATION_SCHEMA
    assert frame.rows() == [
        ("small", 0, 0, 128, 25.0, 40.0, None, *origin),
        ("small", 1, 0, 128, 20.0, 50.0, None, *origin),
    ]


def test_an_import_is_never_taken_for_this_machines(tmp_path):
    frame = imported(tmp_path, json.dumps(GENERATION | {"cpu_info": ""}))
    assert str(Provenance.of(frame)).startswith("measured on an unnamed machine")


def test_different_settings_are_kept_apart_and_reruns_are_pooled(tmp_path):
    runs = [GENERATION, GENERATION | {"n_threads": 8}, GENERATION | {"samples_ts": None}]
    frame = imported(tmp_path, "\n".join(json.dumps([run]) for run in runs))
    assert frame.select("model", "repeat", "tokens_per_s").rows()[2:] == [
        ("small (threads 8)", 0, 40.0),
        ("small (threads 8)", 1, 50.0),
        ("small (threads 4)", 2, 45.0),
    ]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", "no llama-bench results"),
        ("| model | t/s |\n| --- | --- |", "no llama-bench results"),
        (ARRAY[:-40], "not llama-bench's whole output"),
        ('{"name": "x"}', "has no 'avg_ts'"),
        (json.dumps([GENERATION | {"samples_ts": [0]}]), "out of range"),
        (json.dumps([GENERATION | {"samples_ts": [float("nan")]}]), "out of range"),
        (json.dumps([PROMPT, BOTH]), "no test of generation alone"),
    ],
)
def test_other_files_are_refused(tmp_path, text, complaint):
    with pytest.raises(InputError, match=complaint):
        imported(tmp_path, text)


def test_the_real_programs_output(tmp_path):
    model = tiny.tiny_llama(tmp_path / "tiny.gguf")
    command = [program("llama-bench"), "-m", model, *"-p 4 -n 2 -r 2 -t 1 -o json".split()]  # noqa: SIM905
    frame = imported(tmp_path, subprocess.check_output(command, text=True))
    assert frame.select("model", "tokens").rows() == [("tiny", 2)] * 2


@pytest.mark.parametrize(
    ("name", "flags", "depths"),
    [
        ("llama-bench", "-p 2,4 -n 2 -d 0,8 -r 1", (0, 8)),
        ("llama-bench", "-p 8 -n 0 -ub 1,2,4 -r 1 -o csv", (0,)),
        ("llama-batched-bench", "-c 256 -npp 8 -ntg 4 -npl 1,2,4", (8,)),
    ],
)
def test_the_real_programs_tables_give_every_size(tiny_models, name, flags, depths):
    command = [program(name), "-m", tiny_models["llama"].path, "-t", "1", *flags.split()]
    output = subprocess.check_output(command, text=True, stderr=subprocess.STDOUT)
    passes = llama_bench.passes_by_depth(llama_bench.parse(output, name), name)
    assert {depth: set(sizes) for depth, sizes in passes.items()} == {d: {1, 2, 4} for d in depths}
