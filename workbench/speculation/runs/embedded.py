"""Our drafters in other people's programs: llama-cpp-python's own loop, and mlx-lm's models."""

from collections.abc import Callable, Collection, Iterator
from typing import Any, Protocol, Unpack

import numpy as np

from workbench.chats.transcript import MAX_TOKENS, Transcript
from workbench.core.checks import TokenArray, Tokens, as_token_ids, whole_number
from workbench.core.errors import InputError
from workbench.models.engines import session_for
from workbench.models.mlx.session import MlxSession
from workbench.models.model import ModelSource
from workbench.models.options import EngineOptions, SamplingOptions, check_options, sampling_for
from workbench.speculation.drafters import configured
from workbench.speculation.drafters.configured import ConfiguredDrafter, DrafterSource
from workbench.speculation.drafters.running import NO_FEEDBACK, Running, Silent, Target
from workbench.speculation.runs.generate import target_for
from workbench.speculation.runs.loop import Run


class DraftModel:
    """llama-cpp-python calls it with the whole history, and tells it nothing else.

    `requests`, `drafted` and `accepted` count what it has worked out from that. A request's last
    draft is not among them, since no call follows it.
    """

    def __init__(self, drafter: ConfiguredDrafter, target: Target) -> None:
        self._drafter, self._target = drafter, target
        self._running: Running = Silent()
        self._history = as_token_ids([])
        self._draft: list[int] = []
        self.requests = self.drafted = self.accepted = 0

    def __call__(self, history: Tokens, /, **_: Any) -> TokenArray:
        ids, known = as_token_ids(history).copy(), len(self._history)  # Its array is reused.
        new = ids[known:].tolist()
        # Within a request, each call adds the guesses that held and one token of the model's own.
        follows = known and new and new[:-1] == self._draft[: len(new) - 1]
        if follows and np.array_equal(ids[:known], self._history):
            feedback = len(new) - 1 if self._draft else NO_FEEDBACK
            self.drafted += len(self._draft)
            self.accepted += len(new) - 1
        else:
            feedback, new = NO_FEEDBACK, ids.tolist()
            request = Transcript(tuple(new), MAX_TOKENS, self._target.end_tokens)
            self._running = self._drafter.begin(request, self._target)
            self.requests += 1
        self._draft, _nanoseconds = self._running.step(feedback, new, self._drafter.longest_draft)
        self._history = ids
        return as_token_ids(self._draft)


def draft_model(
    model: ModelSource,
    drafter: DrafterSource = "adaptive",
    *,
    threads: int | None = None,
    gpu_layers: int | None = None,
) -> DraftModel:
    """Any drafter, for llama-cpp-python's `Llama(model, draft_model=..., logits_all=True)`.

    `model` is the GGUF that `Llama` loads. Adaptive's verify curve is measured once and stored;
    give `threads` and `gpu_layers` as `Llama` has them.
    """
    chosen = configured.drafter(drafter)
    options: EngineOptions = {"engine": "llama-cpp", "threads": threads, "gpu_layers": gpu_layers}
    check_options(options, EngineOptions)
    session = session_for(model, options)
    if not session.model.rolls_back:
        raise InputError(
            f"{session.model.name} is recurrent or hybrid, and llama-cpp-python would leave "
            "rejected guesses in its state. Use wb.generate, which restores a checkpoint."
        )
    return DraftModel(chosen, target_for(chosen.setting, session))


class MlxTokenizer(Protocol):
    """The second value that `mlx_lm.load` returns."""

    @property
    def eos_token_ids(self) -> Collection[int]: ...
    @property
    def detokenizer(self) -> Any: ...


def stream_mlx(
    model: Callable[..., object],
    tokenizer: MlxTokenizer,
    prompt: str | Tokens,
    *,
    drafter: DrafterSource = "adaptive",
    max_tokens: int = 256,
    **options: Unpack[SamplingOptions],
) -> Iterator[str]:
    """Yields the text of an answer, pass by pass, from what `mlx_lm.load` returned.

    As in mlx-lm, `prompt` is text or ids, and gets no chat template. The rest is as in `generate`.
    """
    check_options(options, SamplingOptions)
    chosen, sampling = configured.drafter(drafter), sampling_for(None, options, random_seed=True)
    max_tokens = whole_number("max_tokens", max_tokens, 1, MAX_TOKENS)
    session = MlxSession.around(model, tokenizer)
    given = prompt.tolist() if hasattr(prompt, "tolist") else prompt
    ids = session.model.prompt_tokens(given) if isinstance(given, str) else as_token_ids(given)
    if not len(ids):
        raise InputError("The prompt is empty; give some text.")
    room = session.model.context_for(len(ids), max_tokens) - len(ids)
    request = Transcript(tuple(ids.tolist()), room, frozenset(tokenizer.eos_token_ids))
    target = target_for(chosen.setting, session)

    def pieces() -> Iterator[str]:
        words, said = tokenizer.detokenizer, 0
        with session.load(request.context):
            run = Run(request, chosen, target, session, sampling).read_prompt()
            try:
                while True:
                    for token in run.output[said:]:
                        if token not in request.end_tokens:
                            words.add_token(token)
                    said = len(run.output)
                    if run.finished:
                        break
                    yield words.last_segment
                    run.step()
            finally:
                run.end()
        words.finalize()
        yield words.last_segment

    return (piece for piece in pieces() if piece)
