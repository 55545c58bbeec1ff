import numpy as np
import pytest

import workbench as wb
from tests.models import tiny
from workbench.core.binding import Handle, call, lib, new
from workbench.core.errors import InputError, UnavailableError
from workbench.core.host.processor import Processor
from workbench.hardware import bandwidth, page_cache
from workbench.hardware.build import feature_table
from workbench.hardware.projection import SEVEN_B, TYPICAL_MODELS
from workbench.hardware.roofline import pass_cost


@pytest.fixture
def buffer():
    return Handle.opened_by(lib.wb_buffer_new, 100_003, free=lib.wb_buffer_free, what="buffer")


@pytest.mark.parametrize("threads", [1, 2, 7])
def test_every_byte_that_is_counted_was_read(buffer, threads):
    reading = new("wb_reading *")
    call(lib.wb_buffer_read, buffer, 100_003, threads, 3, reading)
    words = reading.bytes // 3 // 8
    assert 0.98 * 100_003 < words * 8 <= 100_003
    assert reading.sum == 3 * words * (words - 1) // 2


@pytest.mark.parametrize("arguments", [(200_000, 1, 1), (64, 0, 1), (64, 5000, 1), (64, 1, 0)])
def test_a_read_outside_the_limits_is_refused(buffer, arguments):
    with pytest.raises(InputError, match="within the buffer"):
        call(lib.wb_buffer_read, buffer, *arguments, new("wb_reading *"))


def test_a_large_buffer_is_read_in_chunks_and_none_twice():
    size, reading = 30_000_000, new("wb_reading *")
    large = Handle.opened_by(lib.wb_buffer_new, size, free=lib.wb_buffer_free, what="buffer")
    call(lib.wb_buffer_read, large, size, 3, 2, reading)
    words = reading.bytes // 2 // 8
    assert 0.95 * size < words * 8 <= size and reading.sum == words * (words - 1)


def test_thread_counts_mark_each_kind_of_core(monkeypatch):
    monkeypatch.setattr(bandwidth, "processor", lambda: Processor(physical_cores=14))
    monkeypatch.setattr(bandwidth, "fast_cores", lambda: 10)
    monkeypatch.setattr(bandwidth, "usable_cpus", lambda: 14)
    assert bandwidth.thread_counts() == [1, 2, 4, 8, 10, 14]


def test_eviction_drops_one_file_and_harms_none(tmp_path, in_memory):
    if in_memory(tmp_path):
        pytest.skip("this file system lives in memory")
    ours, other, content = tmp_path / "ours", tmp_path / "other", np.random.bytes(1 << 20)
    for file in (ours, other):
        file.write_bytes(content)
    page_cache.evict(ours)
    assert page_cache.resident_share(ours) < 0.05 < 0.9 < page_cache.resident_share(other)
    page_cache.warm(ours)
    assert page_cache.resident_share(ours) > 0.9 and ours.read_bytes() == content


def test_a_file_that_stays_in_memory_is_not_called_cold(tmp_path, monkeypatch):
    (tmp_path / "file").write_bytes(b"x" * 9999)
    monkeypatch.setattr(page_cache, "resident_share", lambda _: 1.0)
    with pytest.raises(UnavailableError, match="keeps the file in memory"):
        page_cache.evict(tmp_path / "file")
    with pytest.raises(UnavailableError, match="Cannot map"):
        page_cache.evict(tmp_path / "absent")


def test_a_pass_reads_all_but_the_embedding_table(tmp_path):
    model = wb.model(tiny.tiny_llama(tmp_path / "tiny.gguf"))
    table = tiny.VOCAB_SIZE * tiny.WIDTH
    one, eight = pass_cost(model), pass_cost(model, 8)
    assert one.read_bytes == eight.read_bytes == 4 * (one.parameters - table)
    assert one.flops == 2 * (one.parameters - table)
    assert eight.flops == 8 * one.flops - 7 * 2 * table  # logits for the last token only


def test_typical_shapes_have_the_size_that_they_are_named_for():
    for model in TYPICAL_MODELS:
        assert model.parameters / 1e9 == pytest.approx(float(model.name.split("B")[0]), rel=0.25)
    assert SEVEN_B.parameters == pytest.approx(7.25e9, rel=0.002)


def test_projections_divide_bandwidth_by_bytes():
    slow, fast = (wb.project_generation(bandwidth_gb_s=speed, depth=0) for speed in (40, 80))
    assert (fast["tokens_per_s"] / slow["tokens_per_s"]).to_list() == pytest.approx([2] * 6)
    seven = slow.filter(model=SEVEN_B.name).row(0, named=True)
    assert seven["tokens_per_s"] == pytest.approx(40 / seven["weights_gb"], rel=0.03)
    assert seven["source"] == "estimated" and "40.0 GB/s, as given" in seven["source_detail"]
    deep = wb.project_generation(bandwidth_gb_s=40, depth=32768)
    assert (deep["tokens_per_s"] < slow["tokens_per_s"]).all()
    for bad in (0, float("nan"), "fast"):
        with pytest.raises(InputError, match="positive number"):
            wb.project_generation(bandwidth_gb_s=bad)


def test_features_are_set_against_the_cpus():
    info = (
        "MTL : EMBED_LIBRARY = 1 | CPU : NEON = 1 | DOTPROD = 1 | MATMUL_INT8 = 0 | REPACK = 1 | "
    )
    table = feature_table(info, ("NEON", "DOTPROD", "MATMUL_INT8"))[
        "feature", "cpu_has", "engine_uses"
    ]
    assert table.rows() == [
        ("NEON", True, True),
        ("DOTPROD", True, True),
        ("MATMUL_INT8", True, False),
    ]
    assert feature_table(info, ())["cpu_has"].to_list() == [None, None]
