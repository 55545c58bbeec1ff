"""Adaptive's memory, version 1, as 9e11d40 wrote it with the tokenizer beside it."""

import shutil
from pathlib import Path

import workbench as wb
from workbench.speculation.drafters import memory

SAMPLE = Path(__file__).with_name("adaptive_memory")
ANSWERS = "So: quiet zebras juggle purple anvils.Something else."


def test_it_opens_whole_and_takes_more_answers(tmp_path):
    tokenizer = wb.tokenizer(SAMPLE / "tokenizer.json")
    file = Path(shutil.copy(SAMPLE / "version_1.npz", tmp_path))
    assert tokenizer.decode(memory.read_answers(file, tokenizer)) == ANSWERS
    memory.keep_answer(file, tokenizer, tokenizer.encode("More."))
    assert tokenizer.decode(memory.read_answers(file, tokenizer)) == f"{ANSWERS}More."


def test_a_drafter_copies_from_it():
    tokenizer = wb.tokenizer(SAMPLE / "tokenizer.json")
    drafter = wb.drafter("adaptive", curve=[10] * 5, memory=SAMPLE / "version_1.npz")
    drafter.append(tokenizer.encode("Well? quiet zebras juggle pu"))
    assert tokenizer.decode(drafter.draft()) == "rple"
