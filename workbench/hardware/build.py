"""How the engine was compiled, and how it compares with a llama-bench on PATH."""

import re
import shutil

import polars as pl

from workbench.core.errors import InputError, UnavailableError
from workbench.core.host.fresh import failure_of, run_program
from workbench.core.host.processor import FEATURES, processor
from workbench.core.provenance import MEASURED, Provenance
from workbench.hardware import sweeps
from workbench.hardware.surveyor import PartResult, Row, Surveyor
from workbench.hardware.sweeps import by_setting, times
from workbench.models import llama, llama_bench

OURS = "workbench"


def feature_table(system_info: str, cpu_features: tuple[str, ...]) -> pl.DataFrame:
    """Each instruction set that the CPU has or the engine uses. `cpu_has` is null if unknown."""
    used = set(re.findall(r"(\w+) = 1\b", system_info))
    rows = [
        (name, name in cpu_features if cpu_features else None, name in used)
        for name in FEATURES
        if name in used or name in cpu_features
    ]
    columns = {"feature": str, "cpu_has": bool, "engine_uses": bool}
    return MEASURED.stamp(pl.DataFrame(rows, schema=columns, orient="row"))


def features(_: Surveyor) -> PartResult:
    system_info = llama.library().llama_print_system_info().decode(errors="replace")
    frame = feature_table(system_info, processor().features)
    return PartResult(features_verdict(frame), {"features": frame})


def features_verdict(frame: pl.DataFrame) -> str:
    if frame.is_empty() or frame["cpu_has"].null_count():
        used = ", ".join(frame.filter("engine_uses")["feature"]) or "no special instructions"
        return f"The engine uses {used}. What the CPU has is unknown."
    has = frame.filter("cpu_has")
    unused = has.filter(~pl.col("engine_uses"))["feature"].to_list()
    if not unused:
        return f"The engine uses all {len(has)} of this CPU's features that it has kernels for."
    return (
        f"The engine uses {len(has) - len(unused)} of this CPU's {len(has)} useful features, and "
        f"was built without {', '.join(unused)}."
    )


def build(surveyor: Surveyor) -> PartResult:
    if not (program := shutil.which("llama-bench")):
        raise UnavailableError("There is no llama-bench on PATH to compare with.")
    sizes = surveyor.sizes
    command = [program, "-m", str(surveyor.model.path), "-o", "json", "-r", "1"]
    command += f"-p {sizes.prompt} -n {sizes.tokens} -t {llama.default_threads()}".split()
    if surveyor.cpu_only:
        command += ["-ngl", "0", "-dev", "none"]

    def sample(engine: str) -> list[Row]:
        if engine == OURS:
            with surveyor.session().load(surveyor.room_for(sizes.prompt)) as session:
                sweeps.both_phases(session, 1, sizes.prompt)  # as llama-bench warms up
                return sweeps.both_phases(session, sizes.tokens, sizes.prompt)
        try:
            run = run_program("Running llama-bench", command)
            if run.returncode != 0:
                raise UnavailableError(f"llama-bench failed: {failure_of(run)}.")
            tests = llama_bench.parse(run.stdout, "Its output")
        except (OSError, InputError) as error:
            raise UnavailableError(f"llama-bench cannot be used: {error}") from error
        return [_row(test) for test in tests]

    frame = sweeps.sweep(surveyor, "build", [OURS, "llama-bench"], sample)
    return PartResult(build_verdict(frame), {"sweeps": frame})


def build_verdict(frame: pl.DataFrame) -> str:
    ours, other = by_setting(frame)
    return (
        f"The {other} on PATH generates at {times(frame, other, ours)} the speed of "
        f"the workbench's engine, and reads a prompt at {times(frame, other, ours, 'prompt')}."
    )


def _row(test: llama_bench.LlamaBenchTest) -> Row:
    phase = "generation" if test.generated else "prompt"
    provenance = Provenance("measured", device=test.device, engine=test.build)
    return sweeps.speed(phase, 1000 / test.tokens_per_s[0], provenance) | {"setting": test.build}
