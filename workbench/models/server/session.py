"""Answers and timings from llama-server, by its own clock."""

import functools
import os
import random
import shlex
import weakref
from collections.abc import Collection, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import islice

from workbench.core import store
from workbench.core.checks import TokenArray, as_token_ids
from workbench.core.errors import InputError, UnavailableError
from workbench.core.host.probes import positive
from workbench.models.heads import Draft, drafts_for, named_draft
from workbench.models.model import Model
from workbench.models.sampling import GREEDY, Sampling
from workbench.models.server import flags as server_flags
from workbench.models.server import room
from workbench.models.server.command import ServerCommand
from workbench.models.server.process import GPU_WARM_UP, Completion, Server
from workbench.models.server.program import Program
from workbench.models.session import CPU, LLAMA_SERVER, PassTimes, Session
from workbench.text.vocabulary import Encoder, without_surrogates

# The server drafts nothing into the last places of its context.
_SPARE = 4
# Several servers may be up at once, and each would keep up to 8 GB of old prompts.
_SMALL_PROMPT_CACHE = "--cache-ram 256"
_USUAL_LARGEST_PASS = 65
# Plain passes are timed in a run, and write words that no prompt of ours holds.
_PLAIN_RUN, _UNSEEN = 6, 8
# The user's command may set any of these, and a pass is to be timed without them.
_UNCONSTRAINED = {"mirostat": 0, "grammar": "", "stop": [], "cache_prompt": True}


class ServerSession(Session):
    """Runs the user's `command`, or else a plain one for the llama-server on PATH.

    Its server starts at the first use, and again when a use needs other flags.
    """

    name = LLAMA_SERVER

    def __init__(
        self,
        model: Model,
        threads: int | None = None,
        gpu_layers: int | None = None,
        command: ServerCommand | None = None,
    ) -> None:
        super().__init__(model, threads, gpu_layers)
        self.command = command or ServerCommand.plain(model.path, self.threads, self.gpu_layers)
        self.program = self.command.program
        if command:  # A stored curve is filed under these two.
            layers = command.value("--gpu-layers") or ""
            self.threads = positive(command.value("--threads")) or None
            self.gpu_layers = int(layers) if layers.isdecimal() else None
        elif threads is None:
            self.threads = positive(os.environ.get("OMP_NUM_THREADS")) or None
        self._servers: weakref.WeakKeyDictionary[Server, int] = weakref.WeakKeyDictionary()
        model.spare_encoder = functools.partial(_encoder_in_server, model, self.program)

    @staticmethod
    def version() -> str:
        return str(Program().build)

    @property
    def engine(self) -> str:
        return f"{self.name} {self.program.build}"

    @property
    def device(self) -> str:
        on_cpu = (
            self.command.value("--gpu-layers") == "0" or self.command.value("--device") == "none"
        )
        return CPU if on_cpu else self.program.device

    @property
    def sampling(self) -> Sampling:
        return self.command.sampling(self.model)

    @property
    def context_limit(self) -> int | None:
        return min(filter(None, [self.command.context, self.model.context_length]), default=None)

    @property
    def answer_settings(self) -> list[str]:
        """Any flag may matter, such as a penalty or an adapter, unless it is known not to."""
        ignored = ("--model", "--hf-repo", "--hf-file", "--threads", "--gpu-layers", "--ctx-size")
        flags = server_flags.in_arguments(self.command.arguments)
        kept = (f for f in flags if not (f.speculates or f.is_private or f.name in ignored))
        return [word for flag in kept for word in flag.typed]

    def accepts(self, flags: str) -> bool:
        return self.program.accepts(flags)

    def drafts(self, named: Iterable[store.PathLike] = ()) -> list[Draft]:
        """The heads and draft models that this build runs. The command's own is among them."""
        named = list(named)
        for draft in (named_draft(self.model, source) for source in named):
            if not self.program.runs(draft):
                raise UnavailableError(f"{self.engine} cannot run {draft.name}; upgrade llama.cpp.")
        if own := self.command.value("--spec-draft-model"):
            named.append(own)
        return list(filter(self.program.runs, drafts_for(self.model, named)))

    def serve(self, ctx: int, flags: str | None = "", program: Program | None = None) -> Server:
        """A new server, which the caller closes. `flags` take the place of the command's own
        speculation, which None keeps, and `program` that of its program.
        """
        program = program or self.program
        if flags and (objection := program.refusal(shlex.split(flags))):
            raise UnavailableError(
                f"{self.engine} does not take `{flags}` ({objection}). "
                "Upgrade llama.cpp; b9222 has the flags that the workbench uses."
            )
        command = replace(self._command_for(ctx, flags), program=program)
        needed = room.needed_bytes(self.model, command)
        held = sum(size for server, size in self._servers.items() if server.running)
        room.require(self.model.name, needed, held, self._gpu_bytes)
        server = Server(self.model.name, command)
        self._servers[server] = needed
        return server

    def groups(self, ctx: int, flags: Sequence[str | None]) -> list[list[str | None]]:
        """The servers in their order, with as many at a time as memory holds."""
        free, held = room.free_bytes(self._gpu_bytes), 0
        groups: list[list[str | None]] = []
        for one in flags:
            needed = room.needed_bytes(self.model, self._command_for(ctx, one))
            if not groups or held + needed > free:
                groups.append([])
                held = 0
            groups[-1].append(one)
            held += needed
        return groups

    @property
    def _gpu_bytes(self) -> int:
        return 0 if self.device == CPU else self.program.gpu_bytes

    def _command_for(self, ctx: int, flags: str | None) -> ServerCommand:
        theirs = self.command
        command = theirs.with_speculation(theirs.speculation if flags is None else flags)
        if not theirs.context:  # It would take all the memory that there is.
            tokens = (max(ctx, *GPU_WARM_UP) + _SPARE) * theirs.slots_sharing_context
            command = command.with_flags("-c", str(tokens))
        if self.threads and not theirs.value("--threads"):
            command = command.with_flags("-t", str(self.threads))
        if not theirs.value("--cache-ram") and self.accepts(_SMALL_PROMPT_CACHE):
            command = command.with_flags(*_SMALL_PROMPT_CACHE.split())
        return command

    def _open(self, ctx: int, owned: ExitStack) -> None:
        if self.context_limit and ctx > self.context_limit:
            raise InputError(
                f"{self.model.name} has a context of {self.context_limit:,} tokens in this server, "
                f"not {ctx:,}. Shorten the text, or give it a longer context."
            )
        self._running = owned.enter_context(ExitStack())
        self._started_with: tuple[int, str] | None = None
        self._depth, self._largest = 0, min(_USUAL_LARGEST_PASS, ctx)

    def fill_to(self, depth: int) -> None:
        self._depth = depth  # The next request fills it, and the server keeps that prompt.

    def time_prompt(self, tokens: int) -> None:
        server = self._server if self._started_with else self._serving(self.ctx)
        done = server.complete(self._filler(tokens), 1, cache_prompt=False)
        self.prompt_reads.append((done.prompt_read, done.prompt_ms))

    def answer(
        self, prompt: Sequence[int], most: int, ends: Collection[int], sampling: Sampling = GREEDY
    ) -> tuple[int, ...]:
        # A cached prefix changes the rounding, and so could make an answer depend on the last.
        fields = vars(sampling) | {"cache_prompt": False}
        tokens = self._serving(self.ctx).complete(prompt, most, **fields).tokens[:most]
        return tokens[: next((at + 1 for at, token in enumerate(tokens) if token in ends), most)]

    def generation_ms(self, tokens: int) -> float:
        prompt = self._filler(max(1, self._depth))
        fields = _UNCONSTRAINED | {"temperature": 0, "ignore_eos": True}
        done = self._serving(self.ctx).complete(prompt, tokens + 1, **fields)
        self.prompt_reads.append((done.prompt_read, done.prompt_ms))
        if len(done.tokens) < 2:
            raise InputError(f"{self.model.name} has no room to generate after {self._depth:,}.")
        return done.ms / (len(done.tokens) - 1)

    def time_passes(self, sizes: Sequence[int]) -> PassTimes:
        """A checkpoint, where the model needs one, is part of each pass that has a draft."""
        self._largest = max(self._largest, *sizes)
        # A plain pass that follows one of another size is timed alone, and the others in a run.
        steady_ms = self._plain_ms(_PLAIN_RUN) if sizes.count(1) > 1 else 0
        times = []
        for at, size in enumerate(sizes):
            if size > 1:
                times.append(self._verify(size).ms)
            else:
                times.append(steady_ms if 1 in sizes[:at] else self._plain_ms(1))
        return PassTimes(times)

    def _serving(self, ctx: int, flags: str = "") -> Server:
        self._require_loaded()
        if self._started_with != (ctx, flags):
            self._running.close()
            self._started_with = None
            self._server = self._running.enter_context(self.serve(ctx, flags))
            self._started_with = ctx, flags
        return self._server

    def _truncates(self, server: Server) -> bool:
        """Whether it goes back two tokens by dropping them, and not by way of a checkpoint."""
        start, (one, other) = self._words[2:10], self._words[:2]
        server.complete([*start, one, one], 1, **_UNCONSTRAINED)
        return server.complete([*start, other], 1, **_UNCONSTRAINED).prompt_cached == len(start)

    def _verify(self, size: int) -> Completion:
        """Makes the server verify a draft of `size` - 1 tokens, and accept it, in a single pass.

        The prompt ends with a cycle of different tokens, which `ngram-simple` drafts again. One
        token over and over would be simpler, but would use few of a mixture's experts.
        """
        return self._forced(self._cycle, size + 1, drafted=size - 1)

    def _plain_ms(self, passes: int) -> float:
        """Of a pass with no draft, and so no checkpoint: its tokens are new to the context."""
        return self._forced(self._words[:_UNSEEN], passes + 1, drafted=0).ms / passes

    @property
    def _cycle(self) -> list[int]:
        return self._words[_UNSEEN : _UNSEEN + self._largest + 1]

    def _forced(self, words: list[int], count: int, drafted: int) -> Completion:
        """Has it write these words, none twice: all are favoured, and the recent ones penalised."""
        cycle = self._cycle
        deepest = (self.context_limit or 2**31) - _SPARE - max(self._largest, _UNSEEN)
        if deepest <= len(cycle) or len(cycle) <= self._largest:
            raise InputError(
                f"{self.model.name} has too short a context or too few plain tokens to time "
                f"passes of {self._largest} in {self.name}."
            )
        flags = "--spec-type ngram-simple --spec-ngram-simple-size-n 1 --spec-ngram-simple-size-m"
        ctx = max(self.ctx, len(cycle) + 1) + max(self._largest, _UNSEEN)
        started = self._started_with
        server = self._serving(ctx, f"{flags} {max(1, self._largest - 1)}")
        # Between requests it treats a sliding window as it does a state, though not within one.
        if started != self._started_with and not self.model.shape("attention.sliding_window"):
            self.can_roll_back = self._truncates(server)
        prompt = self._filler(max(1, min(self._depth, deepest) - len(cycle))) + cycle
        if not drafted:  # Two new tokens make the pass before these differ in size.
            prompt[-2:] = random.sample(cycle, 2)
        done = server.complete(
            prompt,
            count,
            logit_bias=[[token, 1000] for token in words],
            # The penalty comes second, so that it looks at few tokens and costs no time.
            samplers=["top_k", "penalties", "temperature"],
            top_k=len(words),
            repeat_last_n=len(words) - 1,
            presence_penalty=1000,
            temperature=0,
            **_UNCONSTRAINED,
        )
        self.prompt_reads.append((done.prompt_read, done.prompt_ms))
        if (len(done.tokens), done.drafted, done.accepted) != (count, drafted, drafted):
            raise UnavailableError(
                f"{self.engine} was to verify a draft of {drafted} for {self.model.name}, but "
                f"drafted {done.drafted} and kept {done.accepted}. Give a curve, or another engine."
            )
        return done

    def _filler(self, count: int) -> list[int]:
        """The same at every depth, so that the server reads only what is new."""
        return random.Random(0).choices(self._words[_UNSEEN:], k=count)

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


def _encoder_in_server(model: Model, program: Program) -> Encoder:
    """For a vocabulary that only llama.cpp can split. The weights are mapped, and never read."""
    idle = "-c 256 -ngl 0 -np 1 --no-warmup --no-repack --no-mmproj".split()  # noqa: SIM905
    command = ServerCommand(program, ("-m", str(model.path), *idle))
    server = Server(model.name, command.with_speculation(""))

    def encode(text: str) -> TokenArray:
        return as_token_ids(server.tokenize(without_surrogates(text)))

    weakref.finalize(encode, server.close)
    return Encoder.observing(encode, server.tokenize("a", add_special=True))
