"""Answers and timings from llama-server, by its own clock."""

import functools
import os
import random
import shlex
from collections.abc import Collection, Sequence
from contextlib import ExitStack
from itertools import islice

from workbench.core.errors import InputError, UnavailableError
from workbench.core.host.probes import positive
from workbench.models.model import Model
from workbench.models.sampling import GREEDY, Sampling
from workbench.models.server import program
from workbench.models.server.process import Completion, Server
from workbench.models.session import CPU, LLAMA_SERVER, PassTimes, Session

# The server drafts nothing into the last places of its context.
_SPARE = 4
# Several servers may be up at once, and each would keep up to 8 GB of old prompts.
_SMALL_PROMPT_CACHE = "--cache-ram 256"
_USUAL_LARGEST_PASS = 65


def placement_flags(threads: int | None, gpu_layers: int | None) -> list[str]:
    """These two settings as llama-server takes them. One that is None is left to it."""
    flags = []
    for flag, value in (("-t", threads), ("-ngl", gpu_layers)):
        if value is not None:
            flags += [flag, str(value)]
    return flags


class ServerSession(Session):
    """Its server starts at the first use, and again when a use needs other flags."""

    name = LLAMA_SERVER

    def __init__(
        self, model: Model, threads: int | None = None, gpu_layers: int | None = None
    ) -> None:
        if threads is None:
            threads = positive(os.environ.get("OMP_NUM_THREADS")) or None
        super().__init__(model, threads, gpu_layers)

    @staticmethod
    def version() -> str:
        return str(program.build())

    @staticmethod
    def accepts(flags: str) -> bool:
        """Whether the build on PATH takes these flags, such as a drafter's `server_flags`."""
        return program.refusal(shlex.split(flags)) is None

    @property
    def device(self) -> str:
        return CPU if self.gpu_layers == 0 else program.device()

    def serve(self, ctx: int, flags: str = "") -> Server:
        """A new server, which the caller closes. What is not named here is left to its defaults."""
        if objection := program.refusal(shlex.split(flags)):
            raise UnavailableError(
                f"{self.engine} does not take `{flags}` ({objection}). "
                "Upgrade llama.cpp; b9222 has the flags that the workbench uses."
            )
        arguments = ["-m", str(self.model.path), "-c", str(ctx + _SPARE)]
        arguments += placement_flags(self.threads, self.gpu_layers)
        if self.accepts(_SMALL_PROMPT_CACHE):
            arguments += _SMALL_PROMPT_CACHE.split()
        return Server(self.model.name, arguments + shlex.split(flags))

    def _open(self, ctx: int, owned: ExitStack) -> None:
        self.model.require_room(ctx)
        self._running = owned.enter_context(ExitStack())
        self._started_with: tuple[int, str] | None = None
        self._depth, self._largest = 0, min(_USUAL_LARGEST_PASS, ctx)
        self._ending: list[int] = []

    def fill_to(self, depth: int) -> None:
        self._depth = depth  # The next request fills it, and the server keeps that prompt.

    def answer(
        self, prompt: Sequence[int], most: int, ends: Collection[int], sampling: Sampling = GREEDY
    ) -> tuple[int, ...]:
        # A cached prefix changes the rounding, and so could make an answer depend on the last.
        fields = vars(sampling) | {"cache_prompt": False}
        tokens = self._serving(self.ctx).complete(prompt, most, **fields).tokens[:most]
        return tokens[: next((at + 1 for at, token in enumerate(tokens) if token in ends), most)]

    def generation_ms(self, tokens: int) -> float:
        prompt = self._filler(max(1, self._depth))
        done = self._serving(self.ctx).complete(prompt, tokens + 1, temperature=0, ignore_eos=True)
        if len(done.tokens) < 2:
            raise InputError(f"{self.model.name} has no room to generate after {self._depth:,}.")
        return done.ms / (len(done.tokens) - 1)

    def time_passes(self, sizes: Sequence[int]) -> PassTimes:
        """A checkpoint, where the model needs one, is part of each pass that has a draft."""
        self._largest = max(self._largest, *sizes)
        times = [
            self._verify(size, resized=1 not in sizes[:at]).ms for at, size in enumerate(sizes)
        ]
        return PassTimes(times)

    def _serving(self, ctx: int, flags: str = "") -> Server:
        self._require_loaded()
        if self._started_with != (ctx, flags):
            self._running.close()
            self._started_with = None
            self._server = self._running.enter_context(self.serve(ctx, flags))
            self._started_with = ctx, flags
        return self._server

    def _verify(self, size: int, *, resized: bool) -> Completion:
        """Makes the server verify a draft of `size` - 1 tokens, and accept it, in a single pass.

        The prompt ends with a cycle of different tokens, which `ngram-simple` drafts again. The
        model must agree: the cycle is favoured, and all of it but the next token is penalised.
        One token over and over would be simpler, but would use few of a mixture's experts.
        """
        cycle = self._words[: self._largest + 1]
        room = (self.model.context_length or 2**31) - _SPARE - self._largest
        if room <= len(cycle) or len(cycle) <= self._largest:
            raise InputError(
                f"{self.model.name} has too short a context or too few plain tokens to time "
                f"passes of {self._largest} in {self.name}."
            )
        prompt = self._filler(max(1, min(self._depth, room) - len(cycle))) + cycle
        if size == 1:
            # Two new tokens make the pass before this one differ in size. The rest keep them.
            if resized:
                self._ending = random.sample(cycle, 2)
            prompt[-2:] = self._ending
        flags = "--spec-type ngram-simple --spec-ngram-simple-size-n 1 --spec-ngram-simple-size-m"
        ctx = max(self.ctx, len(cycle) + 1) + self._largest
        done = self._serving(ctx, f"{flags} {max(1, self._largest - 1)}").complete(
            prompt,
            size + 1,
            logit_bias=[[token, 1000] for token in cycle],
            # The penalty comes second, so that it looks at few tokens and costs no time.
            samplers=["top_k", "penalties", "temperature"],
            top_k=len(cycle),
            repeat_last_n=len(cycle) - 1,
            presence_penalty=1000,
            temperature=0,
            mirostat=0,
        )
        if (len(done.tokens), done.drafted, done.accepted) != (size + 1, size - 1, size - 1):
            raise UnavailableError(
                f"{self.engine} did not verify {size} tokens of {self.model.name} in one pass: it "
                f"drafted {done.drafted} and kept {done.accepted}. Give a curve, or another engine."
            )
        return done

    def _filler(self, count: int) -> list[int]:
        """The same at every depth, so that the server reads only what is new."""
        return random.Random(0).choices(self._words, k=count)

    @functools.cached_property
    def _words(self) -> list[int]:
        """Ordinary tokens: no end or control token, and no part of a character."""
        ids = list(range(self.model.vocab_size))
        random.Random(0).shuffle(ids)
        texts = ((token, self.model.tokenizer.decode([token])) for token in ids)
        plain = (
            token
            for token, text in texts
            if text.isascii() and text.isprintable() and (len(text) == 1 or text.strip().isalnum())
        )
        return list(islice(plain, 2048))
