"""Reads what llama-bench and llama-batched-bench print: Markdown, CSV, JSON or JSON Lines."""

import csv
import json
import math
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

from workbench.core.errors import InputError
from workbench.models.session import CPU, device_name
from workbench.text import files

Record = dict[str, Any]

_REMEDY = "Make it with `llama-bench -m MODEL -o json > FILE`."
_MOST_BYTES = 50_000_000
_NO_GPU = ("CPU", "BLAS", "RPC", "ZenDNN")
# The default prompt of 512 tokens is no draft, and would bend the line between sizes.
_LONGEST_PASS = 128
# The tables' headings and llama-batched-bench's keys, as llama-bench's JSON has them.
_KEYS = {"model": "model_type", "backend": "backends", "ngl": "n_gpu_layers", "dev": "devices"}
_KEYS |= {"threads": "n_threads", "t/s": "avg_ts", "s_tg t/s": "avg_ts", "speed_tg": "avg_ts"}
_KEYS |= {"pp": "n_depth", "tg": "n_gen", "b": "pl", "s_pp t/s": "speed_pp"}
_HEADINGS = re.compile(r'(\bt/s|(^|[,;\t]) *"?avg_ts"?) *([|,;\t]|$)', re.IGNORECASE)
_TEST = re.compile(r"(?:pp ?(\d+))?\+?(?:tg ?(\d+))?(?: *@ *d(\d+))?")


@dataclass(frozen=True)
class LlamaBenchTest:
    record: dict[str, Any]
    prompt: int
    generated: int
    depth: int
    tokens_per_s: list[float]

    @property
    def sequences(self) -> int:
        """llama-batched-bench generates several at once, a token of each to a pass."""
        return int(self.record.get("pl", 1))

    @property
    def pass_size(self) -> int | None:
        """The tokens in each of its passes, unless those differ."""
        if self.generated:
            return None if self.prompt else self.sequences
        limits = (int(self.record.get(key) or self.prompt) for key in ("n_batch", "n_ubatch"))
        size = min(self.prompt, *limits)
        # A last, shorter pass hardly counts among many.
        return size if size and (self.prompt % size == 0 or self.prompt > 8 * size) else None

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


def read_text(path: Path) -> str:
    if path.is_file() and path.stat().st_size > _MOST_BYTES:
        raise InputError(
            f"{path} is over {_MOST_BYTES // 10**6} MB, too large to be a benchmark's."
        )
    return files.read_text(path)


def parse(text: str, origin: str, remedy: str = _REMEDY) -> list[LlamaBenchTest]:
    """Takes several runs joined, with log lines between them. `remedy` ends any refusal."""
    try:
        tests = [_test(record) for record in [*_table_rows(text)] or _json_objects(text)]
    except (ValueError, KeyError, TypeError, OverflowError, RecursionError, csv.Error) as error:
        cause = f"a test has no {error}" if isinstance(error, KeyError) else f"{error!s:.100}"
        raise InputError(f"{origin} is not llama-bench's whole output: {cause}. {remedy}") from None
    if not tests:
        raise InputError(f"{origin} holds no llama-bench results under their headings. {remedy}")
    return tests


def passes_by_depth(tests: list[LlamaBenchTest], origin: str) -> dict[int, dict[int, float]]:
    """Milliseconds by the size of a pass, at each depth where short passes were timed."""
    short = [test for test in tests if 0 < (test.pass_size or 0) <= _LONGEST_PASS]
    sizing = ("n_depth", "n_prompt", "n_gen", "n_batch", "n_ubatch", "pl")
    shapes = {str([test.record.get(key) for key in sizing]) for test in short}
    models = {
        str([test.record.get(f"model_{key}") for key in ("type", "filename")]) for test in short
    }
    if len(shapes) < len(short) or len(models) > 1:
        raise InputError(f"{origin} mixes models, settings or runs. Keep the rows of one.")
    samples: dict[int, dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
    # Generation stands in for a prompt of one token only where there is none.
    has_single = {test.depth for test in short if test.prompt and test.pass_size == 1}
    for test in short:
        if (size := test.pass_size) and (test.prompt or size > 1 or test.depth not in has_single):
            samples[test.depth][size].append(1000 * size / fmean(test.tokens_per_s))
    return {
        depth: {size: fmean(times) for size, times in sizes.items()}
        for depth, sizes in samples.items()
        if len(sizes) > 1
    }


def prompt_speed(tests: list[LlamaBenchTest]) -> float | None:
    """Tokens a second, over all the long prompts that were timed."""
    long = [test for test in tests if test.prompt and (test.pass_size or 0) > _LONGEST_PASS]
    speeds = [fmean(test.tokens_per_s) for test in long]
    speeds += [test.record["speed_pp"] for test in tests if test.record.get("pl") == 1]
    return fmean(speeds) if speeds and all(0 < speed < math.inf for speed in speeds) else None


def _table_rows(text: str) -> Iterator[Record]:
    """Of Markdown or CSV, or of either after a page or a spreadsheet has shown it."""
    headings: list[str] = []
    mark = ""
    for line in text.splitlines():
        if _HEADINGS.search(line) and "{" not in line:
            mark = next((one for one in "|\t;," if one in line), "|")
            headings = _cells(line.lower(), mark)
        elif headings and mark in line and re.search(r"\d", line):
            cells = _cells(line, mark)
            if len(cells) == len(headings) and line.count('"') % 2 == 0:
                yield dict(zip(headings, map(_whole_if_it_is, cells), strict=True))
            elif line.lstrip().startswith("|") or 2 * len(cells) >= len(headings):
                raise ValueError("a row does not match its headings")


def _cells(line: str, mark: str) -> list[str]:
    bare = line.strip().removeprefix(">").strip(" |") if mark == "|" else line.rstrip()
    return [
        cell.strip(" *`")
        for cell in next(csv.reader([bare], delimiter=mark, skipinitialspace=True))
    ]


def _whole_if_it_is(cell: str) -> int | str:
    return int(whole[1]) if (whole := re.fullmatch(r"(\d{1,18})(\.0)?", cell)) else cell


def _speed(given: object) -> float:
    """A table gives "50.00 ± 0.10", and a spreadsheet may have put commas in."""
    text = str(given).split(" ")[0]
    if re.fullmatch(r"\d{1,3},\d{3}", text):
        raise ValueError(f"the comma in {text} could mark thousands or decimals")
    return float(text.replace(",", "" if "." in text else "."))


def _json_objects(text: str) -> Iterator[Record]:
    decoder, opening, end = json.JSONDecoder(), re.compile(r'\{\s*"'), 0
    while found := opening.search(text, end):
        record, end = decoder.raw_decode(text, found.start())
        yield record


def _test(given: Record) -> LlamaBenchTest:
    record: Record = {_KEYS.get(key, key): value for key, value in given.items()}
    if "test" in record:
        if not (name := _TEST.fullmatch(str(record.pop("test")))):
            raise ValueError("a test is named neither pp nor tg")
        record |= zip(("n_prompt", "n_gen", "n_depth"), map(int, name.groups("0")), strict=True)
    elif "pl" in record:
        record |= {"n_prompt": 0, "speed_pp": _speed(record["speed_pp"])}
    speeds = [_speed(one) for one in record.get("samples_ts") or [record["avg_ts"]]]
    counts = [int(record["n_prompt"]), int(record["n_gen"]), int(record.get("n_depth", 0))]
    others = [int(record.get(key, 1)) for key in ("pl", "n_batch", "n_ubatch")]
    if not all(0 < speed < math.inf for speed in speeds) or not all(
        0 <= count < 2**31 for count in counts + others
    ):
        raise ValueError("a speed or a number of tokens is out of range")
    return LlamaBenchTest(record, counts[0], counts[1], counts[2], speeds)
