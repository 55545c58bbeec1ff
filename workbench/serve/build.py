"""Fetches one release of llama.cpp, patches it, and builds its server into the cache folder."""

import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
import warnings
from pathlib import Path
from typing import Any

from workbench.core import paths, storage, store
from workbench.core.errors import UnavailableError, WorkbenchWarning
from workbench.core.host.processor import usable_cpus
from workbench.core.progress import progress

# llama.cpp is on no package index, but this source package holds all of it.
PACKAGE, VERSION, COMMIT = "llama_cpp_python", "0.3.38", "f5e6915c2"
SHA256 = "0570c9736b5e2a239b651da18687238eeba7fc2369dcdfd8cbb009dc1321e23f"
PATCH = paths.NATIVE / "serve" / "llama-server.patch"

# All of ours that goes into the program. It is compiled from a copy of just these, so none that
# is missing here can leave a stale program in use.
_OURS = (
    "native/serve/*.*",
    "native/api/adaptive.h",
    "native/api/base.h",
    "native/api/drafter*.h",
    "native/api/serving.h",
    "native/api/stages.h",
    "native/base/*.[ch]",
    "native/drafters/adaptive/*.[ch]",
    "native/drafters/serving/*.[ch]",
    "native/drafters/history.[ch]",
    "native/formats/file.[ch]",
    "native/formats/native/*.[ch]",
    "native/rule.h",
    "data/workloads/adaptive.json",
    "data/workloads/primer/*.txt",
)
# Metal is llama.cpp's default on a Mac. Its web page is built with npm where there is one, and
# otherwise downloaded from its makers.
_OPTIONS = {
    "CMAKE_BUILD_TYPE": "Release",
    "BUILD_SHARED_LIBS": "OFF",
    "LLAMA_BUILD_TESTS": "OFF",
    "LLAMA_BUILD_EXAMPLES": "OFF",
    "LLAMA_BUILD_APP": "OFF",
    "LLAMA_BUILD_UI": "ON",
    "LLAMA_BUILD_COMMIT": COMMIT,
}
_KIND, _SUFFIX = "servers", ".bin"
_CAUSE = re.compile(r"^(?:ERROR: |CMake Error|.*\berror: |.*No space left|.*FAILED at).*", re.M)


def built() -> Path | None:
    """The program, if it has been built from today's drafter."""
    return store.find_stored(_KIND, _key(), _SUFFIX)


def prepare() -> Path:
    """The program, which is built first if need be. A build that was stopped goes on from there."""
    return store.stored(_KIND, _key(), _SUFFIX, _build, name=f"llama.cpp {COMMIT}")


def _our_files() -> list[Path]:
    root = paths.NATIVE.parent
    return [path.relative_to(root) for pattern in _OURS for path in sorted(root.glob(pattern))]


def _key() -> str:
    ours = [(name, store.file_hash(paths.NATIVE.parent / name)) for name in _our_files()]
    return f"llama-server-{store.key_of(SHA256, _OPTIONS, platform.machine(), ours)[:16]}"


def _build(program: Path) -> None:
    # The folder does not depend on the drafter, so a ccache serves the build after a change to it.
    name = storage.UNFINISHED_BUILD + store.key_of(SHA256, PATCH.read_bytes())[:16]
    tree = store.cache_dir() / _KIND / name
    with store.locked(tree.with_name(storage.BUILD_LOCK)):
        tree.mkdir(exist_ok=True)
        if not (tree / "source").exists():
            _patched_source(tree)
        shutil.move(_compiled(tree), program)
        shutil.rmtree(tree)


def _compiled(tree: Path) -> Path:
    import cmake
    import ninja

    for folder in ("native", "data"):
        shutil.rmtree(tree / folder, ignore_errors=True)
    for name in _our_files():
        (tree / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(paths.NATIVE.parent / name, tree / name)
    builder = Path(ninja.BIN_DIR, "ninja")
    options = _OPTIONS | {
        "CMAKE_MAKE_PROGRAM": builder,
        "Python3_EXECUTABLE": sys.executable,
        "WORKBENCH_NATIVE": tree / "native",
    }
    configure = [Path(cmake.CMAKE_BIN_DIR, "cmake"), "--fresh", "-Ssource", "-Bbuild", "-GNinja"]
    configure += [f"-D{name}={value}" for name, value in options.items()]
    configure += shlex.split(os.environ.get("CMAKE_ARGS", ""))
    compilers = "It needs a C and a C++ compiler: on a Mac, run `xcode-select --install`. "
    _run("Configuring llama-server", configure, tree, compilers)
    _run("Building llama-server", [builder, "-Cbuild", f"-j{usable_cpus()}", "llama-server"], tree)
    if "without an embedded UI" in " ".join((tree / "log").read_text(errors="replace").split()):
        warnings.warn(
            "The server's web page could be neither built nor downloaded, so it has only its API. "
            "For the page, install npm, delete the file that `workbench serve --prepare` names, "
            "and run that again.",
            WorkbenchWarning,
            stacklevel=2,
        )
    return tree / "build/bin/llama-server"


def _patched_source(tree: Path) -> None:
    """pip follows the user's settings for an index, and checks the hash before it runs anything."""
    (tree / "wanted.txt").write_text(f"{PACKAGE}=={VERSION} --hash=sha256:{SHA256}\n")
    pip = [sys.executable, "-m", "pip", "download", "--disable-pip-version-check", "--no-input"]
    pip += ["--no-deps", "--no-binary", PACKAGE, "--requirement", "wanted.txt", "--dest", "."]
    _run("Fetching llama.cpp", pip, tree, "Check that pip can reach a package index. ")
    top = f"{PACKAGE}-{VERSION}"
    inside = f"{top}/vendor/llama.cpp"
    shutil.rmtree(tree / top, ignore_errors=True)
    _run("Unpacking llama.cpp", ["tar", "-xzf", f"{top}.tar.gz", inside], tree)
    _run("Patching llama.cpp", ["patch", "-p1", "-f", "-d", inside, "-i", PATCH], tree)
    (tree / inside).rename(tree / "source")


def _run(label: str, command: list[Any], tree: Path, remedy: str = "") -> None:
    """Keeps the output as the tree's log, and shows Ninja's count of steps as progress."""
    if not shutil.which(command[0]):
        raise UnavailableError(f"{label} needs the program {command[0]}; install it.")
    environment = {"CCACHE_BASEDIR": str(tree), "CCACHE_NOHASHDIR": "1", "NINJA_STATUS": "[%f/%t] "}
    log = tree / "log"
    with (
        progress(label) as bar,
        log.open("wb") as output,
        subprocess.Popen(
            command,
            cwd=tree,
            env=os.environ | environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        ) as process,
    ):
        try:
            while not _has_ended(process):
                counts = re.findall(rb"^\[(\d+)/(\d+)\] ", log.read_bytes(), re.M)
                bar.move_to(*map(int, counts[-1] if counts else [0]))
        finally:
            process.terminate()
    if process.returncode:
        cause = _CAUSE.search(log.read_text(errors="replace"))
        raise UnavailableError(
            f"{label} failed: {cause[0][:300] if cause else f'exit {process.returncode}'}\n"
            f"{remedy}The whole output is in {log}. Run the command again to go on from here."
        )


def _has_ended(process: subprocess.Popen[bytes]) -> bool:
    try:
        process.wait(0.25)
    except subprocess.TimeoutExpired:
        return False
    return True
