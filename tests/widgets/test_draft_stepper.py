"""The kernel's half. tests/site/ drives the view."""

import json

import pytest

import workbench as wb
from workbench.drafting.walk import MOST_CHARACTERS, MOST_TOKENS, Walker, first_settings
from workbench.widgets.steppers.draft_stepper import EXAMPLES


@pytest.fixture
def walker(stdlib, static):
    return Walker(stdlib.tokenizer, static)


def test_a_walk_counts_as_the_replay_does(walker, stdlib, static):
    text = stdlib.tokenizer.decode(stdlib.replay_part.tokens()[:3000])
    walk = walker.walk(first_settings(text, static=True))
    assert walk["cut"] and len(walk["ids"]) == MOST_TOKENS
    run = wb.replay([*walk["ids"], 0], static=static, ctx=MOST_TOKENS, repeats=1)
    assert run["steps", "drafted", "accepted"].row(0) == (
        len(walk["passes"]),
        sum(len(step["draft"]) for step in walk["passes"]),
        sum(step["accepted"] for step in walk["passes"]),
    )


def test_every_guess_of_every_example_is_explained_by_the_trace(walker):
    answered = set()
    for text, earlier in EXAMPLES.values():
        settings = first_settings(text, static=True) | {"earlier": earlier}
        for step in walker.walk(settings)["passes"]:
            for guess, token in enumerate(step["draft"]):
                rows = walker.trace(settings, step["start"], guess)["rows"]
                [won] = [r for r in rows if r["is_best"] & r["enough_total"] & r["enough_share"]]
                assert won["token"] == token
                answered.add(won["cache"])
    assert answered == {"context", "dynamic", "static"}


def test_a_mistake_is_answered_and_the_still_follows_the_text():
    [stepper] = wb.widgets.draft_stepper("").children
    settings = first_settings("<img> 🦜 again and again and again and again", static=False)

    def ask(**changes):
        stepper._reply(None, {"id": 1, "question": "walk", "given": [settings | changes]}, None)
        return json.loads(stepper._replies.value)

    assert "up to 20,000" in ask(earlier="x" * (MOST_CHARACTERS + 1))["error"]
    assert ask()["answer"]["passes"]
    assert "wb-accepted" in stepper.still() and "<img" not in stepper.still()
    assert "🦜</span>" in stepper.still()


def test_an_unknown_control_is_refused():
    with pytest.raises(wb.WorkbenchError, match="no control 'speed'; choose from length"):
        wb.widgets.draft_stepper(controls="speed")
