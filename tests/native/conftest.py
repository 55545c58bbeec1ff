import pytest

from tests.native.builds import sanitized_build


@pytest.fixture(scope="session")
def sanitized(tmp_path_factory):
    return sanitized_build(tmp_path_factory.mktemp("sanitized"))
