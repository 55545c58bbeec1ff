"""What the workbench asks of an engine, which is whatever runs a model.

An `Engine` holds a model's `Description` and loads it. Advice and timing need no more than the
`LoadedModel`. Speculating in our own loop also needs logits and rollback: see `stepwise.Session`.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np

from workbench.chats.chat import Messages
from workbench.core.checks import TokenArray, as_token_ids
from workbench.core.errors import InputError, UnavailableError
from workbench.core.store import PathLike
from workbench.models.sampling import GREEDY, Sampling

if TYPE_CHECKING:
    from workbench.models.stepwise import Session
    from workbench.text.tokenizers import Tokenizer

CPU, METAL = "CPU", "Metal"
# Keys of a GGUF's header, then of a config.json.
_RECURRENT = re.compile(
    r"\.(ssm|wkv|shortconv|kda)\.|^(mamba_|ssm_|linear_conv_|linear_attn_|conv_L_cache|conv_kernel)"
)
_EXPERTS = re.compile(r"\.expert_count$|^(num|num_local|n_routed)_experts$")
_MTP = re.compile(r"nextn_predict_layers$|^mtp_num_hidden_layers$")


class Description(ABC):
    """A model in any format, as far as it can be known without loading it."""

    name: str  # for people
    path: Path  # its file or folder
    size_bytes: int  # of its weights

    @property
    def rolls_back(self) -> bool:
        """False for a recurrent or hybrid model, whose rejected tokens cost a second pass."""
        return not any(_RECURRENT.search(key) for key in self._settings)

    @property
    def has_mtp_head(self) -> bool:
        """Whether it declares layers of its own that predict several tokens."""
        return any(value and _MTP.search(key) for key, value in self._settings.items())

    @property
    def has_experts(self) -> bool:
        return any(value and _EXPERTS.search(key) for key, value in self._settings.items())

    @property
    def _settings(self) -> Mapping[str, Any]:
        return getattr(self, "metadata", {})

    @property
    @abstractmethod
    def content_hash(self) -> str:
        """Of the weights. Stored answers and curves are filed under it."""

    @property
    @abstractmethod
    def tokenizer(self) -> "Tokenizer": ...

    @property
    @abstractmethod
    def end_tokens(self) -> frozenset[int]:
        """The ids that end an answer: none, one or several."""

    @property
    @abstractmethod
    def context_length(self) -> int | None:
        """The context that it was trained for, if that is known."""

    @abstractmethod
    def chat_prompt(self, messages: Messages) -> str:
        """The messages, or one user's text, in the model's chat template if it has one."""

    @abstractmethod
    def require_room(self, ctx: int) -> None:
        """Refuses a context that the model was not trained for, or that memory cannot hold."""

    def prompt_tokens(self, text: str) -> TokenArray:
        """The ids of `text`, behind one start token if the model expects it."""
        ids, start = self.tokenizer.encode(text), as_token_ids(self.tokenizer.encoder.leading)
        # A chat template may have written it already.
        return ids if np.array_equal(ids[: len(start)], start) else np.concatenate([start, ids])

    def context_for(self, prompt_tokens: int, new_tokens: int, ctx: int | None = None) -> int:
        """A context that holds the prompt and as much of the answer as the limit allows."""
        limit = ctx or self.context_length
        if limit and prompt_tokens >= limit:
            remedy = "raise ctx" if ctx else "pick a model with a longer context"
            raise InputError(
                f"The prompt has {prompt_tokens:,} tokens, which leaves {self.name} no room in a "
                f"context of {limit:,}. Shorten it, or {remedy}."
            )
        wanted = prompt_tokens + new_tokens
        return ctx or min(wanted, limit or wanted)


ModelSource = Description | PathLike | None


class PassTimes(NamedTuple):
    pass_ms: list[float]
    checkpoint_ms: float = 0.0
    restore_ms: float = 0.0


class LoadedModel(ABC):
    """A model in memory, with room for `ctx` tokens. Timing leaves the context as it was."""

    model: Description
    ctx: int
    can_roll_back: bool  # whether rejected tokens can be dropped without a second pass
    device: str  # such as "Metal"
    engine: str  # such as "llama-cpp-python 0.3.38"

    @abstractmethod
    def fill_to(self, depth: int) -> None:
        """Leaves exactly `depth` tokens in the context."""

    @abstractmethod
    def generation_ms(self, tokens: int) -> float:
        """Milliseconds a token of plain greedy generation."""

    @abstractmethod
    def time_passes(self, sizes: Sequence[int]) -> PassTimes:
        """A pass of each size, one after another, picking a token at every position."""

    @abstractmethod
    def answer(
        self, prompt: Sequence[int], most: int, ends: Collection[int], sampling: Sampling = GREEDY
    ) -> tuple[int, ...]:
        """The plain answer, up to and including an end token. It replaces the context."""

    @abstractmethod
    def close(self) -> None: ...

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


@dataclass
class Engine(ABC):
    """A model and how to run it. `None` leaves a setting to the engine."""

    name: ClassVar[str]
    gives_logits: ClassVar[bool] = False  # whether it has a `session`
    model: Description
    threads: int | None = None
    gpu_layers: int | None = None

    @staticmethod
    @abstractmethod
    def version() -> str:
        """Raises `UnavailableError`, saying how to get it, if the engine is not installed."""

    def label(self) -> str:
        """The name and version, as a timing's `engine` column gives them."""
        return f"{self.name} {self.version()}"

    @staticmethod
    def reads(source: ModelSource) -> bool:
        """False if the model is plainly in another engine's format. It fetches no weights."""
        return True

    @staticmethod
    @abstractmethod
    def describe(source: ModelSource) -> Description:
        """Finds the model in a format that this engine reads. It works without the engine."""

    @abstractmethod
    def device(self) -> str:
        """Where the model would run, without loading it."""

    def load(self, ctx: int) -> LoadedModel:
        """An engine overrides either this or, if it gives logits, `session`."""
        return self.session(ctx)

    def session(self, ctx: int) -> "Session":
        raise UnavailableError(f"{self.name} gives no logits, so our drafters cannot run in it.")
