"""Our drafters inside llama-cpp-python's own loop."""

import re
from pathlib import Path

import numpy as np
import pytest

import workbench as wb
from tests.speculation.fakes import EAGER, GENTLE, FakeSession, run, wandering
from workbench.core.errors import InputError
from workbench.speculation.drafters.running import Target
from workbench.speculation.drafters.setting import Setting
from workbench.speculation.runs.embedded import DraftModel

PROMPT = "one two three, one two three, one two"


def documented(word):
    """These blocks are marked `py`, so that the docs' own test leaves them to us."""
    page = (Path(__file__).parents[2] / "docs/engines.md").read_text("utf-8")
    return next(code for code in re.findall(r"```py\n(.*?)```", page, re.S) if word in code)


@pytest.mark.parametrize("name", EAGER)
def test_from_the_history_alone_it_drafts_as_in_our_loop(name):
    drafter = Setting.of(name, **EAGER[name])
    guess, reused = DraftModel(wb.drafter(drafter), Target(GENTLE)), np.zeros(400, np.intc)
    accepted = 0
    # The second request goes on from the first, as a chat does.
    first = run(FakeSession(wandering), [1, 2, 3], drafter, 150)
    for ours in (first, run(FakeSession(wandering), [1, 2, 3, *first.output, 5], drafter, 150)):
        text = [*ours.request.prompt, *ours.output]
        steps = [step for step in ours.steps if step.depth < len(text) - 70]  # far from the limit
        for step in steps:
            reused[: step.depth + 1] = text[: step.depth + 1]
            assert guess(reused[: step.depth + 1]).tolist() == step.draft
        accepted += sum(step.accepted for step in steps[:-1])
    assert (guess.requests, guess.accepted) == (2, accepted) and accepted > 0


@pytest.mark.usefixtures("engine")
def test_llama_gives_its_plain_text_with_it(tiny):
    from llama_cpp import Llama

    path, guess = str(tiny().path), wb.draft_model(tiny(), "prompt-lookup")
    options = {"verbose": False, "n_threads": 1, "n_threads_batch": 1, "logits_all": True}
    plain, fast = Llama(path, **options), Llama(path, draft_model=guess, **options)
    for prompt in (PROMPT, "a b a b a"):
        texts = [llm(prompt, max_tokens=60, temperature=0)["choices"] for llm in (plain, fast)]
        assert texts[0] == texts[1]
    assert guess.requests == 2 and 0 < guess.accepted < guess.drafted


@pytest.mark.usefixtures("engine")
def test_the_three_lines_of_the_docs(tiny, monkeypatch):
    monkeypatch.setattr("multiprocessing.cpu_count", lambda: 1)  # Llama's number of threads
    names = {"path": str(tiny().path), "prompt": PROMPT}
    exec(documented("draft_model"), names)
    assert names["llm"].draft_model.requests == 1


@pytest.mark.usefixtures("engine")
@pytest.mark.parametrize("architecture", ["mamba", "jamba"])
def test_a_model_that_llama_cannot_roll_back_is_refused(tiny, architecture):
    with pytest.raises(InputError, match=f"{architecture} is recurrent or hybrid"):
        wb.draft_model(tiny(architecture))
