"""Helpers that tests of several areas share."""

import io
import os
import shutil
import subprocess
import sys
import warnings
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

import pytest

import workbench as wb
from workbench.core.errors import UnavailableError, WorkbenchWarning

ROOT = Path(__file__).resolve().parent.parent
RELEASED_RUN = ROOT / "tests" / "released" / "recorded_run"  # as 3782ac8 shipped it


def reference_file(name):
    """A third-party file that the project does not ship; the test skips without it."""
    folder = Path(os.environ.get("WORKBENCH_REFERENCE_DATA", ROOT.parent / "shared" / "data"))
    if not (folder / name).exists():
        pytest.skip(f"{name} is absent; put it in the folder WORKBENCH_REFERENCE_DATA names")
    return folder / name


def program(name):
    """The path of a program on PATH; the test skips without it."""
    return shutil.which(name) or pytest.skip(f"{name} is not on PATH")


def default_model():
    """The test skips if it cannot be downloaded."""
    try:
        return wb.model()
    except UnavailableError as error:
        pytest.skip(str(error))


def run_cli(*arguments):
    """Runs a command in this process, which saves starting Python. It returns as `run` does."""
    from workbench.cli import main

    stdout, stderr, status = io.StringIO(), io.StringIO(), 0

    def show(message, *where, **_):
        stderr.write(warnings.formatwarning(message, *where[:3]))

    with (
        pytest.MonkeyPatch.context() as patch,
        redirect_stdout(stdout),
        redirect_stderr(stderr),
        warnings.catch_warnings(),
    ):
        patch.setattr(sys, "argv", ["workbench", *map(str, arguments)])
        patch.setattr(warnings, "formatwarning", warnings.formatwarning)  # main replaces it
        warnings.simplefilter("default", WorkbenchWarning)
        warnings.showwarning = show
        try:
            main()
        except SystemExit as end:
            status = end.code or 0
    return subprocess.CompletedProcess(arguments, status, stdout.getvalue(), stderr.getvalue())


def run_cli_process(*arguments, **options):
    command = [sys.executable, "-m", "workbench", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, **options)
