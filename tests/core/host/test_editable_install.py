"""Under iCloud the files in .venv are hidden, and Python skips a hidden .pth file."""

import os
import shutil
import subprocess
import sys
import sysconfig
import zipfile

import jedi
import pytest
from hatchling.builders.wheel import WheelBuilder

from tests.support import ROOT


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """A copy of the checkout, and a Python that has its editable wheel but reads no .pth file."""
    folder = tmp_path_factory.mktemp("editable")
    checkout = folder / "Zoë's $Desktop"
    for name in ("workbench", "native"):
        shutil.copytree(ROOT / name, checkout / name)
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, checkout)
    # The library was copied with the rest.
    with (checkout / "native/toolchain.py").open("a") as toolchain:
        toolchain.write("\nbuild_extension = str\n")
    [wheel] = WheelBuilder(str(checkout)).build(directory=str(folder), versions=["editable"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder / "site")
    search = os.pathsep.join([str(folder / "site"), sysconfig.get_path("purelib")])

    def python(*arguments):
        environment = os.environ | {"PYTHONPATH": search}
        command = [sys.executable, "-S", *arguments]
        return subprocess.check_output(command, cwd=folder, env=environment, encoding="utf-8")

    return checkout, python


def test_the_command_runs(installed):
    _, python = installed
    assert "Usage" in python("-m", "workbench", "--help")


def test_a_kernel_imports_the_checkout_and_sees_an_edit(installed):
    checkout, python = installed
    with (checkout / "workbench/core/paths.py").open("a") as module:
        module.write("\nEDITED = True\n")
    cell = "import workbench as wb, workbench.core.paths as p; "
    cell += "print(p.EDITED, p.DATA, wb.corpus.__name__)"
    assert python("-c", cell) == f"True {checkout.resolve() / 'data'} corpus\n"


def test_an_editor_looks_past_the_stand_in_to_the_checkout(installed):
    checkout, _ = installed
    # Jedi loads bytecode unasked only from a real site-packages.
    search = [str(checkout.parent / "site"), str(checkout), sysconfig.get_path("purelib")]
    project = jedi.Project(checkout.parent, sys_path=search, load_unsafe_extensions=True)
    [found] = jedi.Script("import workbench as wb; wb.corpus", project=project).infer()
    assert found.module_path.is_relative_to(checkout) and found.docstring(raw=True)
