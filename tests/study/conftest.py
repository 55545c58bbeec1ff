import numpy as np
import pytest

from workbench.core.host import conditions


@pytest.fixture(autouse=True)
def calm(monkeypatch):
    """Looking for other work takes most of a second, and these tests time nothing that matters."""
    monkeypatch.setattr(conditions, "cautions", lambda **_: [])


@pytest.fixture(scope="session")
def ids_file(tmp_path_factory):
    """Repetitive token ids, with a held-out fifth that is just longer than one usual chunk."""
    random = np.random.default_rng(1)
    phrases = random.integers(300, size=(400, 6))
    path = tmp_path_factory.mktemp("corpus") / "ids.npy"
    np.save(path, random.choice(phrases, 3600).ravel())
    return path
