"""Reads what llama.cpp's own benchmark, `llama-bench -o json`, prints."""

import math
import re
from dataclasses import dataclass
from pathlib import PureWindowsPath
from typing import Any

import polars as pl

from workbench.core import store
from workbench.core.errors import InputError
from workbench.models.discovery import name_of
from workbench.models.engine import CPU
from workbench.models.generation import GENERATION_SCHEMA
from workbench.models.llama import device
from workbench.text import decoding, tables

_REMEDY = "Make it with `llama-bench -m MODEL -o json > FILE`."
_MOST_BYTES = 50_000_000
_NO_GPU = ("CPU", "BLAS", "RPC", "ZenDNN")


@dataclass(frozen=True)
class LlamaBenchTest:
    record: dict[str, Any]
    prompt: int
    generated: int
    depth: int
    tokens_per_s: list[float]

    @property
    def build(self) -> str:
        # A build made outside its repository counts itself as number 0 or 1.
        number = str(self.record.get("build_number"))
        known = number.isdecimal() and int(number) > 1
        name = f"b{number}" if known else self.record.get("build_commit", "")
        return f"llama-bench {name}".strip()

    @property
    def device(self) -> str:
        """`backends` lists what the build has, whether or not it was used."""
        if self.record.get("n_gpu_layers") == 0 or self.record.get("devices") == "none":
            return CPU
        backends = re.findall(r"\w+", str(self.record.get("backends", "")))
        gpus = [device.name_of(name) for name in backends if name not in _NO_GPU]
        if gpus and self.record.get("gpu_info") != "":
            return gpus[0]
        return "GPU" if self.record.get("gpu_info") else CPU


def parse(text: str, origin: str) -> list[LlamaBenchTest]:
    """Takes JSON or JSON Lines, several runs joined, and log lines between them."""
    try:
        tests = [_test(record) for _, record in tables.json_rows(origin, [text], among_logs=True)]
    except (InputError, ValueError, KeyError, TypeError, AttributeError, OverflowError) as error:
        cause = f"a test has no {error}" if isinstance(error, KeyError) else error
        raise InputError(f"{origin} is not llama-bench's JSON: {cause}. {_REMEDY}") from None
    if not tests:
        raise InputError(f"{origin} holds no llama-bench results. {_REMEDY}")
    return tests


def _test(record: dict[str, Any]) -> LlamaBenchTest:
    speeds = [float(speed) for speed in record.get("samples_ts") or [record["avg_ts"]]]
    counts = [int(record["n_prompt"]), int(record["n_gen"]), int(record.get("n_depth", 0))]
    if not all(0 < speed < math.inf for speed in speeds) or not all(0 <= n < 2**31 for n in counts):
        raise ValueError("a speed or a number of tokens is out of range")
    return LlamaBenchTest(record, counts[0], counts[1], counts[2], speeds)


def import_llama_bench(path: store.PathLike) -> pl.DataFrame:
    """The generation tests in a file from `llama-bench -o json`, shaped like `time_generation`'s.

    Tests of one model that differ in a setting carry it in `model`. `source` names the build and
    the hardware, which need not be this machine's.
    """
    file = store.user_path(path)
    if file.is_file() and file.stat().st_size > _MOST_BYTES:
        raise InputError(f"{file} is over {_MOST_BYTES // 10**6} MB, too large. {_REMEDY}")
    tests = parse(decoding.read_text(file), str(file))
    tests = [test for test in tests if test.generated and not test.prompt]
    if not tests:
        raise InputError(f"{file} holds no test of generation alone; run llama-bench with -n 128.")
    rows: list[dict[str, Any]] = []
    repeats: dict[str, int] = {}
    for test in tests:
        name = _name(test, [other for other in tests if _model(other) == _model(test)])
        hardware = map(str, filter(None, map(test.record.get, ("cpu_info", "gpu_info"))))
        source = f"imported ({', '.join([test.build, *hardware])})"
        for speed in test.tokens_per_s:
            repeat = repeats[name] = repeats.get(name, -1) + 1
            rows.append(
                {"model": name, "repeat": repeat, "depth": test.depth, "tokens": test.generated}
                | {"ms_per_token": 1000 / speed, "tokens_per_s": speed, "source": source}
                | {"device": test.device, "engine": test.build}
            )
    return pl.DataFrame(rows, schema=GENERATION_SCHEMA)


def _model(test: LlamaBenchTest) -> str:
    # This kind of path splits at either slash.
    file = PureWindowsPath(str(test.record.get("model_filename", ""))).name
    if file.lower().endswith(".gguf"):
        return name_of(store.user_path(file))
    return str(test.record.get("model_type", "unknown"))


def _name(test: LlamaBenchTest, same_model: list[LlamaBenchTest]) -> str:
    outcomes = ("avg_", "stddev_", "samples_", "test_time", "model_filename")
    differences = [
        f"{key.removeprefix('n_')} {value}"
        for key, value in test.record.items()
        if not key.startswith(outcomes) and any(t.record.get(key) != value for t in same_model)
    ]
    return _model(test) + (f" ({', '.join(differences)})" if differences else "")
