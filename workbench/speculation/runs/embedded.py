"""Our drafters in other people's programs: llama-cpp-python's own loop, and mlx-lm's models."""

import random
from collections.abc import Callable, Collection, Iterator
from typing import Any, Protocol

import numpy as np

from workbench.chats.requests import MAX_TOKENS, Request
from workbench.core.checks import TokenArray, Tokens, as_token_ids, whole_number
from workbench.core.errors import InputError
from workbench.models.engine import Engine, ModelSource
from workbench.models.engines import engine_for
from workbench.models.measure_curve import stored_curve
from workbench.models.mlx.engine import MlxEngine
from workbench.models.sampling import MAX_SEED, Sampling
from workbench.speculation.drafters import configured
from workbench.speculation.drafters.configured import ConfiguredDrafter, DrafterSource
from workbench.speculation.drafters.drafter_type import TargetModel
from workbench.speculation.drafters.live import NO_FEEDBACK, LiveDrafter
from workbench.speculation.runs import preparation
from workbench.speculation.runs.loop import Run


def _prepared(drafter: DrafterSource, engine: Engine) -> tuple[ConfiguredDrafter, TargetModel]:
    chosen = configured.drafter(drafter)
    if chosen.name == "ceiling":
        raise InputError("The ceiling reads the answer, so it needs a pinned run.")
    preparation.check_caches([chosen], engine.model.tokenizer)
    curve = stored_curve(engine) if chosen.needs_curve else None
    return chosen, TargetModel(curve, engine.model.tokenizer, engine.model.end_tokens)


class DraftModel:
    """llama-cpp-python calls it with the whole history, and tells it nothing else.

    `requests`, `drafted` and `accepted` count what it has worked out from that. A request's last
    draft is not among them, since no call follows it.
    """

    def __init__(self, drafter: ConfiguredDrafter, target: TargetModel) -> None:
        self._drafter, self._target, self._live = drafter, target, LiveDrafter()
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
            request = Request(tuple(new), MAX_TOKENS, self._target.end_tokens)
            self._live = self._drafter.begin(request, self._target)
            self.requests += 1
        self._draft, _nanoseconds = self._live.step(feedback, new, self._drafter.longest_draft)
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
    engine = engine_for(model, threads, gpu_layers, "llama-cpp")
    if not engine.model.rolls_back:
        raise InputError(
            f"{engine.model.name} is recurrent or hybrid, and llama-cpp-python would leave "
            "rejected guesses in its state. Use wb.generate, which restores a checkpoint."
        )
    return DraftModel(*_prepared(drafter, engine))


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
    temperature: float = 0,
    top_k: int | None = None,
    top_p: float | None = None,
    min_p: float | None = None,
    seed: int | None = None,
) -> Iterator[str]:
    """Yields the text of an answer, pass by pass, from what `mlx_lm.load` returned.

    As in mlx-lm, `prompt` is text or ids, and gets no chat template. The rest is as in `generate`.
    """
    seed = random.randint(0, MAX_SEED) if seed is None else seed
    sampling = Sampling(temperature).changed(top_k=top_k, top_p=top_p, min_p=min_p, seed=seed)
    max_tokens = whole_number("max_tokens", max_tokens, 1, MAX_TOKENS)
    engine = MlxEngine.around(model, tokenizer)
    given = prompt.tolist() if hasattr(prompt, "tolist") else prompt
    ids = engine.model.prompt_tokens(given) if isinstance(given, str) else as_token_ids(given)
    if not len(ids):
        raise InputError("The prompt is empty; give some text.")
    room = engine.model.context_for(len(ids), max_tokens) - len(ids)
    request = Request(tuple(ids.tolist()), room, frozenset(tokenizer.eos_token_ids))
    chosen, target = _prepared(drafter, engine)

    def pieces() -> Iterator[str]:
        words, said = tokenizer.detokenizer, 0
        with engine.session(request.context) as session:
            first = sampling.pick(session.read_prompt(request.prompt), len(request.prompt))
            run = Run(request, chosen, target, session, first_token=first, sampling=sampling)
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
