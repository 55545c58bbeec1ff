import pytest

import workbench as wb
from workbench.core.errors import InputError, WorkbenchWarning

IDS = [1, 2, 3, 1, 2, 4]
WRITERS = {
    "build": lambda path: wb.build_cache(IDS, path, format="constmap"),
    "convert": lambda path: wb.convert_cache(wb.build_cache(IDS), path, format="native"),
    "merge": lambda path: wb.merge_caches([wb.build_cache(IDS)], path),
    "save_dynamic": lambda path: wb.Drafter().save_dynamic(path),
}


@pytest.mark.filterwarnings("error:.*It is now", "ignore:.*is empty")
@pytest.mark.parametrize("write", WRITERS.values(), ids=WRITERS)
def test_anothers_file_is_moved_aside_and_our_own_is_replaced(write, tmp_path):
    (path := tmp_path / "thesis.txt").write_text("Chapter one, in which nothing is lost.")
    with pytest.warns(WorkbenchWarning, match=r"thesis\.kept-1\.txt"):
        write(path)
    write(path)
    assert (tmp_path / "thesis.kept-1.txt").read_text().startswith("Chapter one")
    assert len(list(tmp_path.iterdir())) == 2


def test_a_link_is_moved_aside_and_its_file_stays(tmp_path):
    (blob := tmp_path / "blob").write_bytes(b"GGUF weights")
    (link := tmp_path / "model.gguf").symlink_to(blob)
    with pytest.warns(WorkbenchWarning, match="kept-1"):
        wb.build_cache(IDS, link)
    assert blob.read_bytes() == (tmp_path / "model.kept-1.gguf").read_bytes() == b"GGUF weights"


def test_a_build_that_fails_moves_nothing(tmp_path):
    (path := tmp_path / "thesis.txt").write_text("Chapter one")
    with pytest.raises(InputError, match="too short"):
        wb.build_cache([1], path)
    assert list(tmp_path.iterdir()) == [path]


def learn(path, tokens, **options):
    with wb.Drafter(**options) as drafter:
        drafter.append(tokens)
        drafter.merge()
        drafter.save_dynamic(path)
        drafter.append(tokens)
        drafter.merge()
        return drafter.save_dynamic(path)


@pytest.mark.filterwarnings("ignore:.*is empty")
@pytest.mark.parametrize("write", WRITERS.values(), ids=WRITERS)
def test_what_a_dynamic_cache_learnt_is_kept(write, tmp_path):
    learnt = learn(tmp_path / "cache.bin", IDS).path.read_bytes()
    with pytest.warns(WorkbenchWarning, match=r"cache\.kept-1\.bin"):
        write(tmp_path / "cache.bin")
    assert (tmp_path / "cache.kept-1.bin").read_bytes() == learnt


@pytest.mark.filterwarnings("error")
def test_a_dynamic_cache_is_replaced_by_one_that_has_its_counts(tmp_path):
    path = learn(tmp_path / "cache.bin", IDS).path
    learn(path, IDS, dynamic=path)
    summed = wb.merge_caches([path, path], path)
    assert summed.followers(2, 3).rows() == [(1, 8)]
    assert list(tmp_path.iterdir()) == [path]


def test_of_two_drafters_that_save_one_file_neither_loses_its_counts(tmp_path):
    path = learn(tmp_path / "cache.bin", IDS).path
    slower = wb.Drafter(dynamic=path)
    learn(path, [7, 8, 9], dynamic=path)
    with pytest.warns(WorkbenchWarning, match="kept-1"):
        slower.save_dynamic(path)
    assert wb.open_cache(tmp_path / "cache.kept-1.bin").followers(7, 8).rows() == [(9, 2)]


def test_saving_a_dynamic_cache_keeps_a_static_one_of_that_name(tmp_path):
    built = wb.build_cache(IDS, tmp_path / "cache.bin").path.read_bytes()
    with pytest.warns(WorkbenchWarning, match="kept-1"):
        learn(tmp_path / "cache.bin", IDS)
    assert (tmp_path / "cache.kept-1.bin").read_bytes() == built
