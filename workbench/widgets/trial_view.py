"""What became of a stage of your own, as a notebook shows it."""

from workbench.drafting.trial import YOURS, Difference, Trial
from workbench.plot import stage_figures
from workbench.widgets.markup import Html, div, faint, join, note
from workbench.widgets.tokens import token_chip

_SHOWN_LINES = 24
_SHOWN_HISTORY = 10


def trial_outputs(trial: Trial) -> list[object]:
    """Its report, and the figure of the race if it got that far."""
    mark, kind = ("✓", "info") if trial.identical else ("✗", "error")
    report = div(
        "trial",
        note(f"{mark} {trial!r}", kind),
        *(note(caution, "warning") for caution in trial.cautions),
        _difference(trial.difference, trial.stage) if trial.difference else "",
        _output("", trial.detail),
        _output("The compiler warns:", trial.warnings),
        _output("It printed:", trial.printed),
    )
    if trial.runs is None:
        return [report]
    figure = stage_figures.stages(trial.runs, published=False, highlight=YOURS)
    return [report, figure.update_layout(title_text=f"{trial.stage} with your {trial.part} part")]


def _difference(difference: Difference, reference: str) -> Html:
    pairs = zip(difference.expected, difference.got, strict=False)
    shared = [*(a == b for a, b in pairs), False].index(False)

    def chips(tokens: list[int], kind: str) -> Html:
        spell = difference.tokenizer
        return join(
            token_chip(
                spell.token_bytes(t) if spell and 0 <= t < spell.vocab_size else f"#{t}", kind
            )
            for t in tokens
        )

    def draft(tokens: list[int], kind: str) -> Html:
        rest = chips(tokens[shared:], kind) or faint(" stops" if shared else "drafts nothing")
        return chips(tokens[:shared], "plain") + rest

    rows = {
        "After": chips(difference.history[-_SHOWN_HISTORY:], "context"),
        reference: draft(difference.expected, "drafted"),
        YOURS: draft(difference.got, "rejected"),
    }
    return div("difference pairs", *(div("", name) + div("", row) for name, row in rows.items()))


def _output(title: str, text: str) -> Html:
    if not text.strip():
        return Html()
    lines = [line[:300] for line in text.strip("\n").splitlines()]
    if len(lines) > _SHOWN_LINES:
        lines[_SHOWN_LINES:] = [f"… and {len(lines) - _SHOWN_LINES:,} more lines"]
    return faint(title) + div("printed mono scrolling", "\n".join(lines))
