"""A model loaded in MLX: the forward pass, and going back on it."""

import copy
import math
import os
import statistics
import time
import warnings
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from workbench.core import store
from workbench.core.checks import Tokens
from workbench.core.errors import InputError, WorkbenchWarning
from workbench.models import mlx
from workbench.models.model import Model
from workbench.models.session import CPU, METAL, MLX
from workbench.models.stepwise import Logits, StepwiseSession, WhichLogits

_EMPTY_POOL_EVERY = 256  # tokens, as in mlx-lm


class Checkpoint(NamedTuple):
    position: int
    layers: dict[int, Any]  # copies of those that truncation cannot bring back


class MlxSession(StepwiseSession):
    """Runs one of mlx-lm's networks, with a cache of its own."""

    name, format = MLX, "mlx"
    version = staticmethod(mlx.version)
    batch = 512
    _position = _since_emptied = 0
    _lent: Any = None  # a network that its owner has loaded already

    def __init__(
        self, model: Model, threads: int | None = None, gpu_layers: int | None = None
    ) -> None:
        if threads is not None or gpu_layers:
            message = "MLX ignores threads, and any gpu_layers but 0: it puts all on one device."
            warnings.warn(message, WorkbenchWarning, stacklevel=2)
        super().__init__(model, None, 0 if gpu_layers == 0 else None)
        self._mx = mx = mlx.library()
        self._device = mx.cpu if gpu_layers == 0 else mx.default_device()

    @classmethod
    def around(cls, network: Any, tokenizer: Any) -> Self:
        """For the pair that `mlx_lm.load` returns."""
        mlx.library()
        from mlx.utils import tree_flatten

        folder = getattr(tokenizer, "name_or_path", None)
        if not folder or not hasattr(network, "layers"):
            raise InputError("Give the model and the tokenizer that mlx_lm.load() returned.")
        model = Model.from_folder(Path(folder), "this model")
        # It may have been changed since it was loaded, and its speed depends only on its shapes.
        shapes = [
            (key, one.shape, str(one.dtype)) for key, one in tree_flatten(network.parameters())
        ]
        model.content_hash = store.key_of(model.metadata, shapes)
        session = cls(model)
        session._lent = network
        return session

    @property
    def device(self) -> str:
        if self._device == self._mx.cpu:
            return CPU
        return METAL if self._mx.metal.is_available() else "GPU"

    def _open(self, ctx: int, owned: ExitStack) -> None:
        from mlx_lm.generate import wired_limit
        from mlx_lm.models import cache

        self.model.require_room(ctx)
        self.vocab_size, self._caches = self.model.vocab_size, cache
        self._network = self._read_network() if self._lent is None else self._lent
        self._empty_cache()
        self.undoes = 0
        self.can_roll_back = cache.can_trim_prompt_cache(self._layers)
        # As mlx-lm does, or macOS may page a large model out between tokens.
        owned.enter_context(wired_limit(self._network))

    def _read_network(self) -> Any:
        from mlx_lm.utils import load_model

        mx = self._mx
        try:
            with mx.stream(self._device):
                network, _ = load_model(self.model.path, lazy=True)
                if self._device == mx.cpu:  # It has fast kernels only for 32 bits.
                    network.set_dtype(mx.float32)
                mx.eval(network.parameters())
        except (ValueError, TypeError, KeyError, RuntimeError, OSError) as error:
            cause = str(error).split(os.linesep)[0].rstrip(".: ")
            raise InputError(
                f"MLX cannot load {self.model.name}: {cause:.300}. Fetch it again, or upgrade "
                "mlx-lm if the architecture is new."
            ) from error
        return network

    @property
    def position(self) -> int:
        return self._position

    def _forward(self, ids: Any) -> Any:
        """Only builds the graph. MLX does the work when a result is asked for."""
        self._position, self._last_pass = self._position + len(ids), len(ids)
        return self._network(ids[None], cache=self._layers)[0]

    def _finish(self, *results: Any) -> None:
        """The cache too, or a part of this pass would be timed with the next."""
        self._mx.eval(results, [layer.state for layer in self._layers])
        # MLX keeps freed buffers for reuse, and a growing context never asks for the same size.
        self._since_emptied += self._last_pass
        if self._since_emptied >= _EMPTY_POOL_EVERY:
            self._mx.clear_cache()
            self._since_emptied = 0

    def decode(self, tokens: Tokens, *, logits: WhichLogits = "last") -> Logits:
        mx, ids = self._mx, self._checked(tokens)
        self._require_space(self._position, len(ids))
        if logits == "last" and len(ids) > 1:  # Logits that nobody asks for are never computed.
            self.decode(ids[:-1], logits="none")
            ids = ids[-1:]
        rows = [np.empty((0, self.vocab_size), np.float32)]
        with mx.stream(self._device):
            for at in range(0, len(ids), self.batch):
                scores = self._forward(mx.array(ids[at : at + self.batch]))
                wanted = [] if logits == "none" else [scores.astype(mx.float32)]
                self._finish(*wanted)
                rows += map(np.asarray, wanted)
        return rows[-1] if len(rows) <= 2 else np.concatenate(rows[1:])

    def generation_ms(self, tokens: int, *, limit_s: float = math.inf) -> float:
        """As mlx-lm generates: each pass is built while the one before it runs."""
        mx, before = self._mx, self.checkpoint()
        self._require_space(self._position, tokens)
        with mx.stream(self._device):
            token, done, start = mx.array(self.filler(1)), 0, time.perf_counter()
            while done < tokens and (not done or time.perf_counter() - start < limit_s):
                following = self._forward(token).argmax(axis=-1)
                mx.async_eval(following)
                token.item()
                token, done = following, done + 1
            self._finish(token)
        seconds = time.perf_counter() - start
        self.restore(before)
        return 1000 * seconds / done

    def overlap(self) -> float:
        tokens = min(16, self.ctx - self._position)
        shares = [
            self.generation_ms(tokens) / statistics.median(self.time_passes([1] * tokens).pass_ms)
            for _ in range(3)
        ]
        return min(1.0, statistics.median(shares))

    def _keeps_everything(self, layer: Any) -> bool:
        return type(layer) is self._caches.KVCache

    def _can_drop(self, layer: Any, count: int) -> bool:
        """A sliding window forgets as a pass begins, so it can undo only part of the last one."""
        windowed = type(layer) is self._caches.RotatingKVCache
        recent = count < self._last_pass and (windowed or layer.is_trimmable())
        return recent or self._keeps_everything(layer)

    def truncate(self, length: int) -> bool:
        count = self._position - length
        if not count:
            return True
        if not all(self._can_drop(layer, count) for layer in self._layers):
            return False
        with self._mx.stream(self._device):
            for layer in self._layers:
                layer.trim(count)
                if type(layer) is self._caches.RotatingKVCache:
                    # mlx-lm trims no full window. But a pass of several tokens leaves it in
                    # order, with those tokens added at the end, so they can be cut off.
                    layer.keys = layer.keys[..., :-count, :]
                    layer.values = layer.values[..., :-count, :]
        self._position, self._last_pass = length, max(0, self._last_pass - count)
        return True

    def checkpoint(self) -> Checkpoint:
        self._require_loaded()
        # A copy of an MLX array shares its memory until one of the two is written to.
        layers = enumerate(self._layers)
        copies = {at: copy.deepcopy(one) for at, one in layers if not self._keeps_everything(one)}
        return Checkpoint(self._position, copies)

    def restore(self, checkpoint: Checkpoint) -> None:
        count = self._position - checkpoint.position
        for at, layer in enumerate(self._layers):
            if at in checkpoint.layers:
                self._layers[at] = copy.deepcopy(checkpoint.layers[at])
            else:
                layer.trim(count)
        self._position, self._last_pass = checkpoint.position, 0

    def reset(self) -> None:
        self._require_loaded()
        self._empty_cache()

    def _empty_cache(self) -> None:
        self._layers = self._caches.make_prompt_cache(self._network)
        self._position = self._last_pass = 0

    def close(self) -> None:
        super().close()
        self._network, self._layers = None, []
        self._mx.clear_cache()
