"""Answers and timings from llama-server, by its own clock."""

import functools
import os
import random
import shlex
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NoReturn

from workbench.core.errors import InputError, UnavailableError
from workbench.core.host.probes import positive
from workbench.models import locate
from workbench.models.engine import CPU, Engine, LoadedModel, ModelSource, PassTimes
from workbench.models.sampling import GREEDY, Sampling
from workbench.models.server import program
from workbench.models.server.process import Completion, Server
from workbench.models.server.program import SERVER

# The server drafts nothing into the last places of its context.
_SPARE = 4
# Several servers may be up at once, and each would keep up to 8 GB of old prompts.
_SMALL_PROMPT_CACHE = "--cache-ram 256"
_USUAL_LARGEST_PASS = 65


@dataclass
class ServerEngine(Engine):
    name = SERVER
    describe = staticmethod(locate.model)

    def __post_init__(self) -> None:
        if self.threads is None:
            self.threads = positive(os.environ.get("OMP_NUM_THREADS")) or None

    @staticmethod
    def version() -> str:
        return str(program.build())

    @staticmethod
    def reads(source: ModelSource) -> bool:
        return not locate.is_only_for_mlx(source)

    @staticmethod
    def accepts(flags: str) -> bool:
        """Whether the build on PATH takes these flags, such as a drafter's `server_flags`."""
        return program.refusal(shlex.split(flags)) is None

    def device(self) -> str:
        return CPU if self.gpu_layers == 0 else program.device()

    def load(self, ctx: int) -> "ServedModel":
        self.model.require_room(ctx)
        return ServedModel(self, ctx)

    def session(self, ctx: int) -> NoReturn:
        raise UnavailableError(
            f"{SERVER} gives no logits, so it serves only advice and reports. Our own drafters run "
            "in llama-cpp-python (`make llama`) or MLX."
        )

    def serve(self, ctx: int, flags: str = "") -> Server:
        """A new server. All that is not named here is left to it, as a user would leave it."""
        if objection := program.refusal(shlex.split(flags)):
            raise UnavailableError(
                f"{self.label()} does not take `{flags}` ({objection}). "
                "Upgrade llama.cpp; b9222 has the flags that the workbench uses."
            )
        arguments = ["-m", str(self.model.path), "-c", str(ctx + _SPARE)]
        for flag, value in (("-t", self.threads), ("-ngl", self.gpu_layers)):
            arguments += [] if value is None else [flag, str(value)]
        arguments += _SMALL_PROMPT_CACHE.split() if self.accepts(_SMALL_PROMPT_CACHE) else []
        return Server(self.model.name, arguments + shlex.split(flags))


class ServedModel(LoadedModel):
    """Its server starts at the first use, and again when that use needs other flags."""

    def __init__(self, engine: ServerEngine, ctx: int) -> None:
        self.model, self.ctx, self._owner = engine.model, ctx, engine
        self.device, self.engine = engine.device(), engine.label()
        self.can_roll_back = self.model.rolls_back
        self._server: Server | None = None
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

    def close(self) -> None:
        if self._server:
            self._server.close()
        self._server = self._started_with = None

    def _serving(self, ctx: int, flags: str = "") -> Server:
        if self._server is None or self._started_with != (ctx, flags):
            self.close()
            self._server, self._started_with = self._owner.serve(ctx, flags), (ctx, flags)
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
                f"passes of {self._largest} in {SERVER}."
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
        ids = list(range(locate.model(self.model).vocab_size))
        random.Random(0).shuffle(ids)
        texts = ((token, self.model.tokenizer.decode([token])) for token in ids)
        plain = (
            token
            for token, text in texts
            if text.isascii() and text.isprintable() and (len(text) == 1 or text.strip().isalnum())
        )
        return list(islice(plain, 2048))
