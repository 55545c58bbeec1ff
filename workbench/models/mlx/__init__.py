"""Apple's MLX and mlx-lm, imported on first use."""

import functools
import os
from importlib import metadata
from typing import Any

from workbench.core.errors import UnavailableError
from workbench.core.host import engine_build


@functools.cache
def library() -> Any:
    """The `mlx.core` module. If it is being installed, this waits for it."""
    engine_build.wait_for_mlx()
    os.environ.setdefault("TRANSFORMERS_NO_ADVISORY_WARNINGS", "1")  # It would ask for PyTorch.
    try:
        import mlx.core
        import mlx_lm  # noqa: F401
    except (ImportError, OSError) as error:
        state = "not installed" if isinstance(error, ModuleNotFoundError) else f"broken ({error})"
        raise UnavailableError(
            f"The mlx engine needs mlx-lm, which is {state}. In the checkout run "
            '`make setup MLX=1` or `pip install ".[mlx]"`.'
        ) from error
    return mlx.core


def version() -> str:
    """Both, since the kernels are MLX's and the models are mlx-lm's."""
    return f"{library().__version__} (mlx-lm {metadata.version('mlx-lm')})"
