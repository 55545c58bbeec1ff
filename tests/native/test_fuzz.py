import pytest

from tests.native.builds import has_libfuzzer
from tests.native.fuzzing import fuzz, prepare
from workbench.drafting.caches.records import FORMATS

RUNS = 4000


@pytest.mark.slow
@pytest.mark.parametrize("reader", FORMATS)
def test_a_short_seeded_run_finds_nothing(reader, sanitized, tmp_path):
    if not has_libfuzzer():
        pytest.skip("there is no clang with libFuzzer for Linux")
    fuzzer = prepare(sanitized, reader, tmp_path)
    assert fuzz(fuzzer, tmp_path, "-seed=1", f"-runs={RUNS}") == RUNS
