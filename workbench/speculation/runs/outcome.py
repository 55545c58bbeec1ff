"""The outcome of one speculative generation."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from workbench.core.checks import whole_number
from workbench.core.display import Shown
from workbench.core.provenance import MEASURED, Provenance
from workbench.speculation.runs.loop import TIMINGS, Run
from workbench.speculation.runs.reasons import cache_reason
from workbench.text.tokenizers import Tokenizer


@dataclass(frozen=True)
class Divergence:
    """Where the output first differs from plain decoding's."""

    position: int
    plain_token: int
    token: int
    logit_gap: float  # between plain decoding's two best tokens there; near 0 means a near tie


@dataclass(frozen=True)
class CaptionedRun(Shown):
    """Shown as its text, with the accepted and rejected guesses coloured."""

    run: Run
    tokenizer: Tokenizer
    caption: str


class Generation:
    """What `generate()` returns: the `text`, its speed, and a `trace` of every step.

    Speeds and shares leave out the prompt's pass, and the first token, which comes with it.
    """

    def __init__(
        self,
        run: Run,
        tokenizer: Tokenizer,
        provenance: Provenance = MEASURED,
        divergence: Divergence | None = None,
    ) -> None:
        self._run, self._tokenizer, self._totals = run, tokenizer, run.totals()
        self.provenance, self.device, self.engine = provenance, provenance.device, provenance.engine
        self.prompt_ms, self.divergence = run.prompt_ms, divergence
        self.token_ids: list[int] = run.output
        self.drafter: str = run.drafter.setting.label
        self.warm: bool = run.warm
        self.steps: int = self._totals["steps"]
        self.drafted: int = self._totals["drafted"]
        self.accepted: int = self._totals["accepted"]

    @property
    def text(self) -> str:
        ends = self._run.request.end_tokens
        return self._tokenizer.decode([token for token in self.token_ids if token not in ends])

    def _ratio(self, top: str, bottom: str) -> float:
        return self._totals[top] / self._totals[bottom] if self._totals[bottom] else 0.0

    @property
    def tokens_per_s(self) -> float:
        return 1000 * self._ratio("tokens", "total_ms")

    @property
    def draft_share(self) -> float:
        return self._ratio("draft_ms", "total_ms")

    @property
    def trace(self) -> pl.DataFrame:
        """A row for each step, with its draft and its time by part."""
        counts = dict.fromkeys(("accepted", "emitted", "replayed"), pl.Int64)
        schema: dict[str, Any] = {"depth": pl.Int64, "draft": pl.List(pl.Int32), **counts}
        schema |= {"reason": pl.String, **dict.fromkeys(TIMINGS, pl.Float64)}
        return pl.DataFrame(self._run.steps, schema, orient="row").with_row_index("step")

    def why(self, step: int) -> str:
        """Why that step drafted nothing, or no more than it did."""
        taken = self._run.steps[whole_number("step", step, 0, self.steps - 1)]
        return taken.reason or cache_reason(self._run, taken)

    def to_dict(self) -> dict[str, Any]:
        """Everything but the trace, as JSON values."""
        sampling = self._run.sampling
        return {
            "text": self.text,
            "token_ids": self.token_ids,
            "drafter": self.drafter,
            "warm": self.warm,
            "pinned": bool(self._run.request.answer),
            **self._totals,
            # Acceptance alone misleads: a drafter that seldom speaks can be always right.
            "acceptance": self._ratio("accepted", "drafted"),
            "drafting_step_share": self._ratio("drafting_steps", "steps"),
            "tokens_per_step": self._ratio("tokens", "steps"),
            "tokens_per_s": self.tokens_per_s,
            "draft_share": self.draft_share,
            "prompt_ms": self.prompt_ms,
            "divergence": self.divergence and vars(self.divergence),
            "device": self.device,
            "engine": self.engine,
            "temperature": sampling.temperature,
            "sampling": None if sampling.greedy else vars(sampling).copy(),
        }

    def __repr__(self) -> str:
        facts = self.to_dict()
        lines = [
            f"{self.drafter}, {'warm' if self.warm else 'cold'}: {len(self.token_ids):,} tokens at "
            f"{self.tokens_per_s:.1f} a second, {self.provenance}.",
            f"{facts['acceptance']:.0%} of {self.drafted:,} drafted tokens accepted, "
            f"{facts['drafting_step_share']:.0%} of steps drafted, "
            f"{facts['tokens_per_step']:.2f} tokens a step.",
            "Time: "
            + ", ".join(f"{part[:-3]} {self._ratio(part, 'total_ms'):.2%}" for part in TIMINGS[:-1])
            + ".",
        ]
        if sampled := not self._run.sampling.greedy:
            lines.append(f"Sampled at {self._run.sampling}.")
        if self.divergence:
            tie = f"the two best logits were {self.divergence.logit_gap:.3f} apart"
            lines.append(
                f"It differs from plain decoding from token {self.divergence.position}, where "
                f"{'the same draw fell on another token' if sampled else tie}."
            )
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        return CaptionedRun(self._run, self._tokenizer, repr(self))._repr_html_()
