import pytest

import workbench as wb
from tests.models import tiny


@pytest.fixture(autouse=True)
def one_thread(monkeypatch):
    """Tiny models gain nothing from more, and threads that spin suffer on a busy machine."""
    monkeypatch.setenv("OMP_NUM_THREADS", "1")


@pytest.fixture
def home(tmp_path, monkeypatch):
    """A machine on which no other program keeps models or settings."""
    for name in ("LLAMA_CACHE", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "HF_HOME", "HF_HUB_CACHE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("OLLAMA_MODELS", str(tmp_path / ".ollama/models"))
    monkeypatch.setenv("WORKBENCH_CACHE", str(tmp_path / "ours"))
    return tmp_path


@pytest.fixture
def llama_cpp():
    return pytest.importorskip("llama_cpp")


@pytest.fixture(scope="session")
def tiny_models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tiny")
    makers = {"llama": tiny.tiny_llama, "mamba": tiny.tiny_mamba, "jamba": tiny.tiny_jamba}
    makers["qwen35"] = tiny.tiny_qwen35
    return {name: wb.model(make(folder / f"{name}.gguf")) for name, make in makers.items()}
