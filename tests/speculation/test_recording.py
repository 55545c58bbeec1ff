"""Answers are generated once, and only where a log has none."""

import copy
from dataclasses import replace

import pytest

import workbench as wb
from tests.chats.chat_files import chat, lines
from tests.models.opaque import Opaque
from tests.speculation.fakes import GENTLE
from workbench.chats.workloads import read_log
from workbench.models.sampling import GREEDY, Sampling
from workbench.models.stepwise import StepwiseSession
from workbench.speculation.runs.recording import record, record_thoughts, thinks

pytestmark = pytest.mark.usefixtures("empty_cache")
PROMPTS = {"mine": ["Which engine stored this?"]}


def test_stored_answers_are_kept_apart_by_engine_and_sampling(tiny):
    written = []

    class Counting(Opaque):
        def answer(self, *_):
            written.append(self.name)
            return 1, 2, len(written)

    ways = [(GREEDY, "llama-cpp"), (GREEDY, "mlx"), (Sampling(), "mlx"), (Sampling(seed=1), "mlx")]
    for again in (False, True):
        for at, (sampling, name) in enumerate(ways, 1):
            session = Counting(tiny())
            session.name = name
            (made,), reading = record(read_log(PROMPTS), session, 8, sampling)
            assert (made.answer, reading.prompts_to_generate) == ((1, 2, at), 1)
            assert (session.loads, session.loaded) == (0 if again else 1, False)


@pytest.mark.usefixtures("engine")
@pytest.mark.filterwarnings("ignore:The machine is busy")
def test_a_comparison_uses_the_answers_that_advice_recorded(tiny, monkeypatch):
    options = {"workloads": PROMPTS, "drafters": ["suffix"], "model": tiny(), "max_tokens": 12}
    options["engine"] = "llama-cpp"
    advice = wb.advise(curve=GENTLE, temperature=0, **options)
    monkeypatch.setattr(StepwiseSession, "answer", lambda *_: pytest.fail("it answered again"))
    runs = wb.compare_drafters(repeats=1, **options).runs
    assert set(runs["tokens"]) == set(advice.ranking["tokens"]) == {11}


def test_logged_answers_need_no_generation(tmp_path, tiny, monkeypatch):
    monkeypatch.setattr("workbench.models.llama.library", lambda: pytest.fail("it was loaded"))
    line = "pack my box with five dozen liquor jugs"
    log = tmp_path / "log.jsonl"
    log.write_text(lines(chat(line, line, "again", line), {"prompt": "a", "response": "bc"}))
    advice = wb.advise(log, model=tiny(), curve=GENTLE, static=None, drafters=["adaptive"])
    best = advice.best.filter(state="isolated").row(0, named=True)
    assert (best["workload"], best["drafter"], best["requests"]) == ("log", "adaptive", 3)
    assert best["tokens"] == 2 * len(line) + 2


@pytest.mark.parametrize("thought", [40, 9999], ids=["it ends", "it never ends"])
def test_a_thinking_model_is_scored_on_its_whole_thought_and_on_its_answer(tiny, thought):
    class Thinker(Opaque):
        def answer(self, prompt, most, *_):
            closed = self.model.tokenizer.decode(prompt).rstrip().endswith("</think>")
            text = "Yes." if closed else f"{'m' * thought}\n</think>\n\nYes."
            return (*text.encode(), min(self.model.end_tokens))[:most]

    session = Thinker(copy.copy(tiny()))
    assert not thinks(session.model.template)
    source = "{{ messages[-1].content }}{% if add_generation_prompt %}<think>\n{% endif %}"
    session.model.template = replace(session.model.template, source=source)
    assert thinks(session.model.template)
    (made,), _ = record_thoughts(read_log(PROMPTS), session, 20, GREEDY)
    sizes = {span.kind: span.end - span.start for span in made.spans}
    assert sizes == {"reasoning": min(thought, 300) + len("\n</think>\n\n"), "prose": 5}
