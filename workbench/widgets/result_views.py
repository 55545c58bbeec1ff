"""Which view shows each kind of result."""

from typing import Any

from workbench.core.host.describe import machine
from workbench.drafting.trial import Trial
from workbench.hardware.survey import Survey
from workbench.speculation.advisor.advice import Advice
from workbench.speculation.runs.outcome import CaptionedRun
from workbench.widgets.generated_text import coloured
from workbench.widgets.markup import Html, answer, div, note, with_code
from workbench.widgets.survey_view import LiveAnswer
from workbench.widgets.trial_view import trial_outputs


def view(result: Advice | CaptionedRun | Survey | Trial | Warning) -> Any:
    match result:
        case Advice():
            return _advice(result)
        case CaptionedRun():
            return coloured(result.run, result.tokenizer, result.caption)
        case Survey():
            return LiveAnswer(result)
        case Trial():
            return trial_outputs(result)
        case Warning():
            return note(str(result), "warning")


def _advice(advice: Advice) -> Html:
    outcome, chosen = advice.decision.outcome, advice.decision.row or {}
    numbers = {
        "predicted in generation": chosen.get("predicted_speedup"),
        "predicted in the whole wait": chosen.get("wait_speedup"),
    }
    sources = {"estimated": "the speed-ups, by replaying the answers under the verify curve"}
    if advice.runs is not None:
        sources["measured"] = f"the leaders' real runs, on {machine()['label']}"
    scope = f", for {advice.model_name}" if advice.model_name else ""
    if advice.curve.provenance.kind == "published":
        scope += ", on another machine's curve"
    return answer(
        f"{advice.prompt_first} {outcome}{scope}.".strip(),
        *(
            div("verdict", div("bold", heading), with_code(text.removeprefix(f"{outcome}. ")))
            for heading, text in advice.paragraphs()
            if text != advice.prompt_first
        ),
        numbers={label: f"{value:.2f}×" for label, value in numbers.items() if value},
        sources=sources,
    )
