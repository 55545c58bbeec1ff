"""Generated text with its accepted, rejected and sampled tokens coloured."""

from workbench.speculation.runs.loop import Run
from workbench.text.tokenizers import Tokenizer
from workbench.widgets.markup import Html, div, faint, join
from workbench.widgets.tokens import token_chip, with_characters

# A rejected draft can be dozens of tokens, of which only the first was judged.
_REJECTED_SHOWN = 4
_STEPS_SHOWN = 2000


def coloured(run: Run, tokenizer: Tokenizer, caption: str = "") -> Html:
    """Hovering over a token shows its step, and why that step's draft ended."""
    pieces: list[bytes] = []
    chips: list[Html] = []

    def add(tokens: list[int], kind: str, tooltip: str = "") -> None:
        for piece in map(tokenizer.token_bytes, tokens):
            pieces.append(b"" if kind == "rejected" else piece)
            line_end = Html("<br>" if b"\n" in pieces[-1] else "")
            chips.append(token_chip(piece, kind, tooltip=tooltip) + line_end)

    add(run.output[:1], "plain", "sampled with the prompt")
    at = 1
    for number, step in enumerate(run.steps[:_STEPS_SHOWN]):
        tooltip = f"step {number}: {step.accepted} of {len(step.draft)} accepted"
        tooltip += f"; {step.reason}" if step.reason else ""
        rejected = step.draft[step.accepted :]
        add(step.draft[: step.accepted], "accepted", tooltip)
        add(rejected[:_REJECTED_SHOWN], "rejected", tooltip)
        if len(rejected) > _REJECTED_SHOWN:
            chips[-1] += token_chip(f"+{len(rejected) - _REJECTED_SHOWN}", "rejected")
        add(run.output[at + step.accepted : at + step.emitted], "plain", tooltip)
        at += step.emitted
    text = with_characters(pieces, chips)
    if at < len(run.output):
        text += faint(f" and {len(run.output) - at:,} more tokens")
    kinds = {"accepted": "accepted", "rejected": "rejected", "sampled": "plain"}
    key = join(token_chip(word, kind) for word, kind in kinds.items())
    return div("caption", caption) + div("spaced", faint("Key: "), key) + div("generated", text)
