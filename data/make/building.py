"""Races `workbench cache build` against llama-lookup-create, with and without MLX's packages.

Run `python -m data.make.building TEXT MODEL.gguf MLX_FOLDER SCRATCH` once for each round, with
llama.cpp b9222 on PATH. MLX_FOLDER is where `pip install --target` put the extra `mlx`.
"""

import filecmp
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest import mock

import workbench as wb
from data.make.figures_page import as_toml
from workbench.core import statistics
from workbench.core.formats import number
from workbench.results.folders import RECORDED
from workbench.study import programs

_LLAMA = "`llama-lookup-create`"
_VERSION = "import tokenizers; print(tokenizers.__version__)"

Round = dict[str, dict[str, float]]


def one_round(text: Path, model: Path, mlx: Path, folder: Path, repeat: int) -> Round:
    costs, outputs = {}, []
    for arm in statistics.in_turns([_LLAMA, "with MLX", "without MLX"], repeat):
        outputs.append(output := folder / f"{len(outputs)}.bin")
        if arm == _LLAMA:
            costs[arm] = programs.lookup_create(model, text, folder / "unsorted.bin")
            wb.convert_cache(folder / "unsorted.bin", output, format="llama")
            continue
        with mock.patch.dict(os.environ, PYTHONPATH=str(mlx) if arm == "with MLX" else ""):
            version = subprocess.check_output([sys.executable, "-c", _VERSION], text=True).strip()
            cost = programs.workbench_create(str(model), text, output, folder / arm)
        costs[f"Ours {arm} (`tokenizers` {version})"] = cost
    if not all(filecmp.cmp(outputs[0], other, shallow=False) for other in outputs[1:]):
        sys.exit("The caches have different records.")
    return costs


def table(rounds: list[Round]) -> list[list[str]]:
    rows = [["Builder", "Seconds", "Speed-up (95% interval)", "Peak MB"]]
    theirs = [one[_LLAMA]["build_s"] for one in rounds]
    for arm in rounds[0]:
        seconds, peaks = ([one[arm][key] for one in rounds] for key in ("build_s", "build_peak_mb"))
        gain = "" if arm == _LLAMA else str(statistics.ratio(theirs, seconds))
        rows.append([arm, number(statistics.centre(seconds)), gain, number(max(peaks))])
    return rows


def main(text: Path, model: Path, mlx: Path, scratch: Path) -> None:
    if not programs.drafts_like_baseline():
        sys.exit("Put the tools of llama.cpp b9222 first on PATH.")
    kept = scratch / "rounds.json"
    rounds = json.loads(kept.read_text()) if kept.exists() else []
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        rounds.append(one_round(text, model, mlx, Path(folder), len(rounds)))
    kept.write_text(json.dumps(rounds))
    benchmark = {
        "title": "Building a cache with MLX installed",
        "machine": wb.machine()["label"],
        "command": "python -m data.make.building TEXT MODEL.gguf MLX_FOLDER SCRATCH",
        "method": f"Medians of {len(rounds)} rounds on {text.stat().st_size / 1e6:.0f} MB of "
        f"English, with the tokenizer of {model.stem} and llama.cpp b9222. Each "
        "run is a fresh process with nothing stored. Every cache had the same records.",
        "table": table(rounds),
    }
    (RECORDED / "benchmarks/21-building-with-mlx.toml").write_text(as_toml(benchmark), "utf-8")
    print(as_toml(benchmark))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
