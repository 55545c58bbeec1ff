"""A model in one engine, which is the program that runs it.

Advice and timing need no more than a `Session`. Speculating in our own loop also needs logits and
a way to go back: see `stepwise.StepwiseSession`.
"""

import weakref
from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from contextlib import ExitStack
from typing import ClassVar, NamedTuple, Self

from workbench.core.checks import whole_number
from workbench.core.errors import InputError
from workbench.core.provenance import Provenance
from workbench.models.model import Format, Model
from workbench.models.sampling import GREEDY, Sampling

# The engines' names, as `engine=` takes them. Stored answers are filed under them too.
LLAMA_CPP, MLX, LLAMA_SERVER = "llama-cpp", "mlx", "llama-server"
CPU, METAL = "CPU", "Metal"
MAX_THREADS = 512  # ggml's own limit
_LONG_ENOUGH_TO_TIME = 32  # tokens of a prompt


def device_name(backend: str) -> str:
    """Our name for one of ggml's backends."""
    return METAL if backend == "MTL" else backend


class PassTimes(NamedTuple):
    pass_ms: list[float]
    checkpoint_ms: float = 0.0
    restore_ms: float = 0.0


class Session(ABC):
    """A model and how to run it. `None` leaves a setting to the engine.

    Making one costs nothing. The model is in memory inside `with session.load(ctx):`, and can be
    loaded again afterwards. Timing leaves the context as it was.
    """

    name: ClassVar[str]
    format: ClassVar[Format] = "gguf"  # of the models that it reads
    gives_logits: ClassVar[bool] = False

    def __init__(
        self, model: Model, threads: int | None = None, gpu_layers: int | None = None
    ) -> None:
        self.model = model
        self.ctx = 0  # the tokens that it has room for while it is loaded
        # Whether rejected tokens can be dropped without a second pass. Loading may know better.
        self.can_roll_back = model.rolls_back
        self.prompt_reads: list[tuple[int, float]] = []  # tokens and ms, of each `fill_to`
        self.threads = None if threads is None else whole_number("threads", threads, 1, MAX_THREADS)
        self.gpu_layers = (
            None if gpu_layers is None else whole_number("gpu_layers", gpu_layers, 0, 9999)
        )

    @staticmethod
    @abstractmethod
    def version() -> str:
        """Raises `UnavailableError`, saying how to get it, if the engine is not installed."""

    @property
    def engine(self) -> str:
        """The program and its version, as a timing's `engine` column gives them."""
        return f"{self.name} {self.version()}"

    @property
    @abstractmethod
    def device(self) -> str:
        """Where the model runs, such as "Metal". It need not be loaded."""

    @property
    def provenance(self) -> Provenance:
        """Of whatever is timed in it."""
        return Provenance("measured", device=self.device, engine=self.engine)

    @property
    def sampling(self) -> Sampling:
        """How its user's answers are drawn when a request says nothing."""
        return self.model.sampling

    @property
    def context_limit(self) -> int | None:
        """The most tokens in one request, if that is known."""
        return self.model.context_length

    @property
    def answer_settings(self) -> list[str]:
        """Whatever else than the model, the prompt and the sampling decides its answers."""
        return []

    @property
    def prompt_tokens_per_s(self) -> float | None:
        """Over its `prompt_reads`, if any was long enough to time."""
        reads = [read for read in self.prompt_reads if read[0] >= _LONG_ENOUGH_TO_TIME]
        ms = sum(ms for _, ms in reads)
        return 1000 * sum(tokens for tokens, _ in reads) / ms if ms else None

    @property
    def loaded(self) -> bool:
        return self.ctx > 0

    def load(self, ctx: int) -> Self:
        """Puts the model in memory, with room for `ctx` tokens, until `close`."""
        if self.loaded:
            raise InputError(f"{self.model.name} is loaded already; close this session first.")
        ctx = whole_number("ctx", ctx, 1, 2**24)
        with ExitStack() as owned:
            self._open(ctx, owned)
            self._release = weakref.finalize(self, owned.pop_all().close)
        self.ctx = ctx
        return self

    @abstractmethod
    def _open(self, ctx: int, owned: ExitStack) -> None:
        """Loads the model, and leaves with `owned` whatever must be released."""

    def close(self) -> None:
        if self.loaded:
            self.ctx = 0
            self._release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _require_loaded(self) -> None:
        if not self.loaded:
            raise InputError("This session is closed; load it first.")

    @abstractmethod
    def answer(
        self, prompt: Sequence[int], most: int, ends: Collection[int], sampling: Sampling = GREEDY
    ) -> tuple[int, ...]:
        """The plain answer, up to and including an end token. It replaces the context."""

    @abstractmethod
    def fill_to(self, depth: int) -> None:
        """Leaves exactly `depth` tokens in the context."""

    def time_prompt(self, tokens: int) -> None:
        """Reads that many from the start, which adds to `prompt_reads`."""
        self.fill_to(0)
        self.fill_to(tokens)

    def overlap(self) -> float:
        """A token's time in the engine's own loop, over that of a pass that is waited for."""
        return 1.0

    @abstractmethod
    def generation_ms(self, tokens: int) -> float:
        """Milliseconds a token of plain greedy generation."""

    @abstractmethod
    def time_passes(self, sizes: Sequence[int]) -> PassTimes:
        """A pass of each size, one after another, picking a token at every position."""
