import pytest

from workbench.core.settings import quick_mode, sized


@pytest.mark.parametrize(("value", "size"), [("", "full"), ("0", "full"), ("1", "quick")])
def test_the_environment_chooses_the_size(monkeypatch, value, size):
    monkeypatch.setenv("WORKBENCH_QUICK", value)
    assert sized("full", "quick") == size


def test_quick_mode_lasts_for_its_block_and_an_inner_call_cannot_end_it(monkeypatch):
    monkeypatch.delenv("WORKBENCH_QUICK", raising=False)
    with quick_mode(), quick_mode(False):
        assert sized("full", "quick") == "quick"
    with quick_mode(False):
        assert sized("full", "quick") == "full"
