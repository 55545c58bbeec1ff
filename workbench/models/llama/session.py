"""A model loaded in llama.cpp: the forward pass, and going back on it."""

import ctypes
import threading
import time
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

import numpy as np

from workbench.core.checks import Tokens, whole_number
from workbench.core.errors import InputError, UnavailableError
from workbench.models import footprint, llama
from workbench.models.llama import device, weights
from workbench.models.llama.device import Gpu
from workbench.models.model import Model
from workbench.models.session import CPU, LLAMA_CPP
from workbench.models.stepwise import Logits, StepwiseSession, WhichLogits


class Checkpoint(NamedTuple):
    """Holds only what truncation cannot bring back, which for most models is nothing."""

    position: int
    state: Any


class LlamaSession(StepwiseSession):
    """`gpu_layers=None` uses a GPU if there is one.

    Whatever would make llama.cpp abort the process is refused here first.
    """

    name = LLAMA_CPP

    def __init__(
        self,
        model: Model,
        threads: int | None = None,
        gpu_layers: int | None = None,
        *,
        batch: int = 512,
        sequences: int = 1,
        mapped: bool = True,
    ) -> None:
        super().__init__(model, llama.default_threads() if threads is None else threads, gpu_layers)
        self.batch = self._largest_batch = whole_number("batch", batch, 1, 8192)
        self.sequences = whole_number("sequences", sequences, 1, min(64, self.batch))
        self._mapped, self._lock = mapped, threading.RLock()

    @staticmethod
    def version() -> str:
        return llama.library().__version__

    @property
    def engine(self) -> str:
        return device.engine()

    @property
    def on_gpu(self) -> bool:
        return self._gpu is not None

    @property
    def _gpu(self) -> Gpu | None:
        return None if self.gpu_layers == 0 else device.gpu()

    @property
    def _layers(self) -> int:
        return self.model.shape("block_count") + 1  # and the output layer

    @property
    def _gpu_share(self) -> float:
        return 1 if self.gpu_layers is None else min(self.gpu_layers / self._layers, 1)

    @property
    def device(self) -> str:
        if not (gpu := self._gpu):
            return CPU
        return gpu.name if self._gpu_share == 1 else f"{gpu.name} + {CPU}"

    def _open(self, ctx: int, owned: ExitStack) -> None:
        self._lib = lib = llama.library()
        self.batch = self._largest_batch
        self._require_room(ctx)
        layers = weights.ALL_LAYERS if self.gpu_layers is None else self.gpu_layers
        handle = weights.load(self.model, layers, self._mapped)
        owned.callback(lambda _: None, handle)  # The weights must outlive the context.
        self._weights = weakref.proxy(handle)
        self._context = self._make_context(handle.pointer, ctx, owned)
        self._memory = lib.llama_get_memory(self._context)
        self.vocab_size = lib.llama_vocab_n_tokens(lib.llama_model_get_vocab(handle.pointer))
        stateful = lib.llama_model_is_recurrent, lib.llama_model_is_hybrid
        self.can_roll_back = not any(is_so(handle.pointer) for is_so in stateful)
        self._batch = lib.llama_batch_init(self.batch, 0, 1)
        owned.callback(lib.llama_batch_free, self._batch)
        self._batch_tokens, self._batch_positions, self._batch_outputs = (
            np.ctypeslib.as_array(field, (self.batch,))
            for field in (self._batch.token, self._batch.pos, self._batch.logits)
        )
        for index in range(self.batch):
            self._batch.n_seq_id[index], self._batch.seq_id[index][0] = 1, 0

    def _require_room(self, ctx: int) -> None:
        """Past its limit Metal still loads, and then fails in a pass."""
        self.model.require_room(ctx, batch=self.batch, sequences=self.sequences)
        whole = self.model.memory_bytes(ctx, batch=self.batch, sequences=self.sequences)
        gpu, needed = self._gpu, self._gpu_share * whole
        if gpu and 0 < gpu.total_bytes < needed:
            raise UnavailableError(
                f"{self.model.name} needs about {needed / 2**30:.1f} GB on the GPU with a "
                f"context of {ctx:,}, and {gpu.name} can hold {gpu.total_bytes / 2**30:.1f} "
                "GB. Pick a smaller model, quantisation or context, or set gpu_layers to "
                f"{self._layers * gpu.total_bytes // whole} or fewer."
            )

    def _make_context(self, pointer: Any, ctx: int, owned: ExitStack) -> Any:
        lib = self._lib
        settings = lib.llama_context_default_params()
        settings.n_ctx = ctx * self.sequences
        settings.n_seq_max = self.sequences
        settings.n_rs_seq = self._affordable_snapshots()
        settings.n_batch = settings.n_ubatch = self.batch
        settings.n_threads = settings.n_threads_batch = self.threads
        # Left on, these two still send long batches to the GPU when no layer lives there.
        settings.op_offload = settings.offload_kqv = self.on_gpu
        context = lib.llama_init_from_model(pointer, settings)
        if not context:
            raise UnavailableError(
                f"llama.cpp cannot make a context of {ctx:,} tokens for {self.model.name}: "
                f"{llama.logged_error()}. Try a smaller context or fewer GPU layers."
            )
        owned.callback(lib.llama_free, context)
        if not lib.llama_get_memory(context):
            raise InputError(f"{self.model.name} is an embedding model; pick one that generates.")
        self.batch = min(self.batch, lib.llama_n_batch(context))
        self.undoes = lib.llama_n_rs_seq(context)
        return context

    def _affordable_snapshots(self) -> int:
        """Each is a copy of the state. Together they may add a tenth to the weights."""
        state = footprint.state_bytes(self.model.metadata)
        return min(self.undoes, max(self.model.size_bytes // 10, 2**26) // max(1, state))

    @contextmanager
    def _in_use(self) -> Iterator[None]:
        with self._lock:
            self._require_loaded()
            yield

    @property
    def position(self) -> int:
        with self._in_use():
            return self._length(0)

    def _length(self, sequence: int) -> int:
        # Asked and not counted, so that it is right even after an interrupt.
        return self._lib.llama_memory_seq_pos_max(self._memory, sequence) + 1

    def decode(self, tokens: Tokens, *, logits: WhichLogits = "last") -> Logits:
        ids = self._checked(tokens)
        with self._in_use():
            start = self._length(0)
            self._require_space(start, len(ids))
            rows = []
            for at in range(0, len(ids), self.batch):
                count = min(self.batch, len(ids) - at)
                ends = logits == "last" and at + count == len(ids)
                self._batch_tokens[:count] = ids[at : at + count]
                self._batch_positions[:count] = np.arange(start + at, start + at + count)
                rows.append(self._forward(count, count if logits == "all" else int(ends)))
            return rows[0] if len(rows) == 1 else np.concatenate(rows)

    def step_sequences(self, tokens: Tokens) -> Logits:
        """Appends one token to each sequence in one pass, as a server with several slots does."""
        ids = self._checked(tokens)
        with self._in_use():
            lengths = [self._length(sequence) for sequence in range(len(ids))]
            self._require_space(max(lengths), 1)
            self._batch_tokens[: len(ids)] = ids
            self._batch_positions[: len(ids)] = lengths
            try:
                for sequence in range(len(ids)):
                    self._batch.seq_id[sequence][0] = sequence
                return self._forward(len(ids), len(ids))
            finally:
                for sequence in range(len(ids)):
                    self._batch.seq_id[sequence][0] = 0

    def batched_ms(self, tokens: int, requests: int) -> float:
        """Milliseconds a token for each of several requests that share every pass. Empties it."""
        self.reset()
        latest, start = self.filler(requests), time.perf_counter()
        for _ in range(tokens):
            latest = self.step_sequences(latest).argmax(axis=1)
        return 1000 * (time.perf_counter() - start) / tokens

    def _forward(self, count: int, outputs: int) -> Logits:
        """Runs the first `count` tokens of the batch, with logits for the last `outputs`."""
        if self._weights.is_cut_short():
            raise InputError(f"{self.model.name} was cut short while in use. Fetch it again.")
        self._batch_outputs[: count - outputs] = 0
        self._batch_outputs[count - outputs : count] = 1
        self._batch.n_tokens = count
        llama.logged_error()  # What was logged earlier is no fault of this pass.
        status = self._lib.llama_decode(self._context, self._batch)
        # A GPU returns before it has finished.
        self._lib.llama_synchronize(self._context)
        device.raise_if_gpu_failed(error := llama.logged_error())
        if status != 0:
            raise UnavailableError(
                f"llama.cpp failed on a batch of {count} ({status}): {error}. "
                "Try a smaller context or fewer GPU layers."
            )
        if outputs == 0:
            return np.empty((0, self.vocab_size), np.float32)
        pointer = self._lib.llama_get_logits(self._context)
        rows = np.empty((outputs, self.vocab_size), np.float32)
        ctypes.memmove(rows.ctypes.data, pointer, rows.nbytes)
        return rows

    def truncate(self, length: int) -> bool:
        with self._in_use():
            if length >= self._length(0):
                return True
            return bool(self._lib.llama_memory_seq_rm(self._memory, 0, int(length), -1))

    def checkpoint(self) -> Checkpoint:
        with self._in_use():
            position, state = self._length(0), None
            if position and not self.can_roll_back:
                partial = self._lib.LLAMA_STATE_SEQ_FLAGS_PARTIAL_ONLY
                size = self._lib.llama_state_seq_get_size_ext(self._context, 0, partial)
                state = (ctypes.c_uint8 * size)()
                self._lib.llama_state_seq_get_data_ext(self._context, state, size, 0, partial)
            return Checkpoint(position, state)

    def restore(self, checkpoint: Checkpoint) -> None:
        with self._in_use():
            position, state = checkpoint
            partial = self._lib.LLAMA_STATE_SEQ_FLAGS_PARTIAL_ONLY
            restored = state is None or self._lib.llama_state_seq_set_data_ext(
                self._context, state, len(state), 0, partial
            )
            # A hybrid model's attention layers still hold the later tokens.
            if not (restored and self._lib.llama_memory_seq_rm(self._memory, 0, position, -1)):
                raise UnavailableError(f"llama.cpp could not restore: {llama.logged_error()}.")

    def reset(self) -> None:
        with self._in_use():
            self._lib.llama_memory_clear(self._memory, False)

    def close(self) -> None:
        with self._lock:
            super().close()
