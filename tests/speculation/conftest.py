import pytest

import workbench as wb


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """`tiny("llama" | "mamba" | "jamba")` is a random-weight model of that architecture."""
    from tests.models import tiny as makers

    folder = tmp_path_factory.mktemp("tiny")

    def model(architecture="llama"):
        path = folder / f"{architecture}.gguf"
        return wb.model(path if path.exists() else getattr(makers, f"tiny_{architecture}")(path))

    return model


@pytest.fixture(autouse=True)
def _nothing_built(monkeypatch):
    """A verdict names `workbench serve` once that is built, which the tests' cache may hold."""
    monkeypatch.setattr("workbench.serve.build.built", lambda: None)


@pytest.fixture
def engine(monkeypatch):
    """Needs llama.cpp, and keeps it to one thread, which is all that a tiny model can use."""
    pytest.importorskip("llama_cpp")
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
