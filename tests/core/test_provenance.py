import polars as pl
import pytest

from workbench.core.provenance import MEASURED, Provenance, ran_on

SENTENCES = {
    "measured here": MEASURED,
    "measured on Apple M4 (16 GB)": Provenance("measured", machine="Apple M4 (16 GB)"),
    "published (Lemire (2026), M4)": Provenance("published", "Lemire (2026), M4"),
    "estimated (the ceiling at 9.0 GB/s)": Provenance("estimated", "the ceiling at 9.0 GB/s"),
    "typed in": Provenance("typed in"),
}


@pytest.mark.parametrize(("sentence", "provenance"), SENTENCES.items())
def test_it_comes_back_from_a_frame_and_from_an_old_sentence(sentence, provenance):
    frame = provenance.stamp(pl.DataFrame({"ms": [1.0, 2.0]}))
    assert set(frame["source"]) == {provenance.kind}
    assert Provenance.of(frame) == Provenance.of(provenance.cells()) == provenance
    assert str(provenance) == sentence
    assert Provenance.parse(sentence) == provenance


def test_an_old_sentence_keeps_what_follows_its_citation():
    found = Provenance.parse("published (a thread, 2024): a model on M2 (8 GB); interpolated")
    assert found == Provenance("published", "a thread, 2024: a model on M2 (8 GB); interpolated")


@pytest.mark.parametrize("words", ["my notes", "measured values", "estimatedly"])
def test_a_users_own_words_are_never_taken_for_a_measurement(words):
    assert Provenance.of({"source": words}) == Provenance("typed in", words)
    assert Provenance.parse(words) == Provenance("typed in", words)


def test_stamping_leaves_each_rows_own_device():
    frame = MEASURED.stamp(pl.DataFrame({"device": ["Metal", "CPU"], "engine": "MLX"}))
    assert ran_on(frame) == "on Metal, CPU with MLX"
    first = Provenance.of(frame.with_columns(machine=pl.lit("M4")))
    assert str(first) == "measured on M4 on Metal with MLX"


def test_a_speed_may_come_from_another_machine_than_its_row():
    row = {"machine": "M4", "generation_source": "measured", "generation_detail": "llama-bench"}
    assert Provenance.of(row, "generation").label == "measured on M4 (llama-bench)"
    assert Provenance.of(row | {"generation_machine": "M1"}, "generation").machine == "M1"
