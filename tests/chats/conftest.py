import pytest

import workbench as wb
from tests.models.tiny import tiny_llama
from workbench.chats.transcribe import transcribe
from workbench.chats.workloads import read_log


@pytest.fixture(scope="session")
def tiny_file(tmp_path_factory):
    return tiny_llama(tmp_path_factory.mktemp("tiny") / "llama.gguf")


@pytest.fixture(scope="session")
def bytewise(tiny_file):
    """A token for each byte, and ChatML as its template."""
    return wb.tokenizer(tiny_file)


@pytest.fixture
def save(tmp_path):
    def saved(name, text):
        (tmp_path / name).parent.mkdir(exist_ok=True, parents=True)
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return saved


@pytest.fixture
def transcripts(bytewise):
    return lambda source, tokenizer=bytewise: transcribe(read_log(source), tokenizer)[0]


@pytest.fixture
def calls():
    """For each call in a log: the texts that the model was given, and the one that it wrote."""

    def read(source):
        found = [call for one in read_log(source).conversations for call in one.calls()]
        return [([m["content"] for m in one.given], one.answer["content"]) for one in found]

    return read


@pytest.fixture
def answers(transcripts, bytewise):
    return lambda source: [bytewise.decode(one.answer) for one in transcripts(source)]
