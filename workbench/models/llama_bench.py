"""Reads what llama.cpp's own benchmark, `llama-bench -o json`, prints."""

import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from workbench.core.errors import InputError
from workbench.models.session import CPU, device_name
from workbench.text import files, rows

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
    def hardware(self) -> str:
        """The processor and any GPU of the machine that ran it. Empty if it does not say."""
        names = [str(self.record[key]) for key in ("cpu_info", "gpu_info") if self.record.get(key)]
        return " with ".join(dict.fromkeys(names))  # A Mac gives its chip's name for both.

    @property
    def device(self) -> str:
        """`backends` lists what the build has, whether or not it was used."""
        if self.record.get("n_gpu_layers") == 0 or self.record.get("devices") == "none":
            return CPU
        backends = re.findall(r"\w+", str(self.record.get("backends", "")))
        gpus = [device_name(name) for name in backends if name not in _NO_GPU]
        if gpus and self.record.get("gpu_info") != "":
            return gpus[0]
        return "GPU" if self.record.get("gpu_info") else CPU


def read(path: Path, remedy: str = _REMEDY) -> list[LlamaBenchTest]:
    """`remedy` ends the message if the file is anything else."""
    if path.is_file() and path.stat().st_size > _MOST_BYTES:
        raise InputError(f"{path} is over {_MOST_BYTES // 10**6} MB, too large. {remedy}")
    return parse(files.read_text(path), str(path), remedy)


def parse(text: str, origin: str, remedy: str = _REMEDY) -> list[LlamaBenchTest]:
    """Takes JSON or JSON Lines, several runs joined, and log lines between them."""
    try:
        records = rows.undamaged(rows.json_rows(origin, [text], among_logs=True))
        tests = [_test(record) for _, record in records]
    except (InputError, ValueError, KeyError, TypeError, AttributeError, OverflowError) as error:
        cause = f"a test has no {error}" if isinstance(error, KeyError) else error
        raise InputError(f"{origin} is not llama-bench's JSON: {cause}. {remedy}") from None
    if not tests:
        raise InputError(f"{origin} holds no llama-bench results. {remedy}")
    return tests


def _test(record: dict[str, Any]) -> LlamaBenchTest:
    speeds = [float(speed) for speed in record.get("samples_ts") or [record["avg_ts"]]]
    counts = [int(record["n_prompt"]), int(record["n_gen"]), int(record.get("n_depth", 0))]
    if not all(0 < speed < math.inf for speed in speeds) or not all(0 <= n < 2**31 for n in counts):
        raise ValueError("a speed or a number of tokens is out of range")
    return LlamaBenchTest(record, counts[0], counts[1], counts[2], speeds)
