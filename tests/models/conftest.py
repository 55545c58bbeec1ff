import pytest

import workbench as wb
from tests.models import tiny


@pytest.fixture(autouse=True)
def one_thread(monkeypatch):
    """Tiny models gain nothing from more, and threads that spin suffer on a busy machine."""
    monkeypatch.setenv("OMP_NUM_THREADS", "1")


@pytest.fixture
def llama_cpp():
    return pytest.importorskip("llama_cpp")


@pytest.fixture(scope="session")
def tiny_models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tiny")
    makers = {"llama": tiny.tiny_llama, "mamba": tiny.tiny_mamba, "jamba": tiny.tiny_jamba}
    return {name: wb.model(make(folder / f"{name}.gguf")) for name, make in makers.items()}
