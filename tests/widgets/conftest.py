import pytest

import workbench as wb


@pytest.fixture(scope="module", autouse=True)
def quick():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WORKBENCH_QUICK", "1")
        yield


@pytest.fixture(scope="module")
def stdlib():
    return wb.corpus("stdlib")


@pytest.fixture(scope="module")
def static(stdlib):
    return wb.build_cache(stdlib.static_part.prefix(1))
