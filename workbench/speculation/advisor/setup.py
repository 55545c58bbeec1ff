"""The model that advice is for, and how its user runs it."""

import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

from workbench.chats.log import Log
from workbench.chats.reading import Reading
from workbench.chats.transcribe import transcribe
from workbench.chats.transcript import Transcript
from workbench.core.errors import InputError, UnavailableError, WorkbenchWarning
from workbench.models import engines
from workbench.models.curve import VerifyCurve
from workbench.models.measure_curve import curve_for
from workbench.models.model import Model, ModelSource
from workbench.models.options import RunOptions, overridden
from workbench.models.sampling import Sampling
from workbench.models.server.command import ServerCommand
from workbench.models.server.program import Program
from workbench.models.server.session import ServerSession
from workbench.models.session import Session
from workbench.serve import build
from workbench.serve import command as serve_command
from workbench.speculation.drafters.running import Target
from workbench.speculation.drafters.setting import SERVE, Setting
from workbench.speculation.runs import recording
from workbench.text import tokenizers
from workbench.text.tokenizers import Tokenizer, TokenizerSource

_SAMPLING_FLAGS = {
    "temperature": "--temp",
    "top_k": "--top-k",
    "top_p": "--top-p",
    "min_p": "--min-p",
}


@dataclass(frozen=True)
class Setup:
    """Logs need no generation and a given curve no timing, so there may be no model at all."""

    log: Log
    options: RunOptions
    session: Session | None
    model: Model | None
    tokenizer: Tokenizer | None
    timed_curve: bool = False  # whether the curve is this model's, timed now

    @classmethod
    def of(
        cls,
        log: Log,
        source: ModelSource | ServerCommand,
        named: TokenizerSource,
        options: RunOptions,
        *,
        timed_here: bool,
    ) -> Self:
        session = model = None
        only_prompts = log.entries == log.conversations and not any(
            c.logged for c in log.conversations
        )
        if only_prompts and named is not None and source is None and not timed_here:
            raise InputError(
                "There are no logged answers here, only prompts. Give a log, or give model= in "
                "place of tokenizer= to have them answered."
            )
        if isinstance(source, ServerCommand):
            session = engines.session_to_advise(None, options, source)
        elif timed_here or log.needs_answers:
            session = engines.session_to_advise(source, options)
        elif source is not None:
            model = engines.describe(source, options.get("engine"))
        model = session.model if session else model
        if options.get("temperature") is not None and not log.needs_answers:
            message = "Logged answers keep the temperature that they were written with."
            warnings.warn(message, WorkbenchWarning, stacklevel=3)
        return cls(log, options, session, model, _tokenizer(named, model, log))

    @property
    def in_server(self) -> bool:
        """Whether llama-server can run the model."""
        return self.model is None or self.model.format == "gguf"

    @property
    def server(self) -> ServerSession | None:
        return self.session if isinstance(self.session, ServerSession) else None

    @cached_property
    def program(self) -> Program | None:
        """The llama-server that the advice is held to. Another machine's curve leaves it open."""
        if self.server:
            return self.server.program
        if not (self.in_server and self.options.get("engine") == ServerSession.name):
            return None
        try:
            return Program() if Program().build else None
        except UnavailableError:
            return None

    @cached_property
    def patched(self) -> Path | None:
        """The program of `workbench serve`, if it has been built."""
        return build.built() if self.in_server else None

    @property
    def sampling(self) -> Sampling:
        """What was asked for, or else what the user's line or the model does."""
        return overridden(self.session.sampling if self.session else Sampling(), self.options)

    def transcribe(self, max_tokens: int, *, one_thought: bool) -> tuple[list[Transcript], Reading]:
        """With `one_thought`, a thinking model answers one prompt a workload: each takes long."""
        if self.session is None:
            return transcribe(self.log, self.tokenizer, self.model.template if self.model else None)
        if not (self.log.needs_answers and recording.thinks(self.session.model.template)):
            return recording.record(self.log, self.session, max_tokens, self.sampling)
        log = self.log.first_of_each(1, logs_too=False) if one_thought else self.log
        return recording.record_thoughts(log, self.session, max_tokens, self.sampling)

    def target(
        self, given: VerifyCurve | None, transcripts: list[Transcript], largest_pass: int
    ) -> Target:
        """With the given curve, or else one that is timed now, at the depths of the transcripts."""
        if given is None:
            assert self.session is not None
            curve = curve_for(self.session, transcripts, largest_pass)
        else:
            curve = given.reaching(max(len(one.prompt) + len(one.answer) for one in transcripts))
            # A list of pass times cannot say that a rejected draft costs this model a second pass.
            model = self.model or (self.tokenizer and Model.behind(self.tokenizer))
            curve = replace(curve, replays=True) if model and not model.rolls_back else curve
        older = self.program is not None and self.program.build.up_to_b9222
        return Target(curve, self.tokenizer, slots=self.line.slots, older=older)

    @cached_property
    def line(self) -> ServerCommand:
        """The user's own line, with any sampling that they asked for besides.

        Threads and layers that were timed in another engine may not suit their server.
        """
        path = self.model.path if self.model else None
        line = self.server.command if self.server else ServerCommand.plain(path)
        for name, flag in _SAMPLING_FLAGS.items():
            if self.options.get(name) is not None:
                line = line.with_flags(flag, f"{getattr(self.sampling, name):g}")
        return line

    def command(self, setting: Setting) -> list[str] | None:
        """The line with only its speculation changed, if any line runs this setting."""
        if setting.name == SERVE:
            return serve_command.line(self.line.with_speculation("").arguments)
        if not self.in_server or setting.server_flags is None:
            return None
        flags = "" if setting.family == "none" else setting.server_flags
        return self.line.with_speculation(flags).words


def _tokenizer(source: TokenizerSource, model: Model | None, log: Log) -> Tokenizer | None:
    if source is None and model:
        return model.tokenizer
    if source is None and not log.conversations:
        return None  # the log is in ids already
    named = tokenizers.tokenizer(source)
    if model and named.fingerprint != model.tokenizer.fingerprint:
        raise InputError(
            f"{model.name} would run here, and {named.name} is not its tokenizer. A tokenizer "
            "alone serves for logged answers with a curve; otherwise name its model instead."
        )
    return named
