"""Our drafter: how far it drafts, what it guesses, and its memory."""

import dataclasses
import json

import numpy as np
import pytest

import workbench as wb
from tests.speculation.fakes import GENTLE, drafts, transcript
from workbench.chats import workloads
from workbench.chats.transcript import read_transcripts
from workbench.core.errors import InputError, WorkbenchWarning
from workbench.drafting.caches.operations import cache_from_counts
from workbench.models.curve import VerifyCurve
from workbench.speculation.drafters import memory, primer
from workbench.speculation.drafters.adaptive import Adaptive
from workbench.speculation.drafters.running import Target
from workbench.speculation.runs.loop import Run

PASSAGE = list(range(100, 300))
COPYING = transcript([*PASSAGE, 1], PASSAGE)


def lengths(request, curve):
    run = Run(request, wb.drafter("adaptive"), Target(VerifyCurve.of(curve))).finish()
    return [len(step.draft) for step in run.steps]


def test_it_drafts_as_far_as_the_curve_repays():
    assert max(lengths(COPYING, [10] * 33)) == 32
    assert max(lengths(COPYING, [10] * 8 + [20] * 3)) == 7
    assert max(lengths(COPYING, [10 * batch for batch in range(1, 33)])) == 0


def test_it_reads_the_curve_at_its_depth():
    curve = VerifyCurve((250, 260), ((10,) * 5, (10, 50, 50, 50, 50)))
    drafted = lengths(COPYING, curve)
    assert max(drafted[:10]) == 4
    assert max(drafted[-100:]) == 0


def test_it_is_warier_when_a_rejection_costs_a_second_pass():
    request = read_transcripts(workloads.TUNING)[0]
    replays = dataclasses.replace(GENTLE, replays=True, restore_ms=50)
    assert 0 < sum(lengths(request, replays)) < 0.8 * sum(lengths(request, GENTLE))


def test_it_resumes_a_copy_after_a_changed_token():
    drafter = wb.drafter("adaptive", curve=[10] * 9)
    drafter.append([*PASSAGE, 1, PASSAGE[0]])
    drafter.draft()
    drafter.append([*PASSAGE[1:30], 7])
    assert drafter.draft(1) == [PASSAGE[31]]
    assert drafts("suffix", [*PASSAGE, 1, *PASSAGE[:30], 7]) == []


def test_it_repeats_a_replacement_that_it_has_seen():
    old, new = 50, 51
    source = [old if at % 20 == 19 else token for at, token in enumerate(PASSAGE)]
    renamed = [new if token == old else token for token in source]
    with Adaptive(GENTLE) as drafter:
        drafter.append([*source, 1, renamed[0]])
        drafter.draft()
        drafter.append(renamed[1:99])
        assert drafter.guesses(3)[0] == renamed[99:102]


def test_the_ceiling_is_never_rejected():
    request = read_transcripts(workloads.TUNING)[0]
    totals = Run(request, wb.drafter("ceiling"), Target(GENTLE)).finish().totals()
    assert totals["drafted"] == totals["accepted"] > 50


@pytest.fixture(scope="module")
def tokenizer():
    return wb.tokenizer()


def guessed(tokenizer, prompt, begun, count, **options):
    with Adaptive(GENTLE, tokenizer=tokenizer, **options) as drafter:
        answer = tokenizer.encode(begun)
        drafter.append([*tokenizer.encode(prompt), answer[0]])
        drafter.draft()
        drafter.append(answer[1:])
        return tokenizer.decode(drafter.guesses(count)[0])


def test_it_knows_common_phrases_before_any_request(tokenizer):
    assert guessed(tokenizer, "Bees?", "Pollen plays a crucial", 4).startswith(" role in")


def test_it_counts_a_list_up(tokenizer):
    items = "".join(f"{n}. {fruit}\n" for n, fruit in enumerate(["Fig", "Plum", "Lime"], 1))
    assert guessed(tokenizer, "Name fruits.\n", items, 2) == "4."


def test_it_copies_a_file_into_a_json_string(tokenizer):
    lines = "import os", 'name = os.getenv("TREE")', 'print("Planting", name)', 'raise Exit("bye")'
    code = "".join(f"{line}\n" for line in lines)
    quoted = json.dumps(code)
    cut = quoted.index("Planting") + len("Planting")
    ahead = guessed(tokenizer, f"Save:\n{code}\nNow.\n", quoted[:cut], 9)
    assert "\\n" in ahead
    assert quoted[cut:].startswith(ahead)


def test_a_corpus_supplies_guesses_that_the_request_cannot(tmp_path):
    counts = {(7000, 7001): {7002: 90, 7003: 1}}
    cache = cache_from_counts(counts, tmp_path / "corpus")
    assert drafts("adaptive", [5, 7000, 7001], curve=[10] * 2, static=cache) == [7002]
    assert drafts("adaptive", [5, 7000, 7001], curve=[10] * 2) != [7002]


SAYING = "Quiet zebras juggle purple anvils beneath Oslo"


def test_earlier_answers_outlive_the_process(tokenizer, tmp_path):
    file = tmp_path / "answers"
    asked = tokenizer, "Well?", "Then: Quiet zebras juggle", 2
    assert " purple" not in guessed(*asked, memory=file)
    for answer in (f"So: {SAYING}", "Something else."):
        memory.keep_answer(file, tokenizer, tokenizer.encode(answer))
    assert " purple anvils".startswith(guessed(*asked, memory=file))
    assert file.stat().st_mode & 0o777 == 0o600


def test_a_memory_keeps_only_the_latest_answers(tokenizer, tmp_path):
    file = tmp_path / "answers"
    memory.keep_answer(file, tokenizer, [1] * memory.MOST_TOKENS)
    memory.keep_answer(file, tokenizer, [2, 3])
    assert memory.read_answers(file, tokenizer).tolist() == [1] * (memory.MOST_TOKENS - 2) + [2, 3]


def flipped(content):
    at = content.index(np.arange(50, dtype=np.int32).tobytes()) + 20
    return content[:at] + b"\x09" + content[at + 1 :]


@pytest.mark.parametrize("harm", [lambda _: b"", lambda _: b"notes", lambda b: b[:-30], flipped])
def test_a_damaged_or_foreign_memory_is_refused_and_left_alone(harm, tokenizer, tmp_path):
    file = tmp_path / "answers"
    memory.keep_answer(file, tokenizer, range(50))
    file.write_bytes(content := harm(file.read_bytes()))
    with pytest.raises(InputError, match="damaged, or is not"):
        wb.drafter("adaptive", memory=file)
    with pytest.warns(WorkbenchWarning, match="not remembered"):
        memory.keep_answer(file, tokenizer, [1])
    assert file.read_bytes() == content


@pytest.mark.parametrize(("version", "cause"), [(1, "another tokenizer"), (2, "upgrade")])
def test_a_memory_of_another_tokenizer_or_version_is_refused(version, cause, tokenizer, tmp_path):
    np.savez(tmp_path / "m.npz", adaptive_memory=version, fingerprint="0" * 64, tokens=[1])
    with pytest.raises(InputError, match=cause):
        Adaptive(GENTLE, tokenizer=tokenizer, memory=tmp_path / "m.npz")


def test_a_drafter_outlives_the_cache_of_primers(tokenizer):
    drafter = Adaptive(GENTLE, tokenizer=tokenizer)
    primer._primer.cache_clear()
    drafter.append(tokenizer.encode("It plays a crucial"))
    assert tokenizer.decode(drafter.guesses(1)[0]) == " role"


@pytest.mark.usefixtures("engine")
@pytest.mark.filterwarnings("ignore:The machine is busy")
def test_only_real_answers_are_remembered(tiny, tmp_path):
    file = tmp_path / "answers"
    options = {"model": tiny(), "max_tokens": 9}
    drafter = wb.drafter("adaptive", curve=GENTLE, memory=file)
    wb.generate("hi", drafter=drafter, pinned=True, **options)
    assert not file.exists()
    said = [wb.generate(text, drafter=drafter, **options).token_ids for text in ("hi", "ho")]
    assert memory.read_answers(file, None).tolist() == [*said[0], *said[1]]


def test_an_agents_history_is_kept_once_and_can_still_be_copied_from():
    text = np.random.default_rng(0).integers(30_000, size=60_000).tolist()
    with Adaptive(GENTLE) as drafter:
        for call in range(12):
            drafter.append([*text[: 48_000 + 1000 * call], *text[call * 100 :][:20]])
            assert drafter.guesses(5)[0] == text[call * 100 + 20 :][:5]
            drafter.merge()
            if call == 0:
                first = drafter.cache_bytes
        assert drafter.cache_bytes - first < 2e6  # each whole prompt would add 1 MB
