"""The model that advice is for, and how its user will run it."""

import shlex
import warnings
from dataclasses import dataclass, replace
from typing import Self

from workbench.chats.log import Log
from workbench.chats.reading import Reading
from workbench.chats.transcribe import transcribe
from workbench.chats.transcript import Transcript
from workbench.core.errors import InputError, WorkbenchWarning
from workbench.models import engines
from workbench.models.curve import VerifyCurve
from workbench.models.measure_curve import curve_for
from workbench.models.model import Model, ModelSource
from workbench.models.options import RunOptions, sampling_for
from workbench.models.sampling import Sampling
from workbench.models.server.session import placement_flags
from workbench.models.session import Session
from workbench.speculation.drafters.setting import Setting
from workbench.speculation.runs.recording import record
from workbench.text import tokenizers
from workbench.text.tokenizers import Tokenizer, TokenizerSource


@dataclass(frozen=True)
class Setup:
    """Logs need no generation and a given curve no timing, so there may be no model at all."""

    log: Log
    options: RunOptions
    session: Session | None
    model: Model | None
    tokenizer: Tokenizer | None
    timed_here: bool  # whether the answer depends on any timing of the model on this machine

    @classmethod
    def of(
        cls,
        log: Log,
        source: ModelSource,
        named: TokenizerSource,
        options: RunOptions,
        *,
        timed_here: bool,
    ) -> Self:
        session = model = None
        if timed_here or log.needs_answers:
            session = engines.session_for(source, options)
            model = session.model
        elif source is not None:
            model = engines.describe(source, options.get("engine"))
        if options.get("temperature") is not None and not log.needs_answers:
            message = "Logged answers keep the temperature that they were written with."
            warnings.warn(message, WorkbenchWarning, stacklevel=3)
        return cls(log, options, session, model, _tokenizer(named, model, log), timed_here)

    @property
    def in_server(self) -> bool:
        """Whether llama-server can run the model."""
        return self.model is None or self.model.format == "gguf"

    @property
    def sampling(self) -> Sampling:
        return sampling_for(self.model, self.options)

    @property
    def server_sampling(self) -> Sampling | None:
        """What llama-server does unasked, where the user named no temperature and that differs."""
        named = self.options.get("temperature") is not None
        if named or not (self.model and self.log.needs_answers):
            return None
        own = replace(self.sampling, temperature=self.model.sampling.temperature)
        return None if own.greedy else own

    def transcribe(self, max_tokens: int, sampling: Sampling) -> tuple[list[Transcript], Reading]:
        if self.session:
            return record(self.log, self.session, max_tokens, sampling)
        return transcribe(self.log, self.tokenizer, self.model.template if self.model else None)

    def curve(
        self, given: VerifyCurve | None, transcripts: list[Transcript], largest_pass: int
    ) -> VerifyCurve:
        """The given curve, or else one that is timed now, at the depths of the transcripts."""
        if given is None:
            assert self.session is not None
            return curve_for(self.session, transcripts, largest_pass)
        # A list of pass times cannot say that a rejected draft costs this model a second pass.
        return replace(given, replays=True) if self.model and not self.model.rolls_back else given

    def command(self, setting: Setting) -> str:
        """The line that starts llama-server with a setting that has flags."""
        words = ["llama-server", "-m", str(self.model.path) if self.model else "MODEL.gguf"]
        words += placement_flags(self.options.get("threads"), self.options.get("gpu_layers"))
        if setting.state == "server":
            words += ["-np", "1"]
        if self.log.needs_answers:
            sampling = self.sampling
            words += ["--temp", f"{sampling.temperature:g}"]
            if not sampling.greedy:
                words += ["--top-k", f"{sampling.top_k}", "--top-p", f"{sampling.top_p}"]
                words += ["--min-p", f"{sampling.min_p}"]
        return f"{shlex.join(words)} {setting.server_flags}"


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
