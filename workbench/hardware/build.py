"""How the engine was compiled, and how it compares with a llama-bench on PATH."""

import re
import shutil

import polars as pl

from workbench.core.errors import InputError, UnavailableError
from workbench.core.host.fresh import failure_of, run_program
from workbench.core.host.processor import FEATURES, processor
from workbench.core.provenance import MEASURED
from workbench.hardware import sweeps, verdicts
from workbench.hardware.surveyor import PartResult, Row, Surveyor
from workbench.models import llama, llama_bench

OURS = "workbench"


def feature_table(system_info: str, cpu_features: tuple[str, ...]) -> pl.DataFrame:
    """Each instruction set that the CPU has or the engine uses. `cpu_has` is null if unknown."""
    used = set(re.findall(r"(\w+) = 1\b", system_info))
    rows = [
        (name, name in cpu_features if cpu_features else None, name in used, MEASURED.source)
        for name in FEATURES
        if name in used or name in cpu_features
    ]
    columns = {"feature": str, "cpu_has": bool, "engine_uses": bool, "source": str}
    return pl.DataFrame(rows, schema=columns, orient="row")


def features_part(surveyor: Surveyor) -> PartResult:
    system_info = llama.library().llama_print_system_info().decode(errors="replace")
    frame = feature_table(system_info, processor().features)
    return PartResult(verdicts.features(frame), {"features": frame})


def build_part(surveyor: Surveyor) -> PartResult:
    if not (program := shutil.which("llama-bench")):
        raise UnavailableError("There is no llama-bench on PATH to compare with.")
    sizes = surveyor.sizes
    command = [program, "-m", str(surveyor.model.path), "-o", "json", "-r", "1"]
    command += f"-p {sizes.prompt} -n {sizes.tokens} -t {llama.default_threads()}".split()
    if surveyor.cpu_only:
        command += ["-ngl", "0", "-dev", "none"]

    def sample(engine: str) -> list[Row]:
        if engine == OURS:
            with surveyor.session() as session:
                sweeps.both_phases(session, 1, sizes.prompt)  # as llama-bench warms up
                return sweeps.both_phases(session, sizes.tokens, sizes.prompt)
        try:
            run = run_program("Running llama-bench", command)
            if run.returncode != 0:
                raise UnavailableError(f"llama-bench failed: {failure_of(run)}.")
            tests = llama_bench.parse(run.stdout, "Its output")
        except (OSError, InputError) as error:
            raise UnavailableError(f"llama-bench cannot be used: {error}") from error
        return [
            sweeps.speed("generation" if test.generated else "prompt", 1000 / test.tokens_per_s[0])
            | {"setting": test.build, "device": test.device, "engine": test.build}
            for test in tests
        ]

    return sweeps.sweep(surveyor, "build", [OURS, "llama-bench"], sample, verdicts.build)
