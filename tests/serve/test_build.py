"""Fetching, patching and building, on a stand-in for llama.cpp that compiles in a moment."""

import hashlib
import io
import subprocess
import tarfile

import pytest

from tests.support import run_cli
from workbench.core.errors import UnavailableError, WorkbenchWarning
from workbench.core.progress import reporting_to
from workbench.serve import build, command

pytestmark = pytest.mark.slow
BACKEND = f"""
import os
def prepare_metadata_for_build_wheel(folder, config_settings=None):
    os.mkdir(os.path.join(folder, "{build.PACKAGE}.dist-info"))
    with open(os.path.join(folder, "{build.PACKAGE}.dist-info", "METADATA"), "w") as file:
        file.write("Metadata-Version: 2.1\\nName: {build.PACKAGE}\\nVersion: {build.VERSION}\\n")
    return "{build.PACKAGE}.dist-info"
"""
FILES = {
    "pyproject.toml": '[build-system]\nrequires=[]\nbuild-backend="it"\nbackend-path=["."]\n',
    "it.py": BACKEND,
    "vendor/llama.cpp/CMakeLists.txt": """cmake_minimum_required(VERSION 3.14)
project(standin C)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)
add_executable(llama-server main.c)
add_custom_command(TARGET llama-server POST_BUILD COMMAND echo ${SAYS})
""",
    "vendor/llama.cpp/main.c": """#ifdef BROKEN
#error no luck
#endif
int main(void) { return 3; }
""",
}
PATCH = """--- a/main.c
+++ b/main.c
@@ -3,2 +3,2 @@
 #endif
-int main(void) { return 3; }
+int main(void) { return 7; }
"""


@pytest.fixture
def package(tmp_path, monkeypatch, empty_cache):
    """The only package of an index that is a folder."""
    top = f"{build.PACKAGE}-{build.VERSION}"
    (tmp_path / "index").mkdir()
    path = tmp_path / "index" / f"{top}.tar.gz"
    with tarfile.open(path, "w:gz") as archive:
        for name, text in FILES.items():
            member = tarfile.TarInfo(f"{top}/{name}")
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    (tmp_path / "patch").write_text(PATCH)
    monkeypatch.setattr(build, "PATCH", tmp_path / "patch")
    monkeypatch.setattr(build, "SHA256", hashlib.sha256(path.read_bytes()).hexdigest())
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(path.parent))
    monkeypatch.delenv("CMAKE_ARGS", raising=False)
    return path


def test_a_stopped_or_failed_build_says_why_and_goes_on_later(package, monkeypatch):
    def stop_configuring(label, *_):
        if "Configuring" in label:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), reporting_to(stop_configuring):
        build.prepare()
    package.unlink()
    monkeypatch.setenv("CMAKE_ARGS", "-DCMAKE_C_FLAGS=-DBROKEN")
    with pytest.raises(UnavailableError, match=r"Building llama-server failed: .*no luck"):
        build.prepare()
    assert build.built() is None

    monkeypatch.setenv("CMAKE_ARGS", "'-DSAYS=building without an embedded UI'")
    with pytest.warns(WorkbenchWarning, match="web page"):
        program = build.prepare()
    assert subprocess.run([program]).returncode == 7
    assert run_cli("serve", "--prepare").stdout == f"{program}\n"
    assert [path for path in program.parent.iterdir() if path.is_dir()] == []


def test_a_source_with_another_hash_is_refused(package):
    package.write_bytes(package.read_bytes() + b"\0")
    done = run_cli("serve", "--", "-m", "model.gguf")
    assert done.returncode == 2
    assert "Fetching llama.cpp failed" in done.stderr
    assert "HASHES" in done.stderr


@pytest.mark.parametrize(
    "chosen", [["--spec-type", "none"], ["--spec_type", "ngram-mod,adaptive"], ["--spec-default"]]
)
def test_adaptive_is_added_only_if_no_type_is_chosen(chosen):
    assert command.with_adaptive(["-m", "m"]) == ["--spec-type", "adaptive", "-m", "m"]
    assert command.with_adaptive(["-m", "m", *chosen]) == ["-m", "m", *chosen]
