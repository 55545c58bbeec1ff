"""Installs the engines in the background, for the Makefile: `start`, `wait` or `stop`.

Nothing records success. Each start asks whether it imports, so a failed or interrupted install is
tried again. MLX is wanted if WORKBENCH_MLX is 1, which the Makefile sets on Apple Silicon.
"""

import fcntl
import os
import platform
import signal
import subprocess
import sys
import time
import tomllib
from importlib import metadata
from importlib.util import find_spec

from packaging.requirements import Requirement

from workbench.core import paths
from workbench.core.host import engine_build

NAME = "llama-cpp-python"
METAL_WHEELS = "https://abetlen.github.io/llama-cpp-python/whl/metal"
PIP = [sys.executable, "-m", "pip", "--disable-pip-version-check", "--no-input"]
INSTALLER = [sys.executable, "-m", "workbench.core.host.engine_install", "install"]

_CHECKOUT = paths.PACKAGE.parent


def _extra(name: str) -> list[str]:
    project = tomllib.loads((_CHECKOUT / "pyproject.toml").read_text("utf-8"))["project"]
    return project["optional-dependencies"][name]


def requirement() -> Requirement:
    return Requirement(_extra("llama")[0])


def lacks_mlx() -> bool:
    """Importing it takes seconds, which would hold up the first screen."""
    wanted = os.environ.get("WORKBENCH_MLX") == "1"
    return wanted and not all(map(find_spec, ("mlx", "mlx_lm", "transformers")))


def works() -> bool:
    """Imports it in another process, since a damaged library can crash the one that loads it."""
    try:
        if metadata.version(NAME) not in requirement().specifier:
            return False
    except metadata.PackageNotFoundError:
        return False
    check = subprocess.run([sys.executable, "-P", "-c", "import llama_cpp"], capture_output=True)
    return check.returncode == 0


def sources() -> dict[str, list[str]]:
    """pip's options for each way to get it, best first. Who sets CMAKE_ARGS wants a compile."""
    compiled = {"the source": ["--verbose"]}
    if (sys.platform, platform.machine()) != ("darwin", "arm64") or os.environ.get("CMAKE_ARGS"):
        return compiled
    return {
        "the Metal wheel": ["--only-binary", NAME, "--extra-index-url", METAL_WHEELS]
    } | compiled


def install() -> bool:
    environment = os.environ | {
        "CMAKE_ARGS": f"-DLLAVA_BUILD=OFF {os.environ.get('CMAKE_ARGS', '')}"
    }

    def pip(*arguments: str) -> bool:
        return subprocess.run([*PIP, *arguments], env=environment).returncode == 0

    if lacks_mlx():
        pip("install", "--constraint", str(_CHECKOUT / ".ci/pins-mlx.txt"), *_extra("mlx"))
    print(engine_build.MLX_SETTLED, flush=True)
    if works():
        return True
    pins = str(_CHECKOUT / ".ci/pins.txt")
    for source, options in sources().items():
        print(f"Installing {NAME} from {source}", flush=True)
        pip("uninstall", "--yes", "--quiet", NAME)  # pip would take a broken one for done.
        if pip("install", *options, "--constraint", pins, str(requirement())):
            if works():
                return True
            print(f"{NAME} from {source} does not import", flush=True)
            pip("cache", "remove", "llama_cpp_python")
    return False


def start() -> None:
    """Returns at once. The installer inherits the lock, so `running()` is true from here on."""
    if engine_build.running():
        return
    missing = ["MLX"] if lacks_mlx() else []
    if not works():
        missing.append(NAME)
    if not missing:
        return
    with engine_build.LOCK.open("a") as lock:
        while not _try_lock(lock.fileno()):
            if engine_build.running():
                return
            time.sleep(0.01)
        lock.truncate(0)  # `stop` must never read an earlier installer's id.
        with engine_build.LOG.open("w") as log:
            # In a group of its own, so that a Ctrl-C meant for JupyterLab does not end it.
            installer = subprocess.Popen(
                ["nice", "-n", "19", *INSTALLER],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[lock.fileno()],
                process_group=0,
            )
        engine_build.LOCK.write_text(str(installer.pid))
    print(
        f"Installing {' and '.join(missing)} in the background; if llama.cpp has to compile, that "
        "takes about 15 minutes of one core. Only the language model needs an engine. The log is "
        f"{engine_build.LOG}."
    )


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def stop() -> None:
    if engine_build.running():
        os.killpg(int(engine_build.LOCK.read_text()), signal.SIGTERM)
        engine_build.wait()


def wait() -> str | None:
    """Installs it if need be. Returns what went wrong, if anything did."""
    start()
    try:
        engine_build.wait()
    except KeyboardInterrupt:
        print("\nThe install goes on in the background. `make stop` ends it.", file=sys.stderr)
        raise SystemExit(130) from None
    if lacks_mlx():
        print(f"MLX was not installed; see {engine_build.LOG}.", file=sys.stderr)
    if works():
        return None
    ending = "\n".join(engine_build.LOG.read_text(errors="replace").splitlines()[-15:])
    return (
        f"{ending}\n{NAME} was not installed; it needs the network and a C++ compiler. See "
        f"{engine_build.LOG}. All but the real model works without it. `make llama` tries again."
    )


if __name__ == "__main__":
    actions = {"start": start, "wait": wait, "stop": stop, "install": lambda: not install()}
    sys.exit(actions[sys.argv[1]]())
