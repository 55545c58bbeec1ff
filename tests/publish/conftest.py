import random

import numpy as np
import pytest


@pytest.fixture
def no_chrome(monkeypatch, tmp_path):
    monkeypatch.setenv("BROWSER_PATH", str(tmp_path / "absent"))


@pytest.fixture(scope="session")
def ids_file(tmp_path_factory):
    """A repetitive stream of token ids, long enough to replay one chunk of its held-out fifth."""
    choose = random.Random(1)
    phrases = [[choose.randrange(300) for _ in range(6)] for _ in range(400)]
    path = tmp_path_factory.mktemp("corpus") / "<i>ids.npy"
    np.save(path, [token for _ in range(3600) for token in choose.choice(phrases)])
    return path
