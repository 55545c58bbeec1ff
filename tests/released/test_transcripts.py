"""The sample was written by 3782ac8. 9e11d40 writes the same bytes."""

from pathlib import Path

from workbench.chats.transcript import Transcript, write_transcripts
from workbench.chats.workloads import read_log

SAMPLE = Path(__file__).with_name("transcripts") / "version_1.jsonl"


def test_version_1_opens_whole_and_is_written_the_same(tmp_path):
    transcripts = read_log(SAMPLE).entries
    assert transcripts == [
        Transcript((1, 2, 3), 9, frozenset({0}), (1, 2, 0), "copying"),
        Transcript((70000, 5), 4, frozenset({0, 7}), (5, 5, 5, 5), "résumé"),
    ]
    write_transcripts(tmp_path / "again.jsonl", transcripts, "sample")
    assert (tmp_path / "again.jsonl").read_bytes() == SAMPLE.read_bytes()
