"""Helpers that tests of several areas share."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import workbench as wb
from workbench.core.errors import UnavailableError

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


def run_cli(*arguments, **options):
    command = [sys.executable, "-m", "workbench", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, **options)
